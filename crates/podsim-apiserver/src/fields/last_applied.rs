//! Lets kubectl move an object between client-side and server-side apply, through the annotation in
//! which client-side apply keeps its last configuration.

use serde_json::Value;

use super::{
    check,
    compare::Difference,
    prune,
    set::{self, Tree},
};
use crate::{
    json::Json,
    schema::{Type, go},
};

/// The one manager that this is done for.
pub(super) const KUBECTL: &str = "kubectl";

const ANNOTATION: &str = "kubectl.kubernetes.io/last-applied-configuration";
const MOST_ANNOTATION_BYTES: usize = 256 << 10;

/// The fields that client-side apply set and nobody has changed since. kubectl takes them without force.
pub(super) fn untouched_fields(live: &Value, ty: &Type) -> Tree {
    let last: Value = serde_json::from_str(live["metadata"]["annotations"][ANNOTATION].text())
        .unwrap_or_default();
    if last.is_null() || last["apiVersion"] != live["apiVersion"] || check::fits(&last, ty).is_err()
    {
        return Tree::new();
    }
    let mut fields = prune::fields_of(&last, ty).below;
    let since = Difference::between(&last, live, ty, &[]);
    set::subtract(&mut fields, &since.written());
    set::subtract(&mut fields, &since.removed());
    fields
}

/// Keeps the annotation, where there is one, true to what has just been applied.
pub(super) fn refresh(object: &mut Value, mut config: Value) {
    let Some(annotations) =
        object.pointer_mut("/metadata/annotations").filter(|it| !it[ANNOTATION].text().is_empty())
    else {
        return;
    };
    if let Some(given) = config.pointer_mut("/metadata/annotations") {
        given.remove(ANNOTATION);
    }
    annotations.set(ANNOTATION, go::to_json(&config) + "\n");
    if annotations.entries().map(|(key, value)| key.len() + value.text().len()).sum::<usize>()
        > MOST_ANNOTATION_BYTES
    {
        annotations.remove(ANNOTATION);
    }
}
