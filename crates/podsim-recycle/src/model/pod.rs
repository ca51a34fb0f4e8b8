//! A pool's pod, and the claim that locks it.

use std::cmp::Reverse;

use k8s_openapi::{api::core::v1::Pod, jiff::Timestamp};
use kube::ResourceExt;
use podsim_kube::pod;
use serde::{Deserialize, Serialize};

use super::{Identity, Pool, annotation, keys};

/// One loan of a pod to a sandbox.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Claim {
    pub stage: Stage,
    pub sandbox: String,
    pub uid: String,
    /// The pod's resourceVersion when it was claimed, which no other claim on it can have.
    pub lease: String,
}

/// A claim only moves forward, so a pod whose recycling has begun never goes back into use.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Stage {
    /// The sandbox has the pod, or is about to.
    Lent,
    /// The sandbox gave it back.
    Returned,
    /// The sandbox is gone, or does not list the pod and never will.
    Abandoned,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Lock {
    Free,
    Claimed(Claim),
    /// The claim does not parse, for this cause. Someone may be using the pod.
    Malformed(String),
}

/// What the pool keeps of a pod.
#[derive(Clone, Debug)]
pub(crate) struct PoolPod {
    pub id: Identity,
    pub pool: String,
    pub revision: String,
    pub lock: Lock,
    pub is_ready: bool,
    pub is_terminal: bool,
    pub is_to_be_evicted: bool,
    /// Since when it has been Ready, or not.
    pub since: Timestamp,
    owner: Option<String>,
    is_scheduled: bool,
    phase_rank: u8,
    restarts: i32,
}

impl PoolPod {
    pub fn read(object: &Pod) -> Self {
        let id = Identity::of("Pod", &object.metadata);
        let label = |key: &str| object.labels().get(key).cloned().unwrap_or_default();
        let lock = match annotation(&object.metadata, keys::CLAIM).map(serde_json::from_str) {
            None => Lock::Free,
            Some(Ok(claim)) => Lock::Claimed(claim),
            Some(Err(cause)) => Lock::Malformed(format!("annotation {}: {cause}", keys::CLAIM)),
        };
        let transition = pod::condition(object, "Ready")
            .and_then(|condition| condition.last_transition_time.as_ref());
        let owner = object.owner_references().iter().find(|owner| owner.kind == "Pool");
        let restarts = pod::app_statuses(object).iter().map(|status| status.restart_count).max();
        Self {
            pool: label(keys::POOL_NAME),
            revision: label(keys::REVISION),
            lock,
            is_ready: pod::phase(object) == "Running" && pod::is_ready(object),
            is_terminal: pod::is_terminal(object),
            is_to_be_evicted: object.labels().contains_key(keys::EVICT),
            since: transition.map_or(id.created, |time| time.0),
            owner: owner.map(|owner| owner.uid.clone()),
            is_scheduled: pod::node_name(object).is_some(),
            phase_rank: match pod::phase(object) {
                "Running" => 2,
                "Unknown" => 1,
                _ => 0,
            },
            restarts: restarts.unwrap_or_default(),
            id,
        }
    }

    /// Whether it is live and the pool's own, and not left over from an earlier pool of that name.
    pub fn is_in(&self, pool: &Pool) -> bool {
        !self.id.is_terminating
            && self.pool == pool.id.name
            && self.owner.as_ref() == Some(&pool.id.uid)
    }

    pub fn claim(&self) -> Option<&Claim> {
        match &self.lock {
            Lock::Claimed(claim) => Some(claim),
            Lock::Free | Lock::Malformed(_) => None,
        }
    }

    /// Sorts the pod that will be missed least first.
    pub fn deletion_order(&self) -> impl Ord {
        (
            self.is_scheduled,
            self.phase_rank,
            self.is_ready.then_some(self.since),
            Reverse(self.restarts),
            Reverse(self.id.created),
            &self.id.name,
        )
    }
}
