//! Plays a scenario on the simulator.

use std::io::{self, Write};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use podsim_sim::explore::{Explorer, Summary, Trial};
use podsim_sim::{EPOCH, Report, Setup, World};
use podsim_story::{ControllerSpec, PodSettings};
use serde::Deserialize;

use crate::run::Runner;
use crate::under_test::start_controllers;
use crate::{
    Diagnostic, Failure, FailureKind, Invariant, Journal, Origin, Registry, Scenario, Simulated,
    Timeline,
};

/// How to run a scenario, and what to keep of the run.
#[derive(Default)]
pub struct Options {
    /// The seed, in place of the scenario's own.
    pub seed: Option<u64>,
    /// Where to write a line of JSON for each write to the store.
    pub trace: Option<Box<dyn Write + Send>>,
    /// Whether to keep the [`Timeline`].
    pub timeline: bool,
    /// Whether the report keeps every write, and the controllers' logs.
    pub history: bool,
    /// Whether faults are drawn as on a real cluster, where no earlier run shows their sites.
    pub as_if_live: bool,
}

/// What a run came to.
#[derive(Debug)]
#[non_exhaustive]
pub struct Outcome {
    /// The seed that it ran with.
    pub seed: u64,
    /// Why it failed, if it did.
    pub failure: Option<Failure>,
    /// What the server and the cluster warned of, and all that had nothing to do.
    pub warnings: Vec<Diagnostic>,
    /// The run as a search of one seed.
    pub summary: Summary,
    /// The virtual time that passed.
    pub elapsed: Duration,
    /// What happened, if that was asked for.
    pub timeline: Option<Timeline>,
    /// Whether the whole trace was written.
    pub trace: io::Result<()>,
    /// The faults that struck, and the history if that was asked for.
    pub report: Report<()>,
}

/// Runs a scenario in memory, on a thread of its own.
pub fn simulate(scenario: &Arc<Scenario>, registry: &Registry, options: Options) -> Outcome {
    let seed = options.seed.unwrap_or(scenario.seed);
    let journal = Journal::new(EPOCH, &scenario.cluster.namespace, options.trace, options.timeline);
    let run = |trial: &Trial| run_trial(scenario, registry, trial);
    let explorer = Explorer::new(&run, seed);
    let mut trial = match options.as_if_live {
        true => Trial::new(seed, scenario.faults.clone()),
        false => explorer.aimed(seed, &scenario.faults),
    };
    trial.keep_history = options.history;
    let mut played = play(scenario, registry, &trial, journal);
    explorer.compare_ending(seed, &mut played.report);

    let Played { mut report, found: Found { mut warnings, idle }, journal } = played;
    warnings.extend(idle.into_iter().chain(unmatched_behaviors(scenario, &mut report)));
    let (summary, verdict) = Summary::of_one_run(&scenario.faults, &report);
    report.outcome = report.outcome.and(verdict);
    warnings.extend(summary.warnings().map(|it| Diagnostic::warning(Origin::default(), it)));
    let mut failure = report.outcome.clone().err();
    let mut journal = journal.lock();
    if let Some(failure) = &mut failure {
        failure.evidence.extend(journal.last_changes().into_iter().chain(report.last_output()));
    }
    Outcome {
        seed,
        failure,
        warnings,
        summary,
        elapsed: report.elapsed,
        timeline: journal.take_timeline(),
        trace: journal.close_trace(),
        report,
    }
}

/// Runs a scenario with the trial's seed and faults in place of its own.
pub(crate) fn run_trial(
    scenario: &Arc<Scenario>,
    registry: &Registry,
    trial: &Trial,
) -> Report<()> {
    let journal = Journal::new(EPOCH, &scenario.cluster.namespace, None, false);
    let Played { mut report, found: Found { warnings, idle }, .. } =
        play(scenario, registry, trial, journal);
    report.warnings.extend(warnings.iter().map(Diagnostic::line));
    let idle = idle.into_iter().chain(unmatched_behaviors(scenario, &mut report));
    report.idle.extend(idle.map(|it| (it.headline(), it.help.unwrap_or_default())));
    report
}

/// Takes them out of the report, which does not know their places.
fn unmatched_behaviors(scenario: &Scenario, report: &mut Report<()>) -> Vec<Diagnostic> {
    let unmatched = std::mem::take(&mut report.unmatched_behaviors).into_iter();
    unmatched
        .map(|it| {
            Diagnostic::warning(scenario.places.behavior(it.behavior), it.describe("this behavior"))
        })
        .collect()
}

struct Played {
    report: Report<()>,
    found: Found,
    journal: Arc<Mutex<Journal>>,
}

/// What the runner warns of, with places.
#[derive(Default)]
struct Found {
    warnings: Vec<Diagnostic>,
    idle: Vec<Diagnostic>,
}

fn play(scenario: &Arc<Scenario>, registry: &Registry, trial: &Trial, journal: Journal) -> Played {
    let journal = Arc::new(Mutex::new(journal));
    let found = Arc::new(Mutex::new(Found::default()));
    let shared = (Arc::clone(scenario), registry.clone(), Arc::clone(&journal), Arc::clone(&found));
    let report = Simulated::run(setup(scenario, registry, trial), |world| async move {
        let (scenario, registry, journal, found) = shared;
        journal.lock().begin(world.clock().epoch());
        let runner = Runner::new(&scenario, &registry, &world, journal).await;
        let mut runner = runner.counting_from(world.clock().epoch());
        start_controllers(&scenario, &registry, &world, &runner.sink())?;
        let verdict = play_to_the_end(&scenario, &world, &mut runner).await;
        let idle = if verdict.is_ok() { runner.idle_checks() } else { Vec::new() };
        *found.lock() = Found { warnings: runner.take_warnings(), idle };
        verdict
    });
    let found = std::mem::take(&mut *found.lock());
    Played { report, found, journal }
}

async fn play_to_the_end(
    scenario: &Scenario,
    world: &World,
    runner: &mut Runner<'_>,
) -> Result<(), Failure> {
    if scenario.invariants.contains(&Invariant::EndsAsWithoutFaults) {
        world.ends_as_without_faults();
    }
    runner.play().await?;
    world.await_first_work().await?;
    let settled = match scenario.settling() {
        Some(settling) => world.settle(settling).await,
        None => Ok(()),
    };
    world.backend().hurry();
    // An invariant that broke in the meantime broke first.
    runner.finish().await?;
    settled.map_err(|failure| match failure.kind {
        FailureKind::Unsettled => {
            failure.note("if it is meant to go on writing, add `settles: never`")
        }
        _ => failure,
    })
}

fn setup(scenario: &Scenario, registry: &Registry, trial: &Trial) -> Setup {
    let mut setup = trial.set_up(&registry.setup);
    scenario.describe_cluster(&mut setup);
    let settings = |listed: &ControllerSpec| PodSettings::deserialize(&listed.settings).ok();
    let under_test =
        scenario.controllers.iter().filter(|it| registry.controller(&it.name).is_none());
    setup.pods.extend(under_test.filter_map(|it| Some((it.name.clone(), settings(it)?))));
    setup.faults_may_miss |= scenario.faults_may_miss;
    // The runner's budget ends first, since it can name the step.
    setup.budget.time = setup.budget.time.saturating_add(scenario.budget.time);
    if setup.io == podsim_sim::Io::None && !scenario.controllers.is_empty() {
        setup.io = podsim_sim::Io::NoConnections;
    }
    setup
}
