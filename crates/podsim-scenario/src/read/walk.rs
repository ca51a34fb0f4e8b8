//! Walks a YAML value against a schema, notes every mistake of shape, and gives JSON that serde reads.
//!
//! A key whose value is wrong is left out if it is optional, so that the rest can be checked for meaning.

use podsim_kube::yaml::Entry;
use podsim_story::form::Form;
use podsim_story::schema::keys_under;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{Cursor, Reader};
use crate::Diagnostic;
use crate::schema::view_schema;
use podsim_kube::alternatives;

/// One walk against one schema.
#[derive(Clone, Copy)]
pub(super) struct Walk<'a> {
    pub reader: &'a Reader<'a>,
    /// What `$ref` points into.
    pub root: &'a Value,
    /// The value is a part of another: any key may be missing or null, and text must be text.
    pub is_partial: bool,
}

impl<'a> Walk<'a> {
    /// `key` is the key that the value stands under, which names it if its schema has no title.
    pub fn value(self, at: Cursor<'_>, schema: &'a Value, key: &str) -> Option<Value> {
        let schema = self.resolve(schema);
        let title = schema["title"].as_str();
        if at.node.is_null() && (self.is_partial || schema["type"][1] == "null") {
            return Some(Value::Null);
        }
        if schema.get("properties").is_some() {
            return self.mapping(at, schema, key, &[]);
        }
        if ["const", "enum", "oneOf", "anyOf"].iter().any(|word| schema.get(word).is_some()) {
            return self.choice(at, schema, key);
        }
        match type_of(schema) {
            "string" if self.is_partial && at.node.as_str().is_none() => {
                at.expected("text, in quotes if need be")
            }
            "string" => self.text(at, schema),
            "boolean" => at.flag().map(Value::Bool),
            "integer" => integer(at, schema),
            "array" => self.list(at, schema, key),
            "object" => self.open_mapping(at, schema, title.unwrap_or("a mapping")),
            _ => Some(at.json()),
        }
    }

    fn resolve(self, schema: &'a Value) -> &'a Value {
        let target = schema["$ref"].as_str().and_then(|path| self.root.pointer(path.get(1..)?));
        target.map_or(schema, |target| self.resolve(target))
    }

    fn text(self, at: Cursor<'_>, schema: &Value) -> Option<Value> {
        let text = at.spelling(schema["title"].as_str().unwrap_or("text"))?;
        match Form::deserialize(&schema["format"]) {
            Ok(form) => self.reader.text_in_form(at, form, text),
            Err(_) => Some(text.into()),
        }
    }

    fn list(self, at: Cursor<'_>, schema: &'a Value, key: &str) -> Option<Value> {
        let item = |at| self.value(at, &schema["items"], key);
        let items = if schema["x-single"] == true { at.one_or_more(item) } else { at.list(item) }?;
        if items.is_empty() && schema["minItems"] == 1 {
            return at.wrong(format!("`{key}` is empty"));
        }
        Some(items.into())
    }

    /// A mapping with keys of the author's choosing.
    fn open_mapping(self, at: Cursor<'_>, schema: &'a Value, what: &str) -> Option<Value> {
        let entries = at.entries(what)?;
        if entries.is_empty() && schema["minProperties"] == 1 {
            return at.wrong("an empty mapping checks nothing");
        }
        let key_form = Form::deserialize(&self.resolve(&schema["propertyNames"])["format"]).ok();
        let read = |entry: &Entry| {
            if let Some(Err(invalid)) = key_form.map(|form| form.read(&entry.key)) {
                at.file.note_invalid(entry.place, invalid);
            }
            let value = at.file.cursor(&entry.value);
            Some((
                entry.key.clone(),
                self.value(value, &schema["additionalProperties"], &entry.key)?,
            ))
        };
        entries.iter().map(read).collect::<Vec<_>>().into_iter().collect()
    }

    /// A mapping with known keys. Those in `later` come back as empty lists, for the caller to read.
    pub fn mapping(
        self,
        at: Cursor<'_>,
        schema: &'a Value,
        key: &str,
        later: &[&str],
    ) -> Option<Value> {
        let properties = &schema["properties"];
        if let Some(short) = schema["x-short"].as_str().filter(|_| !at.is_map()) {
            return Some(json!({short: self.value(at, &properties[short], short)?}));
        }
        let what = &schema["title"].as_str().map_or_else(|| format!("`{key}`"), str::to_owned);
        let entries = at.entries(&format!("{what}, as a mapping"))?;
        if entries.is_empty() && schema["minProperties"] == 1 {
            return at.wrong("an empty mapping checks nothing");
        }
        let registry = (schema["x-views"] == true).then_some(self.reader.registry);
        let view = |key: &str| registry.and_then(|registry| registry.view(key));
        let (known, unknown): (Vec<_>, Vec<_>) = entries
            .iter()
            .partition(|entry| properties.get(&entry.key).is_some() || view(&entry.key).is_some());
        for entry in &unknown {
            let keys = properties.as_object().into_iter().flat_map(Map::keys).map(String::as_str);
            let views = registry.into_iter().flat_map(|registry| registry.view_keys());
            let message = format!("unknown key `{}` in {what}", entry.key);
            let error = Diagnostic::error(at.file.origin(entry.place), message);
            at.file.note(error.help(alternatives(&entry.key, keys.chain(views))));
        }
        let rivals = forbid_rivals(at, schema);
        let mut read = Map::new();
        for Entry { key, value, .. } in known.into_iter().filter(|it| !rivals.contains(&&*it.key)) {
            check_company(at, key, &properties[key], unknown.is_empty());
            let value = at.file.cursor(value);
            let value = match view(key) {
                Some(view) => self.value(value, &view_schema(key, view), key),
                None if later.contains(&key.as_str()) => Some(json!([])),
                None => self.value(value, &properties[key], key),
            };
            read.extend(value.map(|value| (key.clone(), value)));
        }
        let mut is_complete = true;
        for keys in needed_keys(schema).filter(|_| !self.is_partial) {
            is_complete &= keys.iter().any(|key| read.contains_key(*key));
            // An unknown key may be the misspelling of the one that is missing.
            if unknown.is_empty() && keys.iter().all(|key| at.get(key).is_none()) {
                at.wrong::<()>(format!("{what} needs {}", one_of(schema, &keys)));
            }
        }
        is_complete.then(|| read.into())
    }

    /// One of some words, or the one other spelling that the value's own type can be meant for.
    fn choice(self, at: Cursor<'_>, schema: &'a Value, key: &str) -> Option<Value> {
        let (mut words, mut others) = (Vec::new(), Vec::new());
        self.gather_choices(schema, &mut words, &mut others);
        let given = at.node.to_json();
        if words.contains(&&given) {
            return Some(given);
        }
        let types: &[&str] = match &given {
            Value::Object(_) => &["object"],
            Value::Array(_) => &["array"],
            Value::Bool(_) => &["boolean", "string"],
            Value::Number(_) => &["integer", "number", "string"],
            Value::String(_) | Value::Null => &["string"],
        };
        for wanted in types {
            match others.iter().filter(|other| type_of(other) == *wanted).collect::<Vec<_>>()[..] {
                [] => {}
                [only] => return self.value(at, only, key),
                _ => return Some(at.json()),
            }
        }
        let texts: Vec<_> = words.iter().filter_map(|word| word.as_str()).collect();
        if given.is_string() && texts.len() == words.len() && texts.len() > 1 {
            let untitled = || format!("a value that `{key}` can have");
            let what = schema["title"].as_str().map_or_else(untitled, str::to_owned);
            return at.word(&what, &texts).map(Value::String);
        }
        let words = words.iter().map(|word| format!("`{}`", word.to_string().trim_matches('"')));
        let others = others.iter().map(|other| match (other["title"].as_str(), type_of(other)) {
            (Some(title), _) => title.to_owned(),
            (None, "array") => "a list".to_owned(),
            (None, _) => "a mapping".to_owned(),
        });
        at.expected(&either(words.chain(others).collect()))
    }

    fn gather_choices(
        self,
        schema: &'a Value,
        words: &mut Vec<&'a Value>,
        others: &mut Vec<&'a Value>,
    ) {
        let schema = self.resolve(schema);
        let branches = schema["oneOf"].as_array().or(schema["anyOf"].as_array());
        if let Some(branches) = branches.filter(|_| schema.get("properties").is_none()) {
            branches.iter().for_each(|branch| self.gather_choices(branch, words, others));
        } else if let Some(listed) = schema["enum"].as_array() {
            words.extend(listed);
        } else if let Some(word) = schema.get("const") {
            words.push(word);
        } else if schema["type"] != "null" {
            others.push(schema);
        }
    }
}

fn type_of(schema: &Value) -> &str {
    schema["type"].as_str().or(schema["type"][0].as_str()).unwrap_or_default()
}

fn texts(list: &Value) -> impl Iterator<Item = &str> {
    list.as_array().into_iter().flatten().filter_map(Value::as_str)
}

fn integer(at: Cursor<'_>, schema: &Value) -> Option<Value> {
    let whole = |value: &Value| value.as_number()?.as_i128();
    let (given, min, max) =
        (at.node.to_json(), whole(&schema["minimum"]), whole(&schema["maximum"]));
    let range = min.unwrap_or(i128::MIN)..=max.unwrap_or(i128::MAX);
    if whole(&given).is_some_and(|number| range.contains(&number)) {
        return Some(given);
    }
    let what = schema["title"].as_str().unwrap_or("a whole number");
    at.expected(&match (min, max) {
        (Some(min), Some(max)) => format!("{what} from {min} to {max}"),
        (Some(min), None) => format!("{what} of {min} or more"),
        _ => what.to_owned(),
    })
}

/// Of the keys under `oneOf`, notes and returns all but the first that is written.
fn forbid_rivals<'a>(at: Cursor<'a>, schema: &Value) -> Vec<&'a str> {
    let mut given: Vec<_> =
        keys_under(schema, "oneOf").into_iter().filter_map(|key| at.node.entry(key)).collect();
    given.sort_by_key(|entry| entry.place);
    let [Entry { key: first, .. }, rivals @ ..] = &given[..] else { return Vec::new() };
    let reason = match schema["x-verbs"] == true {
        true => format!("is a second verb beside `{first}`; start a new step with `- `"),
        false => format!("cannot stand beside `{first}`"),
    };
    rivals.iter().for_each(|rival| at.forbid(&rival.key, &reason));
    rivals.iter().map(|rival| rival.key.as_str()).collect()
}

/// Notes a key that stands beside one that it excludes, or without one that it needs.
fn check_company(at: Cursor<'_>, key: &str, schema: &Value, all_keys_are_known: bool) {
    let is_there = |key: &&str| at.get(key).is_some();
    let needed: Vec<_> = texts(&schema["x-needs"]).collect();
    let message = match texts(&schema["x-not-with"]).find(is_there) {
        Some(other) => format!("`{key}` cannot stand beside `{other}`"),
        None if needed.is_empty() || needed.iter().any(is_there) || !all_keys_are_known => return,
        None => format!("`{key}` has no effect without {}", one_of(schema, &needed)),
    };
    let help = schema["description"].as_str().map(str::to_owned);
    at.file.note(Diagnostic { help, ..Diagnostic::error(at.key_origin(key), message) });
}

/// Each set of keys of which a mapping needs one.
fn needed_keys(schema: &Value) -> impl Iterator<Item = Vec<&str>> {
    let sets = ["oneOf", "anyOf"].into_iter().map(|keyword| keys_under(schema, keyword));
    texts(&schema["required"]).map(|key| vec![key]).chain(sets.filter(|keys| !keys.is_empty()))
}

fn one_of(schema: &Value, keys: &[&str]) -> String {
    match schema["x-verbs"] == true {
        true => "a verb, such as `apply` or `expect`".to_owned(),
        false => either(keys.iter().map(|key| format!("`{key}`")).collect()),
    }
}

/// `a, b or c`.
fn either(mut choices: Vec<String>) -> String {
    let last = choices.pop().unwrap_or_default();
    if choices.is_empty() { last } else { format!("{} or {last}", choices.join(", ")) }
}
