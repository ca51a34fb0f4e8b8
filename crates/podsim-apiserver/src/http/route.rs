//! From a method and a path to a verb on a resource.

use std::sync::Arc;

use http::{Method, Uri};
use percent_encoding::percent_decode_str;

use super::query::Query;
use crate::{ApiError, ApiServer, Resource, Subresource, registry::Registry};

/// What a request does, in RBAC's terms.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[expect(missing_docs, reason = "each is named as in Kubernetes")]
pub enum Verb {
    Create,
    Delete,
    DeleteCollection,
    Get,
    List,
    Patch,
    Update,
    Watch,
}

impl Verb {
    /// Every verb, in discovery's order.
    pub const ALL: [Self; 8] = [
        Self::Create,
        Self::Delete,
        Self::DeleteCollection,
        Self::Get,
        Self::List,
        Self::Patch,
        Self::Update,
        Self::Watch,
    ];

    /// Its name in RBAC rules.
    pub fn name(self) -> &'static str {
        match self {
            Self::Create => "create",
            Self::Delete => "delete",
            Self::DeleteCollection => "deletecollection",
            Self::Get => "get",
            Self::List => "list",
            Self::Patch => "patch",
            Self::Update => "update",
            Self::Watch => "watch",
        }
    }

    /// The verbs that a resource, or one of its subresources, answers to.
    pub(crate) fn served(resource: &Resource, subresource: Option<Subresource>) -> &'static [Self] {
        use Verb::{Create, Delete, DeleteCollection, Get, List, Patch, Update, Watch};
        match subresource {
            None if resource.is_custom => {
                &[Delete, DeleteCollection, Get, List, Patch, Create, Update, Watch]
            }
            None if resource.strategy.rules().refuses_delete_collection => {
                &[Create, Delete, Get, List, Patch, Update, Watch]
            }
            None => &Self::ALL,
            Some(Subresource::Binding | Subresource::Eviction) => &[Create],
            Some(Subresource::Log) => &[Get],
            Some(Subresource::Exec) => &[Create, Get],
            Some(Subresource::Finalize) => &[Update],
            Some(_) => &[Get, Patch, Update],
        }
    }
}

/// What a request for a resource asks.
#[derive(Clone, Debug)]
pub struct Call {
    /// What it does.
    pub verb: Verb,
    /// To which resource.
    pub resource: Arc<Resource>,
    /// Empty for a cluster-scoped resource, and for all namespaces.
    pub namespace: String,
    /// Empty for a collection, and so for a create.
    pub name: String,
    /// The path below the object.
    pub subresource: Option<Subresource>,
}

pub(super) enum Route {
    Resource(Call),
    /// Discovery, health and the like: the path's segments.
    Other(Vec<String>),
}

impl ApiServer {
    /// What a request asks, without answering it; none for discovery and for paths that are not served.
    pub fn describe(&self, method: &Method, uri: &Uri) -> Option<Call> {
        match Route::of(&self.state().registry, method, uri) {
            Ok(Route::Resource(call)) => Some(call),
            _ => None,
        }
    }
}

impl Route {
    pub fn of(registry: &Registry, method: &Method, uri: &Uri) -> Result<Self, ApiError> {
        let path = percent_decode_str(uri.path()).decode_utf8_lossy();
        let segments: Vec<&str> = path.split('/').filter(|segment| !segment.is_empty()).collect();
        let other = || Self::Other(segments.iter().map(|segment| (*segment).to_owned()).collect());
        let (group, api_version, rest) = match segments.as_slice() {
            ["api", version, rest @ ..] if !rest.is_empty() => ("", (*version).to_owned(), rest),
            ["apis", group, version, rest @ ..] if !rest.is_empty() => {
                (*group, format!("{group}/{version}"), rest)
            }
            _ => return Ok(other()),
        };
        let (is_watch_path, rest) =
            rest.strip_prefix(&["watch"]).map_or((false, rest), |rest| (true, rest));
        let (namespace, rest) = match rest {
            ["namespaces", namespace, rest @ ..]
                if !matches!(rest, [] | ["status" | "finalize"]) =>
            {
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
        let Some(resource) = registry.find(&api_version, plural) else {
            let is_built_in =
                registry.iter().any(|resource| !resource.is_custom && resource.id.group() == group);
            return if is_built_in { Err(ApiError::no_such_path()) } else { Ok(other()) };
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
            (&Method::GET, "") => {
                Some(if Query::of(uri).flag("watch") { Verb::Watch } else { Verb::List })
            }
            (&Method::GET, _) => Some(Verb::Get),
            _ if is_whole_cluster || is_watch_path => None,
            (&Method::POST, _) => {
                (name.is_empty() || subresource.is_some()).then_some(Verb::Create)
            }
            (&Method::DELETE, "") => Some(Verb::DeleteCollection),
            (&Method::DELETE, _) => Some(Verb::Delete),
            (_, "") => None,
            (&Method::PUT, _) => Some(Verb::Update),
            (&Method::PATCH, _) => Some(Verb::Patch),
            _ => None,
        };
        let verb = verb
            .filter(|verb| Verb::served(resource, subresource).contains(verb))
            .ok_or_else(method_not_allowed)?;
        let (namespace, name) = (namespace.to_owned(), name.to_owned());
        Ok(Self::Resource(Call { verb, resource: resource.clone(), namespace, name, subresource }))
    }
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

pub(super) fn method_not_allowed() -> ApiError {
    ApiError::new(
        405,
        "MethodNotAllowed",
        "the server does not allow this method on the requested resource",
    )
    .with_empty_details()
}
