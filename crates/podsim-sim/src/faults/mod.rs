//! What goes wrong for the code under test.
//!
//! Each request, each watch event and each start of a pod is a *site*. The injector is asked at
//! every site whether a fault strikes there: a scripted one that matches, or else one drawn from
//! the seed. A drawn fault is recorded as the scripted fault that would hit the same site, so the
//! faults of any run can be written down, shrunk and replayed.

mod deaths;
mod draw;
mod fault;
mod format;
mod injector;
mod kinds;
mod site;
mod stale;

pub(crate) use deaths::kill_pods_and_nodes;
pub use fault::{CrashPoint, Fault, PodDeath, Verb};
pub(crate) use fault::{Effect, Staleness};
pub use format::{FaultError, read_fault, read_kind};
pub(crate) use injector::Injector;
pub use injector::Strike;
pub use kinds::{FaultKind, Faults};
pub(crate) use site::{Nth, Occasion, Site};
pub(crate) use stale::RecentWrites;
