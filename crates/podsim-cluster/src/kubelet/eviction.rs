//! Evicts pods that pass their own storage limits, and pods of a node that runs short.

use std::{cmp::Reverse, sync::Arc};

use k8s_openapi::{
    api::core::v1::{Container, PodSpec},
    jiff::Timestamp,
};
use podsim_kube::{Quantity, Resources, pod};

use super::{
    Kubelets, PodId, Task,
    admission::is_critical,
    layout::slots,
    node_writes::NodeWrite,
    pod::{Stage, Worker},
    status::Outcome,
    timing,
    usage::{self, Scarce},
};
use crate::frame::{Context, Subject, time};

/// A pod that uses something of its node.
struct User {
    id: PodId,
    spec: PodSpec,
}

impl Kubelets {
    pub(super) fn check_usage(&mut self, node: &Arc<str>, cx: &Context) {
        if !self.machines.get(node).is_some_and(|machine| machine.is_up()) {
            return;
        }
        let users = self
            .pods_on(node)
            .filter(|(_, pod)| pod.stage < Stage::Terminated && usage::uses_anything(pod));
        let users =
            users.filter_map(|(id, worker)| Some(User { id, spec: worker.object.spec().ok()? }));
        let users: Vec<_> = users.collect();
        for user in users.iter().filter(|user| !is_critical(&user.spec)) {
            if let Some(message) = passed_limit(&self.workers[&user.id], &user.spec, cx.now) {
                self.evict(user.id, Outcome::evicted(message), cx);
            }
        }
        let pressure = Scarce::ALL.map(|scarce| self.check_pressure(node, scarce, &users, cx));
        let processes = users
            .iter()
            .flat_map(|user| &self.workers[&user.id].containers)
            .flat_map(|c| &c.process);
        let rises = processes.filter_map(|process| usage::next_rise(process, cx.now));
        if let Some(due) = rises.chain(pressure.into_iter().flatten()).min() {
            self.tools.queue.add_at(Task::Usage(Arc::clone(node)), due);
        }
    }

    /// Keeps the node's condition, evicts at most one pod, and tells when to look again.
    fn check_pressure(
        &mut self,
        node: &str,
        scarce: Scarce,
        users: &[User],
        cx: &Context,
    ) -> Option<Timestamp> {
        let used_by = |user: &User| scarce.used_by_pod(&self.workers[&user.id], &user.spec, cx.now);
        let used = users.iter().map(used_by).fold(0, i64::saturating_add);
        let machine = self.machines.get_mut(node)?;
        let allocatable = machine.allocatable().get(scarce.resource()).units();
        let (had_pressure, is_short) = (machine.pressure.contains_key(&scarce), used > allocatable);
        if is_short {
            machine.pressure.insert(scarce, time::after(cx.now, timing::PRESSURE_LINGERS));
        }
        machine.pressure.retain(|other, lifts| *other != scarce || *lifts > cx.now);
        let lifts = machine.pressure.get(&scarce).copied();
        let subject = Subject::node(node).host(node);
        if lifts.is_some() != had_pressure {
            let conditions = NodeWrite::Conditions(machine.conditions().into());
            self.tools.outbox.write_node(&node.into(), conditions, cx);
            let reason = scarce.condition(lifts.is_some()).reason.replace("Kubelet", "Node");
            let message = format!("Node {node} status is now: {reason}");
            self.tools.recorder.normal(cx, &subject, &reason, message);
        }
        if !is_short {
            return lifts;
        }
        // The next victim is chosen as soon as the last is gone.
        let is_leaving = |user: &User| {
            self.workers[&user.id].outcome.as_ref().is_some_and(|outcome| outcome.is_eviction())
        };
        if users.iter().any(is_leaving) {
            return Some(time::after(cx.now, timing::AWAIT_VICTIM));
        }
        let message = format!("Attempting to reclaim {}", scarce.resource());
        self.tools.recorder.warning(cx, &subject, "EvictionThresholdMet", message);
        if let Some(victim) = self.choose_victim(scarce, users, cx.now) {
            let message = shortage_message(scarce, allocatable, used)
                + &excess_message(scarce, &self.workers[&victim.id], &victim.spec, cx.now);
            self.evict(victim.id, Outcome::disrupted(message), cx);
            return Some(time::after(cx.now, timing::AWAIT_VICTIM));
        }
        Some(time::after(cx.now, timing::MONITOR_PERIOD))
    }

    /// First go those that use more than they request, then by priority, then by how much more.
    fn choose_victim<'a>(
        &self,
        scarce: Scarce,
        users: &'a [User],
        now: Timestamp,
    ) -> Option<&'a User> {
        let ranked = users.iter().filter_map(|user @ User { id, spec }| {
            let worker = &self.workers[id];
            let used = scarce.used_by_pod(worker, spec, now);
            let excess = used.saturating_sub(pod::requests(spec).get(scarce.resource()).units());
            let rank = (excess <= 0, spec.priority.unwrap_or(0), Reverse(excess));
            (used > 0 && !is_critical(spec) && worker.outcome.is_none()).then_some((user, rank))
        });
        ranked.min_by_key(|(_, rank)| *rank).map(|(user, _)| user)
    }

    fn evict(&mut self, id: PodId, outcome: Outcome, cx: &Context) {
        let Some(worker) = self.workers.get_mut(&id).filter(|worker| worker.outcome.is_none())
        else {
            return;
        };
        let subject = Subject::of(&worker.object).host(&worker.node);
        self.tools.recorder.warning(cx, &subject, "Evicted", outcome.message());
        worker.outcome = Some(Box::new(outcome));
        worker.request_sync(cx.now);
        self.wake(id, cx.now);
    }
}

fn shortage_message(scarce: Scarce, allocatable: i64, used: i64) -> String {
    let threshold = scarce.reserve(allocatable);
    let available = threshold.saturating_sub(used.saturating_sub(allocatable)).max(0);
    let (resource, [threshold, available]) =
        (scarce.resource(), [threshold, available].map(Quantity::from_bytes));
    format!(
        "The node was low on resource: {resource}. Threshold quantity: {threshold}, \
         available: {available}. "
    )
}

/// A sentence for each container that uses more than it requests.
fn excess_message(scarce: Scarce, worker: &Worker, spec: &PodSpec, now: Timestamp) -> String {
    let resource = scarce.resource();
    let sentences = slots(spec).zip(&worker.containers).filter_map(|(slot, container)| {
        let requests = slot.spec.resources.as_ref().and_then(|all| all.requests.as_ref());
        let (name, request) = (slot.name(), Resources::of(requests).get(resource));
        let used = Quantity::from_bytes(scarce.used_by(container, now));
        (used > request).then(|| {
            format!(
                "Container {name} was using {used}, request is {request}, has larger consumption \
                 of {resource}. "
            )
        })
    });
    sentences.collect()
}

/// The first storage limit that a pod has passed: an emptyDir's, its own, or a container's.
fn passed_limit(worker: &Worker, spec: &PodSpec, now: Timestamp) -> Option<String> {
    let passes = |used: i64, limit: Quantity| !limit.is_zero() && used > limit.units();
    // A volume in memory is a file system of that size, which refuses the write instead.
    for volume in
        spec.volumes.iter().flatten().filter(|volume| Scarce::behind(volume) == Some(Scarce::Disk))
    {
        let limit =
            volume.empty_dir.as_ref().and_then(|dir| dir.size_limit.as_ref()).map(Quantity::of);
        if let Some(limit) =
            limit.filter(|limit| passes(usage::in_volume(worker, &volume.name, now), *limit))
        {
            return Some(format!(
                "Usage of EmptyDir volume {:?} exceeds the limit \"{limit}\". ",
                volume.name
            ));
        }
    }
    let limits = |container: &Container| {
        Resources::of(container.resources.as_ref().and_then(|r| r.limits.as_ref()))
    };
    let total = pod::peak(spec, limits).get(Scarce::Disk.resource());
    if passes(Scarce::Disk.used_by_pod(worker, spec, now), total) {
        return Some(format!(
            "Pod ephemeral local storage usage exceeds the total limit of containers {total}. "
        ));
    }
    slots(spec).zip(&worker.containers).find_map(|(slot, container)| {
        let (name, limit) = (slot.name(), limits(slot.spec).get(Scarce::Disk.resource()));
        passes(Scarce::Disk.used_by(container, now), limit).then(|| {
            format!("Container {name} exceeded its local ephemeral storage limit \"{limit}\". ")
        })
    })
}
