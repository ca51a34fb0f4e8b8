//! Topology spread: the filter for hard constraints, and the score for soft ones.

use std::collections::BTreeSet;

use k8s_openapi::api::core::v1::TopologySpreadConstraint;
use podsim_kube::{Selector, fit};

use super::{
    nodes::{NodeId, Topology, ZONE},
    placement::Placement,
    pods::{Candidate, Profile},
    rejection::Rejection,
};
use crate::label_index::Labels;

const HOSTNAME: &str = "kubernetes.io/hostname";

/// One of a pod's `topologySpreadConstraints`, or a default one.
#[derive(Clone, Debug)]
pub(super) struct Constraint {
    key: String,
    max_skew: i64,
    min_domains: usize,
    is_hard: bool,
    /// A counted pod matches all of these. If none has a requirement, no pod is counted.
    selectors: Vec<Selector>,
    honours_affinity: bool,
    honours_taints: bool,
}

impl Constraint {
    pub fn stated(constraint: &TopologySpreadConstraint, own: &Labels) -> Self {
        let shared: Labels = (constraint.match_label_keys.iter().flatten())
            .filter_map(|key| Some((key.clone(), own.get(key)?.clone())))
            .collect();
        let selector = constraint.label_selector.as_ref().and_then(|s| Selector::try_from(s).ok());
        Self {
            key: constraint.topology_key.clone(),
            max_skew: constraint.max_skew.into(),
            min_domains: constraint.min_domains.and_then(|n| n.try_into().ok()).unwrap_or(1),
            is_hard: constraint.when_unsatisfiable == "DoNotSchedule",
            selectors: selector.map_or_else(Vec::new, |s| vec![s, Selector::from_labels(&shared)]),
            honours_affinity: constraint.node_affinity_policy.as_deref() != Some("Ignore"),
            honours_taints: constraint.node_taints_policy.as_deref() == Some("Honor"),
        }
    }

    /// The soft constraints of a pod that states none, given its controller's and services' selectors.
    pub fn defaults(selectors: Vec<Selector>) -> Vec<Self> {
        if selectors.iter().all(Selector::is_empty) {
            return Vec::new();
        }
        let over = |key: &str, max_skew| Self {
            key: key.to_owned(),
            max_skew,
            min_domains: 1,
            is_hard: false,
            selectors: selectors.clone(),
            honours_affinity: true,
            honours_taints: false,
        };
        vec![over(HOSTNAME, 3), over(ZONE, 5)]
    }

    /// Whether `other` counts under this constraint of `pod`.
    pub fn counts(&self, pod: &Profile, other: &Profile) -> bool {
        pod.namespace == other.namespace
            && !self.selectors.iter().all(Selector::is_empty)
            && self.selectors.iter().all(|selector| selector.matches(&other.labels))
    }
}

/// The pods that one constraint counts, in each domain.
struct Census<'a> {
    constraint: &'a Constraint,
    topology: &'a Topology,
    pods: Vec<i64>,
}

/// A pod's constraints of one strength, and the nodes that take part in them.
struct Scope<'a> {
    placement: &'a Placement,
    pod: &'a Candidate,
    /// A node that lacks any of these labels takes no part.
    required: Vec<&'a Topology>,
}

impl<'a> Scope<'a> {
    fn new(placement: &'a Placement, pod: &'a Candidate, is_hard: bool) -> Self {
        let stated = pod.spread.iter().filter(|constraint| constraint.is_hard == is_hard);
        let required = stated.map(|constraint| placement.nodes.topology(&constraint.key)).collect();
        Self { placement, pod, required }
    }

    fn is_labelled(&self, node: NodeId) -> bool {
        self.required.iter().all(|topology| topology.domain(node).is_some())
    }

    fn includes(&self, constraint: &Constraint, node: NodeId) -> bool {
        let host = &self.placement.nodes[node];
        self.is_labelled(node)
            && (!constraint.honours_affinity || self.pod.node_affinity.allows(host.as_ref()))
            && (!constraint.honours_taints
                || fit::blocking_taint(&host.traits.taints, &self.pod.tolerations).is_none())
    }

    fn census(&self, constraint: &'a Constraint) -> Census<'a> {
        let topology = self.placement.nodes.topology(&constraint.key);
        let mut pods = vec![0; topology.domains()];
        let groups = self.placement.groups_under(&constraint.selectors).filter(|group| {
            topology.domains() > 0 && constraint.counts(&self.pod.tenant.profile, &group.profile)
        });
        for (node, count) in groups.flat_map(|group| &group.on_nodes) {
            if let Some(domain) = topology.domain(*node)
                && self.includes(constraint, *node)
            {
                pods[domain] += count.staying;
            }
        }
        Census { constraint, topology, pods }
    }
}

/// A hard constraint's census, with what is needed to tell the skew at any node.
struct Limit<'a> {
    census: Census<'a>,
    /// The two emptiest domains as (pods, domain): preemption changes only one domain at a time.
    emptiest: Vec<(i64, usize)>,
    has_enough_domains: bool,
    counts_itself: bool,
}

/// The filter for a pod's `DoNotSchedule` constraints.
pub(super) struct Limits<'a> {
    pod: &'a Profile,
    limits: Vec<Limit<'a>>,
}

impl<'a> Limits<'a> {
    pub fn count(placement: &'a Placement, candidate: &'a Candidate) -> Self {
        let (scope, pod) = (Scope::new(placement, candidate, true), &*candidate.tenant.profile);
        let limit = |constraint: &'a Constraint| {
            let census = scope.census(constraint);
            let mut takes_part = vec![false; census.pods.len()];
            for node in placement.nodes.all().iter().filter(|n| scope.includes(constraint, **n)) {
                census.topology.domain(*node).into_iter().for_each(|d| takes_part[d] = true);
            }
            let domains = census.pods.iter().copied().zip(0..).filter(|(_, d)| takes_part[*d]);
            let mut emptiest: Vec<_> = domains.collect();
            let has_enough_domains = emptiest.len() >= constraint.min_domains;
            if emptiest.len() > 2 {
                emptiest.select_nth_unstable(1);
                emptiest.truncate(2);
            }
            Limit {
                census,
                emptiest,
                has_enough_domains,
                counts_itself: constraint.counts(pod, pod),
            }
        };
        Self { pod, limits: candidate.spread.iter().filter(|c| c.is_hard).map(limit).collect() }
    }

    /// Counts `other` onto a node (`sign` 1) or off it (-1), in a change for each constraint.
    pub fn shift(&self, shifts: &mut Vec<i64>, other: &Profile, sign: i64) {
        shifts.resize(self.limits.len(), 0);
        for (shift, limit) in shifts.iter_mut().zip(&self.limits) {
            *shift += sign * i64::from(limit.census.constraint.counts(self.pod, other));
        }
    }

    pub fn check(&self, node: NodeId, shifts: &[i64]) -> Result<(), Rejection> {
        for (index, limit) in self.limits.iter().enumerate() {
            let Census { constraint, topology, pods } = &limit.census;
            let domain = topology.domain(node).ok_or(Rejection::SpreadLabel)?;
            let here = pods[domain] + shifts.get(index).copied().unwrap_or_default();
            let elsewhere = limit.emptiest.iter().filter(|(_, other)| *other != domain);
            let fewest = elsewhere.map(|(pods, _)| *pods).fold(here, i64::min);
            let floor = if limit.has_enough_domains { fewest } else { 0 };
            if here + i64::from(limit.counts_itself) - floor > constraint.max_skew {
                return Err(Rejection::Spread);
            }
        }
        Ok(())
    }
}

/// How crowded each of the nodes is under the soft constraints; `None` if it takes no part.
/// Empty if there is no such constraint.
pub(super) fn crowding(
    placement: &Placement,
    pod: &Candidate,
    defaults: &[Constraint],
    nodes: &[NodeId],
) -> Vec<Option<f64>> {
    let scope = Scope::new(placement, pod, false);
    let mut soft = pod.spread.iter().chain(defaults).filter(|c| !c.is_hard).peekable();
    if soft.peek().is_none() {
        return Vec::new();
    }
    let mut crowding: Vec<_> = nodes.iter().map(|n| scope.is_labelled(*n).then_some(0.0)).collect();
    for constraint in soft {
        let Census { topology, pods, .. } = scope.census(constraint);
        if pods.is_empty() {
            continue;
        }
        let taking_part = nodes.iter().filter(|node| scope.is_labelled(**node));
        let mut domains = BTreeSet::new();
        let size = taking_part
            .filter(|node| constraint.key == HOSTNAME || domains.insert(topology.domain(**node)))
            .count();
        // A pod weighs more among many domains, which would otherwise count for less than a few.
        let weight = ((size + 2) as f64).ln();
        for (node, crowding) in nodes.iter().zip(&mut crowding) {
            if let (Some(domain), Some(crowding)) = (topology.domain(*node), crowding) {
                *crowding += pods[domain] as f64 * weight + (constraint.max_skew - 1) as f64;
            }
        }
    }
    crowding
}
