//! What a kubelet writes to its Node and its Lease.

use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;
use podsim_apiserver::{DeleteOptions, Patch, PendingWrite, ResourceId, Subresource, Writer};
use serde_json::{Value, json};

use super::machine::Condition;
use crate::frame::{Context, time};

/// The annotation that a Lease has while its kubelet is alive. It stands in for the renewals, which
/// would be a write every ten seconds for each node.
pub(crate) const RENEWING: &str = "podsim.dev/renewing";
const LEASE_NAMESPACE: &str = "kube-node-lease";
const NODES: &ResourceId = &ResourceId::NODES;
const LEASES: &ResourceId = &ResourceId::LEASES;
const STATUS: Option<Subresource> = Some(Subresource::Status);

pub(super) enum NodeWrite {
    /// Creates the Node, or takes over the one that is there.
    Register(Box<Registration>),
    /// Posts the kubelet's conditions, and keeps those of others.
    Conditions(Box<[Condition; 4]>),
    RenewLease,
    /// Leaves the Lease as the heartbeat at this time would have.
    LapseLease(Timestamp),
    Delete,
}

/// What a kubelet tells of its machine.
#[derive(Clone)]
pub(super) struct Registration {
    /// A new Node, without its status.
    pub node: Value,
    /// The labels that it also sets on a Node that it takes over.
    pub own_labels: Value,
    /// The status, without its conditions.
    pub description: Value,
    pub conditions: [Condition; 4],
}

impl NodeWrite {
    /// The call that makes this write now. There is none for the Lease of a Node that is gone.
    pub fn call(&self, name: &Arc<str>, writer: &Writer, cx: &Context) -> Option<PendingWrite> {
        let (node, now) = (cx.server.get(NODES, "", name), cx.now);
        Some(match self {
            Self::Register(registration) if node.is_some() => {
                take_over(name.clone(), writer.clone(), Registration::clone(registration), now)
            }
            Self::Register(registration) => {
                let mut node = registration.node.clone();
                node["status"] = registration.description.clone();
                node["status"]["conditions"] = merge_conditions(&registration.conditions, &[], now);
                writer.create(NODES, "", node)
            }
            Self::Conditions(own) => post_conditions(name.clone(), writer.clone(), **own, now),
            Self::RenewLease => {
                let lease = json!({
                    "metadata": {
                        "name": name,
                        "annotations": {RENEWING: "true"},
                        "ownerReferences": [{"apiVersion": "v1", "kind": "Node", "name": name, "uid": node?.meta.uid}],
                    },
                    "spec": {"holderIdentity": name, "leaseDurationSeconds": 40, "renewTime": format!("{now:.6}")},
                });
                match cx.server.get(LEASES, LEASE_NAMESPACE, name) {
                    Some(_) => {
                        writer.patch(LEASES, LEASE_NAMESPACE, name, None, Patch::Merge(lease))
                    }
                    None => writer.create(LEASES, LEASE_NAMESPACE, lease),
                }
            }
            Self::LapseLease(renewed) => {
                let patch = json!({"metadata": {"annotations": {RENEWING: null}}, "spec": {"renewTime": format!("{renewed:.6}")}});
                writer.patch(LEASES, LEASE_NAMESPACE, name, None, Patch::Merge(patch))
            }
            Self::Delete => writer.delete(NODES, "", name, &DeleteOptions::default()),
        })
    }
}

fn take_over(name: Arc<str>, writer: Writer, own: Registration, now: Timestamp) -> PendingWrite {
    PendingWrite::new(async move {
        let labels = Patch::Merge(json!({"metadata": {"labels": own.own_labels}}));
        writer.patch(NODES, "", &name, None, labels).await?;
        let status = Patch::Merge(json!({"status": own.description}));
        writer.patch(NODES, "", &name, STATUS, status).await?;
        post_conditions(name, writer, own.conditions, now).await
    })
}

fn post_conditions(
    name: Arc<str>,
    writer: Writer,
    own: [Condition; 4],
    now: Timestamp,
) -> PendingWrite {
    PendingWrite::new(async move {
        let merge = |node: &mut Value| {
            let old = node["status"]["conditions"].as_array().map_or(&[][..], Vec::as_slice);
            node["status"]["conditions"] = merge_conditions(&own, old, now);
        };
        writer.edit(NODES, "", &name, STATUS, merge).await
    })
}

fn merge_conditions(own: &[Condition], old: &[Value], now: Timestamp) -> Value {
    let now = Value::from(time::stamp(now));
    let foreign = old
        .iter()
        .filter(|condition| own.iter().all(|Condition { type_, .. }| condition["type"] != *type_));
    let own = own.iter().map(|Condition { type_, status, reason, message }| {
        let same = old.iter().find(|old| old["type"] == *type_ && old["status"] == *status);
        let since = same.map_or(&now, |old| &old["lastTransitionTime"]);
        json!({
            "type": type_, "status": status, "reason": reason, "message": message,
            "lastHeartbeatTime": now, "lastTransitionTime": since,
        })
    });
    foreign.cloned().chain(own).collect()
}
