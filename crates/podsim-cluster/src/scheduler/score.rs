//! The default scores, with the default weights. Each gives a node 0 to 100.

use podsim_kube::fit;
use rand::{Rng, seq::IndexedRandom};

use super::{
    affinity,
    nodes::{Host, NodeId},
    placement::Placement,
    pods::Candidate,
    spread::{self, Constraint},
};

const FULL_MARKS: i64 = 100;
const TAINT_WEIGHT: i64 = 3;
const NODE_AFFINITY_WEIGHT: i64 = 2;
const POD_AFFINITY_WEIGHT: i64 = 2;
const SPREAD_WEIGHT: i64 = 2;

/// One of the nodes with the highest total.
pub(super) fn best(
    placement: &Placement,
    pod: &Candidate,
    default_spread: &[Constraint],
    nodes: &[NodeId],
    rng: &mut impl Rng,
) -> Option<NodeId> {
    let hosts = || nodes.iter().map(|node| &placement.nodes[*node]);
    let mut totals: Vec<_> =
        hosts().map(|host| least_allocated(pod, host) + balanced(pod, host)).collect();
    let mut add = |weight: i64, scores: Vec<i64>| {
        totals.iter_mut().zip(scores).for_each(|(total, score)| *total += weight * score);
    };
    add(-TAINT_WEIGHT, share_of_highest(hosts().map(|host| discouragements(pod, host))));
    let preferences = hosts().map(|host| pod.node_affinity.preference(host.as_ref()));
    add(NODE_AFFINITY_WEIGHT, share_of_highest(preferences));
    let attraction = affinity::attraction(placement, &pod.tenant.profile);
    if !attraction.is_empty() {
        add(POD_AFFINITY_WEIGHT, share_of_range(nodes.iter().map(|n| attraction.at(*n)).collect()));
    }
    add(SPREAD_WEIGHT, roominess(&spread::crowding(placement, pod, default_spread, nodes)));

    let highest = totals.iter().max()?;
    let tied = nodes.iter().zip(&totals).filter(|(_, total)| *total == highest);
    tied.map(|(node, _)| *node).collect::<Vec<_>>().choose(rng).copied()
}

/// The mean share of CPU and memory that would be left.
fn least_allocated(pod: &Candidate, host: &Host) -> i64 {
    let (wanted, used, all) =
        (&pod.tenant.demand.nominal, &host.load.nominal, &host.traits.allocatable);
    let left = |wanted: i64, used: i64, all: i64| {
        let left = all.saturating_sub(used).saturating_sub(wanted).max(0);
        // This is exact up to 70 TB, and several times as quick as a division of large integers.
        (all != 0).then(|| (left.saturating_mul(FULL_MARKS) as f64 / all as f64) as i64)
    };
    let cpu = left(wanted.cpu_millis, used.cpu_millis, all.cpu_millis);
    match (cpu, left(wanted.memory_bytes, used.memory_bytes, all.memory_bytes)) {
        (Some(cpu), Some(memory)) => cpu.midpoint(memory),
        (cpu, memory) => cpu.or(memory).unwrap_or_default(),
    }
}

/// How close the used shares of CPU and memory would be.
fn balanced(pod: &Candidate, host: &Host) -> i64 {
    let (wanted, used, all) =
        (&pod.tenant.demand.requests, &host.load.requests, &host.traits.allocatable);
    if wanted.cpu_millis == 0 && wanted.memory_bytes == 0 {
        // Such pods change no node's balance, and would all pile up on the best balanced one.
        return 0;
    }
    if all.cpu_millis == 0 || all.memory_bytes == 0 {
        return FULL_MARKS;
    }
    let share = |wanted: i64, used: i64, all: i64| {
        (wanted.saturating_add(used) as f64 / all as f64).min(1.0)
    };
    let cpu = share(wanted.cpu_millis, used.cpu_millis, all.cpu_millis);
    let memory = share(wanted.memory_bytes, used.memory_bytes, all.memory_bytes);
    ((1.0 - (cpu - memory).abs() / 2.0) * FULL_MARKS as f64) as i64
}

fn discouragements(pod: &Candidate, host: &Host) -> i64 {
    let soft = host.traits.taints.iter().filter(|taint| taint.effect == "PreferNoSchedule");
    soft.map(|taint| i64::from(!fit::is_tolerated(taint, &pod.tolerations))).sum()
}

/// Empty if all are zero.
fn share_of_highest(values: impl Iterator<Item = i64> + Clone) -> Vec<i64> {
    match values.clone().max() {
        Some(highest @ 1..) => values.map(|value| value * FULL_MARKS / highest).collect(),
        _ => Vec::new(),
    }
}

fn share_of_range(values: Vec<i64>) -> Vec<i64> {
    let (low, high) = bounds(values.iter().copied());
    let share = |value: i64| ((value - low) * FULL_MARKS).checked_div(high - low).unwrap_or(0);
    values.into_iter().map(share).collect()
}

/// Full marks for the least crowded nodes, and none for those that take no part.
fn roominess(crowding: &[Option<f64>]) -> Vec<i64> {
    let rounded = crowding.iter().map(|crowding| crowding.map(|value| (value + 0.5) as i64));
    let (low, high) = bounds(rounded.clone().flatten());
    let room = |value: i64| {
        if value == low { FULL_MARKS } else { FULL_MARKS * (high + low - value) / high.max(1) }
    };
    rounded.map(|value| value.map_or(0, room)).collect()
}

fn bounds(values: impl Iterator<Item = i64>) -> (i64, i64) {
    values.fold((i64::MAX, i64::MIN), |(low, high), value| (low.min(value), high.max(value)))
}
