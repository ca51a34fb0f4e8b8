//! The rules for a definition's schema: only supported keywords, and a type for every field.
//!
//! They run in rounds, as on a real server, and a round that finds something ends the check.

use serde_json::Value;

use crate::{
    FieldError,
    crd::instance::{Shape, compile_errors},
    json::Json,
};

const TYPES: [&str; 6] = ["array", "boolean", "integer", "number", "object", "string"];
const LIST_TYPE: &str = "x-kubernetes-list-type";
const MAP_KEYS: &str = "x-kubernetes-list-map-keys";
const PRESERVE: &str = "x-kubernetes-preserve-unknown-fields";
const INT_OR_STRING: &str = "x-kubernetes-int-or-string";

/// How a schema hangs on its parent.
#[derive(Clone, Copy, PartialEq)]
enum Role {
    Root,
    Field,
    Item,
    /// Under `allOf`, `anyOf`, `oneOf` or `not`, where it may only narrow values.
    Branch,
}

type Round = fn(&Value, Role, &str, &mut Vec<FieldError>);

pub(super) fn check(schema: &Value, path: &str, errors: &mut Vec<FieldError>) {
    let before = errors.len();
    for round in [keywords as Round, structure, defaults_and_rules] {
        if errors.len() == before && !schema.is_null() {
            walk(schema, Role::Root, path, round, errors);
        }
    }
}

fn walk(schema: &Value, role: Role, path: &str, round: Round, errors: &mut Vec<FieldError>) {
    round(schema, role, path, errors);
    let mut descend = |child: &Value, own_role, step: std::fmt::Arguments<'_>| {
        if child.is_object() {
            walk(
                child,
                if role == Role::Branch { role } else { own_role },
                &format!("{path}.{step}"),
                round,
                errors,
            );
        }
    };
    for (name, child) in schema["properties"].entries() {
        descend(child, Role::Field, format_args!("properties[{name}]"));
    }
    descend(&schema["additionalProperties"], Role::Field, format_args!("additionalProperties"));
    descend(&schema["items"], Role::Item, format_args!("items"));
    descend(&schema["not"], Role::Branch, format_args!("not"));
    // The two types of an int-or-string are the one place where a branch may name a type.
    for keyword in ["allOf", "anyOf", "oneOf"].into_iter().filter(|_| schema[INT_OR_STRING] != true)
    {
        for (index, child) in schema[keyword].items().iter().enumerate() {
            descend(child, Role::Branch, format_args!("{keyword}[{index}]"));
        }
    }
}

fn keywords(schema: &Value, _: Role, path: &str, errors: &mut Vec<FieldError>) {
    let at = |keyword: &str| format!("{path}.{keyword}");
    for keyword in
        ["id", "$ref", "additionalItems", "patternProperties", "definitions", "dependencies"]
    {
        if !schema[keyword].is_null() {
            errors.push(FieldError::forbidden(at(keyword), format!("{keyword} is not supported")));
        }
    }
    if let Some(type_) = schema["type"].as_str().filter(|type_| !TYPES.contains(type_)) {
        errors.push(FieldError::unsupported(at("type"), type_, &TYPES));
    }
    if schema["items"].is_array() {
        errors.push(FieldError::forbidden(
            at("items"),
            "items must be a schema object and not an array",
        ));
    }
    if schema["uniqueItems"] == true {
        let detail =
            "uniqueItems cannot be set to true since the runtime complexity becomes quadratic";
        errors.push(FieldError::forbidden(at("uniqueItems"), detail));
    }
    if !schema["properties"].is_null()
        && schema.get("additionalProperties").is_some_and(|extra| extra != true)
    {
        errors.push(FieldError::forbidden(
            at("additionalProperties"),
            "additionalProperties and properties are mutual exclusive",
        ));
    }
    if schema[PRESERVE] == false {
        errors.push(FieldError::invalid(at(PRESERVE), false, "must be true or undefined"));
    }
    list_type(schema, path, errors);
    for (index, rule) in schema["x-kubernetes-validations"].items().iter().enumerate() {
        if rule["rule"].text().trim().is_empty() {
            errors.push(FieldError::required(
                at(&format!("x-kubernetes-validations[{index}].rule")),
                "rule is not specified",
            ));
        }
    }
}

fn list_type(schema: &Value, path: &str, errors: &mut Vec<FieldError>) {
    let at = |keyword: &str| format!("{path}.{keyword}");
    let (items, keys) = (&schema["items"], schema[MAP_KEYS].items());
    match schema[LIST_TYPE].as_str() {
        Some(other) if !matches!(other, "atomic" | "set" | "map") => {
            errors.push(FieldError::unsupported(at(LIST_TYPE), other, &["atomic", "set", "map"]));
        }
        Some(_) if schema["type"] != "array" => {
            errors.push(FieldError::invalid(
                at("type"),
                schema["type"].text(),
                format!("must be array if {LIST_TYPE} is specified"),
            ));
        }
        Some("set") if items["type"] == "object" && items["x-kubernetes-map-type"] != "atomic" => {
            let detail = format!("must be atomic as item of a list with {LIST_TYPE}=set");
            errors.push(FieldError::invalid(
                at("items.x-kubernetes-map-type"),
                &items["x-kubernetes-map-type"],
                detail,
            ));
        }
        Some("map") if keys.is_empty() => {
            errors.push(FieldError::required(
                at(MAP_KEYS),
                format!("must not be empty if {LIST_TYPE} is map"),
            ));
        }
        Some("map") => {
            for key in keys {
                let Some(property) = items["properties"].get(key.text()) else {
                    return errors.push(FieldError::invalid(
                        at(MAP_KEYS),
                        keys,
                        "entries must all be names of item properties",
                    ));
                };
                if property["default"].is_null() && !items["required"].items().contains(key) {
                    let detail = format!(
                        "this property is in {MAP_KEYS}, so it must have a default or be a required property"
                    );
                    errors.push(FieldError::required(
                        at(&format!("items.properties[{}].default", key.text())),
                        detail,
                    ));
                }
            }
        }
        _ => {}
    }
}

fn structure(schema: &Value, role: Role, path: &str, errors: &mut Vec<FieldError>) {
    let at = |keyword: &str| format!("{path}.{keyword}");
    let is_free = schema[PRESERVE] == true || schema[INT_OR_STRING] == true;
    match (role, schema["type"].text()) {
        (Role::Branch, _) => {
            for keyword in ["additionalProperties", "default", "description", "title", "type"] {
                if !schema[keyword].is_null() {
                    let absent = if matches!(keyword, "additionalProperties" | "default") {
                        "undefined"
                    } else {
                        "empty"
                    };
                    errors.push(FieldError::forbidden(
                        at(keyword),
                        format!("must be {absent} to be structural"),
                    ));
                }
            }
        }
        (_, "") if is_free => {}
        (Role::Root, "") => {
            errors.push(FieldError::required(at("type"), "must not be empty at the root"))
        }
        (Role::Field, "") => errors.push(FieldError::required(
            at("type"),
            "must not be empty for specified object fields",
        )),
        (Role::Item, "") => errors
            .push(FieldError::required(at("type"), "must not be empty for specified array items")),
        (Role::Root, type_) if type_ != "object" => {
            errors.push(FieldError::invalid(at("type"), type_, "must be object at the root"))
        }
        (_, "array") if schema["items"].is_null() => {
            errors.push(FieldError::required(at("items"), "must be specified"))
        }
        _ => {}
    }
    if schema["x-kubernetes-embedded-resource"] == true
        && !is_free
        && schema["properties"].is_null()
    {
        let detail = format!(
            "must not be empty if x-kubernetes-embedded-resource is true without {PRESERVE}"
        );
        errors.push(FieldError::required(at("properties"), detail));
    }
    let mut in_metadata = schema["properties"]["metadata"]["properties"].entries();
    if role == Role::Root && in_metadata.any(|(name, _)| name != "name" && name != "generateName") {
        let detail = "must not specify anything other than name and generateName, but metadata is implicitly specified";
        errors.push(FieldError::forbidden(at("properties[metadata]"), detail));
    }
    if let Some(pattern) = schema["pattern"].as_str()
        && let Err(cause) =
            regex_syntax::ast::parse::Parser::new().parse(&Shape::go_pattern(pattern))
    {
        let detail = format!(
            "must be a valid regular expression, but isn't: error parsing regexp: {}",
            cause.kind()
        );
        errors.push(FieldError::invalid(at("pattern"), pattern, detail));
    }
}

fn defaults_and_rules(schema: &Value, _: Role, path: &str, errors: &mut Vec<FieldError>) {
    if let Some(default) = schema.get("default") {
        let (shape, path) = (Shape::of(schema), format!("{path}.default"));
        if shape.prune(&mut default.clone()).is_empty() {
            errors.extend(shape.check(default, None, &path));
        } else {
            errors.push(FieldError::invalid(path, default, "must not have unknown fields"));
        }
    }
    for (index, cause) in compile_errors(schema) {
        let path = format!("{path}.x-kubernetes-validations[{index}].rule");
        errors.push(FieldError::invalid(
            path,
            &schema["x-kubernetes-validations"][index],
            format!("compilation failed: {cause}"),
        ));
    }
}
