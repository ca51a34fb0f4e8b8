//! Decides which containers a sync stops and starts.

use k8s_openapi::{api::core::v1::PodSpec, jiff::Timestamp};

use super::{Sandbox, Step, StopCause, Turn};
use crate::{
    behavior::ProbeKind,
    frame::time,
    kubelet::{
        container::Container,
        layout::{RestartPolicy, Role, Slot, slots},
        prober::Verdict,
        timing,
    },
};

impl Turn<'_> {
    pub(super) fn plan(&mut self) {
        let plan = Plan::make(self.spec, &self.worker.containers, self.now);
        if self.worker.sandbox == Sandbox::Stopped {
            return;
        }
        if plan.ends_pod {
            return self.then([Step::StopPod { grace_seconds: self.grace_seconds() }]);
        }
        let steps = &mut self.worker.steps;
        steps.extend(plan.stops.into_iter().map(|(index, cause)| Step::Stop(index, cause)));
        if self.worker.sandbox == Sandbox::Missing {
            steps.extend([
                Step::Wait(time::after(self.now, timing::CREATE_SANDBOX)),
                Step::SandboxCreated,
            ]);
        }
        steps.extend(plan.starts.into_iter().map(Step::Start));
    }
}

#[derive(Default)]
struct Plan {
    stops: Vec<(usize, StopCause)>,
    starts: Vec<usize>,
    /// No app container runs or will run, so the sidecars and the sandbox must go.
    ends_pod: bool,
}

impl Plan {
    fn make(spec: &PodSpec, containers: &[Container], now: Timestamp) -> Self {
        let mut plan = Self::default();
        let all = || slots(spec).zip(containers);
        let apps = || all().filter(|(slot, _)| slot.role == Role::App);
        // An init container is behind us for good once any later container has been started.
        let furthest = all().filter(|(_, container)| container.process.is_some()).last();
        let reached = furthest.map_or(0, |(slot, _)| slot.index);
        let mut done = true;
        for (slot, container) in all().filter(|(slot, _)| slot.role != Role::App) {
            done = plan.add_init(slot, container, now);
            if !done && slot.index >= reached {
                return plan;
            }
        }
        // While no app container runs, they wait for the last sidecar as they did at first.
        if !done && apps().all(|(_, container)| container.running(now).is_none()) {
            return plan;
        }
        let policy = RestartPolicy::of(spec);
        let live = apps().filter(|(slot, container)| plan.add_app(*slot, container, policy, now));
        plan.ends_pod = live.count() == 0;
        plan
    }

    /// Tells whether the container lets the next one start.
    fn add_init(&mut self, slot: Slot<'_>, container: &Container, now: Timestamp) -> bool {
        if container.running(now).is_none() {
            // A failure that may not be retried has made the phase final, so no plan is made.
            let done = slot.role == Role::Init
                && container.ended(now).is_some_and(|end| end.how.code() == 0);
            self.starts.extend((!done).then_some(slot.index));
            return done;
        }
        let started = slot.role == Role::Sidecar && container.has_started(now);
        // A sidecar's new image waits until the old one has passed its startup probe.
        let cause =
            stop_cause(slot, container).filter(|cause| started || *cause != StopCause::Changed);
        if let Some(cause) = cause {
            self.stops.push((slot.index, cause));
            self.starts.push(slot.index);
        }
        started
    }

    /// Tells whether the container will be running after the sync, back-offs aside.
    fn add_app(
        &mut self,
        slot: Slot<'_>,
        container: &Container,
        policy: RestartPolicy,
        now: Timestamp,
    ) -> bool {
        let starts = if container.running(now).is_some() {
            let Some(cause) = stop_cause(slot, container) else { return true };
            self.stops.push((slot.index, cause));
            cause.restarts(policy)
        } else {
            container.ended(now).is_none_or(|end| policy.restarts_after(end.how.code()))
        };
        self.starts.extend(starts.then_some(slot.index));
        starts
    }
}

/// Why a running container must be stopped, if it must.
fn stop_cause(slot: Slot<'_>, container: &Container) -> Option<StopCause> {
    if container.process.as_ref()?.image.name != slot.image() {
        return Some(StopCause::Changed);
    }
    let failed = |kind: &ProbeKind| container.verdict(*kind) == Some(Verdict::Failing);
    [ProbeKind::Liveness, ProbeKind::Startup].into_iter().find(failed).map(StopCause::Probe)
}

impl StopCause {
    /// Whether an app container is started again straight after the stop.
    pub(super) fn restarts(self, policy: RestartPolicy) -> bool {
        self == Self::Changed || policy != RestartPolicy::Never
    }
}
