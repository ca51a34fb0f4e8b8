//! The manual's tables of keys come from the types. `PODSIM_UPDATE=1` writes them anew.
//!
//! A table follows a line `<!-- keys of TYPE -->`.

use std::{fmt::Write, fs, path::Path};

use podsim_story::schema::{for_reader, keys_under};
use serde_json::Value;

const SUBJECT: [&str; 5] = ["object", "kind", "selector", "limit", "namespace"];

/// The types that have a table of their own, with the name by which other tables refer to them.
const LINKED: [(&str, &str); 9] = [
    ("Behavior", "a [behavior](#behaviors)"),
    ("ExecRule", "a [rule](#commands-in-a-container)"),
    ("Expect", "an [expectation](#expectations)"),
    ("Expectation", "an [expectation](#expectations)"),
    ("Fault", "a [scripted fault](faults.md#scripted-faults)"),
    ("Invariant", "an [invariant](#invariants)"),
    ("NodeGroup", "a [node](#nodes)"),
    ("Run", "a run"),
    ("Step", "a [step](#steps)"),
];

fn name_of(schema: &Value) -> Option<&str> {
    schema["$ref"].as_str()?.rsplit('/').next()
}

fn link_to(schema: &Value) -> Option<&'static str> {
    LINKED.iter().find(|(name, _)| name_of(schema) == Some(name)).map(|(_, link)| *link)
}

fn resolve(schema: &Value) -> &Value {
    name_of(schema).map_or(schema, |name| resolve(&for_reader()["definitions"][name]))
}

/// The keys of a mapping: those of which it takes one, and then the others by name.
fn keys(schema: &Value) -> Vec<&str> {
    let mut keys = keys_under(schema, "oneOf");
    for key in schema["properties"].as_object().into_iter().flat_map(|keys| keys.keys()) {
        if !keys.contains(&key.as_str()) {
            keys.push(key);
        }
    }
    keys
}

fn own_keys(schema: &Value) -> Vec<&str> {
    let has_subject = keys(schema).contains(&"object");
    keys(schema).into_iter().filter(|key| !(has_subject && SUBJECT.contains(key))).collect()
}

fn branches(schema: &Value) -> Option<&Vec<Value>> {
    let branches = schema["oneOf"].as_array().or(schema["anyOf"].as_array());
    branches.filter(|_| schema.get("properties").is_none())
}

/// Each way to write a value.
fn spellings(schema: &Value) -> Vec<String> {
    if let Some(link) = link_to(schema) {
        return vec![link.to_owned()];
    }
    let schema = resolve(schema);
    let word = |word: &Value| format!("`{}`", word.to_string().trim_matches('"'));
    if let Some(branches) = branches(schema) {
        return branches.iter().flat_map(spellings).collect();
    }
    if let Some(words) = schema["enum"].as_array() {
        return words.iter().map(word).collect();
    }
    if let Some(only) = schema.get("const") {
        return vec![word(only)];
    }
    if schema.get("properties").is_some() {
        let subject = keys(schema).contains(&"object").then_some("SUBJECT");
        let keys: Vec<_> = subject.into_iter().chain(own_keys(schema)).collect();
        let short = schema["x-short"].as_str().map(|key| spellings(&schema["properties"][key]));
        return short.into_iter().flatten().chain([format!("`{{{}}}`", keys.join(", "))]).collect();
    }
    vec![match (schema["title"].as_str(), schema["type"].as_str()) {
        (_, _) if schema["format"] == "Time" => "a duration".into(),
        (Some(title), _) => title.to_owned(),
        (_, Some("array")) if schema["x-single"] == true => {
            format!("{}, or a list of them", sentence(&schema["items"]))
        }
        (_, Some("array")) => format!("a list, each {}", sentence(&schema["items"])),
        (_, Some("boolean")) => return vec!["`true`".into(), "`false`".into()],
        (_, Some("integer")) => "a number".into(),
        (_, Some("string")) => "text".into(),
        (_, Some(_)) => "a mapping".into(),
        (_, None) => "a mapping or a list".into(),
    }]
}

fn sentence(schema: &Value) -> String {
    let mut all = spellings(schema);
    let last = all.pop().unwrap_or_default();
    if all.is_empty() { last } else { format!("{} or {last}", all.join(", ")) }
}

/// A row for each key that has a description, and below it rows for its own keys.
fn rows(table: &mut String, prefix: &str, mapping: &Value, keys: &[&str]) {
    for key in keys {
        let schema = &mapping["properties"][key];
        assert!(!schema.is_null(), "there is no key `{key}`");
        let Some(meaning) = schema["description"].as_str() else { continue };
        let is_required =
            mapping["required"].as_array().is_some_and(|it| it.contains(&(*key).into()));
        let required = if is_required { " (required)" } else { "" };
        let default =
            schema.get("default").filter(|it| !["", "0s"].contains(&it.as_str().unwrap_or("-")));
        let default =
            default.map(|it| format!(" The default is {}.", it.to_string().trim_matches('"')));
        let (value, default) = (sentence(schema), default.unwrap_or_default());
        writeln!(table, "| `{prefix}{key}`{required} | {value} | {meaning}{default} |").unwrap();
        if link_to(schema).is_none() {
            let schema = resolve(schema);
            for inner in branches(schema).into_iter().flatten().chain([schema]) {
                rows(table, &format!("{prefix}{key}."), inner, &own_keys(inner));
            }
        }
    }
}

fn with_tables(page: &str) -> String {
    let (mut written, mut lines) = (String::new(), page.lines().peekable());
    while let Some(line) = lines.next() {
        writeln!(written, "{line}").unwrap();
        let Some(name) = line.strip_prefix("<!-- keys of ") else { continue };
        let definitions = &for_reader()["definitions"];
        written += "| Key | Value | Meaning |\n|---|---|---|\n";
        match name.trim_end_matches(" -->") {
            "Subject" => {
                rows(&mut written, "", &definitions["Step"]["properties"]["evict"], &SUBJECT)
            }
            name => {
                assert!(definitions[name].is_object(), "there is no type {name}");
                rows(&mut written, "", &definitions[name], &own_keys(&definitions[name]));
            }
        }
        while lines.next_if(|line| line.starts_with('|')).is_some() {}
    }
    written
}

#[test]
fn the_tables_of_the_manual_are_current() {
    for name in ["scenarios.md", "faults.md"] {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs").join(name);
        let page = fs::read_to_string(&path).unwrap();
        assert!(page.contains("<!-- keys of "), "{name} has no table");
        if std::env::var_os("PODSIM_UPDATE").is_some() {
            fs::write(&path, with_tables(&page)).unwrap();
        } else {
            assert!(
                page == with_tables(&page),
                "{name} is stale; run this test with PODSIM_UPDATE=1"
            );
        }
    }
}
