//! Small changes to objects of any kind.

use std::sync::Arc;

use podsim_apiserver::{DeleteOptions, Object, Patch, Propagation, Resource, Subresource};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};

use crate::frame::{Client, Context, Worked, ignore_not_found, time};

/// What an owner reference with this type points into. Kubernetes also takes a kind in lower case.
pub(crate) fn resource_of(cx: &Context, api_version: &str, kind: &str) -> Option<Arc<Resource>> {
    let kinds = cx.server.kinds();
    let in_lower_case =
        || kinds.iter().find(|it| it.api_version == api_version && it.kind.to_lowercase() == kind);
    kinds.of_type(api_version, kind).or_else(in_lower_case).cloned()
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

/// Each of these writes to this very object, and does nothing if that is gone.
impl Client {
    /// Changes its latest version, through no subresource.
    pub async fn edit(&self, object: &Object, edit: impl FnOnce(&mut Value)) -> Worked {
        self.edit_through(None, object, edit).await
    }

    pub async fn edit_status(&self, object: &Object, edit: impl FnOnce(&mut Value)) -> Worked {
        self.edit_through(Some(Subresource::Status), object, edit).await
    }

    async fn edit_through(
        &self,
        through: Option<Subresource>,
        Object { resource, meta, .. }: &Object,
        edit: impl FnOnce(&mut Value),
    ) -> Worked {
        let edited = self.writer.edit(resource, &meta.namespace, &meta.name, through, |latest| {
            if latest["metadata"]["uid"] == meta.uid {
                edit(latest);
            }
        });
        ignore_not_found(edited.await)
    }

    /// Applies a merge patch to this very version.
    pub async fn merge(&self, Object { resource, meta, .. }: &Object, mut patch: Value) -> Worked {
        let through = patch.get("status").map(|_| Subresource::Status);
        patch["metadata"]["resourceVersion"] = meta.resource_version.to_string().into();
        let patch = Patch::Merge(patch);
        let patched = self.writer.patch(resource, &meta.namespace, &meta.name, through, patch);
        ignore_not_found(patched.await)
    }

    pub async fn add_finalizer(&self, object: &Object, name: &str) -> Worked {
        let finalizers = object.meta.finalizers.iter().map(String::as_str).chain([name]);
        self.merge(object, json!({"metadata": {"finalizers": Vec::from_iter(finalizers)}})).await
    }

    pub async fn remove_finalizer(&self, object: &Object, name: &str) -> Worked {
        if !object.meta.finalizers.iter().any(|finalizer| finalizer == name) {
            return Ok(());
        }
        let remove = |object: &mut Value| {
            edit_list(&mut object["metadata"], "finalizers", |all| all.retain(|it| it != name));
        };
        self.edit(object, remove).await
    }

    /// Asks for its deletion.
    pub async fn delete(&self, object: &Object, propagation: Option<Propagation>) -> Worked {
        self.delete_with(object, DeleteOptions { propagation, ..DeleteOptions::default() }).await
    }

    pub async fn delete_with(&self, object: &Object, options: DeleteOptions) -> Worked {
        let Object { resource, meta, .. } = object;
        let options = DeleteOptions { uid: Some(meta.uid.clone()), ..options };
        ignore_not_found(self.writer.delete(resource, &meta.namespace, &meta.name, &options).await)
    }
}

/// The `spec.selector` of a workload or a Service.
pub(crate) fn selector_of<T: DeserializeOwned>(object: &Object) -> Option<T> {
    #[derive(Deserialize)]
    struct Spec<T> {
        selector: T,
    }
    Some(object.spec::<Spec<T>>().ok()?.selector)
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
