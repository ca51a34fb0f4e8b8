//! The type of a custom resource, as far as field ownership depends on it.

use serde_json::Value;

use super::types::{Field, List, ListKind, Members, Object, Raw, Scalar, Shape, Type};

pub(super) fn resource_type(schema: &Value) -> Type {
    Type::unnamed(object(schema, keeps_unknown(schema), true))
}

fn keeps_unknown(schema: &Value) -> bool {
    schema["x-kubernetes-preserve-unknown-fields"] == true
}

/// Once a schema is open to unknown fields, field management takes all below it to be so too.
fn convert(schema: &Value, is_open: bool) -> Type {
    let is_open = is_open || keeps_unknown(schema);
    Type::unnamed(match schema["type"].as_str() {
        Some("object") => object(schema, is_open, schema["x-kubernetes-embedded-resource"] == true),
        Some("array") => {
            let keys = schema["x-kubernetes-list-map-keys"].as_array().into_iter().flatten();
            let kind = schema["x-kubernetes-list-type"].as_str().unwrap_or_default();
            let kind = ListKind::new(kind, keys.filter_map(Value::as_str));
            Shape::List(Box::new(List { item: convert(&schema["items"], is_open), kind }))
        }
        Some("boolean") => Shape::Scalar(Scalar::Bool),
        Some("integer") => Shape::Scalar(Scalar::Int64),
        Some("number") => Shape::Scalar(Scalar::Float),
        Some("string") => Shape::Scalar(match schema["format"].as_str() {
            None | Some("" | "byte") => Scalar::String,
            // With any other format, apply lets every scalar through to validation.
            Some(_) => Scalar::IntOrString,
        }),
        _ if schema["x-kubernetes-map-type"] == "atomic" => Shape::Raw(Raw::Extension),
        _ => Shape::Raw(Raw::Json),
    })
}

fn object(schema: &Value, is_open: bool, is_resource: bool) -> Shape {
    let properties = schema["properties"].as_object().into_iter().flatten();
    let mut fields: Vec<_> = properties
        .filter(|(name, _)| {
            !(is_resource && matches!(name.as_str(), "apiVersion" | "kind" | "metadata"))
        })
        .map(|(name, property)| Field {
            default: property.get("default").cloned(),
            ..Field::new(name, convert(property, is_open))
        })
        .collect();
    if is_resource {
        let text = |name| Field::new(name, Type::unnamed(Shape::Scalar(Scalar::String)));
        fields.extend([text("apiVersion"), text("kind"), Field::new("metadata", Type::metadata())]);
    }
    let rest = match &schema["additionalProperties"] {
        Value::Bool(false) => None,
        Value::Null if !is_open && !fields.is_empty() => None,
        other => Some(convert(other, is_open)),
    };
    Shape::Object(Object::inline(
        Members::new(fields, rest),
        schema["x-kubernetes-map-type"] == "atomic",
    ))
}
