//! The paths that name no resource: discovery, the version and health checks.

use std::sync::Arc;

use bytes::Bytes;
use http::{Method, Request, Response, header};
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};

use crate::{
    ApiError, ApiServer, JSON, KubeVersion, ResourceId, ServedResource, Subresource, TEXT, Verb,
    crd,
    http::{header_text, method_not_allowed},
    json::Json,
    openapi, response, version_rank,
    write::View,
};

const AGGREGATED: &str = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList";

/// The resources of one version of one group, by name. There is at least one.
type Version<'a> = &'a [Arc<ServedResource>];
/// The versions of one group, the preferred one first. There is at least one.
type Group<'a> = Vec<Version<'a>>;

pub(super) fn answer(
    server: &ApiServer,
    request: &Request<Bytes>,
) -> Result<Response<Bytes>, ApiError> {
    let release = server.kinds().version;
    let resources: Vec<_> = server.state().registry.iter().cloned().collect();
    let closed = crd::terminating(server);
    let version_document = |version: Version<'_>| version_document(version, &closed);
    let sorted = in_discovery_order(&resources);
    let groups: Vec<Group<'_>> = sorted
        .chunk_by(|one, other| one.id.group() == other.id.group())
        .map(|group| group.chunk_by(|one, other| one.version == other.version).collect())
        .collect();
    let (core, named): (Vec<_>, Vec<_>) = groups.iter().partition(|it| name_of(it).is_empty());
    let group = |name: &str| groups.iter().find(|group| name_of(group) == name);
    let version =
        |name, version: &str| group(name)?.iter().copied().find(|it| it[0].version == version);
    let wants_aggregated = header_text(request.headers(), header::ACCEPT).split(',').any(|range| {
        range.contains("as=APIGroupDiscoveryList")
            && range.split(';').any(|part| part.trim() == "v=v2")
    });

    let path = percent_decode_str(request.uri().path()).decode_utf8_lossy();
    let path: Vec<&str> = path.split('/').filter(|segment| !segment.is_empty()).collect();
    let (content_type, document) = match path.as_slice() {
        ["healthz" | "livez" | "readyz", ..] => return Ok(response(200, TEXT, "ok".into())),
        ["version"] => (JSON, Some(version_info(release))),
        ["openapi", "v2"]
            if header_text(request.headers(), header::ACCEPT).contains("+protobuf") =>
        {
            return Ok(response(200, openapi::V2_PROTOBUF, openapi::V2_DOCUMENT.into()));
        }
        ["openapi", "v3"] => (JSON, Some(openapi::index(&resources))),
        ["openapi", "v3", root @ ..] => {
            (JSON, openapi::document(release, &resources, &root.join("/")))
        }
        ["api"] if wants_aggregated => (AGGREGATED, Some(aggregated(&core, &closed))),
        ["apis"] if wants_aggregated => (AGGREGATED, Some(aggregated(&named, &closed))),
        ["api"] => (
            JSON,
            Some(
                json!({"kind": "APIVersions", "versions": ["v1"], "serverAddressByClientCIDRs": []}),
            ),
        ),
        ["apis"] => {
            let groups: Vec<_> = named.iter().map(|group| summary(group)).collect();
            (JSON, Some(json!({"kind": "APIGroupList", "apiVersion": "v1", "groups": groups})))
        }
        ["apis", name] => (JSON, group(name).map(group_document)),
        ["api", name] => (JSON, version("", name).map(version_document)),
        ["apis", group, name] => (JSON, version(group, name).map(version_document)),
        _ => (JSON, None),
    };
    let is_built_in =
        |name| resources.iter().any(|resource| !resource.is_custom && resource.id.group() == name);
    match (document, path.as_slice()) {
        (Some(_), _) if request.method() != Method::GET => Err(method_not_allowed()),
        (Some(document), _) => Ok(response(200, content_type, document.to_string().into())),
        (None, ["apis", group, ..]) if is_built_in(*group) => Err(ApiError::no_such_path()),
        (None, _) => Ok(response(404, TEXT, "404 page not found\n".into())),
    }
}

fn version_info(version: KubeVersion) -> Value {
    json!({
        "major": "1", "minor": version.minor().to_string(),
        "gitVersion": format!("{}+podsim", version.git_version()), "gitCommit": "", "gitTreeState": "",
        "buildDate": "1970-01-01T00:00:00Z", "goVersion": "", "compiler": "rustc", "platform": "linux/amd64",
    })
}

/// Groups keep the order in which they first appear.
fn in_discovery_order(resources: &[Arc<ServedResource>]) -> Vec<Arc<ServedResource>> {
    let mut sorted = resources.to_vec();
    sorted.sort_by_cached_key(|resource| {
        let group = resources.iter().position(|it| it.id.group() == resource.id.group());
        (group, version_rank(&resource.version), resource.id.clone())
    });
    sorted
}

fn name_of<'a>(group: &Group<'a>) -> &'a str {
    group[0][0].id.group()
}

fn summary(group: &Group<'_>) -> Value {
    let versions: Vec<_> = group
        .iter()
        .map(|it| json!({"groupVersion": it[0].api_version, "version": it[0].version}))
        .collect();
    json!({"name": name_of(group), "versions": versions, "preferredVersion": versions.first()})
}

fn group_document(group: &Group<'_>) -> Value {
    let mut document = summary(group);
    document.set("kind", "APIGroup");
    document.set("apiVersion", "v1");
    document
}

fn version_document(version: Version<'_>, closed: &[ResourceId]) -> Value {
    let api_version = &version[0].api_version;
    let mut entries = Vec::new();
    for resource in version {
        let mut entry = plain_entry(resource, None, closed);
        entry.set("singularName", resource.singular.as_str());
        entries.push(with_other_names(entry, resource));
        entries.extend(
            subresources(resource)
                .map(|subresource| plain_entry(resource, Some(subresource), closed)),
        );
    }
    let mut document =
        json!({"kind": "APIResourceList", "groupVersion": api_version, "resources": entries});
    document.set("apiVersion", api_version.contains('/').then_some("v1"));
    document
}

fn subresources(resource: &ServedResource) -> impl Iterator<Item = Subresource> {
    let mut subresources = resource.subresources.clone();
    if !resource.is_custom {
        subresources.sort_by_key(|subresource| subresource.name());
    }
    subresources.into_iter()
}

/// A `closed` resource is offered only for reading and deleting, although it still takes updates.
fn verbs(
    resource: &ServedResource,
    subresource: Option<Subresource>,
    closed: &[ResourceId],
) -> Vec<&'static str> {
    let is_closed = subresource.is_none() && closed.contains(&resource.id);
    let is_offered =
        |verb: &&Verb| !(is_closed && matches!(verb, Verb::Create | Verb::Update | Verb::Patch));
    resource.verbs(subresource).iter().filter(is_offered).map(|verb| verb.name()).collect()
}

/// The kind that an endpoint speaks; its group and version are empty where they are the resource's own.
fn response_kind(resource: &ServedResource, subresource: Option<Subresource>) -> Value {
    let view = View::new(resource, subresource);
    let is_own = view.api_version == resource.api_version && !resource.is_custom;
    let (group, version) = if is_own { ("", "") } else { view.group_and_version() };
    json!({"group": group, "version": version, "kind": view.kind})
}

fn plain_entry(
    resource: &ServedResource,
    subresource: Option<Subresource>,
    closed: &[ResourceId],
) -> Value {
    let view = View::new(resource, subresource);
    let name = resource.name_at(subresource);
    let mut entry = json!({
        "name": name, "singularName": "", "namespaced": resource.namespaced,
        "kind": view.kind, "verbs": verbs(resource, subresource, closed),
    });
    if view.api_version != resource.api_version {
        let (group, version) = view.group_and_version();
        entry.set("group", group);
        entry.set("version", version);
    }
    entry
}

fn with_other_names(mut entry: Value, resource: &ServedResource) -> Value {
    for (key, names) in
        [("shortNames", &resource.short_names), ("categories", &resource.categories)]
    {
        entry.set(key, (!names.is_empty()).then(|| names.clone()));
    }
    entry
}

fn aggregated(groups: &[&Group<'_>], closed: &[ResourceId]) -> Value {
    let resource = |resource: &Arc<ServedResource>| {
        let subresource = |subresource: Subresource| {
            json!({
                "subresource": subresource.name(),
                "responseKind": response_kind(resource, Some(subresource)),
                "verbs": verbs(resource, Some(subresource), closed),
            })
        };
        let mut entry = json!({
            "resource": resource.id.plural(), "responseKind": response_kind(resource, None),
            "scope": if resource.namespaced { "Namespaced" } else { "Cluster" },
            "singularResource": resource.singular, "verbs": verbs(resource, None, closed),
        });
        let subresources: Vec<_> = subresources(resource).map(subresource).collect();
        entry.set("subresources", (!subresources.is_empty()).then_some(subresources));
        with_other_names(entry, resource)
    };
    let version = |version: &Version<'_>| {
        let resources: Vec<_> = version.iter().map(resource).collect();
        json!({"version": version[0].version, "resources": resources, "freshness": "Current"})
    };
    let group = |group: &&Group<'_>| {
        let name = name_of(group);
        let metadata = if name.is_empty() { json!({}) } else { json!({"name": name}) };
        json!({"metadata": metadata, "versions": group.iter().map(version).collect::<Vec<_>>()})
    };
    json!({
        "kind": "APIGroupDiscoveryList", "apiVersion": "apidiscovery.k8s.io/v2",
        "metadata": {}, "items": groups.iter().map(group).collect::<Vec<_>>(),
    })
}
