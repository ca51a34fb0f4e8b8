//! Real conflicts. A server answers 409 only if the stored version differs from the one that a
//! request names, so the fault changes the object and lets the server refuse by itself.

use bytes::Bytes;
use http::{Request, header::CONTENT_TYPE, request::Parts};
use podsim_apiserver::{Route, Subresource, Verb};
use podsim_kube::yaml;
use serde_json::{Value, json};

const ANNOTATION: &str = "podsim.dev/conflict";

/// Whether a request is to succeed only at a resourceVersion that it names.
pub(super) fn has_precondition(call: &Route, body: &[u8]) -> bool {
    // Most bodies need no parsing.
    if !str::from_utf8(body).is_ok_and(|body| body.contains("resourceVersion")) {
        return false;
    }
    let body = serde_json::from_slice(body)
        .ok()
        .or_else(|| Some(yaml::read(body).ok()?.first()?.root.to_json()))
        .unwrap_or_default();
    let version = match (call.verb, &body) {
        (Verb::Patch, Value::Array(operations)) => operations.iter().find_map(version_in),
        (Verb::Update | Verb::Patch, _) => body.pointer("/metadata/resourceVersion"),
        (Verb::Delete, _) => body.pointer("/preconditions/resourceVersion"),
        (Verb::Create, _) if call.subresource == Some(Subresource::Eviction) => {
            body.pointer("/deleteOptions/preconditions/resourceVersion")
        }
        _ => None,
    };
    version.and_then(Value::as_str).is_some_and(|version| !matches!(version, "" | "0"))
}

/// The resourceVersion that one operation of a JSON patch sets or tests.
fn version_in(operation: &Value) -> Option<&Value> {
    let below = "/metadata/resourceVersion".strip_prefix(operation["path"].as_str()?)?;
    operation.get("value")?.pointer(below)
}

/// The requests of another writer, who sets an annotation on the target and takes it off again.
/// The object is then at a newer version, and what it says is as it was.
pub(super) fn rival_writes(call: &Route, request: &Parts) -> impl Iterator<Item = Request<Bytes>> {
    let path = request.uri.path().trim_end_matches('/');
    let object = call.subresource.and_then(|_| path.rsplit_once('/')).map_or(path, |it| it.0);
    let uri = format!("{object}?fieldManager=podsim");
    [json!("true"), Value::Null].into_iter().filter_map(move |value| {
        let patch = json!({"metadata": {"annotations": {ANNOTATION: value}}});
        let request = Request::patch(&uri).header(CONTENT_TYPE, "application/merge-patch+json");
        request.body(patch.to_string().into()).ok()
    })
}
