//! The rules for environment variables and for the downward API.

use podsim_kube::names::{dns_subdomain, qualified_name};

use crate::validation::{Field, formats, metadata};

const ENV_FIELDS: &[&str] = &[
    "metadata.name",
    "metadata.namespace",
    "metadata.uid",
    "spec.nodeName",
    "spec.serviceAccountName",
    "status.hostIP",
    "status.hostIPs",
    "status.podIP",
    "status.podIPs",
];
pub(super) const VOLUME_FIELDS: &[&str] = &[
    "metadata.annotations",
    "metadata.labels",
    "metadata.name",
    "metadata.namespace",
    "metadata.uid",
];
const RESOURCES: &[&str] = &[
    "limits.cpu",
    "limits.ephemeral-storage",
    "limits.memory",
    "requests.cpu",
    "requests.ephemeral-storage",
    "requests.memory",
];

pub(super) fn variables(variables: Field) {
    for variable in variables.items() {
        variable.get("name").required_and(formats::variable_name);
        variable.get("valueFrom").if_set(|from| value_from(from, variable));
    }
}

fn value_from(from: Field, variable: Field) {
    from.get("fieldRef").if_set(|reference| field_reference(reference, ENV_FIELDS));
    from.get("resourceFieldRef").if_set(resource_reference);
    for name in ["configMapKeyRef", "secretKeyRef"] {
        from.get(name).if_set(|reference| {
            reference.get("name").check(dns_subdomain);
            reference.get("key").required_and(formats::config_key);
        });
    }
    let sources =
        from.count_set(&["fieldRef", "resourceFieldRef", "configMapKeyRef", "secretKeyRef"]);
    if sources == 0 {
        from.invalid_value(
            "",
            "must specify one of: `fieldRef`, `resourceFieldRef`, `configMapKeyRef` or `secretKeyRef`",
        );
    } else if !variable.get("value").is_empty() {
        from.invalid_value("", "may not be specified when `value` is not empty");
    } else if sources > 1 {
        from.invalid_value("", "may not have more than one field specified at a time");
    }
}

pub(super) fn sources(sources: Field) {
    for source in sources.items() {
        source.get("prefix").check_unless_empty(formats::variable_name);
        for name in ["configMapRef", "secretRef"] {
            source.get(name).if_set(|reference| {
                reference
                    .get("name")
                    .required_and(|name| dns_subdomain(&metadata::as_prefix(name)));
            });
        }
        match source.count_set(&["configMapRef", "secretRef"]) {
            0 => sources.invalid_value("", "must specify one of: `configMapRef` or `secretRef`"),
            1 => {}
            _ => sources.invalid_value("", "may not have more than one field specified at a time"),
        }
    }
}

/// Checks a `fieldRef`, which may name one of `supported`, or one label or annotation.
pub(super) fn field_reference(reference: Field, supported: &[&str]) {
    let (version, path) = (reference.get("apiVersion"), reference.get("fieldPath"));
    if !version.present() || !path.present() {
        return;
    }
    let unconvertible = |why: String| path.invalid(format!("error converting fieldPath: {why}"));
    if version.str() != "v1" {
        return unconvertible(format!("unsupported pod version: {}", version.str()));
    }
    let text = if path.str() == "spec.host" { "spec.nodeName" } else { path.str() };
    let subscripted = text.strip_suffix("']").and_then(|rest| rest.split_once("['"));
    match subscripted.filter(|(map, _)| !map.is_empty()) {
        Some(("metadata.labels", key)) => reference.holding(&key.into()).check(qualified_name),
        Some(("metadata.annotations", key)) => {
            reference.holding(&key.into()).check(|key| qualified_name(&key.to_lowercase()));
        }
        Some(_) => unconvertible(format!("field label does not support subscript: {text}")),
        None if [
            ENV_FIELDS,
            VOLUME_FIELDS,
            &["spec.restartPolicy", "spec.schedulerName", "status.phase"],
        ]
        .iter()
        .any(|known| known.contains(&text)) =>
        {
            path.holding(&text.into()).one_of(supported);
        }
        None => unconvertible(format!("field label not supported: {text}")),
    }
}

/// Checks a `resourceFieldRef`.
pub(super) fn resource_reference(reference: Field) {
    const CPU_DIVISORS: &[&str] = &["1m", "1"];
    const BYTE_DIVISORS: &[&str] =
        &["1", "1k", "1M", "1G", "1T", "1P", "1E", "1Ki", "1Mi", "1Gi", "1Ti", "1Pi", "1Ei"];
    let resource = reference.get("resource");
    let name = ["limits.", "requests."].iter().find_map(|side| resource.str().strip_prefix(side));
    let is_huge_pages = name.is_some_and(|name| name.starts_with("hugepages-"));
    if !is_huge_pages {
        resource.required_one_of(RESOURCES);
    }
    let (divisors, noun) = match name {
        Some("cpu") => (CPU_DIVISORS, "cpu"),
        Some("memory") => (BYTE_DIVISORS, "memory"),
        Some("ephemeral-storage") => (BYTE_DIVISORS, "local ephemeral storage"),
        _ if is_huge_pages => (BYTE_DIVISORS, "hugepages"),
        _ => return,
    };
    let divisor = reference.get("divisor");
    if !divisor.quantity().is_zero() && !divisors.contains(&divisor.str()) {
        let values = divisors.join(if noun == "cpu" { " and " } else { ", " });
        divisor.invalid_value(
            resource.str(),
            format!("only divisor's values {values} are supported with the {noun} resource"),
        );
    }
}
