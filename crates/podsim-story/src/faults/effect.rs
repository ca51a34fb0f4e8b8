//! Every kind of fault: its word, its effect, its keys in a file and its constructors.
//!
//! A new kind of fault changes no other file of this crate.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Fault, Verb};
use crate::BuiltIn;
use crate::form::{BuiltInName, Invalid, Time};
use crate::spelling::{is_default, words};

/// How long the server that gave a stale answer stays behind. Its watches wait that long.
const CATCH_UP: Duration = Duration::from_secs(1);
/// How long an instance that was paused and replaced runs on beside its successor.
#[doc(hidden)]
pub const AFTER_A_PAUSE: Duration = Duration::from_secs(30);

words! {
    /// A kind of fault that a seed can draw.
    #[schemars(title = "a kind of fault")]
    pub enum FaultKind {
        /// A request is refused with 409, 429, 500 or 503.
        Error = "error",
        /// A request is slow to reach the server.
        Latency = "latency",
        /// A request is served, but its answer is lost.
        LostAnswer = "lostAnswer",
        /// A watch event is late, and those behind it wait for it.
        Lag = "lag",
        /// A watch is closed, or expires with 410.
        DropWatch = "dropWatch",
        /// A read that allows a stale answer gets one.
        StaleRead = "staleRead",
        /// The controller crashes and starts again.
        Crash = "crash",
        /// A new instance of the controller starts while the old one still runs.
        SecondInstance = "secondInstance",
        /// A running pod is deleted, or its process is killed.
        KillPod = "killPod",
        /// A node goes silent for a while.
        KillNode = "killNode",
        /// A write is applied after its client has given up on it, or died.
        LateWrite = "lateWrite",
        /// An answer is late, so that a write's event overtakes it.
        SlowAnswer = "slowAnswer",
        /// The API server restarts: all watches end, and connections are refused for a while.
        ServerRestart = "serverRestart",
        /// The controller stands still for a while, and goes on with its memory intact.
        Pause = "pause",
        /// The controller's calendar is ahead of the cluster's, or behind it.
        ClockSkew = "clockSkew",
        /// One of the cluster's own components is much slower to react.
        SlowComponent = "slowComponent",
    }
}

impl FaultKind {
    /// Whether it changes what is true, and not only what a controller sees and when.
    #[doc(hidden)]
    pub fn strikes_the_cluster(self) -> bool {
        matches!(self, Self::KillPod | Self::KillNode)
    }

    /// Whether it strikes a controller, and so needs one.
    #[doc(hidden)]
    pub fn strikes_a_controller(self) -> bool {
        !self.strikes_the_cluster() && self != Self::SlowComponent
    }

    /// What has to happen in a run for a fault of this kind to strike.
    #[doc(hidden)]
    pub fn needs(self) -> &'static str {
        match self {
            Self::Error
            | Self::Latency
            | Self::LostAnswer
            | Self::SlowAnswer
            | Self::Crash
            | Self::SecondInstance
            | Self::ServerRestart
            | Self::Pause => "a request of a controller",
            Self::LateWrite => "a write of a controller",
            Self::ClockSkew => "a controller",
            Self::SlowComponent => "work for one of the cluster's own components",
            Self::Lag | Self::DropWatch => "an event on a controller's watch",
            Self::StaleRead => "a controller's read with `resourceVersion=0`",
            Self::KillPod | Self::KillNode => "a pod that runs",
        }
    }
}

/// What a fault does, grouped by where it strikes. The simulator matches on every variant.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "EffectKeys", into = "EffectKeys")]
#[doc(hidden)]
pub enum Effect {
    Request(RequestEffect),
    /// Strikes a read that allows a stale answer.
    StaleRead(Staleness),
    Watch(WatchEffect),
    Cluster(ClusterEffect),
    /// Strikes an instance as it starts.
    ClockSkew(Skew),
    /// Strikes a component that is about to write.
    SlowComponent(Slowness),
}

/// How far a controller's calendar is off.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(title = "a skew")]
#[doc(hidden)]
pub enum Skew {
    /// It shows a time that is this much later (`Fault::clock_ahead`).
    Ahead(#[serde(with = "Time")] Duration),
    /// It shows a time that is this much earlier (`Fault::clock_behind`).
    Behind(#[serde(with = "Time")] Duration),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(title = "a slow component")]
#[doc(hidden)]
pub struct Slowness {
    /// The component, named as under `disable`.
    #[schemars(with = "BuiltInName")]
    pub name: BuiltIn,
    /// How much later it acts.
    #[serde(with = "Time")]
    pub by: Duration,
}

/// What a fault does to a controller's request.
#[derive(Clone, Copy, Debug, PartialEq)]
#[doc(hidden)]
pub enum RequestEffect {
    Error(u16),
    /// Unless it `is_cancellable`, a write arrives even if its client has gone by then.
    Latency {
        delay: Duration,
        is_cancellable: bool,
    },
    /// The client gets this status code, or else a broken connection.
    LostAnswer(Option<u16>),
    LateWrite {
        delay: Duration,
        client_crashes: bool,
    },
    SlowAnswer(Duration),
    ServerRestart(Duration),
    Pause {
        time: Duration,
        is_replaced: bool,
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
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(title = "a moment to crash")]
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
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(title = "a way to die")]
#[non_exhaustive]
pub enum PodDeath {
    /// It is deleted with its grace period, as by an eviction or a preemption.
    Delete,
    /// It is deleted at once, with no final status.
    Force,
    /// Its first container gets SIGKILL, and its restart policy decides what follows.
    Process,
}

impl Effect {
    pub fn kind(self) -> FaultKind {
        use {ClusterEffect as C, RequestEffect as R, WatchEffect as W};
        match self {
            Self::Request(R::Error(_)) => FaultKind::Error,
            Self::Request(R::Latency { .. }) => FaultKind::Latency,
            Self::Request(R::LostAnswer(_)) => FaultKind::LostAnswer,
            Self::Request(R::LateWrite { .. }) => FaultKind::LateWrite,
            Self::Request(R::SlowAnswer(_)) => FaultKind::SlowAnswer,
            Self::Request(R::ServerRestart(_)) => FaultKind::ServerRestart,
            Self::Request(R::Pause { .. }) => FaultKind::Pause,
            Self::ClockSkew(_) => FaultKind::ClockSkew,
            Self::SlowComponent(_) => FaultKind::SlowComponent,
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

    /// Whether a request with this verb can meet the effect.
    pub fn can_strike(self, verb: Verb) -> bool {
        match self {
            Self::Request(RequestEffect::LateWrite { .. }) => verb.is_write(),
            Self::Request(_) => true,
            Self::StaleRead(_) => !verb.is_write(),
            Self::Watch(_) => verb == Verb::Watch,
            Self::Cluster(_) | Self::ClockSkew(_) | Self::SlowComponent(_) => false,
        }
    }

    /// How long after it is decided on the fault is over.
    pub fn lasts(mut self) -> Duration {
        use RequestEffect as R;
        let delay = self.delay().map_or(Duration::ZERO, |delay| *delay);
        match self {
            Self::StaleRead(_) => CATCH_UP,
            Self::Request(R::Pause { time, is_replaced: true }) => {
                time.saturating_add(AFTER_A_PAUSE)
            }
            Self::Request(
                R::Latency { delay: time, .. }
                | R::LateWrite { delay: time, .. }
                | R::SlowAnswer(time)
                | R::ServerRestart(time)
                | R::Pause { time, .. }
                | R::SecondInstance(time),
            )
            | Self::ClockSkew(Skew::Ahead(time) | Skew::Behind(time))
            | Self::SlowComponent(Slowness { by: time, .. })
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

    /// A request takes this long to reach the server. A write arrives even if its client has given
    /// up or died by then.
    pub fn latency(delay: Duration) -> Self {
        Self::new(Effect::Request(RequestEffect::Latency { delay, is_cancellable: false }))
    }

    /// As [`latency`](Self::latency), but a write never arrives if its client has gone.
    pub fn cancellable_latency(delay: Duration) -> Self {
        Self::new(Effect::Request(RequestEffect::Latency { delay, is_cancellable: true }))
    }

    /// A write is applied, and then the connection breaks. With the [`verb`](Self::verb) of a read,
    /// it strikes that read.
    pub fn lost_answer() -> Self {
        Self::new(Effect::Request(RequestEffect::LostAnswer(None)))
    }

    /// A write is applied but answered with 504, so the client sends it again.
    pub fn timed_out_answer() -> Self {
        Self::new(Effect::Request(RequestEffect::LostAnswer(Some(504))))
    }

    /// A write is applied but answered with 500, as when etcd was slow to confirm it.
    pub fn failed_answer() -> Self {
        Self::new(Effect::Request(RequestEffect::LostAnswer(Some(500))))
    }

    /// The connection breaks at once, and the write is applied after `delay`.
    pub fn late_write(delay: Duration) -> Self {
        Self::new(Effect::Request(RequestEffect::LateWrite { delay, client_crashes: false }))
    }

    /// The controller crashes and starts again at once, and its write is applied after `delay`.
    pub fn late_write_after_a_crash(delay: Duration) -> Self {
        Self::new(Effect::Request(RequestEffect::LateWrite { delay, client_crashes: true }))
    }

    /// A request is served at once, and its answer takes this long.
    pub fn slow_answer(delay: Duration) -> Self {
        Self::new(Effect::Request(RequestEffect::SlowAnswer(delay)))
    }

    /// At a request the API server restarts. The watches of all controllers end, and their
    /// connections are refused for `down`.
    pub fn server_restart(down: Duration) -> Self {
        Self::new(Effect::Request(RequestEffect::ServerRestart(down)))
    }

    /// The controller stands still for this long, just before it sends a request.
    pub fn pause(time: Duration) -> Self {
        Self::new(Effect::Request(RequestEffect::Pause { time, is_replaced: false }))
    }

    /// As [`pause`](Self::pause), and a new instance starts meanwhile. The old one then runs on for 30 seconds.
    pub fn pause_and_replace(time: Duration) -> Self {
        Self::new(Effect::Request(RequestEffect::Pause { time, is_replaced: true }))
    }

    /// From its start, an instance's calendar is this far ahead of the cluster's.
    pub fn clock_ahead(by: Duration) -> Self {
        Self::new(Effect::ClockSkew(Skew::Ahead(by)))
    }

    /// From its start, an instance's calendar is this far behind the cluster's.
    pub fn clock_behind(by: Duration) -> Self {
        Self::new(Effect::ClockSkew(Skew::Behind(by)))
    }

    /// One of the cluster's own components is about to write, and does so this much later.
    pub fn slow_component(name: BuiltIn, by: Duration) -> Self {
        Self::new(Effect::SlowComponent(Slowness { name, by }))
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
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct EffectKeys {
    #[serde(flatten)]
    what: What,
    /// How long a crashed controller or an expired watch stays down; no time unless given.
    #[serde(default, skip_serializing_if = "is_default", with = "Time")]
    #[schemars(extend("x-needs" = ["crash", "dropWatch"]))]
    down: Duration,
    /// How long after a pod starts to run it or its node is killed; no time unless given.
    #[serde(default, skip_serializing_if = "is_default", with = "Time")]
    #[schemars(extend("x-needs" = ["killPod", "killNode"]))]
    after: Duration,
    /// Makes a slow write vanish if its client has gone (`Fault::cancellable_latency`).
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(extend("x-needs" = ["latency"]))]
    cancellable: bool,
    /// Makes the client of a late write crash, and start again at once (`Fault::late_write_after_a_crash`).
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(extend("x-needs" = ["lateWrite"]))]
    crashes: bool,
    /// Starts a new instance during a pause. The old one then runs on for 30s (`Fault::pause_and_replace`).
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(extend("x-needs" = ["pause"]))]
    replaced: bool,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
enum What {
    /// The request is refused and has no effect (`Fault::error`). The seed draws 429, 500 and 503,
    /// and 409 for a request that names a resourceVersion. For such a request and 409, another
    /// writer sets the annotation `podsim.dev/conflict` on the object, or that label on a Deployment,
    /// and takes it off again, and the server refuses by itself.
    Error(#[schemars(title = "a status code", range(min = 400, max = 599))] u16),
    /// The request takes that long to reach the server (`Fault::latency`). A write arrives even if
    /// its client has given up or died by then.
    Latency(#[serde(with = "Time")] Duration),
    /// The write is applied, and the connection breaks (`Fault::lost_answer`). With `500` it is
    /// answered so (`Fault::failed_answer`), and with `504` the client then sends it again
    /// (`Fault::timed_out_answer`). This strikes a read only if `verb` names one.
    LostAnswer(#[schemars(extend("enum" = [true, 500, 504]))] Value),
    /// The connection breaks at once, and the write is applied that much later (`Fault::late_write`).
    LateWrite(#[serde(with = "Time")] Duration),
    /// The request is served at once, and its answer takes that long, so the event of a write comes
    /// first (`Fault::slow_answer`).
    SlowAnswer(#[serde(with = "Time")] Duration),
    /// At the request the API server restarts (`Fault::server_restart`). The watches of all
    /// controllers end, and their connections are refused for that long. A watch that resumes gets 410.
    ServerRestart(#[serde(with = "Time")] Duration),
    /// The controller stands still for that long just before the request, and goes on with its memory
    /// intact (`Fault::pause`).
    Pause(#[serde(with = "Time")] Duration),
    /// From its start, an instance's calendar is off. Its timers are not.
    ClockSkew(Skew),
    /// One of the cluster's own components is about to write, and does so later (`Fault::slow_component`).
    SlowComponent(Slowness),
    /// The watch event is that late (`Fault::lag`). Those behind it wait, and arrive with it. Other
    /// watches go on.
    Lag(#[serde(with = "Time")] Duration),
    /// The watch ends after the event (`Fault::close_watch`). With `410` it falls silent in place of
    /// the event, and ends with 410 after `down` (`Fault::expire_watch`). The watcher then lists
    /// again, and misses what lay between.
    DropWatch(#[schemars(extend("enum" = [true, 410]))] Value),
    /// A read with `resourceVersion=0` shows things as they were that long ago (`Fault::stale_read`).
    /// Watches of that kind catch up a second later.
    StaleRead(Behind),
    /// The controller crashes before or after the request, or on a watch event, and starts again
    /// after `down` (`Fault::crash`).
    Crash(CrashPoint),
    /// At the request a new instance starts, and the old one runs on for that long (`Fault::second_instance`).
    SecondInstance(#[serde(with = "Time")] Duration),
    /// A running pod is deleted gracefully or by force, or its first container's process is killed
    /// (`Fault::kill_pod`).
    KillPod(PodDeath),
    /// The node of a running pod goes silent for that long (`Fault::kill_node`).
    KillNode(#[serde(with = "Time")] Duration),
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
enum Behind {
    Age(#[serde(with = "Time")] Duration),
    Writes {
        /// The read misses so many of the last writes to its kind (`Fault::stale_read_missing`).
        #[schemars(range(min = 1))]
        writes: u32,
    },
}

impl TryFrom<EffectKeys> for Effect {
    type Error = Invalid;

    fn try_from(keys: EffectKeys) -> Result<Self, Invalid> {
        let EffectKeys { what, down, after, cancellable, crashes, replaced } = keys;
        let fault = match what {
            What::Error(code @ 400..600) => Fault::error(code),
            What::Error(_) => return Err(Invalid::new("`error` takes a code from 400 to 599")),
            What::Latency(delay) if cancellable => Fault::cancellable_latency(delay),
            What::Latency(delay) => Fault::latency(delay),
            What::LateWrite(delay) if crashes => Fault::late_write_after_a_crash(delay),
            What::LateWrite(delay) => Fault::late_write(delay),
            What::SlowAnswer(delay) => Fault::slow_answer(delay),
            What::ServerRestart(down) => Fault::server_restart(down),
            What::Pause(time) if replaced => Fault::pause_and_replace(time),
            What::Pause(time) => Fault::pause(time),
            What::ClockSkew(skew) => Fault::new(Self::ClockSkew(skew)),
            What::SlowComponent(slowness) => Fault::new(Self::SlowComponent(slowness)),
            What::LostAnswer(how) if how == 500 => Fault::failed_answer(),
            What::LostAnswer(how) if how == true => Fault::lost_answer(),
            What::LostAnswer(how) if how == 504 => Fault::timed_out_answer(),
            What::LostAnswer(_) => {
                return Err(Invalid::new("`lostAnswer` takes `true`, `500` or `504`"));
            }
            What::Lag(delay) => Fault::lag(delay),
            What::DropWatch(how) if how == true && down.is_zero() => Fault::close_watch(),
            What::DropWatch(how) if how == 410 => Fault::expire_watch(down),
            What::DropWatch(_) => {
                return Err(Invalid::new("`dropWatch` takes `410`, or without `down` also `true`"));
            }
            What::StaleRead(Behind::Age(age)) => Fault::stale_read(age),
            What::StaleRead(Behind::Writes { writes }) => Fault::stale_read_missing(writes),
            What::Crash(point) => Fault::crash(point, down),
            What::SecondInstance(overlap) => Fault::second_instance(overlap),
            What::KillPod(death) => Fault::kill_pod(death, after),
            What::KillNode(silence) => Fault::kill_node(silence, after),
        };
        Ok(fault.effect)
    }
}

impl From<Effect> for EffectKeys {
    fn from(mut effect: Effect) -> Self {
        use {ClusterEffect as C, RequestEffect as R, WatchEffect as W};
        let what = match effect {
            Effect::Request(R::Error(code)) => What::Error(code),
            Effect::Request(R::Latency { delay, .. }) => What::Latency(delay),
            Effect::Request(R::LostAnswer(code)) => {
                What::LostAnswer(code.map_or(true.into(), Value::from))
            }
            Effect::Request(R::LateWrite { delay, .. }) => What::LateWrite(delay),
            Effect::Request(R::SlowAnswer(delay)) => What::SlowAnswer(delay),
            Effect::Request(R::ServerRestart(down)) => What::ServerRestart(down),
            Effect::Request(R::Pause { time, .. }) => What::Pause(time),
            Effect::ClockSkew(skew) => What::ClockSkew(skew),
            Effect::SlowComponent(slowness) => What::SlowComponent(slowness),
            Effect::Request(R::CrashBefore { .. }) => What::Crash(CrashPoint::Before),
            Effect::Request(R::CrashAfter { .. }) => What::Crash(CrashPoint::After),
            Effect::Request(R::SecondInstance(overlap)) => What::SecondInstance(overlap),
            Effect::StaleRead(Staleness::Age(age)) => What::StaleRead(Behind::Age(age)),
            Effect::StaleRead(Staleness::Writes(writes)) => {
                What::StaleRead(Behind::Writes { writes })
            }
            Effect::Watch(W::Lag(delay)) => What::Lag(delay),
            Effect::Watch(W::Close) => What::DropWatch(true.into()),
            Effect::Watch(W::Expire { .. }) => What::DropWatch(410.into()),
            Effect::Watch(W::Crash { .. }) => What::Crash(CrashPoint::OnEvent),
            Effect::Cluster(C::DeletePod { force: false, .. }) => What::KillPod(PodDeath::Delete),
            Effect::Cluster(C::DeletePod { force: true, .. }) => What::KillPod(PodDeath::Force),
            Effect::Cluster(C::KillProcess { .. }) => What::KillPod(PodDeath::Process),
            Effect::Cluster(C::KillNode { down, .. }) => What::KillNode(down),
        };
        let delay = effect.delay().map_or(Duration::ZERO, |delay| *delay);
        let is_of_the_cluster = matches!(effect, Effect::Cluster(_));
        Self {
            what,
            down: if is_of_the_cluster { Duration::ZERO } else { delay },
            after: if is_of_the_cluster { delay } else { Duration::ZERO },
            cancellable: matches!(effect, Effect::Request(R::Latency { is_cancellable: true, .. })),
            crashes: matches!(effect, Effect::Request(R::LateWrite { client_crashes: true, .. })),
            replaced: matches!(effect, Effect::Request(R::Pause { is_replaced: true, .. })),
        }
    }
}
