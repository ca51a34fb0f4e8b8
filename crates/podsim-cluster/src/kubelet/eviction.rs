//! Evicts pods that pass their own storage limits, and pods of a node that runs short.

use std::{cmp::Reverse, fmt::Write, sync::Arc};

use k8s_openapi::{
    api::core::v1::{Container, PodSpec},
    jiff::Timestamp,
};
use podsim_kube::{Quantity, Resources, pod};

use super::{
    Kubelets, PodId, Task,
    admission::is_critical,
    layout::slots,
    pod::{Body, Stage, Worker},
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
        let users = users
            .filter_map(|(id, worker)| Some(User { id, spec: Body::of(&worker.object)?.spec }));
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
        let before = machine.pressure.get(&scarce).copied();
        let last_short = if used > allocatable { Some(cx.now) } else { before };
        let lifts = last_short
            .map(|at| time::after(at, timing::PRESSURE_LINGERS))
            .filter(|lifts| *lifts > cx.now);
        machine.pressure.remove(&scarce);
        machine.pressure.extend(lifts.and(last_short).map(|at| (scarce, at)));
        if lifts.is_some() != before.is_some() {
            machine.post_conditions(&self.tools.writer, cx);
            let reason = scarce.condition(lifts.is_some())[2].replace("Kubelet", "Node");
            let message = format!("Node {node} status is now: {reason}");
            self.tools.recorder.normal(cx, &Subject::node(node).host(node), &reason, message);
        }
        if used <= allocatable {
            return lifts;
        }
        let threshold = scarce.reserve(allocatable);
        self.reclaim(
            node,
            scarce,
            users,
            [threshold, threshold.saturating_sub(used - allocatable).max(0)],
            cx,
        );
        Some(time::after(cx.now, timing::MONITOR_PERIOD))
    }

    /// Evicts first those that use more than they request, then by priority, then by how much more.
    fn reclaim(
        &mut self,
        node: &str,
        scarce: Scarce,
        users: &[User],
        [threshold, available]: [i64; 2],
        cx: &Context,
    ) {
        let message = format!("Attempting to reclaim {}", scarce.resource());
        self.tools.recorder.warning(
            cx,
            &Subject::node(node).host(node),
            "EvictionThresholdMet",
            message,
        );
        let candidates = users
            .iter()
            .filter(|user| !is_critical(&user.spec) && self.workers[&user.id].outcome.is_none());
        let victim = candidates
            .map(|user| (user, scarce.used_by_pod(&self.workers[&user.id], &user.spec, cx.now)))
            .filter(|(_, used)| *used > 0)
            .min_by_key(|(user, used)| {
                let excess =
                    used.saturating_sub(pod::requests(&user.spec).get(scarce.resource()).units());
                (excess <= 0, user.spec.priority.unwrap_or(0), Reverse(excess))
            });
        let Some((victim, _)) = victim else { return };
        let (resource, bytes) = (scarce.resource(), Quantity::from_bytes);
        let mut message = format!(
            "The node was low on resource: {resource}. Threshold quantity: {}, available: {}. ",
            bytes(threshold),
            bytes(available)
        );
        for (slot, container) in slots(&victim.spec).zip(&self.workers[&victim.id].containers) {
            let requests = Resources::of(
                slot.spec.resources.as_ref().and_then(|resources| resources.requests.as_ref()),
            );
            let (name, used, request) =
                (slot.name(), bytes(scarce.used_by(container, cx.now)), requests.get(resource));
            if used > request {
                let _ = write!(
                    message,
                    "Container {name} was using {used}, request is {request}, has larger consumption of {resource}. "
                );
            }
        }
        self.evict(victim.id, Outcome::disrupted(message), cx);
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
