//! The settings and the steps of a restart, without a cluster.

use std::time::Duration;

use k8s_openapi::{api::core::v1::Pod, jiff::Timestamp};
use kube::ResourceExt;
use serde_json::{Value, json};

use super::{config::Config, step};
use crate::{State, model::keys};

/// Each container has its ID, and says whether it runs.
fn pod(containers: &[(&str, &str, bool)]) -> Pod {
    let status = |(name, id, runs): &(&str, &str, bool)| {
        let state = if *runs { json!({"running": {}}) } else { json!({"waiting": {}}) };
        json!({"name": name, "containerID": id, "state": state})
    };
    let specs: Value = containers.iter().map(|(name, ..)| json!({"name": name})).collect();
    let statuses: Value = containers.iter().map(status).collect();
    let status = json!({"phase": "Running", "containerStatuses": statuses});
    serde_json::from_value(json!({"spec": {"containers": specs}, "status": status})).unwrap()
}

/// Takes a step, and keeps its record on the pod.
fn call(pod: &mut Pod, config: &str, lease: &str, second: i64) -> (State, Vec<String>) {
    let now = Timestamp::from_second(second).unwrap();
    let step = step::next(pod, &Config::parse(config), "a", lease, now);
    if let Some(record) = step.write {
        pod.annotations_mut().insert(keys::RESTART_RECORD.into(), json!(record).to_string());
    }
    assert_eq!(step.answer.need_delete(), step.answer.state() == State::Failed);
    (step.answer.state(), step.exec_in)
}

#[test]
fn a_deaf_process_gets_its_attempts_and_the_interval_after_the_last() {
    let mut deaf = pod(&[("main", "c1", true)]);
    let calls: Vec<_> = (0..200).map(|second| call(&mut deaf, "{}", "1", second)).collect();
    let execs: Vec<_> = (0..200).filter(|second| !calls[*second].1.is_empty()).collect();
    assert_eq!(execs, [0, 30, 60]);
    assert!(calls[..90].iter().all(|(state, _)| *state == State::Recycling));
    assert!(calls[90..].iter().all(|(state, _)| *state == State::Failed));
    assert_eq!(
        serde_json::from_str::<Value>(&deaf.annotations()[keys::RESTART_RECORD]).unwrap(),
        json!({
            "id": "a",
            "lease": "1",
            "startTime": "1970-01-01T00:00:00Z",
            "containers": {"main": "c1"},
            "lastRetryTime": "1970-01-01T00:01:00Z",
            "retryCount": 3,
        })
    );
}

#[test]
fn only_a_container_that_has_not_restarted_is_signalled_again() {
    let mut both = pod(&[("quick", "q1", true), ("slow", "s1", true)]);
    assert_eq!(call(&mut both, "{}", "1", 0).1, ["quick", "slow"]);
    both.status = pod(&[("quick", "q2", true), ("slow", "s1", true)]).status;
    assert_eq!(call(&mut both, "{}", "1", 30).1, ["slow"]);
    both.status = pod(&[("quick", "q2", true), ("slow", "s2", true)]).status;
    assert_eq!(call(&mut both, "{}", "1", 31), (State::Succeeded, vec![]));
    assert_eq!(call(&mut both, "{}", "1", 9_000), (State::Succeeded, vec![]));
    assert_eq!(call(&mut both, "{}", "another lease", 9_000).1, ["quick", "slow"]);
}

#[test]
fn a_container_in_back_off_costs_no_attempt_but_has_a_deadline() {
    let mut down = pod(&[("main", "c1", false)]);
    for second in [0, 30, 419] {
        assert_eq!(call(&mut down, "{}", "1", second), (State::Recycling, vec![]));
    }
    assert_eq!(call(&mut down, "{}", "1", 420), (State::Failed, vec![]));
}

#[test]
fn a_container_that_was_down_on_return_is_restarted_once_it_runs() {
    let mut both = pod(&[("up", "u1", true), ("down", "d1", false)]);
    assert_eq!(call(&mut both, "{}", "1", 0), (State::Recycling, vec![]));
    both.status = pod(&[("up", "u1", true), ("down", "d2", true)]).status;
    assert_eq!(call(&mut both, "{}", "1", 1).1, ["down", "up"]);
    both.status = pod(&[("up", "u2", true), ("down", "d3", true)]).status;
    assert_eq!(call(&mut both, "{}", "1", 2), (State::Succeeded, vec![]));
}

#[test]
fn a_pod_with_nothing_to_restart_is_not_clean() {
    let answer = call(&mut pod(&[("main", "c1", true)]), r#"{"blacklist":["main"]}"#, "1", 0);
    assert_eq!(answer, (State::Failed, vec![]));
}

#[test]
fn a_bad_setting_loses_only_itself() {
    let config = Config::parse(r#"{"MAXRETRIES":5,"retryInterval":7,"restartCommand":[]}"#);
    assert_eq!((config.max_retries, config.retry_interval), (5, Duration::from_secs(30)));
    assert_eq!(config.command, ["kill", "1"]);
    assert!(matches!(&config.mistakes[..], [mistake] if mistake.contains("retryInterval")));

    let config = Config::parse(r#"{"maxRetries":0,"retryInterval":"-1s"}"#);
    assert_eq!((config.max_retries, config.retry_interval), (3, Duration::ZERO));
    assert_eq!(Config::parse("{").mistakes.len(), 1);
}

#[test]
fn a_mistake_that_may_hide_the_command_costs_the_pod() {
    let state = |config| call(&mut pod(&[("main", "c1", true)]), config, "1", 0).0;
    for config in [r#"{"restartCommand":"wipe"}"#, r#"{"restartComand":["wipe"]}"#, "{"] {
        assert_eq!(state(config), State::Failed, "{config}");
    }
    assert_eq!(state(r#"{"maxRetries":"many"}"#), State::Recycling);
}

#[test]
fn a_sidecar_is_restarted_unless_it_is_left_out() {
    let signalled = |config| {
        let mut both = pod(&[("main", "m1", true), ("proxy", "p1", true)]);
        let spec = both.spec.as_mut().unwrap();
        let mut proxy = spec.containers.pop().unwrap();
        proxy.restart_policy = Some("Always".into());
        spec.init_containers = Some(vec![proxy]);
        call(&mut both, config, "1", 0).1
    };
    assert_eq!(signalled("{}"), ["main", "proxy"]);
    assert_eq!(signalled(r#"{"includeSidecars":false}"#), ["main"]);
}

#[test]
fn a_pod_is_not_lent_again_with_the_files_of_its_borrower() {
    let state = |kind: &str, is_read_only: bool, config| {
        let mut pod = pod(&[("main", "c1", true)]);
        let spec = json!({
            "containers": [{
                "name": "main",
                "volumeMounts": [{"name": "work", "mountPath": "/work", "readOnly": is_read_only}],
            }],
            "volumes": [{"name": "work", kind: {}}],
        });
        pod.spec = serde_json::from_value(spec).unwrap();
        call(&mut pod, config, "1", 0).0
    };
    assert_eq!(state("emptyDir", false, "{}"), State::Failed);
    assert_eq!(state("ephemeral", false, "{}"), State::Failed);
    assert_eq!(state("emptyDir", false, r#"{"keepVolumes":["work"]}"#), State::Recycling);
    assert_eq!(state("emptyDir", true, "{}"), State::Recycling);
    assert_eq!(state("configMap", false, "{}"), State::Recycling);
}
