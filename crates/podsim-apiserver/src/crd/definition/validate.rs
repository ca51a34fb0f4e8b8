//! The rules for a definition, all but those for its schemas.

use std::collections::BTreeSet;

use podsim_kube::names;
use serde_json::Value;

use super::{Condition, structural};
use crate::{FieldError, json::Json};

const APPROVAL: &str = "api-approved.kubernetes.io";
const COLUMN_TYPES: [&str; 5] = ["boolean", "date", "integer", "number", "string"];

pub(super) fn definition(definition: &Value, old: Option<&Value>) -> Vec<FieldError> {
    let (metadata, spec) = (&definition["metadata"], &definition["spec"]);
    let mut errors = Vec::new();
    for (path, value) in [("spec.scope", "/spec/scope"), ("spec.names.kind", "/spec/names/kind")] {
        let is_established = old.is_some_and(|old| Condition::holds(old, "Established"));
        if is_established && old.and_then(|old| old.pointer(value)) != definition.pointer(value) {
            errors.push(FieldError::invalid(path, definition.pointer(value), "field is immutable"));
        }
    }
    if metadata["name"] != format!("{}.{}", spec["names"]["plural"].text(), spec["group"].text()) {
        errors.push(FieldError::invalid(
            "metadata.name",
            metadata["name"].text(),
            r#"must be spec.names.plural+"."+spec.group"#,
        ));
    }
    group_and_scope(spec, &mut errors);
    versions(spec, &mut errors);
    own_names(&spec["names"], &mut errors);
    for_each_distinct(spec, "schema", "validation", &mut errors, |version, path, errors| {
        structural::check(
            &version["schema"]["openAPIV3Schema"],
            &format!("{path}.openAPIV3Schema"),
            errors,
        );
    });
    for_each_distinct(spec, "subresources", "subresources", &mut errors, scale);
    for_each_distinct(
        spec,
        "additionalPrinterColumns",
        "additionalPrinterColumns",
        &mut errors,
        columns,
    );
    for_each_distinct(spec, "selectableFields", "selectableFields", &mut errors, selectable_fields);
    conversion(&spec["conversion"], &mut errors);
    stored_versions(definition, &mut errors);
    let is_protected = ["k8s.io", "kubernetes.io"]
        .iter()
        .any(|own| format!(".{}", spec["group"].text()).ends_with(&format!(".{own}")));
    if is_protected && metadata["annotations"][APPROVAL].text().is_empty() {
        let detail = format!(
            "protected groups must have approval annotation {APPROVAL:?}, see https://github.com/kubernetes/enhancements/pull/1111"
        );
        errors.push(FieldError::required(format!("metadata.annotations[{APPROVAL}]"), detail));
    }
    if spec["preserveUnknownFields"] == true {
        let detail = "cannot set to true, set x-kubernetes-preserve-unknown-fields to true in spec.versions[*].schema instead";
        errors.push(FieldError::invalid("spec.preserveUnknownFields", true, detail));
    }
    errors
}

/// Checks what each version has under `key`. What all versions share is checked once, under its older name.
fn for_each_distinct(
    spec: &Value,
    key: &str,
    shared_name: &str,
    errors: &mut Vec<FieldError>,
    check: impl Fn(&Value, &str, &mut Vec<FieldError>),
) {
    let versions = spec["versions"].items();
    let is_shared = versions.windows(2).all(|pair| pair[0][key] == pair[1][key]);
    for (index, version) in
        versions.iter().enumerate().filter(|(_, version)| !version[key].is_null())
    {
        if is_shared {
            return check(version, &format!("spec.{shared_name}"), errors);
        }
        check(version, &format!("spec.versions[{index}].{key}"), errors);
    }
}

fn group_and_scope(spec: &Value, errors: &mut Vec<FieldError>) {
    let group = spec["group"].text();
    let problems = names::dns_subdomain(group);
    if group.is_empty() {
        errors.push(FieldError::required("spec.group", ""));
    } else if !problems.is_empty() {
        errors.push(FieldError::invalid("spec.group", group, problems.join(",")));
    } else if !group.contains('.') {
        errors.push(FieldError::invalid(
            "spec.group",
            group,
            "should be a domain with at least one dot",
        ));
    }
    match spec["scope"].text() {
        "Cluster" | "Namespaced" => {}
        "" => errors.push(FieldError::required("spec.scope", "")),
        other => {
            errors.push(FieldError::unsupported("spec.scope", other, &["Cluster", "Namespaced"]))
        }
    }
}

fn label(path: &str, name: &Value, errors: &mut Vec<FieldError>) {
    let is_kind = path.to_lowercase().ends_with("kind");
    let problems = names::dns_1035_label(&if is_kind {
        name.text().to_lowercase()
    } else {
        name.text().to_owned()
    });
    if !problems.is_empty() {
        let allowance =
            if is_kind { "may have mixed case, but should otherwise match: " } else { "" };
        errors.push(FieldError::invalid(path, name, format!("{allowance}{}", problems.join(","))));
    }
}

fn versions(spec: &Value, errors: &mut Vec<FieldError>) {
    let versions = spec["versions"].items();
    for (index, version) in versions.iter().enumerate() {
        if version["schema"]["openAPIV3Schema"].is_null() {
            errors.push(FieldError::required(
                format!("spec.versions[{index}].schema.openAPIV3Schema"),
                "",
            ));
        }
    }
    for (index, version) in versions.iter().enumerate() {
        label(&format!("spec.versions[{index}].name"), &version["name"], errors);
    }
    let names: Vec<_> = versions.iter().map(|version| version["name"].text()).collect();
    if BTreeSet::from_iter(&names).len() < names.len() {
        errors.push(FieldError::invalid(
            "spec.versions",
            &names,
            "must contain unique version names",
        ));
    }
    if versions.iter().filter(|version| version["storage"] == true).count() != 1 {
        errors.push(FieldError::invalid(
            "spec.versions",
            &names,
            "must have exactly one version marked as storage version",
        ));
    }
    if let Some(first) = versions.first() {
        label("spec.version", &first["name"], errors);
    }
}

fn own_names(names: &Value, errors: &mut Vec<FieldError>) {
    for key in ["plural", "singular", "kind", "listKind"] {
        let path = format!("spec.names.{key}");
        match names[key].text() {
            "" => errors.push(FieldError::required(path, "")),
            _ => label(&path, &names[key], errors),
        }
    }
    for key in ["shortNames", "categories"] {
        for (index, name) in names[key].items().iter().enumerate() {
            label(&format!("spec.names.{key}[{index}]"), name, errors);
        }
    }
    if !names["kind"].text().is_empty() && names["kind"] == names["listKind"] {
        errors.push(FieldError::invalid(
            "spec.names.listKind",
            &names["listKind"],
            "kind and listKind may not be the same",
        ));
    }
}

/// Whether it is a path at all.
fn json_path(path: &str, value: &Value, errors: &mut Vec<FieldError>) -> bool {
    match value.text() {
        "" => errors.push(FieldError::required(path, "")),
        text if text.starts_with('.') => return true,
        text => errors.push(FieldError::invalid(
            path,
            text,
            "must be a simple json path starting with .",
        )),
    }
    false
}

fn scale(version: &Value, path: &str, errors: &mut Vec<FieldError>) {
    let Some(scale) = version["subresources"].get("scale") else { return };
    for (key, root) in [("specReplicasPath", ".spec"), ("statusReplicasPath", ".status")] {
        let path = format!("{path}.scale.{key}");
        if json_path(&path, &scale[key], errors)
            && !scale[key].text().starts_with(&format!("{root}."))
        {
            errors.push(FieldError::invalid(
                path,
                &scale[key],
                format!("should be a json path under {root}"),
            ));
        }
    }
}

fn columns(version: &Value, path: &str, errors: &mut Vec<FieldError>) {
    for (index, column) in version["additionalPrinterColumns"].items().iter().enumerate() {
        if column["name"].text().is_empty() {
            errors.push(FieldError::required(format!("{path}[{index}].name"), ""));
        }
        let (type_path, choices) =
            (format!("{path}[{index}].type"), format!("must be one of {}", COLUMN_TYPES.join(",")));
        match column["type"].text() {
            "" => errors.push(FieldError::required(type_path, choices)),
            type_ if COLUMN_TYPES.contains(&type_) => {}
            other => errors.push(FieldError::invalid(type_path, other, choices)),
        }
        json_path(&format!("{path}[{index}].JSONPath"), &column["jsonPath"], errors);
    }
}

fn selectable_fields(version: &Value, path: &str, errors: &mut Vec<FieldError>) {
    for (index, field) in version["selectableFields"].items().iter().enumerate() {
        let text = field["jsonPath"].text();
        let child = |schema: &'_ Value, key| {
            schema["properties"].get(key).or(schema.get("additionalProperties")).cloned()
        };
        let schema = text
            .split('.')
            .skip(1)
            .try_fold(version["schema"]["openAPIV3Schema"].clone(), |schema, key| {
                child(&schema, key)
            });
        let detail = match schema {
            None => "is an invalid path: does not refer to a valid field",
            Some(schema) if matches!(schema["type"].text(), "string" | "boolean" | "integer") => {
                continue;
            }
            Some(_) => {
                "must point to a field of type string, boolean or integer. Enum string fields and strings with formats are allowed."
            }
        };
        errors.push(FieldError::invalid(format!("{path}[{index}].jsonPath"), text, detail));
    }
}

fn conversion(conversion: &Value, errors: &mut Vec<FieldError>) {
    match conversion["strategy"].text() {
        "None" => {}
        "Webhook" => {
            if conversion["webhook"]["clientConfig"].is_null() {
                errors.push(FieldError::required(
                    "spec.conversion.webhookClientConfig",
                    "required when strategy is set to Webhook",
                ));
            }
            if conversion["webhook"]["conversionReviewVersions"].items().is_empty() {
                errors.push(FieldError::required("spec.conversion.conversionReviewVersions", ""));
            }
        }
        "" => errors.push(FieldError::required("spec.conversion.strategy", "")),
        other => errors.push(FieldError::unsupported(
            "spec.conversion.strategy",
            other,
            &["None", "Webhook"],
        )),
    }
}

fn stored_versions(definition: &Value, errors: &mut Vec<FieldError>) {
    let stored = &definition["status"]["storedVersions"];
    if stored.items().is_empty() {
        errors.push(FieldError::invalid(
            "status.storedVersions",
            stored,
            "must have at least one stored version",
        ));
    }
    for (index, name) in stored.items().iter().enumerate() {
        if !definition["spec"]["versions"].items().iter().any(|version| version["name"] == *name) {
            let text = name.text();
            let detail = format!(
                "missing from spec.versions; {text} was previously a storage version, and must remain in spec.versions \
                 until a storage migration ensures no data remains persisted in {text} and removes {text} from \
                 status.storedVersions"
            );
            errors.push(FieldError::invalid(
                format!("status.storedVersions[{index}]"),
                name,
                detail,
            ));
        }
    }
}
