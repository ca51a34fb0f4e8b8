//! Plans for pools that are written out by hand.

use serde_json::{Value, from_value, json};

use super::*;
use crate::model::keys;

/// Its buffer is 1 to 3 and its size 1 to 5. Each pod is Ready, and has its name and annotations.
fn snapshot(pods: &[(&str, Value)], is_current: bool, sandboxes: &[Value]) -> Snapshot {
    let pool = json!({
        "metadata": {"name": "pool", "uid": "pool-uid"},
        "spec": {
            "capacitySpec": {"bufferMin": 1, "bufferMax": 3, "poolMin": 1, "poolMax": 5},
            "template": {"spec": {"containers": [{"name": "main"}]}},
        },
    });
    let pool = Pool::read(from_value(pool).unwrap());
    let pod = |(name, annotations): &(&str, Value)| {
        let mut pod = pool.new_pod(name);
        pod["metadata"]["annotations"] = annotations.clone();
        if !is_current {
            pod["metadata"]["labels"][keys::REVISION] = json!("old");
        }
        pod["status"] =
            json!({"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]});
        ((*name).to_owned(), Arc::new(PoolPod::read(&from_value(pod).unwrap())))
    };
    let sandbox = |sandbox: &Value| {
        let sandbox = Sandbox::read(&from_value(sandbox.clone()).unwrap());
        (sandbox.id.name.clone(), Arc::new(sandbox))
    };
    Snapshot {
        pods: pods.iter().map(pod).collect(),
        sandboxes: sandboxes.iter().map(sandbox).collect(),
        pool: Arc::new(pool),
        listed_at: Some("1".into()),
        reread: BTreeSet::from(["a".to_owned()]),
        in_doubt: Vec::new(),
        ready_deadline: Duration::MAX,
    }
}

fn idle(count: usize) -> Vec<(&'static str, Value)> {
    ["p1", "p2", "p3", "p4", "p5"][..count].iter().map(|name| (*name, json!({}))).collect()
}

fn sandbox(replicas: usize, annotations: Value) -> Value {
    json!({
        "metadata": {"name": "a", "uid": "a-uid", "annotations": annotations},
        "spec": {"poolRef": "pool", "replicas": replicas},
    })
}

fn claimed() -> Value {
    json!({(keys::CLAIM): r#"{"stage":"Lent","sandbox":"a","uid":"a-uid","lease":"1"}"#})
}

fn actions(snapshot: &Snapshot) -> Vec<String> {
    let names = |pods: &[Arc<PoolPod>]| {
        pods.iter().map(|pod| pod.id.name.as_str()).collect::<Vec<_>>().join(" ")
    };
    let describe = |action: &Action| match action {
        Action::Create(_) => "create".to_owned(),
        Action::Delete(pod, cause) => format!("delete {} {cause:?}", pod.id.name),
        Action::Grant(_, pods) => format!("grant {}", names(pods)),
        Action::Abandon(_, pods) => format!("abandon {}", names(pods)),
        Action::Adopt(_, pod) => format!("adopt {}", pod.id.name),
        other => format!("{other:?}"),
    };
    Plan::of(snapshot, Timestamp::UNIX_EPOCH).actions.iter().map(describe).collect()
}

#[test]
fn the_buffer_is_brought_into_its_band_at_the_pace_allowed() {
    assert_eq!(actions(&snapshot(&[], true, &[])), ["create"]);
    assert_eq!(actions(&snapshot(&idle(1), true, &[])), [""; 0]);
    assert_eq!(
        actions(&snapshot(&idle(1), true, &[sandbox(3, json!({}))])),
        ["grant p1", "create", "create"]
    );
    assert_eq!(
        actions(&snapshot(&idle(5), true, &[])),
        ["delete p1 Surplus", "delete p2 Surplus", "delete p3 Surplus"]
    );
    assert_eq!(actions(&snapshot(&idle(3), false, &[])), ["create", "delete p1 Outdated"]);
}

#[test]
fn a_create_in_doubt_is_repeated_unless_its_pod_has_been_seen() {
    let list = r#"{"pods":["p2"]}"#;
    let had = sandbox(1, json!({(keys::GRANTED): list, (keys::RELEASED): list}));
    let mut pool = snapshot(&idle(1), false, &[had]);
    pool.in_doubt = ["p1", "p2", "p3", "p4"].map(String::from).into();
    let plan = Plan::of(&pool, Timestamp::UNIX_EPOCH);
    let is_repeat = |it: &Action| matches!(it, Action::Create(name) if name == "p3");
    assert!(plan.actions.iter().any(is_repeat), "{plan:?}");
    assert_eq!(actions(&pool), ["create", "delete p1 Outdated"]);
}

#[test]
fn a_claim_that_its_sandbox_does_not_list_is_completed_or_abandoned() {
    let pods = [("p1", json!({})), ("p2", claimed())];
    assert_eq!(actions(&snapshot(&pods, true, &[sandbox(1, json!({}))])), ["grant p2"]);
    assert_eq!(actions(&snapshot(&pods, true, &[sandbox(0, json!({}))])), ["abandon p2"]);
    assert_eq!(actions(&snapshot(&pods, true, &[])), ["abandon p2"]);
}

#[test]
fn what_no_precondition_guards_waits_for_a_fresh_read() {
    let mut stale = snapshot(&[("p1", claimed())], true, &[]);
    stale.listed_at = None;
    stale.reread.clear();
    let plan = Plan::of(&stale, Timestamp::UNIX_EPOCH);
    assert!(plan.actions.is_empty() && plan.wants_pods);
    assert_eq!(plan.wants_sandboxes, BTreeSet::from(["a".to_owned()]));
}

#[test]
fn a_pod_that_a_malformed_list_seems_to_name_is_not_free() {
    let broken = sandbox(2, json!({(keys::GRANTED): r#"{"pods":["p1""#}));
    assert_eq!(actions(&snapshot(&idle(2), true, &[broken])), ["adopt p1"]);
}

#[test]
fn a_malformed_sandbox_pins_no_pod_that_it_is_known_not_to_have() {
    let pods = [("p1", json!({})), ("p2", claimed())];
    let broken = |key: &str| actions(&snapshot(&pods, true, &[sandbox(1, json!({key: "{"}))]));
    assert_eq!(broken(keys::GIVEN_BACK), ["abandon p2"]);
    assert_eq!(broken(keys::GRANTED), [""; 0]);
}

#[test]
fn a_pod_that_the_only_waiting_sandbox_has_had_makes_way() {
    let list = r#"{"pods":["p1"]}"#;
    let again = sandbox(2, json!({(keys::GRANTED): list, (keys::RELEASED): list}));
    assert_eq!(actions(&snapshot(&idle(1), true, &[again])), ["create", "delete p1 Spent"]);
}
