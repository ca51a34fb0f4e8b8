//! The kinds of fault, and the set of faults that a run is given.

use std::{collections::BTreeSet, fmt};

use super::Fault;

/// A kind of fault that a seed can draw.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum FaultKind {
    /// A request is refused with 409, 429, 500 or 503.
    Error,
    /// A request is slow to reach the server.
    Latency,
    /// A write is applied, but its answer is lost.
    LostAnswer,
    /// A watch event is late, and those behind it wait for it.
    Lag,
    /// A watch is closed, or expires with 410.
    DropWatch,
    /// A read that allows a stale answer gets one.
    StaleRead,
    /// The controller crashes and starts again.
    Crash,
    /// A new instance of the controller starts while the old one still runs.
    SecondInstance,
    /// A running pod is deleted, or its process is killed.
    KillPod,
    /// A node goes silent for a while.
    KillNode,
}

impl FaultKind {
    /// Every kind.
    pub const ALL: &[Self] = &[
        Self::Error,
        Self::Latency,
        Self::LostAnswer,
        Self::Lag,
        Self::DropWatch,
        Self::StaleRead,
        Self::Crash,
        Self::SecondInstance,
        Self::KillPod,
        Self::KillNode,
    ];

    /// Its word in a scenario, such as `lostAnswer`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Error => "error",
            Self::Latency => "latency",
            Self::LostAnswer => "lostAnswer",
            Self::Lag => "lag",
            Self::DropWatch => "dropWatch",
            Self::StaleRead => "staleRead",
            Self::Crash => "crash",
            Self::SecondInstance => "secondInstance",
            Self::KillPod => "killPod",
            Self::KillNode => "killNode",
        }
    }

    /// Whether it changes what is true, and not only what a controller sees and when.
    #[doc(hidden)]
    pub fn strikes_the_cluster(self) -> bool {
        matches!(self, Self::KillPod | Self::KillNode)
    }

    /// What has to happen in a run for a fault of this kind to strike.
    #[doc(hidden)]
    pub fn needs(self) -> &'static str {
        match self {
            Self::Error | Self::Latency | Self::Crash | Self::SecondInstance => {
                "a request of a controller"
            }
            Self::LostAnswer => "a write of a controller",
            Self::Lag | Self::DropWatch => "an event on a controller's watch",
            Self::StaleRead => "a controller's read with `resourceVersion=0`",
            Self::KillPod | Self::KillNode => "a pod that runs",
        }
    }
}

impl fmt::Display for FaultKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// The kinds of fault that the seed draws from, and the faults that are scripted.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Faults {
    drawn: BTreeSet<FaultKind>,
    scripted: Vec<Fault>,
}

impl Faults {
    /// No faults.
    pub fn none() -> Self {
        Self::default()
    }

    /// The seed draws from every kind.
    pub fn all() -> Self {
        Self::only(FaultKind::ALL.iter().copied())
    }

    /// The seed draws from these kinds.
    pub fn only(kinds: impl IntoIterator<Item = FaultKind>) -> Self {
        Self { drawn: kinds.into_iter().collect(), scripted: Vec::new() }
    }

    /// The seed no longer draws this kind.
    #[must_use]
    pub fn without(mut self, kind: FaultKind) -> Self {
        self.drawn.remove(&kind);
        self
    }

    /// Adds a scripted fault. The run fails if it never strikes.
    #[must_use]
    pub fn and(mut self, fault: Fault) -> Self {
        self.scripted.push(fault);
        self
    }

    /// The kinds that the seed draws from.
    pub fn drawn(&self) -> impl Iterator<Item = FaultKind> + '_ {
        self.drawn.iter().copied()
    }

    /// The scripted faults.
    pub fn scripted(&self) -> &[Fault] {
        &self.scripted
    }

    /// Whether nothing can go wrong.
    pub fn is_empty(&self) -> bool {
        self.drawn.is_empty() && self.scripted.is_empty()
    }

    /// Whether a fault of this kind is drawn or scripted.
    #[doc(hidden)]
    pub fn may_bring(&self, kind: FaultKind) -> bool {
        self.drawn.contains(&kind) || self.scripted.iter().any(|fault| fault.effect.kind() == kind)
    }
}

impl From<Fault> for Faults {
    fn from(fault: Fault) -> Self {
        Self::none().and(fault)
    }
}

impl FromIterator<Fault> for Faults {
    fn from_iter<I: IntoIterator<Item = Fault>>(faults: I) -> Self {
        faults.into_iter().fold(Self::none(), Self::and)
    }
}
