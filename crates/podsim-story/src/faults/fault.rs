//! One scripted fault: what it does and where it strikes.

use std::{
    ops::{Bound, RangeBounds},
    time::Duration,
};

use super::FaultKind;
use crate::behavior::Span;

/// How long the server that gave a stale answer stays behind. Its watches wait that long.
const CATCH_UP: Duration = Duration::from_secs(1);

/// One scripted fault.
///
/// A constructor says what goes wrong, and the setters narrow where. Without [`nth`](Self::nth) it
/// strikes wherever it matches. It displays as a scenario spells it:
/// `{error: 500, verb: create, kind: pod, nth: 2}`.
#[derive(Clone, Debug, PartialEq)]
#[must_use]
#[non_exhaustive]
pub struct Fault {
    #[doc(hidden)]
    pub effect: Effect,
    #[doc(hidden)]
    pub controller: Option<String>,
    #[doc(hidden)]
    pub verb: Option<Verb>,
    #[doc(hidden)]
    pub kind: Option<String>,
    #[doc(hidden)]
    pub subresource: Option<String>,
    #[doc(hidden)]
    pub name: Option<String>,
    #[doc(hidden)]
    pub precondition: bool,
    #[doc(hidden)]
    pub nth: Option<u32>,
    #[doc(hidden)]
    pub during: Option<Span>,
}

/// What a fault does, grouped by where it strikes. The simulator matches on every variant.
#[derive(Clone, Copy, Debug, PartialEq)]
#[doc(hidden)]
pub enum Effect {
    Request(RequestEffect),
    /// Strikes a read that allows a stale answer.
    StaleRead(Staleness),
    Watch(WatchEffect),
    Cluster(ClusterEffect),
}

/// What a fault does to a controller's request.
#[derive(Clone, Copy, Debug, PartialEq)]
#[doc(hidden)]
pub enum RequestEffect {
    Error(u16),
    Latency(Duration),
    /// The client gets a 504 if `timeout`, or else a broken connection.
    LostAnswer {
        timeout: bool,
    },
    CrashBefore {
        down: Duration,
    },
    CrashAfter {
        down: Duration,
    },
    SecondInstance(Duration),
}

/// What a fault does at an event of a controller's watch.
#[derive(Clone, Copy, Debug, PartialEq)]
#[doc(hidden)]
pub enum WatchEffect {
    Lag(Duration),
    Close,
    Expire { down: Duration },
    Crash { down: Duration },
}

/// What a fault does to the cluster, some time `after` a pod starts to run.
#[derive(Clone, Copy, Debug, PartialEq)]
#[doc(hidden)]
pub enum ClusterEffect {
    DeletePod { force: bool, after: Duration },
    KillProcess { after: Duration },
    KillNode { down: Duration, after: Duration },
}

/// How far a stale view is behind.
#[derive(Clone, Copy, Debug, PartialEq)]
#[doc(hidden)]
pub enum Staleness {
    Age(Duration),
    Writes(u32),
}

/// The moment at which a controller crashes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum CrashPoint {
    /// Before the request reaches the server.
    Before,
    /// After the server has applied the request, before the answer arrives.
    After,
    /// Before a watch event reaches it.
    OnEvent,
}

/// How a pod dies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum PodDeath {
    /// It is deleted with its grace period, as by an eviction or a preemption.
    Delete,
    /// It is deleted at once, with no final status.
    Force,
    /// Its first container gets SIGKILL, and its restart policy decides what follows.
    Process,
}

/// What a request asks for, as RBAC names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Verb {
    /// Reads one object.
    Get,
    /// Reads a collection.
    List,
    /// Opens a watch.
    Watch,
    /// Creates an object, or acts on one: an eviction, a binding, an exec.
    Create,
    /// Replaces an object.
    Update,
    /// Patches or applies an object.
    Patch,
    /// Deletes an object or a collection.
    Delete,
    /// Any of create, update, patch and delete.
    Write,
}

impl Verb {
    /// Whether a request with this verb changes something.
    pub fn is_write(self) -> bool {
        !matches!(self, Self::Get | Self::List | Self::Watch)
    }
}

impl Effect {
    pub fn kind(self) -> FaultKind {
        use {ClusterEffect as C, RequestEffect as R, WatchEffect as W};
        match self {
            Self::Request(R::Error(_)) => FaultKind::Error,
            Self::Request(R::Latency(_)) => FaultKind::Latency,
            Self::Request(R::LostAnswer { .. }) => FaultKind::LostAnswer,
            Self::Request(R::CrashBefore { .. } | R::CrashAfter { .. })
            | Self::Watch(W::Crash { .. }) => FaultKind::Crash,
            Self::Request(R::SecondInstance(_)) => FaultKind::SecondInstance,
            Self::StaleRead(_) => FaultKind::StaleRead,
            Self::Watch(W::Lag(_)) => FaultKind::Lag,
            Self::Watch(W::Close | W::Expire { .. }) => FaultKind::DropWatch,
            Self::Cluster(C::DeletePod { .. } | C::KillProcess { .. }) => FaultKind::KillPod,
            Self::Cluster(C::KillNode { .. }) => FaultKind::KillNode,
        }
    }

    /// How long after it is decided on the fault is over.
    pub fn lasts(mut self) -> Duration {
        let delay = self.delay().map_or(Duration::ZERO, |delay| *delay);
        match self {
            Self::StaleRead(_) => CATCH_UP,
            Self::Request(RequestEffect::Latency(time) | RequestEffect::SecondInstance(time))
            | Self::Watch(WatchEffect::Lag(time))
            | Self::Cluster(ClusterEffect::KillNode { down: time, .. }) => {
                time.saturating_add(delay)
            }
            _ => delay,
        }
    }

    /// The same effect with no `down` and no `after`, which is simpler to read.
    pub fn without_delay(mut self) -> Self {
        if let Some(delay) = self.delay() {
            *delay = Duration::ZERO;
        }
        self
    }

    /// What a scenario writes under the key `down` or `after`.
    fn delay(&mut self) -> Option<&mut Duration> {
        use {ClusterEffect as C, RequestEffect as R, WatchEffect as W};
        match self {
            Self::Request(R::CrashBefore { down } | R::CrashAfter { down })
            | Self::Watch(W::Expire { down } | W::Crash { down }) => Some(down),
            Self::Cluster(
                C::DeletePod { after, .. } | C::KillProcess { after } | C::KillNode { after, .. },
            ) => Some(after),
            _ => None,
        }
    }
}

impl Fault {
    #[doc(hidden)]
    pub fn new(effect: Effect) -> Self {
        Self {
            effect,
            controller: None,
            verb: None,
            kind: None,
            subresource: None,
            name: None,
            precondition: false,
            nth: None,
            during: None,
        }
    }

    /// A request is refused with this status code and has no effect. The client retries 429, 503
    /// and 504 by itself. For a 409, another writer first changes the object, if the request names
    /// a resourceVersion.
    ///
    /// # Panics
    /// If `code` is not from 400 to 599.
    #[track_caller]
    pub fn error(code: u16) -> Self {
        assert!((400..600).contains(&code), "an error's code is from 400 to 599, not {code}");
        Self::new(Effect::Request(RequestEffect::Error(code)))
    }

    /// A request takes this long to reach the server.
    pub fn latency(delay: Duration) -> Self {
        Self::new(Effect::Request(RequestEffect::Latency(delay)))
    }

    /// A write is applied, and then the connection breaks.
    pub fn lost_answer() -> Self {
        Self::new(Effect::Request(RequestEffect::LostAnswer { timeout: false }))
    }

    /// A write is applied but answered with 504, so the client sends it again.
    pub fn timed_out_answer() -> Self {
        Self::new(Effect::Request(RequestEffect::LostAnswer { timeout: true }))
    }

    /// A watch event is this late. Those behind it wait, and arrive together with it.
    pub fn lag(delay: Duration) -> Self {
        Self::new(Effect::Watch(WatchEffect::Lag(delay)))
    }

    /// A watch is closed after an event.
    pub fn close_watch() -> Self {
        Self::new(Effect::Watch(WatchEffect::Close))
    }

    /// A watch falls silent in place of an event, and after `down` ends with 410. The watcher has
    /// to list again, and never sees what happened in between.
    pub fn expire_watch(down: Duration) -> Self {
        Self::new(Effect::Watch(WatchEffect::Expire { down }))
    }

    /// A read with `resourceVersion=0` is answered as things were `age` ago.
    pub fn stale_read(age: Duration) -> Self {
        Self::new(Effect::StaleRead(Staleness::Age(age)))
    }

    /// A read with `resourceVersion=0` misses the last `writes` writes to its kind.
    pub fn stale_read_missing(writes: u32) -> Self {
        Self::new(Effect::StaleRead(Staleness::Writes(writes)))
    }

    /// The controller crashes, and starts again after `down`.
    pub fn crash(point: CrashPoint, down: Duration) -> Self {
        Self::new(match point {
            CrashPoint::Before => Effect::Request(RequestEffect::CrashBefore { down }),
            CrashPoint::After => Effect::Request(RequestEffect::CrashAfter { down }),
            CrashPoint::OnEvent => Effect::Watch(WatchEffect::Crash { down }),
        })
    }

    /// At a request a new instance starts, and the old one runs on for `overlap`.
    pub fn second_instance(overlap: Duration) -> Self {
        Self::new(Effect::Request(RequestEffect::SecondInstance(overlap)))
    }

    /// A pod dies this long `after` it starts to run.
    pub fn kill_pod(death: PodDeath, after: Duration) -> Self {
        Self::new(Effect::Cluster(match death {
            PodDeath::Delete => ClusterEffect::DeletePod { force: false, after },
            PodDeath::Force => ClusterEffect::DeletePod { force: true, after },
            PodDeath::Process => ClusterEffect::KillProcess { after },
        }))
    }

    /// A node goes silent for `down`, this long `after` a pod starts to run on it.
    pub fn kill_node(down: Duration, after: Duration) -> Self {
        Self::new(Effect::Cluster(ClusterEffect::KillNode { down, after }))
    }

    /// Strikes only this controller.
    pub fn controller(self, name: impl Into<String>) -> Self {
        Self { controller: Some(name.into()), ..self }
    }

    /// Strikes only requests with this verb.
    pub fn verb(self, verb: Verb) -> Self {
        Self { verb: Some(verb), ..self }
    }

    /// Strikes only this kind of object, named as kubectl takes it: `pod`, `widgets.example.com`.
    /// `sink` stands for what a scenario's controller sends to its sink.
    pub fn kind(self, kind: impl Into<String>) -> Self {
        Self { kind: Some(kind.into()), ..self }
    }

    /// Strikes only this subresource, such as `status` or `eviction`.
    pub fn subresource(self, name: impl Into<String>) -> Self {
        Self { subresource: Some(name.into()), ..self }
    }

    /// Strikes only objects whose name matches this glob. A create goes by its `generateName` if
    /// it has no name.
    pub fn name(self, glob: impl Into<String>) -> Self {
        Self { name: Some(glob.into()), ..self }
    }

    /// Makes an [`error`](Self::error) strike only requests that name a resourceVersion.
    pub fn precondition(self) -> Self {
        Self { precondition: self.fault_kind() == FaultKind::Error, ..self }
    }

    /// Strikes once, at the nth match, counting from 1.
    pub fn nth(self, nth: u32) -> Self {
        Self { nth: Some(nth), ..self }
    }

    /// Strikes only in this span of time since the run's start.
    pub fn during(self, span: impl RangeBounds<Duration>) -> Self {
        let just_after = |time: &Duration| time.saturating_add(Duration::from_nanos(1));
        let from = match span.start_bound() {
            Bound::Included(time) => *time,
            Bound::Excluded(time) => just_after(time),
            Bound::Unbounded => Duration::ZERO,
        };
        let until = match span.end_bound() {
            Bound::Included(time) => Some(just_after(time)),
            Bound::Excluded(time) => Some(*time),
            Bound::Unbounded => None,
        };
        Self { during: Some(Span { from, until }), ..self }
    }

    /// Which kind of fault it is.
    pub fn fault_kind(&self) -> FaultKind {
        self.effect.kind()
    }
}
