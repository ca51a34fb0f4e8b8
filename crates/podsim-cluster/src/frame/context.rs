//! What a component has at hand while it observes and works.

use std::{
    cell::{Cell, OnceCell, RefCell},
    sync::Arc,
};

use k8s_openapi::jiff::Timestamp;
use podsim_apiserver::{ApiServer, Object, ResourceId};
use podsim_kube::Clock;

use super::{Key, Overrun, specs::Specs};

/// Past this many different warnings, more would not be read.
const MAX_WARNINGS: usize = 100;

pub(crate) struct Context {
    pub server: ApiServer,
    pub clock: Clock,
    /// The time of this unit of work.
    pub now: Timestamp,
    /// How many Events the server holds.
    pub(super) events: usize,
    /// The number in the name of the latest Event.
    pub(super) last_event: Cell<i128>,
    pub specs: RefCell<Specs>,
    warnings: RefCell<Vec<String>>,
    overrun: OnceCell<Overrun>,
}

impl Context {
    pub(super) fn new(server: ApiServer) -> Self {
        let clock = server.clock().clone();
        Self {
            now: clock.now(),
            server,
            clock,
            events: 0,
            last_event: Cell::default(),
            specs: RefCell::default(),
            warnings: RefCell::default(),
            overrun: OnceCell::new(),
        }
    }

    pub fn get(&self, resource: &ResourceId, key: &Key) -> Option<Arc<Object>> {
        self.server.get(resource, &key.namespace, &key.name)
    }

    /// Tells the user, once, of something that is not modelled.
    pub fn warn(&self, warning: impl Into<String>) {
        let (warning, mut warnings) = (warning.into(), self.warnings.borrow_mut());
        if warnings.len() < MAX_WARNINGS && !warnings.contains(&warning) {
            warnings.push(warning);
        }
    }

    pub fn warnings(&self) -> Vec<String> {
        self.warnings.borrow().clone()
    }

    /// Stops the cluster for good.
    pub fn halt(&self, overrun: Overrun) {
        self.overrun.get_or_init(|| overrun);
    }

    pub fn overrun(&self) -> Option<Overrun> {
        self.overrun.get().cloned()
    }
}
