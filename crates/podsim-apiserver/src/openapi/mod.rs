//! OpenAPI documents, from which kubectl learns what it may patch, validate and explain.

mod components;

use std::sync::Arc;

use serde_json::{Map, Value, json};

use self::components::Components;
use crate::{ServedResource, Subresource, Verb, json::Json, write::View};

pub(crate) const V2_PROTOBUF: &str = "application/com.github.proto-openapi.spec.v2.v1.0+protobuf";

/// A version 2 document with nothing but `swagger: "2.0"`. kubectl insists on one for a file of
/// kind `List`; finding no schema there, it leaves validation to the server.
pub(crate) const V2_DOCUMENT: &[u8] = b"\x0a\x032.0";

/// Such as `apis/apps/v1`.
fn root_of(resource: &ServedResource) -> String {
    format!(
        "{}/{}",
        if resource.id.group().is_empty() { "api" } else { "apis" },
        resource.api_version
    )
}

pub(crate) fn index(resources: &[Arc<ServedResource>]) -> Value {
    let entry = |root: String| {
        let url = format!("/openapi/v3/{root}");
        (root, json!({"serverRelativeURL": url}))
    };
    json!({"paths": resources.iter().map(|resource| entry(root_of(resource))).collect::<Map<_, _>>()})
}

/// The document of the group and version at `root`, if they are served.
pub(crate) fn document(
    version: crate::KubeVersion,
    resources: &[Arc<ServedResource>],
    root: &str,
) -> Option<Value> {
    let mut components = Components::default();
    let mut paths = Map::new();
    for resource in resources.iter().filter(|resource| root_of(resource) == root) {
        for subresource in [None].into_iter().chain(resource.subresources.iter().copied().map(Some))
        {
            add_paths(&mut paths, resource, subresource, &mut components);
        }
    }
    (!paths.is_empty()).then(|| {
        json!({
            "openapi": "3.0.0",
            "info": {"title": "Kubernetes", "version": format!("1.{}", version.minor())},
            "paths": paths,
            "components": {"schemas": components.into_schemas()},
        })
    })
}

fn add_paths(
    paths: &mut Map<String, Value>,
    resource: &ServedResource,
    subresource: Option<Subresource>,
    components: &mut Components,
) {
    let view = View::new(resource, subresource);
    let Ok(schema) = view.schema() else { return };
    if subresource == Some(Subresource::Log) {
        return;
    }
    let (group, version) = view.group_and_version();
    let kind = json!({"group": group, "version": version, "kind": view.kind});
    let object = components.add_kind(&schema, &kind);
    let namespace = if resource.namespaced { "/namespaces/{namespace}" } else { "" };
    let collection = format!("/{}{namespace}/{}", root_of(resource), resource.id.plural());
    for &verb in resource.verbs(subresource).iter().filter(|verb| **verb != Verb::Watch) {
        let path = match (subresource, verb) {
            (Some(subresource), _) => format!("{collection}/{{name}}/{}", subresource.name()),
            (None, Verb::List | Verb::Create | Verb::DeleteCollection) => collection.clone(),
            (None, _) => format!("{collection}/{{name}}"),
        };
        let (method, mut operation) = operation(verb, &object, schema.is_custom());
        operation.set("x-kubernetes-group-version-kind", kind.clone());
        let variables =
            path.split('/').filter_map(|segment| segment.strip_prefix('{')?.strip_suffix('}'));
        let parameters: Vec<_> =
            variables.map(|name| json!({"name": name, "in": "path", "required": true, "schema": {"type": "string"}})).collect();
        paths.entry(path).or_insert(json!({"parameters": parameters})).set(method, operation);
    }
}

/// The HTTP method of a verb, and its description. `object` refers to the kind's schema.
fn operation(verb: Verb, object: &Value, is_custom: bool) -> (&'static str, Value) {
    const WRITING: &[&str] = &["dryRun", "fieldManager", "fieldValidation"];
    let (method, action, options): (_, _, &[&str]) = match verb {
        Verb::Get => ("get", "get", &[]),
        Verb::List | Verb::Watch => {
            ("get", "list", &["labelSelector", "fieldSelector", "continue", "resourceVersion"])
        }
        Verb::Create => ("post", "post", WRITING),
        Verb::Update => ("put", "put", WRITING),
        Verb::Patch => ("patch", "patch", WRITING),
        Verb::Delete => ("delete", "delete", &["dryRun", "propagationPolicy"]),
        Verb::DeleteCollection => {
            ("delete", "deletecollection", &["dryRun", "labelSelector", "fieldSelector"])
        }
    };
    let content = |types: &[&str], schema: &Value| {
        types
            .iter()
            .map(|name| (format!("application/{name}"), json!({"schema": schema})))
            .collect::<Value>()
    };
    let any = json!({"type": "object"});
    let answer = match verb {
        Verb::List => {
            json!({"type": "object", "properties": {"items": {"type": "array", "items": object}}})
        }
        Verb::Delete | Verb::DeleteCollection => any.clone(),
        _ => object.clone(),
    };
    let patches =
        ["apply-patch+yaml", "json-patch+json", "merge-patch+json", "strategic-merge-patch+json"];
    let request = match verb {
        Verb::Create | Verb::Update => Some(content(&["json", "yaml"], object)),
        Verb::Patch => Some(content(if is_custom { &patches[..3] } else { &patches }, &any)),
        _ => None,
    };
    let parameters = options
        .iter()
        .map(|name| json!({"name": name, "in": "query", "schema": {"type": "string"}}));
    let code = if verb == Verb::Create { "201" } else { "200" };
    let mut operation = json!({
        "x-kubernetes-action": action,
        "parameters": parameters.collect::<Value>(),
        "responses": {code: {"description": "OK", "content": content(&["json"], &answer)}},
    });
    operation
        .set("requestBody", request.map(|content| json!({"content": content, "required": true})));
    (method, operation)
}
