//! The cluster in memory as the backend of a run.

use std::ops::Deref;
use std::sync::Arc;

use futures::{FutureExt, future::BoxFuture};
use k8s_openapi::jiff::Timestamp;
use podsim_apiserver::{ApiServer, Call, Caller, Changes, Config, Kinds, Reply, ResourceId, Seed};
use podsim_cluster::{Cluster, ClusterConfig, Overrun, behavior::Unmatched};
use podsim_kube::Clock;
use podsim_sim::{
    Backend, Failure, FailureKind, HoldUp, Intervention, Process, Report, Setup, World,
};
use serde_json::json;

type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// A [`World`] whose API server and cluster are in memory.
#[derive(Clone)]
pub struct Simulated {
    world: World,
    backend: Arc<InMemory>,
}

impl Simulated {
    /// Starts a world on the current runtime, as [`World::start`] does.
    ///
    /// # Errors
    /// If the server refuses the setup's namespace.
    pub fn start(setup: &Setup, clock: Clock) -> Result<Self, Failure> {
        let backend = InMemory::start(setup, &clock)?;
        Ok(Self { world: World::start(setup, clock, backend.clone()), backend })
    }

    /// Runs `body` in a new world on virtual time, as [`podsim_sim::run`] does.
    pub fn run<T, F>(setup: Setup, body: impl FnOnce(Self) -> F + Send + 'static) -> Report<T>
    where
        F: Future<Output = Result<T, Failure>>,
        T: Send + 'static,
    {
        podsim_sim::run(setup, InMemory::start, |world, backend| body(Self { world, backend }))
    }

    /// The API server.
    pub fn server(&self) -> &ApiServer {
        &self.backend.server
    }

    /// Everything else in the cluster.
    pub fn cluster(&self) -> &Cluster {
        &self.backend.cluster
    }
}

impl Deref for Simulated {
    type Target = World;

    fn deref(&self) -> &World {
        &self.world
    }
}

struct InMemory {
    server: ApiServer,
    cluster: Cluster,
}

impl InMemory {
    fn start(setup: &Setup, clock: &Clock) -> Result<Arc<Self>, Failure> {
        let seed = Seed(setup.seed);
        let server = ApiServer::new(Config { seed, bare: false, ..Config::bare(clock.clone()) });
        create_namespace(&server, &setup.namespace)?;
        let config = ClusterConfig {
            seed,
            nodes: setup.nodes.clone(),
            behaviors: setup.behaviors.clone(),
            disabled: setup.disabled.clone(),
        };
        Ok(Arc::new(Self { cluster: Cluster::start(server.clone(), config), server }))
    }

    fn overran(&self, overrun: &Overrun) -> Failure {
        Failure::new(FailureKind::Loop, self.server.clock().elapsed(), overrun.to_string())
    }
}

impl Backend for InMemory {
    fn kinds(&self) -> Kinds {
        self.server.kinds()
    }

    fn decode(&self, caller: &Caller, request: http::Request<bytes::Bytes>) -> Call {
        podsim_apiserver::decode(&self.kinds(), caller, request)
    }

    fn call(self: Arc<Self>, call: Call) -> BoxFuture<'static, Reply> {
        async move { self.server.reply_to(call).await }.boxed()
    }

    fn subscribe(&self) -> Changes {
        self.server.subscribe()
    }

    fn intervene<'a>(&'a self, action: Intervention<'a>) -> BoxFuture<'a, Result<(), BoxError>> {
        let cluster = &self.cluster;
        Box::pin(async move {
            Ok(match action {
                Intervention::StopNode(node) => cluster.stop_node(node),
                Intervention::StartNode(node) => cluster.start_node(node),
                Intervention::AddNode(node) => cluster.add_node(node.clone()),
                Intervention::RemoveNode(node) => cluster.remove_node(node),
                Intervention::Kill(Process { namespace, pod, container }) => {
                    cluster.kill_container(namespace, pod, container)
                }
                Intervention::SetProbe { process, probe, passing } => {
                    let Process { namespace, pod, container } = process;
                    cluster.set_probe(namespace, pod, container, probe, passing)
                }
            }?)
        })
    }

    fn flush(&self) {
        self.cluster.keep_up();
    }

    fn hurry(&self) {
        self.cluster.flush();
    }

    fn hold_up_with(&self, hook: HoldUp) {
        self.cluster.hold_up_with(hook);
    }

    fn held_until(&self) -> Option<Timestamp> {
        self.cluster.held_until()
    }

    fn halted(&self) -> BoxFuture<'_, Failure> {
        async { self.overran(&self.cluster.halted().await) }.boxed()
    }

    fn failure(&self) -> Option<Failure> {
        if let Some(overrun) = self.cluster.overrun() {
            return Some(self.overran(&overrun));
        }
        let violation = self.cluster.violations().into_iter().next()?;
        let name = violation.invariant.name();
        let message = format!("the built-in invariant `{name}` was broken: {}", violation.message);
        let at = violation.at.duration_since(self.server.clock().epoch()).unsigned_abs();
        Some(Failure::new(FailureKind::Invariant(name.to_owned()), at, message))
    }

    fn warnings(&self) -> Vec<String> {
        self.cluster.warnings()
    }

    fn unmatched_behaviors(&self) -> Vec<Unmatched> {
        self.cluster.unmatched_behaviors()
    }
}

fn create_namespace(server: &ApiServer, name: &str) -> Result<(), Failure> {
    if server.get(&ResourceId::NAMESPACES, "", name).is_some() {
        return Ok(());
    }
    let namespace = json!({"metadata": {"name": name}});
    let created =
        server.writer("podsim").create(&ResourceId::NAMESPACES, "", namespace).poll_once();
    let refused = |error| format!("could not create the run's namespace: {error}");
    created.map(drop).map_err(|error| Failure::of_setup(refused(error)))
}
