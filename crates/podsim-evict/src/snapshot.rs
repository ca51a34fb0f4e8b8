//! What a cycle knows of the cluster.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{Namespace, Node, PersistentVolume, PersistentVolumeClaim, Pod};
use k8s_openapi::api::policy::v1::PodDisruptionBudget;
use k8s_openapi::api::scheduling::v1::PriorityClass;
use k8s_openapi::jiff::Timestamp;

/// A cluster at one moment. The order of its lists changes no decision.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Snapshot {
    /// The moment, from which ages are measured.
    pub now: Timestamp,
    /// The nodes.
    pub nodes: Vec<Node>,
    /// The pods of all namespaces.
    pub pods: Vec<Pod>,
    /// The namespaces.
    pub namespaces: Vec<Namespace>,
    /// The disruption budgets.
    pub budgets: Vec<PodDisruptionBudget>,
    /// The volume claims.
    pub claims: Vec<PersistentVolumeClaim>,
    /// The persistent volumes. One that is missing ties its pod to no node.
    pub volumes: Vec<PersistentVolume>,
    /// The priority classes.
    pub priority_classes: Vec<PriorityClass>,
    /// What nodes and pods were measured to use.
    pub metrics: Option<Metrics>,
}

impl Snapshot {
    /// An empty cluster at `now`.
    pub fn at(now: Timestamp) -> Self {
        Self { now, ..Self::default() }
    }
}

/// A part of a [`Snapshot`] that only some policies cannot do without.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Input {
    /// [`Snapshot::namespaces`].
    Namespaces,
    /// [`Snapshot::budgets`].
    Budgets,
    /// [`Snapshot::claims`].
    Claims,
    /// [`Snapshot::volumes`] and the claims that lead to them, if any pod mounts a claim.
    Volumes,
    /// [`Snapshot::priority_classes`].
    PriorityClasses,
    /// [`Snapshot::metrics`].
    Metrics,
}

/// Measured use of CPU and memory.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Metrics {
    /// By node name.
    pub nodes: BTreeMap<String, Usage>,
    /// By namespace and name.
    pub pods: BTreeMap<(String, String), Usage>,
}

/// One measurement.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    /// CPU, in thousandths of a core.
    pub millicores: i64,
    /// Memory.
    pub bytes: i64,
}
