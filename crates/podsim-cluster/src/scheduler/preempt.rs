//! Which pods of lower priority should make way for one that fits nowhere.

use std::cmp::Reverse;

use k8s_openapi::jiff::Timestamp;
use podsim_apiserver::ResourceId;
use rand::{Rng, RngExt};

use super::{
    filter::Filters,
    nodes::NodeId,
    pods::Tenant,
    rejection::{Reason, Rejection, Summary},
};
use crate::{
    controllers::disruption::Budget,
    frame::{Context, Key},
};

/// The search stops after this many options, or a tenth of the nodes if that is more.
const ENOUGH_OPTIONS: usize = 100;

pub(super) enum Preemption {
    Evict {
        node: NodeId,
        victims: Vec<Key>,
    },
    /// The pod may not preempt now, for this reason. It keeps its nomination.
    NotEligible(&'static str),
    /// No node would do, for these reasons.
    Useless(String),
}

/// The pods that would have to leave one node, the most important first.
struct Eviction<'a> {
    node: NodeId,
    victims: Vec<&'a Tenant>,
    broken_budgets: usize,
}

impl Eviction<'_> {
    fn cost(&self) -> impl Ord + use<> {
        // Shifted to be positive, so that each further victim adds to the sum.
        let priorities =
            self.victims.iter().map(|pod| u64::from(pod.priority.abs_diff(i32::MIN)) + 1);
        let first = self.victims.first();
        (
            self.broken_budgets,
            first.map(|pod| pod.priority),
            priorities.sum::<u64>(),
            self.victims.len(),
            Reverse(first.map(|pod| started(pod))),
        )
    }
}

/// Looks for the cheapest way to make room, given why each node was refused.
pub(super) fn plan(
    cx: &Context,
    filters: &Filters<'_>,
    rejections: &[(NodeId, Rejection)],
    nominated: Option<NodeId>,
    rng: &mut impl Rng,
) -> Preemption {
    let (placement, pod) = (filters.placement, &filters.pod.tenant);
    if !filters.pod.may_preempt {
        return Preemption::NotEligible("preemptionPolicy=Never");
    }
    let mut hopeful: Vec<_> = (rejections.iter())
        .filter(|(node, rejection)| filters.preemption_may_help(*node, *rejection))
        .map(|(node, _)| *node)
        .collect();
    let is_making_way = |it: &Tenant| it.priority < pod.priority && it.preempted && it.terminating;
    if nominated.is_some_and(|n| hopeful.contains(&n) && placement.tenants(n).any(is_making_way)) {
        return Preemption::NotEligible("a terminating pod on the nominated node");
    }

    let nodes = placement.nodes.all().len();
    let mut summary = Summary::new(nodes);
    summary.add(Reason::Text("Preemption is not helpful for scheduling"), nodes - hopeful.len());
    if hopeful.is_empty() || !placement.has_pods_below(pod.priority) {
        summary.add(NO_VICTIMS, hopeful.len());
        return Preemption::Useless(summary.to_string());
    }
    let (start, enough) =
        (rng.random_range(..hopeful.len()), ENOUGH_OPTIONS.max(hopeful.len() / 10));
    hopeful.rotate_left(start);
    let budgets = cx.server.list(&ResourceId::POD_DISRUPTION_BUDGETS, None);
    let budgets: Vec<_> = budgets.iter().filter_map(|budget| Budget::of(budget)).collect();
    let mut options: Vec<Eviction<'_>> = Vec::new();
    for node in hopeful {
        options.extend(eviction(filters, node, &budgets, &mut summary));
        if options.len() >= enough && options.iter().any(|option| option.broken_budgets == 0) {
            break;
        }
    }
    match options.into_iter().min_by_key(Eviction::cost) {
        Some(Eviction { node, victims, .. }) => {
            Preemption::Evict { node, victims: victims.iter().map(|pod| pod.key.clone()).collect() }
        }
        None => Preemption::Useless(summary.to_string()),
    }
}

const NO_VICTIMS: Reason<'_> = Reason::Text("No preemption victims found for incoming pod");

/// Takes all lesser pods off the node, then puts back as many as leave room.
fn eviction<'a>(
    filters: &Filters<'a>,
    node: NodeId,
    budgets: &[Budget],
    summary: &mut Summary<'a>,
) -> Option<Eviction<'a>> {
    let priority = filters.pod.tenant.priority;
    let mut lesser: Vec<_> =
        filters.placement.tenants(node).filter(|pod| pod.priority < priority).collect();
    if lesser.is_empty() {
        summary.add(NO_VICTIMS, 1);
        return None;
    }
    let mut what_if = filters.what_if(node);
    lesser.iter().for_each(|pod| filters.shift(&mut what_if, pod, -1));
    if let Err(rejection) = filters.check_if(&what_if) {
        filters.explain(&what_if, rejection, summary);
        return None;
    }

    lesser.sort_by_key(|pod| importance(pod));
    let mut lesser = with_protection(lesser, budgets);
    lesser.sort_by_key(|(_, is_protected)| !is_protected);
    let mut eviction = Eviction { node, victims: Vec::new(), broken_budgets: 0 };
    for (pod, is_protected) in lesser {
        filters.shift(&mut what_if, pod, 1);
        if filters.check_if(&what_if).is_err() {
            filters.shift(&mut what_if, pod, -1);
            eviction.victims.push(pod);
            eviction.broken_budgets += usize::from(is_protected);
        }
    }
    eviction.victims.sort_by_key(|pod| importance(pod));
    Some(eviction)
}

/// Says of each pod whether evicting it, after those before it, would overdraw a budget.
fn with_protection<'a>(pods: Vec<&'a Tenant>, budgets: &[Budget]) -> Vec<(&'a Tenant, bool)> {
    let mut allowed: Vec<_> = budgets.iter().map(|it| it.status.disruptions_allowed).collect();
    let mut is_protected = |pod: &Tenant| {
        let mut overdraws = false;
        for (budget, allowed) in budgets.iter().zip(&mut allowed) {
            // Unlike the Eviction API, the scheduler takes an empty selector to cover nothing.
            if budget.selector.as_ref().is_some_and(|selector| !selector.is_empty())
                && budget.covers(&pod.key.namespace, &pod.profile.labels)
                && !budget.status.disrupted_pods.contains_key(&*pod.key.name)
            {
                *allowed -= 1;
                overdraws |= *allowed < 0;
            }
        }
        overdraws
    };
    pods.into_iter().map(|pod| (pod, is_protected(pod))).collect()
}

/// Sorts the most important pod first.
fn importance(pod: &Tenant) -> (Reverse<i32>, Timestamp) {
    (Reverse(pod.priority), started(pod))
}

fn started(pod: &Tenant) -> Timestamp {
    pod.started.unwrap_or(Timestamp::MAX)
}
