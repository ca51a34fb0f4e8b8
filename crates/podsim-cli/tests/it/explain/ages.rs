//! The time from which the ages in a dump count.

use serde_json::{Value, json};

use crate::command::{Said, podsim_reading, repository};

const CREATED: &str = "2020-03-01T09:30:00Z";
const LATER: &str = "2020-03-01T09:50:00Z";

fn explain(others: &[Value], args: &[&str]) -> Said {
    let pod = json!({
        "kind": "Pod", "metadata": {"name": "web", "creationTimestamp": CREATED},
        "spec": {"nodeName": "n"}, "status": {"phase": "Pending"},
    });
    let dump = json!([&[pod], others].concat()).to_string();
    podsim_reading(&dump, &repository(), &[&["explain", "-"], args].concat())
}

fn first_pod(others: &[Value], args: &[&str]) -> Value {
    let said = explain(others, &[args, &["-o", "json"]].concat());
    serde_json::from_str::<Value>(&said.stdout).unwrap_or_else(|_| panic!("{said:?}"))[0].take()
}

#[test]
fn a_pod_that_is_the_newest_thing_in_a_dump_is_not_called_stuck_nor_cleared() {
    let said = explain(&[], &[]);
    assert!(said.stdout.starts_with(&format!("Ages count from {CREATED}, the newest")), "{said:?}");
    assert!(said.stdout.contains("cannot show how long this has lasted"), "{said:?}");
    let pod = first_pod(&[], &[]);
    assert_eq!(pod["diagnosis"]["cause"], "Starting");
    assert_eq!(pod["changesWithTime"], true);
}

#[test]
fn a_given_time_overrides_that_of_the_dump() {
    for now in [LATER, "now"] {
        let pod = first_pod(&[], &["--now", now]);
        assert_eq!(pod["diagnosis"]["cause"], "StartStalled");
        assert_eq!(pod["agesFrom"]["source"], "option");
        assert_eq!(pod["changesWithTime"], false);
    }
}

#[test]
fn whatever_has_happened_dates_a_dump() {
    let conditions = json!([{"type": "Ready", "status": "True", "lastHeartbeatTime": LATER}]);
    let deleted =
        json!({"deletionTimestamp": "2020-03-01T10:50:00Z", "deletionGracePeriodSeconds": 3600});
    for witness in [
        json!({"kind": "Node", "status": {"conditions": conditions}}),
        json!({"kind": "Event", "series": {"lastObservedTime": LATER}}),
        json!({"kind": "Pod", "metadata": deleted}),
        json!({"kind": "Service", "metadata": {"managedFields": [{"time": LATER}]}}),
        json!({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "spec": {"renewTime": LATER}}),
    ] {
        let pod = first_pod(std::slice::from_ref(&witness), &[]);
        assert_eq!(pod["agesFrom"], json!({"time": LATER, "source": "dump"}), "{witness}");
        assert_eq!(pod["diagnosis"]["cause"], "StartStalled");
        assert_eq!(pod["changesWithTime"], false);
    }
}

#[test]
fn what_may_lie_in_the_future_does_not_date_a_dump() {
    let wrong_clock = json!({"kind": "Event", "lastTimestamp": "2999-01-01T00:00:00Z"});
    let others = [
        json!({"kind": "Pod", "metadata": {"deletionTimestamp": LATER}}),
        json!({"kind": "ConfigMap", "metadata": {"annotations": {"startTime": LATER}}, "data": {"startTime": LATER}}),
        json!({"apiVersion": "shop.example/v1", "kind": "Sale", "status": {"startTime": LATER}}),
        wrong_clock,
    ];
    assert_eq!(first_pod(&others, &[])["agesFrom"]["time"], CREATED);
    assert!(
        explain(&others, &[]).stderr.contains("2999-01-01T00:00:00Z that are ahead of the clock")
    );
}
