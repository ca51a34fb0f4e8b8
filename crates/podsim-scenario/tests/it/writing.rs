//! A scenario that is written back reads as the same scenario.

use std::path::Path;
use std::sync::Arc;

use podsim_scenario::{Action, Check, Expectation, Options, Registry, Scenario, Subject};
use serde_json::json;

use crate::read;

#[test]
fn every_scenario_of_the_project_reads_back_the_same() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../scenarios");
    let found = podsim_scenario::find(&[folder], &Registry::default());
    assert!(!found.scenarios.is_empty());
    for loaded in found.scenarios {
        let text = loaded.scenario.to_yaml().unwrap();
        let again =
            read(&text).unwrap_or_else(|mistakes| panic!("{}: {mistakes}", loaded.path.display()));
        assert_eq!(again.scenario.story, loaded.scenario.story, "{}", loaded.path.display());
    }
}

#[test]
fn a_scenario_built_in_code_runs_and_is_written_without_defaults() {
    let map = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}, "data": {"on": "no"}});
    let checks = vec![Check::Match(json!({"data": {"on": "no"}}))];
    let expectation = Expectation { subject: Subject::named("cm", "a"), count: None, checks };
    let mut scenario = Scenario::default();
    scenario.description = "Built in code.".into();
    scenario.steps.push(Action::Apply(vec![map]).into());
    scenario.steps[0].server_side = true;
    scenario.steps.push(Action::Expect(expectation.into()).into());

    let text = scenario.to_yaml().unwrap();
    assert_eq!(read(&text).unwrap().scenario.story, scenario.story);
    assert!(
        text.starts_with("version: 1\ndescription: Built in code.\nsteps:\n- apply:\n"),
        "{text}"
    );
    let outcome =
        podsim_scenario::simulate(&Arc::new(scenario), &Registry::default(), Options::default());
    assert_eq!(outcome.failure, None);
}

#[test]
fn text_that_yaml_could_misread_survives_wherever_it_stands() {
    let long = "word ".repeat(40);
    for text in
        ["no", "0644", "", " a\n\n b \n", "\n", "a: b #c", "- [x], {y}", "\u{2028}\t", &long]
    {
        let written = json!({
            "version": 1,
            "description": text,
            "behaviors": [{"match": {"image": text}, "runs": [{"logs": [text, text]}]}],
            "faults": [{"killPod": "force", "name": text}],
            "invariants": [{"always": {"kind": "cm", "match": {"data": {text: text}}}}],
            "steps": [
                {"exec": {"object": "pod/a", "command": [text]}},
                {"annotate": {"object": "pod/a", "set": {text: text}}},
                {"patch": {"object": "pod/a", "type": "json", "with": [{"value": [[text]]}]}},
            ],
        });
        let story = read(&written.to_string()).unwrap().scenario.story;
        assert_eq!(read(&story.to_yaml().unwrap()).unwrap().scenario.story, story, "{text:?}");
    }
}
