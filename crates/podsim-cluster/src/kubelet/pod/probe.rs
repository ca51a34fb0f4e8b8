//! Runs the probes that are due, and acts on a changed verdict.

use k8s_openapi::{api::core::v1::Probe, apimachinery::pkg::util::intstr::IntOrString};

use super::Turn;
use crate::{
    behavior::ProbeKind,
    kubelet::{
        container::probe_of,
        layout::{Slot, slots},
        prober::Verdict,
    },
};

impl Turn<'_> {
    pub(super) fn run_probes(&mut self) {
        for slot in slots(self.spec) {
            for kind in [ProbeKind::Startup, ProbeKind::Readiness, ProbeKind::Liveness] {
                let next = self.container(slot).prober(kind).and_then(|prober| prober.next);
                if let Some(probe) = probe_of(slot.spec, kind)
                    && next.is_some_and(|next| next <= self.now)
                    && self.worker.probes(kind)
                {
                    self.run_probe(slot, kind, probe);
                }
            }
        }
    }

    fn run_probe(&mut self, slot: Slot<'_>, kind: ProbeKind, probe: &Probe) {
        let now = self.now;
        let container = self.container(slot);
        // A command cannot be run in a container that has ended, and such an error is not counted.
        if probe.exec.is_some() && container.running(now).is_none() {
            return container.prober(kind).into_iter().for_each(|prober| prober.next = None);
        }
        let passed = !container.failures(kind).iter().any(|window| window.has(now));
        let changed = container.prober(kind).is_some_and(|prober| prober.record(passed));
        let verdict = container.verdict(kind);
        container.schedule_probe(kind, now);
        if !passed {
            let message = format!("{kind:?} probe failed: {}", self.probe_output(slot, probe));
            self.warning(slot, "Unhealthy", message);
        }
        if !changed {
            return;
        }
        if kind == ProbeKind::Startup && verdict == Some(Verdict::Passing) {
            self.container(slot).schedule_probes(now);
        }
        if kind == ProbeKind::Readiness || verdict == Some(Verdict::Passing) {
            self.report_probe(slot, kind, passed);
        }
        self.worker.request_sync(now);
    }

    fn probe_output(&self, slot: Slot<'_>, probe: &Probe) -> String {
        if let Some(socket) = &probe.tcp_socket {
            let port = match &socket.port {
                IntOrString::Int(number) => number.to_string(),
                IntOrString::String(name) => {
                    let named = slot
                        .spec
                        .ports
                        .iter()
                        .flatten()
                        .find(|port| port.name.as_ref() == Some(name));
                    named.map_or_else(|| name.clone(), |port| port.container_port.to_string())
                }
            };
            let ip = self.reported.pod_ip.as_deref().unwrap_or_default();
            format!("dial tcp {ip}:{port}: connect: connection refused")
        } else if probe.http_get.is_some() {
            "HTTP probe failed with statuscode: 503".to_owned()
        } else if probe.grpc.is_some() {
            "service unhealthy (responded with \"NOT_SERVING\")".to_owned()
        } else {
            String::new()
        }
    }
}
