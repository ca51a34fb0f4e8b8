//! The stages of a pod's life, and the sync that each of them gets.

use std::time::Duration;

use k8s_openapi::api::core::v1::PodStatus;

use super::{Mount, Sandbox, Stage, Step, Turn};
use crate::{
    frame::{Severity, time},
    kubelet::{
        admission::Rejection,
        layout::{Slot, slots},
        sources,
        status::{self, Outcome, Phase},
        timing,
    },
};

const FIRST_MOUNT_RETRY: Duration = Duration::from_millis(500);
const LONGEST_MOUNT_RETRY: Duration = Duration::from_secs(122);

impl Turn<'_> {
    /// Fails a pod that the node does not admit.
    pub fn reject(&mut self, Rejection { reason, message }: Rejection) {
        self.event(None, Severity::Warning, &reason, &message);
        self.worker.stage = Stage::Finished;
        self.worker.clock.requested = None;
        self.publish(PodStatus {
            phase: Some(Phase::Failed.to_string()),
            reason: Some(reason),
            message: Some(format!("Pod was rejected: {message}")),
            ..self.blank_status()
        });
    }

    pub(super) fn begin_sync(&mut self) {
        // News that came in while the last sync ran starts this one, and what the runtime reports
        // at this moment then asks for one more.
        let overdue =
            self.worker.sync_asked_for().zip(self.worker.clock.ended).is_some_and(|(a, b)| a < b);
        let again = overdue && self.worker.unseen_change().is_some_and(|change| change <= self.now);
        let clock = &mut self.worker.clock;
        (clock.began, clock.retry, clock.requested) = (self.now, None, again.then_some(self.now));

        if let Some(phase) = Phase::of(self.reported).filter(|phase| phase.is_final()) {
            self.worker.claim = None;
            self.worker.outcome.get_or_insert_with(|| Box::new(Outcome::plain(phase)));
        }
        match self.worker.stage {
            Stage::Finished => self.confirm_deletion(),
            _ if self.worker.must_end() => self.terminate(),
            _ => self.sync(),
        }
    }

    fn sync(&mut self) {
        self.warn_of_unmodelled_changes();
        self.report();
        if self.worker.outcome.is_some() {
            self.worker.request_sync(self.now);
        } else {
            self.then([Step::Mount, Step::Plan]);
        }
    }

    fn warn_of_unmodelled_changes(&self) {
        if self.spec.ephemeral_containers.is_some() {
            self.cx.warn("ephemeral containers are not modelled: they never start");
        }
        let is_resized = |slot: Slot<'_>| {
            let shown = slot.status(self.reported).and_then(|status| status.resources.as_ref());
            shown.zip(slot.spec.resources.as_ref()).is_some_and(|(shown, asked)| shown != asked)
        };
        if slots(self.spec).any(is_resized) {
            self.cx.warn(
                "resizing a running pod is not modelled: only its status takes the new amounts",
            );
        }
    }

    /// Waits for the pod's volumes. Of all steps, only this one gives way to a deletion.
    pub(super) fn mount(&mut self) {
        let Mount::Failing { times, next_attempt } = self.worker.mount else { return };
        if self.worker.must_end() || next_attempt > self.now {
            self.worker.steps.clear();
            return self.worker.request_sync(self.now);
        }
        let problems = match self.worker.sandbox {
            Sandbox::Missing => {
                sources::mount_problems(self.cx, &self.worker.object.meta, self.spec)
            }
            Sandbox::Ready | Sandbox::Stopped => {
                // The kubelet has restarted, and its first status knew nothing of probes.
                self.worker.request_sync(self.now);
                Vec::new()
            }
        };
        if problems.is_empty() {
            self.worker.mount = Mount::Done(self.now);
            return;
        }
        for problem in problems {
            self.event(None, Severity::Warning, "FailedMount", &problem);
        }
        let next_attempt =
            time::after(self.now, time::doubled(FIRST_MOUNT_RETRY, times, LONGEST_MOUNT_RETRY));
        self.worker.mount = Mount::Failing { times: times.saturating_add(1), next_attempt };
        self.then([Step::Mount]);
    }

    pub(super) fn sandbox_created(&mut self) {
        self.worker.sandbox = Sandbox::Ready;
        if self.spec.host_network != Some(true) {
            self.worker.ip = Some(self.tools.pod_ip());
        }
        self.acted();
    }

    pub(super) fn sandbox_stopped(&mut self) {
        self.worker.sandbox = Sandbox::Stopped;
        self.acted();
    }

    fn terminate(&mut self) {
        let initialized = status::has_initialized(self.spec, self.reported);
        let evicted = self.worker.outcome.as_ref().is_some_and(|outcome| outcome.is_eviction());
        let asked = self.worker.object.meta.deletion_grace_period_seconds;
        let grace_seconds = if evicted { 0 } else { asked.unwrap_or(self.grace_seconds()) };
        self.worker.stage = Stage::Terminating;
        self.report();
        self.then([
            Step::StopPod { grace_seconds: grace_seconds.max(1) },
            Step::ReportTerminated,
            Step::Finish { initialized },
        ]);
    }

    pub(super) fn grace_seconds(&self) -> i64 {
        self.spec.termination_grace_period_seconds.unwrap_or(30)
    }

    pub(super) fn report_terminated(&mut self) {
        self.worker.stage = Stage::Terminated;
        self.worker.claim = None;
        self.report();
        self.then([Step::Wait(time::after(self.now, timing::NOTICE))]);
    }

    /// Writes the last status, in which nothing is left waiting that should have run.
    pub(super) fn finish(&mut self, initialized: bool) {
        let mut status = self.look();
        status::close(&mut status, initialized);
        self.publish(status);
        self.worker.stage = Stage::Finished;
        self.confirm_deletion();
    }

    fn confirm_deletion(&mut self) {
        let meta = &self.worker.object.meta;
        // With no grace and no finalizer, a pod is left only if admission held up its removal.
        let is_left = |grace| grace > 0 || meta.finalizers.is_empty();
        if !self.worker.gone && meta.deletion_grace_period_seconds.is_some_and(is_left) {
            self.tools.outbox.delete_pod(self.id, &self.worker.object, self.cx);
        }
    }
}
