//! One scheduling cycle: filter, score and, failing that, plan a preemption. Nothing here writes.

use std::collections::BTreeSet;

use podsim_apiserver::Stream;

use super::{
    filter::Filters,
    nodes::NodeId,
    placement::Placement,
    pods::Candidate,
    preempt::{self, Preemption},
    rejection::{self, Reason, Rejection, Summary},
    score,
    siblings::Siblings,
    spread::Constraint,
    volumes::Volumes,
    waiting::Interest,
};
use crate::frame::{Context, Key};

/// In a cluster up to this size every node is tried.
const MIN_FEASIBLE: usize = 100;

pub(super) enum Decision {
    Place(NodeId, Volumes),
    Fail(Failure),
}

pub(super) struct Failure {
    pub message: String,
    pub interests: BTreeSet<Interest>,
    pub nominated: Option<NodeId>,
    pub victims: Vec<Key>,
}

/// What one cycle hands on to the next.
pub(super) struct Decider {
    rng: Stream,
    /// Where the last search stopped, so that all nodes get their turn.
    start: usize,
}

impl Decider {
    pub fn new(rng: Stream) -> Self {
        Self { rng, start: 0 }
    }

    pub fn decide(
        &mut self,
        cx: &Context,
        placement: &Placement,
        siblings: &Siblings,
        pod: &Candidate,
        nominated: Option<NodeId>,
    ) -> Decision {
        let all = placement.nodes.all();
        let hopeless = |message, interest| {
            let interests = BTreeSet::from([interest]);
            Decision::Fail(Failure { message, interests, nominated: None, victims: Vec::new() })
        };
        // Kubernetes 1.34 adds "not found" to every failure that precedes the filters.
        let early = |why: &str| format!("{} not found", rejection::unavailable(all.len(), why));
        if all.is_empty() {
            return hopeless("no nodes available to schedule pods".to_owned(), Interest::Nodes);
        }
        let names = pod.node_affinity.named_nodes();
        if names.as_ref().is_some_and(BTreeSet::is_empty) {
            return hopeless(early("pod affinity terms conflict"), Interest::Nodes);
        }
        let volumes = match Volumes::of(cx, placement, &pod.tenant) {
            Ok(volumes) => volumes,
            Err(error) => return hopeless(early(&error.to_string()), Interest::Volumes),
        };

        let filters = Filters::new(placement, pod, &volumes);
        let nominated = nominated.filter(|node| placement.nodes[*node].exists);
        if let Some(node) = nominated.filter(|node| filters.check(*node).is_ok()) {
            return Decision::Place(node, volumes);
        }
        let named: Option<Vec<_>> =
            names.map(|names| names.iter().filter_map(|name| placement.nodes.find(name)).collect());
        let (feasible, rejections) = self.search(&filters, named.as_deref().unwrap_or(all));
        let chosen = if feasible.len() > 1 {
            let selectors =
                if pod.spread.is_empty() { siblings.selectors(pod) } else { Vec::new() };
            score::best(placement, pod, &Constraint::defaults(selectors), &feasible, &mut self.rng)
        } else {
            feasible.first().copied()
        };
        match chosen {
            Some(node) => Decision::Place(node, volumes),
            None => Decision::Fail(self.fail(cx, &filters, &rejections, nominated)),
        }
    }

    /// Filters nodes until enough have passed.
    fn search(
        &mut self,
        filters: &Filters<'_>,
        nodes: &[NodeId],
    ) -> (Vec<NodeId>, Vec<(NodeId, Rejection)>) {
        let enough = enough_feasible(nodes.len());
        let (mut feasible, mut rejections) = (Vec::with_capacity(enough), Vec::new());
        let (before, after) = nodes.split_at(self.start.checked_rem(nodes.len()).unwrap_or(0));
        for node in after.iter().chain(before) {
            match filters.check(*node) {
                Ok(()) => feasible.push(*node),
                Err(rejection) => rejections.push((*node, rejection)),
            }
            if feasible.len() == enough {
                break;
            }
        }
        self.start = self.start.wrapping_add(feasible.len() + rejections.len());
        (feasible, rejections)
    }

    fn fail(
        &mut self,
        cx: &Context,
        filters: &Filters<'_>,
        rejections: &[(NodeId, Rejection)],
        nominated: Option<NodeId>,
    ) -> Failure {
        let nodes = filters.placement.nodes.all().len();
        let mut summary = Summary::new(nodes);
        summary.add(Reason::Text(Rejection::NotNamed.message()), nodes - rejections.len());
        for (node, rejection) in rejections {
            filters.explain(&filters.what_if(*node), *rejection, &mut summary);
        }
        let and =
            |preemption| format!("{summary} no new claims to deallocate, preemption: {preemption}");
        let (message, nominated, victims) =
            match preempt::plan(cx, filters, rejections, nominated, &mut self.rng) {
                Preemption::Evict { node, victims } => (summary.to_string(), Some(node), victims),
                Preemption::NotEligible(why) => {
                    (and(format!("not eligible due to {why}.")), nominated, Vec::new())
                }
                Preemption::Useless(why) => (and(why), None, Vec::new()),
            };
        let interests = rejections.iter().map(|(_, rejection)| (*rejection).into()).collect();
        Failure { message, interests, nominated, victims }
    }
}

/// The default of `percentageOfNodesToScore`: from half of a small cluster to 5% of a huge one.
fn enough_feasible(nodes: usize) -> usize {
    let percent = 50_usize.saturating_sub(nodes / 125).max(5);
    (nodes * percent / 100).max(MIN_FEASIBLE).min(nodes)
}
