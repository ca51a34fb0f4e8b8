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
    if ["hostPath", "nfs", "csi"].iter().all(|source| spec[source].is_null()) {
        spec["hostPath"] = json!({"path": "/data"});
    }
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
    harness.pass(20).await;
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

/// The claim `data`, bound to the volume `disk`, just after a pass of the binder.
async fn bound(spec: Value) -> Harness {
    let harness = Harness::only(&[BuiltIn::Storage]);
    volume(&harness, "disk", "2Gi", spec);
    claim(&harness, "data", "");
    harness.pass(16).await;
    assert_eq!(harness.get(&CLAIMS, "data")["status"]["phase"], "Bound");
    harness
}

/// The phases of the claims and then of the volumes, after some seconds.
async fn phases(harness: &Harness, seconds: u64) -> Vec<Value> {
    harness.pass(seconds).await;
    [CLAIMS, VOLUMES].iter().flat_map(|kind| harness.column(kind, "/status/phase")).collect()
}

#[tokio::test(start_paused = true)]
async fn a_cleared_claim_ref_comes_back_at_the_next_pass() {
    let harness = bound(json!({})).await;
    harness.patch(&VOLUMES, "disk", json!({"spec": {"claimRef": null}}));
    assert_eq!(phases(&harness, 5).await, ["Bound", "Available"]);
    assert_eq!(phases(&harness, 15).await, ["Bound", "Bound"]);
}

#[tokio::test(start_paused = true)]
async fn a_claim_is_lost_while_its_volume_names_it_without_its_uid() {
    let harness = bound(json!({})).await;
    harness.patch(&VOLUMES, "disk", json!({"spec": {"claimRef": {"uid": null}}}));
    assert_eq!(phases(&harness, 60).await, ["Lost", "Available"]);
    assert_eq!(harness.reasons("data"), ["ClaimMisbound"]);
    harness.patch(&VOLUMES, "disk", json!({"spec": {"claimRef": null}}));
    assert_eq!(phases(&harness, 20).await, ["Bound", "Bound"]);
}

#[tokio::test(start_paused = true)]
async fn a_copy_of_a_bound_claim_is_lost() {
    let harness = bound(json!({})).await;
    let mut copy = harness.get(&CLAIMS, "data");
    copy["metadata"] = json!({"name": "copy", "annotations": copy["metadata"]["annotations"]});
    copy["spec"]["volumeName"].take();
    harness.create(copy);
    assert_eq!(phases(&harness, 5).await, ["Lost", "Bound", "Bound"]);
}

#[tokio::test(start_paused = true)]
async fn a_volume_is_freed_if_its_claim_has_another() {
    let harness = bound(json!({})).await;
    let kept = harness.get(&VOLUMES, "disk")["spec"]["claimRef"].take();
    volume(&harness, "reserved", "2Gi", json!({"claimRef": kept}));
    volume(&harness, "taken", "2Gi", json!({}));
    let annotations = json!({"pv.kubernetes.io/bound-by-controller": "yes"});
    harness.patch(
        &VOLUMES,
        "taken",
        json!({"metadata": {"annotations": annotations}, "spec": {"claimRef": kept}}),
    );
    assert_eq!(phases(&harness, 60).await, ["Bound", "Bound", "Available", "Available"]);
    assert_eq!(
        harness.column(&VOLUMES, "/spec/claimRef/name"),
        [json!("data"), json!("data"), Value::Null]
    );
    assert!(harness.get(&VOLUMES, "reserved")["spec"]["claimRef"]["uid"].is_null());
}

#[tokio::test(start_paused = true)]
async fn a_reserved_volume_needs_the_modes_of_its_claim_but_not_the_class() {
    for (mode, phase) in [("Filesystem", "Bound"), ("Block", "Pending")] {
        let harness = Harness::only(&[BuiltIn::Storage]);
        let kept = json!({"namespace": "default", "name": "data"});
        volume(
            &harness,
            "disk",
            "2Gi",
            json!({"claimRef": kept, "volumeMode": mode, "storageClassName": "other"}),
        );
        claim(&harness, "data", "");
        assert_eq!(phases(&harness, 60).await[0], phase);
    }
}

#[tokio::test(start_paused = true)]
async fn protection_comes_back_and_a_claim_that_is_being_deleted_still_binds() {
    let harness = bound(json!({})).await;
    for (kind, name, finalizer) in [(CLAIMS, "data", "pvc"), (VOLUMES, "disk", "pv")] {
        harness.patch(&kind, name, json!({"metadata": {"finalizers": null}}));
        harness.pass(5).await;
        assert_eq!(
            harness.get(&kind, name)["metadata"]["finalizers"],
            json!([format!("kubernetes.io/{finalizer}-protection")])
        );
    }
    claim(&harness, "held", "");
    harness.patch(&CLAIMS, "held", json!({"metadata": {"finalizers": ["example.com/hold"]}}));
    harness.delete(&CLAIMS, "held");
    volume(&harness, "spare", "2Gi", json!({}));
    assert_eq!(phases(&harness, 20).await, ["Bound"; 4]);
}

#[tokio::test(start_paused = true)]
async fn a_claim_without_a_class_gets_a_default_that_comes_later() {
    let harness = Harness::only(&[BuiltIn::Storage]);
    let mark = |is_default: &str| {
        let patch = json!({"metadata": {"annotations": {super::model::IS_DEFAULT: is_default}}});
        harness.patch(&ResourceId::STORAGE_CLASSES, "standard", patch);
    };
    harness.pass(1).await;
    mark("false");
    claim(&harness, "empty", "");
    let mut spec = harness.get(&CLAIMS, "empty")["spec"].take();
    spec["storageClassName"].take();
    harness.create(
        json!({"kind": "PersistentVolumeClaim", "metadata": {"name": "unset"}, "spec": spec}),
    );
    assert_eq!(phases(&harness, 5).await, ["Pending", "Pending"]);
    mark("true");
    assert_eq!(phases(&harness, 20).await, ["Pending", "Bound", "Bound"]);
}

#[tokio::test(start_paused = true)]
async fn a_volume_that_nothing_can_delete_fails() {
    for (mut spec, ending) in [
        (json!({"hostPath": {"path": "/tmp/disk"}}), &[][..]),
        (json!({"hostPath": {"path": "/srv/disk"}}), &["Failed"]),
        (json!({"nfs": {"server": "files", "path": "/disk"}}), &["Failed"]),
        (json!({"csi": {"driver": "example.com", "volumeHandle": "disk"}}), &["Released"]),
    ] {
        spec["persistentVolumeReclaimPolicy"] = "Delete".into();
        let harness = bound(spec).await;
        harness.delete(&CLAIMS, "data");
        assert_eq!(phases(&harness, 60).await, ending);
    }
}
