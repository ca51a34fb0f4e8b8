//! The format's JSON Schema, derived from the types.
//!
//! The reader walks a file against [`for_reader`]. Beside JSON Schema's own keywords, that has:
//!
//! | keyword | says |
//! |---|---|
//! | `title` | what a message calls the value |
//! | `format` | the [`Form`](crate::form::Form) of a text |
//! | `x-short` | a mapping may be written as the value of this one key |
//! | `x-single` | a list of one item may be written as that item |
//! | `x-needs` | a key has an effect only beside one of these |
//! | `x-not-with` | a key cannot stand beside any of these |
//! | `x-verbs` | the keys under `oneOf` are the verbs of steps |
//! | `x-views` | a mapping also takes the keys of the registered views |

use std::sync::LazyLock;

use schemars::generate::SchemaSettings;
use schemars::transform::{RecursiveTransform, Transform};
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde_json::{Map, Value, json};

use crate::{Check, ClusterSpec, PodSettings, Story, faults::FaultPlan};

/// A schema whose `definitions` have every type that can be read, under its name.
pub fn for_reader() -> &'static Value {
    static SCHEMA: LazyLock<Value> = LazyLock::new(|| {
        let mut generator = generator();
        generator.subschema_for::<Story>();
        generator.subschema_for::<ClusterSpec>();
        generator.subschema_for::<Check>();
        generator.subschema_for::<FaultPlan>();
        generator.subschema_for::<PodSettings>();
        json!({"definitions": generator.take_definitions(true)})
    });
    &SCHEMA
}

/// The schema of `T` within [`for_reader`].
pub fn of<T: JsonSchema>() -> &'static Value {
    &for_reader()["definitions"][&*T::schema_name()]
}

/// The schema of a scenario in plain JSON Schema, which allows all that the reader does.
pub fn for_editors() -> Value {
    let mut generator = generator();
    generator.subschema_for::<PodSettings>();
    let mut schema = generator.into_root_schema_for::<Story>();
    RecursiveTransform(allow_other_spellings).transform(&mut schema);
    RecursiveTransform(|schema: &mut Schema| {
        if let Some(schema) = schema.as_object_mut() {
            schema.retain(|keyword, _| !keyword.starts_with("x-") && keyword != "format");
        }
    })
    .transform(&mut schema);
    schema.to_value()
}

/// The keys that a mapping lists under `oneOf` or `anyOf`, in the order of their declaration.
pub fn keys_under<'a>(schema: &'a Value, keyword: &str) -> Vec<&'a str> {
    let choices = schema[keyword].as_array().into_iter().flatten();
    choices.filter_map(|choice| choice["required"][0].as_str()).collect()
}

fn generator() -> SchemaGenerator {
    let mut settings = SchemaSettings::draft07();
    settings.transforms = vec![Box::new(RecursiveTransform(tidy))];
    settings.into_generator()
}

/// Closes each mapping to unknown keys, and takes null for no value of an optional key.
fn tidy(schema: &mut Schema) {
    merge_variants(schema);
    let Some(schema) = schema.as_object_mut() else { return };
    if let Some([value, null]) = schema.get("anyOf").and_then(Value::as_array).map(Vec::as_slice)
        && null["type"] == "null"
    {
        let value = value.as_object().cloned().unwrap_or_default();
        schema.remove("anyOf");
        *schema = value.into_iter().chain(std::mem::take(schema)).collect();
    }
    if let Some(types) = schema.get_mut("type").filter(|types| types[1] == "null") {
        *types = types[0].take();
    }
    if schema.contains_key("properties") {
        schema.insert("additionalProperties".into(), false.into());
    }
    if schema.get("format").is_some_and(|format| format == "uint32") {
        schema.entry("maximum").or_insert(u32::MAX.into());
    }
    if let Some(Value::String(description)) = schema.get_mut("description") {
        *description = description.replace('\n', " ");
    }
}

/// Turns an enum of mappings with one key each into one mapping that needs one of those keys.
pub(crate) fn merge_variants(schema: &mut Schema) {
    let mut keys = Map::new();
    for variant in schema.get_mut("oneOf").and_then(Value::as_array_mut).into_iter().flatten() {
        let Some(key) = variant["required"][0].as_str().map(str::to_owned) else { return };
        let Some(variant) = variant.as_object_mut() else { return };
        let Some(mut properties) = variant.remove("properties") else { return };
        let mut value = properties[&key].take().as_object().cloned().unwrap_or_default();
        variant.retain(|word, _| !["type", "required", "additionalProperties"].contains(&&**word));
        value.append(variant);
        variant.insert("required".into(), json!([key]));
        keys.insert(key, value.into());
    }
    if !keys.is_empty() {
        schema.insert("type".into(), "object".into());
        let properties = schema.ensure_object().entry("properties").or_insert(json!({}));
        keys.into_iter().for_each(|(key, value)| properties[key] = value);
    }
}

/// Says in plain JSON Schema what else the reader takes, and what the `x-` keywords forbid.
fn allow_other_spellings(schema: &mut Schema) {
    let Some(schema) = schema.as_object_mut() else { return };
    let required = |key: &Value| json!({"required": [key]});
    let any_of = |keys: &Vec<Value>| json!({"anyOf": Value::from_iter(keys.iter().map(required))});
    let mut dependencies = Map::new();
    for (key, value) in schema.get("properties").and_then(Value::as_object).into_iter().flatten() {
        let needed = value["x-needs"].as_array().map(any_of);
        let excluded = value["x-not-with"].as_array().map(|keys| json!({"not": any_of(keys)}));
        dependencies.extend(needed.or(excluded).map(|rule| (key.clone(), rule)));
    }
    if !dependencies.is_empty() {
        schema.insert("dependencies".into(), dependencies.into());
    }
    let short = match (schema.remove("x-short"), schema.remove("x-single")) {
        (Some(Value::String(key)), _) => schema.get("properties").map(|keys| keys[key].clone()),
        (_, Some(_)) => schema.get("items").cloned(),
        _ => None,
    };
    let is_free = !["enum", "const", "pattern"].iter().any(|keyword| schema.contains_key(*keyword));
    if let Some(short) = short {
        let description = schema.remove_entry("description");
        let long = std::mem::take(schema);
        schema.extend(description.into_iter().chain([("anyOf".into(), json!([short, long]))]));
    } else if let Some(types) = schema.get_mut("type") {
        // The reader takes a scalar as it is spelt, and a key with nothing after it as an empty list.
        match types.as_str() {
            Some("string") if is_free => *types = json!(["string", "number", "boolean"]),
            Some("array") => *types = json!(["array", "null"]),
            _ => {}
        }
    }
}
