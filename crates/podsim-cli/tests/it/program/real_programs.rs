//! Programs in other languages, and Kubernetes' own, on virtual time.

use std::process::Command;

use serde_json::Value;

use super::{HERE, podsim};
use crate::command::said_by;

/// Gives the results of a story that has to pass on so many seeds.
#[track_caller]
fn passes(story: &str, seeds: u64, command: &[&str]) -> Value {
    let folder = tempfile::tempdir().unwrap();
    let flags = [&format!("{HERE}/{story}"), "--seeds", &seeds.to_string(), "-o", "json", "--"];
    let said = said_by(podsim(folder.path(), &[&flags, command].concat()), "");
    assert_eq!(said.code, 0, "{}{}", said.stdout.replace(r"\n", "\n"), said.stderr);
    let results = serde_json::from_str::<Value>(&said.stdout).unwrap()["scenarios"][0].take();
    assert_eq!(results["seeds"], seeds);
    results
}

#[test]
#[ignore = "needs node"]
fn real_clients_in_node_follow_the_clock() {
    passes("clock.yaml", 2, &["node", &format!("{HERE}/clock.js")]);
}

#[test]
#[ignore = "needs a JDK"]
fn real_clients_in_java_follow_the_clock() {
    let folder = tempfile::tempdir().unwrap();
    let classes = folder.path().to_str().unwrap();
    let built = Command::new("javac").args(["-d", classes, &format!("{HERE}/Clock.java")]).status();
    assert!(built.unwrap().success());
    passes("clock.yaml", 2, &["java", "-cp", classes, "Clock"]);
}

#[test]
#[ignore = "needs python3 with the package kubernetes"]
fn real_clients_share_the_clock_with_a_mock_whose_state_outlasts_a_crash() {
    let script = r#"python3 "$0/fake_cloud.py" 9000 &
        exec python3 "$0/buckets.py" http://localhost:9000"#;
    let results = passes("buckets.yaml", 2, &["sh", "-c", script, HERE]);
    assert_eq!(results["faults"]["crash"], 2);
}

/// Both get a SIGTERM, and the command ends as soon as either does, as on a lost lease.
const CONTROL_PLANE: &str = r#"
    trap 'kill $(jobs -p); wait; exit' TERM
    kube-scheduler --leader-elect --secure-port=0 &
    kube-controller-manager --leader-elect --secure-port=0 --controllers=deployment,replicaset &
    wait -n"#;

#[test]
#[ignore = "needs kube-scheduler and kube-controller-manager"]
fn real_clients_of_the_control_plane_roll_out_under_every_kind_of_fault() {
    // `wait -n` is bash's.
    let results = passes("rollout.yaml", 50, &["bash", "-c", CONTROL_PLANE]);
    let faults = results["faults"].as_object().unwrap();
    assert!(!faults.is_empty() && faults.values().all(|count| *count != 0), "{faults:?}");
}
