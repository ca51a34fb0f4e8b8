//! The code under test: controllers that start, crash and start again.
//!
//! A crash is as abrupt as a process's: all that the instance started is ended, and nothing that
//! it does afterwards reaches the cluster.

mod actor;
mod instance;
mod pause;
mod pod;
#[cfg_attr(not(all(target_os = "linux", target_env = "gnu")), path = "one_runtime.rs")]
pub(crate) mod runtimes;
mod start_up;

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
    sync::{Arc, atomic::AtomicU32},
    time::Duration,
};

use parking_lot::Mutex;
use podsim_api::{Change, ResourceId, ServiceAccount};
use podsim_kube::{duration, suggest};
use podsim_story::PodSettings;

pub use self::{
    actor::{Actor, Running},
    pod::Pod,
};
use self::{
    actor::{Launch, OnItsOwnRuntime, OnTheRunsRuntime},
    instance::Instance,
};
use crate::{Connection, Io, Setup, World, connection::SharedByInstances};

/// What stands before a controller's name in [`Change::writer`].
const WRITER_PREFIX: &str = "controller/";
/// A controller with no watch that makes no request for this long may be deadlocked.
const LONG_SILENCE: Duration = Duration::from_secs(30);

/// A controller under test.
///
/// If an instance ends with an error after a fault, the controller starts again as its pod would.
/// An error with no fault before it fails the run.
pub struct Controller {
    name: Arc<str>,
    /// How it is run. A scenario's settings for it hold where these say nothing.
    pub settings: PodSettings,
    actor: Arc<dyn Actor>,
}

impl Controller {
    /// A controller whose instances `actor` starts.
    pub fn of_actor(name: &str, actor: Arc<dyn Actor>) -> Self {
        Self { name: name.into(), settings: PodSettings::default(), actor }
    }

    /// `launch` is called for each start, on a runtime of its own, and its future runs the controller.
    pub fn new<F>(name: &str, launch: impl Fn(Connection) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<(), String>> + Send + 'static,
    {
        Self::of_actor(name, Arc::new(OnItsOwnRuntime(boxed(launch))))
    }

    /// As [`new`](Self::new), but faster, for code whose tasks act only through its connection.
    /// Those tasks survive a crash, and their requests wait for ever.
    pub fn on_the_runs_runtime<F>(
        name: &str,
        launch: impl Fn(Connection) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<(), String>> + Send + 'static,
    {
        Self::of_actor(name, Arc::new(OnTheRunsRuntime(boxed(launch))))
    }

    /// The controller may do only what RBAC grants this service account.
    #[must_use]
    pub fn service_account(mut self, namespace: &str, name: &str) -> Self {
        self.settings.service_account = Some(format!("{namespace}/{name}"));
        self
    }
}

fn boxed<F>(launch: impl Fn(Connection) -> F + Send + Sync + 'static) -> Launch
where
    F: Future<Output = Result<(), String>> + Send + 'static,
{
    Arc::new(move |connection| Box::pin(launch(connection)))
}

/// Why something could not be done to a controller.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ControllerError {
    /// No controller has this name.
    #[error("there is no controller `{name}`{}", hint(.similar))]
    Unknown {
        /// The name that was given.
        name: String,
        /// A name that it may be a misspelling of.
        similar: Option<String>,
    },
    /// A controller has this name already.
    #[error("there is a controller `{0}` already")]
    Duplicate(String),
    /// The server has no such kind.
    #[error("the server has no kind `{0}`")]
    UnknownKind(String),
}

fn hint(similar: &Option<String>) -> String {
    similar.iter().map(|name| format!("; did you mean `{name}`?")).collect()
}

/// The controller under test that made a write.
pub fn author(change: &Change) -> Option<&str> {
    change.writer.strip_prefix(WRITER_PREFIX)
}

pub(crate) struct Controllers {
    settings: BTreeMap<String, PodSettings>,
    seed: u64,
    io: Io,
    stall: Duration,
    /// A folder for the programs, and what removes it.
    folder: Mutex<Option<(PathBuf, Box<dyn Send>)>>,
    /// What the controllers did that may explain a failure.
    pub notes: Mutex<BTreeSet<String>>,
    /// Why the seed may not decide the run.
    pub chance: Mutex<BTreeSet<String>>,
    by_name: Mutex<BTreeMap<Arc<str>, Arc<Supervised>>>,
    last_crash: Mutex<Option<Duration>>,
}

/// A controller and what has become of it.
pub(crate) struct Supervised {
    name: Arc<str>,
    actor: Arc<dyn Actor>,
    settings: Arc<PodSettings>,
    account: Option<Arc<ServiceAccount>>,
    /// The instance that counts for each replica, and any older ones that are on their way out.
    instances: Mutex<Vec<Arc<Instance>>>,
    starts: AtomicU32,
    shared: Arc<SharedByInstances>,
}

impl Controllers {
    pub fn new(setup: &Setup) -> Self {
        let (folder, notes, chance, by_name, last_crash) = Default::default();
        let Setup { seed, io, .. } = *setup;
        let (settings, stall) = (setup.pods.clone(), setup.budget.stall);
        Self { settings, seed, io, stall, folder, notes, chance, by_name, last_crash }
    }

    fn get(&self, name: &str) -> Result<Arc<Supervised>, ControllerError> {
        let by_name = self.by_name.lock();
        by_name.get(name).cloned().ok_or_else(|| ControllerError::Unknown {
            name: name.to_owned(),
            similar: suggest(name, by_name.keys().map(|name| &**name)).map(str::to_owned),
        })
    }

    /// Describes each controller that seems to have stopped working.
    pub fn idlers(&self, now: Duration) -> Vec<String> {
        let describe = |supervised: &Arc<Supervised>| {
            let name = &supervised.name;
            let instances = supervised.instances.lock();
            let Some(activity) = instances.last().map(|instance| instance.activity()) else {
                return Some(format!("controller {name} is down"));
            };
            if let Some(at) = activity.returned {
                let at = duration::format(at);
                return Some(format!(
                    "controller {name} returned at {at}, and only an error makes it start again"
                ));
            }
            let is_silent = now.saturating_sub(activity.last_request) >= LONG_SILENCE;
            (is_silent && activity.awaited_watches == 0).then(|| {
                format!(
                    "controller {name} has made no request since {} and reads no watch: it may be \
                     deadlocked",
                    duration::format(activity.last_request)
                )
            })
        };
        self.by_name.lock().values().filter_map(describe).collect()
    }

    /// Lets go of the controllers, which hold the world that holds them.
    pub fn clear(&self) {
        let by_name = std::mem::take(&mut *self.by_name.lock());
        for supervised in by_name.values() {
            supervised.kill();
        }
        self.folder.lock().take();
    }
}

impl Supervised {
    fn start(self: &Arc<Self>, world: &World) {
        for replica in 1..=self.replicas() {
            Instance::start(world, self, replica, None);
        }
    }

    fn replicas(&self) -> u32 {
        self.settings.replicas.unwrap_or(1).clamp(1, PodSettings::MOST_REPLICAS)
    }

    fn kill(&self) {
        let instances = std::mem::take(&mut *self.instances.lock());
        instances.iter().for_each(|instance| instance.kill());
    }
}

impl World {
    /// Starts a controller.
    pub fn start_controller(&self, controller: Controller) -> Result<(), ControllerError> {
        let Controller { name, mut settings, actor } = controller;
        let mut by_name = self.controllers().by_name.lock();
        if by_name.contains_key(&name) {
            return Err(ControllerError::Duplicate(name.to_string()));
        }
        if let Some(listed) = self.controllers().settings.get(&*name) {
            settings = settings.or(listed);
        }
        let account = settings.service_account.as_ref().map(|account| {
            let (namespace, name) = account.split_once('/').unwrap_or((self.namespace(), account));
            Arc::new(ServiceAccount { namespace: namespace.to_owned(), name: name.to_owned() })
        });
        let supervised = Arc::new(Supervised {
            name: Arc::clone(&name),
            actor,
            settings: Arc::new(settings),
            account,
            instances: Mutex::default(),
            starts: AtomicU32::new(0),
            shared: Arc::default(),
        });
        by_name.insert(name, Arc::clone(&supervised));
        supervised.start(self);
        Ok(())
    }

    /// The controllers that were started.
    pub fn controller_names(&self) -> Vec<String> {
        self.controllers().by_name.lock().keys().map(|name| name.to_string()).collect()
    }

    /// Crashes a controller, which stays down.
    pub fn crash(&self, controller: &str) -> Result<(), ControllerError> {
        self.acting_on(controller, "crash").map(|supervised| supervised.kill())
    }

    /// Asks a controller to stop, and waits until it has or its grace period is over. It stays down.
    pub async fn stop(&self, controller: &str) -> Result<(), ControllerError> {
        let supervised = self.acting_on(controller, "stop")?;
        let instances = supervised.instances.lock().clone();
        instances.iter().for_each(|instance| instance.retire());
        futures::future::join_all(instances.iter().map(|instance| instance.stop())).await;
        let is_stopped = |it: &Arc<Instance>| instances.iter().any(|old| Arc::ptr_eq(old, it));
        supervised.instances.lock().retain(|instance| !is_stopped(instance));
        Ok(())
    }

    /// Starts a controller afresh. If it is running, it crashes first.
    pub fn restart(&self, controller: &str) -> Result<(), ControllerError> {
        let supervised = self.acting_on(controller, "restart")?;
        supervised.kill();
        supervised.start(self);
        Ok(())
    }

    /// Makes a controller's watch events wait: those of one kind, or all.
    pub fn hold(&self, controller: &str, kind: Option<&str>) -> Result<(), ControllerError> {
        let supervised = self.controllers().get(controller)?;
        supervised.shared.held.lock().insert(kind.map(|kind| self.resolve(kind)).transpose()?);
        Ok(())
    }

    /// Lets the events that were held arrive, all at once: those of one kind, or all.
    pub fn release(&self, controller: &str, kind: Option<&str>) -> Result<(), ControllerError> {
        let supervised = self.acting_on(controller, "release")?;
        let kind = kind.map(|kind| self.resolve(kind)).transpose()?;
        supervised.shared.held.lock().retain(|held| kind.is_some() && *held != kind);
        supervised
            .instances
            .lock()
            .iter()
            .for_each(|instance| instance.link.changed.notify_waiters());
        Ok(())
    }

    fn acting_on(&self, controller: &str, deed: &str) -> Result<Arc<Supervised>, ControllerError> {
        self.begin_step(|| format!("the {deed} of {controller}"));
        self.controllers().get(controller)
    }

    fn resolve(&self, kind: &str) -> Result<ResourceId, ControllerError> {
        let resource = self.backend().kinds().resolve(kind).cloned();
        let unknown = || ControllerError::UnknownKind(kind.to_owned());
        resource.map(|resource| resource.stored_as.clone()).ok_or_else(unknown)
    }

    pub(crate) fn last_crash(&self) -> Option<Duration> {
        *self.controllers().last_crash.lock()
    }
}
