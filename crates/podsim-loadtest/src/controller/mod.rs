//! The controller: it starts a pass over a test whenever something of it changes.

mod pass;
mod plan;
mod requests;

use std::{
    collections::BTreeMap,
    fmt,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use futures::StreamExt;
use k8s_openapi::{
    api::{
        batch::v1::Job,
        core::v1::{Namespace, Pod},
    },
    jiff::Timestamp,
};
use kube::{
    Api, Client, Resource, ResourceExt,
    core::PartialObjectMeta,
    runtime::{
        Controller,
        controller::{self, Action},
        reflector::ObjectRef,
        watcher,
    },
};
use tokio::time::Instant;

pub(crate) use self::requests::this_one;
use self::{pass::Pass, requests::Error};
use crate::{LoadTest, Registry, backend::TEST_LABEL};

const PASSES_AT_ONCE: u16 = 32;
const FIRST_RETRY: Duration = Duration::from_millis(50);
const LONGEST_RETRY: Duration = Duration::from_secs(30);

/// Watches only start passes, which read afresh. So they need no more than metadata.
type Watched<K> = PartialObjectMeta<K>;

/// Runs every [`LoadTest`] of a cluster, and removes it some time after its end.
///
/// A pass never waits for a pod, so a test that is stuck or wrong holds up no other.
#[must_use = "nothing happens before `run`"]
pub struct LoadTestController {
    client: Client,
    registry: Registry,
    clock: Box<dyn Fn() -> Timestamp + Send + Sync>,
    /// For each test whose last pass failed: when, and how long it then had to wait.
    retries: Mutex<BTreeMap<String, (Instant, Duration)>>,
}

impl LoadTestController {
    /// A controller with the backends and the settings of `registry`.
    pub fn new(client: Client, registry: Registry) -> Self {
        let clock = Box::new(|| podsim_kube::Clock::wall().epoch());
        Self { client, registry, clock, retries: Mutex::default() }
    }

    /// Takes the time from `now`, and not from the system.
    pub fn clock(self, now: impl Fn() -> Timestamp + Send + Sync + 'static) -> Self {
        Self { clock: Box::new(now), ..self }
    }

    /// Runs for ever. Failures are logged and tried again. It is safe to drop at any point.
    pub async fn run(self) {
        let client = || self.client.clone();
        let ours = || watcher::Config::default().labels(TEST_LABEL);
        Controller::new(Api::<Watched<LoadTest>>::all(client()), watcher::Config::default())
            .watches(Api::<Watched<Namespace>>::all(client()), ours(), test_of)
            .watches(Api::<Watched<Job>>::all(client()), ours(), test_of)
            .watches(Api::<Watched<Pod>>::all(client()), ours(), test_of)
            .with_config(controller::Config::default().concurrency(PASSES_AT_ONCE))
            .run(reconcile, retry, Arc::new(self))
            .for_each(async |result| {
                if let Err(controller::Error::QueueError(error)) = result {
                    tracing::warn!(%error, "a watch failed");
                }
            })
            .await;
    }

    fn retries(&self) -> MutexGuard<'_, BTreeMap<String, (Instant, Duration)>> {
        self.retries.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn test_of<K: Resource>(object: K) -> Option<ObjectRef<Watched<LoadTest>>> {
    object.labels().get(TEST_LABEL).map(|name| ObjectRef::new(name))
}

async fn reconcile(
    test: Arc<Watched<LoadTest>>,
    controller: Arc<LoadTestController>,
) -> Result<Action, Error> {
    let name = test.name_any();
    let timeout = controller.registry.settings.pass_timeout;
    let pass = tokio::time::timeout(timeout, Pass::run(&controller, &name)).await;
    let wait = pass.map_err(|_| Error::PassTimedOut)??;
    controller.retries().remove(&name);
    Ok(wait.map_or_else(Action::await_change, Action::requeue))
}

fn retry(
    test: Arc<Watched<LoadTest>>,
    error: &Error,
    controller: Arc<LoadTestController>,
) -> Action {
    match error.code() {
        // Something has changed since the pass read it.
        Some(404 | 409) => tracing::debug!(%error, "a pass was overtaken"),
        _ => tracing::warn!(%error, "a pass failed"),
    }
    let mut retries = controller.retries();
    // A test that is deleted gets no last pass.
    retries.retain(|_, (failed_at, _)| failed_at.elapsed() < LONGEST_RETRY * 10);
    let wait = retries.get(&test.name_any()).map_or(FIRST_RETRY, |(_, wait)| *wait * 2);
    let wait = wait.min(LONGEST_RETRY);
    retries.insert(test.name_any(), (Instant::now(), wait));
    Action::requeue(wait)
}

impl fmt::Debug for LoadTestController {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LoadTestController")
            .field("registry", &self.registry)
            .finish_non_exhaustive()
    }
}
