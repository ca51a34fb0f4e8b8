//! What a diagnosis knows besides the pod.

use std::time::Duration;

use k8s_openapi::api::core::v1::{Event, Node};
use k8s_openapi::jiff::Timestamp;

/// How long a state may last before it counts as a fault.
///
/// ```
/// # use std::time::Duration;
/// let mut thresholds = podsim_classify::Thresholds::default();
/// thresholds.start_slack = Duration::from_secs(20 * 60);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Thresholds {
    /// How long a pod may outlast its grace period. The default is one minute.
    pub terminating_slack: Duration,
    /// How long a pod may be pending. The default is five minutes.
    pub start_slack: Duration,
    /// How long a running pod may be unready. The default is two minutes.
    pub not_ready_slack: Duration,
    /// How long a container must run before its last exit is forgotten. The default is ten minutes.
    pub stable_after: Duration,
}

impl Default for Thresholds {
    fn default() -> Self {
        Self {
            terminating_slack: Duration::from_mins(1),
            start_slack: Duration::from_mins(5),
            not_ready_slack: Duration::from_mins(2),
            stable_after: Duration::from_mins(10),
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) enum NodeLookup<'a> {
    NotMade,
    Found(&'a Node),
    Gone,
}

/// The time, and what else is known about a pod.
///
/// ```
/// # use k8s_openapi::api::core::v1::{Event, Node};
/// # use podsim_classify::Context;
/// # let (now, node, events) = (Default::default(), Some(Node::default()), [Event::default()]);
/// let context = Context::at(now).node(node.as_ref()).events(&events);
/// ```
#[derive(Clone, Debug)]
pub struct Context<'a> {
    pub(crate) now: Timestamp,
    pub(super) node: NodeLookup<'a>,
    pub(super) nodes: Vec<&'a Node>,
    pub(super) events: Vec<&'a Event>,
    pub(super) thresholds: Thresholds,
}

impl<'a> Context<'a> {
    /// Knows only the time, and uses the default thresholds.
    pub fn at(now: Timestamp) -> Self {
        Self {
            now,
            node: NodeLookup::NotMade,
            nodes: Vec::new(),
            events: Vec::new(),
            thresholds: Thresholds::default(),
        }
    }

    /// Adds the result of looking up the pod's node, as `Api::get_opt` returns it.
    ///
    /// `None` says that the node **is gone**. If you did not look, or were not allowed to, do not
    /// call this. It has no effect on a pod that is unbound, or bound to another node.
    #[must_use]
    pub fn node(self, node: Option<&'a Node>) -> Self {
        Self { node: node.map_or(NodeLookup::Gone, NodeLookup::Found), ..self }
    }

    /// Adds the cluster's nodes, which matter only to a pod that has none yet.
    ///
    /// They show whether a taint that keeps the pod off marks a node as sick or as reserved. The
    /// scheduler of Kubernetes 1.34 does not say so.
    #[must_use]
    pub fn nodes(mut self, nodes: impl IntoIterator<Item = &'a Node>) -> Self {
        self.nodes.extend(nodes);
        self
    }

    /// Adds events. Those about other objects, or an earlier pod of the same name, are ignored.
    #[must_use]
    pub fn events(mut self, events: impl IntoIterator<Item = &'a Event>) -> Self {
        self.events.extend(events);
        self
    }

    /// Replaces the thresholds.
    #[must_use]
    pub fn thresholds(self, thresholds: Thresholds) -> Self {
        Self { thresholds, ..self }
    }
}
