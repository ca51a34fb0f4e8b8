//! Values as messages show them. Go writes a struct's fields in the order of their declaration.

use serde_json::Value;

/// The fields of the structs that messages commonly show. Anything else is shown as a map is, in
/// alphabetical order.
const DECLARED: &[&[&str]] = &[
    &["Type", "RollingUpdate", "Address", "LocalhostProfile"],
    &["Partition", "MaxUnavailable", "MaxSurge"],
    &["Key", "Value", "Effect", "TimeAdded"],
    &["Kind", "Namespace", "Name", "UID", "APIVersion", "ResourceVersion", "FieldPath"],
    &["Name", "Protocol", "AppProtocol", "Port", "TargetPort", "NodePort"],
    &["apiVersion", "kind", "name", "uid", "controller", "blockOwnerDeletion"],
    &["matchLabels", "matchExpressions"],
    &["key", "operator", "values"],
    &["MinAvailable", "Selector", "MaxUnavailable", "UnhealthyPodEvictionPolicy"],
    &["APIGroup", "Kind", "Name"],
];

pub(super) fn json(value: &Value) -> String {
    match value {
        Value::Array(items) => {
            format!("[{}]", items.iter().map(json).collect::<Vec<_>>().join(","))
        }
        Value::Object(entries) => {
            let fits = |order: &&[&str]| entries.keys().all(|key| order.contains(&key.as_str()));
            let order = DECLARED.iter().copied().find(fits).unwrap_or_default();
            let mut entries: Vec<_> = entries.iter().collect();
            entries.sort_by_key(|(key, _)| (order.iter().position(|name| name == key), *key));
            let entry = |(key, value): (&String, _)| {
                format!("{}:{}", Value::from(key.as_str()), json(value))
            };
            format!("{{{}}}", entries.into_iter().map(entry).collect::<Vec<_>>().join(","))
        }
        _ => value.to_string(),
    }
}
