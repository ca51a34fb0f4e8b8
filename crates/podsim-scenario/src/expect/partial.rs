//! Whether an object contains a partial object, and where it does not.

use podsim_kube::Quantity;
use serde_json::Value;

/// Keys whose values are quantities, or mappings of them.
pub(super) const AMOUNTS: [&str; 9] = [
    "requests",
    "limits",
    "capacity",
    "allocatable",
    "allocatedResources",
    "overhead",
    "hard",
    "used",
    "sizeLimit",
];

/// Keys below which `1Gi` and `1024Mi` are different words.
const WORDS: [&str; 10] = [
    "metadata",
    "data",
    "stringData",
    "env",
    "args",
    "command",
    "selector",
    "nodeSelector",
    "values",
    "value",
];

/// How the scalars at some place compare.
#[derive(Clone, Copy, PartialEq)]
enum Scalars {
    /// By value if one of them has a unit, since a custom resource may have quantities anywhere.
    Guessed,
    Amounts,
    Words,
}

impl Scalars {
    fn below(self, key: &str) -> Self {
        match self {
            Self::Guessed if AMOUNTS.contains(&key) => Self::Amounts,
            Self::Guessed if WORDS.contains(&key) => Self::Words,
            inherited => inherited,
        }
    }

    fn equal(self, wanted: &Value, found: &Value) -> bool {
        let has_unit =
            |value: &Value| value.as_str().is_some_and(|text| text.ends_with(char::is_alphabetic));
        let by_value = self == Self::Amounts
            || (self == Self::Guessed && (has_unit(wanted) || has_unit(found)));
        wanted == found
            || (by_value && quantity(wanted).is_some_and(|wanted| Some(wanted) == quantity(found)))
    }
}

fn quantity(value: &Value) -> Option<Quantity> {
    match value {
        // Kubernetes reads a bare unit, such as `m`, as zero.
        Value::String(text) if text.contains(|c: char| c.is_ascii_digit()) => text.parse().ok(),
        Value::Number(number) => number.to_string().parse().ok(),
        _ => None,
    }
}

/// Whether `found` contains `wanted`.
pub(crate) fn contains(found: &Value, wanted: &Value) -> bool {
    fits(wanted, found, Scalars::Guessed)
}

/// Whether `wanted` asks for a value that programs often leave out.
pub(crate) fn has_zero(wanted: &Value) -> bool {
    match wanted {
        Value::Object(fields) => fields.is_empty() || fields.values().any(has_zero),
        Value::Array(items) => items.iter().any(has_zero),
        scalar => is_zero(scalar),
    }
}

fn is_zero(value: &Value) -> bool {
    *value == 0 || *value == false || *value == ""
}

/// Gives `found` each zero of `wanted` that it lacks, where it has the field's parent.
pub(crate) fn assume_zeros(found: &mut Value, wanted: &Value) {
    match (found, wanted) {
        (Value::Array(found), Value::Array(wanted)) => {
            for item in found {
                wanted.iter().for_each(|wanted| assume_zeros(item, wanted));
            }
        }
        (Value::Object(found), Value::Object(wanted)) => {
            for (key, wanted) in wanted {
                match found.get_mut(key) {
                    Some(value) => assume_zeros(value, wanted),
                    None if is_zero(wanted) => drop(found.insert(key.clone(), wanted.clone())),
                    None => {}
                }
            }
        }
        _ => {}
    }
}

fn fits(wanted: &Value, found: &Value, scalars: Scalars) -> bool {
    match (wanted, found) {
        (Value::Object(fields), Value::Object(_) | Value::Null) => {
            // What asks only that fields be missing is content when their parent is.
            (found.is_object() || !fields.is_empty())
                && fields.iter().all(|(key, wanted)| fits(wanted, &found[key], scalars.below(key)))
        }
        (Value::Array(wanted), _) if wanted.is_empty() => {
            found.is_null() || found.as_array() == Some(wanted)
        }
        (Value::Array(wanted), Value::Array(found)) => {
            wanted.iter().all(|wanted| found.iter().any(|found| fits(wanted, found, scalars)))
        }
        _ => scalars.equal(wanted, found),
    }
}

/// A line for each field of `wanted` that `found` does not have. Paths start with `root`.
pub(super) fn differences(root: &str, found: &Value, wanted: &Value) -> Vec<String> {
    let mut lines = Vec::new();
    compare(root, wanted, found, Scalars::Guessed, &mut lines);
    lines
}

fn compare(path: &str, wanted: &Value, found: &Value, scalars: Scalars, lines: &mut Vec<String>) {
    match (wanted, found) {
        _ if fits(wanted, found, scalars) => {}
        (Value::Object(fields), Value::Object(_) | Value::Null) if !fields.is_empty() => {
            for (key, wanted) in fields {
                let path = if path.is_empty() { key.clone() } else { format!("{path}.{key}") };
                compare(&path, wanted, &found[key], scalars.below(key), lines);
            }
        }
        (Value::Array(wanted), Value::Array(items)) if !wanted.is_empty() => {
            for wanted in
                wanted.iter().filter(|wanted| !items.iter().any(|item| fits(wanted, item, scalars)))
            {
                match partner(wanted, items) {
                    Some((label, item)) => {
                        compare(&format!("{path}[{label}]"), wanted, item, scalars, lines)
                    }
                    None => lines.push(format!(
                        "{path}: expected an item {}, found {}",
                        shown(wanted),
                        listed(items)
                    )),
                }
            }
        }
        (_, Value::Null) if is_zero(wanted) => {
            lines.push(format!(
                "{path}: expected {wanted}, found nothing (to ask for that, write null)"
            ));
        }
        _ => lines.push(format!("{path}: expected {}, found {}", shown(wanted), shown(found))),
    }
}

/// What tells the items of a list apart.
fn identity(item: &Value) -> Option<(&'static str, &str)> {
    ["name", "type"].into_iter().find_map(|key| Some((key, item[key].as_str()?)))
}

/// The item that `wanted` is about, and what to call it.
fn partner<'a>(wanted: &'a Value, items: &'a [Value]) -> Option<(&'a str, &'a Value)> {
    match (identity(wanted), items) {
        (Some((key, label)), _) => {
            items.iter().find(|item| item[key] == label).map(|item| (label, item))
        }
        (None, [only]) if wanted.is_object() => Some(("0", only)),
        (None, _) => None,
    }
}

fn listed(items: &[Value]) -> String {
    let labels: Option<Vec<_>> =
        items.iter().map(|item| identity(item).map(|(_, label)| label)).collect();
    match labels {
        Some(labels) if !labels.is_empty() => format!("only {}", labels.join(", ")),
        _ => shown(&items.into()),
    }
}

fn shown(value: &Value) -> String {
    if value.is_null() {
        "nothing".to_owned()
    } else {
        crate::timeline::clipped(&value.to_string(), 160)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn pod() -> Value {
        json!({
            "metadata": {"labels": {"size": "1Gi", "version": "1.10"}},
            "spec": {"containers": [{"name": "a", "resources": {"limits": {"cpu": "1", "memory": "1Gi"}}}, {"name": "b"}]},
            "status": {"conditions": [{"type": "Ready", "status": "False"}, {"type": "Initialized", "status": "True"}]},
        })
    }

    #[test]
    fn quantities_compare_by_value_and_labels_by_spelling() {
        let limits = |limits| json!({"spec": {"containers": [{"resources": {"limits": limits}}]}});
        assert!(contains(&pod(), &limits(json!({"cpu": 1, "memory": "1024Mi"}))));
        assert!(!contains(&pod(), &limits(json!({"memory": "1G"}))));
        assert!(!contains(&pod(), &json!({"metadata": {"labels": {"size": "1024Mi"}}})));
        assert!(!contains(&pod(), &json!({"metadata": {"labels": {"version": "1.1"}}})));
    }

    #[test]
    fn null_and_the_empty_list_ask_for_nothing_to_be_there() {
        assert!(contains(
            &pod(),
            &json!({"spec": {"nodeName": null, "volumes": [], "os": {"name": null}}})
        ));
        assert!(!contains(&pod(), &json!({"spec": {"containers": []}})));
        assert!(!contains(&pod(), &json!({"metadata": null})));
        assert!(!contains(&pod(), &json!({"spec": {"os": {}}})));
    }

    #[test]
    fn differences_pair_items_by_type_and_name() {
        let wanted = json!({
            "spec": {"containers": [{"name": "c"}]},
            "status": {"conditions": [{"type": "Ready", "status": "True"}], "phase": "Running"},
        });
        assert_eq!(
            differences("", &pod(), &wanted),
            [
                r#"spec.containers: expected an item {"name":"c"}, found only a, b"#,
                r#"status.conditions[Ready].status: expected "True", found "False""#,
                r#"status.phase: expected "Running", found nothing"#,
            ]
        );
    }
}
