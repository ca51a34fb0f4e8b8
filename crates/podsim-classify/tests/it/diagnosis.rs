//! The diagnosis, on the cases under `cases/`.
//!
//! A case gives a situation (see [`Situation::from_case`]) and what it `is`: state, cause, fault,
//! retry, the container, `?` if it is inferred, and the other causes, each after a `+`.

use std::time::Duration;

use podsim_classify::{Cause, Confidence, Context, Diagnosis, Thresholds};
use serde_json::json;

use crate::fixture::{NOW, Situation, parse, pod};

fn outline(Diagnosis { state, finding, also, .. }: &Diagnosis) -> String {
    let mut words = vec![format!("{state} {} {} {}", finding.cause, finding.fault, finding.retry)];
    words.extend(finding.container.iter().map(|container| container.name.clone()));
    words.extend((finding.confidence == Confidence::Inferred).then(|| "?".to_owned()));
    words.extend(also.iter().map(|other| format!("+{}", other.cause)));
    words.join(" ")
}

fn check(cases: &str) {
    let mut wrong = Vec::new();
    for (name, case) in parse(cases).as_object().unwrap() {
        let situation = Situation::from_case(case);
        let diagnosis = situation.diagnose();
        situation.check_evidence(&diagnosis);
        if outline(&diagnosis) != case["is"] {
            wrong.push(format!("{name}: expected {}, got {:?}", case["is"], outline(&diagnosis)));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn pods_that_the_cluster_removes() {
    check(include_str!("cases/removal.yaml"));
}

#[test]
fn containers_that_fail() {
    check(include_str!("cases/containers.yaml"));
}

#[test]
fn pods_on_their_way() {
    check(include_str!("cases/progress.yaml"));
}

#[test]
fn pods_that_wait_for_a_node() {
    check(include_str!("cases/scheduling.yaml"));
}

#[test]
fn thresholds_can_be_changed() {
    let pending = pod("{phase: Pending}");
    let mut thresholds = Thresholds::default();
    for (seconds, cause) in [(30, Cause::Starting), (29, Cause::StartStalled)] {
        thresholds.start_slack = Duration::from_secs(seconds);
        let context = Context::at(NOW).thresholds(thresholds);
        assert_eq!(Diagnosis::of(&pending, &context).finding.cause, cause);
    }
}

#[test]
fn the_first_finding_stands_beside_the_state_in_json() {
    let pod = pod("{phase: Failed, init: [{name: set-up, state: {terminated: {exitCode: 3}}}]}");
    let diagnosis = Diagnosis::of(&pod, &Context::at(NOW));
    let expected = json!({
        "state": "failed", "cause": "InitFailed", "fault": "workload", "retry": "unknown",
        "container": {"name": "set-up", "role": "init"},
        "confidence": "certain",
        "summary": "Init container set-up exited with code 3.",
        "evidence": [{
            "source": "pod",
            "path": r#".status.initContainerStatuses[?(@.name=="set-up")].state.terminated.exitCode"#,
            "value": 3,
        }],
        "also": [],
    });
    assert_eq!(json!(diagnosis), expected);
    assert_eq!(serde_json::from_value::<Diagnosis>(expected).unwrap(), diagnosis);
}
