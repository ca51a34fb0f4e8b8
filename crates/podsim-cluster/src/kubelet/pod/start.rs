//! Starts a container: back-off, image, configuration, process, postStart hook.

use std::time::Duration;

use k8s_openapi::{
    api::core::v1::{Container as ContainerSpec, LifecycleHandler},
    jiff::Timestamp,
};
use podsim_kube::{Quantity, duration};
use rand::Rng;

use super::{Step, StopCause, Turn};
use crate::{
    behavior::{Hook, PullFailure},
    frame::time,
    kubelet::{
        Task,
        catalog::Nature,
        container::{Failure, RunningHook},
        image::{Reference, pulled_message},
        layout::{Role, Slot},
        process::Process,
        sources,
        status::start_error,
        timing, usage,
    },
};

impl Turn<'_> {
    pub(super) fn start(&mut self, slot: Slot<'_>) {
        if let Err(failure) = self.pass_back_off(slot).and_then(|()| self.fetch_image(slot)) {
            self.fail(slot, failure);
        }
    }

    /// Keeps the reason for the next status, and has the sync tried again.
    fn fail(&mut self, slot: Slot<'_>, failure: Failure) {
        self.container(slot).memory.failure = Some(failure);
        self.worker.clock.retry = Some(time::after(self.now, timing::RETRY));
    }

    fn pass_back_off(&mut self, slot: Slot<'_>) -> Result<(), Failure> {
        let now = self.now;
        let container = self.container(slot);
        // A process that this very sync has stopped does not count yet; the one before it does.
        let last =
            if container.unseen_end().is_some() { &container.previous } else { &container.process };
        let Some(failed) = last.as_ref().and_then(Process::ends_at) else { return Ok(()) };
        let back_off = &mut container.delays(slot.image()).restart;
        let Some(delay) = back_off.holds(failed, now) else {
            back_off.count(failed, now);
            return Ok(());
        };
        let (name, pod, delay) = (slot.name(), self.pod_label(), duration::format_go(delay));
        self.warning(
            slot,
            "BackOff",
            format!("Back-off restarting failed container {name} in pod {pod}"),
        );
        let message = format!("back-off {delay} restarting failed container={name} pod={pod}");
        Err(Failure { reason: "CrashLoopBackOff", message })
    }

    fn fetch_image(&mut self, slot: Slot<'_>) -> Result<(), Failure> {
        let (image, now) = (slot.image(), self.now);
        if let Err(message) = Reference::parse(image) {
            self.warning(slot, "InspectFailed", &message);
            return Err(self.image_failure(slot, "InvalidImageName", message));
        }
        let pull = self.look_up(slot, |catalog, subject| catalog.pull(subject));
        let policy = slot.spec.image_pull_policy.as_deref().unwrap_or_default();
        if policy != "Always" && (pull.is_none() || self.machine.pulls.has(image, now)) {
            self.normal(
                slot,
                "Pulled",
                format!("Container image {image:?} already present on machine"),
            );
            self.create(slot);
            return Ok(());
        }
        if policy == "Never" {
            let message =
                format!("Container image {image:?} is not present with pull policy of Never");
            self.warning(slot, "ErrImageNeverPull", &message);
            return Err(self.image_failure(slot, "ErrImageNeverPull", message));
        }
        self.pass_pull_back_off(slot)?;
        self.normal(slot, "Pulling", format!("Pulling image {image:?}"));
        let outcome = self.machine.pulls.attempt(image, pull.unwrap_or_default(), now);
        self.then([
            Step::Wait(outcome.ends),
            Step::Pulled { index: slot.index, began: now, failure: outcome.failure },
        ]);
        Ok(())
    }

    fn pass_pull_back_off(&mut self, slot: Slot<'_>) -> Result<(), Failure> {
        let now = self.now;
        let delays = self.container(slot).delays(slot.image());
        let Some((_, error)) =
            delays.failed_pull.clone().filter(|(at, _)| delays.pull.holds(*at, now).is_some())
        else {
            return Ok(());
        };
        let message = format!("Back-off pulling image {:?}", slot.image());
        self.normal(slot, "BackOff", &message);
        Err(self.image_failure(
            slot,
            "ImagePullBackOff",
            format!("{message}: ErrImagePull: {error}"),
        ))
    }

    fn image_failure(&mut self, slot: Slot<'_>, reason: &'static str, message: String) -> Failure {
        self.warning(slot, "Failed", format!("Error: {reason}"));
        Failure { reason, message }
    }

    pub(super) fn pulled(
        &mut self,
        slot: Slot<'_>,
        began: Timestamp,
        failure: Option<PullFailure>,
    ) {
        let (image, now) = (slot.image(), self.now);
        let Some((failure, reference)) = failure.zip(Reference::parse(image).ok()) else {
            let took = Duration::from_millis(
                now.duration_since(began).as_millis().try_into().unwrap_or_default(),
            );
            self.normal(slot, "Pulled", pulled_message(image, took));
            return self.create(slot);
        };
        let error = reference.pull_error(failure);
        self.warning(slot, "Failed", format!("Failed to pull image {image:?}: {error}"));
        let delays = self.container(slot).delays(image);
        delays.pull.count(now, now);
        delays.failed_pull = Some((now, error.clone()));
        let failure = self.image_failure(slot, "ErrImagePull", error);
        self.fail(slot, failure);
    }

    fn create(&mut self, slot: Slot<'_>) {
        let Some(problem) =
            sources::config_problem(self.cx, &self.worker.object.meta, self.spec, slot.spec)
        else {
            let ready = time::after(self.worker.clock.began, timing::LAUNCH);
            return self.then([Step::Wait(ready), Step::Launch(slot.index)]);
        };
        self.warning(slot, "Failed", format!("Error: {problem}"));
        self.fail(slot, Failure { reason: "CreateContainerConfigError", message: problem });
    }

    pub(super) fn launch(&mut self, slot: Slot<'_>) {
        let process = self.new_process(slot);
        let (fails, hook) = (process.run.start_error, process.run.hooks.post_start);
        if let Some(due) = usage::next_rise(&process, Timestamp::MIN) {
            usage::warn_of_unknown_volume(self.cx, self.spec, &process);
            self.tools.queue.add_at(Task::Usage(self.worker.node.clone()), due);
        }
        usage::keep_written(self.container(slot));
        self.container(slot).replace(process);
        self.container(slot).memory.failure = None;
        self.acted();
        if self.worker.steps.iter().any(|step| matches!(step, Step::Start(_))) {
            self.then([Step::Wait(time::after(self.now, timing::NEXT_CONTAINER))]);
        }
        self.normal(slot, "Created", format!("Created container: {}", slot.name()));
        if fails {
            let message = start_error(slot.spec);
            self.warning(slot, "Failed", format!("Error: {message}"));
            return self.fail(slot, Failure { reason: "RunContainerError", message });
        }
        self.normal(slot, "Started", format!("Started container {}", slot.name()));
        if let Some(handler) = post_start(slot.spec) {
            self.then([Step::PostStart(slot.index, run_hook(handler, hook, self.now))]);
        }
    }

    fn new_process(&mut self, slot: Slot<'_>) -> Process {
        let restarts = match &self.worker.containers[slot.index].process {
            Some(last) => last.restarts.saturating_add(1),
            None => slot.status(self.reported).map_or(0, |status| status.restart_count),
        };
        let of_job = self.worker.object.meta.controller().is_some_and(|owner| owner.kind == "Job");
        let nature = match slot.role {
            Role::Init => Nature::Task,
            Role::App if of_job => Nature::Task,
            Role::App | Role::Sidecar => Nature::Server,
        };
        let run = self.look_up(slot, |catalog, subject| catalog.run(subject, restarts, nature));
        let (id, image) =
            (self.tools.container_ids.next_u64(), self.tools.catalog.image(slot.image()));
        let mut process = Process::start(id, image, run, restarts, self.now);
        process.exec_rules = self.look_up(slot, |catalog, subject| catalog.exec_rules(subject));
        for resources in [&slot.spec.resources, &self.spec.resources].into_iter().flatten() {
            if let Some(limit) = resources.limits.as_ref().and_then(|limits| limits.get("memory")) {
                process.limit_memory(Quantity::of(limit));
            }
        }
        process
    }

    pub(super) fn post_start_ended(&mut self, slot: Slot<'_>, hook: RunningHook) {
        let failed =
            self.container(slot).process.as_ref().is_some_and(|process| hook.outcome(process).1);
        let Some(handler) = post_start(slot.spec).filter(|_| failed) else { return };
        self.warning(slot, "FailedPostStartHook", "PostStartHook failed");
        let message = hook_error(handler, slot.name(), &self.pod_label());
        self.fail(slot, Failure { reason: "PostStartHookError", message });
        self.then([Step::Stop(slot.index, StopCause::PostStart)]);
    }
}

fn post_start(container: &ContainerSpec) -> Option<&LifecycleHandler> {
    container.lifecycle.as_ref()?.post_start.as_ref()
}

/// A `sleep` says itself how long it takes; for any other hook the behavior does.
pub(super) fn run_hook(handler: &LifecycleHandler, hook: Hook, now: Timestamp) -> RunningHook {
    let slept = time::after_secs(now, handler.sleep.as_ref().map_or(0, |sleep| sleep.seconds));
    let until = time::after(now, hook.takes).max(slept);
    RunningHook { until, fails: hook.fails, needs_process: handler.sleep.is_none() }
}

fn hook_error(handler: &LifecycleHandler, container: &str, pod: &str) -> String {
    let place = format!("for Container {container:?} in Pod {pod:?} failed - error");
    if let Some(get) = &handler.http_get {
        let path = get.path.as_deref().unwrap_or_default();
        return format!("HTTP lifecycle hook ({path}) {place}: connect: connection refused");
    }
    let command = handler.exec.iter().flat_map(|exec| &exec.command).flatten();
    let command = command.map(String::as_str).collect::<Vec<_>>().join(" ");
    format!(
        "Exec lifecycle hook ([{command}]) {place}: command '{command}' exited with 1: , message: \"\""
    )
}
