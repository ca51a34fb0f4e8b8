//! The sink of a scenario: the payloads that reach it, its faults, and wrong expectations on it.

use std::fs;

use serde_json::Value;

use crate::command::{podsim, repository};

/// Each as the watcher captures it in one of the scenarios.
#[test]
fn every_trigger_has_its_payload() {
    let folder = tempfile::tempdir().unwrap();
    let trace = folder.path().join("trace");
    for (trigger, scenario) in [
        ("podFailed", "repeat-is-identical"),
        ("cancelledNotStarted", "evidence-of-a-cancellation-outlasts-a-failed-send"),
        ("stuckTerminating", "silent-node-ends-its-runs"),
        ("undeletable", "undeletable-pod-is-reported"),
        ("preempted", "preempted-before-it-starts"),
        ("externallyDeleted", "deletion-is-no-success"),
        ("activeDeadlineExceeded", "silent-node-ends-its-runs"),
    ] {
        let scenario = format!("scenarios/report/{scenario}.yaml");
        let said = podsim(&repository(), &["run", &scenario, "--trace", trace.to_str().unwrap()]);
        assert_eq!(said.code, 0, "{said:?}");
        let lines = fs::read_to_string(&trace).unwrap();
        let writes = lines.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        let mut payloads = writes.map(|mut write| write["object"]["debug"].take());
        let payload = payloads.find(|payload| payload["trigger"] == trigger).expect(trigger);
        let payload: podsim_report::PodDebugInfo = serde_json::from_value(payload).unwrap();
        insta::assert_json_snapshot!(trigger, payload);
    }
}

#[test]
fn a_drawn_fault_of_the_sink_is_shrunk_to_a_file_that_fails_again() {
    let folder = tempfile::tempdir().unwrap();
    let scenario = "\
version: 1
controllers: [report]
faults: [lostAnswer, latency]
invariants: [never: {sink: {deliveries: 2}}]
steps:
  - apply: {apiVersion: v1, kind: Pod, metadata: {name: a, labels: {armada_job_id: a}}, spec: {containers: [{name: a, image: a}]}}
  - expect: {sink: {type: running}}
";
    fs::write(folder.path().join("a.yaml"), scenario).unwrap();
    let said = podsim(folder.path(), &["run", "a.yaml", "--seeds", "100"]);
    let saved = said.stdout.lines().find_map(|line| line.split_once("replay: podsim run "));
    let saved = saved.expect(&said.stdout).1.trim_matches('\'');
    let shrunk = fs::read_to_string(folder.path().join(saved)).unwrap();
    let (_story, shrunk) = shrunk.split_once("\nversion: 1").unwrap();
    assert_eq!(shrunk.matches("nth: ").count(), 1, "{shrunk}");
    assert!(shrunk.contains("lostAnswer: ") && shrunk.contains("kind: sink"), "{shrunk}");
    let again = podsim(folder.path(), &["run", saved]);
    assert!(again.code == 1 && again.stdout.contains("received again"), "{again:?}");
}

#[test]
fn an_expectation_that_no_message_could_meet_is_a_mistake() {
    let folder = tempfile::tempdir().unwrap();
    for (controllers, expectation, words) in [
        ("[]", "{sink: {type: failed}}", "no controller of this scenario sends to the sink"),
        ("[report]", "{sink: {type: faild}}", "did you mean `failed`"),
        ("[report]", "{sink: {failure: {subcatgory: a}}}", "did you mean `subcategory`"),
        (
            "[report]",
            "{sink: {debug: {pod: {containers: [{exitCod: 1}]}}}}",
            "did you mean `exitCode`",
        ),
        ("[report]", "{sink: {after: [runing]}}", "did you mean `running`"),
        ("[report]", "{sink: {run: 1}}", "expected text"),
        ("[report]", "{sink: failed}", "a part of a message"),
        ("[report]", "{sink: {}, object: pod/a}", "cannot stand beside `sink`"),
        ("[report]", "{sink: {}, absent: true}", "write `count: 0`"),
        ("[report: {queue: {maxEvents: 0}}]", "{sink: {}}", "queue.maxEvents: must be 1 or more"),
    ] {
        let text =
            format!("version: 1\ncontrollers: {controllers}\nsteps: [expect: {expectation}]");
        fs::write(folder.path().join("a.yaml"), text).unwrap();
        let said = podsim(folder.path(), &["check", "a.yaml"]);
        assert!(said.code == 2 && said.stderr.contains(words), "{expectation}: {said:?}");
    }
}
