//! Holds a check on a custom kind to the schema of its definition. What the server would prune
//! or refuse is in no object, so a `never` that asks for it cannot fire.

use podsim_apiserver::json::Json;
use serde_json::{Value, json};

use super::partial::AMOUNTS;
use crate::Check;

/// A part of a check that no object of the kind can have.
#[derive(Debug, PartialEq)]
pub(crate) struct Impossible {
    /// The keys and indices that lead to it.
    pub path: Vec<String>,
    pub message: String,
    /// The key or the value at fault, and what may stand in its place.
    pub given: String,
    pub known: Vec<String>,
}

impl Impossible {
    pub fn advice(&self) -> Option<String> {
        let known = self.known.iter().map(String::as_str);
        (!self.known.is_empty()).then(|| podsim_kube::alternatives(&self.given, known))
    }

    pub fn looks_like_a_slip(&self) -> bool {
        podsim_kube::suggest(&self.given, self.known.iter().map(String::as_str)).is_some()
    }
}

/// What is impossible in every version of all these CustomResourceDefinitions.
pub(crate) fn impossible<'a>(
    check: &Check,
    definitions: impl Iterator<Item = &'a Value>,
) -> Vec<Impossible> {
    let wanted = match check {
        Check::Match(partial) => partial.clone(),
        Check::Phase(phase) => json!({"status": {"phase": phase}}),
        Check::Ready(_) => json!({"status": {"conditions": [{"type": "Ready"}]}}),
        _ => return Vec::new(),
    };
    let versions = definitions.flat_map(|it| it["spec"]["versions"].items());
    let in_version = |version: &Value| {
        let mut found = Vec::new();
        visit(&wanted, &version["schema"]["openAPIV3Schema"], &mut Vec::new(), &mut found);
        found
    };
    versions.map(in_version).min_by_key(Vec::len).unwrap_or_default()
}

fn visit(wanted: &Value, schema: &Value, path: &mut Vec<String>, found: &mut Vec<Impossible>) {
    let Some(ty) = schema["type"].as_str().filter(|_| !wanted.is_null()) else { return };
    let mut note = |path: &[String], problem: &str, known| {
        let message = format!("`{}` {problem}", path.join("."));
        found.push(Impossible { path: path.to_vec(), message, given: word(wanted), known });
    };
    let choices = schema["enum"].as_array();
    match (wanted, ty) {
        (Value::Object(fields), "object") => {
            let is_resource = path.is_empty() || schema["x-kubernetes-embedded-resource"] == true;
            for (key, wanted) in fields {
                if !(is_resource && ["apiVersion", "kind", "metadata"].contains(&key.as_str())) {
                    path.push(key.clone());
                    visit_field(key, wanted, schema, path, found);
                    path.pop();
                }
            }
        }
        (Value::Array(items), "array") => {
            for (index, item) in items.iter().enumerate() {
                path.push(index.to_string());
                visit(item, &schema["items"], path, found);
                path.pop();
            }
        }
        (Value::String(text), "string") if text.starts_with('$') => {}
        (Value::Number(_), "string") if path.iter().any(|key| AMOUNTS.contains(&key.as_str())) => {}
        (Value::String(_), "string")
        | (Value::Bool(_), "boolean")
        | (Value::Number(_), "integer" | "number") => {
            if let Some(choices) = choices.filter(|choices| !choices.contains(wanted)) {
                let problem = format!("cannot be {wanted}, by the definition's schema");
                note(path, &problem, choices.iter().map(word).collect());
            }
        }
        _ => note(path, &format!("is of the type {ty} in the definition's schema"), Vec::new()),
    }
}

fn word(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

fn visit_field(
    key: &str,
    wanted: &Value,
    parent: &Value,
    path: &mut Vec<String>,
    found: &mut Vec<Impossible>,
) {
    let others = Some(&parent["additionalProperties"]).filter(|it| it.is_object() || **it == true);
    match parent["properties"].get(key).or(others) {
        Some(schema) => visit(wanted, schema, path, found),
        // To ask that a field be missing is how one shows that it is pruned.
        None if wanted.is_null() || parent["x-kubernetes-preserve-unknown-fields"] == true => {}
        None => found.push(Impossible {
            message: format!(
                "`{}` is not in the definition's schema, so no object has it",
                path.join(".")
            ),
            path: path.clone(),
            given: key.to_owned(),
            known: parent["properties"].entries().map(|(key, _)| key.clone()).collect(),
        }),
    }
}
