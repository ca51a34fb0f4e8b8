//! What a kubelet keeps for one container of a pod's spec.

use k8s_openapi::{
    api::core::v1::{Container as ContainerSpec, Probe},
    jiff::Timestamp,
};

use super::{
    back_off::BackOff,
    prober::{Prober, Verdict, Window},
    process::{End, Process},
    timing,
};
use crate::{
    behavior::{ProbeKind, Writes},
    frame::time,
};

const PROBE_KINDS: [ProbeKind; 3] = [ProbeKind::Startup, ProbeKind::Readiness, ProbeKind::Liveness];

#[derive(Default)]
pub(super) struct Container {
    /// Its latest run.
    pub process: Option<Process>,
    /// The run before, which the runtime keeps until the latest is known to have ended.
    pub previous: Option<Process>,
    /// What its earlier runs wrote.
    pub written: Vec<Writes>,
    /// The probe results that were set by hand, for the latest run.
    forced: Vec<(ProbeKind, bool)>,
    pub memory: Memory,
}

/// What is lost when the kubelet's own process ends.
#[derive(Default)]
pub(super) struct Memory {
    /// Why the last attempt to start it failed.
    pub failure: Option<Failure>,
    pub delays: Option<Box<Delays>>,
    pub stop: Option<Box<Stop>>,
    /// `None` until the kubelet probes the latest run.
    probers: Option<Vec<Prober>>,
    end_seen: bool,
}

/// A reason and a message for the `waiting` state.
#[derive(Clone, Debug)]
pub(super) struct Failure {
    pub reason: &'static str,
    pub message: String,
}

/// The back-offs, which start afresh with another image.
#[derive(Default)]
pub(super) struct Delays {
    image: String,
    pub restart: BackOff,
    pub pull: BackOff,
    /// When the last pull failed, and how.
    pub failed_pull: Option<(Timestamp, String)>,
}

/// A stop that is under way.
pub(super) struct Stop {
    /// The end of the grace period.
    pub deadline: Timestamp,
    pub hook: Option<RunningHook>,
    /// Whether it lets the containers after it go first.
    pub waits_its_turn: bool,
    pub signalled: bool,
}

#[derive(Clone, Copy)]
pub(super) struct RunningHook {
    pub until: Timestamp,
    pub fails: bool,
    /// Whether it needs the container to stay up; a `sleep` does not.
    pub needs_process: bool,
}

impl RunningHook {
    /// When it is over, and whether it has failed then.
    pub fn outcome(self, process: &Process) -> (Timestamp, bool) {
        match process.ends_at().filter(|end| *end < self.until) {
            Some(end) => (end, self.needs_process),
            None => (self.until, self.fails),
        }
    }
}

pub(super) fn probe_of(spec: &ContainerSpec, kind: ProbeKind) -> Option<&Probe> {
    match kind {
        ProbeKind::Startup => spec.startup_probe.as_ref(),
        ProbeKind::Readiness => spec.readiness_probe.as_ref(),
        ProbeKind::Liveness => spec.liveness_probe.as_ref(),
    }
}

impl Container {
    pub fn running(&self, now: Timestamp) -> Option<&Process> {
        self.process.as_ref().filter(|process| process.runs(now))
    }

    pub fn ended(&self, now: Timestamp) -> Option<End> {
        self.process.as_ref()?.ended(now)
    }

    pub fn replace(&mut self, process: Process) {
        self.previous = self.process.replace(process);
        self.forced.clear();
        self.memory.probers = None;
        self.memory.end_seen = false;
    }

    pub fn delays(&mut self, image: &str) -> &mut Delays {
        self.memory.delays.take_if(|delays| delays.image != image);
        self.memory.delays.get_or_insert_with(|| {
            Box::new(Delays { image: image.to_owned(), ..Delays::default() })
        })
    }

    /// When the process ends or ended, unless the kubelet already knows.
    pub fn unseen_end(&self) -> Option<Timestamp> {
        self.process.as_ref().filter(|_| !self.memory.end_seen)?.ends_at()
    }

    /// Takes note that the pod's status now shows how the process ended, if it has.
    /// Tells when a probe that was passing will find that out too, which brings a sync.
    pub fn mark_seen(&mut self, now: Timestamp) -> Option<Timestamp> {
        self.ended(now)?;
        self.previous = None;
        self.memory.end_seen = true;
        let probers = self.memory.probers.take()?;
        probers
            .iter()
            .filter(|prober| prober.verdict != Verdict::Failing)
            .filter_map(|prober| prober.tick_from(now))
            .min()
    }

    /// Begins to probe a process that is new to the kubelet.
    pub fn watch(&mut self, spec: &ContainerSpec, first_tick: Timestamp, now: Timestamp) {
        let Some(started) = self.running(now).map(|process| process.started) else { return };
        if self.memory.probers.is_none() {
            let prober = |kind| Some(Prober::new(kind, probe_of(spec, kind)?, started, first_tick));
            let mut probers: Vec<_> = PROBE_KINDS.into_iter().filter_map(prober).collect();
            probers.shrink_to_fit();
            self.memory.probers = Some(probers);
            self.schedule_probes(now);
        }
        if self.has_started(now)
            && let Some(readiness) =
                self.prober(ProbeKind::Readiness).filter(|p| p.verdict == Verdict::Failing)
        {
            readiness.prompt(time::after(now, timing::PROMPTED_PROBE));
        }
    }

    pub fn verdict(&self, kind: ProbeKind) -> Option<Verdict> {
        self.probers().find(|prober| prober.kind == kind).map(|prober| prober.verdict)
    }

    fn passes(&self, kind: ProbeKind) -> bool {
        self.verdict(kind).is_none_or(|verdict| verdict == Verdict::Passing)
    }

    pub fn has_started(&self, now: Timestamp) -> bool {
        self.running(now).is_some() && self.passes(ProbeKind::Startup)
    }

    pub fn is_ready(&self, now: Timestamp) -> bool {
        self.has_started(now) && self.passes(ProbeKind::Readiness)
    }

    pub fn probers(&self) -> impl Iterator<Item = &Prober> {
        self.memory.probers.iter().flatten()
    }

    pub fn prober(&mut self, kind: ProbeKind) -> Option<&mut Prober> {
        self.memory.probers.iter_mut().flatten().find(|prober| prober.kind == kind)
    }

    /// Makes a probe pass or fail from `now` on, whatever the run says.
    pub fn force(&mut self, kind: ProbeKind, passing: bool, now: Timestamp) {
        self.forced.retain(|(other, _)| *other != kind);
        self.forced.push((kind, passing));
        self.schedule_probe(kind, now);
    }

    /// When this probe fails. Nothing answers once the process has ended.
    pub fn failures(&self, kind: ProbeKind) -> Vec<Window> {
        let Some(process) = &self.process else { return Vec::new() };
        let mut failures = match self.forced.iter().find(|(other, _)| *other == kind) {
            Some((_, true)) => Vec::new(),
            Some((_, false)) => vec![Window::since(process.started)],
            None => Window::failures(process, kind).collect(),
        };
        // An end that the kubelet sees in the usual time is known before a probe can matter.
        failures.extend(
            process.ends_at().map(|end| Window::since(time::after(end, timing::LEAST_GRACE))),
        );
        failures
    }

    pub fn schedule_probes(&mut self, now: Timestamp) {
        for kind in PROBE_KINDS {
            self.schedule_probe(kind, now);
        }
    }

    pub fn schedule_probe(&mut self, kind: ProbeKind, now: Timestamp) {
        if self.verdict(kind).is_some()
            && (kind == ProbeKind::Startup || self.passes(ProbeKind::Startup))
        {
            let failures = self.failures(kind);
            if let Some(prober) = self.prober(kind) {
                prober.schedule(&failures, now);
            }
        }
    }
}
