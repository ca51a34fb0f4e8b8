//! How fast unhealthy nodes are tainted for eviction. The more of them there are, the likelier the
//! fault is the control plane's own, and the slower it goes.

use std::collections::BTreeMap;

use super::health::{Health, Readiness};

/// `--node-eviction-rate` and `--secondary-node-eviction-rate`, as seconds between nodes.
const USUAL_PACE_SECS: i64 = 10;
const SLOW_PACE_SECS: i64 = 100;
/// `--large-cluster-size-threshold`.
const LARGE_ZONE: usize = 50;
/// `--unhealthy-zone-threshold`.
const UNHEALTHY_PERCENT: usize = 55;

pub(super) type Zone = [Option<String>; 2];

#[derive(Clone, Copy, Default)]
struct Census {
    ready: usize,
    others: usize,
}

pub(super) struct Zones<'a>(BTreeMap<&'a Zone, Census>);

impl<'a> Zones<'a> {
    pub fn count(nodes: impl Iterator<Item = &'a Health>) -> Self {
        let mut zones = BTreeMap::<_, Census>::new();
        for node in nodes.filter(|node| node.counts) {
            let zone = zones.entry(&node.zone).or_default();
            *if node.readiness == Readiness::Ready { &mut zone.ready } else { &mut zone.others } +=
                1;
        }
        Self(zones)
    }

    /// Whether no node anywhere is ready. Then nothing is evicted.
    pub fn are_all_down(&self) -> bool {
        !self.0.is_empty() && self.0.values().all(|zone| zone.ready == 0)
    }

    /// The seconds between two nodes of this zone being tainted; none if it is not done at all.
    pub fn pace_secs(&self, zone: &Zone) -> Option<i64> {
        let Census { ready, others } = self.0.get(zone).copied().unwrap_or_default();
        let size = ready + others;
        if ready > 0 && others > 2 && others * 100 >= size * UNHEALTHY_PERCENT {
            (size > LARGE_ZONE).then_some(SLOW_PACE_SECS)
        } else {
            Some(USUAL_PACE_SECS)
        }
    }
}
