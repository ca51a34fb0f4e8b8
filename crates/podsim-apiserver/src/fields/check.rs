//! Whether an applied configuration fits its schema well enough to be merged.

use std::collections::BTreeSet;

use serde_json::Value;

use super::element;
use crate::schema::{List, ListKind, Scalar, Shape, Type, go};

/// The error is the real server's list of what is wrong.
pub(super) fn fits(config: &Value, ty: &Type) -> Result<(), String> {
    let mut problems = Problems::default();
    problems.check(config, ty, "");
    match problems.0.as_slice() {
        [] => Ok(()),
        [only] => Err(only.clone()),
        several => Err(format!("errors:\n  {}", several.join("\n  "))),
    }
}

#[derive(Default)]
struct Problems(Vec<String>);

impl Problems {
    fn check(&mut self, value: &Value, ty: &Type, path: &str) {
        let wanted = match (&ty.shape, value) {
            (_, Value::Null) | (Shape::Raw(_), _) => return,
            (Shape::List(list), Value::Array(items)) => return self.check_items(items, list, path),
            (Shape::Object(object), Value::Object(entries)) => {
                for (key, entry) in entries {
                    let path = format!("{path}.{key}");
                    match object.members().type_of(key) {
                        Some(ty) => self.check(entry, ty, &path),
                        None => {
                            return self.0.push(format!("{path}: field not declared in schema"));
                        }
                    }
                }
                return;
            }
            (Shape::List(_), _) => "list",
            (Shape::Object(_), _) => "map",
            (Shape::Scalar(Scalar::Bool), Value::Bool(_))
            | (Shape::Scalar(Scalar::Int32 | Scalar::Int64 | Scalar::Float), Value::Number(_))
            | (Shape::Scalar(Scalar::String | Scalar::Bytes), Value::String(_)) => return,
            (Shape::Scalar(Scalar::Bool), _) => "boolean",
            (Shape::Scalar(Scalar::Int32 | Scalar::Int64 | Scalar::Float), _) => {
                let found = go::type_name(value);
                return self
                    .0
                    .push(format!("{path}: expected numeric (int or float), got {found}"));
            }
            (Shape::Scalar(Scalar::String | Scalar::Bytes), _) => {
                let found = go::syntax(value);
                return self.0.push(format!(
                    "{path}: expected string, got &value.valueUnstructured{{Value:{found}}}"
                ));
            }
            (Shape::Scalar(_), Value::Array(_) | Value::Object(_)) => "any scalar",
            (Shape::Scalar(_), _) => return,
        };
        self.0.push(format!("{path}: expected {wanted}, got &{{{}}}", go::display(value)));
    }

    fn check_items(&mut self, items: &[Value], list: &List, path: &str) {
        let mut seen = BTreeSet::new();
        for (index, item) in items.iter().enumerate() {
            let step = match list.kind {
                ListKind::Atomic => format!("[{index}]"),
                _ => match element::item(list, item) {
                    Ok(element) => element::display(&element),
                    Err(problem) => {
                        return self.0.push(format!("{path}: element {index}: {problem}"));
                    }
                },
            };
            if !seen.insert(step.clone()) {
                self.0.push(format!("{path}: duplicate entries for key {step}"));
            }
            self.check(item, &list.item, &format!("{path}{step}"));
        }
    }
}
