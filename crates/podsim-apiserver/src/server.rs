//! The server and its handles.

use std::{
    pin::Pin,
    sync::{Arc, Weak},
};

use parking_lot::{Mutex, MutexGuard, ReentrantMutex, ReentrantMutexGuard};
use podsim_kube::Clock;

use crate::{
    Admission, Caller, Changes, Containers, Converter, Kinds, KubeVersion, Object, ResourceId,
    Seed, Stream, Writer, bootstrap, registry::Registry, store::Store,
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
    /// The release whose kinds and fields it has.
    pub version: KubeVersion,
}

impl Config {
    /// A server with no cluster beside it, on seed 0.
    pub fn bare(clock: Clock) -> Self {
        Self { clock, seed: Seed::default(), bare: true, version: KubeVersion::default() }
    }
}

/// A handle on an API server in memory. It is a tower service of calls, and one of HTTP requests,
/// so `kube::Client::new` takes it.
///
/// Handles share one store. They differ in the [`Caller`] of their HTTP requests.
#[derive(Clone)]
pub struct ApiServer {
    shared: Arc<Shared>,
    pub(crate) caller: Caller,
}

struct Shared {
    clock: Clock,
    is_bare: bool,
    /// Held for one look or one commit, and never while other people's code runs.
    state: Mutex<State>,
    /// Held by a write from one of its waits to the next, so that only a write that waits can be overtaken.
    writing: ReentrantMutex<()>,
}

pub(crate) struct State {
    pub store: Store,
    pub registry: Registry,
    pub rng: Stream,
    pub containers: Option<Weak<dyn Containers>>,
    pub plugins: Vec<Arc<dyn Admission>>,
    pub converter: Option<Arc<dyn Converter>>,
    pub defers_establishing: bool,
}

impl ApiServer {
    /// Starts a server that holds what a new real one does: the system namespaces and priority classes.
    pub fn new(Config { clock, seed, bare, version }: Config) -> Self {
        let state = Mutex::new(State {
            store: Store::default(),
            registry: Registry::new(version),
            rng: seed.stream("apiserver"),
            containers: None,
            plugins: Vec::new(),
            converter: None,
            defers_establishing: false,
        });
        let shared = Arc::new(Shared { clock, is_bare: bare, state, writing: Default::default() });
        let server = Self { shared, caller: Caller::named("client") };
        bootstrap::populate(&server.writer(SELF));
        server
    }

    /// A handle whose HTTP requests come from `caller`.
    #[must_use]
    pub fn called_by(&self, caller: Caller) -> Self {
        Self { shared: self.shared.clone(), caller }
    }

    /// Writes without HTTP, as the field manager `name`.
    pub fn writer(&self, name: &str) -> Writer {
        Writer::new(self.called_by(Caller { name: name.into(), ..self.caller.clone() }), name)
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

    /// The resources that the server has now.
    pub fn kinds(&self) -> Kinds {
        self.state().registry.kinds().clone()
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

    /// Calls `plugin` for each write that it matches, after the built-in plugins and the earlier ones.
    pub fn admit_with(&self, plugin: Arc<dyn Admission>) {
        self.state().plugins.push(plugin);
    }

    /// Has `converter` turn the custom resources that it matches from one version into another.
    pub fn convert_with(&self, converter: Arc<dyn Converter>) {
        self.state().converter = Some(converter);
    }

    pub(crate) fn is_bare(&self) -> bool {
        self.shared.is_bare
    }

    pub(crate) fn state(&self) -> MutexGuard<'_, State> {
        self.shared.state.lock()
    }

    pub(crate) fn lock_writing(&self) -> ReentrantMutexGuard<'_, ()> {
        self.shared.writing.lock()
    }

    /// Runs `write` so that no other thread writes between two of its waits.
    pub(crate) async fn serially<T>(&self, mut write: Pin<&mut impl Future<Output = T>>) -> T {
        std::future::poll_fn(|task| {
            let _writing = self.lock_writing();
            write.as_mut().poll(task)
        })
        .await
    }
}
