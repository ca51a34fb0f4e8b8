//! Small changes to objects of any kind.

use std::sync::Arc;

use podsim_apiserver::{DeleteOptions, Object, Propagation, Resource, Writer};
use serde_json::{Value, json};

use crate::frame::{Context, time};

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

/// Changes the latest version of an object, through no subresource. A refusal changes nothing.
pub(crate) fn edit(writer: &Writer, object: &Object, edit: impl FnOnce(&mut Value)) {
    let _ = writer.edit(&object.resource, &object.meta.namespace, &object.meta.name, None, edit);
}

pub(crate) fn remove_finalizer(writer: &Writer, object: &Object, name: &str) {
    if object.meta.finalizers.iter().any(|finalizer| finalizer == name) {
        edit(writer, object, |object| {
            edit_list(&mut object["metadata"], "finalizers", |all| all.retain(|it| it != name));
        });
    }
}

/// Asks for the deletion of this very object.
pub(crate) fn delete(writer: &Writer, object: &Object, propagation: Option<Propagation>) {
    let meta = &object.meta;
    let options =
        DeleteOptions { propagation, uid: Some(meta.uid.clone()), ..DeleteOptions::default() };
    let _ = writer.delete(&object.resource, &meta.namespace, &meta.name, &options);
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
