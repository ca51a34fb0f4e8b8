//! A machine, and the Node and the Lease that its kubelet keeps.

use std::{collections::BTreeMap, net::Ipv4Addr, time::Duration};

use k8s_openapi::{
    api::core::v1::{Node, Taint},
    jiff::Timestamp,
};
use podsim_apiserver::{ApiError, Patch, ResourceId, Subresource, Writer};
use podsim_kube::{Quantity, Resources};
use serde_json::{Value, json};

use super::{image::Pulls, timing, usage::Scarce};
use crate::{
    NodeSpec,
    frame::{Context, time},
};

/// The annotation that a Lease has while its kubelet is alive. It stands in for the renewals, which
/// would be a write every ten seconds for each node.
pub(crate) const RENEWING: &str = "podsim.dev/renewing";
const LEASE_NAMESPACE: &str = "kube-node-lease";
const DEFAULT_DISK_BYTES: i64 = 100 << 30;

pub(super) struct Machine {
    pub spec: NodeSpec,
    pub ip: Ipv4Addr,
    /// When its kubelet started, unless that is silent.
    up_since: Option<Timestamp>,
    /// Its Node, as last seen.
    pub node: NodeView,
    pub pulls: Pulls,
    /// What it reports pressure on, and until when.
    pub pressure: BTreeMap<Scarce, Timestamp>,
}

/// What admission needs of a Node.
#[derive(Default)]
pub(super) struct NodeView {
    pub labels: BTreeMap<String, String>,
    pub taints: Vec<Taint>,
    pub allocatable: Resources,
}

/// A condition that the kubelet posts on its Node.
pub(super) struct Condition {
    pub type_: &'static str,
    pub status: &'static str,
    pub reason: &'static str,
    pub message: &'static str,
}

impl Machine {
    /// The `number` gives it an address in 172.16.0.0/12.
    pub fn new(spec: NodeSpec, number: u32) -> Self {
        let ip = Ipv4Addr::from_bits(Ipv4Addr::new(172, 18, 0, 2).to_bits().wrapping_add(number));
        Self {
            spec,
            ip,
            up_since: None,
            node: NodeView::default(),
            pulls: Pulls::default(),
            pressure: BTreeMap::new(),
        }
    }

    pub fn is_up(&self) -> bool {
        self.up_since.is_some()
    }

    pub fn learn(&mut self, node: &Node) {
        self.node = NodeView {
            labels: node.metadata.labels.clone().unwrap_or_default(),
            taints: node.spec.as_ref().and_then(|spec| spec.taints.clone()).unwrap_or_default(),
            allocatable: Resources::of(
                node.status.as_ref().and_then(|status| status.allocatable.as_ref()),
            ),
        };
    }

    pub fn allocatable(&self) -> Resources {
        let defaults = [
            ("cpu", self.spec.cpu),
            ("memory", self.spec.memory),
            ("pods", Quantity::from_units(self.spec.pods.into())),
            ("ephemeral-storage", Quantity::from_bytes(DEFAULT_DISK_BYTES)),
        ];
        defaults
            .map(|(name, amount)| (name.to_owned(), amount))
            .into_iter()
            .chain(self.spec.resources.clone())
            .collect()
    }

    pub fn conditions(&self) -> [Condition; 4] {
        let of = |scarce: Scarce| scarce.condition(self.pressure.contains_key(&scarce));
        [
            of(Scarce::Memory),
            of(Scarce::Disk),
            Condition {
                type_: "PIDPressure",
                status: "False",
                reason: "KubeletHasSufficientPID",
                message: "kubelet has sufficient PID available",
            },
            Condition {
                type_: "Ready",
                status: "True",
                reason: "KubeletReady",
                message: "kubelet is posting ready status",
            },
        ]
    }

    /// Whether the Node has the conditions that this kubelet would post.
    pub fn agrees_with(&self, node: &Node) -> bool {
        let posted = || node.status.iter().flat_map(|status| &status.conditions).flatten();
        self.conditions().iter().all(|Condition { type_, status, .. }| {
            posted().any(|c| c.type_ == *type_ && c.status == *status)
        })
    }

    /// Starts the kubelet, which registers its Node or takes over the one that is there.
    pub fn start(&mut self, writer: &Writer, cx: &Context) -> Result<(), ApiError> {
        let name = &self.spec.name;
        let node = match cx.server.get(&ResourceId::NODES, "", name) {
            Some(_) => {
                let patch = json!({"metadata": {"labels": self.own_labels()}});
                writer.patch(&ResourceId::NODES, "", name, None, Patch::Merge(patch))?;
                let patch = Patch::Merge(json!({"status": self.description(cx)}));
                let node =
                    writer.patch(&ResourceId::NODES, "", name, Some(Subresource::Status), patch)?;
                self.post_conditions(writer, cx);
                node
            }
            None => writer.create(&ResourceId::NODES, "", self.new_node(cx))?,
        };
        self.up_since = Some(cx.now);
        let lease = json!({
            "metadata": {
                "name": name,
                "annotations": {RENEWING: "true"},
                "ownerReferences": [{"apiVersion": "v1", "kind": "Node", "name": name, "uid": node.meta.uid}],
            },
            "spec": {"holderIdentity": name, "leaseDurationSeconds": 40, "renewTime": format!("{:.6}", cx.now)},
        });
        match cx.server.get(&ResourceId::LEASES, LEASE_NAMESPACE, name) {
            Some(_) => writer
                .patch(&ResourceId::LEASES, LEASE_NAMESPACE, name, None, Patch::Merge(lease))
                .map(drop),
            None => writer.create(&ResourceId::LEASES, LEASE_NAMESPACE, lease).map(drop),
        }
    }

    /// Silences the kubelet, and leaves its Lease as the last heartbeat would have.
    pub fn stop(&mut self, writer: &Writer, now: Timestamp) {
        let Some(up_since) = self.up_since.take() else { return };
        let up = u64::try_from(now.duration_since(up_since).as_secs()).unwrap_or_default();
        let renewed =
            time::after(up_since, Duration::from_secs(up - up % timing::MONITOR_PERIOD.as_secs()));
        let patch = json!({"metadata": {"annotations": {RENEWING: null}}, "spec": {"renewTime": format!("{renewed:.6}")}});
        // A Lease that is gone says no more than one that has lapsed.
        let _ = writer.patch(
            &ResourceId::LEASES,
            LEASE_NAMESPACE,
            &self.spec.name,
            None,
            Patch::Merge(patch),
        );
    }

    /// Writes the kubelet's conditions, and keeps those of others.
    pub fn post_conditions(&self, writer: &Writer, cx: &Context) {
        // A Node that is gone stays gone until the kubelet starts again.
        let _ = writer.edit(
            &ResourceId::NODES,
            "",
            &self.spec.name,
            Some(Subresource::Status),
            |node| {
                let old = node["status"]["conditions"].as_array().map_or(&[][..], Vec::as_slice);
                node["status"]["conditions"] = self.merge_conditions(old, cx.now);
            },
        );
    }

    fn merge_conditions(&self, old: &[Value], now: Timestamp) -> Value {
        let (own, now) = (self.conditions(), Value::from(time::stamp(now)));
        let foreign = old.iter().filter(|condition| {
            own.iter().all(|Condition { type_, .. }| condition["type"] != *type_)
        });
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

    fn own_labels(&self) -> BTreeMap<&str, &str> {
        let standard = [
            ("beta.kubernetes.io/arch", "amd64"),
            ("beta.kubernetes.io/os", "linux"),
            ("kubernetes.io/arch", "amd64"),
            ("kubernetes.io/hostname", &self.spec.name),
            ("kubernetes.io/os", "linux"),
        ];
        standard
            .map(|(key, value)| (key, self.spec.labels.get(key).map_or(value, String::as_str)))
            .into()
    }

    fn new_node(&self, cx: &Context) -> Value {
        let mut labels = self.own_labels();
        labels.extend(self.spec.labels.iter().map(|(key, value)| (key.as_str(), value.as_str())));
        let mut status = self.description(cx);
        status["conditions"] = self.merge_conditions(&[], cx.now);
        json!({
            "metadata": {
                "name": self.spec.name,
                "labels": labels,
                "annotations": {"volumes.kubernetes.io/controller-managed-attach-detach": "true"},
            },
            "spec": {"taints": self.spec.taints},
            "status": status,
        })
    }

    /// A Node's status without its conditions.
    fn description(&self, cx: &Context) -> Value {
        let allocatable = self.allocatable();
        let mut capacity = allocatable.clone();
        for scarce in Scarce::ALL {
            let amount = allocatable.get(scarce.resource());
            capacity.set(
                scarce.resource(),
                amount + Quantity::from_bytes(scarce.reserve(amount.units())),
            );
        }
        let list = |amounts: &Resources| -> Value {
            amounts.iter().map(|(name, amount)| (name, amount.to_string())).collect()
        };
        let labels = self.own_labels();
        json!({
            "capacity": list(&capacity),
            "allocatable": list(&allocatable),
            "addresses": [
                {"type": "InternalIP", "address": self.ip.to_string()},
                {"type": "Hostname", "address": self.spec.name},
            ],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": 10250}},
            "nodeInfo": {
                "osImage": "podsim",
                "containerRuntimeVersion": "containerd://1.7.24",
                "kubeletVersion": cx.server.kinds().version.git_version(),
                "operatingSystem": labels.get("kubernetes.io/os"),
                "architecture": labels.get("kubernetes.io/arch"),
            },
        })
    }
}
