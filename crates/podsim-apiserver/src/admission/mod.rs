//! The admission plugins that a real server has on by default, as far as podsim models them.
//!
//! They run after field tracking, so what they add belongs to no field manager.

mod namespace;
mod plugin;
mod pod;
mod priority;
mod service_account;
mod storage;
mod unmodelled;

use std::collections::BTreeSet;

use serde_json::{Value, json};

pub use self::plugin::{Admission, AdmissionOperation, AdmissionRequest};
pub(crate) use self::{
    namespace::namespace_takes_content,
    plugin::{Phase, Plugins},
    storage::DEFAULT_STORAGE_CLASS,
};
use crate::{
    ApiError, ServedResource, Subresource, json::Json, kinds::push, schema::go, write::WriteContext,
};

pub(crate) fn admit_create(
    resource: &ServedResource,
    object: &mut Value,
    cx: &mut WriteContext<'_>,
) -> Result<(), ApiError> {
    drop_repeated_owners(object, cx);
    let name = name_in_messages(object);
    if resource.namespaced {
        namespace_takes_content(&resource.id, object["metadata"]["namespace"].text(), &name, cx)?;
    }
    let forbidden = |cause| ApiError::forbidden(&resource.id, &name, cause);
    match (resource.id.group(), resource.id.plural()) {
        ("", "pods") => pod::create(object, cx).map_err(forbidden)?,
        ("", "nodes") => taint_as_not_ready(&mut object["spec"]),
        ("scheduling.k8s.io", "priorityclasses") => {
            priority::only_one_default(object, cx).map_err(forbidden)?
        }
        _ => storage::create(&resource.id, object, cx),
    }
    unmodelled::warn(&resource.id, object, cx);
    Ok(())
}

pub(crate) fn admit_update(
    resource: &ServedResource,
    subresource: Option<Subresource>,
    object: &mut Value,
    old: &Value,
    cx: &mut WriteContext<'_>,
) -> Result<(), ApiError> {
    drop_repeated_owners(object, cx);
    if subresource.is_some() {
        return Ok(());
    }
    let forbidden =
        |cause| ApiError::forbidden(&resource.id, old["metadata"]["name"].text(), cause);
    match (resource.id.group(), resource.id.plural()) {
        ("", "pods") => pod::update(object, old),
        ("", "persistentvolumeclaims") => storage::resize(object, old, cx).map_err(forbidden)?,
        ("scheduling.k8s.io", "priorityclasses") => {
            priority::only_one_default(object, cx).map_err(forbidden)?
        }
        _ => {}
    }
    unmodelled::warn(&resource.id, object, cx);
    Ok(())
}

pub(crate) fn admit_delete(resource: &ServedResource, name: &str) -> Result<(), ApiError> {
    let cause = match (resource.id.group(), resource.id.plural(), name) {
        ("", "namespaces", "default" | "kube-system" | "kube-public") => {
            "this namespace may not be deleted"
        }
        (
            "scheduling.k8s.io",
            "priorityclasses",
            "system-node-critical" | "system-cluster-critical",
        ) => "this is a system priority class and cannot be deleted",
        _ => return Ok(()),
    };
    Err(ApiError::forbidden(&resource.id, name, cause))
}

/// What a plugin makes of an object: nothing, or why it is forbidden.
type Verdict = Result<(), String>;

fn name_in_messages(object: &Value) -> String {
    let meta = &object["metadata"];
    meta["name"].as_str().or(meta["generateName"].as_str()).unwrap_or("Unknown").to_owned()
}

fn drop_repeated_owners(object: &mut Value, cx: &mut WriteContext<'_>) {
    let Some(Value::Array(owners)) = object["metadata"].get_mut("ownerReferences") else { return };
    let (mut seen, mut repeated) = (BTreeSet::new(), Vec::new());
    owners.retain(|owner| {
        let is_new = seen.insert(go::to_json(owner));
        repeated.extend((!is_new).then(|| owner["uid"].text().to_owned()));
        is_new
    });
    if !repeated.is_empty() {
        cx.warn(format!(
            ".metadata.ownerReferences contains duplicate entries; API server dedups owner \
             references in 1.20+, and may reject such requests as early as 1.24; please fix your \
             requests; duplicate UID(s) observed: {}",
            repeated.join(", ")
        ));
    }
}

/// A new node takes no pods until the node lifecycle controller has seen it ready.
fn taint_as_not_ready(spec: &mut Value) {
    let is_it = |taint: &Value| taint["key"] == pod::NOT_READY && taint["effect"] == "NoSchedule";
    if !spec["taints"].items().iter().any(is_it) {
        push(spec, "taints", json!({"key": pod::NOT_READY, "effect": "NoSchedule"}));
    }
}
