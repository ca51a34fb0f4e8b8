//! When a node was last heard of, and what is written once that is too long ago.

use k8s_openapi::{
    api::core::v1::{Node, Taint},
    jiff::Timestamp,
};
use podsim_apiserver::Object;
use serde_json::{Value, json};

use super::taints::{self, NOT_READY, UNREACHABLE};
use crate::{
    controllers::edit_list,
    frame::{Context, time},
    kubelet::RENEWING,
};

/// `--node-monitor-grace-period`.
const GRACE_SECS: i64 = 50;
/// `--node-startup-grace-period`, for a node that has never posted a status.
const STARTUP_GRACE_SECS: i64 = 60;

/// A node's `Ready` condition.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Readiness {
    Unreported,
    Ready,
    NotReady,
    Unknown,
}

impl Readiness {
    pub fn of(node: &Node) -> Self {
        match taints::condition(node, "Ready").map(|ready| ready.status.as_str()) {
            None => Self::Unreported,
            Some("True") => Self::Ready,
            Some("Unknown") => Self::Unknown,
            Some(_) => Self::NotReady,
        }
    }

    /// The key of the taint that drives pods off such a node.
    pub fn taint(self) -> Option<&'static str> {
        match self {
            Self::Unreported | Self::Ready => None,
            Self::NotReady => Some(NOT_READY),
            Self::Unknown => Some(UNREACHABLE),
        }
    }
}

/// What eviction by zone reads of a node.
#[derive(Debug, PartialEq)]
pub(super) struct Health {
    pub readiness: Readiness,
    pub zone: [Option<String>; 2],
    /// Whether it counts towards its zone's state.
    pub counts: bool,
    pub evicting: Vec<Taint>,
}

impl Health {
    pub fn of(node: &Node) -> Self {
        let label = |key| node.metadata.labels.as_ref()?.get(key).cloned();
        Self {
            readiness: Readiness::of(node),
            zone: ["topology.kubernetes.io/region", "topology.kubernetes.io/zone"].map(label),
            counts: label("node.kubernetes.io/exclude-disruption").is_none(),
            evicting: taints::of(node)
                .iter()
                .filter(|it| it.effect == "NoExecute")
                .cloned()
                .collect(),
        }
    }
}

/// The last renewal of a node's Lease; the end of time while a simulated kubelet keeps it.
pub(super) fn renewal(lease: &Object, now: Timestamp) -> Option<Timestamp> {
    let lease = lease.value();
    if lease["metadata"]["annotations"][RENEWING] == "true" {
        return Some(Timestamp::MAX);
    }
    Some(lease["spec"]["renewTime"].as_str()?.parse::<Timestamp>().ok()?.min(now))
}

/// When a node that was last heard of at `heard` counts as silent, if it ever newly does.
pub(super) fn silence_deadline(readiness: Readiness, heard: Timestamp) -> Option<Timestamp> {
    let grace = match readiness {
        Readiness::Unknown => return None,
        Readiness::Unreported => STARTUP_GRACE_SECS,
        Readiness::Ready | Readiness::NotReady => GRACE_SECS,
    };
    (heard != Timestamp::MAX).then(|| time::after_secs(heard, grace))
}

/// Turns the conditions that a kubelet reports to `Unknown`.
pub(super) fn mark_unknown(cx: &Context, node: &mut Value) {
    let (created, now) = (node["metadata"]["creationTimestamp"].clone(), time::stamp(cx.now));
    edit_list(&mut node["status"], "conditions", |conditions| {
        for type_ in ["Ready", "MemoryPressure", "DiskPressure", "PIDPressure"] {
            let unknown = |reason: &str, message: &str, heartbeat: &Value| {
                json!({
                    "type": type_,
                    "status": "Unknown",
                    "reason": reason,
                    "message": message,
                    "lastHeartbeatTime": heartbeat,
                    "lastTransitionTime": now,
                })
            };
            match conditions.iter_mut().find(|condition| condition["type"] == type_) {
                Some(old) if old["status"] == "Unknown" => {}
                Some(old) => {
                    let message = "Kubelet stopped posting node status.";
                    *old = unknown("NodeStatusUnknown", message, &old["lastHeartbeatTime"]);
                }
                None => {
                    let message = "Kubelet never posted node status.";
                    conditions.push(unknown("NodeStatusNeverUpdated", message, &created));
                }
            }
        }
    });
}
