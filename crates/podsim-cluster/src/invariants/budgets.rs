//! No eviction overdraws a budget. The healthy pods are counted here, not read from its status.

use std::collections::BTreeMap;

use k8s_openapi::{api::core::v1::Pod, jiff::Timestamp};
use podsim_apiserver::ResourceId;
use podsim_kube::pod;

use super::Checker;
use crate::{
    controllers::{disruption::Budget, selections::Selections},
    frame::{Context, Key, Observed, decode, time},
};

/// The Eviction API trusts a budget's status, which may lag its pods by this long.
const LAG_SECS: i64 = 1;

#[derive(Clone, Copy, PartialEq)]
struct Standing {
    is_healthy: bool,
    is_evicted: bool,
}

impl From<&Pod> for Standing {
    fn from(pod: &Pod) -> Self {
        Self {
            is_healthy: pod::is_ready(pod) && !pod::is_terminating(pod),
            is_evicted: pod::condition(pod, "DisruptionTarget").is_some_and(|condition| {
                condition.status == "True"
                    && condition.reason.as_deref() == Some("EvictionByEvictionAPI")
            }),
        }
    }
}

#[derive(Default)]
struct Ledger {
    desired: i64,
    /// How many pods may have been lost in other ways just now, and until when that is an excuse.
    excused: i64,
    excused_until: Timestamp,
}

#[derive(Default)]
pub(super) struct Budgets {
    ledgers: BTreeMap<Key, Ledger>,
    pods: Selections<Standing>,
}

impl Checker for Budgets {
    fn check(&mut self, change: &Observed, cx: &Context) -> Option<String> {
        if change.is(&ResourceId::POD_DISRUPTION_BUDGETS) {
            let (key, budget) =
                (change.key(), Budget::of(&change.object).filter(|_| !change.is_deletion()));
            match &budget {
                Some(budget) => {
                    self.ledgers.entry(key.clone()).or_default().desired =
                        budget.status.desired_healthy
                }
                None => drop(self.ledgers.remove(&key)),
            }
            self.pods.select(cx, &key, budget.and_then(|budget| budget.selector));
            return None;
        }
        let pod = change.pod()?;
        let budgets = self.pods.observe_pod(change);
        budgets
            .iter()
            .filter_map(|budget| self.check_pod(change, pod, budget))
            .reduce(|first, _| first)
    }
}

impl Budgets {
    fn check_pod(&mut self, change: &Observed, pod: &Pod, budget: &Key) -> Option<String> {
        let (ledger, standing) = (self.ledgers.get_mut(budget)?, Standing::from(pod));
        if ledger.excused_until <= change.at {
            ledger.excused = 0;
        }
        let before = change
            .previous
            .as_ref()
            .and_then(|old| decode::pod(old))
            .map(|old| Standing::from(&old))?;
        if !standing.is_evicted && before.is_healthy {
            ledger.excused += 1;
            ledger.excused_until = time::after_secs(change.at, LAG_SECS);
        }
        if before.is_evicted
            || !standing.is_evicted
            || !standing.is_healthy
            || pod::phase(pod) != "Running"
        {
            return None;
        }
        let left =
            self.pods.pods(budget).map(|(_, pod)| i64::from(pod.is_healthy)).sum::<i64>() - 1;
        (left + ledger.excused < ledger.desired).then(|| {
            let (pod, desired) = (change.key(), ledger.desired);
            format!("evicting pod {pod} left budget {budget} with {left} healthy pods of the {desired} that it needs")
        })
    }
}
