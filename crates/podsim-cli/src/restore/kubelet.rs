//! Stands in for the kubelets of a dump. The simulated ones would start every pod afresh, and so
//! wipe out the restarts and states that a policy goes by.

use std::collections::BTreeSet;
use std::sync::Arc;

use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use podsim_apiserver::{ApiServer, ChangeKind, DeleteOptions, Object, ResourceId};
use podsim_kube::pod;
use serde_json::{Value, json};

const NAME: &str = "kubelet";

/// From now on a newly bound pod is ready at once, and a deleted one goes after its grace period.
pub fn stand_in(server: &ApiServer) {
    let is_bound =
        |object: &Object| object.decode::<Pod>().ok().filter(|pod| pod::node_name(pod).is_some());
    let dumped = server.list(&ResourceId::PODS, None);
    let bound = dumped.iter().filter(|object| is_bound(object).is_some());
    let mut started: BTreeSet<_> = bound.map(|object| object.meta.uid.clone()).collect();
    let (server, mut changes) = (server.clone(), server.subscribe());
    tokio::spawn(async move {
        while let Some(change) = changes.recv().await {
            let object = change.object;
            if object.resource != ResourceId::PODS {
                continue;
            }
            if change.kind == ChangeKind::Deleted {
                started.remove(&object.meta.uid);
            } else if object.meta.is_terminating() {
                tokio::spawn(stop(server.clone(), object));
            } else if !started.contains(&object.meta.uid)
                && let Some(pod) = is_bound(&object)
            {
                let meta = &object.meta;
                started.insert(meta.uid.clone());
                let status = running(&pod, &Time(change.at));
                // It fails only if the pod has gone.
                _ = server
                    .writer(NAME)
                    .update_status(&ResourceId::PODS, &meta.namespace, &meta.name, status)
                    .await;
            }
        }
    });
}

async fn stop(server: ApiServer, pod: Arc<Object>) {
    let meta = &pod.meta;
    server.clock().sleep_until(meta.deletion_timestamp.unwrap_or_default()).await;
    let options = DeleteOptions {
        grace_period_seconds: Some(0),
        uid: Some(meta.uid.clone()),
        ..DeleteOptions::default()
    };
    _ = server.writer(NAME).delete(&ResourceId::PODS, &meta.namespace, &meta.name, &options).await;
}

fn running(pod: &Pod, now: &Time) -> Value {
    let conditions = ["PodScheduled", "Initialized", "ContainersReady", "Ready"]
        .map(|type_| json!({"type": type_, "status": "True", "lastTransitionTime": now}));
    let containers = pod::app_containers(pod).iter().map(|container| {
        json!({
            "name": container.name, "image": container.image, "imageID": "", "restartCount": 0,
            "ready": true, "started": true, "state": {"running": {"startedAt": now}},
        })
    });
    json!({
        "phase": "Running",
        "startTime": now,
        "qosClass": pod.status.as_ref().and_then(|status| status.qos_class.as_ref()),
        "conditions": conditions,
        "containerStatuses": containers.collect::<Vec<_>>(),
    })
}
