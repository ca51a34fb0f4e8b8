//! Each checker on a wrong history, and on the allowed history that looks most like it.

use podsim_apiserver::{DeleteOptions, Patch, ResourceId, Subresource};
use serde_json::{Value, json};

use super::{Invariant, KUBELET, owners};
use crate::{BuiltIn, harness::Harness, scheduler};

const PODS: ResourceId = ResourceId::PODS;

fn pod(harness: &Harness, name: &str) {
    let container = json!({"name": "c", "image": "i", "resources": {"requests": {"cpu": "1"}}});
    harness.create(
        json!({"kind": "Pod", "metadata": {"name": name}, "spec": {"containers": [container]}}),
    );
}

/// Writes a pod's status as someone else, and leaves the cluster no time to react.
fn report(harness: &Harness, writer: &str, pod: &str, status: Value) {
    let (patch, through) = (Patch::Merge(json!({"status": status})), Some(Subresource::Status));
    harness.server.writer(writer).patch(&PODS, "default", pod, through, patch).poll_once().unwrap();
}

fn running(restarts: i32) -> Value {
    let state = json!({"running": {}});
    let status = json!({"name": "c", "image": "i", "imageID": "", "ready": true, "restartCount": restarts, "state": state});
    json!({"phase": "Running", "containerStatuses": [status], "conditions": [{"type": "Ready", "status": "True"}]})
}

fn broken(harness: &Harness) -> Vec<Invariant> {
    harness.cluster.violations().iter().map(|violation| violation.invariant).collect()
}

#[tokio::test(start_paused = true)]
async fn a_name_may_be_used_again_but_a_finished_pod_may_not() {
    let harness = Harness::only(&[]);
    pod(&harness, "job");
    report(&harness, KUBELET, "job", json!({"phase": "Failed"}));
    harness.delete(&PODS, "job");
    pod(&harness, "job");
    report(&harness, KUBELET, "job", json!({"phase": "Succeeded"}));
    assert_eq!(broken(&harness), []);
    report(&harness, KUBELET, "job", json!({"phase": "Running"}));
    assert_eq!(broken(&harness)[0], Invariant::FinalPhase);
    assert_eq!(
        harness.cluster.violations()[0].message,
        "kubelet moved pod default/job from Succeeded to Running"
    );
}

#[tokio::test(start_paused = true)]
async fn a_kubelet_may_correct_a_forged_restart_count_but_not_its_own() {
    let harness = Harness::only(&[]);
    pod(&harness, "web");
    report(&harness, "user", "web", running(9));
    report(&harness, KUBELET, "web", running(2));
    assert_eq!(broken(&harness), []);
    report(&harness, KUBELET, "web", running(1));
    assert_eq!(broken(&harness), [Invariant::RestartCount]);
}

#[tokio::test(start_paused = true)]
async fn anyone_but_the_scheduler_may_bind_to_a_full_node_and_no_kubelet_may_run_that_pod() {
    let harness = Harness::only(&[]);
    let status = json!({"allocatable": {"cpu": "1", "pods": "9"}});
    harness.create(json!({"kind": "Node", "metadata": {"name": "a"}, "status": status}));
    let bind = |writer: &str, name: &str| {
        pod(&harness, name);
        let pod = harness.server.get(&PODS, "default", name).unwrap();
        harness.server.writer(writer).bind(&pod.meta, "a").poll_once().unwrap();
    };
    bind(scheduler::WRITER, "first");
    report(&harness, KUBELET, "first", running(0));
    bind("user", "by-hand");
    assert_eq!(broken(&harness), []);
    report(&harness, KUBELET, "by-hand", running(0));
    bind(scheduler::WRITER, "third");
    assert_eq!(broken(&harness), [Invariant::NodeCapacity; 2]);
}

fn three_pods_of_which_two_must_stay() -> Harness {
    let harness = Harness::only(&[BuiltIn::Disruption]);
    for name in ["a", "b", "c"] {
        pod(&harness, name);
        report(&harness, KUBELET, name, running(0));
    }
    let spec = json!({"minAvailable": 2, "selector": {}});
    harness
        .create(json!({"kind": "PodDisruptionBudget", "metadata": {"name": "all"}, "spec": spec}));
    harness
}

#[tokio::test(start_paused = true)]
async fn an_eviction_on_an_inflated_allowance_is_caught() {
    let harness = three_pods_of_which_two_must_stay();
    harness.writer.evict("default", "a").await.unwrap();
    assert_eq!(broken(&harness), []);
    let (patch, through) =
        (Patch::Merge(json!({"status": {"disruptionsAllowed": 1}})), Some(Subresource::Status));
    harness
        .writer
        .patch(&ResourceId::POD_DISRUPTION_BUDGETS, "default", "all", through, patch)
        .await
        .unwrap();
    harness.writer.evict("default", "b").await.unwrap();
    assert_eq!(broken(&harness), [Invariant::DisruptionBudget]);
}

#[tokio::test(start_paused = true)]
async fn an_eviction_may_race_a_deletion() {
    let harness = three_pods_of_which_two_must_stay();
    harness.writer.delete(&PODS, "default", "a", &DeleteOptions::default()).await.unwrap();
    harness.writer.evict("default", "b").await.unwrap();
    assert_eq!(broken(&harness), []);
}

#[tokio::test(start_paused = true)]
async fn an_orphan_is_caught_unless_it_is_held_or_no_collector_runs() {
    let harness = Harness::only(&[]);
    let owner = json!({"apiVersion": "v1", "kind": "Secret", "name": "gone", "uid": "1"});
    let metadata =
        json!({"name": "left", "ownerReferences": [owner], "finalizers": ["example.com/hold"]});
    harness.create(json!({"kind": "ConfigMap", "metadata": metadata}));
    let survivors = || harness.cluster.with_parts(|_, cx| owners::survivors(cx));
    assert_eq!(
        survivors(),
        ["ConfigMap default/left is still there, and its owner Secret gone is not"]
    );
    assert_eq!(broken(&harness), []);
    harness.delete(&ResourceId::CONFIG_MAPS, "left");
    assert!(survivors().is_empty());
}
