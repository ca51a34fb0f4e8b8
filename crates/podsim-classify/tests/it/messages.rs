//! The advice for each message, on the tables under `messages/`.
//!
//! A table maps what a pod is told (cause, fault and retry) to the messages that must lead there.
//! Their wording follows the sources of the kubelet, the scheduler, containerd, CRI-O, runc and
//! crun, and the answers are model-labelled.

use serde_json::{Value, json};

use crate::fixture::{Situation, parse};

/// Each of `places` puts a message into a case of the form that [`Situation::from_case`] takes.
fn check(table: &str, places: &[fn(&Value) -> Value]) {
    let mut wrong = Vec::new();
    for (expected, messages) in parse(table).as_object().unwrap() {
        for message in messages.as_array().unwrap() {
            for place in places {
                let situation = Situation::from_case(&place(message));
                let diagnosis = situation.diagnose();
                situation.check_evidence(&diagnosis);
                let finding = diagnosis.finding;
                let got = format!("{} {} {}", finding.cause, finding.fault, finding.retry);
                if got != *expected {
                    wrong.push(format!("{message}: expected {expected}, got {got}"));
                }
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

fn waiting(reason: &str, message: &Value) -> Value {
    let state = json!({"waiting": {"reason": reason, "message": message}});
    let container = json!({"name": "app", "resources": {"limits": {"memory": "2Mi"}}});
    json!({"pod": {
        "spec": {"containers": [container]},
        "phase": "Pending",
        "apps": [{"name": "app", "state": state}],
    }})
}

fn with_event(mut case: Value, reason: &str, message: &Value) -> Value {
    case["events"] = json!([{"reason": reason, "message": message, "container": "app"}]);
    case
}

fn after(start: &str, message: &Value) -> Value {
    json!(format!("{start}{}", message.as_str().unwrap()))
}

#[test]
fn a_failed_pull_gets_the_same_advice_during_its_back_off() {
    check(
        include_str!("messages/pull.yaml"),
        &[
            |message| waiting("ErrImagePull", message),
            |message| {
                let start = r#"Back-off pulling image "r/a:1": ErrImagePull: "#;
                waiting("ImagePullBackOff", &after(start, message))
            },
            |message| {
                let case = waiting("ImagePullBackOff", &json!(r#"Back-off pulling image "r/a:1""#));
                with_event(case, "Failed", &after(r#"Failed to pull image "r/a:1": "#, message))
            },
        ],
    );
}

#[test]
fn a_config_error_is_the_specs_fault_only_where_the_kubelet_says_so() {
    check(
        include_str!("messages/config.yaml"),
        &[|message| waiting("CreateContainerConfigError", message)],
    );
}

#[test]
fn a_failed_start_gets_the_same_advice_in_each_state() {
    check(
        include_str!("messages/start.yaml"),
        &[
            |message| waiting("CreateContainerError", message),
            |message| waiting("RunContainerError", message),
            |message| {
                let mut case = waiting("CrashLoopBackOff", &Value::Null);
                let exit = json!({"exitCode": 128, "reason": "StartError", "message": message});
                case["pod"]["apps"][0]["lastState"] = json!({"terminated": exit});
                case
            },
        ],
    );
}

#[test]
fn a_failed_sandbox_is_not_always_the_nodes_fault() {
    check(
        include_str!("messages/sandbox.yaml"),
        &[|message| {
            let message = after("Failed to create pod sandbox: ", message);
            let case = waiting("ContainerCreating", &Value::Null);
            with_event(case, "FailedCreatePodSandBox", &message)
        }],
    );
}

#[test]
fn a_failed_mount_is_put_down_to_what_is_missing() {
    check(
        include_str!("messages/volume.yaml"),
        &[|message| with_event(waiting("ContainerCreating", &Value::Null), "FailedMount", message)],
    );
}

#[test]
fn the_schedulers_most_hopeful_reason_decides() {
    check(
        include_str!("messages/scheduler.yaml"),
        &[|reasons| {
            let message = format!(
                "0/3 nodes are available: {}. no new claims to deallocate, preemption: 0/3 nodes \
                 are available: 3 Preemption is not helpful for scheduling.",
                reasons.as_str().unwrap(),
            );
            let condition = json!({"type": "PodScheduled", "status": "False", "message": message});
            json!({"pod": {"phase": "Pending", "conditions": [condition]}})
        }],
    );
}

#[test]
fn each_rejection_by_the_kubelet_has_its_advice() {
    check(
        include_str!("messages/rejection.yaml"),
        &[|line| {
            let (reason, why) = line.as_str().unwrap().split_once(' ').unwrap();
            let message = format!("Pod was rejected: {why}");
            json!({"pod": {"phase": "Failed", "reason": reason, "message": message}})
        }],
    );
}

#[test]
fn a_stop_by_the_kubelet_has_one_cause_whatever_the_exit_code() {
    fn stopped(phase: &str, code: i32, message: &Value) -> Value {
        let condition = json!({
            "type": "DisruptionTarget", "status": "True", "reason": "TerminationByKubelet",
            "message": message,
        });
        let apps = json!([{"name": "app", "state": {"terminated": {"exitCode": code}}}]);
        json!({"pod": {"phase": phase, "conditions": [condition], "apps": apps}})
    }
    check(
        include_str!("messages/termination.yaml"),
        &[|message| stopped("Succeeded", 0, message), |message| stopped("Failed", 143, message)],
    );
}
