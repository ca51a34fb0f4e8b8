//! The rules for a definition's schema: only supported keywords, and a type for every field.
//!
//! They run in rounds, as on a real server, and a round that finds something ends the check.

use crate::{
    FieldError,
    crd::instance::{Shape, compile_errors},
    json::Json,
    validation::Field,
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

type Round = fn(Field, Role);

pub(super) fn check(schema: Field) {
    let faults_before = schema.fault_count();
    for round in [keywords as Round, structure, defaults_and_rules] {
        if schema.fault_count() == faults_before {
            walk(schema, Role::Root, round);
        }
    }
}

fn walk(schema: Field, role: Role, round: Round) {
    if !schema.value.is_object() {
        return;
    }
    round(schema, role);
    let descend = |child, own| walk(child, if role == Role::Branch { role } else { own }, round);
    schema.get("properties").entries().for_each(|(_, child)| descend(child, Role::Field));
    descend(schema.get("additionalProperties"), Role::Field);
    descend(schema.get("items"), Role::Item);
    descend(schema.get("not"), Role::Branch);
    // The two types of an int-or-string are the one place where a branch may name a type.
    if !schema.get(INT_OR_STRING).is_true() {
        for keyword in ["allOf", "anyOf", "oneOf"] {
            schema.get(keyword).items().for_each(|child| descend(child, Role::Branch));
        }
    }
}

fn keywords(schema: Field, _: Role) {
    for keyword in
        ["id", "$ref", "additionalItems", "patternProperties", "definitions", "dependencies"]
    {
        schema.get(keyword).if_set(|field| field.forbidden(format!("{keyword} is not supported")));
    }
    schema.get("type").if_set(|type_| type_.one_of(&TYPES));
    if schema.value["items"].is_array() {
        schema.get("items").forbidden("items must be a schema object and not an array");
    }
    if schema.get("uniqueItems").is_true() {
        let detail =
            "uniqueItems cannot be set to true since the runtime complexity becomes quadratic";
        schema.get("uniqueItems").forbidden(detail);
    }
    let additional = schema.get("additionalProperties");
    if schema.get("properties").is_set() && additional.is_set() && !additional.is_true() {
        additional.forbidden("additionalProperties and properties are mutual exclusive");
    }
    if schema.get(PRESERVE).is_false() {
        schema.get(PRESERVE).invalid("must be true or undefined");
    }
    list_type(schema);
    for rule in schema.get("x-kubernetes-validations").items().map(|rule| rule.get("rule")) {
        if rule.str().trim().is_empty() {
            rule.required("rule is not specified");
        }
    }
}

fn list_type(schema: Field) {
    const LIST_TYPES: &[&str] = &["atomic", "set", "map"];
    let (type_, items, keys) = (schema.get("type"), schema.get("items"), schema.get(MAP_KEYS));
    let map_type = items.get("x-kubernetes-map-type");
    match schema.value[LIST_TYPE].as_str() {
        Some(other) if !LIST_TYPES.contains(&other) => schema.get(LIST_TYPE).one_of(LIST_TYPES),
        Some(_) if type_.str() != "array" => {
            type_.invalid(format!("must be array if {LIST_TYPE} is specified"))
        }
        Some("set") if items.get("type").str() == "object" && map_type.str() != "atomic" => {
            let detail = format!("must be atomic as item of a list with {LIST_TYPE}=set");
            map_type.invalid_value(map_type.value, detail);
        }
        Some("map") if keys.is_empty() => {
            keys.required(format!("must not be empty if {LIST_TYPE} is map"))
        }
        Some("map") => map_keys(keys, items),
        _ => {}
    }
}

fn map_keys(keys: Field, items: Field) {
    for key in keys.value.items() {
        let property = items.get("properties").key(key.text());
        if !property.is_set() {
            return keys.invalid("entries must all be names of item properties");
        }
        if !property.get("default").is_set() && !items.value["required"].items().contains(key) {
            property.get("default").required(format!(
                "this property is in {MAP_KEYS}, so it must have a default or be a required property"
            ));
        }
    }
}

fn structure(schema: Field, role: Role) {
    let (type_, properties) = (schema.get("type"), schema.get("properties"));
    let is_free = schema.get(PRESERVE).is_true() || schema.get(INT_OR_STRING).is_true();
    match (role, type_.str()) {
        (Role::Branch, _) => {
            for keyword in ["additionalProperties", "default"] {
                schema.get(keyword).if_set(|it| it.forbidden("must be undefined to be structural"));
            }
            for keyword in ["description", "title", "type"] {
                schema.get(keyword).if_set(|it| it.forbidden("must be empty to be structural"));
            }
        }
        (_, "") if is_free => {}
        (Role::Root, "") => type_.required("must not be empty at the root"),
        (Role::Field, "") => type_.required("must not be empty for specified object fields"),
        (Role::Item, "") => type_.required("must not be empty for specified array items"),
        (Role::Root, other) if other != "object" => type_.invalid("must be object at the root"),
        (_, "array") if !schema.get("items").is_set() => {
            schema.get("items").required("must be specified")
        }
        _ => {}
    }
    if schema.get("x-kubernetes-embedded-resource").is_true() && !is_free && !properties.is_set() {
        properties.required(format!(
            "must not be empty if x-kubernetes-embedded-resource is true without {PRESERVE}"
        ));
    }
    let metadata = properties.key("metadata");
    let mut in_metadata = metadata.get("properties").keys();
    if role == Role::Root && in_metadata.any(|name| name != "name" && name != "generateName") {
        let detail = "must not specify anything other than name and generateName, but metadata is implicitly specified";
        metadata.forbidden(detail);
    }
    schema.get("pattern").if_set(|pattern| {
        let mut parser = regex_syntax::ast::parse::Parser::new();
        if let Err(cause) = parser.parse(&Shape::go_pattern(pattern.str())) {
            pattern.invalid(format!(
                "must be a valid regular expression, but isn't: error parsing regexp: {}",
                cause.kind()
            ));
        }
    });
}

/// The values in these messages are the user's own maps, and so are not shown in Go's order.
fn defaults_and_rules(schema: Field, _: Role) {
    if let Some(value) = schema.value.get("default") {
        let (shape, default) = (Shape::of(schema.value), schema.get("default"));
        if shape.prune(&mut value.clone()).is_empty() {
            default.report_all(shape.check(value, None, &default.to_string()));
        } else {
            default.report(FieldError::invalid(default, value, "must not have unknown fields"));
        }
    }
    for (index, cause) in compile_errors(schema.value) {
        let rule = schema.get("x-kubernetes-validations").index(index);
        let detail = format!("compilation failed: {cause}");
        rule.report(FieldError::invalid(rule.get("rule"), rule.value, detail));
    }
}
