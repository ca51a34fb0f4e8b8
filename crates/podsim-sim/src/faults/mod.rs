//! What goes wrong for the code under test.
//!
//! Each request, each watch event and each start of a pod is a *site*. The injector is asked at
//! every site whether a fault strikes there: a scripted one that matches, or else one drawn from
//! the seed. A drawn fault is recorded as the scripted fault that would hit the same site, so the
//! faults of any run can be written down, shrunk and replayed.

mod deaths;
mod draw;
mod injector;
mod site;
mod stale;

pub(crate) use deaths::kill_pods_and_nodes;
pub(crate) use injector::Injector;
pub use injector::Strike;
pub(crate) use podsim_story::faults::{
    ClusterEffect, Effect, RequestEffect, Staleness, WatchEffect,
};
pub use podsim_story::faults::{CrashPoint, Fault, FaultKind, Faults, PodDeath, Verb};
pub(crate) use site::{Nth, Occasion, Site};
pub(crate) use stale::RecentWrites;
