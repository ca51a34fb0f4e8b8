//! The descheduler's ten strategies.

mod clean_up;
mod duplicates;
mod spread;
mod utilization;
mod violations;

use podsim_kube::Selector;

use crate::{Args, Candidate, Cycle, Plugins};

pub(crate) fn register(plugins: Plugins) -> Plugins {
    plugins
        .deschedule("RemovePodsViolatingNodeTaints", violations::Taints::read)
        .deschedule("RemovePodsViolatingNodeAffinity", violations::Affinity::read)
        .deschedule("RemovePodsViolatingInterPodAntiAffinity", violations::AntiAffinity::read)
        .deschedule("RemovePodsHavingTooManyRestarts", clean_up::Restarts::read)
        .deschedule("RemoveFailedPods", clean_up::Failed::read)
        .deschedule("PodLifeTime", clean_up::LifeTime::read)
        .balance("RemoveDuplicates", duplicates::Duplicates::read)
        .balance("RemovePodsViolatingTopologySpreadConstraint", spread::Spread::read)
        .balance("LowNodeUtilization", utilization::Relieve::read)
        .balance("HighNodeUtilization", utilization::Pack::read)
}

/// The pods that a strategy is about.
struct Scope {
    include: Vec<String>,
    exclude: Vec<String>,
    labels: Selector,
}

impl Scope {
    fn read(args: &Args<'_>) -> Self {
        Self { labels: args.selector("labelSelector"), ..Self::read_namespaces(args) }
    }

    fn read_namespaces(args: &Args<'_>) -> Self {
        let [include, exclude] = args.section("namespaces").either(["include", "exclude"]);
        Self { include, exclude, labels: Selector::default() }
    }

    fn covers(&self, pod: &Candidate<'_>) -> bool {
        let lists = |names: &[String]| names.iter().any(|name| name == pod.namespace);
        (self.include.is_empty() || lists(&self.include))
            && !lists(&self.exclude)
            && self.labels.matches(pod.labels())
    }

    /// Says so if it has no pod at all, which is what a misspelt namespace or label looks like.
    fn remark(&self, cycle: &mut Cycle<'_>) {
        let pods = &cycle.model.pods;
        if !pods.is_empty() && !pods.iter().any(|pod| self.covers(pod)) {
            cycle.note("its `namespaces` and `labelSelector` leave out every pod");
        }
    }

    fn of<'a>(&self, mut pods: Vec<&'a Candidate<'a>>) -> Vec<&'a Candidate<'a>> {
        pods.retain(|pod| self.covers(pod));
        pods
    }
}
