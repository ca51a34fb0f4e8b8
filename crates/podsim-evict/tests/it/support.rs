//! Small clusters and policies.

use podsim_evict::{Plan, Policy, Snapshot};
use serde_json::{Value, json};

pub const NOW: &str = "2025-06-01T12:00:00Z";
pub const OLD: (&str, &str) = ("PodLifeTime", "{maxPodLifeTimeSeconds: 60}");

/// `object` with the value at each JSON pointer set.
pub fn with<const N: usize>(mut object: Value, changes: [(&str, Value); N]) -> Value {
    for (pointer, value) in changes {
        *pointer.split('/').skip(1).fold(&mut object, |at, key| &mut at[key]) = value;
    }
    object
}

/// A node of four CPUs, in the zone of its name's first letter.
pub fn node(name: &str) -> Value {
    json!({
        "apiVersion": "v1", "kind": "Node",
        "metadata": {"name": name, "labels": {"zone": &name[..1], "host": name}},
        "status": {"allocatable": {"cpu": "4", "memory": "16Gi", "pods": "110"}},
    })
}

/// A day-old running pod. Its `app` and its owner are its name up to the dash.
pub fn pod(name: &str, node: &str, cpu: &str) -> Value {
    let app = name.split('-').next().unwrap();
    json!({
        "apiVersion": "v1", "kind": "Pod",
        "metadata": {
            "namespace": "shop", "name": name, "uid": format!("uid-{name}"), "labels": {"app": app},
            "creationTimestamp": "2025-05-31T12:00:00Z",
            "ownerReferences": [{"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": app, "uid": app}],
        },
        "spec": {
            "nodeName": node, "priority": 0,
            "containers": [{"name": "main", "image": app, "resources": {"requests": {"cpu": cpu}}}],
        },
        "status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]},
    })
}

pub fn terminating(pod: Value) -> Value {
    with(pod, [("/metadata/deletionTimestamp", NOW.into())])
}

pub fn snapshot(objects: &[Value]) -> Snapshot {
    let mut snapshot = Snapshot::at(NOW.parse().unwrap());
    for object in objects.iter().cloned() {
        match object["kind"].as_str().unwrap() {
            "Node" => snapshot.nodes.push(serde_json::from_value(object).unwrap()),
            "Pod" => snapshot.pods.push(serde_json::from_value(object).unwrap()),
            "PersistentVolumeClaim" => {
                snapshot.claims.push(serde_json::from_value(object).unwrap())
            }
            "PersistentVolume" => snapshot.volumes.push(serde_json::from_value(object).unwrap()),
            _ => snapshot.budgets.push(serde_json::from_value(object).unwrap()),
        }
    }
    snapshot
}

/// A policy of one strategy, with `top` as further lines of its top level.
pub fn policy_text((name, args): (&str, &str), evictor: &str, top: &str) -> String {
    let balances = ["Duplicates", "Spread", "Utilization"].iter().any(|word| name.contains(word));
    let point = if balances { "balance" } else { "deschedule" };
    format!(
        "apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
profiles:
- name: main
  pluginConfig:
  - {{name: DefaultEvictor, args: {{{evictor}}}}}
  - {{name: {name}, args: {args}}}
  plugins: {{{point}: {{enabled: [{name}]}}}}
{top}"
    )
}

/// The plan, which must not depend on the order of the objects.
pub fn plan(strategy: (&str, &str), evictor: &str, objects: &[Value]) -> Plan {
    let policy: Policy = policy_text(strategy, evictor, "").parse().unwrap();
    let plan = policy.plan(&snapshot(objects)).unwrap();
    let reversed: Vec<_> = objects.iter().rev().cloned().collect();
    assert_eq!(plan, policy.plan(&snapshot(&reversed)).unwrap());
    plan
}

pub fn victims(strategy: (&str, &str), evictor: &str, objects: &[Value]) -> String {
    let names: Vec<_> =
        plan(strategy, evictor, objects).evictions.into_iter().map(|it| it.name).collect();
    names.join(" ")
}
