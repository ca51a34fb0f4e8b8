//! The cells for pods of each shape.

use serde_json::{Value, json};

use super::*;

fn container(name: &str, state: Value) -> Value {
    json!({"name": name, "state": state})
}

fn ready(name: &str) -> Value {
    json!({"name": name, "ready": true, "started": true, "state": {"running": {}}})
}

fn exited(name: &str, reason: &str, code: i32) -> Value {
    container(name, json!({"terminated": {"reason": reason, "exitCode": code}}))
}

fn waiting(name: &str, reason: &str) -> Value {
    container(name, json!({"waiting": {"reason": reason}}))
}

fn restarted(mut status: Value, times: i32, at: &str) -> Value {
    status["restartCount"] = json!(times);
    status["lastState"] = json!({"terminated": {"finishedAt": format!("2026-01-01T{at}Z")}});
    status
}

/// A pod whose spec mirrors the statuses; an init container named `sidecar…` is one.
fn pod(phase: &str, init: &[Value], apps: &[Value], holding: &[&str]) -> Pod {
    let spec = |status: &Value| {
        let is_sidecar = status["name"].as_str().unwrap().starts_with("sidecar");
        json!({"name": status["name"], "restartPolicy": is_sidecar.then_some("Always")})
    };
    let conditions: Vec<_> = holding.iter().map(|c| json!({"type": c, "status": "True"})).collect();
    serde_json::from_value(json!({
        "spec": {
            "initContainers": init.iter().map(spec).collect::<Value>(),
            "containers": apps.iter().map(spec).collect::<Value>(),
        },
        "status": {
            "phase": phase,
            "conditions": conditions,
            "initContainerStatuses": init,
            "containerStatuses": apps,
        },
    }))
    .unwrap()
}

fn row_in(version: ServerVersion, pod: &Pod) -> String {
    let cells = Columns::for_version(pod, "2026-01-01T12:00:00Z".parse().unwrap(), version);
    format!("{} {} {}", cells.ready, cells.status, cells.restarts)
}

fn row(pod: &Pod) -> String {
    row_in(ServerVersion::V1_34, pod)
}

#[test]
fn the_init_container_that_blocks_is_shown() {
    for (state, expected) in [
        (json!({"running": {}}), "0/1 Init:1/2 0"),
        (json!({"waiting": {"reason": "PodInitializing"}}), "0/1 Init:1/2 0"),
        (json!({"waiting": {"reason": "ErrImagePull"}}), "0/1 Init:ErrImagePull 0"),
        (json!({"terminated": {"exitCode": 3}}), "0/1 Init:ExitCode:3 0"),
        (json!({"terminated": {"exitCode": 137, "signal": 9}}), "0/1 Init:Signal:9 0"),
    ] {
        let init = [exited("first", "Completed", 0), container("second", state)];
        assert_eq!(
            row(&pod("Pending", &init, &[waiting("app", "PodInitializing")], &[])),
            expected
        );
    }
}

#[test]
fn restarts_of_finished_init_containers_are_dropped() {
    let init = [restarted(exited("init", "Completed", 0), 3, "11:00:00")];
    assert_eq!(row(&pod("Running", &init, &[ready("app")], &["Ready"])), "1/1 Running 0");
}

#[test]
fn restarts_are_summed_and_aged_from_the_latest_exit() {
    let apps = [
        restarted(container("a", json!({"running": {}})), 2, "11:57:55"),
        restarted(ready("b"), i32::MAX, "11:00:00"),
    ];
    assert_eq!(row(&pod("Running", &[], &apps, &[])), "1/2 Running 2147483649 (2m5s ago)");
}

#[test]
fn a_completed_container_hides_a_failed_one_before_1_35() {
    let apps =
        [exited("a", "Completed", 0), exited("b", "Error", 1), exited("c", "OOMKilled", 137)];
    let failed = pod("Failed", &[], &apps, &[]);
    assert_eq!(row(&failed), "0/3 Completed 0");
    assert_eq!(row_in(ServerVersion::V1_35, &failed), "0/3 Error 0");
}

#[test]
fn a_completed_container_does_not_hide_a_running_one() {
    let apps = [exited("a", "Completed", 0), ready("b")];
    assert_eq!(row(&pod("Running", &[], &apps, &[])), "1/2 NotReady 0");
    assert_eq!(row(&pod("Running", &[], &apps, &["Ready"])), "1/2 Running 0");
}

#[test]
fn a_crashed_sidecar_shows_as_init_and_hides_the_next() {
    let crashed = restarted(waiting("sidecar", "CrashLoopBackOff"), 4, "11:59:30");
    let init = [crashed, ready("sidecar-2")];
    let apps = [ready("app")];
    assert_eq!(
        row(&pod("Running", &init[..1], &apps, &["Initialized"])),
        "1/2 Init:CrashLoopBackOff 4 (30s ago)"
    );
    assert!(row(&pod("Running", &init, &apps, &["Initialized"])).starts_with("1/3 "));
}

#[test]
fn terminating_shows_until_the_phase_is_final() {
    let deleted = |mut pod: Pod, reason: &str| {
        pod.metadata.deletion_timestamp = Some(Timestamp::UNIX_EPOCH.into());
        pod.status.as_mut().unwrap().reason = Some(reason.to_owned());
        row(&pod)
    };
    let running = pod("Running", &[], &[ready("app")], &[]);
    assert_eq!(deleted(running.clone(), ""), "1/1 Terminating 0");
    assert_eq!(deleted(running, "NodeLost"), "1/1 Unknown 0");
    let done = pod("Succeeded", &[], &[exited("app", "Completed", 0)], &[]);
    assert_eq!(deleted(done, ""), "0/1 Completed 0");
}

#[test]
fn a_scheduling_gate_outranks_the_reason() {
    let gated = json!({"status": {
        "reason": "Other",
        "conditions": [{"type": "PodScheduled", "status": "True", "reason": "SchedulingGated"}],
    }});
    assert_eq!(row(&serde_json::from_value(gated).unwrap()), "0/0 SchedulingGated 0");
}
