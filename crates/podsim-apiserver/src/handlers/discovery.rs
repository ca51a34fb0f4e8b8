//! The paths that name no resource: discovery, the version and health checks.

use std::sync::Arc;

use bytes::Bytes;
use http::{Method, Request, Response, header};
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};

use crate::{
    ApiError, ApiServer, JSON, KubeVersion, ServedResource, Subresource, TEXT,
    http::{header_text, method_not_allowed},
    json::Json,
    openapi, response,
    write::View,
};

const AGGREGATED: &str = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList";

struct Group<'a> {
    name: &'a str,
    /// The preferred one first.
    versions: Vec<Version<'a>>,
}

struct Version<'a> {
    name: &'a str,
    api_version: &'a str,
    resources: Vec<&'a ServedResource>,
}

pub(super) fn answer(
    server: &ApiServer,
    request: &Request<Bytes>,
) -> Result<Response<Bytes>, ApiError> {
    let release = server.kinds().version;
    let resources: Vec<_> = server.state().registry.iter().cloned().collect();
    let groups = groups(&resources);
    let (core, named): (Vec<_>, Vec<_>) = groups.iter().partition(|group| group.name.is_empty());
    let group = |name: &str| groups.iter().find(|group| group.name == name);
    let version =
        |name, version: &str| group(name)?.versions.iter().find(|served| served.name == version);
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
        ["api"] if wants_aggregated => (AGGREGATED, Some(aggregated(&core))),
        ["apis"] if wants_aggregated => (AGGREGATED, Some(aggregated(&named))),
        ["api"] => (
            JSON,
            Some(
                json!({"kind": "APIVersions", "versions": ["v1"], "serverAddressByClientCIDRs": []}),
            ),
        ),
        ["apis"] => {
            let groups: Vec<_> = named.iter().map(|group| group.summary()).collect();
            (JSON, Some(json!({"kind": "APIGroupList", "apiVersion": "v1", "groups": groups})))
        }
        ["apis", name] => (JSON, group(name).map(Group::document)),
        ["api", name] => (JSON, version("", name).map(Version::document)),
        ["apis", group, name] => (JSON, version(group, name).map(Version::document)),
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

fn groups(resources: &[Arc<ServedResource>]) -> Vec<Group<'_>> {
    fn find_or_add<T>(items: &mut Vec<T>, is_it: impl Fn(&T) -> bool, new: T) -> &mut T {
        let index = items.iter().position(is_it).unwrap_or_else(|| {
            items.push(new);
            items.len() - 1
        });
        &mut items[index]
    }

    let mut groups = Vec::new();
    for resource in resources {
        let name = resource.id.group();
        let group = find_or_add(
            &mut groups,
            |group: &Group<'_>| group.name == name,
            Group { name, versions: Vec::new() },
        );
        let new = Version {
            name: &resource.version,
            api_version: &resource.api_version,
            resources: Vec::new(),
        };
        find_or_add(&mut group.versions, |version| version.name == resource.version, new)
            .resources
            .push(resource);
    }
    for group in &mut groups {
        group.versions.sort_by_key(|version| crate::version_rank(version.name));
        group
            .versions
            .iter_mut()
            .for_each(|version| version.resources.sort_by_key(|resource| resource.id.plural()));
    }
    groups
}

impl Group<'_> {
    fn summary(&self) -> Value {
        let versions: Vec<_> = self
            .versions
            .iter()
            .map(|version| json!({"groupVersion": version.api_version, "version": version.name}))
            .collect();
        json!({"name": self.name, "versions": versions, "preferredVersion": versions.first()})
    }

    fn document(&self) -> Value {
        let mut document = self.summary();
        document.set("kind", "APIGroup");
        document.set("apiVersion", "v1");
        document
    }
}

impl Version<'_> {
    fn document(&self) -> Value {
        let mut entries = Vec::new();
        for resource in &self.resources {
            let mut entry = plain_entry(resource, None);
            entry.set("singularName", resource.singular.as_str());
            entries.push(with_other_names(entry, resource));
            entries.extend(
                subresources(resource).map(|subresource| plain_entry(resource, Some(subresource))),
            );
        }
        let mut document = json!({"kind": "APIResourceList", "groupVersion": self.api_version, "resources": entries});
        document.set("apiVersion", self.api_version.contains('/').then_some("v1"));
        document
    }
}

fn subresources(resource: &ServedResource) -> impl Iterator<Item = Subresource> {
    let mut subresources = resource.subresources.clone();
    if !resource.is_custom {
        subresources.sort_by_key(|subresource| subresource.name());
    }
    subresources.into_iter()
}

fn verbs(resource: &ServedResource, subresource: Option<Subresource>) -> Vec<&'static str> {
    resource.verbs(subresource).iter().map(|verb| verb.name()).collect()
}

/// The kind that an endpoint speaks; its group and version are empty where they are the resource's own.
fn response_kind(resource: &ServedResource, subresource: Option<Subresource>) -> Value {
    let view = View::new(resource, subresource);
    let is_own = view.api_version == resource.api_version && !resource.is_custom;
    let (group, version) = if is_own { ("", "") } else { view.group_and_version() };
    json!({"group": group, "version": version, "kind": view.kind})
}

fn plain_entry(resource: &ServedResource, subresource: Option<Subresource>) -> Value {
    let view = View::new(resource, subresource);
    let name = [Some(resource.id.plural()), subresource.map(Subresource::name)]
        .into_iter()
        .flatten()
        .collect::<Vec<_>>()
        .join("/");
    let mut entry = json!({
        "name": name, "singularName": "", "namespaced": resource.namespaced,
        "kind": view.kind, "verbs": verbs(resource, subresource),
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

fn aggregated(groups: &[&Group<'_>]) -> Value {
    let resource = |resource: &&ServedResource| {
        let subresource = |subresource: Subresource| {
            json!({
                "subresource": subresource.name(),
                "responseKind": response_kind(resource, Some(subresource)),
                "verbs": verbs(resource, Some(subresource)),
            })
        };
        let mut entry = json!({
            "resource": resource.id.plural(), "responseKind": response_kind(resource, None),
            "scope": if resource.namespaced { "Namespaced" } else { "Cluster" },
            "singularResource": resource.singular, "verbs": verbs(resource, None),
        });
        let subresources: Vec<_> = subresources(resource).map(subresource).collect();
        entry.set("subresources", (!subresources.is_empty()).then_some(subresources));
        with_other_names(entry, resource)
    };
    let version = |version: &Version<'_>| {
        let resources: Vec<_> = version.resources.iter().map(resource).collect();
        json!({"version": version.name, "resources": resources, "freshness": "Current"})
    };
    let group = |group: &&Group<'_>| {
        let metadata = if group.name.is_empty() { json!({}) } else { json!({"name": group.name}) };
        json!({"metadata": metadata, "versions": group.versions.iter().map(version).collect::<Vec<_>>()})
    };
    json!({
        "kind": "APIGroupDiscoveryList", "apiVersion": "apidiscovery.k8s.io/v2",
        "metadata": {}, "items": groups.iter().map(group).collect::<Vec<_>>(),
    })
}
