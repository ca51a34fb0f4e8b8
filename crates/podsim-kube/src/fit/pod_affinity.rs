//! What a pod asks of its neighbours: pod affinity and anti-affinity.

use std::collections::BTreeMap;

use k8s_openapi::{
    api::core::v1::{PodAffinityTerm, PodSpec, WeightedPodAffinityTerm},
    apimachinery::pkg::apis::meta::v1::LabelSelector,
};

use crate::Selector;

/// The parts of a pod that another pod's terms read.
#[derive(Clone, Copy, Debug)]
pub struct PodRef<'a> {
    /// Its namespace.
    pub namespace: &'a str,
    /// The labels of that namespace.
    pub namespace_labels: &'a BTreeMap<String, String>,
    /// Its own labels.
    pub labels: &'a BTreeMap<String, String>,
}

/// Some pods, and the node label whose value says what counts as beside them.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct PodTerm {
    topology_key: String,
    selector: Option<Selector>,
    namespaces: Vec<String>,
    namespace_selector: Option<Selector>,
}

impl PodTerm {
    /// The term of a pod in `own_namespace`. A missing or invalid selector selects nothing.
    pub fn new(term: &PodAffinityTerm, own_namespace: &str) -> Self {
        let compile = |selector: &Option<LabelSelector>| selector.as_ref()?.try_into().ok();
        let mut namespaces = term.namespaces.clone().unwrap_or_default();
        if namespaces.is_empty() && term.namespace_selector.is_none() {
            namespaces.push(own_namespace.to_owned());
        }
        Self {
            topology_key: term.topology_key.clone(),
            selector: compile(&term.label_selector),
            namespaces,
            namespace_selector: compile(&term.namespace_selector),
        }
    }

    /// Nodes that have the same value for this label are one place.
    pub fn topology_key(&self) -> &str {
        &self.topology_key
    }

    /// The selector on pods' labels, unless the term selects nothing.
    pub fn selector(&self) -> Option<&Selector> {
        self.selector.as_ref()
    }

    /// The namespace of all the pods that the term is about, unless it looks further than one.
    pub fn only_namespace(&self) -> Option<&str> {
        let (first, others) = self.namespaces.split_first()?;
        (self.namespace_selector.is_none() && others.iter().all(|it| it == first)).then_some(first)
    }

    /// Whether the term is about this pod.
    pub fn selects(&self, pod: PodRef<'_>) -> bool {
        let matches = |selector: &Option<Selector>, labels| {
            selector.as_ref().is_some_and(|selector| selector.matches(labels))
        };
        (self.namespaces.iter().any(|namespace| namespace == pod.namespace)
            || matches(&self.namespace_selector, pod.namespace_labels))
            && matches(&self.selector, pod.labels)
    }
}

/// All of a pod's terms about other pods.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct PodAffinity {
    /// It must run beside a pod that all of these select.
    pub required: Vec<PodTerm>,
    /// It must not run beside a pod that any of these selects.
    pub forbidden: Vec<PodTerm>,
    /// Its wishes, with their weights: negative for anti-affinity.
    pub preferred: Vec<(i64, PodTerm)>,
}

impl PodAffinity {
    /// What this pod of `namespace` asks.
    pub fn of(spec: &PodSpec, namespace: &str) -> Self {
        let hard = |terms: &Option<Vec<PodAffinityTerm>>| {
            terms.iter().flatten().map(|term| PodTerm::new(term, namespace)).collect()
        };
        let soft = |terms: &Option<Vec<WeightedPodAffinityTerm>>, sign: i64| -> Vec<_> {
            let weigh = |term: &WeightedPodAffinityTerm| {
                (sign * i64::from(term.weight), PodTerm::new(&term.pod_affinity_term, namespace))
            };
            terms.iter().flatten().map(weigh).collect()
        };
        let mut all = Self::default();
        let Some(affinity) = &spec.affinity else { return all };
        if let Some(near) = &affinity.pod_affinity {
            all.required = hard(&near.required_during_scheduling_ignored_during_execution);
            all.preferred = soft(&near.preferred_during_scheduling_ignored_during_execution, 1);
        }
        if let Some(apart) = &affinity.pod_anti_affinity {
            all.forbidden = hard(&apart.required_during_scheduling_ignored_during_execution);
            all.preferred
                .extend(soft(&apart.preferred_during_scheduling_ignored_during_execution, -1));
        }
        all
    }

    /// Whether it has no term at all.
    pub fn is_empty(&self) -> bool {
        self.required.is_empty() && self.forbidden.is_empty() && self.preferred.is_empty()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::fit::parse;

    #[test]
    fn a_term_looks_in_its_own_namespace_unless_it_names_others() {
        let (labels, namespace_labels) = (parse(json!({"app": "db"})), parse(json!({"team": "a"})));
        let pod =
            PodRef { namespace: "other", namespace_labels: &namespace_labels, labels: &labels };
        let selects = |term| PodTerm::new(&parse(term), "own").selects(pod);
        let db = json!({"matchLabels": {"app": "db"}});
        assert!(!selects(json!({"labelSelector": db})));
        assert!(selects(json!({"labelSelector": db, "namespaces": ["other"]})));
        assert!(selects(json!({"labelSelector": db, "namespaceSelector": {}})));
        assert!(!selects(json!({"labelSelector": db, "namespaceSelector": db})));
        assert!(!selects(json!({"namespaceSelector": {}})));
    }
}
