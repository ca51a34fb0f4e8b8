//! Plays one scenario on a real cluster, on a thread of its own.
//!
//! The run has a [`World`] as in the simulator, with its faults, crashes and budgets, around the
//! real cluster as its backend.

use std::io::{self, Write};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use podsim_apiserver::ResourceId;
use podsim_kube::{Clock, duration};
use podsim_scenario::{
    Action, Diagnostic, Failure, FailureKind, Journal, Registry, Runner, Scenario,
    start_controllers,
};
use podsim_sim::{Io, Pace, Setup, World};
use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;

use crate::backend::RealCluster;
use crate::calendar;
use crate::cluster::Cluster;
use crate::feed::Feed;
use crate::history::History;
use crate::proxy::{ClusterProxy, PodRewriter, RunScope};
use crate::requirements::Requirements;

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
    pub requirements: Arc<Requirements>,
    pub cluster: Arc<Cluster>,
    pub scope: RunScope,
    pub pods: PodRewriter,
    pub trace: Option<Box<dyn Write + Send>>,
    pub stop: CancellationToken,
    /// The runtime that speaks to Docker.
    pub home: Handle,
}

pub struct Played {
    pub verdict: Result<History, Failure>,
    pub warnings: Vec<Diagnostic>,
    pub elapsed: Duration,
    pub trace: io::Result<()>,
}

/// What the scenario's thread leaves behind, however it ends.
#[derive(Default)]
struct Notes {
    journal: Option<Arc<Mutex<Journal>>>,
    warnings: Vec<Diagnostic>,
}

impl Play {
    /// Blocks until the scenario is over.
    pub fn run(self) -> Played {
        let setup = Setup {
            seed: self.scenario.seed,
            namespace: self.scenario.cluster.namespace.clone(),
            faults: self.scenario.faults.clone(),
            faults_may_miss: self.scenario.faults_may_miss,
            io: Io::Network,
            pace: Pace::Wall { speed: 1.0 },
            ..Setup::default()
        };
        let notes = Arc::new(Mutex::new(Notes::default()));
        let inside = Arc::clone(&notes);
        let Self { scenario, registry, requirements, cluster, scope, pods, trace, stop, home } =
            self;
        let follows_the_clock = requirements.kinds.contains_key(&ResourceId::CRON_JOBS);
        let has_controllers = !scenario.controllers.is_empty();
        let connect = move |_: &Setup, clock: &Clock| {
            let upstream = cluster.new_client().map_err(|it| Failure::of_setup(it.to_string()))?;
            let proxy =
                Arc::new(ClusterProxy { upstream, scope, pods, custom_kinds: Mutex::default() });
            let feed = Arc::new(Feed::new(Arc::clone(&proxy), requirements, clock.clone()));
            let (clock, last_write) = (clock.clone(), Mutex::default());
            Ok(Arc::new(RealCluster {
                proxy,
                feed,
                cluster,
                clock,
                has_controllers,
                home,
                last_write,
            }))
        };
        let report = podsim_sim::run(setup, connect, async move |world, real: Arc<RealCluster>| {
            let played = stop.run_until_cancelled(async {
                let start = prepare(&world, &real, follows_the_clock).await?;
                let mut scenario = with_leeway(&scenario);
                calendar::begin_at(start, &mut scenario);
                let journal = Journal::new(start, &scenario.cluster.namespace, trace, false);
                play(&scenario, &registry, &world, &real, journal, &inside).await?;
                let end = world.clock().now();
                world.clock().sleep(AFTERMATH).await;
                Ok(History::condense(&real.feed.writes(), &scenario.cluster.namespace, start, end))
            });
            played.await.unwrap_or_else(|| Err(world.failure(FailureKind::Setup, "interrupted")))
        });
        let Notes { journal, warnings } = std::mem::take(&mut *notes.lock());
        let verdict = report.outcome.map_err(|mut failure| {
            failure.evidence.extend(journal.iter().filter_map(|it| it.lock().last_changes()));
            failure
        });
        let trace = journal.map_or(Ok(()), |journal| journal.lock().close_trace());
        Played { verdict, warnings, elapsed: report.elapsed, trace }
    }
}

/// Waits until the scenario can start, and returns that moment.
async fn prepare(
    world: &World,
    real: &RealCluster,
    follows_the_clock: bool,
) -> Result<k8s_openapi::jiff::Timestamp, Failure> {
    real.feed.open().await.map_err(|error| world.failure(FailureKind::Setup, error.to_string()))?;
    world.await_due_work().await;
    if follows_the_clock {
        // As a simulated run does, it starts on the minute.
        let past = world.clock().now().as_millisecond().rem_euclid(60_000).unsigned_abs();
        world.clock().sleep(Duration::from_millis(60_000 - past)).await;
    }
    Ok(world.clock().now())
}

async fn play(
    scenario: &Scenario,
    registry: &Registry,
    world: &World,
    real: &RealCluster,
    journal: Journal,
    notes: &Mutex<Notes>,
) -> Result<(), Failure> {
    let journal = Arc::clone(notes.lock().journal.insert(Arc::new(Mutex::new(journal))));
    let mut runner = Runner::new(scenario, registry, world, journal).await.ignoring_exit_codes();
    start_controllers(scenario, registry, world, &runner.sink())?;
    let verdict = async {
        runner.play().await?;
        if let Some(settling) = scenario.settling() {
            settle(world, real, &mut runner, settling.within()).await?;
        }
        runner.finish().await
    }
    .await;
    notes.lock().warnings = runner.take_warnings();
    verdict?;
    notes.lock().warnings.extend(runner.idle_checks());
    Ok(())
}

/// Stops the faults, and waits until the controllers have stopped writing.
async fn settle(
    world: &World,
    real: &RealCluster,
    runner: &mut Runner<'_>,
    within: Duration,
) -> Result<(), Failure> {
    let (_calm, since) = (world.calm(), world.clock().now());
    loop {
        real.last_write.lock().take();
        runner.linger(REST).await?;
        let Some(at) = *real.last_write.lock() else { return Ok(()) };
        if at.duration_since(since).unsigned_abs() > within.saturating_add(EXTRA_WAIT) {
            let message = format!("the run did not settle within {}", duration::format(within));
            return Err(world.failure(FailureKind::Unsettled, message));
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
