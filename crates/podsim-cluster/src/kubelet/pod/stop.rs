//! Stops containers: preStop hook, SIGTERM, and SIGKILL when the grace period is over.

use k8s_openapi::jiff::Timestamp;

use super::{Sandbox, Step, StopCause, Turn, start::run_hook};
use crate::{
    behavior::ProbeKind,
    frame::time,
    kubelet::{
        container::{Container, Stop, probe_of},
        layout::{RestartPolicy, Role, Slot, slots},
        timing,
    },
};

/// When a container's stop next moves on.
pub(super) fn next_due(container: &Container) -> Option<Timestamp> {
    let (stop, process) = (container.memory.stop.as_ref()?, container.process.as_ref()?);
    let times = [
        stop.hook.map(|hook| hook.until),
        (!stop.signalled).then_some(stop.deadline),
        process.ends_at(),
    ];
    times.into_iter().flatten().min()
}

impl Turn<'_> {
    pub(super) fn stop_container(&mut self, slot: Slot<'_>, cause: StopCause) {
        let own_grace = match cause {
            StopCause::Probe(kind) => {
                probe_of(slot.spec, kind).and_then(|probe| probe.termination_grace_period_seconds)
            }
            StopCause::Changed | StopCause::PostStart => None,
        };
        let message = killing_message(slot, cause, RestartPolicy::of(self.spec));
        self.begin_stop(slot, &message, own_grace.unwrap_or(self.grace_seconds()), false);
        self.advance_stops();
    }

    /// Stops all containers at once, except that sidecars go last and in reverse order.
    pub(super) fn stop_pod(&mut self, grace_seconds: i64) {
        for slot in slots(self.spec) {
            let message = format!("Stopping container {}", slot.name());
            self.begin_stop(slot, &message, grace_seconds, slot.role == Role::Sidecar);
        }
        self.then([Step::StopSandbox]);
        self.advance_stops();
    }

    pub(super) fn stop_sandbox(&mut self) {
        if self.worker.sandbox == Sandbox::Ready {
            self.then([
                Step::Wait(time::after(self.now, timing::STOP_SANDBOX)),
                Step::SandboxStopped,
            ]);
        }
    }

    fn begin_stop(
        &mut self,
        slot: Slot<'_>,
        message: &str,
        grace_seconds: i64,
        waits_its_turn: bool,
    ) {
        let now = self.now;
        let Some(pre_stop) =
            self.container(slot).running(now).map(|process| process.run.hooks.pre_stop)
        else {
            return;
        };
        self.normal(slot, "Killing", message);
        let handler =
            slot.spec.lifecycle.as_ref().and_then(|lifecycle| lifecycle.pre_stop.as_ref());
        let hook =
            handler.filter(|_| grace_seconds > 0).map(|handler| run_hook(handler, pre_stop, now));
        let deadline = time::after_secs(now, grace_seconds);
        self.container(slot).memory.stop =
            Some(Box::new(Stop { deadline, hook, waits_its_turn, signalled: false }));
    }

    pub(super) fn advance_stops(&mut self) {
        let mut others_run = false;
        for slot in slots(self.spec).rev() {
            self.advance_stop(slot, others_run);
            others_run |= slot.role != Role::Init && self.container(slot).memory.stop.is_some();
        }
        if self.worker.containers.iter().any(|container| container.memory.stop.is_some()) {
            self.then([Step::AwaitStops]);
        }
    }

    fn advance_stop(&mut self, slot: Slot<'_>, others_run: bool) {
        let now = self.now;
        let container = self.container(slot);
        let (Some(stop), Some(process)) = (&mut container.memory.stop, &mut container.process)
        else {
            return;
        };
        let hook_runs = stop.hook.is_some_and(|hook| hook.outcome(process).0 > now);
        let waits = hook_runs || (stop.waits_its_turn && others_run);
        let signals = !stop.signalled && (!waits || stop.deadline <= now);
        if signals {
            stop.signalled = true;
            process.terminate(now);
            process.kill(stop.deadline.max(time::after(now, timing::LEAST_GRACE)));
        }
        let ended_hook = stop.hook.take_if(|hook| hook.outcome(process).0 <= now);
        let hook_failed = ended_hook.is_some_and(|hook| hook.outcome(process).1);
        if !process.runs(now) {
            container.memory.stop = None;
        }
        if signals {
            container.schedule_probe(ProbeKind::Readiness, now);
        }
        if hook_failed {
            self.warning(slot, "FailedPreStopHook", "PreStopHook failed");
        }
    }
}

fn killing_message(slot: Slot<'_>, cause: StopCause, policy: RestartPolicy) -> String {
    let what = match cause {
        StopCause::PostStart => return "FailedPostStartHook".to_owned(),
        StopCause::Changed => "definition changed",
        StopCause::Probe(ProbeKind::Startup) => "failed startup probe",
        StopCause::Probe(_) => "failed liveness probe",
    };
    match slot.role {
        Role::App if cause.restarts(policy) => {
            format!("Container {} {what}, will be restarted", slot.name())
        }
        Role::App => format!("Container {} {what}", slot.name()),
        Role::Init | Role::Sidecar => format!("Init container {} {what}", slot.name()),
    }
}
