//! Finds where a manifest, as it was written, departs from its kind's schema.

use podsim_kube::yaml::{Content, Entry, Node};
use serde_json::Value;

use super::{Scalar, Schema, Shape, Type};

/// A part of a manifest that the server would refuse.
#[derive(Debug)]
pub enum Misfit<'a> {
    /// A key that is no field.
    UnknownField {
        /// The key.
        entry: &'a Entry,
        /// The fields that there are in its place.
        known: Vec<String>,
    },
    /// A word that is none of those that the field takes. Only validation refuses it.
    UnknownWord {
        /// The word.
        node: &'a Node,
        /// Those that it takes.
        known: Vec<&'static str>,
    },
    /// A boolean or a number in place of a string.
    Unquoted {
        /// The value.
        node: &'a Node,
    },
    /// Any other value of the wrong type.
    WrongType {
        /// The value.
        node: &'a Node,
        /// What belongs there, such as "a list".
        wanted: &'static str,
    },
}

/// Every misfit in a whole or partial object of a built-in kind. Of any other kind, only the
/// metadata is looked at. A strategic merge patch's directives pass.
pub fn misfits<'a>(api_version: &str, kind: &str, object: &'a Node) -> Vec<Misfit<'a>> {
    let mut found = Vec::new();
    match (Schema::builtin(Default::default(), api_version, kind), object.get("metadata")) {
        (Some(schema), _) => visit(object, schema.root(), &mut found),
        (None, Some(metadata)) => visit(metadata, &Type::metadata(), &mut found),
        (None, None) => {}
    }
    found
}

fn visit<'a>(node: &'a Node, ty: &Type, found: &mut Vec<Misfit<'a>>) {
    match (&ty.shape, &node.content) {
        _ if node.is_null() => {}
        (Shape::Raw(_), _) => {}
        (Shape::Scalar(scalar), _) => found.extend(scalar_misfit(node, *scalar)),
        (Shape::List(list), Content::List(items)) => {
            items.iter().for_each(|item| visit(item, &list.item, found));
        }
        (Shape::List(_), _) => found.push(Misfit::WrongType { node, wanted: "a list" }),
        (Shape::Object(object), Content::Map(entries)) => {
            let members = object.members();
            for entry in entries.iter().filter(|entry| !entry.key.starts_with('$')) {
                if let Some(ty) = members.type_of(&entry.key) {
                    visit(&entry.value, ty, found);
                    let choices = members.field(&entry.key).and_then(|field| field.choices);
                    found.extend(choices.and_then(|choices| word_misfit(&entry.value, choices)));
                } else {
                    let known = members.fields.iter().map(|field| field.name.clone()).collect();
                    found.push(Misfit::UnknownField { entry, known });
                }
            }
        }
        (Shape::Object(_), _) => found.push(Misfit::WrongType { node, wanted: "a mapping" }),
    }
}

fn word_misfit<'a>(node: &'a Node, choices: &'static str) -> Option<Misfit<'a>> {
    let word = node.as_str().filter(|word| !word.is_empty() && !word.starts_with('$'))?;
    let known: Vec<_> = choices.split('|').collect();
    (!known.contains(&word)).then_some(Misfit::UnknownWord { node, known })
}

fn scalar_misfit(node: &Node, scalar: Scalar) -> Option<Misfit<'_>> {
    let value = node.to_json();
    let (fits, wanted) = match scalar {
        Scalar::String if matches!(value, Value::Bool(_) | Value::Number(_)) => {
            return Some(Misfit::Unquoted { node });
        }
        Scalar::String | Scalar::Time | Scalar::MicroTime => (value.is_string(), "text"),
        Scalar::Bytes => (value.is_string() || value.is_array(), "text in base64"),
        Scalar::Bool => (value.is_boolean(), "true or false"),
        Scalar::Int32 | Scalar::Int64 => (value.is_i64(), "a whole number"),
        Scalar::Float => (value.is_number(), "a number"),
        Scalar::IntOrString => (value.is_i64() || value.is_string(), "a whole number or text"),
        Scalar::Quantity => {
            let parses = |text: &str| text.trim().parse::<podsim_kube::Quantity>().is_ok();
            (
                value.is_number() || value.as_str().is_some_and(parses),
                "a quantity such as `500m` or `2Gi`",
            )
        }
    };
    (!fits).then_some(Misfit::WrongType { node, wanted })
}
