//! What a pod asks of a node's labels: `nodeSelector` and node affinity.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::core::v1::{
    Node, NodeSelector, NodeSelectorRequirement, NodeSelectorTerm, PodSpec, PreferredSchedulingTerm,
};

const NAME_FIELD: &str = "metadata.name";

/// The parts of a node that selectors read.
#[derive(Clone, Copy, Debug)]
pub struct NodeRef<'a> {
    /// Its name.
    pub name: &'a str,
    /// Its labels.
    pub labels: &'a BTreeMap<String, String>,
}

impl<'a> From<&'a Node> for NodeRef<'a> {
    fn from(node: &'a Node) -> Self {
        static NO_LABELS: BTreeMap<String, String> = BTreeMap::new();
        Self {
            name: node.metadata.name.as_deref().unwrap_or_default(),
            labels: node.metadata.labels.as_ref().unwrap_or(&NO_LABELS),
        }
    }
}

/// A pod's `nodeSelector` and node affinity.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct NodeAffinity {
    labels: BTreeMap<String, String>,
    required: Option<NodeSelector>,
    preferred: Vec<PreferredSchedulingTerm>,
}

impl NodeAffinity {
    /// What this pod asks.
    pub fn of(spec: &PodSpec) -> Self {
        let affinity = spec.affinity.as_ref().and_then(|affinity| affinity.node_affinity.clone());
        let affinity = affinity.unwrap_or_default();
        Self {
            labels: spec.node_selector.clone().unwrap_or_default(),
            required: affinity.required_during_scheduling_ignored_during_execution,
            preferred: affinity
                .preferred_during_scheduling_ignored_during_execution
                .unwrap_or_default(),
        }
    }

    /// Whether the node meets both the `nodeSelector` and the required affinity.
    pub fn allows(&self, node: NodeRef<'_>) -> bool {
        self.labels.iter().all(|(key, value)| node.labels.get(key) == Some(value))
            && self.required.as_ref().is_none_or(|selector| node_selector_matches(selector, node))
    }

    /// The summed weights of the preferred terms that the node meets.
    pub fn preference(&self, node: NodeRef<'_>) -> i64 {
        let met = self.preferred.iter().filter(|term| term_matches(&term.preference, node));
        met.map(|term| i64::from(term.weight)).sum()
    }

    /// The only nodes that can be allowed, if every required term names its nodes, as the terms of
    /// a DaemonSet's pods do.
    pub fn named_nodes(&self) -> Option<BTreeSet<&str>> {
        let terms = &self.required.as_ref()?.node_selector_terms;
        let mut names = BTreeSet::new();
        for term in terms {
            let lists = (term.match_fields.iter().flatten())
                .filter(|field| field.key == NAME_FIELD && field.operator == "In")
                .map(|field| field.values.iter().flatten().map(String::as_str).collect());
            names.append(&mut lists.reduce(|a: BTreeSet<&str>, b| &a & &b)?);
        }
        (!terms.is_empty()).then_some(names)
    }
}

/// Whether the node meets any of the selector's terms.
pub fn node_selector_matches(selector: &NodeSelector, node: NodeRef<'_>) -> bool {
    selector.node_selector_terms.iter().any(|term| term_matches(term, node))
}

fn term_matches(term: &NodeSelectorTerm, node: NodeRef<'_>) -> bool {
    let on_labels = term.match_expressions.as_deref().unwrap_or_default();
    let on_fields = term.match_fields.as_deref().unwrap_or_default();
    // Unlike an empty label selector, an empty term matches nothing.
    !(on_labels.is_empty() && on_fields.is_empty())
        && on_labels.iter().all(|test| holds(test, node.labels.get(&test.key).map(String::as_str)))
        && on_fields.iter().all(|test| holds(test, (test.key == NAME_FIELD).then_some(node.name)))
}

fn holds(test: &NodeSelectorRequirement, value: Option<&str>) -> bool {
    let values = test.values.as_deref().unwrap_or_default();
    let is_listed = || values.iter().any(|listed| Some(listed.as_str()) == value);
    let numbers = || match values {
        [bound] => Some((value?.parse::<i64>().ok()?, bound.parse::<i64>().ok()?)),
        _ => None,
    };
    match test.operator.as_str() {
        "In" => is_listed(),
        "NotIn" => !is_listed(),
        "Exists" => value.is_some(),
        "DoesNotExist" => value.is_none(),
        "Gt" => numbers().is_some_and(|(number, bound)| number > bound),
        "Lt" => numbers().is_some_and(|(number, bound)| number < bound),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::fit::parse;

    fn requiring(terms: Value) -> NodeAffinity {
        NodeAffinity::of(&parse(json!({"containers": [], "affinity": {"nodeAffinity": {
            "requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms},
        }}})))
    }

    #[test]
    fn one_term_must_hold_in_full() {
        let node: Node = parse(json!({"metadata": {"name": "a", "labels": {"cores": "8"}}}));
        let allows = |terms| requiring(terms).allows((&node).into());
        let many = json!({"key": "cores", "operator": "Gt", "values": ["4"]});
        let zoned = json!({"key": "zone", "operator": "Exists"});
        assert!(allows(json!([{"matchExpressions": [zoned]}, {"matchExpressions": [many]}])));
        assert!(!allows(json!([{"matchExpressions": [zoned, many]}])));
        assert!(!allows(json!([{}])));
    }

    #[test]
    fn nodes_are_named_only_if_every_term_names_them() {
        let named =
            json!({"matchFields": [{"key": NAME_FIELD, "operator": "In", "values": ["a"]}]});
        let labelled = json!({"matchExpressions": [{"key": "zone", "operator": "Exists"}]});
        assert_eq!(requiring(json!([named])).named_nodes(), Some(BTreeSet::from(["a"])));
        assert_eq!(requiring(json!([named, labelled])).named_nodes(), None);
    }
}
