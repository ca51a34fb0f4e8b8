//! Argo CD's health, quirks included.

use podsim_classify::Health;
use serde_json::json;

use crate::fixture::pod;

const READY: &str = "phase: Running, conditions: [{type: Ready, status: 'True'}]";

#[track_caller]
fn check(policy: &str, status: &str, expected: &str) {
    let health = Health::of(&pod(&format!("{{spec: {{restartPolicy: {policy}}}, {status}}}")));
    assert_eq!(format!("{}: {}", health.status, health.message).trim_end_matches(": "), expected);
}

#[test]
fn a_deletion_is_progress_unless_the_pod_is_a_hook() {
    let deleted = |finalizer| {
        format!("metadata: {{deletionTimestamp: T+0, finalizers: [{finalizer}]}}, {READY}")
    };
    check("Always", &deleted("example.com/other"), "Progressing: Pending deletion");
    check("Always", &deleted("argocd.argoproj.io/hook-finalizer"), "Healthy");
}

#[test]
fn waiting_errors_of_app_containers_degrade_only_under_always() {
    let statuses = "[{name: a, state: {waiting: {reason: ErrImagePull, message: one}}},
        {name: b, state: {waiting: {reason: CrashLoopBackOff}}},
        {name: c, state: {waiting: {reason: InvalidImageName, message: unseen}}},
        {name: d, state: {waiting: {reason: RunContainerError, message: two}}}]";
    check("Always", &format!("phase: Pending, apps: {statuses}"), "Degraded: one, , two");
    check("Never", &format!("phase: Pending, apps: {statuses}"), "Progressing");
    check("Always", &format!("phase: Pending, init: {statuses}"), "Progressing");
}

#[test]
fn a_running_pod_is_judged_by_its_policy() {
    let restarted = "phase: Running, apps: [{name: a, lastState: {terminated: {exitCode: 0}}}]";
    check("Always", READY, "Healthy");
    check("Always", "phase: Running, message: why", "Progressing: why");
    check("Always", restarted, "Degraded");
    check("OnFailure", restarted, "Progressing");
    check("Never", READY, "Progressing");
    check("null", READY, "Unknown");
    check("Always", "phase: Unknown", "Unknown");
}

#[test]
fn a_failure_quotes_the_pod_or_else_the_first_container() {
    for (exit, expected) in [
        ("{exitCode: 0, message: done}", "Degraded: done"),
        ("{exitCode: 137, reason: OOMKilled}", "Degraded: OOMKilled"),
        ("{exitCode: 2}", "Degraded: container \"init\" failed with exit code 2"),
        ("{exitCode: 0}", "Degraded: container \"app\" failed with exit code 1"),
    ] {
        let status = format!(
            "phase: Failed, init: [{{name: init, state: {{terminated: {exit}}}}}],
             apps: [{{name: app, state: {{terminated: {{exitCode: 1}}}}}}]"
        );
        check("Never", &status, expected);
        check("Never", &format!("message: evicted, {status}"), "Degraded: evicted");
    }
}

#[test]
fn an_empty_message_is_left_out() {
    assert_eq!(json!(Health::of(&pod("{phase: Succeeded}"))), json!({"status": "Healthy"}));
}
