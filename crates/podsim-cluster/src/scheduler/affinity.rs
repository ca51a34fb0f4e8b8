//! Pod affinity and anti-affinity, counted by topology domain for one waiting pod.

use std::collections::BTreeMap;

use podsim_kube::fit::PodTerm;

use super::{
    nodes::{NodeId, Topology},
    placement::{Group, Placement},
    pods::Profile,
    rejection::Rejection,
};

/// What another pod's required affinity for this one counts for, beside weights of 1 to 100.
const REQUIRED_WEIGHT: i64 = 1;

/// A sum for each domain of each of some topology keys.
#[derive(Default)]
pub(super) struct Tally<'a>(BTreeMap<&'a str, (&'a Topology, Vec<i64>)>);

impl<'a> Tally<'a> {
    fn add(&mut self, placement: &'a Placement, term: &'a PodTerm, group: &Group, weight: i64) {
        let (topology, sums) = self.0.entry(term.topology_key()).or_insert_with(|| {
            let topology = placement.nodes.topology(term.topology_key());
            (topology, vec![0; topology.domains()])
        });
        for (node, count) in &group.on_nodes {
            if let Some(domain) = topology.domain(*node) {
                sums[domain] += count.all * weight;
            }
        }
    }

    /// Adds every group that the term selects.
    fn add_selected(&mut self, placement: &'a Placement, term: &'a PodTerm, weight: i64) {
        for group in placement.groups_under(term.selector()) {
            if term.selects(placement.view(&group.profile)) {
                self.add(placement, term, group, weight);
            }
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The total of the domains that this node is in.
    pub fn at(&self, node: NodeId) -> i64 {
        self.0.values().filter_map(|(topology, sums)| Some(sums[topology.domain(node)?])).sum()
    }

    fn under(&self, key: &str, node: NodeId) -> i64 {
        let sum = self.0.get(key).and_then(|(topology, sums)| Some(sums[topology.domain(node)?]));
        sum.unwrap_or_default()
    }
}

/// How the counts at one node change when pods are imagined onto it or off it.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Shift {
    wanted: i64,
    forbidden: i64,
    forbidding: i64,
}

/// Where the required terms, the pod's own and those of other pods, let it go.
pub(super) struct Neighbours<'a> {
    placement: &'a Placement,
    pod: &'a Profile,
    /// Pods that all of its affinity terms select.
    wanted: Tally<'a>,
    wanted_total: i64,
    wants_itself: bool,
    /// Pods that one of its anti-affinity terms selects.
    forbidden: Tally<'a>,
    /// Pods with an anti-affinity term that selects it.
    forbidding: Tally<'a>,
}

impl<'a> Neighbours<'a> {
    pub fn count(placement: &'a Placement, pod: &'a Profile) -> Self {
        let (mut wanted, mut forbidden, mut forbidding) = <(Tally, Tally, Tally)>::default();
        let required = &pod.affinity.required;
        if !required.is_empty() {
            let groups = placement.groups_under(required.iter().filter_map(PodTerm::selector));
            for group in groups.filter(|group| wants(placement, pod, &group.profile)) {
                required.iter().for_each(|term| wanted.add(placement, term, group, 1));
            }
        }
        for term in &pod.affinity.forbidden {
            forbidden.add_selected(placement, term, 1);
        }
        for group in placement.groups_with_terms_on(&pod.labels) {
            let terms = group.profile.affinity.forbidden.iter();
            for term in terms.filter(|term| term.selects(placement.view(pod))) {
                forbidding.add(placement, term, group, 1);
            }
        }
        let wanted_total = wanted.0.values().flat_map(|(_, sums)| sums).sum();
        let wants_itself = wants(placement, pod, pod);
        Self { placement, pod, wanted, wanted_total, wants_itself, forbidden, forbidding }
    }

    /// Counts `other` onto the node (`sign` 1) or off it (-1).
    pub fn shift(&self, shift: &mut Shift, node: NodeId, other: &Profile, sign: i64) {
        let conflicts = |terms: &[PodTerm], with: &Profile| {
            let applies = |term: &&PodTerm| {
                self.has_domain(term, node) && term.selects(self.placement.view(with))
            };
            terms.iter().filter(applies).map(|_| sign).sum::<i64>()
        };
        shift.wanted += sign * i64::from(wants(self.placement, self.pod, other));
        shift.forbidden += conflicts(&self.pod.affinity.forbidden, other);
        shift.forbidding += conflicts(&other.affinity.forbidden, self.pod);
    }

    pub fn check(&self, node: NodeId, shift: Shift) -> Result<(), Rejection> {
        if !self.pod.affinity.required.is_empty() && !self.has_company(node, shift) {
            Err(Rejection::PodAffinity)
        } else if self.forbidden.at(node) + shift.forbidden > 0 {
            Err(Rejection::AntiAffinity)
        } else if self.forbidding.at(node) + shift.forbidding > 0 {
            Err(Rejection::OthersAntiAffinity)
        } else {
            Ok(())
        }
    }

    fn has_company(&self, node: NodeId, shift: Shift) -> bool {
        let terms = &self.pod.affinity.required;
        let shifted = |terms: &mut dyn Iterator<Item = &PodTerm>| -> i64 {
            terms.map(|_| shift.wanted).sum()
        };
        let is_met = |term: &PodTerm| {
            let key = term.topology_key();
            let mut sharing_key = terms.iter().filter(|other| other.topology_key() == key);
            self.wanted.under(key, node) + shifted(&mut sharing_key) > 0
        };
        // The first of some pods that want each other's company has to go somewhere.
        let is_first = self.wants_itself && self.wanted_total + shifted(&mut terms.iter()) == 0;
        terms.iter().all(|term| self.has_domain(term, node) && (is_first || is_met(term)))
    }

    fn has_domain(&self, term: &PodTerm, node: NodeId) -> bool {
        self.placement.nodes.topology(term.topology_key()).domain(node).is_some()
    }
}

/// Whether `pod` has required affinity terms, and all of them select `other`.
pub(super) fn wants(placement: &Placement, pod: &Profile, other: &Profile) -> bool {
    let terms = &pod.affinity.required;
    !terms.is_empty() && terms.iter().all(|term| term.selects(placement.view(other)))
}

/// The weights of the pod's preferred terms, and of other pods' terms that select it.
pub(super) fn attraction<'a>(placement: &'a Placement, pod: &'a Profile) -> Tally<'a> {
    let mut tally = Tally::default();
    for (weight, term) in &pod.affinity.preferred {
        tally.add_selected(placement, term, *weight);
    }
    for group in placement.groups_with_terms_on(&pod.labels) {
        let theirs = &group.profile.affinity;
        let required = theirs.required.iter().map(|term| (REQUIRED_WEIGHT, term));
        let preferred = theirs.preferred.iter().map(|(weight, term)| (*weight, term));
        for (weight, term) in required.chain(preferred) {
            if term.selects(placement.view(pod)) {
                tally.add(placement, term, group, weight);
            }
        }
    }
    tally
}
