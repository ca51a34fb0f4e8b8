//! The handle to everything in a run.

use std::{
    collections::BTreeMap,
    fmt,
    ops::ControlFlow,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{Arc, OnceLock},
    time::Duration,
};

use kube::Client;
use parking_lot::Mutex;
use podsim_apiserver::{ApiServer, Change, ChangeKind, Config, ResourceId, Seed};
use podsim_cluster::{Cluster, ClusterConfig};
use podsim_kube::Clock;
use serde_json::json;

use crate::{
    Connection, Failure, FailureKind, Pace, Report, Setup, State,
    checks::Sightings,
    connection::Upstream,
    controllers::Controllers,
    ending::{Ending, Summarize},
    faults::{self, FaultKind, Injector, RecentWrites},
    history::History,
    referee::Referee,
};

/// A running API server and cluster, with the controllers under test and their faults.
#[derive(Clone)]
pub struct World(Arc<Shared>);

struct Shared {
    namespace: String,
    server: ApiServer,
    cluster: Cluster,
    history: History,
    referee: Arc<Referee>,
    injector: Injector,
    faults_may_miss: bool,
    pace: Pace,
    recent_writes: Mutex<RecentWrites>,
    controllers: Controllers,
    upstream: OnceLock<Upstream>,
    ending: Mutex<Option<Summarize>>,
    sightings: Sightings,
    warnings: Mutex<Vec<String>>,
}

impl World {
    /// Starts a world on the current runtime, which may run on wall-clock time.
    ///
    /// [`run`](crate::run) does this, and more: it catches panics and bounds time. Whoever calls
    /// this instead waits for [`failed`](Self::failed) and ends with [`finish`](Self::finish).
    pub fn start(setup: &Setup, clock: Clock) -> Result<Self, Failure> {
        Self::with_referee(setup, clock, Arc::new(Referee::new(&setup.budget)))
    }

    pub(crate) fn with_referee(
        setup: &Setup,
        clock: Clock,
        referee: Arc<Referee>,
    ) -> Result<Self, Failure> {
        let seed = Seed(setup.seed);
        let server = ApiServer::new(Config {
            clock: clock.clone(),
            seed,
            bare: false,
            version: Default::default(),
        });
        create_namespace(&server, &setup.namespace)?;
        let config = ClusterConfig {
            seed,
            nodes: setup.nodes.clone(),
            behaviors: setup.behaviors.clone(),
            disabled: setup.disabled.clone(),
        };
        let world = Self(Arc::new(Shared {
            namespace: setup.namespace.clone(),
            cluster: Cluster::start(server.clone(), config),
            history: History::new(server.clone(), &setup.namespace),
            server,
            referee,
            injector: Injector::new(seed, &setup.faults, clock),
            faults_may_miss: setup.faults_may_miss,
            pace: setup.pace,
            recent_writes: Mutex::default(),
            controllers: Controllers::default(),
            upstream: OnceLock::new(),
            ending: Mutex::default(),
            sightings: Sightings::default(),
            warnings: Mutex::default(),
        }));
        if setup.faults.may_bring(FaultKind::StaleRead) {
            let observed = world.clone();
            world.observe(move |change| observed.recent_writes().lock().record(change));
        }
        if [FaultKind::KillPod, FaultKind::KillNode].iter().any(|k| setup.faults.may_bring(*k)) {
            faults::kill_pods_and_nodes(&world);
        }
        Ok(world)
    }

    /// A client that meets no faults, takes no time and does not retry.
    pub fn client(&self) -> Client {
        Client::new(self.connection(), self.namespace())
    }

    /// The service behind [`client`](Self::client).
    pub fn connection(&self) -> Connection {
        Connection::of_the_test(self.clone())
    }

    /// The API server.
    pub fn server(&self) -> &ApiServer {
        &self.0.server
    }

    /// Everything else in the cluster.
    pub fn cluster(&self) -> &Cluster {
        &self.0.cluster
    }

    /// The run's clock.
    pub fn clock(&self) -> &Clock {
        self.0.server.clock()
    }

    /// The clients' default namespace.
    pub fn namespace(&self) -> &str {
        &self.0.namespace
    }

    /// Shows `observer` all that exists, as additions, and from then on every write.
    pub fn observe(&self, mut observer: impl FnMut(&Change) + Send + 'static) {
        self.history().observe(|state| {
            let mut objects: Vec<_> = state.objects().cloned().collect();
            objects.sort_by_key(|object| object.meta.resource_version);
            let (kind, at) = (ChangeKind::Added, self.clock().now());
            for object in objects {
                observer(&Change { kind, at, object, previous: None, writer: "".into() });
            }
            Some(Box::new(move |change, _| {
                observer(change);
                ControlFlow::Continue(())
            }))
        });
    }

    /// Has the cluster do all that is due now, and shows the observers every write so far.
    pub fn catch_up(&self) {
        self.cluster().flush();
        self.history().catch_up();
    }

    /// Reads the present state. `read` must not call back into the world.
    pub fn with_state<T>(&self, read: impl FnOnce(&State) -> T) -> T {
        self.cluster().flush();
        self.history().with_state(read)
    }

    /// What the run has met so far and does not model.
    pub fn warnings(&self) -> Vec<String> {
        [self.cluster().warnings(), self.0.warnings.lock().clone()].concat()
    }

    /// Adds to the report's warnings.
    pub fn warn(&self, message: String) {
        self.0.warnings.lock().push(message);
    }

    /// A failure that happens now.
    pub fn failure(&self, kind: FailureKind, message: impl Into<String>) -> Failure {
        Failure { kind, message: message.into(), at: self.clock().elapsed() }
    }

    /// Fails the run, unless it has failed already.
    pub fn fail(&self, failure: Failure) {
        self.referee().fail(failure);
    }

    /// Waits until the run fails. Only one task may wait for it.
    pub async fn failed(&self) -> Failure {
        tokio::select! {
            biased;
            failure = self.referee().failed() => failure,
            overrun = self.cluster().halted() => self.failure(FailureKind::Loop, overrun.to_string()),
        }
    }

    /// Ends the run with the last checks, and reports on it.
    pub fn finish<T>(&self, outcome: Result<T, Failure>) -> Report<T> {
        if outcome.is_ok() {
            self.cluster().flush();
        }
        // An observer that panics must not cost the run its report.
        if let Err(failure) = self.catching(|| self.history().catch_up()) {
            self.fail(failure);
        }
        let outcome = match self.referee().failure().or_else(|| self.broken_invariant()) {
            Some(failure) => Err(failure),
            None => outcome,
        };
        let concluded = outcome.and_then(|value| {
            let ending = self.summarize()?;
            self.last_objection().map_or(Ok((value, ending)), Err)
        });
        let (outcome, ending) = match concluded {
            Ok((value, ending)) => (Ok(value), ending),
            Err(failure) => (Err(self.explain(failure)), None),
        };
        let report = Report {
            start: self.clock().epoch(),
            elapsed: self.clock().elapsed(),
            requests: self.referee().requests(),
            strikes: self.injector().strikes(),
            possible_faults: self.injector().possible(),
            lives: self.controllers().lives.lock().clone(),
            outgoing_writes: self.controllers().outgoing_writes.lock().clone(),
            warnings: self.warnings(),
            idle: self.idle(),
            unmatched_behaviors: self.cluster().unmatched_behaviors(),
            ending,
            ..Report::of(outcome)
        };
        self.history().close();
        self.controllers().clear();
        self.ending().lock().take();
        report
    }

    fn summarize(&self) -> Result<Option<Ending>, Failure> {
        let summarize = self.ending().lock().take();
        let summary =
            self.catching(|| summarize.map(|summarize| self.history().with_state(summarize)))?;
        let ending = |summary| Ending { summary, pace: self.0.pace };
        summary.transpose().map(|summary| summary.map(ending)).map_err(|error| {
            self.failure(FailureKind::Setup, format!("the ending's summary is not JSON: {error}"))
        })
    }

    fn catching<T>(&self, act: impl FnOnce() -> T) -> Result<T, Failure> {
        catch_unwind(AssertUnwindSafe(act)).map_err(|_| {
            let unknown = || self.failure(FailureKind::Panic(String::new()), "a check panicked");
            self.referee().failure().unwrap_or_else(unknown)
        })
    }

    fn broken_invariant(&self) -> Option<Failure> {
        if let Some(overrun) = self.cluster().overrun() {
            return Some(self.failure(FailureKind::Loop, overrun.to_string()));
        }
        let violation = self.cluster().violations().into_iter().next()?;
        let name = violation.invariant.name();
        Some(Failure {
            kind: FailureKind::Invariant(name.to_owned()),
            message: format!("the built-in invariant `{name}` was broken: {}", violation.message),
            at: violation.at.duration_since(self.clock().epoch()).unsigned_abs(),
        })
    }

    fn last_objection(&self) -> Option<Failure> {
        if let Some(kind) = self.history().unserved_kind_that_was_read() {
            let message = format!(
                "the test read `{kind}`, which the cluster never had, so it could not have failed\n\
                 note: apply its CustomResourceDefinition, and check the type's group and plural"
            );
            return Some(self.failure(FailureKind::NothingChecked, message));
        }
        // A drawn fault may have taken the run another way.
        let may_miss =
            self.0.faults_may_miss || self.injector().strikes().iter().any(|it| it.drawn);
        let (what, cause) = self.unstruck_faults().next().filter(|_| !may_miss)?;
        Some(self.failure(FailureKind::UnstruckFault, format!("{what}: {cause}")))
    }

    fn unstruck_faults(&self) -> impl Iterator<Item = (String, String)> {
        self.injector().unstruck().into_iter().map(|(fault, matches)| {
            let cause = match matches {
                0 => "nothing matched it".to_owned(),
                1 => "it matched once".to_owned(),
                _ => format!("it matched {matches} times"),
            };
            (format!("the fault {fault} never struck"), cause)
        })
    }

    fn idle(&self) -> BTreeMap<String, String> {
        let controllers = self.unconnected_names().into_iter().map(|name| {
            (format!("controller {name} was not tested"), "it never made a request".to_owned())
        });
        controllers.chain(self.unstruck_faults()).chain(self.sightings().idle_checks()).collect()
    }

    /// Adds what may be the cause of a failure.
    fn explain(&self, mut failure: Failure) -> Failure {
        let mut notes = Vec::new();
        if failure.message.contains("InferConfig") || failure.message.contains("infer config") {
            notes.push(
                "`Client::try_default()` looks for a real cluster; use the client that podsim \
                 hands to the controller"
                    .to_owned(),
            );
        }
        notes.extend(self.referee().refusals());
        if matches!(failure.kind, FailureKind::Step(_) | FailureKind::Test | FailureKind::Deadlock)
        {
            notes.extend(self.hanging_reconcile(Duration::from_secs(30)));
            notes.extend(self.controllers().idlers(self.clock().elapsed()));
        }
        notes.retain(|note| *note != failure.message);
        failure.message.extend(notes.iter().flat_map(|note| ["\nnote: ", note]));
        failure
    }

    pub(crate) fn history(&self) -> &History {
        &self.0.history
    }

    pub(crate) fn sightings(&self) -> &Sightings {
        &self.0.sightings
    }

    pub(crate) fn referee(&self) -> &Referee {
        &self.0.referee
    }

    pub(crate) fn injector(&self) -> &Injector {
        &self.0.injector
    }

    pub(crate) fn recent_writes(&self) -> &Mutex<RecentWrites> {
        &self.0.recent_writes
    }

    pub(crate) fn controllers(&self) -> &Controllers {
        &self.0.controllers
    }

    pub(crate) fn upstream(&self) -> &OnceLock<Upstream> {
        &self.0.upstream
    }

    pub(crate) fn ending(&self) -> &Mutex<Option<Summarize>> {
        &self.0.ending
    }
}

impl fmt::Debug for World {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("World").field("namespace", &self.0.namespace).finish_non_exhaustive()
    }
}

fn create_namespace(server: &ApiServer, name: &str) -> Result<(), Failure> {
    if server.get(&ResourceId::NAMESPACES, "", name).is_some() {
        return Ok(());
    }
    let namespace = json!({"metadata": {"name": name}});
    let created = server.writer("podsim").create(&ResourceId::NAMESPACES, "", namespace);
    created.map(drop).map_err(|error| Failure {
        kind: FailureKind::Setup,
        message: format!("could not create the run's namespace: {error}"),
        at: Duration::ZERO,
    })
}
