//! What a scenario cannot show: halts, and objects that only a foreign writer would make.
//! The controllers' ordinary work is told in `scenarios/workloads`.

use podsim_apiserver::ResourceId;
use serde_json::{Value, json};

use crate::{BuiltIn, Overrun, harness::Harness};

fn workload(kind: &str, replicas: i32) -> Value {
    json!({
        "apiVersion": "apps/v1",
        "kind": kind,
        "metadata": {"name": "web"},
        "spec": {
            "replicas": replicas,
            "selector": {"matchLabels": {"app": "web"}},
            "template": {
                "metadata": {"labels": {"app": "web"}},
                "spec": {"containers": [{"name": "main", "image": "web:1"}]},
            },
        },
    })
}

#[tokio::test(start_paused = true)]
async fn two_billion_replicas_halt_the_cluster_before_any_pod_is_made() {
    for kind in ["Deployment", "StatefulSet"] {
        let harness =
            Harness::only(&[BuiltIn::Deployment, BuiltIn::ReplicaSet, BuiltIn::StatefulSet]);
        harness.create(workload(kind, i32::MAX));
        let overrun = harness.cluster.halted().await;
        assert!(matches!(overrun, Overrun::TooManyPods { wanted: 2_147_483_647, .. }), "{overrun}");
        assert!(harness.list(&ResourceId::PODS).is_empty());
    }
}

#[tokio::test(start_paused = true)]
async fn a_name_that_is_taken_counts_as_a_collision_and_changes_the_hash() {
    let cases = [
        ("Deployment", ResourceId::DEPLOYMENTS, ResourceId::REPLICA_SETS),
        ("StatefulSet", ResourceId::STATEFUL_SETS, ResourceId::CONTROLLER_REVISIONS),
    ];
    for (kind, owners, children) in cases {
        let harness = Harness::only(&[BuiltIn::Deployment, BuiltIn::StatefulSet]);
        harness.create(workload(kind, 0));
        // Without a garbage collector, the child stays and keeps its old owner.
        harness.delete(&owners, "web");
        harness.create(workload(kind, 0));
        harness.pass(1).await;
        assert_eq!(harness.get(&owners, "web")["status"]["collisionCount"], 1, "{kind}");
        assert_eq!(harness.list(&children).len(), 2, "{kind}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_selector_that_rejects_the_hash_label_halts_the_cluster() {
    let harness = Harness::only(&[BuiltIn::Deployment]);
    let mut deployment = workload("Deployment", 0);
    deployment["spec"]["selector"]["matchLabels"]["pod-template-hash"] = "pasted".into();
    deployment["spec"]["template"]["metadata"]["labels"]["pod-template-hash"] = "pasted".into();
    harness.create(deployment);
    assert!(matches!(harness.cluster.halted().await, Overrun::Collisions { .. }));
}

#[tokio::test(start_paused = true)]
async fn controllers_at_rest_write_nothing() {
    let harness = Harness::only(&[BuiltIn::Deployment, BuiltIn::ReplicaSet, BuiltIn::StatefulSet]);
    harness.create(workload("Deployment", 2));
    harness.create(workload("StatefulSet", 2));
    // Past the progress deadline, and the expiry of the Events.
    harness.pass(7200).await;
    assert_eq!(harness.list(&ResourceId::PODS).len(), 3);
    let revision = harness.server.revision();
    harness.pass(7 * 86_400).await;
    assert_eq!(harness.server.revision(), revision);
}

#[tokio::test(start_paused = true)]
async fn every_part_but_the_kubelet_and_the_scheduler_has_a_controller() {
    let harness = Harness::only(&[]);
    let without = |part: &&BuiltIn| {
        harness.cluster.with_parts(|_, cx| super::components(**part, cx).is_empty())
    };
    let without: Vec<_> = BuiltIn::ALL.iter().filter(without).collect();
    assert_eq!(without, [&BuiltIn::Kubelet, &BuiltIn::Scheduler]);
}
