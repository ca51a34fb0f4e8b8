//! Small changes to objects of any kind.

use std::sync::Arc;

use podsim_apiserver::{DeleteOptions, Object, Patch, Propagation, Resource, Subresource, Writer};
use serde_json::{Value, json};

use crate::frame::{Context, Worked, ignore_not_found, time};

/// What an owner reference with this type points into.
pub(crate) fn resource_of(cx: &Context, api_version: &str, kind: &str) -> Option<Arc<Resource>> {
    cx.server.kinds().of_type(api_version, kind).cloned()
}

/// Adds a condition, or replaces the one of its type. Its transition time follows its status.
pub(crate) fn put_condition(cx: &Context, conditions: &mut Vec<Value>, mut new: Value) {
    let old = conditions.iter_mut().find(|old| old["type"] == new["type"]);
    new["lastTransitionTime"] = match &old {
        Some(old) if old["status"] == new["status"] => old["lastTransitionTime"].clone(),
        _ => time::stamp(cx.now).into(),
    };
    match old {
        Some(old) => *old = new,
        None => conditions.push(new),
    }
}

/// Does [`put_condition`] to an object's `status.conditions`.
pub(crate) fn put_status_condition(cx: &Context, object: &mut Value, new: Value) {
    edit_list(&mut object["status"], "conditions", |conditions| put_condition(cx, conditions, new));
}

/// Changes the list under `field`, which is left out when it is empty.
pub(crate) fn edit_list(parent: &mut Value, field: &str, edit: impl FnOnce(&mut Vec<Value>)) {
    let mut items = match parent.as_object_mut().and_then(|fields| fields.remove(field)) {
        Some(Value::Array(items)) => items,
        _ => Vec::new(),
    };
    edit(&mut items);
    if !items.is_empty() {
        parent[field] = items.into();
    }
}

/// Changes the latest version of this very object, through no subresource, unless it is gone.
pub(crate) async fn edit(
    writer: &Writer,
    object: &Object,
    edit: impl FnOnce(&mut Value),
) -> Worked {
    let meta = &object.meta;
    let edited = writer.edit(&object.resource, &meta.namespace, &meta.name, None, |latest| {
        if latest["metadata"]["uid"] == meta.uid {
            edit(latest);
        }
    });
    ignore_not_found(edited.await)
}

/// Applies a merge patch to this very version of an object, unless it is gone.
pub(crate) async fn merge(writer: &Writer, object: &Object, mut patch: Value) -> Worked {
    let (meta, through) = (&object.meta, patch.get("status").map(|_| Subresource::Status));
    patch["metadata"]["resourceVersion"] = meta.resource_version.to_string().into();
    let patch = Patch::Merge(patch);
    ignore_not_found(
        writer.patch(&object.resource, &meta.namespace, &meta.name, through, patch).await,
    )
}

pub(crate) async fn remove_finalizer(writer: &Writer, object: &Object, name: &str) -> Worked {
    if !object.meta.finalizers.iter().any(|finalizer| finalizer == name) {
        return Ok(());
    }
    let remove = |object: &mut Value| {
        edit_list(&mut object["metadata"], "finalizers", |all| all.retain(|it| it != name));
    };
    edit(writer, object, remove).await
}

/// Asks for the deletion of this very object, unless it is gone.
pub(crate) async fn delete(
    writer: &Writer,
    object: &Object,
    propagation: Option<Propagation>,
) -> Worked {
    let meta = &object.meta;
    let options =
        DeleteOptions { propagation, uid: Some(meta.uid.clone()), ..DeleteOptions::default() };
    ignore_not_found(writer.delete(&object.resource, &meta.namespace, &meta.name, &options).await)
}

/// The reference by which a dependent names `owner` as its controller.
pub(crate) fn controller_reference(owner: &Object) -> Value {
    json!({
        "apiVersion": owner.api_version(),
        "kind": owner.kind(),
        "name": owner.meta.name,
        "uid": owner.meta.uid,
        "controller": true,
        "blockOwnerDeletion": true,
    })
}
