//! DefaultStorageClass, StorageObjectInUseProtection and PersistentVolumeClaimResize, and
//! DefaultIngressClass, which works as the first does.

use std::cmp::Reverse;

use podsim_kube::Quantity;
use serde_json::Value;

use super::Verdict;
use crate::{ResourceId, json::Json, kinds::push, write::WriteContext};

pub(crate) const DEFAULT_STORAGE_CLASS: &str = "storageclass.kubernetes.io/is-default-class";
const DEFAULT_INGRESS_CLASS: &str = "ingressclass.kubernetes.io/is-default-class";

pub(super) fn create(resource: &ResourceId, object: &mut Value, cx: &WriteContext<'_>) {
    match (resource.group(), resource.plural()) {
        ("", "persistentvolumeclaims") => {
            let class = default_class(&ResourceId::STORAGE_CLASSES, DEFAULT_STORAGE_CLASS, cx);
            object["spec"].set_default("storageClassName", class);
            protect(object, "kubernetes.io/pvc-protection");
        }
        ("", "persistentvolumes") => protect(object, "kubernetes.io/pv-protection"),
        ("networking.k8s.io", "ingresses") => {
            let classes = ResourceId::new("networking.k8s.io", "ingressclasses");
            object["spec"].set_default(
                "ingressClassName",
                default_class(&classes, DEFAULT_INGRESS_CLASS, cx),
            );
        }
        _ => {}
    }
}

/// The newest class that has the annotation.
fn default_class(classes: &ResourceId, annotation: &str, cx: &WriteContext<'_>) -> Option<String> {
    let defaults = cx
        .list(classes, None)
        .filter(|class| class.value()["metadata"]["annotations"][annotation] == "true");
    defaults
        .min_by_key(|class| Reverse(class.meta.creation_timestamp))
        .map(|class| class.meta.name.clone())
}

fn protect(object: &mut Value, finalizer: &str) {
    let meta = &mut object["metadata"];
    if !meta["finalizers"].items().iter().any(|name| name == finalizer) {
        push(meta, "finalizers", finalizer);
    }
}

pub(super) fn resize(claim: &Value, old: &Value, cx: &WriteContext<'_>) -> Verdict {
    let size = |claim: &Value| {
        claim["spec"]["resources"]["requests"]["storage"].text().parse::<Quantity>().ok()
    };
    if size(claim) <= size(old) || old["status"]["phase"] != "Bound" {
        return Ok(());
    }
    let class = cx.get(&ResourceId::STORAGE_CLASSES, "", old["spec"]["storageClassName"].text());
    if class.is_some_and(|class| class.value()["allowVolumeExpansion"] == true) {
        return Ok(());
    }
    Err("only dynamically provisioned pvc can be resized and the storageclass that provisions the pvc must support resize".to_owned())
}
