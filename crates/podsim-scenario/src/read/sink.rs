//! Reads an expectation on what the sink has received.

use podsim_kube::Selector;
use serde_json::{Value, json};

use super::cursor::{Cursor, Fields};
use super::{Reader, doubts, subject};
use crate::{Bounds, Check, Expectation, Subject, sink};

impl Reader<'_> {
    /// Without a `count`, one message that matches is enough.
    pub(super) fn sink_expectation(
        &self,
        at: Cursor<'_>,
        fields: &Fields<'_>,
        count: Option<Bounds>,
    ) -> Option<Expectation> {
        for key in subject::KEYS.into_iter().chain(self.check_keys()).chain(["as"]) {
            fields.forbid(key, "is about objects, and cannot stand beside `sink`");
        }
        fields.forbid("absent", "cannot stand beside `sink`; write `count: 0`");
        let mut senders = self.controllers.iter().filter_map(|name| self.registry.controller(name));
        let Some(mut schema) = senders.find_map(|kind| kind.message_schema()) else {
            let message = "no controller of this scenario sends to the sink";
            return at.advise(message, "list `report` under `controllers`");
        };
        let [deliveries, after] = sink::OWN_FIELDS;
        schema["properties"][deliveries] = json!({"type": "integer"});
        schema["properties"][after] = json!({"items": schema["properties"]["type"]});
        if !at.is_map() {
            return at.expected("a part of a message, such as `{type: failed}`");
        }
        conform(at, &schema, &schema);
        doubts::unkept_names(at, &self.kept.borrow());
        Some(Expectation {
            subject: Subject::selected(sink::KIND, Selector::default()),
            count: Some(count.unwrap_or(Bounds { min: 1, max: None })),
            checks: vec![Check::Match(at.json())],
        })
    }
}

/// Notes the keys and values that no message can have: a `never` with one of them would pass.
fn conform(at: Cursor<'_>, schema: &Value, root: &Value) -> Option<()> {
    let list = |key: &str| schema[key].as_array().into_iter().flatten();
    if at.node.is_null() {
        return Some(());
    }
    if let Some(path) = schema["$ref"].as_str() {
        return conform(at, root.pointer(path.trim_start_matches('#'))?, root);
    }
    // The other choice is null.
    if let Some(present) = list("anyOf").next() {
        return conform(at, present, root);
    }
    let words: Vec<_> = list("oneOf").filter_map(|choice| choice["const"].as_str()).collect();
    if !words.is_empty() {
        return at.word("a value that this field can have", &words).map(drop);
    }
    if let Some(properties) = schema["properties"].as_object() {
        let keys: Vec<_> = properties.keys().map(String::as_str).collect();
        let fields = at.fields("a message", &keys)?;
        for (key, schema) in properties {
            fields.optional(key, |at| conform(at, schema, root));
        }
        return Some(());
    }
    if let Some(items) = schema.get("items") {
        return at.list(|at| conform(at, items, root)).map(drop);
    }
    match (schema["type"].as_str().or(schema["type"][0].as_str())?, at.node.to_json()) {
        ("string", value) if !value.is_string() => at.expected("text, in quotes if need be"),
        ("integer", value) if !value.is_number() => at.expected("a whole number"),
        ("boolean", _) => at.flag().map(drop),
        _ => Some(()),
    }
}
