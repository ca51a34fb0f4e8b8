//! What the scheduler keeps of a pod: a [`Tenant`] of any, a [`Candidate`] of one that waits.

use std::sync::Arc;

use k8s_openapi::{
    api::core::v1::{Pod, PodSpec, Toleration},
    jiff::Timestamp,
};
use podsim_kube::{
    fit::{self, HostPort, NodeAffinity, PodAffinity},
    pod,
};

use super::{load::Demand, spread::Constraint};
use crate::{controllers::storage, frame::Key, label_index::Labels};

/// The reason of the `DisruptionTarget` condition on a victim of preemption.
pub(super) const PREEMPTED: &str = "PreemptionByScheduler";

/// All that other pods' affinities and spread constraints can tell of a pod. Replicas share one.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Profile {
    pub namespace: Arc<str>,
    pub labels: Labels,
    pub affinity: PodAffinity,
}

/// A pod as it weighs on a node.
#[derive(Clone, Debug)]
pub(super) struct Tenant {
    pub key: Key,
    pub profile: Arc<Profile>,
    pub priority: i32,
    pub demand: Demand,
    pub ports: Vec<HostPort>,
    /// The names of the claims that it mounts.
    pub claims: Vec<String>,
    pub terminating: bool,
    pub preempted: bool,
    pub started: Option<Timestamp>,
    generation: Option<i64>,
}

impl Tenant {
    pub fn of(key: Key, pod: &Pod, spec: &PodSpec) -> Self {
        let profile = Profile {
            namespace: key.namespace.clone(),
            labels: pod.metadata.labels.clone().unwrap_or_default(),
            affinity: PodAffinity::of(spec, &key.namespace),
        };
        let mut tenant = Self {
            profile: Arc::new(profile),
            priority: spec.priority.unwrap_or_default(),
            demand: Demand::of(spec),
            ports: fit::host_ports(spec),
            claims: storage::claim_names(pod).collect(),
            terminating: pod::is_terminating(pod),
            preempted: false,
            started: None,
            generation: pod.metadata.generation,
            key,
        };
        tenant.follow_status(pod);
        tenant
    }

    /// Whether this version of the pod differs at most in its status.
    pub fn is_current(&self, pod: &Pod) -> bool {
        self.generation == pod.metadata.generation
            && self.terminating == pod::is_terminating(pod)
            && self.profile.labels.iter().eq(pod.metadata.labels.iter().flatten())
    }

    pub fn follow_status(&mut self, pod: &Pod) {
        self.started = pod.status.as_ref().and_then(|status| Some(status.start_time.as_ref()?.0));
        self.preempted = pod::condition(pod, "DisruptionTarget").is_some_and(|condition| {
            condition.status == "True" && condition.reason.as_deref() == Some(PREEMPTED)
        });
    }
}

/// A pod that waits for a node, and what it asks of one.
#[derive(Debug)]
pub(super) struct Candidate {
    pub tenant: Tenant,
    pub tolerations: Vec<Toleration>,
    pub node_affinity: NodeAffinity,
    pub spread: Vec<Constraint>,
    pub may_preempt: bool,
    /// The uid of its controller.
    pub controller: Option<String>,
}

impl Candidate {
    pub fn of(key: Key, pod: &Pod, spec: &PodSpec) -> Self {
        let tenant = Tenant::of(key, pod, spec);
        let mut owners = pod.metadata.owner_references.iter().flatten();
        Self {
            tolerations: spec.tolerations.clone().unwrap_or_default(),
            node_affinity: NodeAffinity::of(spec),
            spread: (spec.topology_spread_constraints.iter().flatten())
                .map(|constraint| Constraint::stated(constraint, &tenant.profile.labels))
                .collect(),
            may_preempt: spec.preemption_policy.as_deref() != Some("Never"),
            controller: owners
                .find(|owner| owner.controller == Some(true))
                .map(|owner| owner.uid.clone()),
            tenant,
        }
    }

    /// Whether any of its spread constraints counts such a pod.
    pub fn spreads_from(&self, other: &Profile) -> bool {
        self.spread.iter().any(|constraint| constraint.counts(&self.tenant.profile, other))
    }
}
