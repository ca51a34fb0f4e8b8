//! Scenario files with a test's own controllers and checks.

use std::{fs, path::PathBuf};

use podsim::{Cluster, Failure, FailureKind, Sim, Summary};
use tempfile::TempDir;

use crate::support::*;

fn file(rest: &str) -> (TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("shop.yaml");
    fs::write(&path, format!("version: 1\ncontrollers: [shop]\n{rest}")).unwrap();
    (folder, path)
}

fn run(rest: &str, prepare: fn(&Cluster)) -> Result<Summary, Failure> {
    let (_folder, path) = file(rest);
    Sim::new().try_run_scenario(path, prepare)
}

fn with_careful(cluster: &Cluster) {
    cluster.controller("shop", careful);
}

fn with_careless(cluster: &Cluster) {
    cluster.controller("shop", careless);
}

const TEA: &str = "{apiVersion: v1, kind: ConfigMap, metadata: {name: tea, labels: {order: a}}}";

#[test]
fn a_failure_is_saved_as_a_shorter_scenario_that_fails_the_same_check() {
    let story = format!(
        "faults: all
steps:
  - apply: {{apiVersion: v1, kind: ConfigMap, metadata: {{name: bystander}}}}
  - wait: 10s
  - apply: {TEA}
  - cordon: node-1
  - expect: {{object: secret/tea-lock, match: {{type: Opaque}}, within: 10s}}
  - uncordon: node-1"
    );
    run(&story, with_careful).unwrap();

    let failure = run(&story, with_careless).unwrap_err();
    assert_mentions(&failure, &["did not hold within 10s", "shop.yaml:9", "shop: making both"]);
    let saved = failure.saved().unwrap();
    let text = fs::read_to_string(saved).unwrap();
    let steps: Vec<_> =
        text.lines().filter(|line| line.starts_with("- ") && line.ends_with(':')).collect();
    assert_eq!(steps, ["- apply:", "- expect:"], "{text}");
    assert!(!text.contains("cordon") && !text.contains("wait"), "{text}");
    assert_mentions(&text, &[&format!("faults:\n- {}\ninvariants:", failure.faults()[0])]);

    let again = Sim::new().try_run_scenario(saved, with_careless).unwrap_err();
    assert_eq!((again.kind(), again.summary().seeds()), (failure.kind(), 1));

    // Mended code may never make the request at which the fault is aimed.
    let mended = Sim::new().run_scenario(saved, |cluster| {
        let client = cluster.client();
        cluster.controller("shop", move |_| careful(client.clone()));
    });
    assert_mentions(mended.warnings().collect::<String>(), &["never struck"]);
}

#[test]
fn steps_crash_restart_hold_and_release() {
    let story = format!(
        "steps:
  - crash: shop
  - apply: {TEA}
  - expect: {{object: secret/tea-key, absent: true, for: 1m}}
  - restart: shop
  - expect: {{kind: secret, count: 2, within: 1s}}
  - hold: {{controller: shop, kind: configmap}}
  - apply: {}
  - expect: {{kind: secret, count: 2, for: 10m}}
  - release: {{controller: shop, kind: configmap}}
  - expect: {{kind: secret, count: 4, within: 1s}}",
        TEA.replace("tea", "milk")
    );
    run(&story, with_careful).unwrap();
}

#[test]
fn within_is_strict_for_scripted_faults_unless_the_file_says() {
    let story = format!(
        "faults: [{{crash: after, verb: create, nth: 1, down: 30s}}]
steps: [apply: {TEA}, expect: {{kind: secret, count: 2, within: 10s}}]"
    );
    assert_eq!(run(&story, with_careful).unwrap_err().at(), SECOND * 10);
    run(&format!("outlastFaults: true\n{story}"), with_careful).unwrap();
}

#[test]
fn invariants_come_from_the_file_and_from_the_test() {
    let story = format!(
        "faults: [{{lostAnswer: true, nth: 1}}]
steps: [apply: {TEA}]
invariants: [endsAsWithoutFaults: true]"
    );
    run(&story, with_careful).unwrap();
    assert_eq!(*run(&story, with_careless).unwrap_err().kind(), FailureKind::DifferentEnding);
    let failure = run(&story, |cluster| {
        with_careful(cluster);
        cluster.never("a second", |state| secrets(state).len() > 1);
    });
    assert_eq!(*failure.unwrap_err().kind(), FailureKind::Check("a second".into()));
}

#[test]
fn drawn_faults_demand_rest_unless_the_file_says() {
    let restless: fn(&Cluster) = |cluster| {
        cluster.controller("shop", async |client| {
            for count in 0.. {
                let _ = create_secret(&client, &format!("n{count}")).await;
                tokio::time::sleep(SECOND * 120).await;
            }
        });
    };
    let story = "faults: [latency]\nsteps: [wait: 1s]";
    assert_mentions(run(story, restless).unwrap_err(), &["did not settle", "`settles: never`"]);
    run(&format!("{story}\ninvariants: [settles: never]"), restless).unwrap();
}

#[test]
fn mistakes_in_faults_and_controllers_are_named_with_their_lines() {
    let story = "faults:
  - lostAnswers
  - {error: 500, controller: shp}
  - error: 500
    nht: 2
steps: [wait: 1s]";
    let expected = ["yaml:4", "`lostAnswer`", "yaml:5", "no controller `shp`", "yaml:7", "`nth`"];
    assert_mentions(run(story, with_careful).unwrap_err(), &expected);
    assert_mentions(run("steps: [wait: 1s]", |_| {}).unwrap_err(), &["the test starts none"]);
}

#[test]
fn a_file_and_a_recording_give_the_same_timeline() {
    let steps = format!("[apply: {TEA}, wait: 1s]");
    let (_folder, path) = file(&format!("steps: {steps}"));
    let timeline = Sim::new().timeline_of(path, with_careful);
    let objects: Vec<_> = timeline.entries().iter().map(|entry| entry.object()).collect();
    assert_eq!(objects, ["configmap/tea", "secret/tea-key", "secret/tea-lock"]);

    Sim::new().run(move |cluster| {
        let (steps, expected) = (steps.clone(), timeline.to_string());
        async move {
            let recording = cluster.record();
            with_careful(&cluster);
            cluster.steps(&steps).await?;
            assert_eq!(recording.timeline().to_string(), expected);
            Ok(())
        }
    });
}
