//! A pod as its controller sees it.

use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;
use podsim_apiserver::{Object, ResourceId};
use podsim_kube::pod;

use super::Child;
use crate::frame::{Observed, time};

/// The first three are in the order in which pods are given up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Phase {
    Pending,
    Unknown,
    Running,
    Succeeded,
    Failed,
}

pub(crate) struct Member {
    /// The bytes are the store's own.
    pub object: Arc<Object>,
    pub phase: Phase,
    pub node: Option<Box<str>>,
    /// Since when it is ready, if it is.
    pub ready_since: Option<Timestamp>,
    /// The highest restart count among its app containers.
    pub restarts: i32,
    pub deletion_cost: i32,
}

impl Child for Member {
    const RESOURCE: ResourceId = ResourceId::PODS;

    fn read(change: &Observed) -> Option<Self> {
        let pod = change.pod()?;
        let phase = match pod::phase(pod) {
            "Unknown" => Phase::Unknown,
            "Running" => Phase::Running,
            "Succeeded" => Phase::Succeeded,
            "Failed" => Phase::Failed,
            _ => Phase::Pending,
        };
        let ready = pod::condition(pod, "Ready").filter(|ready| ready.status == "True");
        let annotations = pod.metadata.annotations.as_ref();
        let cost =
            annotations.and_then(|all| all.get("controller.kubernetes.io/pod-deletion-cost"));
        Some(Self {
            object: change.object.clone(),
            phase,
            node: pod::node_name(pod).map(Box::from),
            // Without a time it never counts as ready for long enough.
            ready_since: ready.map(|ready| {
                ready.last_transition_time.as_ref().map_or(Timestamp::MAX, |time| time.0)
            }),
            restarts: pod::app_statuses(pod)
                .iter()
                .map(|status| status.restart_count)
                .max()
                .unwrap_or(0),
            deletion_cost: cost.and_then(|cost| cost.parse().ok()).unwrap_or(0),
        })
    }

    fn object(&self) -> &Object {
        &self.object
    }
}

impl Member {
    pub fn name(&self) -> &str {
        &self.object.meta.name
    }

    pub fn label(&self, key: &str) -> Option<&str> {
        self.object.meta.labels.get(key).map(String::as_str)
    }

    pub fn created(&self) -> Timestamp {
        self.object.meta.creation_timestamp
    }

    pub fn is_ready(&self) -> bool {
        self.ready_since.is_some()
    }

    pub fn has_ended(&self) -> bool {
        matches!(self.phase, Phase::Succeeded | Phase::Failed)
    }

    pub fn is_terminating(&self) -> bool {
        self.object.meta.is_terminating()
    }

    /// Whether it runs or will run, and is not being deleted.
    pub fn is_active(&self) -> bool {
        !self.has_ended() && !self.is_terminating()
    }

    /// When it counts as available, if it stays ready.
    pub fn available_from(&self, min_ready_seconds: Option<i32>) -> Option<Timestamp> {
        let since = self.ready_since?;
        match min_ready_seconds {
            None | Some(0) => Some(Timestamp::MIN),
            Some(_) if since == Timestamp::MAX => None,
            Some(seconds) => Some(time::after_secs(since, seconds.into())),
        }
    }

    /// How far it has come. Controllers first give up the pods that have come least far.
    pub fn progress(&self) -> impl Ord + use<> {
        (self.node.is_some(), self.phase, self.is_ready())
    }
}
