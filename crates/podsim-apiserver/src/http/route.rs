//! From a method and a path to a verb on a resource.

use std::sync::Arc;

use http::{Method, Uri};
use percent_encoding::percent_decode_str;

use super::query::Query;
use crate::{ApiError, Kinds, Resource, Subresource, Target, Verb};

/// Gives none for a path that names no resource, such as one of discovery.
pub(super) fn route(
    kinds: &Kinds,
    method: &Method,
    uri: &Uri,
    query: &Query,
) -> Result<Option<(Verb, Target)>, ApiError> {
    let path = percent_decode_str(uri.path()).decode_utf8_lossy();
    let segments: Vec<&str> = path.split('/').filter(|segment| !segment.is_empty()).collect();
    let (group, api_version, rest) = match segments.as_slice() {
        ["api", version, rest @ ..] if !rest.is_empty() => ("", (*version).to_owned(), rest),
        ["apis", group, version, rest @ ..] if !rest.is_empty() => {
            (*group, format!("{group}/{version}"), rest)
        }
        _ => return Ok(None),
    };
    let (is_watch_path, rest) =
        rest.strip_prefix(&["watch"]).map_or((false, rest), |rest| (true, rest));
    let (namespace, rest) = match rest {
        ["namespaces", namespace, rest @ ..] if !matches!(rest, [] | ["status" | "finalize"]) => {
            (*namespace, rest)
        }
        _ => ("", rest),
    };
    let (plural, name, below) = match rest {
        [plural] => (*plural, "", None),
        [plural, name] => (*plural, *name, None),
        [plural, name, below, ..] => (*plural, *name, Some(*below)),
        [] => return Err(ApiError::no_such_path()),
    };
    let is_named = |it: &&Arc<Resource>| it.id.plural() == plural && it.api_version == api_version;
    let Some(resource) = kinds.iter().find(is_named) else {
        let is_built_in =
            kinds.iter().any(|resource| !resource.is_custom && resource.id.group() == group);
        return if is_built_in { Err(ApiError::no_such_path()) } else { Ok(None) };
    };
    let is_misplaced = if resource.namespaced {
        namespace.is_empty() && !name.is_empty()
    } else {
        !namespace.is_empty()
    };
    if is_misplaced {
        return Err(ApiError::no_such_path());
    }

    let subresource = below.map(|below| subresource(resource, name, below)).transpose()?;
    let is_whole_cluster = resource.namespaced && namespace.is_empty();
    let verb = match (method, name) {
        (&Method::GET, _) if is_watch_path => Some(Verb::Watch),
        (&Method::GET, "") => Some(if query.flag("watch") { Verb::Watch } else { Verb::List }),
        (&Method::GET, _) => Some(Verb::Get),
        _ if is_whole_cluster || is_watch_path => None,
        (&Method::POST, _) => (name.is_empty() || subresource.is_some()).then_some(Verb::Create),
        (&Method::DELETE, "") => Some(Verb::DeleteCollection),
        (&Method::DELETE, _) => Some(Verb::Delete),
        (_, "") => None,
        (&Method::PUT, _) => Some(Verb::Update),
        (&Method::PATCH, _) => Some(Verb::Patch),
        _ => None,
    };
    let verb = verb
        .filter(|verb| resource.verbs(subresource).contains(verb))
        .ok_or_else(method_not_allowed)?;
    let (namespace, name) = (namespace.to_owned(), name.to_owned());
    Ok(Some((verb, Target { resource: resource.clone(), namespace, name, subresource })))
}

fn subresource(resource: &Resource, name: &str, below: &str) -> Result<Subresource, ApiError> {
    match resource.subresources.iter().find(|subresource| subresource.name() == below) {
        Some(subresource) => Ok(*subresource),
        None if resource.is_custom => Err(ApiError::not_found(&resource.id, name)),
        None if matches!(
            (resource.id.plural(), below),
            ("pods", "attach" | "portforward")
                | ("pods" | "nodes" | "services", "proxy")
                | ("serviceaccounts", "token")
        ) =>
        {
            Err(ApiError::new(
                501,
                "NotImplemented",
                format!("podsim does not model {}/{below}", resource.id),
            ))
        }
        None => Err(ApiError::no_such_path()),
    }
}

pub(crate) fn method_not_allowed() -> ApiError {
    ApiError::new(
        405,
        "MethodNotAllowed",
        "the server does not allow this method on the requested resource",
    )
    .with_empty_details()
}
