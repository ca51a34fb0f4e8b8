//! What goes wrong for the code under test.
//!
//! Each request, watch event, start of an instance or a pod, and reaction of the cluster is a
//! *site*. The injector is asked at every site whether a fault strikes there: a scripted one that
//! matches, one that the search has aimed there, or one that the dice give. A drawn fault is recorded
//! as the scripted fault that would hit the same site, so the faults of any run can be written down,
//! shrunk and replayed.

mod aim;
mod coverage;
mod deaths;
mod dice;
mod draw;
mod injector;
mod site;
mod stale;

pub use aim::Aim;
pub(crate) use coverage::Coverage;
pub(crate) use deaths::kill_pods_and_nodes;
pub(crate) use injector::Injector;
pub use injector::Strike;
pub(crate) use podsim_story::faults::{
    AFTER_A_PAUSE, ClusterEffect, Effect, RequestEffect, Skew, Staleness, WatchEffect,
};
pub use podsim_story::faults::{CrashPoint, Fault, FaultKind, Faults, PodDeath, Verb};
pub(crate) use site::{Nth, Occasion, Site};
pub(crate) use stale::RecentWrites;
