//! Plays one scenario on a real cluster, on a thread of its own.
//!
//! The controllers under test live in a [`World`] without nodes, which gives them their faults, crashes
//! and budgets as in the simulator, and relays their requests to the real server.

use std::io::{self, Write};
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::core::v1::Pod;
use parking_lot::Mutex;
use podsim_apiserver::{Changes, ResourceId};
use podsim_cluster::behavior::ProbeKind;
use podsim_kube::{Clock, duration};
use podsim_scenario::{
    Action, Diagnostic, Failure, FailureKind, Intervention, Journal, Kind, Process, Registry,
    Runner, Scenario, Simulated, Target, start_controllers,
};
use podsim_sim::{Calm, Io, Pace, Setup, World};
use tokio::runtime::Handle;

use crate::calendar;
use crate::cluster::{Cluster, NodeAct};
use crate::feed::Feed;
use crate::history::History;
use crate::rehearsal::Rehearsal;
use crate::stage::{self, Bounds, Costume, Stage};
use crate::stop::Stop;

/// Added to each `within`: a busy node's latency at a stop and a start, and a back-off's overrun.
const EXTRA_WAIT: Duration = Duration::from_secs(30);
/// A state may be seen this much later than it began, so a `for` is that much shorter, or half as long.
const LATE_SIGHT: Duration = Duration::from_secs(6);
/// The history goes on for this long after the last step, to show all that a simulated one has by then.
const AFTERMATH: Duration = Duration::from_secs(10);
/// Controllers have come to rest once they have written nothing for this long.
const REST: Duration = Duration::from_mins(1);

/// All that a scenario's thread needs.
pub struct Play {
    pub scenario: Arc<Scenario>,
    pub registry: Registry,
    pub rehearsal: Arc<Rehearsal>,
    pub cluster: Arc<Cluster>,
    pub bounds: Bounds,
    pub costume: Costume,
    pub trace: Option<Box<dyn Write + Send>>,
    pub stop: Stop,
    /// The runtime that speaks to Docker.
    pub home: Handle,
}

pub struct Played {
    pub verdict: Result<History, Box<Failure>>,
    pub warnings: Vec<Diagnostic>,
    pub elapsed: Duration,
    pub trace: io::Result<()>,
}

/// What the scenario's thread leaves behind, however it ends.
#[derive(Default)]
struct Notes {
    journal: Option<Arc<Mutex<Journal>>>,
    failure: Option<Failure>,
    warnings: Vec<Diagnostic>,
}

impl Play {
    /// Blocks until the scenario is over.
    pub fn run(self) -> Played {
        let setup = Setup {
            seed: self.scenario.seed,
            namespace: self.scenario.namespace.clone(),
            nodes: Vec::new(),
            faults: self.scenario.faults.clone(),
            faults_may_miss: self.scenario.faults_may_miss,
            io: Io::Network,
            pace: Pace::Wall { speed: 1.0 },
            ..Setup::default()
        };
        let notes = Arc::new(Mutex::new(Notes::default()));
        let inside = Arc::clone(&notes);
        let report = podsim_sim::try_run(setup, async move |world| {
            let stop = self.stop.clone();
            let played = stop.unless_asked(self.perform(&world, &inside)).await;
            played.unwrap_or_else(|| Err(world.failure(FailureKind::Setup, "interrupted")))
        });
        let Notes { journal, failure, warnings } = std::mem::take(&mut *notes.lock());
        let verdict = report.outcome.map_err(|reported| {
            let own = failure.and_then(|failure| failure.with_notes_of(&reported));
            let mut failure = own.unwrap_or_else(|| reported.into());
            failure.sections.extend(journal.iter().filter_map(|it| it.lock().last_changes()));
            Box::new(failure)
        });
        let trace = journal.map_or(Ok(()), |journal| journal.lock().close_trace());
        Played { verdict, warnings, elapsed: report.elapsed, trace }
    }

    async fn perform(
        self,
        world: &World,
        notes: &Mutex<Notes>,
    ) -> Result<History, podsim_sim::Failure> {
        let unready = |cause: String| world.failure(FailureKind::Setup, cause);
        let mut scenario = with_leeway(&self.scenario);
        let follows_the_clock = self.rehearsal.kinds.contains_key(&ResourceId::CRON_JOBS);
        let stage = Arc::new(Stage {
            real: self.cluster.new_client().map_err(|error| unready(error.to_string()))?,
            atlas: world.server().clone(),
            bounds: self.bounds,
            costume: self.costume,
            last_write: Mutex::default(),
        });
        let feed = Feed::open(Arc::clone(&stage), self.rehearsal).await.map_err(unready)?;
        let relay = Arc::clone(&feed);
        world.relay_to(move |request| Arc::clone(&relay).serve_controller(request));
        let simulated = Simulated::new(world.clone(), &scenario);
        let has_controllers = !scenario.controllers.is_empty();
        let target = Live {
            simulated,
            has_controllers,
            stage,
            feed,
            cluster: self.cluster,
            home: self.home,
        };

        target.catch_up().await;
        if follows_the_clock {
            // As a simulated run does, it starts on the minute.
            let now = world.clock().now();
            let past = now.as_millisecond().rem_euclid(60_000).unsigned_abs();
            world.clock().sleep(Duration::from_millis(60_000 - past)).await;
        }
        let start = world.clock().now();
        calendar::begin_at(start, &mut scenario);
        let journal =
            Arc::new(Mutex::new(Journal::new(start, &scenario.namespace, self.trace, false)));
        notes.lock().journal = Some(Arc::clone(&journal));
        let mut runner = Runner::new(&scenario, &self.registry, &target, journal).await;
        start_controllers(&scenario, &self.registry, world, &runner.sink())?;
        let verdict = async {
            runner.play().await?;
            if let Some(settling) = scenario.settling() {
                settle(world, &target.stage, &mut runner, settling.within()).await?;
            }
            runner.finish().await
        }
        .await;
        notes.lock().warnings = runner.take_warnings();
        if let Err(failure) = verdict {
            return Err(notes.lock().failure.insert(*failure).to_plain());
        }
        notes.lock().warnings.extend(runner.idle_checks());
        let end = world.clock().now();
        world.clock().sleep(AFTERMATH).await;
        Ok(History::condense(&target.feed.writes(), &scenario.namespace, start, end))
    }
}

/// Stops the faults, and waits until the controllers have stopped writing.
async fn settle(
    world: &World,
    stage: &Stage,
    runner: &mut Runner<'_, Live>,
    within: Duration,
) -> Result<(), Box<Failure>> {
    let (_calm, since) = (world.calm(), world.clock().now());
    loop {
        stage.last_write.lock().take();
        runner.linger(REST).await?;
        let Some(at) = *stage.last_write.lock() else { return Ok(()) };
        if at.duration_since(since).unsigned_abs() > within.saturating_add(EXTRA_WAIT) {
            let message = format!("the run did not settle within {}", duration::format(within));
            return Err(Box::new(world.failure(FailureKind::Unsettled, message).into()));
        }
    }
}

/// The simulator's timings are exact, and scenarios lean on that. A real cluster's are not.
fn with_leeway(scenario: &Scenario) -> Scenario {
    let mut scenario = scenario.clone();
    for step in &mut scenario.steps {
        if let Action::Expect(expect) = &mut step.action {
            let cut = LATE_SIGHT.min(expect.lasting / 2);
            expect.lasting -= cut;
            expect.within = expect.within.saturating_add(EXTRA_WAIT);
        }
    }
    scenario
}

struct Live {
    /// It has the controllers under test.
    simulated: Simulated,
    has_controllers: bool,
    stage: Arc<Stage>,
    feed: Arc<Feed>,
    cluster: Arc<Cluster>,
    home: Handle,
}

impl Live {
    async fn on_node(&self, node: &str, act: NodeAct) -> Result<(), String> {
        if !self.stage.bounds.owns_nodes {
            return Err("a live run changes only the nodes that it made".to_owned());
        }
        let (cluster, node) = (Arc::clone(&self.cluster), node.to_owned());
        let done = self.home.spawn(async move { cluster.act_on(&node, act).await });
        done.await.map_err(|error| error.to_string())?.map_err(|error| error.to_string())
    }

    /// Has the script in a container do something.
    async fn tell(&self, process: Process<'_>, verb: &str) -> Result<(), String> {
        let pods =
            kube::Api::<Pod>::namespaced(self.stage.real.clone(), &self.stage.bounds.namespace);
        let container = process.container.map(str::to_owned);
        let params = kube::api::AttachParams { container, ..Default::default() };
        let failed = |cause: &dyn std::fmt::Display| {
            format!("pod/{} must exist and the container must be running: {cause}", process.pod)
        };
        let mut exec = pods
            .exec(process.pod, stage::command(verb), &params)
            .await
            .map_err(|it| failed(&it))?;
        match futures::future::OptionFuture::from(exec.take_status()).await.flatten() {
            // A container that is killed takes the command with it.
            Some(status) if status.reason.as_deref() == Some("InternalError") => {
                Err(failed(&status.message.unwrap_or_default()))
            }
            _ => Ok(()),
        }
    }
}

impl Target for Live {
    fn client(&self) -> kube::Client {
        let feed = Arc::clone(&self.feed);
        self.stage.client(move |request| Arc::clone(&feed).serve_step(request, Self::WRITER))
    }

    fn clock(&self) -> &Clock {
        self.simulated.clock()
    }

    fn subscribe(&self) -> Changes {
        self.feed.subscribe()
    }

    async fn kinds(&self) -> Vec<Kind> {
        self.simulated.kinds().await
    }

    async fn catch_up(&self) {
        // A pause in a row of steps would let the controllers under test in.
        if !(self.has_controllers && self.feed.is_amid_steps()) {
            self.feed.await_lull().await;
        }
    }

    fn calm(&self) -> Option<Calm> {
        self.simulated.calm()
    }

    async fn intervene(&self, intervention: Intervention<'_>) -> Result<(), String> {
        match intervention {
            Intervention::StopNode(node) => self.on_node(node, NodeAct::Stop).await,
            Intervention::StartNode(node) => self.on_node(node, NodeAct::Start).await,
            Intervention::AddNode(node) => self.on_node(&node.name, NodeAct::Add).await,
            Intervention::RemoveNode(node) => self.on_node(node, NodeAct::Remove).await,
            Intervention::Kill(process) => self.tell(process, "kill").await,
            Intervention::SetProbe { process, probe, passing } => {
                let probe = match probe {
                    ProbeKind::Startup => "startup",
                    ProbeKind::Readiness => "readiness",
                    ProbeKind::Liveness => "liveness",
                };
                self.tell(process, &format!("{}-{probe}", if passing { "pass" } else { "fail" }))
                    .await
            }
            on_a_controller => self.simulated.intervene(on_a_controller).await,
        }
    }
}
