//! The rules for a definition, all but those for its schemas.

use std::collections::BTreeSet;

use podsim_kube::names;
use serde_json::Value;

use super::{Condition, structural};
use crate::{json::Json, validation::Field};

const APPROVAL: &str = "api-approved.kubernetes.io";
const COLUMN_TYPES: [&str; 5] = ["boolean", "date", "integer", "number", "string"];

/// `old` is null for a new definition.
pub(super) fn definition(root: Field, old: &Value) {
    let (metadata, spec) = (root.get("metadata"), root.get("spec"));
    if Condition::holds(old, "Established") {
        spec.unchanged("scope", &old["spec"]);
        spec.get("names").unchanged("kind", &old["spec"]["names"]);
    }
    let (name, group) = (metadata.get("name"), spec.get("group"));
    if name.str() != format!("{}.{}", spec.get("names").get("plural").str(), group.str()) {
        name.invalid(r#"must be spec.names.plural+"."+spec.group"#);
    }
    group_name(group);
    spec.get("scope").required_one_of(&["Cluster", "Namespaced"]);
    versions(spec);
    own_names(spec.get("names"));
    for_each_distinct(spec, "schema", "validation", |schema, _| {
        structural::check(schema.get("openAPIV3Schema"))
    });
    for_each_distinct(spec, "subresources", "subresources", |subresources, _| {
        subresources.get("scale").if_set(scale)
    });
    for_each_distinct(spec, "additionalPrinterColumns", "additionalPrinterColumns", |list, _| {
        list.items().for_each(column)
    });
    for_each_distinct(spec, "selectableFields", "selectableFields", selectable_fields);
    conversion(spec.get("conversion"));
    stored_versions(root.get("status").get("storedVersions"), spec.get("versions"));
    let is_protected = ["k8s.io", "kubernetes.io"]
        .iter()
        .any(|own| format!(".{}", group.str()).ends_with(&format!(".{own}")));
    let approval = metadata.get("annotations").key(APPROVAL);
    if is_protected && approval.is_empty() {
        approval.required(format!(
            "protected groups must have approval annotation {APPROVAL:?}, see https://github.com/kubernetes/enhancements/pull/1111"
        ));
    }
    if spec.get("preserveUnknownFields").is_true() {
        let detail = "cannot set to true, set x-kubernetes-preserve-unknown-fields to true in spec.versions[*].schema instead";
        spec.get("preserveUnknownFields").invalid(detail);
    }
}

/// Checks what each version has under `key`. What all versions share is checked once, under its older name.
fn for_each_distinct(
    spec: Field,
    key: &'static str,
    shared_name: &'static str,
    check: fn(Field, &Value),
) {
    let versions = spec.get("versions");
    let is_shared = versions.value.items().windows(2).all(|pair| pair[0][key] == pair[1][key]);
    for version in versions.items().filter(|version| version.get(key).is_set()) {
        if is_shared {
            return check(spec.get(shared_name).holding(&version.value[key]), version.value);
        }
        check(version.get(key), version.value);
    }
}

fn group_name(group: Field) {
    let problems = names::dns_subdomain(group.str());
    if group.is_empty() {
        group.required("");
    } else if !problems.is_empty() {
        group.invalid(problems.join(","));
    } else if !group.str().contains('.') {
        group.invalid("should be a domain with at least one dot");
    }
}

fn label(name: Field) {
    let problems = names::dns_1035_label(name.str());
    if !problems.is_empty() {
        name.invalid_value(name.value, problems.join(","));
    }
}

fn kind(name: Field) {
    let problems = names::dns_1035_label(&name.str().to_lowercase()).join(",");
    if !problems.is_empty() {
        name.invalid(format!("may have mixed case, but should otherwise match: {problems}"));
    }
}

fn versions(spec: Field) {
    let versions = spec.get("versions");
    let schemas = versions.items().map(|version| version.get("schema").get("openAPIV3Schema"));
    schemas.filter(|schema| !schema.is_set()).for_each(|schema| schema.required(""));
    versions.items().for_each(|version| label(version.get("name")));
    let names: Vec<_> = versions.items().map(|version| version.get("name").str()).collect();
    if BTreeSet::from_iter(&names).len() < names.len() {
        versions.invalid_value(&names, "must contain unique version names");
    }
    if versions.items().filter(|version| version.get("storage").is_true()).count() != 1 {
        versions.invalid_value(&names, "must have exactly one version marked as storage version");
    }
    if let Some(first) = versions.items().next() {
        label(spec.get("version").holding(&first.value["name"]));
    }
}

fn own_names(names: Field) {
    let (own_kind, list_kind) = (names.get("kind"), names.get("listKind"));
    let resources = [names.get("plural"), names.get("singular")];
    resources.into_iter().filter(|name| name.present()).for_each(label);
    [own_kind, list_kind].into_iter().filter(|name| name.present()).for_each(kind);
    names.get("shortNames").items().chain(names.get("categories").items()).for_each(label);
    if !own_kind.is_empty() && own_kind.value == list_kind.value {
        list_kind.invalid("kind and listKind may not be the same");
    }
}

/// Whether it is a path at all.
fn json_path(path: Field) -> bool {
    let is_path = path.str().starts_with('.');
    if path.present() && !is_path {
        path.invalid("must be a simple json path starting with .");
    }
    is_path
}

fn scale(scale: Field) {
    for (key, root) in [("specReplicasPath", ".spec"), ("statusReplicasPath", ".status")] {
        let path = scale.get(key);
        if json_path(path) && !path.str().starts_with(&format!("{root}.")) {
            path.invalid(format!("should be a json path under {root}"));
        }
    }
}

fn column(column: Field) {
    column.get("name").present();
    let (type_, choices) = (column.get("type"), COLUMN_TYPES.join(","));
    if type_.is_empty() {
        type_.required(format!("must be one of {choices}"));
    } else if !COLUMN_TYPES.contains(&type_.str()) {
        type_.invalid(format!("must be one of {choices}"));
    }
    json_path(column.get("JSONPath").holding(&column.value["jsonPath"]));
}

fn selectable_fields(fields: Field, version: &Value) {
    for path in fields.items().map(|field| field.get("jsonPath")) {
        let mut keys = path.str().split('.').skip(1);
        let schema = keys.try_fold(&version["schema"]["openAPIV3Schema"], |schema, key| {
            schema["properties"].get(key).or(schema.get("additionalProperties"))
        });
        match schema.map(|schema| schema["type"].text()) {
            None => path.invalid("is an invalid path: does not refer to a valid field"),
            Some("string" | "boolean" | "integer") => {}
            Some(_) => path.invalid(
                "must point to a field of type string, boolean or integer. Enum string fields and \
                 strings with formats are allowed.",
            ),
        }
    }
}

fn conversion(conversion: Field) {
    let (strategy, webhook) = (conversion.get("strategy"), &conversion.value["webhook"]);
    strategy.required_one_of(&["None", "Webhook"]);
    if strategy.str() == "Webhook" {
        if webhook["clientConfig"].is_null() {
            conversion
                .get("webhookClientConfig")
                .required("required when strategy is set to Webhook");
        }
        conversion.holding(webhook).get("conversionReviewVersions").present();
    }
}

fn stored_versions(stored: Field, versions: Field) {
    if stored.is_empty() {
        stored.invalid_value(stored.value, "must have at least one stored version");
    }
    for name in stored.items().filter(|name| !versions.has_item_with("name", name.str())) {
        let text = name.str();
        name.invalid(format!(
            "missing from spec.versions; {text} was previously a storage version, and must remain in spec.versions \
             until a storage migration ensures no data remains persisted in {text} and removes {text} from \
             status.storedVersions"
        ));
    }
}
