//! Binding, with the scheduler where a claim waits for its first pod.

use podsim_apiserver::ResourceId;
use serde_json::{Value, json};

use super::{CLAIMS, VOLUMES};
use crate::{BuiltIn, harness::Harness};

fn claim(harness: &Harness, name: &str, class: &str) {
    let requests = json!({"requests": {"storage": "2Gi"}});
    let spec =
        json!({"storageClassName": class, "accessModes": ["ReadWriteOnce"], "resources": requests});
    harness
        .create(json!({"kind": "PersistentVolumeClaim", "metadata": {"name": name}, "spec": spec}));
}

fn volume(harness: &Harness, name: &str, size: &str, mut spec: Value) {
    spec["accessModes"] = json!(["ReadWriteOnce"]);
    spec["capacity"] = json!({"storage": size});
    spec["hostPath"] = json!({"path": "/data"});
    harness.create(json!({"kind": "PersistentVolume", "metadata": {"name": name}, "spec": spec}));
}

#[tokio::test(start_paused = true)]
async fn each_claim_takes_the_smallest_free_volume_that_is_large_enough() {
    let harness = Harness::only(&[BuiltIn::Storage]);
    for (name, size) in [("a", "9Gi"), ("b", "1Gi"), ("c", "3Gi")] {
        volume(&harness, name, size, json!({}));
    }
    ["x", "y", "z"].iter().for_each(|name| claim(&harness, name, ""));
    assert_eq!(harness.column(&CLAIMS, "/spec/volumeName"), [json!("c"), json!("a"), Value::Null]);

    harness.delete(&CLAIMS, "x");
    assert_eq!(harness.column(&VOLUMES, "/status/phase"), ["Bound", "Available", "Released"]);
    harness.patch(&VOLUMES, "c", json!({"spec": {"claimRef": null}}));
    assert_eq!(harness.get(&CLAIMS, "z")["status"]["capacity"]["storage"], "3Gi");
}

#[tokio::test(start_paused = true)]
async fn a_local_volume_decides_the_node_of_its_first_pod() {
    let harness = Harness::only(&[BuiltIn::Storage, BuiltIn::Scheduler, BuiltIn::NodeLifecycle]);
    for (name, cpu) in [("large", "8"), ("small", "1")] {
        let status = json!({"allocatable": {"cpu": cpu, "pods": "9"}});
        harness.create(json!({"kind": "Node", "metadata": {"name": name, "labels": {"disk": name}}, "status": status}));
    }
    harness.create(json!({
        "kind": "StorageClass",
        "metadata": {"name": "local"},
        "provisioner": "kubernetes.io/no-provisioner",
        "volumeBindingMode": "WaitForFirstConsumer",
    }));
    let term =
        json!({"matchExpressions": [{"key": "disk", "operator": "In", "values": ["small"]}]});
    let spec = json!({"storageClassName": "local", "nodeAffinity": {"required": {"nodeSelectorTerms": [term]}}});
    volume(&harness, "disk", "2Gi", spec);
    claim(&harness, "data", "local");
    assert_eq!(harness.reasons("data"), ["WaitForFirstConsumer"]);

    harness.create(json!({"kind": "Pod", "metadata": {"name": "db"}, "spec": {
        "containers": [{"name": "c", "image": "i"}],
        "volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}],
    }}));
    assert_eq!(harness.get(&ResourceId::PODS, "db")["spec"]["nodeName"], "small");
    assert_eq!(harness.reasons("db"), ["Scheduled"]);
}
