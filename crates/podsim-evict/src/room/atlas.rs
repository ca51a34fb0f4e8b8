//! What labels and taints say of the nodes. Many pods ask the same, so each answer is kept.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use k8s_openapi::api::core::v1::{
    NodeSelector, NodeSelectorRequirement, NodeSelectorTerm, TopologySpreadConstraint,
};
use podsim_kube::fit;

use super::node_set::{Domain, NodeSet};
use crate::Candidate;
use crate::model::Model;

/// Values that are made on first use. Each is told how many came before it, as an identity.
pub(super) struct Cache<K, V>(RefCell<BTreeMap<K, Rc<V>>>);

impl<K: Ord, V> Cache<K, V> {
    pub fn new() -> Self {
        Self(RefCell::default())
    }

    pub fn get(&self, key: K, make: impl FnOnce(usize) -> V) -> Rc<V> {
        let mut known = self.0.borrow_mut();
        let id = known.len();
        Rc::clone(known.entry(key).or_insert_with(|| Rc::new(make(id))))
    }
}

/// How one label divides the nodes.
pub(crate) struct Topology<'a> {
    /// The label's values, in order. A domain goes by its place here.
    pub names: Vec<&'a str>,
    pub domains: Vec<Domain>,
    pub labelled: NodeSet,
    of_node: Vec<Option<usize>>,
}

impl Topology<'_> {
    pub fn domain(&self, node: usize) -> Option<usize> {
        self.of_node[node]
    }

    /// The domains to which these nodes belong, in order.
    pub fn domains_of(&self, nodes: &NodeSet) -> Vec<usize> {
        let mut domains: Vec<_> = nodes.iter().filter_map(|node| self.domain(node)).collect();
        domains.sort_unstable();
        domains.dedup();
        domains
    }

    pub fn nodes_of(&self, domains: impl IntoIterator<Item = usize>) -> NodeSet {
        let mut nodes = NodeSet::of(self.of_node.len(), []);
        domains.into_iter().for_each(|domain| nodes.add_domain(&self.domains[domain]));
        nodes
    }
}

/// Where pods with one node selector, node affinity and set of tolerations may go.
pub(crate) struct Reach {
    pub id: usize,
    selected: NodeSet,
    tolerated: NodeSet,
    /// Both selected and tolerated.
    pub nodes: NodeSet,
}

/// The nodes that a spread constraint counts on.
pub(crate) struct Layout<'a> {
    pub id: usize,
    pub topology: Rc<Topology<'a>>,
    pub eligible: NodeSet,
    /// How many domains have such a node.
    pub width: usize,
}

pub(crate) struct Atlas<'a> {
    model: &'a Model<'a>,
    pub all: NodeSet,
    tainted: Vec<usize>,
    topologies: Cache<&'a str, Topology<'a>>,
    /// These two go by JSON, as the API's types have no order.
    reaches: Cache<String, Reach>,
    selections: Cache<String, NodeSet>,
    layouts: Cache<(&'a str, Option<usize>, Option<usize>), Layout<'a>>,
}

impl<'a> Atlas<'a> {
    pub(super) fn of(model: &'a Model<'a>) -> Self {
        let size = model.hosts.len();
        Self {
            model,
            all: NodeSet::of(size, 0..size),
            tainted: (0..size).filter(|node| !model.hosts[*node].taints.is_empty()).collect(),
            topologies: Cache::new(),
            reaches: Cache::new(),
            selections: Cache::new(),
            layouts: Cache::new(),
        }
    }

    pub fn set(&self, nodes: impl IntoIterator<Item = usize>) -> NodeSet {
        NodeSet::of(self.model.hosts.len(), nodes)
    }

    pub fn topology(&self, key: &'a str) -> Rc<Topology<'a>> {
        self.topologies.get(key, |_| {
            let values = || self.model.hosts.iter().map(|host| host.at.labels.get(key));
            let mut names: Vec<_> = values().flatten().map(String::as_str).collect();
            names.sort_unstable();
            names.dedup();
            let of_node: Vec<_> =
                values().map(|value| names.binary_search(&value?.as_str()).ok()).collect();
            let mut domains = vec![Domain::default(); names.len()];
            for (node, domain) in of_node.iter().enumerate() {
                domain.iter().for_each(|domain| domains[*domain].push(node));
            }
            let labelled = self.set(self.all.iter().filter(|node| of_node[*node].is_some()));
            Topology { names, domains, labelled, of_node }
        })
    }

    pub fn reach(&self, pod: &Candidate<'a>) -> Rc<Reach> {
        let labels = pod.spec().and_then(|spec| spec.node_selector.as_ref());
        let asks = (labels, pod.stated_node_affinity(), pod.tolerations());
        self.reaches.get(serde_json::to_string(&asks).unwrap_or_default(), |id| {
            let required = pod.required_nodes().map(|selector| self.meeting(selector));
            let mut selected = required.as_deref().unwrap_or(&self.all).clone();
            for (key, value) in labels.into_iter().flatten() {
                selected.keep(&self.labelled(key, std::slice::from_ref(value)));
            }
            let mut tolerated = self.all.clone();
            for &node in &self.tainted {
                if fit::blocking_taint(self.model.hosts[node].taints, pod.tolerations()).is_some() {
                    tolerated.remove(node);
                }
            }
            let mut nodes = selected.clone();
            nodes.keep(&tolerated);
            Reach { id, selected, tolerated, nodes }
        })
    }

    pub fn layout(
        &self,
        pod: &Candidate<'a>,
        constraint: &'a TopologySpreadConstraint,
    ) -> Rc<Layout<'a>> {
        let (key, reach) = (constraint.topology_key.as_str(), self.reach(pod));
        let by_affinity = constraint.node_affinity_policy.as_deref() != Some("Ignore");
        let by_taints = constraint.node_taints_policy.as_deref() == Some("Honor");
        let identity = (key, by_affinity.then_some(reach.id), by_taints.then_some(reach.id));
        self.layouts.get(identity, |id| {
            let topology = self.topology(key);
            let mut eligible = topology.labelled.clone();
            eligible.keep(if by_affinity { &reach.selected } else { &self.all });
            eligible.keep(if by_taints { &reach.tolerated } else { &self.all });
            Layout { id, width: topology.domains_of(&eligible).len(), topology, eligible }
        })
    }

    pub(super) fn meeting(&self, selector: &'a NodeSelector) -> Rc<NodeSet> {
        self.selections.get(serde_json::to_string(selector).unwrap_or_default(), |_| {
            let mut likely = self.set([]);
            selector.node_selector_terms.iter().for_each(|term| likely.add(&self.at_most(term)));
            let meets =
                |node: &usize| fit::node_selector_matches(selector, self.model.hosts[*node].at);
            self.set(likely.iter().filter(meets))
        })
    }

    /// Narrows a term down cheaply. Each local volume and DaemonSet pod has one that names its node.
    fn at_most(&self, term: &'a NodeSelectorTerm) -> NodeSet {
        let listing = |tests: &'a Option<Vec<NodeSelectorRequirement>>| {
            let test = tests.iter().flatten().find(|test| test.operator == "In")?;
            Some((test.key.as_str(), test.values.as_deref().unwrap_or_default()))
        };
        match (listing(&term.match_fields), listing(&term.match_expressions)) {
            (Some((_, names)), _) => self.set(names.iter().filter_map(|it| self.model.host(it))),
            (None, Some((key, values))) => self.labelled(key, values),
            (None, None) => self.all.clone(),
        }
    }

    fn labelled(&self, key: &'a str, values: &[String]) -> NodeSet {
        let topology = self.topology(key);
        let domain = |value: &String| topology.names.binary_search(&value.as_str()).ok();
        topology.nodes_of(values.iter().filter_map(domain))
    }
}
