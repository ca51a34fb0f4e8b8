//! The Nodes of a cluster that the run has made.

use k8s_openapi::api::core::v1::Node;
use kube::Api;
use kube::api::{DeleteParams, Patch, PatchParams};
use podsim_cluster::NodeSpec;
use serde_json::{Map, Value, json};

use super::poll;
use crate::Error;

/// Waits until a Node can take pods, and gives it whatever its kubelet has not.
pub async fn describe(client: &kube::Client, spec: &NodeSpec) -> Result<(), Error> {
    let (nodes, name) = (&Api::<Node>::all(client.clone()), &spec.name);
    poll(&format!("node {name} is ready"), || async move {
        Ok(nodes.get_opt(name).await?.is_some_and(|node| takes_pods(&node)))
    })
    .await?;
    let failed = || Error::api(format!("describe node {name}"));
    let patch = json!({"metadata": {"labels": spec.labels}, "spec": {"taints": spec.taints}});
    nodes.patch(name, &PatchParams::default(), &Patch::Merge(patch)).await.map_err(failed())?;
    // An extended resource has a domain in its name. The others are the kubelet's to count.
    let extended = spec.resources.iter().filter(|(name, _)| name.contains('/'));
    let amounts: Map<_, _> =
        extended.map(|(name, it)| (name.clone(), Value::from(it.to_string()))).collect();
    if !amounts.is_empty() {
        let patch = Patch::Merge(json!({"status": {"capacity": amounts, "allocatable": amounts}}));
        nodes.patch_status(name, &PatchParams::default(), &patch).await.map_err(failed())?;
    }
    Ok(())
}

pub async fn delete(client: &kube::Client, name: &str) -> Result<(), Error> {
    match Api::<Node>::all(client.clone()).delete(name, &DeleteParams::default()).await {
        Err(kube::Error::Api(status)) if status.code == 404 => Ok(()),
        result => result.map(drop).map_err(Error::api(format!("delete node {name}"))),
    }
}

fn takes_pods(node: &Node) -> bool {
    let mut conditions = node.status.iter().flat_map(|status| status.conditions.iter().flatten());
    let mut taints = node.spec.iter().flat_map(|spec| spec.taints.iter().flatten());
    conditions.any(|condition| condition.type_ == "Ready" && condition.status == "True")
        && taints.all(|taint| taint.key != "node.kubernetes.io/not-ready")
}
