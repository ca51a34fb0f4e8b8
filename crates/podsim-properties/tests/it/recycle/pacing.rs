//! Two promises: a pass makes no pod beyond `poolMax`, and it takes a Ready pod only if the pool then
//! lacks at most `maxUnavailable` pods that are lent or Ready.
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
    passes: BTreeMap<usize, Pass>,
    /// Pods that a sandbox had before, and so could not have when it wanted more. They make way.
    passed_over: BTreeSet<String>,
}

#[derive(Default)]
struct Pass {
    room: usize,
    /// The pods that were Ready and idle, and have not been claimed or marked for eviction since.
    ready: BTreeSet<String>,
    /// The pods that were lent or Ready, less those that the pass has taken.
    serving: usize,
    /// How many pods the pool's spec asks for.
    size: usize,
    max_unavailable: usize,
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

        // Any buffer within the band is kept. One above it may be trimmed to the middle.
        let buffer = if idle.len() > buffer_max {
            buffer_min.midpoint(buffer_max)
        } else {
            idle.len().max(buffer_min)
        };
        let pass = Pass {
            room: pool_max.saturating_sub(live.len()),
            serving: lent + ready.len(),
            ready,
            size: (lent + buffer).clamp(pool_min, pool_max),
            max_unavailable: match case.max_unavailable {
                Pace::Pods(count) => count,
                Pace::Half => (lent + idle.len()).div_ceil(2),
            },
        };
        self.passes.insert(instance, pass);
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
        ensure!(pass.room > 0, "a pass made a pod for which it had no room");
        pass.room -= 1;
        Ok(())
    }

    /// Returns whether it counts against the budget.
    pub fn delete(&mut self, instance: usize, pod: &str) -> Result<bool, String> {
        let pass = self.passes.entry(instance).or_default();
        if !pass.ready.remove(pod) || self.passed_over.contains(pod) {
            return Ok(false);
        }
        pass.serving -= 1;
        let (missing, allowed) = (pass.size.saturating_sub(pass.serving), pass.max_unavailable);
        ensure!(
            missing <= allowed,
            "a pass took Ready pod {pod}, which leaves {missing} missing where {allowed} may be"
        );
        Ok(true)
    }
}
