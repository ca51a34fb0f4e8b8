//! The start-up stage, quirks included.

use k8s_openapi::api::core::v1::Pod;
use podsim_classify::{Owner, OwnerPhase, Stage, Startup};
use serde_json::json;

use crate::fixture::pod;

const RUNNING: &str = "{phase: Running, apps: [{name: main, state: {running: {}}}]}";

fn outline(owner: &Owner<'_>, pods: &[Pod]) -> String {
    let startup = Startup::of(owner, pods);
    format!("{}/{}/{}", startup.stage, startup.reason, startup.logs_available)
}

#[track_caller]
fn check(phase: OwnerPhase, status: &str, expected: &str) {
    assert_eq!(outline(&Owner::new("main").phase(phase), &[pod(status)]), expected);
}

#[track_caller]
fn starting(status: &str, expected: &str) {
    check(OwnerPhase::Starting, status, expected);
}

#[test]
fn without_a_live_pod_the_owner_decides() {
    let terminating = "{metadata: {deletionTimestamp: T+30}, phase: Running}";
    assert_eq!(outline(&Owner::new("main"), &[]), "creating//false");
    starting(terminating, "creating//false");
    check(OwnerPhase::Failed, terminating, "failed//false");
    check(OwnerPhase::Running, terminating, "failed/PodMissing/false");
    let owner = Owner::new("main").phase(OwnerPhase::Running).missing_pod("Gone", "it is gone");
    assert_eq!(outline(&owner, &[]), "failed/Gone/false");
}

#[test]
fn a_pod_overrules_an_owner_that_gave_up() {
    check(OwnerPhase::Failed, RUNNING, "booting//true");
}

#[test]
fn the_owners_text_and_time_carry_over() {
    let owner = Owner::new("main")
        .ready_condition("Starting", "hold on")
        .started_at("2026-01-02T04:04:05.9+01:00".parse().unwrap());
    assert_eq!(
        json!(Startup::of(&owner, [&pod(RUNNING)])),
        json!({
            "stage": "booting", "reason": "Starting", "message": "hold on",
            "startedAt": "2026-01-02T03:04:05Z", "logsAvailable": true,
        })
    );
    assert_eq!(
        json!(Startup::of(&Owner::new("main"), [])),
        json!({"stage": "creating", "logsAvailable": false})
    );
}

#[test]
fn the_newest_pod_counts_and_on_a_tie_the_first() {
    let created = |time, reason| {
        pod(&format!(
            "{{metadata: {{creationTimestamp: {time}}}, phase: Failed, reason: {reason}}}"
        ))
    };
    let pods = [created("T-9", "Old"), created("T-1", "First"), created("T-1", "Second")];
    assert_eq!(outline(&Owner::new("main"), &pods), "failed/First/false");
}

#[test]
fn a_condition_hides_the_phase_and_the_containers() {
    let unschedulable =
        "conditions: [{type: PodScheduled, status: 'False', reason: Unschedulable}]";
    starting(&format!("{{phase: Pending, {unschedulable}}}"), "scheduling/Unschedulable/false");
    starting(&format!("{{phase: Failed, {unschedulable}}}"), "scheduling/Unschedulable/false");
    starting("{phase: Running, conditions: [{type: Ready, status: Unknown}]}", "failed//false");
    let looping = "{phase: Running,
        conditions: [{type: Ready, status: 'False', reason: ContainersNotReady}],
        apps: [{name: main, state: {waiting: {reason: CrashLoopBackOff}}}]}";
    check(OwnerPhase::Running, looping, "failed/ContainersNotReady/false");
    starting(looping, "failed/CrashLoopBackOff/true");
}

#[test]
fn only_some_waiting_reasons_are_failures() {
    for (reason, expected) in [
        ("CrashLoopBackOff", "failed/CrashLoopBackOff/false"),
        ("InvalidImageName", "preparing/PodInitializing/false"),
    ] {
        let status = format!(
            "{{phase: Pending, init: [{{name: init, state: {{waiting: {{reason: {reason}}}}}}}],
              apps: [{{name: main, state: {{waiting: {{reason: PodInitializing}}}}}}]}}"
        );
        starting(&status, expected);
    }
}

#[test]
fn a_failed_container_overrules_the_pods_reason() {
    starting("{phase: Failed, reason: Evicted}", "failed/Evicted/false");
    starting(
        "{phase: Failed, reason: Evicted, apps: [{name: main,
            state: {terminated: {exitCode: 137, reason: ContainerStatusUnknown}}}]}",
        "failed/ContainerStatusUnknown/false",
    );
}

#[test]
fn only_the_main_container_may_not_exit_0() {
    let pod = pod("{phase: Running, apps: [
        {name: a, state: {terminated: {exitCode: 0}}}, {name: b, state: {running: {}}}]}");
    assert_eq!(Startup::of(&Owner::new("a"), [&pod]).message, "Container a exited with code 0");
    assert_eq!(Startup::of(&Owner::new("b"), [&pod]).stage, Stage::Booting);
    assert_eq!(Startup::of(&Owner::new("neither"), [&pod]).stage, Stage::Preparing);
}

#[test]
fn a_lone_pods_main_container_is_kubectls_default() {
    let mut pod = pod("{phase: Pending, apps: [{name: a}, {name: b, state: {running: {}}}]}");
    assert_eq!(Startup::of_pod(&pod).stage, Stage::Preparing);
    pod.metadata.annotations =
        Some([("kubectl.kubernetes.io/default-container".into(), "b".into())].into());
    assert_eq!(Startup::of_pod(&pod).stage, Stage::Booting);
}
