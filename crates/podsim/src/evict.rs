//! Tests an eviction policy, or a plugin of your own, on a simulated cluster.
//!
//! ```
//! use podsim::evict::Start;
//! use podsim_evict::{Cycle, Outcome, Plugins, Policy, Strategy};
//!
//! struct Everyone;
//!
//! impl Strategy for Everyone {
//!     fn run(&self, cycle: &mut Cycle<'_>) {
//!         cycle.pods().into_iter().for_each(|pod| _ = cycle.evict(pod, "it is there"));
//!     }
//! }
//!
//! let policy = "
//! apiVersion: descheduler/v1alpha2
//! kind: DeschedulerPolicy
//! maxNoOfPodsToEvictTotal: 1
//! profiles:
//! - pluginConfig: [{name: Everyone}]
//!   plugins: {deschedule: {enabled: [Everyone]}}
//! ";
//! let plugins = Plugins::default().deschedule("Everyone", |_| Everyone);
//! let policy = Policy::read(policy.as_bytes(), &plugins)?;
//! let objects = Start::Objects("
//! apiVersion: apps/v1
//! kind: StatefulSet
//! metadata: {name: db}
//! spec:
//!   replicas: 2
//!   selector: {matchLabels: {app: db}}
//!   template: {metadata: {labels: {app: db}}, spec: {containers: [{name: main, image: db}]}}
//! ");
//! podsim::Sim::new().run_policy(policy, objects, async |cluster, mut evictor, handle| {
//!     cluster.steps("- expect: {kind: pod, ready: true, count: 2}").await?;
//!     // The handle only decides.
//!     let plan = handle.plan(|cycle| Everyone.run(cycle)).await?;
//!     assert_eq!((plan.evictions.len(), plan.spared.len()), (1, 1));
//!     // The evictor acts.
//!     assert_eq!(evictor.cycle().await?.attempts[0].outcome, Outcome::Evicted);
//!     cluster.steps("- expect: {kind: event, match: {reason: Everyone}, count: 1}").await
//! });
//! # Ok::<(), podsim_evict::PolicyError>(())
//! ```

use std::{fmt::Debug, path::Path, sync::Arc, time::Duration};

use kube::{Api, Resource};
use podsim_evict::{Cycle, Descheduler, Error, Plan, Policy, Report, Snapshot};
use podsim_kube::{Clock, yaml};
use serde::de::DeserializeOwned;

use crate::{Cluster, Failure, Result, Sim, Summary, sim::announce};

/// What a cluster holds when a test of a policy begins.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Start<'a> {
    /// Manifests, as for [`Cluster::apply_yaml`].
    Objects(&'a str),
    /// What these [steps](Cluster::steps) leave.
    Steps(&'a str),
    /// The cluster of a scenario file, after its last step. It may have no controllers, faults or
    /// invariants: those are the test's to add.
    Scenario(&'a Path),
}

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
    pub async fn cycle(&mut self) -> Result<Report, Error> {
        self.descheduler.cycle(self.clock.now()).await
    }

    /// Lets virtual time pass, as [`Descheduler::pause`] does.
    pub async fn pause(&mut self, time: Duration) {
        self.descheduler.pause(time).await;
    }
}

/// Gives a test the [`Cycle`] that a plugin works with.
#[derive(Clone, Debug)]
pub struct Handle {
    cluster: Cluster,
    policy: Policy,
}

impl Handle {
    /// One with the limits of `policy`, and the filters of its first profile.
    pub fn new(cluster: &Cluster, policy: Policy) -> Self {
        Self { cluster: cluster.clone(), policy }
    }

    /// What `act` decides about the cluster as it is now. Nothing is evicted.
    pub async fn plan(&self, act: impl FnOnce(&mut Cycle<'_>)) -> Result<Plan> {
        Ok(self.policy.plan_with(&self.snapshot().await?, act)?)
    }

    /// The cluster as it is now, without measurements.
    pub async fn snapshot(&self) -> Result<Snapshot> {
        // To look lets the cluster do all that is due.
        self.cluster.read(|_| ());
        let mut snapshot = Snapshot::at(self.cluster.clock().now());
        snapshot.nodes = self.list().await?;
        snapshot.pods = self.list().await?;
        snapshot.namespaces = self.list().await?;
        snapshot.budgets = self.list().await?;
        snapshot.claims = self.list().await?;
        snapshot.volumes = self.list().await?;
        snapshot.priority_classes = self.list().await?;
        Ok(snapshot)
    }

    async fn list<K>(&self) -> Result<Vec<K>>
    where
        K: Resource<DynamicType = ()> + Clone + Debug + DeserializeOwned,
    {
        Ok(Api::<K>::all(self.cluster.client()).list(&Default::default()).await?.items)
    }
}

/// # Eviction policies
impl Sim {
    /// As [`run`](Self::run), but from `start`, and hands `test` an [`Evictor`] and a [`Handle`] for
    /// `policy` too.
    ///
    /// # Panics
    /// With the report of the first failure.
    #[track_caller]
    pub fn run_policy<F>(
        mut self,
        policy: Policy,
        start: Start<'_>,
        test: impl Fn(Cluster, Evictor, Handle) -> F + Send + Sync + 'static,
    ) -> Summary
    where
        F: Future<Output = Result>,
    {
        let text = match start {
            Start::Objects(text) | Start::Steps(text) => text.to_owned(),
            Start::Scenario(file) => match self.adopt(file) {
                Ok(steps) => steps,
                Err(cause) => return announce(Err(Failure::of_setup(cause))),
            },
        };
        let (are_objects, shared) = (matches!(start, Start::Objects(_)), Arc::new((text, test)));
        self.run(move |cluster| {
            let (shared, policy) = (Arc::clone(&shared), policy.clone());
            async move {
                let (text, test) = &*shared;
                match are_objects {
                    true => cluster.apply_yaml(text).await?,
                    false => cluster.steps(text).await?,
                }
                cluster.read(|_| ());
                let (evictor, handle) =
                    (Evictor::new(&cluster, policy.clone()), Handle::new(&cluster, policy));
                test(cluster, evictor, handle).await
            }
        })
    }

    /// Takes over a scenario's cluster and seed, and returns its steps.
    fn adopt(&mut self, file: &Path) -> Result<String> {
        if self.cluster.is_some() {
            return Err("a scenario describes its own cluster; leave out `Sim::cluster`".into());
        }
        let story = crate::scenario::load(file, &crate::registry())?.story;
        let parts = [
            ("controllers", story.controllers.is_empty()),
            ("faults", story.faults.is_empty()),
            ("invariants", story.invariants.is_empty()),
        ];
        if let Some((key, _)) = parts.into_iter().find(|(_, is_empty)| !is_empty) {
            let file = file.display();
            return Err(format!("{file} has `{key}`, so it cannot be the start of a test").into());
        }
        (self.cluster, self.seed) = (Some(story.cluster.into()), self.seed.or(Some(story.seed)));
        Ok(yaml::to_string(&story.steps)?)
    }
}
