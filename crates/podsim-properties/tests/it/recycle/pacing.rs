//! How many pods a pass may make, and how many Ready ones it may take.
//!
//! A delete's precondition covers one pod, and another may fail while it is on its way. So a pass is
//! held to what was true on the server when it listed the pods.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    case::{Capacity, Case, Pace},
    safety::{Verdict, ensure},
    seen::Pod,
};

#[derive(Default)]
pub struct Pacing {
    /// The latest pass of each instance of the controller.
    passes: BTreeMap<usize, Allowance>,
    /// Pods that a sandbox had before, and so could not have when it wanted more. They make way.
    passed_over: BTreeSet<String>,
}

#[derive(Default)]
struct Allowance {
    creates: usize,
    /// The pods that were Ready and idle, and have not been claimed or marked for eviction since.
    ready: BTreeSet<String>,
    deletes: usize,
}

impl Pacing {
    pub fn listed<'a>(
        &mut self,
        instance: usize,
        case: &Case,
        pods: impl Iterator<Item = &'a Pod>,
    ) {
        let Capacity { buffer_min, buffer_max, pool_min, pool_max } = case.capacity;
        let live: Vec<_> = pods.filter(|pod| pod.is_live).collect();
        let lent = live.iter().filter(|pod| pod.claim.is_some()).count();
        let idle: Vec<_> = live.iter().filter(|pod| pod.is_idle()).collect();
        let ready: BTreeSet<_> =
            idle.iter().filter(|pod| pod.is_ready).map(|pod| pod.name.clone()).collect();
        let (total, not_ready) = (lent + idle.len(), idle.len() - ready.len());

        let wanted = (lent + buffer_min).clamp(pool_min, pool_max);
        let unavailable = not_ready.max(wanted.saturating_sub(lent + ready.len()));
        let budget = match case.max_unavailable {
            Pace::Pods(count) => count,
            Pace::Half => total.div_ceil(2).max(1),
        };
        let kept =
            if idle.len() > buffer_max { buffer_min.midpoint(buffer_max) } else { idle.len() };
        let surplus = total.saturating_sub((lent + kept).clamp(pool_min, pool_max));
        let deletes = budget.saturating_sub(unavailable) + surplus.saturating_sub(not_ready);
        let creates = pool_max.saturating_sub(live.len());
        self.passes.insert(instance, Allowance { creates, ready, deletes });
    }

    pub fn written(&mut self, pod: &Pod) {
        for pass in self.passes.values_mut().filter(|_| !pod.is_idle()) {
            pass.ready.remove(&pod.name);
        }
    }

    pub fn pass_over<'a>(&mut self, pods: impl Iterator<Item = &'a String>) {
        self.passed_over.extend(pods.cloned());
    }

    pub fn create(&mut self, instance: usize) -> Verdict {
        let pass = self.passes.entry(instance).or_default();
        ensure!(pass.creates > 0, "a pass made a pod for which it had no room");
        pass.creates -= 1;
        Ok(())
    }

    /// Returns whether it counts against the budget.
    pub fn delete(&mut self, instance: usize, pod: &str) -> Result<bool, String> {
        let pass = self.passes.entry(instance).or_default();
        let counts = pass.ready.remove(pod) && !self.passed_over.contains(pod);
        ensure!(!counts || pass.deletes > 0, "a pass took Ready pod {pod} beyond its budget");
        pass.deletes -= usize::from(counts);
        Ok(counts)
    }
}
