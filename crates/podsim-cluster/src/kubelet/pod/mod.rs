//! The worker that a kubelet has for each pod.
//!
//! It does one thing at a time, as a real one does. A *sync* first reports the pod's status, as the
//! runtime and the last sync left it, then decides on steps and takes them. While a step waits (for
//! a pull, a hook or a stop) only the probes can change the status. So the status lags one sync
//! behind what was done, which is why a crash shows as `Error` before it shows as `CrashLoopBackOff`.

mod plan;
mod probe;
mod report;
mod start;
mod stop;
mod sync;
mod turn;

use std::{collections::VecDeque, sync::Arc};

use k8s_openapi::{api::core::v1::PodStatus, jiff::Timestamp};
use podsim_apiserver::Object;
pub(super) use turn::{Tools, Turn};

use super::{
    admission::Claim,
    container::{Container, Memory, RunningHook},
    status::Outcome,
    timing,
};
use crate::{
    behavior::{ProbeKind, PullFailure},
    frame::{Context, LentSpec, time},
};

/// A pod without its metadata, which the store has already parsed.
pub(super) struct Body {
    pub spec: LentSpec,
    pub status: PodStatus,
}

impl Body {
    pub fn of(object: &Object, cx: &Context) -> Option<Self> {
        let status: Option<PodStatus> = object.status().ok()?;
        Some(Self { spec: cx.specs().lend(object)?, status: status.unwrap_or_default() })
    }
}

pub(super) struct Worker {
    /// The pod's latest version, whose bytes are shared with the store.
    pub object: Arc<Object>,
    /// That version decoded, kept only while the pod is in a loop of failures.
    pub decoded: Option<Box<Body>>,
    pub node: Arc<str>,
    /// Whether the object has been removed.
    pub gone: bool,
    pub stage: Stage,
    /// What it holds of the node's resources.
    pub claim: Option<Claim>,
    /// In the order of [`slots`](super::layout::slots).
    pub containers: Vec<Container>,
    /// The end that the kubelet has decided on, which it reports once nothing runs.
    pub outcome: Option<Box<Outcome>>,
    sandbox: Sandbox,
    ip: Option<std::net::Ipv4Addr>,
    steps: VecDeque<Step>,
    clock: SyncClock,
    mount: Mount,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Stage {
    /// It has yet to be admitted.
    Arrived,
    Active,
    /// Its containers are being stopped for good.
    Terminating,
    /// Nothing runs; the last word on its status is still to come.
    Terminated,
    /// All that is left is to confirm a deletion.
    Finished,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Sandbox {
    Missing,
    Ready,
    Stopped,
}

#[derive(Clone, Copy)]
enum Mount {
    Failing {
        times: u32,
        next_attempt: Timestamp,
    },
    /// The probes tick from this time on.
    Done(Timestamp),
}

/// What decides when the next sync begins.
#[derive(Default)]
struct SyncClock {
    began: Timestamp,
    ended: Option<Timestamp>,
    requested: Option<Timestamp>,
    retry: Option<Timestamp>,
    /// The first thing done to the runtime since the last status.
    acted: Option<Timestamp>,
    deadline: Option<Timestamp>,
}

/// One action of a sync. A number is a container's index.
enum Step {
    Wait(Timestamp),
    Mount,
    Plan,
    SandboxCreated,
    Start(usize),
    Pulled { index: usize, began: Timestamp, failure: Option<PullFailure> },
    Launch(usize),
    PostStart(usize, RunningHook),
    Stop(usize, StopCause),
    StopPod { grace_seconds: i64 },
    AwaitStops,
    StopSandbox,
    SandboxStopped,
    ReportTerminated,
    Finish { initialized: bool },
}

/// Why one container is stopped while its pod stays.
#[derive(Clone, Copy, PartialEq)]
enum StopCause {
    Changed,
    Probe(ProbeKind),
    PostStart,
}

impl Worker {
    pub fn new(object: Arc<Object>, node: Arc<str>) -> Self {
        Self {
            object,
            decoded: None,
            node,
            gone: false,
            stage: Stage::Arrived,
            claim: None,
            containers: Vec::new(),
            outcome: None,
            sandbox: Sandbox::Missing,
            ip: None,
            steps: VecDeque::new(),
            clock: SyncClock::default(),
            mount: Mount::Failing { times: 0, next_attempt: Timestamp::MIN },
        }
    }

    pub fn request_sync(&mut self, at: Timestamp) {
        self.clock.requested = Some(self.clock.requested.map_or(at, |requested| requested.min(at)));
    }

    /// Forgets what a kubelet does not keep across its own restart.
    pub fn restart(&mut self, now: Timestamp) {
        for container in &mut self.containers {
            container.memory = Memory::default();
        }
        self.steps.clear();
        self.clock = SyncClock { requested: Some(now), ..SyncClock::default() };
        self.mount = Mount::Failing { times: 0, next_attempt: now };
        if matches!(self.stage, Stage::Terminating | Stage::Terminated) {
            self.stage = Stage::Active;
        }
    }

    /// Whether the pod has been asked to end, from outside or by the kubelet.
    pub fn must_end(&self) -> bool {
        self.gone || self.object.meta.is_terminating() || self.outcome.is_some()
    }

    /// When it next has something to do.
    pub fn next_due(&self) -> Option<Timestamp> {
        let work = match self.steps.front() {
            Some(step) => Some(self.step_due(step)),
            None => self.sync_due(),
        };
        let probes = self.containers.iter().flat_map(Container::probers);
        probes
            .filter(|prober| self.probes(prober.kind))
            .filter_map(|prober| prober.next)
            .chain(work)
            .min()
    }

    /// Whether the pod has a sync or a mount that keeps failing.
    pub fn is_troubled(&self) -> bool {
        self.stage == Stage::Active
            && (self.clock.retry.is_some() || matches!(self.mount, Mount::Failing { .. }))
    }

    fn probes(&self, kind: ProbeKind) -> bool {
        self.outcome.is_none()
            && !self.gone
            && (self.stage == Stage::Active
                || (self.stage == Stage::Terminating && kind == ProbeKind::Readiness))
    }

    fn step_due(&self, step: &Step) -> Timestamp {
        let due = match (step, self.mount) {
            (Step::Wait(until), _) => Some(*until),
            (Step::Mount, Mount::Failing { next_attempt, .. }) if !self.must_end() => {
                Some(next_attempt.min(time::after(self.clock.began, timing::MOUNT_TIMEOUT)))
            }
            (Step::PostStart(index, hook), _) => {
                self.containers[*index].process.as_ref().map(|process| hook.outcome(process).0)
            }
            (Step::AwaitStops, _) => self.containers.iter().filter_map(stop::next_due).min(),
            _ => None,
        };
        due.unwrap_or(Timestamp::MIN)
    }

    fn sync_due(&self) -> Option<Timestamp> {
        let due = self.sync_asked_for().into_iter().chain(self.clock.retry).min()?;
        Some(self.clock.ended.map_or(due, |ended| due.max(time::after(ended, timing::NOTICE))))
    }

    /// When the first news that calls for a sync reaches the kubelet.
    fn sync_asked_for(&self) -> Option<Timestamp> {
        let polled = self.unseen_change().into_iter().chain(self.clock.deadline);
        let polled = polled.filter(|_| self.stage == Stage::Active);
        polled.map(|change| time::after(change, timing::NOTICE)).chain(self.clock.requested).min()
    }

    /// The first change in the runtime that no status shows yet. It may lie ahead.
    fn unseen_change(&self) -> Option<Timestamp> {
        self.containers.iter().filter_map(Container::unseen_end).chain(self.clock.acted).min()
    }
}
