//! The rules for object metadata.

use std::borrow::Cow;

use podsim_kube::names::{dns_label, label_value, qualified_name};
use serde_json::Value;

use super::Field;
use crate::json::Json;

const ANNOTATION_BYTES: usize = 256 << 10;

/// Checks the metadata of an object whose name must have the format `name_format`.
pub(crate) fn object(root: Field, name_format: fn(&str) -> Vec<String>) {
    let meta = root.get("metadata");
    meta.get("generateName").check_unless_empty(|prefix| name_format(&as_prefix(prefix)));
    let name = meta.get("name");
    if name.is_empty() {
        name.required("name or generateName is required");
    } else {
        name.check(name_format);
    }
    meta.get("namespace").check_unless_empty(dns_label);
    meta.get("generation").non_negative();
    common(meta);
    finalizers(meta.get("finalizers"));
}

/// Like [`object`], for the older kinds, which also want a domain in a finalizer's name.
pub(crate) fn core_object(root: Field, name_format: fn(&str) -> Vec<String>) {
    object(root, name_format);
    root.get("metadata").get("finalizers").items().for_each(finalizer_domain);
}

/// Checks what an update may not do to the metadata.
pub(crate) fn update(root: Field, old: &Value) {
    let (meta, old) = (root.get("metadata"), &old["metadata"]);
    if !old["deletionTimestamp"].is_null() {
        let finalizers = meta.get("finalizers");
        let is_new = |name: &&Value| !old["finalizers"].items().contains(name);
        let mut added: Vec<_> =
            finalizers.value.items().iter().filter(is_new).map(Value::to_string).collect();
        added.sort();
        added.dedup();
        if !added.is_empty() {
            finalizers.forbidden(format!(
                "no new finalizers can be added if the object is being deleted, found new \
                 finalizers []string{{{}}}",
                added.join(", ")
            ));
        }
    }
    for name in ["name", "namespace", "uid"] {
        meta.unchanged_text(name, old);
    }
    for name in ["deletionTimestamp", "deletionGracePeriodSeconds"] {
        meta.unchanged(name, old);
    }
    common(meta);
}

/// Like [`update`], for the older kinds.
pub(crate) fn core_update(root: Field, old: &Value) {
    update(root, old);
    root.get("metadata").get("finalizers").items().for_each(finalizer_domain);
}

fn common(meta: Field) {
    labels(meta.get("labels"));
    annotations(meta.get("annotations"));
    owner_references(meta.get("ownerReferences"));
}

/// A name's prefix may end in a dash, since a suffix follows it.
pub(super) fn as_prefix(text: &str) -> Cow<'_, str> {
    match text.strip_suffix('-').filter(|stem| !stem.is_empty()) {
        Some(stem) => format!("{stem}a").into(),
        None => text.into(),
    }
}

pub(crate) fn labels(labels: Field) {
    for (key, value) in labels.value.entries() {
        qualified_name(key).iter().for_each(|problem| labels.invalid_value(key, problem));
        labels.holding(value).check(label_value);
    }
}

pub(crate) fn annotations(annotations: Field) {
    let mut bytes = 0;
    for (key, value) in annotations.value.entries() {
        for problem in qualified_name(&key.to_lowercase()) {
            annotations.invalid_value(key, problem);
        }
        bytes += key.len() + value.text().len();
    }
    if bytes > ANNOTATION_BYTES {
        annotations.too_long(ANNOTATION_BYTES);
    }
}

fn owner_references(references: Field) {
    let mut first_controller = None;
    for reference in references.value.items() {
        let owner = references.holding(reference);
        let api_version = owner.get("apiVersion");
        if api_version.str().matches('/').count() > 1
            || api_version.str().rsplit('/').next() == Some("")
        {
            api_version.invalid("version must not be empty");
        }
        for field in ["kind", "name", "uid"].map(|name| owner.get(name)) {
            if field.is_empty() {
                field.invalid("must not be empty");
            }
        }
        if api_version.str() == "v1" && reference["kind"] == "Event" {
            let detail = "/v1, Kind=Event is disallowed from being an owner";
            references.invalid_value(reference, detail);
        }
        if reference["controller"] != true {
            continue;
        }
        let name = format!("{}/{}", reference["kind"].text(), reference["name"].text());
        match &first_controller {
            None => first_controller = Some(name),
            Some(first) => references.invalid(format!(
                "Only one reference can have Controller set to true. Found \"true\" in \
                     references for {first} and {name}"
            )),
        }
    }
}

fn finalizers(finalizers: Field) {
    let names = finalizers.value.items();
    names.iter().for_each(|name| finalizers.holding(name).check(qualified_name));
    if ["orphan", "foregroundDeletion"].iter().all(|wanted| names.iter().any(|name| name == wanted))
    {
        finalizers.invalid("finalizer orphan and foregroundDeletion cannot be both set");
    }
}

pub(crate) fn finalizer_domain(name: Field) {
    let is_standard = matches!(name.str(), "kubernetes" | "orphan" | "foregroundDeletion");
    if !is_standard && !name.str().contains('/') {
        name.invalid("name is neither a standard finalizer name nor is it fully qualified");
    }
}

/// Checks a list of the standard `Condition` type.
pub(crate) fn conditions(conditions: Field) {
    let mut types = std::collections::BTreeSet::new();
    for condition in conditions.items() {
        condition.get("type").unique(&mut types);
        condition.get("type").check(qualified_name);
        condition.get("status").one_of(&["False", "True", "Unknown"]);
        let generation = condition.get("observedGeneration");
        if generation.int() < 0 {
            generation.invalid("must be greater than or equal to zero");
        }
        condition.get("lastTransitionTime").present();
        condition.get("reason").required_and(super::formats::condition_reason);
    }
}
