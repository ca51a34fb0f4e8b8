//! How many pods a pool has: which idle ones go, and how many are made.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use k8s_openapi::jiff::Timestamp;

use super::{Action, Cause, Plan, Snapshot, lending::Stock};
use crate::model::{PoolPod, Shape, after};

/// An ended pod is kept until it is this old, so that pods which fail at once cause no hot loop.
const SHORTEST_LIFE: Duration = Duration::from_secs(10);
/// The rest are made by the next pass.
const MOST_CREATES: usize = 500;

pub(super) fn resize(
    snapshot: &Snapshot,
    shape: &Shape,
    Stock { mut idle, allocated, unmet }: Stock<'_>,
    now: Timestamp,
    plan: &mut Plan,
) {
    let mut actions = Vec::new();
    let mut delete = |pod: &Arc<PoolPod>, cause| actions.push(Action::Delete(pod.clone(), cause));
    idle.sort_by(|a, b| a.deletion_order().cmp(&b.deletion_order()));
    let ready = idle.iter().filter(|pod| pod.is_ready).count();
    let not_ready = idle.len() - ready;
    idle.retain(|&pod| {
        let death = death(pod, snapshot.ready_deadline).filter(|(at, _)| plan.has_come(*at, now));
        death.map(|(_, cause)| delete(pod, cause)).is_none()
    });

    let (count, starting) = (allocated + idle.len(), idle.len() - ready);
    let size = size(shape, allocated, idle.len(), unmet);
    // Pods that the pool lacks count too, or a template that is refused would drain it.
    let unavailable = not_ready.max(size.saturating_sub(allocated + ready));
    let mut budget = shape.updating.of(count).saturating_sub(unavailable);
    // A Ready pod is left over beside unmet need only if those who wait have had it before.
    let mut spent = unmet.saturating_sub(starting);
    idle.retain(|&pod| {
        let is_outdated = pod.revision != snapshot.pool.revision;
        let cause = if is_outdated && (!pod.is_ready || take_one(&mut budget)) {
            Some(Cause::Outdated)
        } else {
            (pod.is_ready && take_one(&mut spent)).then_some(Cause::Spent)
        };
        cause.map(|cause| delete(pod, cause)).is_none()
    });

    let staying = allocated + idle.len();
    let desired = size.saturating_add(count - staying);
    for &pod in idle.iter().take(staying.saturating_sub(size)) {
        delete(pod, Cause::Surplus);
    }
    let creates = (size.saturating_sub(staying))
        .min(shape.capacity.pool_max.saturating_sub(plan.status.total))
        .min(shape.scaling.of(desired).saturating_sub(starting))
        .min(MOST_CREATES);

    // A create has no precondition, so only a fresh count keeps the pool within `poolMax`.
    match &snapshot.listed_at {
        Some(version) => {
            plan.actions.extend(new_names(snapshot, version, creates).map(Action::Create));
            plan.actions.append(&mut actions);
        }
        None => plan.wants_pods = creates > 0 || !actions.is_empty(),
    }
}

/// When an idle pod is given up, unless it becomes Ready.
fn death(pod: &PoolPod, ready_deadline: Duration) -> Option<(Timestamp, Cause)> {
    if pod.is_terminal {
        return Some((after(pod.id.created, SHORTEST_LIFE), Cause::Ended));
    }
    (!pod.is_ready).then(|| (after(pod.since, ready_deadline), Cause::NotReady))
}

/// Idle pods that waiting sandboxes will take are no part of the buffer.
fn size(shape: &Shape, allocated: usize, idle: usize, unmet: usize) -> usize {
    let (min, max) = (shape.capacity.buffer_min, shape.capacity.buffer_max);
    let buffer = idle.checked_sub(unmet).filter(|buffer| (min..=max).contains(buffer));
    let size = allocated.saturating_add(unmet).saturating_add(buffer.unwrap_or(min.midpoint(max)));
    size.clamp(shape.capacity.pool_min, shape.capacity.pool_max)
}

fn take_one(left: &mut usize) -> bool {
    left.checked_sub(1).map(|rest| *left = rest).is_some()
}

/// With its name chosen beforehand, a create that is sent twice makes one pod. No name is used
/// that a sandbox still lists, since its borrower would take the new pod for its own.
fn new_names(snapshot: &Snapshot, version: &str, count: usize) -> impl Iterator<Item = String> {
    let mut taken = BTreeSet::new();
    if count > 0 {
        taken.extend(snapshot.pods.keys().map(String::as_str));
        taken.extend(snapshot.sandboxes.values().flat_map(|sandbox| sandbox.granted.iter()));
    }
    let fresh = (0_u64..)
        .map(move |index| snapshot.pool.pod_name(&format!("{version} {index}")))
        .filter(|name| !snapshot.in_doubt.contains(name));
    (snapshot.in_doubt.iter().cloned().chain(fresh))
        .filter(move |name| !taken.contains(name.as_str()))
        .take(count)
}
