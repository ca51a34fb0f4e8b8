//! One cycle's decisions over 5,000 nodes and 150,000 pods, for each strategy.
#![allow(clippy::unwrap_used)]

use criterion::{Criterion, SamplingMode, criterion_group, criterion_main};
use k8s_openapi::api::core::v1::{Node, Pod};
use podsim_evict::{Policy, Snapshot};
use serde_json::{from_value, json};

const NODES: usize = 5_000;
const PODS: usize = 150_000;
const REPLICAS: usize = 30;

const STRATEGIES: [(&str, &str, &str); 10] = [
    ("deschedule", "RemovePodsViolatingNodeTaints", ""),
    (
        "deschedule",
        "RemovePodsViolatingNodeAffinity",
        "nodeAffinityType: [preferredDuringSchedulingIgnoredDuringExecution]",
    ),
    ("deschedule", "RemovePodsViolatingInterPodAntiAffinity", ""),
    ("deschedule", "RemovePodsHavingTooManyRestarts", "podRestartThreshold: 90"),
    ("deschedule", "RemoveFailedPods", ""),
    ("deschedule", "PodLifeTime", "maxPodLifeTimeSeconds: 60"),
    ("balance", "RemoveDuplicates", ""),
    ("balance", "RemovePodsViolatingTopologySpreadConstraint", ""),
    ("balance", "LowNodeUtilization", "thresholds: {cpu: 20}, targetThresholds: {cpu: 45}"),
    ("balance", "HighNodeUtilization", "thresholds: {cpu: 20}"),
];

fn node(index: usize) -> Node {
    let taints =
        index.is_multiple_of(50).then(|| json!([{"key": "retired", "effect": "NoSchedule"}]));
    let name = format!("node-{index}");
    from_value(json!({
        "metadata": {"name": name, "labels": {"host": name, "zone": (index % 3).to_string()}},
        "spec": {"taints": taints},
        "status": {"allocatable": {"cpu": "8", "memory": "32Gi", "pods": "110"}},
    }))
    .unwrap()
}

/// Replicas sit in pairs. A fifth of the nodes have ten pods each, and the rest thirty-five or so.
fn pod(index: usize) -> Pod {
    let (idle, pair, number) = (NODES / 5, index / 2, index / REPLICAS);
    let node = if pair < idle * 5 {
        pair % idle
    } else {
        idle + (pair * 3 + pair / 4_000) % (NODES - idle)
    };
    let app = format!("app-{number}");
    let own = json!({"matchLabels": {"app": app}});
    let preference =
        json!({"matchExpressions": [{"key": "zone", "operator": "In", "values": ["0"]}]});
    let affinity = match number % 10 {
        0 => {
            json!({"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 1, "preference": preference}]}})
        }
        1 => {
            json!({"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [{"topologyKey": "host", "labelSelector": own}]}})
        }
        _ => json!(null),
    };
    let spread = (number % 10 == 2).then(|| {
        json!([{"maxSkew": 1, "topologyKey": "zone", "whenUnsatisfiable": "DoNotSchedule", "labelSelector": own}])
    });
    from_value(json!({
        "metadata": {
            "namespace": format!("team-{}", number % 100), "name": format!("pod-{index}"), "uid": index.to_string(),
            "labels": {"app": app}, "creationTimestamp": "2025-01-01T00:00:00Z",
            "ownerReferences": [{"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": app, "uid": app}],
        },
        "spec": {
            "nodeName": format!("node-{node}"), "affinity": affinity, "topologySpreadConstraints": spread,
            "containers": [{"name": "main", "image": app, "resources": {"requests": {"cpu": "120m"}}}],
        },
        "status": {
            "phase": if index.is_multiple_of(97) { "Failed" } else { "Running" }, "qosClass": "Burstable",
            "containerStatuses": [{"name": "main", "restartCount": index % 100}],
        },
    }))
    .unwrap()
}

fn plan(criterion: &mut Criterion) {
    let mut snapshot = Snapshot::at("2025-02-01T00:00:00Z".parse().unwrap());
    snapshot.nodes = (0..NODES).map(node).collect();
    snapshot.pods = (0..PODS).map(pod).collect();
    let mut group = criterion.benchmark_group("evict/plan");
    group.sample_size(10).sampling_mode(SamplingMode::Flat);
    for (point, name, args) in STRATEGIES {
        let policy = format!(
            "{{apiVersion: descheduler/v1alpha2, kind: DeschedulerPolicy, profiles: [{{
              pluginConfig: [{{name: {name}, args: {{{args}}}}}], plugins: {{{point}: {{enabled: [{name}]}}}}}}]}}"
        );
        let policy: Policy = policy.parse().unwrap();
        group.bench_function(name, |bencher| {
            bencher.iter(|| assert!(!policy.plan(&snapshot).unwrap().evictions.is_empty()));
        });
    }
    group.finish();
}

criterion_group!(benches, plan);
criterion_main!(benches);
