//! The discrete-event loop, and the bounds that keep it from hanging.

use std::{
    sync::{Arc, atomic::Ordering},
    task,
    time::Duration,
};

use k8s_openapi::jiff::Timestamp;
use podsim_apiserver::{ApiServer, Change, ChangeKind, Changes, ResourceId};

use super::{Context, Key, Observed, Wakeup, time};
use crate::{BuiltIn, ClusterConfig, parts::Parts};

/// Over twice what the largest supported Kubernetes cluster holds. Events have their own bound.
const MAX_OBJECTS: usize = 400_000;
/// The work allowed at one instant is this much, and [`UNITS_PER_OBJECT`] for each object.
const BASE_UNITS: usize = 2_000;
const UNITS_PER_OBJECT: usize = 50;

/// Why a cluster has stopped.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Overrun {
    /// The built-in controllers kept each other busy while no time passed.
    #[error(
        "the built-in controllers did {units} units of work at {at} without coming to rest; \
         the last write was to {last_write}"
    )]
    HotLoop {
        /// The instant.
        at: Timestamp,
        /// How much was done in it.
        units: usize,
        /// The object written last, and by whom.
        last_write: String,
    },
    /// The cluster grew past its limit.
    #[error("the cluster holds more than its limit of {limit} objects; the last was {last_write}")]
    TooManyObjects {
        /// The limit.
        limit: usize,
        /// The object written last, and by whom.
        last_write: String,
    },
    /// One workload alone would pass the limit.
    #[error("{owner} asks for {wanted} pods at once, and a workload is limited to {limit}")]
    TooManyPods {
        /// The workload's kind and name.
        owner: String,
        /// What it asks for.
        wanted: usize,
        /// The limit.
        limit: usize,
    },
    /// A workload replaces pods that fail at once, without end, as it would on a real cluster.
    #[error("{owner} keeps replacing pods that fail, and has left {failed} of them")]
    FailingPods {
        /// The workload's kind and name.
        owner: String,
        /// How many of its pods have failed.
        failed: usize,
    },
    /// A workload lets go of each revision that it makes, and makes another, as it would on a real cluster.
    #[error(
        "{owner} keeps making revisions of one template; \
         its selector must not use the label that holds the template's hash"
    )]
    Collisions {
        /// The workload's kind and name.
        owner: String,
    },
}

/// What came of [`Engine::step`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Step {
    Worked,
    /// This part is about to write. Nothing more is done before [`Engine::answer`].
    Asks(BuiltIn),
    Idle {
        next_due: Option<Timestamp>,
    },
    Halted,
}

pub(crate) struct Engine {
    cx: Context,
    parts: Parts,
    changes: Changes,
    wakeup: Arc<Wakeup>,
    /// The component that is working. It goes on until it has nothing due, so that the others get
    /// its writes as one batch.
    turn: usize,
    objects: usize,
    last_write: Option<Change>,
    /// The work done since the cluster last rested or time passed.
    burst: Option<Burst>,
    awaits_answer: bool,
    /// When the last hold-up so far ends.
    held_until: Timestamp,
}

struct Burst {
    at: Timestamp,
    units: usize,
    peak_objects: usize,
}

impl Engine {
    pub fn new(server: ApiServer, config: ClusterConfig, wakeup: Arc<Wakeup>) -> Self {
        let changes = server.subscribe();
        let cx = Context::new(server, config.seed, wakeup.clone());
        let parts = Parts::new(config, &cx);
        Self {
            cx,
            parts,
            changes,
            wakeup,
            turn: 0,
            objects: 0,
            last_write: None,
            burst: None,
            awaits_answer: false,
            held_until: Timestamp::MIN,
        }
    }

    pub fn context(&self) -> &Context {
        &self.cx
    }

    /// Observes all pending changes, and does one unit of work if its time has come. In a hurry,
    /// that is as soon as it is due.
    pub fn step(&mut self, is_hurried: bool) -> Step {
        if self.awaits_answer {
            return Step::Idle { next_due: None };
        }
        self.cx.is_hurried = is_hurried;
        self.catch_up();
        if self.cx.overrun().is_some() {
            self.changes.close();
            return Step::Halted;
        }
        if self.wakeup.is_write_woken.swap(false, Ordering::SeqCst) {
            self.cx.event_sink().resume(&self.cx);
            self.parts.resume(&self.cx);
            self.catch_up();
        }
        if let Some(part) = self.parts.asking() {
            self.awaits_answer = true;
            return Step::Asks(part);
        }
        if !self.work_from(self.turn) && !self.work_from(0) {
            (self.turn, self.burst) = (0, None);
            return Step::Idle { next_due: self.parts.due_times(&self.cx).flatten().min() };
        }
        self.count_unit();
        Step::Worked
    }

    /// Lets the part that has asked write, or holds it up.
    pub fn answer(&mut self, part: BuiltIn, hold: Option<Duration>) {
        let until = hold.filter(|it| !it.is_zero()).map(|it| time::after(self.cx.clock.now(), it));
        self.held_until = self.held_until.max(until.unwrap_or(Timestamp::MIN));
        self.awaits_answer = false;
        self.parts.answer(part, until, &self.cx);
    }

    pub fn held_until(&self) -> Timestamp {
        self.held_until
    }

    pub fn with_parts<T>(&mut self, act: impl FnOnce(&mut Parts, &Context) -> T) -> T {
        self.catch_up();
        act(&mut self.parts, &self.cx)
    }

    /// Is ready once a change has arrived.
    pub fn poll_change(&mut self, task: &mut task::Context<'_>) -> task::Poll<()> {
        let task::Poll::Ready(Some(change)) = self.changes.poll_recv(task) else {
            return task::Poll::Pending;
        };
        self.cx.now = self.cx.clock.now();
        self.observe(change);
        task::Poll::Ready(())
    }

    fn catch_up(&mut self) {
        self.cx.now = self.cx.clock.now();
        while let Ok(change) = self.changes.try_recv() {
            self.observe(change);
        }
    }

    fn observe(&mut self, change: Change) {
        let change = Observed::new(change, &mut self.cx.specs());
        let is_event = change.is(&ResourceId::EVENTS);
        let count = if is_event { &mut self.cx.events } else { &mut self.objects };
        match change.kind {
            ChangeKind::Added => *count += 1,
            ChangeKind::Deleted => *count = count.saturating_sub(1),
            ChangeKind::Modified => {}
        }
        self.parts.observe(&change, &self.cx);
        if !is_event {
            self.last_write = Some(change.into_change(&mut self.cx.specs()));
        }
        if self.objects > MAX_OBJECTS {
            let last_write = self.describe_last_write();
            self.cx.halt(Overrun::TooManyObjects { limit: MAX_OBJECTS, last_write });
        }
    }

    /// Lets the first component from `start` on that is due do one unit of work.
    fn work_from(&mut self, start: usize) -> bool {
        let is_due = |due: Option<Timestamp>| due.is_some_and(|due| due <= self.cx.now);
        let Some(skipped) = self.parts.due_times(&self.cx).skip(start).position(is_due) else {
            return false;
        };
        self.turn = start + skipped;
        self.parts.work(self.turn, &self.cx);
        true
    }

    fn count_unit(&mut self) {
        let at = self.cx.now;
        self.burst.take_if(|burst| burst.at != at);
        let burst = self.burst.get_or_insert(Burst { at, units: 0, peak_objects: 0 });
        burst.units += 1;
        burst.peak_objects = burst.peak_objects.max(self.objects);
        let units = burst.units;
        if units > BASE_UNITS + UNITS_PER_OBJECT * burst.peak_objects {
            self.cx.halt(Overrun::HotLoop { at, units, last_write: self.describe_last_write() });
        }
    }

    fn describe_last_write(&self) -> String {
        self.last_write.as_ref().map_or_else(
            || "nothing".to_owned(),
            |Change { object, writer, .. }| {
                format!("{} {}, by {writer}", object.resource, Key::of(object))
            },
        )
    }
}
