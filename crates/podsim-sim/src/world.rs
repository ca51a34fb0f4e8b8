//! The handle to everything in a run.

use std::{fmt, ops::ControlFlow, sync::Arc};

use kube::Client;
use parking_lot::Mutex;
use podsim_api::{Call, Caller, Change, Reply, ResourceId, Target};
use podsim_kube::Clock;
use tokio::runtime::Handle;

use crate::{
    Backend, Connection, Failure, FailureKind, Pace, Setup, State,
    checks::CheckReads,
    connection::Outages,
    controllers::Controllers,
    ending::Summarize,
    faults::{self, FaultKind, Injector, Occasion, RecentWrites, Site},
    history::{History, OnWrite, Recorder},
    limits::RunLimits,
    refusals::Refusals,
};

/// A step waits for this many hold-ups in a row. A fault that always strikes may never leave a gap.
const MOST_HOLD_UPS: usize = 20;

/// A running cluster, with the controllers under test, their faults and the history.
#[derive(Clone)]
pub struct World(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    namespace: String,
    clock: Clock,
    backend: Arc<dyn Backend>,
    /// The run's own runtime. A controller may have another, which dies with it.
    pub runtime: Handle,
    history: Arc<History>,
    limits: Arc<RunLimits>,
    injector: Arc<Injector>,
    pub outages: Arc<Outages>,
    pub recent_writes: Arc<Mutex<RecentWrites>>,
    pub faults_may_miss: bool,
    pub pace: Pace,
    pub controllers: Controllers,
    pub ending: Mutex<Option<Summarize>>,
    pub check_reads: CheckReads,
    pub refusals: Refusals,
    warnings: Mutex<Vec<String>>,
}

impl World {
    /// Starts a world on the current runtime, which may run on wall-clock time.
    ///
    /// [`run`](crate::run) does this, and more: it catches panics and bounds time. Whoever calls
    /// this instead waits for [`failed`](Self::failed).
    pub fn start(setup: &Setup, clock: Clock, backend: Arc<dyn Backend>) -> Self {
        Self::with_limits(setup, clock, backend, Arc::new(RunLimits::new(&setup.budget)))
    }

    pub(crate) fn with_limits(
        setup: &Setup,
        clock: Clock,
        backend: Arc<dyn Backend>,
        limits: Arc<RunLimits>,
    ) -> Self {
        let recorder = Arc::new(Recorder::new(backend.subscribe(), setup));
        let server = Arc::clone(&backend);
        let injector =
            Injector::new(setup, clock.clone(), Arc::clone(&recorder), move || server.kinds());
        let state = State::new(setup.namespace.clone(), clock.epoch(), Arc::clone(&backend));
        let world = Self(Arc::new(Shared {
            namespace: setup.namespace.clone(),
            backend,
            runtime: Handle::current(),
            history: History::start(recorder, state, Arc::clone(&limits), clock.clone()),
            clock,
            limits,
            injector: Arc::new(injector),
            outages: Arc::default(),
            recent_writes: Arc::default(),
            faults_may_miss: setup.faults_may_miss,
            pace: setup.pace,
            controllers: Controllers::new(setup),
            ending: Mutex::default(),
            check_reads: CheckReads::default(),
            refusals: Refusals::default(),
            warnings: Mutex::default(),
        }));
        world.history().observe(|_| Some(Box::new(world.0.refusals.clone())));
        if setup.faults.may_bring(FaultKind::StaleRead) {
            let recent_writes = Arc::clone(&world.0.recent_writes);
            world.observe(move |change| recent_writes.lock().record(change));
        }
        if [FaultKind::KillPod, FaultKind::KillNode].iter().any(|k| setup.faults.may_bring(*k)) {
            faults::kill_pods_and_nodes(&world);
        }
        if setup.faults.may_bring(FaultKind::SlowComponent) {
            // The injector holds the backend.
            let injector = Arc::downgrade(world.injector());
            world.backend().hold_up_with(Arc::new(move |component| {
                let fault =
                    injector.upgrade()?.strike(&Site::bare(Occasion::Reaction(component), ""))?;
                Some(fault.effect.lasts())
            }));
        }
        world
    }

    /// Notes that the story acts, as `describe` tells. A search aims faults at what follows each act.
    pub fn begin_step(&self, describe: impl FnOnce() -> String) {
        self.injector().begin_step(describe);
    }

    /// The test's client, which meets no faults, takes no time and does not retry.
    pub fn client(&self) -> Client {
        Client::new(self.connection(), self.namespace())
    }

    /// The service behind [`client`](Self::client).
    pub fn connection(&self) -> Connection {
        Connection::of_the_test(self)
    }

    /// As [`client`](Self::client), for a writer with this name, whose requests are not counted.
    pub fn client_named(&self, writer: &str) -> Client {
        Client::new(Connection::direct(self, Caller::named(writer)), self.namespace())
    }

    /// The cluster.
    pub fn backend(&self) -> &Arc<dyn Backend> {
        &self.0.backend
    }

    /// The run's clock.
    pub fn clock(&self) -> &Clock {
        &self.0.clock
    }

    /// The clients' default namespace.
    pub fn namespace(&self) -> &str {
        &self.0.namespace
    }

    /// Shows `observer` all that exists, as additions with no writer, and from then on every write.
    pub fn observe(&self, mut observer: impl FnMut(&Change) + Send + 'static) {
        self.history().observe(|state| {
            let mut objects: Vec<_> = state.objects().cloned().collect();
            objects.sort_by_key(|object| object.meta.resource_version);
            for object in objects {
                observer(&Change::existing(object, self.clock().now(), "".into()));
            }
            Some(OnWrite::boxed(move |change, _| {
                observer(change);
                ControlFlow::Continue(())
            }))
        });
    }

    /// Has the cluster do all that is due now, and shows the oracles every entry so far.
    pub fn catch_up(&self) {
        self.backend().flush();
        self.history().catch_up();
    }

    /// As [`catch_up`](Self::catch_up), and on a real cluster waits for its reactions first.
    pub async fn await_due_work(&self) {
        self.backend().await_reactions().await;
        self.catch_up();
    }

    /// Brings about the cluster's pending reactions, so that a step can build on them. In memory that
    /// takes no time, which keeps a row of steps in one instant, unless a fault holds a component up.
    pub async fn complete_reactions(&self) {
        self.backend().hurry();
        for _ in 0..MOST_HOLD_UPS {
            let Some(end) = self.backend().held_until() else { break };
            self.clock().sleep_until(end).await;
            self.backend().hurry();
        }
    }

    /// Reads the present state. `read` must not call back into the world.
    pub fn with_state<T>(&self, read: impl FnOnce(&State) -> T) -> T {
        self.backend().flush();
        self.history().with_state(read)
    }

    /// What the run has met so far and does not model.
    pub fn warnings(&self) -> Vec<String> {
        [self.backend().warnings(), self.0.warnings.lock().clone()].concat()
    }

    /// Adds to the report's warnings.
    pub fn warn(&self, message: String) {
        let mut warnings = self.0.warnings.lock();
        if !warnings.contains(&message) {
            warnings.push(message);
        }
    }

    /// A failure that happens now.
    pub fn failure(&self, kind: FailureKind, message: impl Into<String>) -> Failure {
        Failure::new(kind, self.clock().elapsed(), message)
    }

    /// Fails the run, unless it has failed already.
    pub fn fail(&self, failure: Failure) {
        self.limits().fail(failure);
    }

    /// Waits until the run fails. Only one task may wait for it.
    pub async fn failed(&self) -> Failure {
        tokio::select! {
            biased;
            failure = self.limits().failed() => failure,
            failure = self.backend().halted() => failure,
        }
    }

    /// Makes the call that `call` builds for one object. Gives none if the server lacks its kind.
    pub(crate) async fn call(
        &self,
        (kind, namespace, name): (&ResourceId, &str, &str),
        call: impl FnOnce(Target) -> Call,
    ) -> Option<Reply> {
        let resource = Arc::clone(self.backend().kinds().iter().find(|it| it.id == *kind)?);
        let (namespace, name) = (namespace.to_owned(), name.to_owned());
        let call = call(Target { resource, namespace, name, subresource: None });
        Some(Arc::clone(self.backend()).call(call).await)
    }

    pub(crate) fn history(&self) -> &History {
        &self.0.history
    }

    pub(crate) fn limits(&self) -> &Arc<RunLimits> {
        &self.0.limits
    }

    pub(crate) fn injector(&self) -> &Arc<Injector> {
        &self.0.injector
    }

    pub(crate) fn controllers(&self) -> &Controllers {
        &self.0.controllers
    }
}

impl fmt::Debug for World {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("World").field("namespace", &self.0.namespace).finish_non_exhaustive()
    }
}
