//! The verdict on a pod that does not start.

use k8s_openapi::{
    api::core::v1::{Event, Pod},
    jiff::Timestamp,
};
use podsim_report::{PendingChecks, Verdict};
use proptest::{collection::vec, prelude::*, sample::select};
use serde_json::{Value, from_value, json};

use super::{Coverage, ensure, holds};

#[derive(Debug)]
struct Case {
    pod: Pod,
    events: Vec<Event>,
    shuffled: Vec<Event>,
}

fn at(second: i64) -> Timestamp {
    Timestamp::from_second(1_800_000_000 + second).unwrap()
}

fn any_time() -> impl Strategy<Value = Timestamp> {
    select(&[0, 1, 1, 20, 200, 1700][..]).prop_map(at)
}

fn any_state() -> impl Strategy<Value = Value> {
    let reasons = &["ContainerCreating", "ErrImagePull", "ImagePullBackOff", "InvalidImageName"];
    prop_oneof![
        4 => select(&reasons[..]).prop_map(|reason| json!({"waiting": {"reason": reason}})),
        1 => any_time().prop_map(|time| json!({"running": {"startedAt": time}})),
        1 => (0..2, any_time()).prop_map(|(code, time)| {
            json!({"terminated": {"exitCode": code, "startedAt": time, "finishedAt": time}})
        }),
    ]
}

fn any_event() -> impl Strategy<Value = Event> {
    let what = select(
        &[
            ("Warning", "Failed", "Failed to pull image x: failed to pull and unpack image x"),
            ("Warning", "FailedMount", "no such volume"),
            ("Warning", "FailedScheduling", "0/1 nodes are available"),
            ("Normal", "Scheduled", "assigned"),
            ("Normal", "Pulling", "Pulling image x"),
        ][..],
    );
    let part = select(&["", "spec.containers{main}"][..]);
    (what, part, any_time()).prop_map(|((kind, reason, message), part, time)| {
        let about = json!({"kind": "Pod", "uid": "p", "fieldPath": part});
        let event = json!({"metadata": {}, "involvedObject": about, "type": kind,
            "reason": reason, "message": message, "lastTimestamp": time});
        from_value(event).unwrap()
    })
}

fn any_case() -> impl Strategy<Value = Case> {
    let phase = select(&["Pending", "Pending", "Pending", "Unknown", "Running"][..]);
    let states = (vec(any_state(), 0..2), vec(any_state(), 0..2));
    let events = vec(any_event(), 0..5);
    let events = events.prop_flat_map(|all| (Just(all.clone()), Just(all).prop_shuffle()));
    (phase, any::<bool>(), any_time(), states, events).prop_map(
        |(phase, is_bound, changed, (init, app), (events, shuffled))| {
            let named = |name: &str, states: Vec<Value>| -> Value {
                states.into_iter().map(|state| json!({"name": name, "state": state})).collect()
            };
            let pod = json!({
                "metadata": {"uid": "p", "creationTimestamp": at(0)},
                "spec": {"nodeName": is_bound.then_some("n")},
                "status": {
                    "phase": phase,
                    "conditions": [{"type": "Flap", "status": "True", "lastTransitionTime": changed}],
                    "initContainerStatuses": named("setup", init),
                    "containerStatuses": named("main", app),
                },
            });
            Case { pod: from_value(pod).unwrap(), events, shuffled }
        },
    )
}

fn judge(checks: &PendingChecks, case: &Case, coverage: &mut Coverage) -> super::Verdict {
    let phase = podsim_kube::pod::phase(&case.pod);
    let mut before = Verdict::Wait;
    for second in [0, 30, 95, 200, 310, 520, 910, 1200, 1800, 2000, 3000] {
        let verdict = checks.verdict(&case.pod, &case.events, at(second));
        let other = checks.verdict(&case.pod, &case.shuffled, at(second));
        ensure!(verdict == other, "at {second}s the order of the Events matters");
        let has_relented = before != Verdict::Wait && verdict == Verdict::Wait;
        ensure!(!has_relented, "at {second}s it is back from {before:?} to Wait");
        let is_overdue =
            (phase == "Pending" && second >= 1800) || (phase == "Unknown" && second >= 2000);
        ensure!(!is_overdue || verdict != Verdict::Wait, "at {second}s it still waits");
        ensure!(phase != "Running" || verdict == Verdict::Wait, "it gives up on a running pod");
        if verdict != before {
            coverage.note(&format!("{before:?} turns to {verdict:?}"));
        }
        before = verdict;
    }
    Ok(())
}

#[test]
fn a_verdict_comes_in_time_and_never_turns_back_to_waiting() {
    let checks = PendingChecks::default();
    let expected = ["Wait turns to Retry", "Wait turns to Fail"];
    holds(any_case(), |case, coverage| judge(&checks, case, coverage), &expected);
}
