//! One pod's turn: all that is due for it at one instant, with what that needs at hand.

use std::net::Ipv4Addr;

use k8s_openapi::{
    api::core::v1::{PodSpec, PodStatus},
    jiff::Timestamp,
};
use podsim_apiserver::Stream;

use super::{Step, Worker};
use crate::{
    behavior,
    frame::{Context, Queue, Recorder, Severity, Subject},
    kubelet::{
        PodId, Task,
        catalog::Catalog,
        container::Container,
        layout::{Slot, slots},
        machine::Machine,
        outbox::Outbox,
    },
};

/// What all the kubelets share.
pub(in crate::kubelet) struct Tools {
    pub outbox: Outbox,
    pub recorder: Recorder,
    pub queue: Queue<Task>,
    pub catalog: Catalog,
    pub container_ids: Stream,
    /// How many pods have been given an address.
    pub addresses: u32,
}

impl Tools {
    /// The next address of 10.0.0.0/8, counting from 10.244.0.2.
    pub fn pod_ip(&mut self) -> Ipv4Addr {
        const HOSTS: u32 = 253;
        let (subnet, host) = (self.addresses / HOSTS, self.addresses % HOSTS);
        self.addresses = self.addresses.wrapping_add(1);
        let subnet = ((244 << 8) + subnet) % (1 << 16);
        Ipv4Addr::from_bits((10 << 24) | (subnet << 8) | (host + 2))
    }
}

pub(in crate::kubelet) struct Turn<'a> {
    pub cx: &'a Context,
    pub now: Timestamp,
    pub id: PodId,
    pub tools: &'a mut Tools,
    pub machine: &'a mut Machine,
    pub worker: &'a mut Worker,
    pub spec: &'a PodSpec,
    /// The status that the API server has, or will have once the outbox has sent it.
    pub reported: &'a mut PodStatus,
}

impl<'a> Turn<'a> {
    pub fn run(&mut self) {
        if self.worker.containers.is_empty() {
            self.worker.containers = slots(self.spec).map(|_| Container::default()).collect();
        }
        self.run_probes();
        if self.worker.steps.is_empty() {
            if self.worker.sync_due().is_none_or(|due| due > self.now) {
                return;
            }
            self.begin_sync();
        }
        while let Some(step) = self.worker.steps.pop_front() {
            if self.worker.step_due(&step) > self.now {
                return self.worker.steps.push_front(step);
            }
            self.take(step);
        }
        self.worker.steps.shrink_to_fit();
        self.worker.clock.ended = Some(self.now);
    }

    fn take(&mut self, step: Step) {
        match step {
            Step::Wait(_) => {}
            Step::Mount => self.mount(),
            Step::Plan => self.plan(),
            Step::SandboxCreated => self.sandbox_created(),
            Step::Start(index) => self.start(self.slot(index)),
            Step::Pulled { index, began, failure } => self.pulled(self.slot(index), began, failure),
            Step::Launch(index) => self.launch(self.slot(index)),
            Step::PostStart(index, hook) => self.post_start_ended(self.slot(index), hook),
            Step::Stop(index, cause) => self.stop_container(self.slot(index), cause),
            Step::StopPod { grace_seconds } => self.stop_pod(grace_seconds),
            Step::AwaitStops => self.advance_stops(),
            Step::StopSandbox => self.stop_sandbox(),
            Step::SandboxStopped => self.sandbox_stopped(),
            Step::ReportTerminated => self.report_terminated(),
            Step::Finish { initialized } => self.finish(initialized),
        }
    }

    /// Puts steps before the rest of the sync.
    pub(super) fn then<const N: usize>(&mut self, steps: [Step; N]) {
        for step in steps.into_iter().rev() {
            self.worker.steps.push_front(step);
        }
    }

    fn slot(&self, index: usize) -> Slot<'a> {
        slots(self.spec).nth(index).expect("a pod's list of containers never changes")
    }

    pub(super) fn container(&mut self, slot: Slot<'_>) -> &mut Container {
        &mut self.worker.containers[slot.index]
    }

    /// Takes note of a change to the runtime, which will bring another sync.
    pub(super) fn acted(&mut self) {
        self.worker.clock.acted.get_or_insert(self.now);
    }

    /// Asks the catalog about a container.
    pub(super) fn look_up<T>(
        &mut self,
        slot: Slot<'_>,
        ask: impl FnOnce(&mut Catalog, &behavior::Subject<'_>) -> T,
    ) -> T {
        let meta = &self.worker.object.meta;
        let subject = behavior::Subject {
            image: slot.image(),
            container: slot.name(),
            pod: &meta.name,
            namespace: &meta.namespace,
            node: &self.worker.node,
            labels: &meta.labels,
        };
        ask(&mut self.tools.catalog, &subject)
    }

    /// The pod as the kubelet's messages name it.
    pub(super) fn pod_label(&self) -> String {
        let meta = &self.worker.object.meta;
        format!("{}_{}({})", meta.name, meta.namespace, meta.uid)
    }

    pub(super) fn normal(&mut self, slot: Slot<'_>, reason: &str, message: impl AsRef<str>) {
        self.event(Some(slot), Severity::Normal, reason, message.as_ref());
    }

    pub(super) fn warning(&mut self, slot: Slot<'_>, reason: &str, message: impl AsRef<str>) {
        self.event(Some(slot), Severity::Warning, reason, message.as_ref());
    }

    /// Records an Event about a container, or about the whole pod.
    pub(super) fn event(
        &mut self,
        slot: Option<Slot<'_>>,
        severity: Severity,
        reason: &str,
        message: &str,
    ) {
        let subject = Subject::of(&self.worker.object).host(&self.worker.node);
        let subject = subject.field(slot.map(Slot::field_path).unwrap_or_default());
        self.tools.recorder.record(self.cx, &subject, severity, reason, "", message);
    }
}
