//! Nodes without kubelets, which the tests keep alive by posting their status.

use podsim_apiserver::ResourceId;
use serde_json::{Value, json};

use crate::{BuiltIn, frame::time, harness::Harness};

const NODES: ResourceId = ResourceId::NODES;
const PODS: ResourceId = ResourceId::PODS;

fn cluster(nodes: &[&str]) -> Harness {
    let harness = Harness::only(&[
        BuiltIn::NodeLifecycle,
        BuiltIn::TaintEviction,
        BuiltIn::PodGarbageCollector,
    ]);
    for name in nodes {
        harness.create(json!({"kind": "Node", "metadata": {"name": name}}));
        post(&harness, name, "True");
    }
    harness
}

fn post(harness: &Harness, node: &str, ready: &str) {
    let ready = json!({"type": "Ready", "status": ready, "lastHeartbeatTime": time::stamp(harness.clock.now())});
    harness.patch_status(&NODES, node, json!({"conditions": [ready]}));
}

fn pod(harness: &Harness, name: &str, node: &str, tolerations: Value) {
    let spec = json!({"nodeName": node, "tolerations": tolerations, "containers": [{"name": "c", "image": "i"}]});
    harness.create(json!({"kind": "Pod", "metadata": {"name": name}, "spec": spec}));
}

/// For each node, whether it is tainted for eviction.
fn evicting(harness: &Harness) -> Vec<bool> {
    let evicts = |taints: &Value| {
        taints.as_array().into_iter().flatten().any(|it| it["effect"] == "NoExecute")
    };
    harness.column(&NODES, "/spec/taints").iter().map(evicts).collect()
}

fn is_terminating(harness: &Harness, pod: &str) -> bool {
    harness.server.get(&PODS, "default", pod).unwrap().meta.is_terminating()
}

#[tokio::test(start_paused = true)]
async fn a_node_that_never_posts_gets_longer_than_one_that_stops() {
    let harness = cluster(&["posted"]);
    harness.create(json!({"kind": "Node", "metadata": {"name": "silent"}}));
    let reasons = || harness.column(&NODES, "/status/conditions/0/reason");
    harness.pass(49).await;
    assert_eq!(reasons(), [Value::Null, Value::Null]);
    harness.pass(2).await;
    assert_eq!(reasons(), [json!("NodeStatusUnknown"), Value::Null]);
    harness.pass(10).await;
    assert_eq!(reasons(), ["NodeStatusUnknown", "NodeStatusNeverUpdated"]);
}

#[tokio::test(start_paused = true)]
async fn nodes_are_tainted_ten_seconds_apart_and_not_at_all_when_all_are_down() {
    let harness = cluster(&["a", "b", "c"]);
    post(&harness, "a", "False");
    post(&harness, "b", "False");
    assert_eq!(evicting(&harness), [true, false, false]);
    harness.pass(10).await;
    assert_eq!(evicting(&harness), [true, true, false]);
    post(&harness, "c", "False");
    assert_eq!(evicting(&harness), [false; 3]);
}

#[tokio::test(start_paused = true)]
async fn eviction_stops_in_a_small_zone_that_is_mostly_down() {
    let harness = cluster(&["a", "b", "c", "d"]);
    ["a", "b", "c"].iter().for_each(|node| post(&harness, node, "False"));
    harness.pass(40).await;
    assert_eq!(evicting(&harness), [true, false, false, false]);
    post(&harness, "c", "True");
    assert_eq!(evicting(&harness), [true, true, false, false]);
}

#[tokio::test(start_paused = true)]
async fn lifting_a_taint_starts_the_toleration_afresh() {
    let harness = cluster(&["a"]);
    pod(
        &harness,
        "web",
        "a",
        json!([{"operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 20}]),
    );
    let taint = |taints: Value| harness.patch(&NODES, "a", json!({"spec": {"taints": taints}}));
    taint(json!([{"key": "k", "effect": "NoExecute"}]));
    harness.pass(15).await;
    taint(Value::Null);
    taint(json!([{"key": "k", "effect": "NoExecute"}]));
    harness.pass(19).await;
    assert!(!is_terminating(&harness, "web"));
    harness.pass(1).await;
    assert!(is_terminating(&harness, "web"));
}

#[tokio::test(start_paused = true)]
async fn pods_outlast_a_missing_node_only_if_it_turns_up_in_time() {
    let harness = cluster(&[]);
    pod(&harness, "kept", "late", json!([]));
    pod(&harness, "lost", "never", json!([]));
    harness.pass(35).await;
    harness.create(json!({"kind": "Node", "metadata": {"name": "late"}}));
    harness.pass(45).await;
    assert_eq!(harness.column(&PODS, "/metadata/name"), ["kept"]);
}
