//! When Armada's pending checks give up on a pod, and how.

use k8s_openapi::{
    api::core::v1::{Event, Pod},
    jiff::Timestamp,
};
use podsim_report::{
    PendingChecks,
    Verdict::{self, Fail, Retry, Wait},
};
use serde_json::{Value, from_value, json};

const PULL_FAILED: &str = "Failed to pull image \"a\": failed to pull and unpack image \"a\"";

fn at(second: i64) -> Timestamp {
    Timestamp::from_second(1_800_000_000 + second).unwrap()
}

fn event(second: i64, kind: &str, reason: &str, message: &str, container: &str) -> Event {
    let about =
        json!({"kind": "Pod", "uid": "p", "fieldPath": format!("spec.containers{{{container}}}")});
    from_value(json!({"metadata": {}, "involvedObject": about, "lastTimestamp": at(second),
        "type": kind, "reason": reason, "message": message}))
    .unwrap()
}

fn waiting(reason: &str) -> Value {
    json!({"containerStatuses": [{"name": "main", "state": {"waiting": {"reason": reason}}}]})
}

/// The first verdict other than to wait, and its second.
fn first_verdict(mut status: Value, events: &[Event]) -> (Verdict, i64) {
    status["phase"] = json!(status["phase"].as_str().unwrap_or("Pending"));
    let init = json!([{"name": "setup"}, {"name": "proxy", "restartPolicy": "Always"}]);
    let pod: Pod = from_value(json!({
        "metadata": {"uid": "p", "creationTimestamp": at(0)},
        "spec": {"nodeName": "n", "initContainers": init},
        "status": status,
    }))
    .unwrap();
    let checks = PendingChecks::default();
    let verdicts = (0..).map(|it| it * 10).map(|it| (checks.verdict(&pod, events, at(it)), it));
    verdicts.take(400).find(|(verdict, _)| *verdict != Wait).unwrap()
}

#[test]
fn a_waiting_container_gets_the_first_rule_that_matches() {
    assert_eq!(first_verdict(waiting("InvalidImageName"), &[]), (Fail, 0));
    assert_eq!(first_verdict(waiting("ImagePullBackOff"), &[]), (Retry, 900));
    assert_eq!(first_verdict(waiting("ContainerCreating"), &[]), (Retry, 300));
}

#[test]
fn a_warning_counts_until_its_own_container_gets_further() {
    let failed = event(5, "Warning", "Failed", PULL_FAILED, "main");
    let after = |second, container| {
        let pulling = event(second, "Normal", "Pulling", "Pulling", container);
        first_verdict(waiting("ErrImagePull"), &[failed.clone(), pulling])
    };
    assert_eq!(after(5, "main"), (Fail, 90));
    assert_eq!(after(20, "other"), (Fail, 90));
    assert_eq!(after(20, "main"), (Retry, 900));
}

#[test]
fn only_an_init_container_that_has_to_complete_meets_the_init_deadline() {
    let running = |name| json!({"initContainerStatuses": [{"name": name, "state": {"running": {"startedAt": at(20)}}}]});
    assert_eq!(first_verdict(running("setup"), &[]), (Fail, 320));
    assert_eq!(first_verdict(running("proxy"), &[]), (Retry, 1800));
}

#[test]
fn a_silent_or_unknown_pod_is_retried_unless_it_has_run() {
    assert_eq!(first_verdict(json!({}), &[]), (Retry, 300));
    assert_eq!(first_verdict(json!({"phase": "Unknown"}), &[]), (Retry, 300));
    let ran = json!([{"name": "main", "state": {"running": {"startedAt": at(10)}}}]);
    assert_eq!(
        first_verdict(json!({"phase": "Unknown", "containerStatuses": ran}), &[]),
        (Fail, 310)
    );
}
