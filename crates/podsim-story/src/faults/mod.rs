//! What goes wrong for the code under test.

mod effect;
mod fault;
mod set;

#[doc(hidden)]
pub use effect::{
    AFTER_A_PAUSE, ClusterEffect, Effect, RequestEffect, Skew, Slowness, Staleness, WatchEffect,
};
pub use effect::{CrashPoint, FaultKind, PodDeath};
pub use fault::{Fault, Verb};
#[doc(hidden)]
pub use set::FaultPlan;
pub use set::Faults;
