//! Follows pods, and reports each run.
//!
//! [`plan`] decides in pure functions what to do next about one run. [`driver`] feeds it from the
//! watches, and [`requests`] carries its decisions out. What must outlast a crash is in the
//! [`journal`].

mod course;
mod driver;
mod journal;
mod outcome;
mod plan;
mod release;
mod requests;
mod run;
mod shelf;
mod surroundings;
mod watches;

use std::{
    fmt,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use k8s_openapi::jiff::Timestamp;
use kube::Client;

pub use self::release::{ReleaseError, release};
use crate::{Backlog, Delivery, Reporter, Sender, Settings, settings::Config};

type Now = dyn Fn() -> Timestamp + Send + Sync;

/// Reports the life of every pod that its [`Settings`] select.
///
/// It adds a finalizer and annotations to those pods, and deletes one only if it is asked to: by a
/// check or a clean-up in its settings, or by the pod's annotation `report.podsim/request` with the
/// value `cancel` or `preempt`.
///
/// See the [crate's guarantees](crate#guarantees).
#[must_use = "nothing happens before `run`"]
pub struct Watcher {
    client: Client,
    config: Config,
    clock: Box<Now>,
    monitor: Monitor,
    delivery: Delivery,
}

/// Shows how much a running [`Watcher`] holds, for metrics and tests.
#[derive(Clone, Debug)]
pub struct Monitor {
    reporter: Reporter,
    runs: Arc<AtomicUsize>,
}

impl Monitor {
    /// How many runs it has in memory: those with a pod, and those with events in the outbox.
    pub fn runs(&self) -> usize {
        self.runs.load(Ordering::Relaxed)
    }

    /// What waits for the sink.
    pub fn backlog(&self) -> Backlog {
        self.reporter.backlog()
    }
}

impl Watcher {
    /// A watcher whose events go to `sender`. Its outbox is in the client's default namespace,
    /// unless the settings name another.
    pub fn new(client: Client, sender: impl Sender, Settings(config): Settings) -> Self {
        let (reporter, delivery) = Reporter::checked(sender, config.queue.clone());
        let monitor = Monitor { reporter, runs: Arc::default() };
        let clock = Box::new(|| podsim_kube::Clock::wall().epoch());
        Self { client, config, clock, monitor, delivery }
    }

    /// Takes the time from `now`, and not from the system.
    pub fn clock(self, now: impl Fn() -> Timestamp + Send + Sync + 'static) -> Self {
        Self { clock: Box::new(now), ..self }
    }

    /// A view of it that can be read while it runs.
    pub fn monitor(&self) -> Monitor {
        self.monitor.clone()
    }

    /// Runs for ever. Failures are logged and tried again. It is safe to drop at any point, though
    /// the next instance then repeats the events that were on their way.
    pub async fn run(self) {
        self.run_until(std::future::pending(), Duration::ZERO).await;
    }

    /// Runs until `stop`. It then has `grace` to send what it has queued, and to mark that.
    pub async fn run_until(self, stop: impl Future<Output = ()>, grace: Duration) {
        driver::run(self, stop, grace).await;
    }
}

impl fmt::Debug for Watcher {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Watcher").field("settings", &self.config).finish_non_exhaustive()
    }
}
