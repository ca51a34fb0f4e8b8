//! The nodes, numbered, and the topology domains that their labels form.

use std::{collections::BTreeMap, ops};

use k8s_openapi::api::core::v1::{Node, Taint};
use podsim_kube::{Resources, fit::NodeRef};

use super::load::{Amounts, Load};
use crate::label_index::Labels;

pub(super) const ZONE: &str = "topology.kubernetes.io/zone";

/// A node's number. A name keeps its number for the whole run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct NodeId(usize);

/// What the filters read of a Node object.
#[derive(Debug, Default, PartialEq)]
pub(super) struct Traits {
    pub labels: Labels,
    pub taints: Vec<Taint>,
    pub cordoned: bool,
    pub allocatable: Amounts,
}

impl Traits {
    pub fn of(node: &Node) -> Self {
        let allocatable = node.status.as_ref().and_then(|status| status.allocatable.as_ref());
        Self {
            labels: node.metadata.labels.clone().unwrap_or_default(),
            taints: node.spec.as_ref().and_then(|spec| spec.taints.clone()).unwrap_or_default(),
            cordoned: node.spec.as_ref().is_some_and(|spec| spec.unschedulable == Some(true)),
            allocatable: Amounts::of(&Resources::of(allocatable)),
        }
    }
}

/// A node's name, and what is known under it. Pods may be bound to a name that has no Node.
#[derive(Debug)]
pub(super) struct Host {
    pub name: String,
    pub exists: bool,
    pub traits: Traits,
    pub load: Load,
}

impl Host {
    pub fn as_ref(&self) -> NodeRef<'_> {
        NodeRef { name: &self.name, labels: &self.traits.labels }
    }
}

/// The domains of one label: each of its values has a number.
#[derive(Debug, Default)]
pub(super) struct Topology {
    numbers: BTreeMap<String, usize>,
    by_node: Vec<Option<usize>>,
}

impl Topology {
    pub fn domain(&self, node: NodeId) -> Option<usize> {
        self.by_node.get(node.0).copied().flatten()
    }

    /// One more than the highest number.
    pub fn domains(&self) -> usize {
        self.numbers.len()
    }

    fn assign(&mut self, node: NodeId, value: Option<&String>) {
        let next = self.numbers.len();
        self.by_node.resize(self.by_node.len().max(node.0 + 1), None);
        self.by_node[node.0] =
            value.map(|value| *self.numbers.entry(value.clone()).or_insert(next));
    }
}

#[derive(Debug, Default)]
pub(super) struct Nodes {
    hosts: Vec<Host>,
    ids: BTreeMap<String, NodeId>,
    topologies: BTreeMap<String, Topology>,
    no_topology: Topology,
    order: Vec<NodeId>,
    order_is_stale: bool,
}

impl Nodes {
    /// The number for this name, whether or not there is such a Node.
    pub fn id(&mut self, name: &str) -> NodeId {
        if let Some(id) = self.ids.get(name) {
            return *id;
        }
        let id = NodeId(self.hosts.len());
        self.ids.insert(name.to_owned(), id);
        let (traits, load) = Default::default();
        self.hosts.push(Host { name: name.to_owned(), exists: false, traits, load });
        id
    }

    /// The existing node of this name.
    pub fn find(&self, name: &str) -> Option<NodeId> {
        self.ids.get(name).copied().filter(|id| self[*id].exists)
    }

    /// Takes in a Node, or its deletion, and says whether that changed anything.
    pub fn set(&mut self, name: &str, traits: Option<Traits>) -> bool {
        let id = self.id(name);
        let host = &mut self.hosts[id.0];
        let (exists, traits) = (traits.is_some(), traits.unwrap_or_default());
        if host.exists == exists && host.traits == traits {
            return false;
        }
        if host.exists != exists || host.traits.labels != traits.labels {
            for key in host.traits.labels.keys().chain(traits.labels.keys()) {
                self.topologies.entry(key.clone()).or_default().assign(id, traits.labels.get(key));
            }
            self.order_is_stale = true;
        }
        (host.exists, host.traits) = (exists, traits);
        true
    }

    /// Brings [`Self::all`] up to date.
    pub fn refresh_order(&mut self) {
        if !std::mem::take(&mut self.order_is_stale) {
            return;
        }
        let mut seen = BTreeMap::new();
        let existing = (0..self.hosts.len()).map(NodeId).filter(|id| self[*id].exists);
        let mut ranked: Vec<_> = existing
            .map(|id| {
                let rank = seen.entry(self.topology(ZONE).domain(id)).or_insert(0_usize);
                *rank += 1;
                (*rank, id)
            })
            .collect();
        ranked.sort_unstable();
        self.order = ranked.into_iter().map(|(_, id)| id).collect();
    }

    /// The existing nodes. Zones take turns, so that a search that stops early has seen them all.
    pub fn all(&self) -> &[NodeId] {
        &self.order
    }

    pub fn topology(&self, key: &str) -> &Topology {
        self.topologies.get(key).unwrap_or(&self.no_topology)
    }

    pub fn load_mut(&mut self, id: NodeId) -> &mut Load {
        &mut self.hosts[id.0].load
    }
}

impl ops::Index<NodeId> for Nodes {
    type Output = Host;

    fn index(&self, id: NodeId) -> &Host {
        &self.hosts[id.0]
    }
}
