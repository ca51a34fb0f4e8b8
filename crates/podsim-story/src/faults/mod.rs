//! What goes wrong for the code under test.

mod fault;
mod format;
mod kinds;

#[doc(hidden)]
pub use fault::{ClusterEffect, Effect, RequestEffect, Staleness, WatchEffect};
pub use fault::{CrashPoint, Fault, PodDeath, Verb};
#[doc(hidden)]
pub use format::{FaultError, read_fault, read_kind};
pub use kinds::{FaultKind, Faults};
