//! The debug payload: what is known of a pod and its node at the moment that matters.

mod payload;
mod render;
mod size;

use std::time::Duration;

use k8s_openapi::api::core::v1::{Event, Node};
use serde::Deserialize;

pub use self::payload::{
    ConditionInfo, ContainerInfo, ContainerState, EventInfo, ExitInfo, NodeInfo, PodDebugInfo,
    PodInfo, Trigger,
};
use crate::settings::duration;

/// What goes into a [`PodDebugInfo`].
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
#[non_exhaustive]
pub struct DebugSettings {
    /// Whether there is a payload at all; there is by default.
    pub enabled: bool,
    /// A plain failure gets none if its app ran, and for less than this: a minute by default.
    #[serde(deserialize_with = "duration")]
    pub min_run_time: Duration,
    /// How many of the pod's Events to keep; 10 by default.
    pub max_pod_events: usize,
    /// How many of the node's Events to keep; 10 by default.
    pub max_node_events: usize,
    /// The labels of the node that may be shown; by default Armada's pool and node type.
    pub node_labels: Vec<String>,
    /// The annotations of the node that may be shown; none by default.
    pub node_annotations: Vec<String>,
    /// How long the JSON may be; 16 KiB by default.
    pub max_bytes: usize,
}

impl Default for DebugSettings {
    fn default() -> Self {
        Self {
            enabled: true,
            min_run_time: Duration::from_mins(1),
            max_pod_events: 10,
            max_node_events: 10,
            node_labels: vec!["armadaproject.io/pool".into(), "armadaproject.io/node-type".into()],
            node_annotations: Vec::new(),
            max_bytes: 16 << 10,
        }
    }
}

/// What is known besides the pod. The default knows nothing.
#[derive(Clone, Debug, Default)]
pub struct Evidence<'a> {
    pub(crate) events: Vec<&'a Event>,
    node: NodeLookup<'a>,
}

#[derive(Clone, Copy, Debug, Default)]
enum NodeLookup<'a> {
    #[default]
    NotMade,
    Found(&'a Node),
    Gone,
}

impl<'a> Evidence<'a> {
    /// Adds Events. Those about neither this very pod nor its node are ignored.
    #[must_use]
    pub fn events(mut self, events: impl IntoIterator<Item = &'a Event>) -> Self {
        self.events.extend(events);
        self
    }

    /// Adds the result of looking up the pod's node. `None` says that the node **is gone**; if the
    /// lookup failed, do not call this.
    #[must_use]
    pub fn node(self, node: Option<&'a Node>) -> Self {
        Self { node: node.map_or(NodeLookup::Gone, NodeLookup::Found), ..self }
    }
}
