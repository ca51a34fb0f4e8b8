//! Plays a scenario on the simulator.

use std::io::{self, Write};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use podsim_sim::explore::{Explorer, Trial};
use podsim_sim::{EPOCH, Report, Setup, World};

use crate::read::parse_steps;
use crate::run::{Runner, Target};
use crate::under_test::{Simulated, start_controllers};
use crate::{
    Action, Diagnostic, Failure, FailureKind, Invariant, Journal, Origin, Registry, Scenario, Step,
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
}

/// What a run came to.
#[derive(Debug)]
#[non_exhaustive]
pub struct Outcome {
    /// The seed that it ran with.
    pub seed: u64,
    /// Why it failed, if it did.
    pub failure: Option<Failure>,
    /// What the server and the cluster warned of, and the behaviors that matched nothing.
    pub warnings: Vec<Diagnostic>,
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
    let journal = Journal::new(EPOCH, &scenario.namespace, options.trace, options.timeline);
    let mut trial = Trial::new(seed, scenario.faults.clone());
    trial.keep_history = options.history;
    let mut played = play(scenario, registry, &trial, journal);
    let run = |trial: &Trial| run_trial(scenario, registry, trial);
    Explorer::new(&run, seed).compare_ending(seed, &mut played.report);

    let Played { report, failure, mut warnings, journal } = played;
    let mut failure = failure.or_else(|| report.outcome.clone().err().map(Failure::from));
    warnings.extend(
        report.warnings.iter().map(|message| Diagnostic::warning(Origin::default(), message)),
    );
    let unmatched =
        report.unmatched_behaviors.iter().filter_map(|index| scenario.behaviors.get(*index));
    warnings.extend(unmatched.map(|behavior| {
        Diagnostic::warning(behavior.origin.clone(), "this behavior matched no container")
    }));
    let mut journal = journal.lock();
    if let Some(failure) = &mut failure {
        failure.sections.extend(journal.last_changes());
    }
    Outcome {
        seed,
        failure,
        warnings,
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
    let journal = Journal::new(EPOCH, &scenario.namespace, None, false);
    let Played { mut report, warnings, .. } = play(scenario, registry, trial, journal);
    report.warnings.extend(warnings.into_iter().map(|warning| warning.message));
    report
}

struct Played {
    report: Report<()>,
    /// The report's failure with its places and evidence, if the runner found it.
    failure: Option<Failure>,
    warnings: Vec<Diagnostic>,
    journal: Arc<Mutex<Journal>>,
}

fn play(scenario: &Arc<Scenario>, registry: &Registry, trial: &Trial, journal: Journal) -> Played {
    let journal = Arc::new(Mutex::new(journal));
    let found = Arc::new(Mutex::new((None, Vec::new())));
    let shared = (Arc::clone(scenario), registry.clone(), Arc::clone(&journal), Arc::clone(&found));
    let report = podsim_sim::try_run(setup(scenario, registry, trial), |world| async move {
        let (scenario, registry, journal, found) = shared;
        journal.lock().begin(world.clock().epoch());
        let target = Simulated { world, outlasts_faults: scenario.outlasts_faults() };
        let runner = Runner::new(&scenario, &registry, &target, journal).await;
        let mut runner = runner.counting_from(target.world.clock().epoch());
        start_controllers(&scenario, &registry, &target.world, &runner.sink())?;
        let verdict = play_to_the_end(&scenario, &target.world, &mut runner).await;
        let plain = verdict.as_ref().map(drop).map_err(|failure| failure.to_plain());
        *found.lock() = (verdict.err().map(|failure| *failure), runner.take_warnings());
        plain
    });
    let (failure, warnings): (Option<Failure>, _) = std::mem::take(&mut *found.lock());
    let failure = failure.zip(report.outcome.as_ref().err());
    let failure = failure.and_then(|(failure, reported)| failure.with_notes_of(reported));
    Played { report, failure, warnings, journal }
}

async fn play_to_the_end(
    scenario: &Scenario,
    world: &World,
    runner: &mut Runner<'_, Simulated>,
) -> Result<(), Box<Failure>> {
    if scenario.invariants.iter().any(|placed| placed.value == Invariant::EndsAsWithoutFaults) {
        world.ends_as_without_faults();
    }
    runner.play().await?;
    let settled = match scenario.settling_time() {
        Some(within) => world.settle(within).await,
        None => Ok(()),
    };
    // An invariant that broke in the meantime broke first.
    runner.finish().await?;
    settled.map_err(|mut failure| {
        if failure.kind == FailureKind::Unsettled {
            failure.message += "\nnote: if it is meant to go on writing, add `settles: never`";
        }
        Box::new(failure.into())
    })
}

fn setup(scenario: &Scenario, registry: &Registry, trial: &Trial) -> Setup {
    let mut setup = trial.set_up(&registry.base_setup());
    scenario.describe_cluster(&mut setup);
    setup.faults_may_miss = scenario.faults_may_miss;
    // The runner's budget ends first, since it can name the step.
    setup.budget.time = setup.budget.time.saturating_add(scenario.budget.time);
    if setup.io == podsim_sim::Io::None && !scenario.controllers.is_empty() {
        setup.io = podsim_sim::Io::NoConnections;
    }
    setup
}

/// Starts a scenario's controllers and takes its steps, in a world that goes on afterwards.
///
/// `ready` is called before the first step that takes time.
pub async fn play_in(
    world: &World,
    scenario: &Scenario,
    registry: &Registry,
    ready: impl FnOnce(),
) -> Result<(), Box<Failure>> {
    let target = Simulated { world: world.clone(), outlasts_faults: scenario.outlasts_faults() };
    let journal = Journal::new(world.clock().epoch(), &scenario.namespace, None, false);
    let mut runner = Runner::new(scenario, registry, &target, Arc::new(Mutex::new(journal))).await;
    start_controllers(scenario, registry, world, &runner.sink()).map_err(Failure::from)?;
    let takes_time = |step: &Step| {
        matches!(
            step.action,
            Action::Wait(_) | Action::WaitUntil(_) | Action::Expect(_) | Action::Drain { .. }
        )
    };
    let (at_once, later) = scenario
        .steps
        .split_at(scenario.steps.iter().position(takes_time).unwrap_or(scenario.steps.len()));
    runner.take(at_once).await?;
    ready();
    runner.take(later).await?;
    let verdict = runner.finish().await;
    runner.take_warnings().into_iter().for_each(|warning| world.warn(warning.message));
    verdict
}

/// Reads a list of steps and takes them, in a world that is already running.
pub async fn take_steps(world: &World, text: &str) -> Result<(), podsim_sim::Failure> {
    let target = Simulated { world: world.clone(), outlasts_faults: true };
    let loaded = parse_steps(text, target.kinds().await, world.controller_names())
        .map_err(|mistakes| world.failure(FailureKind::Setup, mistakes.to_string()))?;
    let scenario = Scenario { namespace: world.namespace().to_owned(), ..loaded.scenario };
    let journal = Arc::new(Mutex::new(Journal::new(EPOCH, &scenario.namespace, None, false)));
    let registry = Registry::default();
    let mut runner = Runner::new(&scenario, &registry, &target, journal).await.counting_from(EPOCH);
    let verdict = runner.play().await;
    for warning in loaded.warnings.into_iter().chain(runner.take_warnings()) {
        world.warn(warning.message);
    }
    verdict.map_err(|failure| failure.to_plain())
}
