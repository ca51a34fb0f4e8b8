//! One cycle's decisions over 5,000 nodes and 150,000 pods, for each strategy, with `nodeFit`
//! and no limits.
#![allow(clippy::unwrap_used)]

use criterion::{Criterion, SamplingMode, criterion_group, criterion_main};
use k8s_openapi::api::core::v1::{Node, Pod};
use podsim_evict::{Policy, Snapshot};
use serde_json::{Value, from_value, json};

const NODES: usize = 5_000;
const PODS: usize = 150_000;
const REPLICAS: usize = 30;

const STRATEGIES: [(&str, &str, &str); 10] = [
    ("deschedule", "RemovePodsViolatingNodeTaints", ""),
    (
        "deschedule",
        "RemovePodsViolatingNodeAffinity",
        "nodeAffinityType: [requiredDuringSchedulingIgnoredDuringExecution, preferredDuringSchedulingIgnoredDuringExecution]",
    ),
    ("deschedule", "RemovePodsViolatingInterPodAntiAffinity", ""),
    ("deschedule", "RemovePodsHavingTooManyRestarts", "podRestartThreshold: 90"),
    ("deschedule", "RemoveFailedPods", ""),
    ("deschedule", "PodLifeTime", "maxPodLifeTimeSeconds: 60"),
    ("balance", "RemoveDuplicates", ""),
    (
        "balance",
        "RemovePodsViolatingTopologySpreadConstraint",
        "constraints: [DoNotSchedule, ScheduleAnyway]",
    ),
    ("balance", "LowNodeUtilization", "thresholds: {cpu: 20}, targetThresholds: {cpu: 45}"),
    ("balance", "HighNodeUtilization", "thresholds: {cpu: 20}"),
];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Cluster {
    /// Most victims find a node.
    Roomy,
    /// Most are tried on every node in vain. Nodes lack memory and disk in turn, so that no run of
    /// them can be passed over, and only one in a hundred has both.
    Cramped,
}

fn node(index: usize, cluster: Cluster) -> Node {
    let taints =
        index.is_multiple_of(50).then(|| json!([{"key": "retired", "effect": "NoSchedule"}]));
    let [memory, disk] = match index % 100 {
        _ if cluster == Cluster::Roomy => ["64Gi"; 2],
        1 => ["64Gi"; 2],
        rest if rest.is_multiple_of(2) => ["1Gi", "64Gi"],
        _ => ["64Gi", "1Gi"],
    };
    let name = format!("node-{index}");
    from_value(json!({
        "metadata": {"name": name, "labels": {"host": name, "zone": (index % 3).to_string()}},
        "spec": {"taints": taints},
        "status": {"allocatable": {"cpu": "8", "memory": memory, "ephemeral-storage": disk, "pods": "110"}},
    }))
    .unwrap()
}

fn metadata(app: usize) -> Value {
    json!({"namespace": format!("team-{}", app % 100), "name": format!("app-{app}")})
}

fn selector(app: usize) -> Value {
    json!({"matchLabels": {"app": format!("app-{app}"), "a-tier": "web"}})
}

fn in_zone(zone: usize) -> Value {
    json!({"matchExpressions": [{"key": "zone", "operator": "In", "values": [zone.to_string()]}]})
}

/// What an app asks of its nodes and neighbours. Three in ten ask nothing.
fn wishes(app: usize) -> Value {
    const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
    let spread = |key, kind| json!({"maxSkew": 1, "topologyKey": key, "whenUnsatisfiable": kind, "labelSelector": selector(app)});
    let near = |key, app| json!({REQUIRED: [{"topologyKey": key, "labelSelector": selector(app)}]});
    match app % 10 {
        0 => json!({"affinity": {"nodeAffinity": {
            "preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 1 + app % 100, "preference": in_zone(app % 3)}],
        }}}),
        1 => json!({"affinity": {"podAntiAffinity": near("host", app)}}),
        2 => json!({"topologySpreadConstraints": [spread("zone", "DoNotSchedule")]}),
        3 => {
            json!({"topologySpreadConstraints": [spread("zone", "DoNotSchedule"), spread("host", "ScheduleAnyway")]})
        }
        4 => {
            json!({"affinity": {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [in_zone(app % 3)]}}}})
        }
        5 => json!({"affinity": {"podAffinity": near("zone", app)}}),
        6 => {
            json!({"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": format!("app-{app}")}}]})
        }
        _ => json!({}),
    }
}

/// Replicas sit in pairs. A fifth of the nodes have ten pods each, and the rest thirty-five or so.
fn pod(index: usize) -> Pod {
    let (idle, pair, app) = (NODES / 5, index / 2, index / REPLICAS);
    let node = if pair < idle * 5 {
        pair % idle
    } else {
        idle + (pair * 3 + pair / 4_000) % (NODES - idle)
    };
    let (name, mut spec) = (format!("app-{app}"), wishes(app));
    let requests = json!({"cpu": "120m", "memory": format!("{}Mi", 128 + app % 256), "ephemeral-storage": "256Mi"});
    spec["nodeName"] = format!("node-{node}").into();
    spec["containers"] =
        json!([{"name": "main", "image": name, "resources": {"requests": requests}}]);
    spec["tolerations"] = json!(["not-ready", "unreachable"].map(|key| {
        json!({"key": format!("node.kubernetes.io/{key}"), "operator": "Exists", "effect": "NoExecute"})
    }));
    from_value(json!({
        "metadata": {
            "namespace": metadata(app)["namespace"], "name": format!("pod-{index}"), "uid": index.to_string(),
            "labels": selector(app)["matchLabels"], "creationTimestamp": "2025-01-01T00:00:00Z",
            "ownerReferences": [{"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": name, "uid": name}],
        },
        "spec": spec,
        "status": {
            "phase": if index.is_multiple_of(97) { "Failed" } else { "Running" }, "qosClass": "Burstable",
            "conditions": [{"type": "Ready", "status": "True"}],
            "containerStatuses": [{"name": "main", "restartCount": index % 100}],
        },
    }))
    .unwrap()
}

fn snapshot() -> Snapshot {
    let mut snapshot = Snapshot::at("2025-02-01T00:00:00Z".parse().unwrap());
    snapshot.pods = (0..PODS).map(pod).collect();
    for app in 0..PODS / REPLICAS {
        let (metadata, site) = (metadata(app), json!({"nodeSelectorTerms": [in_zone(app % 3)]}));
        let with = |spec| json!({"metadata": metadata, "spec": spec});
        let mut budget = with(json!({"selector": selector(app)}));
        budget["status"] = json!({"disruptionsAllowed": 20, "currentHealthy": 30, "desiredHealthy": 10, "expectedPods": 30});
        snapshot.budgets.push(from_value(budget).unwrap());
        snapshot.claims.push(from_value(with(json!({"volumeName": metadata["name"]}))).unwrap());
        snapshot
            .volumes
            .push(from_value(with(json!({"nodeAffinity": {"required": site}}))).unwrap());
    }
    snapshot
}

fn policy(point: &str, name: &str, args: &str) -> Policy {
    let text = format!(
        "{{apiVersion: descheduler/v1alpha2, kind: DeschedulerPolicy, profiles: [{{
          pluginConfig: [{{name: DefaultEvictor, args: {{nodeFit: true}}}}, {{name: {name}, args: {{{args}}}}}],
          plugins: {{{point}: {{enabled: [{name}]}}}}}}]}}"
    );
    text.parse().unwrap()
}

fn plan(criterion: &mut Criterion) {
    let mut snapshot = snapshot();
    for cluster in [Cluster::Roomy, Cluster::Cramped] {
        snapshot.nodes = (0..NODES).map(|index| node(index, cluster)).collect();
        let mut group = criterion.benchmark_group(format!("evict/{cluster:?}").to_lowercase());
        group.sample_size(10).sampling_mode(SamplingMode::Flat);
        for (point, name, args) in STRATEGIES {
            let policy = policy(point, name, args);
            group.bench_function(name, |bencher| {
                bencher.iter(|| {
                    let plan = policy.plan(&snapshot).unwrap();
                    let (evicted, spared) = (plan.evictions.len(), plan.spared.len());
                    assert!(evicted > 0 && evicted + spared > 1_000, "{evicted} and {spared}");
                });
            });
        }
        group.finish();
    }
}

criterion_group!(benches, plan);
criterion_main!(benches);
