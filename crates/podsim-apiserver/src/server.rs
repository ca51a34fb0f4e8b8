//! The server and its handles.

use std::sync::{Arc, Weak};

use parking_lot::{Mutex, MutexGuard};
use podsim_kube::Clock;

use crate::{
    ApiError, Changes, Containers, Object, Resource, ResourceId, Seed, Stream, Writer, bootstrap,
    registry::Registry,
    store::Store,
    write::{Operation, WriteOptions},
};

/// The writer of what the server does on its own.
pub(crate) const SELF: &str = "kube-apiserver";

/// How to start a server.
#[derive(Clone, Debug)]
pub struct Config {
    /// The time that it stamps on objects.
    pub clock: Clock,
    /// Decides uids, generated names and allocated addresses.
    pub seed: Seed,
    /// No cluster runs beside it, so pods are admitted without a service account.
    pub bare: bool,
}

/// A handle on an API server in memory. It is a tower service, so `kube::Client::new` takes it.
///
/// Handles share one store. They differ in who is calling, and in how fresh their reads are.
#[derive(Clone)]
pub struct ApiServer {
    shared: Arc<Shared>,
    pub(crate) caller: Caller,
}

struct Shared {
    clock: Clock,
    state: Mutex<State>,
}

pub(crate) struct State {
    pub store: Store,
    pub registry: Registry,
    pub rng: Stream,
    pub bare: bool,
    pub containers: Option<Weak<dyn Containers>>,
}

#[derive(Clone)]
pub(crate) struct Caller {
    pub name: Arc<str>,
    pub account: Option<Arc<ServiceAccount>>,
    pub as_of: Option<u64>,
}

pub(crate) struct ServiceAccount {
    pub namespace: String,
    pub name: String,
}

impl ApiServer {
    /// Starts a server that holds what a new real one does: the system namespaces and priority classes.
    pub fn new(Config { clock, seed, bare }: Config) -> Self {
        let rng = seed.stream("apiserver");
        let state = State {
            store: Store::default(),
            registry: Registry::default(),
            rng,
            bare,
            containers: None,
        };
        let shared = Arc::new(Shared { clock, state: Mutex::new(state) });
        let server =
            Self { shared, caller: Caller { name: "client".into(), account: None, as_of: None } };
        bootstrap::populate(&server.writer(SELF));
        server
    }

    /// A handle whose writes carry this name in [`crate::Change::writer`].
    #[must_use]
    pub fn named(&self, name: &str) -> Self {
        self.with(Caller { name: name.into(), ..self.caller.clone() })
    }

    /// A handle whose HTTP requests may do only what RBAC grants this service account.
    #[must_use]
    pub fn as_service_account(&self, namespace: &str, name: &str) -> Self {
        let account = ServiceAccount { namespace: namespace.to_owned(), name: name.to_owned() };
        self.with(Caller { account: Some(Arc::new(account)), ..self.caller.clone() })
    }

    /// A handle on a server whose cache lags: HTTP gets, lists and watches that accept any
    /// resourceVersion (`resourceVersion=0`) see the store as it was at `revision`.
    #[must_use]
    pub fn as_of(&self, revision: u64) -> Self {
        self.with(Caller { as_of: Some(revision), ..self.caller.clone() })
    }

    fn with(&self, caller: Caller) -> Self {
        Self { shared: self.shared.clone(), caller }
    }

    /// Writes without HTTP, as the field manager `name`.
    pub fn writer(&self, name: &str) -> Writer {
        Writer::new(self.named(name), name)
    }

    /// The server's clock.
    pub fn clock(&self) -> &Clock {
        &self.shared.clock
    }

    /// The resourceVersion of the latest write.
    pub fn revision(&self) -> u64 {
        self.state().store.revision()
    }

    /// The latest version of an object. The namespace of a cluster-scoped one is the empty string.
    pub fn get(&self, resource: &ResourceId, namespace: &str, name: &str) -> Option<Arc<Object>> {
        self.state().store.get(resource, namespace, name).cloned()
    }

    /// The objects of one namespace, or of all, by namespace and name.
    pub fn list(&self, resource: &ResourceId, namespace: Option<&str>) -> Vec<Arc<Object>> {
        self.state().store.list(resource, namespace).cloned().collect()
    }

    /// The resources that every server has, whatever is in it.
    pub fn built_in_resources() -> &'static [Arc<Resource>] {
        &crate::registry::BUILT_IN
    }

    /// Every version of every resource that it serves now, each resource's preferred version first.
    pub fn resources(&self) -> Vec<Arc<Resource>> {
        self.state().registry.iter().cloned().collect()
    }

    /// The resource that kubectl means by a word: `pod`, `po`, `Pod`, `deploy.apps`, `widgets.v1.example.com`.
    pub fn resolve(&self, word: &str) -> Option<Arc<Resource>> {
        self.state().registry.iter().find(|resource| resource.answers_to(word)).cloned()
    }

    /// All that exists, as additions, and from then on every write. The receiver must keep up or be dropped.
    pub fn subscribe(&self) -> Changes {
        self.state().store.subscribe(self.clock().now(), &SELF.into())
    }

    /// Forgets the history, so that a watch or a list from any older version gets 410.
    pub fn compact(&self) {
        self.state().store.compact();
    }

    /// Sends logs and exec to `containers`, for as long as they live.
    pub fn connect(&self, containers: Weak<dyn Containers>) {
        self.state().containers = Some(containers);
    }

    pub(crate) fn state(&self) -> MutexGuard<'_, State> {
        self.shared.state.lock()
    }

    /// Runs one request's writes, and returns its warnings beside the result.
    pub(crate) fn write<T>(
        &self,
        options: &WriteOptions,
        write: impl FnOnce(&mut Operation<'_>) -> Result<T, ApiError>,
    ) -> (Result<T, ApiError>, Vec<String>) {
        let mut operation = Operation {
            state: &mut self.state(),
            options,
            writer: &self.caller.name,
            now: self.clock().now(),
            dry_run: options.dry_run,
            warnings: Vec::new(),
        };
        (write(&mut operation), operation.warnings)
    }
}
