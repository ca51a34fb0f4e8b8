//! Tests an eviction policy, or a plugin of your own, on a simulated cluster.
//!
//! ```
//! use std::time::Duration;
//!
//! let policy = "
//! apiVersion: descheduler/v1alpha2
//! kind: DeschedulerPolicy
//! profiles:
//! - pluginConfig: [{name: PodLifeTime, args: {maxPodLifeTimeSeconds: 600}}]
//!   plugins: {deschedule: {enabled: [PodLifeTime]}}
//! ";
//! let steps = "
//! - apply:
//!     apiVersion: batch/v1
//!     kind: Job
//!     metadata: {name: import}
//!     spec: {template: {spec: {restartPolicy: Never, containers: [{name: main, image: import}]}}}
//! ";
//! let slow = "behaviors: [{match: {image: import}, runs: [{exitAfter: 1h, onTerm: {exitCode: 143}}]}]";
//! podsim::Sim::new().cluster(slow).run_policy(policy.parse()?, steps, async |cluster, mut evictor| {
//!     assert!(evictor.cycle().await?.attempts.is_empty());
//!     cluster.wait(Duration::from_mins(11)).await;
//!     assert_eq!(evictor.cycle().await?.attempts[0].outcome, podsim_evict::Outcome::Evicted);
//!     cluster.steps("- expect: {object: job/import, match: {status: {failed: 1}}}").await
//! });
//! # Ok::<(), podsim_evict::PolicyError>(())
//! ```

use std::sync::Arc;

use podsim_evict::{Descheduler, Error, Policy, Report};
use podsim_kube::Clock;

use crate::{Cluster, Result, Sim, Summary};

/// A [`Descheduler`] on the cluster's clock. It runs a cycle when told, and meets no faults.
#[derive(Debug)]
pub struct Evictor {
    descheduler: Descheduler,
    clock: Clock,
}

impl Evictor {
    /// One for `policy`, which [`Policy::read`] may have read with plugins of your own.
    pub fn new(cluster: &Cluster, policy: Policy) -> Self {
        Self { descheduler: Descheduler::new(cluster.client(), policy), clock: cluster.clock() }
    }

    /// Sets options of the descheduler, such as a dry run or a source of metrics.
    #[must_use]
    pub fn with(self, options: impl FnOnce(Descheduler) -> Descheduler) -> Self {
        Self { descheduler: options(self.descheduler), ..self }
    }

    /// Runs one cycle now.
    pub async fn cycle(&mut self) -> std::result::Result<Report, Error> {
        self.descheduler.cycle(self.clock.now()).await
    }
}

/// # Eviction policies
impl Sim {
    /// As [`run`](Self::run), but first takes [`steps`](Cluster::steps), and hands `test` an
    /// [`Evictor`] for `policy` too.
    ///
    /// # Panics
    /// With the report of the first failure.
    #[track_caller]
    pub fn run_policy<F>(
        self,
        policy: Policy,
        steps: &str,
        test: impl Fn(Cluster, Evictor) -> F + Send + Sync + 'static,
    ) -> Summary
    where
        F: Future<Output = Result>,
    {
        let shared = Arc::new((steps.to_owned(), test));
        self.run(move |cluster| {
            let (shared, evictor) = (Arc::clone(&shared), Evictor::new(&cluster, policy.clone()));
            async move {
                let (steps, test) = &*shared;
                cluster.steps(steps).await?;
                test(cluster, evictor).await
            }
        })
    }
}
