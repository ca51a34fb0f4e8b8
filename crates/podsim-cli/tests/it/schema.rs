//! `podsim schema` stays true: it has the reader's keys and words, and allows all that the reader does.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use podsim_kube::yaml;
use podsim_scenario::{Loaded, Mistakes};
use serde_json::{Value, json};

use crate::command::{podsim, repository};

/// It is near no word of the format, so the reader answers it with all that it knows.
const STRANGER: &str = "zzzzzz";

struct Schema {
    json: Value,
    compiled: boon::Schemas,
    root: boon::SchemaIndex,
}

impl Schema {
    fn printed() -> Self {
        let json: Value = serde_json::from_str(&podsim(&repository(), &["schema"]).stdout).unwrap();
        let (mut compiler, mut compiled) = (boon::Compiler::new(), boon::Schemas::new());
        compiler.add_resource("urn:podsim", json.clone()).unwrap();
        let root = compiler.compile("urn:podsim", &mut compiled).unwrap();
        Self { json, compiled, root }
    }

    fn objection(&self, scenario: &Value) -> Option<String> {
        self.compiled.validate(scenario, self.root).err().map(|error| format!("{error:#}"))
    }

    /// For each closed set of keys or words below `at`: a value with a stranger there, and the set.
    fn probes(&self, at: &Value) -> Vec<(Value, BTreeSet<String>)> {
        if let Some(reference) = at["$ref"].as_str() {
            return self.probes(self.json.pointer(&reference[1..]).unwrap());
        }
        let with = |key: &str, value: Value| {
            let mut mapping = at["examples"].get(0).cloned().unwrap_or(json!({}));
            mapping[key] = value;
            mapping
        };
        let properties = || at["properties"].as_object().into_iter().flatten();
        let mut probes = Vec::new();
        let words = self.words(at);
        // Beside a duration, any other text is taken for a wrong duration.
        if words.len() > 1 && !at.to_string().contains("/Time\"") {
            probes.push((json!(STRANGER), words));
        }
        if at["additionalProperties"] == false {
            probes.push((with(STRANGER, json!(1)), properties().map(|it| it.0.clone()).collect()));
        }
        for (key, below) in properties() {
            probes.extend(self.probes(below).into_iter().map(|(it, set)| (with(key, it), set)));
        }
        if let Some(items) = at.get("items") {
            probes.extend(self.probes(items).into_iter().map(|(it, set)| (json!([it]), set)));
        }
        let branches = ["anyOf", "allOf"].into_iter().filter_map(|key| at[key].as_array());
        let below = branches.flatten().flat_map(|branch| self.probes(branch));
        probes.extend(below.filter(|(probe, _)| !probe.is_string()));
        probes
    }

    /// The words that may stand at `at`, in any of its branches.
    fn words(&self, at: &Value) -> BTreeSet<String> {
        if let Some(reference) = at["$ref"].as_str() {
            return self.words(self.json.pointer(&reference[1..]).unwrap());
        }
        let list = |key| at[key].as_array().into_iter().flatten();
        let own = list("enum").chain(at.get("const")).filter_map(Value::as_str).map(str::to_owned);
        own.chain(list("oneOf").chain(list("anyOf")).flat_map(|it| self.words(it))).collect()
    }
}

fn read(path: &Path, scenario: &Value) -> Result<Loaded, Mistakes> {
    podsim_scenario::parse(path, &scenario.to_string(), &podsim::registry())
}

/// Every scenario under `scenarios/`, shortest first.
fn scenarios() -> Vec<(PathBuf, Value)> {
    let found = podsim_scenario::find(&[repository().join("scenarios")], &podsim::registry());
    assert!(found.mistakes.is_empty() && found.scenarios.len() > 100);
    let load = |Loaded { path, .. }| {
        let scenario = yaml::read(&std::fs::read(&path).unwrap()).unwrap()[0].root.to_json();
        (path, scenario)
    };
    let mut scenarios: Vec<_> = found.scenarios.into_iter().map(load).collect();
    scenarios.sort_by_cached_key(|(_, scenario)| scenario.to_string().len());
    scenarios
}

#[test]
fn the_committed_schema_is_current() {
    let path = repository().join("docs/scenario.schema.json");
    let printed = podsim(&repository(), &["schema"]).stdout;
    if std::env::var_os("PODSIM_UPDATE").is_some() {
        std::fs::write(&path, &printed).unwrap();
    }
    let is_current = std::fs::read_to_string(&path).unwrap() == printed;
    assert!(is_current, "{} is stale; run this test with PODSIM_UPDATE=1", path.display());
}

#[test]
fn every_scenario_fits() {
    let schema = Schema::printed();
    for (path, scenario) in scenarios() {
        assert_eq!(schema.objection(&scenario), None, "{}", path.display());
    }
}

#[test]
fn it_has_the_keys_and_words_that_the_reader_offers() {
    let schema = Schema::printed();
    let probes = schema.probes(&schema.json);
    assert!(probes.len() > 100);
    for (scenario, in_the_schema) in probes {
        let Mistakes(mistakes) = read(Path::new("probe.yaml"), &scenario).unwrap_err();
        let mistake = mistakes.iter().find(|mistake| mistake.message.contains(STRANGER));
        let mistake = mistake.unwrap_or_else(|| panic!("{scenario}: {mistakes:?}"));
        let advice = mistake.help.as_ref().unwrap_or(&mistake.message);
        let offer = advice.rsplit_once("expected ").unwrap().1;
        let words = offer.trim_start_matches("one of").split([' ', ',', ':', '`']);
        let offered = words.filter(|word| !["", "or"].contains(word)).map(str::to_owned);
        assert_eq!(in_the_schema, offered.collect(), "{scenario}");
    }
}

/// A pointer to each value of the format itself, and its place with the indices left out.
fn places(value: &Value, pointer: &str, place: &str, found: &mut Vec<(String, String)>) {
    found.push((pointer.to_owned(), place.to_owned()));
    let is_free =
        ["/apply", "/with", "expect/match", "/labels", "/set", "/resources", "/policy", "/sink"];
    match value {
        _ if is_free.iter().any(|ending| place.ends_with(ending)) => {}
        Value::Array(items) => (items.iter().enumerate()).for_each(|(index, item)| {
            places(item, &format!("{pointer}/{index}"), &format!("{place}/-"), found)
        }),
        Value::Object(fields) => {
            (fields.iter().filter(|(key, _)| !key.contains('/'))).for_each(|(key, it)| {
                places(it, &format!("{pointer}/{key}"), &format!("{place}/{key}"), found)
            })
        }
        _ => {}
    }
}

#[test]
fn it_objects_to_no_type_of_value_that_the_reader_takes() {
    let (schema, mut tried, mut refused) = (Schema::printed(), BTreeSet::new(), Vec::new());
    let values = json!([null, true, 0, 1.5, "1s", [], {}]);
    for (path, scenario) in scenarios() {
        let mut found = Vec::new();
        places(&scenario, "", "", &mut found);
        for (pointer, place) in found.into_iter().filter(|(_, place)| tried.insert(place.clone())) {
            for value in values.as_array().unwrap() {
                let mut changed = scenario.clone();
                *changed.pointer_mut(&pointer).unwrap() = value.clone();
                if schema.objection(&changed).is_some() && read(&path, &changed).is_ok() {
                    refused.push(format!("{place}: {value}"));
                }
            }
        }
    }
    assert_eq!(refused, [""; 0]);
}

#[test]
fn it_objects_to_common_slips() {
    let schema = Schema::printed();
    for step in [
        json!({"wait": 30}),
        json!({"wiat": "30s"}),
        json!({"delete": "web"}),
        json!({"scale": {"object": "deploy/web"}}),
        json!({"expect": {"ready": true}}),
        json!({"expect": {"kind": "pod", "diagnosis": {"cause": "Crash"}}}),
    ] {
        let scenario = json!({"version": 1, "steps": [step]});
        assert!(read(Path::new("slip.yaml"), &scenario).is_err(), "{scenario}");
        assert!(schema.objection(&scenario).is_some(), "{scenario}");
    }
}
