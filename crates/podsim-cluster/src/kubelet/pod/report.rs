//! Puts a pod's status together and writes it.

use k8s_openapi::{
    api::core::v1::{ContainerStatus, HostIP, PodIP, PodStatus},
    jiff::Timestamp,
};

use super::{Mount, Sandbox, Stage, Turn};
use crate::{
    behavior::ProbeKind,
    frame::{Severity, time},
    kubelet::{
        layout::{Role, Slot, slots},
        status::{self, Outcome, Phase},
    },
};

const PAST_DEADLINE: &str = "Pod was active on the node longer than the specified deadline";

impl Turn<'_> {
    pub(super) fn report(&mut self) {
        let status = self.look();
        self.publish(status);
    }

    /// The fields that every status has.
    pub(super) fn blank_status(&self) -> PodStatus {
        PodStatus {
            observed_generation: Some(self.worker.object.meta.generation),
            qos_class: self.reported.qos_class.clone(),
            resource_claim_statuses: self.reported.resource_claim_statuses.clone(),
            start_time: self.reported.start_time.clone().or(Some(status::api_time(self.now))),
            ..PodStatus::default()
        }
    }

    /// The status as it is now. From here on the kubelet knows all that has happened in the runtime.
    pub(super) fn look(&mut self) -> PodStatus {
        let (host_ip, host_network) = (self.machine.ip, self.spec.host_network == Some(true));
        let pod_ip = self.worker.ip.or(host_network.then_some(host_ip)).map(|ip| ip.to_string());
        let mut status = PodStatus {
            host_ip: Some(host_ip.to_string()),
            host_ips: Some(vec![HostIP { ip: host_ip.to_string() }]),
            pod_ips: pod_ip.clone().map(|ip| vec![PodIP { ip }]),
            pod_ip,
            ..self.blank_status()
        };
        for slot in slots(self.spec) {
            let list = match slot.role {
                Role::App => &mut status.container_statuses,
                Role::Init | Role::Sidecar => &mut status.init_container_statuses,
            };
            list.get_or_insert_default().push(self.look_at(slot));
        }
        status
            .container_statuses
            .iter_mut()
            .for_each(|list| list.sort_by(|a, b| a.name.cmp(&b.name)));
        self.worker.clock.acted = None;

        let phase = self.decide_phase(&status);
        status.phase = Some(phase.to_string());
        let sandbox_ready = self.worker.sandbox == Sandbox::Ready;
        status.conditions =
            Some(status::conditions(self.spec, &status, self.reported, sandbox_ready));
        status
    }

    fn look_at(&mut self, slot: Slot<'_>) -> ContainerStatus {
        let (now, deleted) = (self.now, self.worker.object.meta.is_terminating());
        let container = &mut self.worker.containers[slot.index];
        if let Mount::Done(first_tick) = self.worker.mount {
            container.watch(slot.spec, first_tick, now);
        }
        let mut status = status::container(self.spec, slot, container, deleted, now);
        if container.process.is_none() {
            status.restart_count = slot.status(self.reported).map_or(0, |old| old.restart_count);
        }
        if let Some(tick) = container.mark_seen(now).filter(|_| self.worker.stage == Stage::Active)
        {
            self.worker.request_sync(tick);
        }
        status
    }

    fn decide_phase(&mut self, status: &PodStatus) -> Phase {
        let phase = Phase::derive(self.spec, status, self.worker.stage >= Stage::Terminated);
        // How the containers ended outranks an eviction, so one that exits 0 leaves `Succeeded`.
        if phase.is_final() {
            self.worker.outcome.get_or_insert_with(|| Box::new(Outcome::plain(phase))).amend(phase);
        }
        self.worker.clock.deadline = self.deadline(status);
        if self.worker.clock.deadline.is_some_and(|deadline| deadline <= self.now) {
            self.event(None, Severity::Normal, "DeadlineExceeded", PAST_DEADLINE);
            self.worker.outcome =
                Some(Box::new(Outcome::failed("DeadlineExceeded", PAST_DEADLINE.to_owned())));
        }
        if let Some(reported) = Phase::of(self.reported).filter(|phase| phase.is_final()) {
            return reported;
        }
        match &self.worker.outcome {
            // An eviction does not show in the conditions while containers may run.
            Some(outcome) if outcome.is_eviction() && self.worker.stage < Stage::Terminated => {
                phase
            }
            Some(outcome) => outcome.phase,
            None => phase,
        }
    }

    fn deadline(&self, status: &PodStatus) -> Option<Timestamp> {
        Some(time::after_secs(status.start_time.as_ref()?.0, self.spec.active_deadline_seconds?))
    }

    /// Reports a probe's new verdict at once, even while the worker is busy.
    pub(super) fn report_probe(&mut self, slot: Slot<'_>, kind: ProbeKind, passing: bool) {
        let mut status = self.reported.clone();
        let lists = status.init_container_statuses.iter_mut().chain(&mut status.container_statuses);
        for container in lists.flatten().filter(|container| container.name == slot.name()) {
            match kind {
                ProbeKind::Startup => container.started = Some(passing),
                ProbeKind::Readiness | ProbeKind::Liveness => container.ready = passing,
            }
        }
        status::refresh_readiness(self.spec, &mut status);
        self.publish(status);
    }

    /// Writes `status` if it is news. A final phase is held back while containers may still run.
    pub(super) fn publish(&mut self, mut status: PodStatus) {
        let was_final = Phase::of(self.reported).is_some_and(Phase::is_final);
        let is_early = Phase::of(&status).is_some_and(Phase::is_final)
            && self.worker.stage < Stage::Terminated;
        if was_final || is_early {
            status.phase.clone_from(&self.reported.phase);
            status.reason.clone_from(&self.reported.reason);
            status.message.clone_from(&self.reported.message);
        } else if let Some(outcome) =
            self.worker.outcome.as_ref().filter(|_| self.worker.stage >= Stage::Terminated)
        {
            outcome.explain(&mut status);
        }
        status::date_conditions(&mut status, self.reported, self.now);
        if self.worker.gone || status::is_same(&status, self.reported) {
            return;
        }
        self.tools.outbox.post_status(self.id, &self.worker.object, &status, self.cx);
        *self.reported = status;
    }
}
