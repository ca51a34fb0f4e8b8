//! What a component has at hand while it observes and works.

use std::{
    pin::Pin,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, Ordering},
    },
    task::{self, Poll, Wake, Waker},
};

use k8s_openapi::jiff::Timestamp;
use parking_lot::{Mutex, MutexGuard};
use podsim_apiserver::{ApiServer, Object, ResourceId, Seed};
use podsim_kube::Clock;
use tokio::sync::Notify;

use super::{Key, Overrun, events::EventSink, specs::Specs};

/// Past this many different warnings, more would not be read.
const MAX_WARNINGS: usize = 100;

/// Each unit of work has its own copy, which it keeps while it waits.
#[derive(Clone)]
pub(crate) struct Context {
    pub server: ApiServer,
    pub clock: Clock,
    /// When this unit of work began.
    pub now: Timestamp,
    /// How many Events the server held then.
    pub(super) events: usize,
    pub(super) seed: Seed,
    /// Whether reactions take no time for the moment.
    pub(super) is_hurried: bool,
    shared: Arc<Shared>,
}

struct Shared {
    specs: Mutex<Specs>,
    event_sink: Mutex<EventSink>,
    warnings: Mutex<Vec<String>>,
    overrun: OnceLock<Overrun>,
    waker: Waker,
}

/// Wakes the task that drives the cluster.
#[derive(Default)]
pub(crate) struct Wakeup {
    pub driver: Notify,
    /// Whether a write that waits may be able to go on.
    pub(super) is_write_woken: AtomicBool,
}

impl Wake for Wakeup {
    fn wake(self: Arc<Self>) {
        self.is_write_woken.store(true, Ordering::SeqCst);
        self.driver.notify_one();
    }
}

impl Context {
    pub(super) fn new(server: ApiServer, seed: Seed, wakeup: Arc<Wakeup>) -> Self {
        let clock = server.clock().clone();
        let shared = Arc::new(Shared {
            specs: Mutex::default(),
            event_sink: Mutex::default(),
            warnings: Mutex::default(),
            overrun: OnceLock::new(),
            waker: wakeup.into(),
        });
        Self { now: clock.now(), server, clock, events: 0, seed, is_hurried: false, shared }
    }

    /// Polls work so that the engine resumes it, should it have to wait.
    pub fn poll<F: Future + Unpin>(&self, work: &mut F) -> Poll<F::Output> {
        Pin::new(work).poll(&mut task::Context::from_waker(&self.shared.waker))
    }

    pub fn specs(&self) -> MutexGuard<'_, Specs> {
        self.shared.specs.lock()
    }

    pub(super) fn event_sink(&self) -> MutexGuard<'_, EventSink> {
        self.shared.event_sink.lock()
    }

    /// Whether `object` still exists, and has not been replaced by another of its name.
    pub fn still_exists(&self, object: &Object) -> bool {
        let stored = self.server.get(&object.resource, &object.meta.namespace, &object.meta.name);
        stored.is_some_and(|stored| stored.meta.uid == object.meta.uid)
    }

    /// Whether the namespace takes no new objects, so that a refused create is not tried again.
    pub fn is_namespace_ending(&self, name: &str) -> bool {
        let namespace = self.server.get(&ResourceId::NAMESPACES, "", name);
        namespace.is_none_or(|namespace| namespace.meta.is_terminating())
    }

    pub fn get(&self, resource: &ResourceId, key: &Key) -> Option<Arc<Object>> {
        self.server.get(resource, &key.namespace, &key.name)
    }

    /// Tells the user, once, of something that is not modelled.
    pub fn warn(&self, warning: impl Into<String>) {
        let (warning, mut warnings) = (warning.into(), self.shared.warnings.lock());
        if warnings.len() < MAX_WARNINGS && !warnings.contains(&warning) {
            warnings.push(warning);
        }
    }

    pub fn warnings(&self) -> Vec<String> {
        self.shared.warnings.lock().clone()
    }

    /// Stops the cluster for good.
    pub fn halt(&self, overrun: Overrun) {
        self.shared.overrun.get_or_init(|| overrun);
    }

    pub fn overrun(&self) -> Option<Overrun> {
        self.shared.overrun.get().cloned()
    }
}
