//! Whether a run ends as it does without faults.
//!
//! Correct runs do not all end alike: a controller may draw a password, or note a time in seconds.
//! So a few more runs without faults, the *variants*, show what is left to chance.

mod compare;
mod summary;

use std::time::Duration;

use podsim_api::{Call, Caller, ResourceId};
use podsim_kube::jiff::Timestamp;
use serde_json::Value;

pub(crate) use self::{
    compare::{Differences, compare},
    summary::Summarize,
};
use crate::{Failure, FailureKind, Pace, Setup, World};

/// Each variant starts this much later than the one before: its seconds and its minutes differ.
const LATER_START: Duration = Duration::from_secs(61);
/// And it goes on this much longer, as a run with faults does.
const LATER_END: Duration = Duration::from_mins(11);

/// What has to be the same at the end with faults and without.
#[derive(Debug)]
pub(crate) struct Ending {
    pub summary: Value,
    pub pace: Pace,
}

/// What became of the demand that a run end as it does without faults.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Comparison {
    Made,
    NoFaultStruck,
    /// A pod or a node died, which may rightly change how things end.
    SomethingDied,
    /// Nothing in the summary is the same in the runs without faults.
    AllIsChance,
}

pub(crate) fn start_of(setup: &Setup) -> Timestamp {
    setup.start.checked_add(LATER_START * setup.variant).unwrap_or(setup.start)
}

/// Uses up some resourceVersions, which controllers copy into annotations and statuses.
pub(crate) async fn begin_variant(world: &World, setup: &Setup) -> Result<(), Failure> {
    for mark in (0..setup.variant).flat_map(|_| [Value::from("true"), Value::Null]) {
        let patch = serde_json::json!({"metadata": {"annotations": {"podsim.dev/variant": mark}}});
        let call = |target| Call::merge_patch(Caller::named("podsim"), target, patch);
        let reply = world.call((&ResourceId::NAMESPACES, "", "default"), call).await;
        if let Some(Err(error)) = reply.map(|reply| reply.result) {
            return Err(world.failure(FailureKind::Setup, error.to_string()));
        }
    }
    Ok(())
}

pub(crate) async fn end_variant(world: &World, setup: &Setup) {
    if setup.variant > 0 && setup.pace == Pace::Virtual {
        world.clock().sleep(LATER_END * setup.variant).await;
    }
}
