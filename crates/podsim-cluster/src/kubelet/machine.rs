//! A machine, and what its kubelet tells of it.

use std::{collections::BTreeMap, net::Ipv4Addr, time::Duration};

use k8s_openapi::{
    api::core::v1::{Node, Taint},
    jiff::Timestamp,
};

use podsim_kube::{Quantity, Resources};
use serde_json::{Value, json};

use super::{image::Pulls, node_writes::Registration, timing, usage::Scarce};
use crate::{
    NodeSpec,
    frame::{Context, time},
};

const DEFAULT_DISK_BYTES: i64 = 100 << 30;

pub(super) struct Machine {
    pub spec: NodeSpec,
    pub ip: Ipv4Addr,
    /// When its kubelet started, unless that is silent.
    up_since: Option<Timestamp>,
    /// Its Node, as last seen.
    pub node: NodeView,
    /// Whether it has ever seen its Node. Until then it cannot judge a pod, and starts none.
    pub has_seen_node: bool,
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
#[derive(Clone, Copy)]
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
            has_seen_node: false,
            pulls: Pulls::default(),
            pressure: BTreeMap::new(),
        }
    }

    pub fn is_up(&self) -> bool {
        self.up_since.is_some()
    }

    pub fn learn(&mut self, node: &Node) {
        self.has_seen_node = true;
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

    pub fn start(&mut self, now: Timestamp) {
        self.up_since = Some(now);
    }

    /// Silences the kubelet. If it was up, returns the time of its last heartbeat.
    pub fn stop(&mut self, now: Timestamp) -> Option<Timestamp> {
        let up_since = self.up_since.take()?;
        let up = u64::try_from(now.duration_since(up_since).as_secs()).unwrap_or_default();
        Some(time::after(up_since, Duration::from_secs(up - up % timing::MONITOR_PERIOD.as_secs())))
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

    pub fn registration(&self, cx: &Context) -> Registration {
        let mut labels = self.own_labels();
        labels.extend(self.spec.labels.iter().map(|(key, value)| (key.as_str(), value.as_str())));
        let node = json!({
            "metadata": {
                "name": self.spec.name,
                "labels": labels,
                "annotations": {"volumes.kubernetes.io/controller-managed-attach-detach": "true"},
            },
            "spec": {"taints": self.spec.taints},
        });
        let (own_labels, description) = (json!(self.own_labels()), self.description(cx));
        Registration { node, own_labels, description, conditions: self.conditions() }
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
