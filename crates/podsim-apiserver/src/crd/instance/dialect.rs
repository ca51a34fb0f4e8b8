//! Bridges what Kubernetes' CEL and kube-cel's differ in.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use crate::json::Json;

const LOOPS: [&str; 5] = [".all", ".exists", ".exists_one", ".map", ".filter"];

/// Optional selection, `type()`, and loops with two variables.
static MISSING: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(
        r"[\w)\]](\.\?|\[\?)\w|\btype\(|\.(all|exists\w*|transform\w+)\(\s*\w+\s*,\s*\w+\s*,",
    )
    .ok()
});

/// Whether the engine has all that the rule uses.
pub(super) fn can_run(rule: &Value) -> bool {
    let uses = |missing: &Regex| {
        ["rule", "messageExpression"].iter().any(|key| missing.is_match(rule[key].text()))
    };
    !MISSING.as_ref().is_some_and(uses)
}

/// The rules anywhere in a schema that are not checked, because the engine cannot run them.
pub(in crate::crd) fn unchecked_rules<'a>(schema: &'a Value, found: &mut Vec<&'a str>) {
    let rules = schema["x-kubernetes-validations"].items().iter();
    found.extend(rules.filter(|rule| !can_run(rule)).map(|rule| rule["rule"].text()));
    let properties = schema["properties"].entries().map(|(_, child)| child);
    for child in properties.chain(schema.get("items")).chain(schema.get("additionalProperties")) {
        unchecked_rules(child, found);
    }
}

/// The rule as kube-cel needs it. That binds `oldSelf` to the value or null even where an optional
/// is asked for, and knows a field named `namespace` only by its escaped name.
pub(super) fn rule(original: &Value) -> Value {
    let written = original["rule"].text();
    let mut pieces = written.split(".namespace");
    let mut text = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let goes_on = piece.starts_with(|c: char| c.is_alphanumeric() || "_'\"".contains(c));
        text.extend([if goes_on { ".namespace" } else { ".__namespace__" }, piece]);
    }
    if original["optionalOldSelf"] == true {
        text =
            text.replace("oldSelf", "(oldSelf == null ? optional.none() : optional.of(oldSelf))");
    }
    let mut rule = original.clone();
    rule.set_default("message", format!("failed rule: {written}"));
    rule.set("rule", text);
    rule
}

/// The value as Kubernetes' rules see it: a null field is absent, and a `number` is a double.
pub(super) fn value(plain: &Value, schema: &Value) -> Value {
    let field =
        |name: &str| schema["properties"].get(name).unwrap_or(&schema["additionalProperties"]);
    match plain {
        Value::Number(number) if schema["type"] == "number" => number.as_f64().into(),
        Value::Array(items) => items.iter().map(|item| value(item, &schema["items"])).collect(),
        Value::Object(fields) => {
            let present = fields.iter().filter(|(_, child)| !child.is_null());
            present.map(|(name, child)| (name.clone(), value(child, field(name)))).collect()
        }
        other => other.clone(),
    }
}

/// How many loops are open at once.
pub(super) fn loop_depth(rule: &str) -> u32 {
    let (mut open, mut deepest) = (Vec::new(), 0);
    for (index, c) in rule.char_indices() {
        if c == '(' {
            let is_loop = LOOPS.iter().any(|name| rule[..index].ends_with(name));
            let depth = open.last().unwrap_or(&0) + u32::from(is_loop);
            open.push(depth);
            deepest = deepest.max(depth);
        } else if c == ')' {
            open.pop();
        }
    }
    deepest
}

pub(super) fn largest_collection(value: &Value) -> usize {
    let children = || value.items().iter().chain(value.entries().map(|(_, child)| child));
    children().map(largest_collection).fold(children().count(), usize::max)
}
