//! Finds the revision that a stale view shows.

use std::collections::{BTreeMap, VecDeque};

use podsim_api::{Change, ResourceId};
use podsim_kube::jiff::Timestamp;

use super::Staleness;

/// No view misses more writes to one kind.
const REMEMBERED: usize = 1_000;

/// The revision and the time of the last writes to each kind.
#[derive(Default)]
pub(crate) struct RecentWrites(BTreeMap<ResourceId, VecDeque<(u64, Timestamp)>>);

impl RecentWrites {
    pub fn record(&mut self, change: &Change) {
        let writes = self.0.entry(change.object.resource.clone()).or_default();
        if writes.len() == REMEMBERED {
            writes.pop_back();
        }
        writes.push_front((change.object.meta.resource_version, change.at));
    }

    pub fn count(&self, resource: &ResourceId) -> u32 {
        self.0.get(resource).map_or(0, |writes| writes.len() as u32)
    }

    /// The revision of a view that is this stale; none if it would miss nothing.
    pub fn revision(&self, resource: &ResourceId, stale: Staleness, now: Timestamp) -> Option<u64> {
        let newest_first = self.0.get(resource)?.iter();
        let oldest_missed = match stale {
            Staleness::Writes(writes) => newest_first.take(writes as usize).next_back(),
            Staleness::Age(age) => {
                let then = now.checked_sub(age).unwrap_or(Timestamp::MIN);
                newest_first.take_while(|(_, at)| *at > then).last()
            }
        };
        oldest_missed.map(|(revision, _)| revision.saturating_sub(1))
    }
}
