//! Plays a scenario, or a few steps, in a world that others use too.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use podsim_sim::World;

use crate::read::parse_steps;
use crate::run::Runner;
use crate::under_test::start_controllers;
use crate::{Budget, Failure, FailureKind, Invariant, Journal, Registry, Scenario, Settles};

const WATCH: Duration = Duration::from_mins(30);

/// Starts a scenario's controllers, takes its steps, and checks its invariants until `stop` ends.
///
/// `ready` is called before the first step that takes time. Warnings go to the world.
pub async fn play_in(
    world: &World,
    scenario: &Scenario,
    registry: &Registry,
    ready: impl FnOnce(),
    stop: impl Future<Output = ()>,
) -> Result<(), Failure> {
    // Clients may write as much as they like, for as long as they like.
    let scenario = &mut scenario.clone();
    scenario.budget = Budget { time: Duration::MAX, writes: u64::MAX };
    for invariant in &scenario.invariants {
        let verb = match invariant {
            Invariant::Settles(Settles::Eventually | Settles::Within(_)) => "settles",
            Invariant::EndsAsWithoutFaults => "endsAsWithoutFaults",
            _ => continue,
        };
        world.warn(format!("the invariant `{verb}` is checked only by `podsim run`"));
    }
    let mut runner = Runner::new(scenario, registry, world, journal(world)).await;
    start_controllers(scenario, registry, world, &runner.sink())?;
    let first_wait = scenario.steps.iter().position(|step| step.action.time_allowed().is_some());
    let first_wait = first_wait.unwrap_or(scenario.steps.len());
    runner.take(0..first_wait).await?;
    ready();
    let until_it_fails = async {
        runner.take(first_wait..scenario.steps.len()).await?;
        loop {
            runner.take_warnings().iter().for_each(|warning| world.warn(warning.line()));
            runner.linger(WATCH).await?;
        }
    };
    tokio::select! {
        biased;
        failed = until_it_fails => return failed,
        failure = world.failed() => return Err(failure),
        () = stop => {}
    }
    runner.finish().await?;
    warn(world, &mut runner);
    Ok(())
}

/// Reads a list of steps and takes them.
pub async fn take_steps(world: &World, text: &str) -> Result<(), Failure> {
    let loaded = parse_steps(text, world.backend().kinds(), world.controller_names())
        .map_err(|mistakes| world.failure(FailureKind::Setup, mistakes.to_string()))?;
    loaded.warnings.iter().for_each(|warning| world.warn(warning.line()));
    let mut scenario = loaded.scenario;
    scenario.cluster.namespace = world.namespace().to_owned();
    scenario.outlast_faults = true;
    let registry = Registry::default();
    let runner = Runner::new(&scenario, &registry, world, journal(world)).await;
    let mut runner = runner.counting_from(world.clock().epoch()).joining_late();
    runner.play().await?;
    runner.finish().await?;
    warn(world, &mut runner);
    Ok(())
}

fn journal(world: &World) -> Arc<Mutex<Journal>> {
    Arc::new(Mutex::new(Journal::new(world.clock().epoch(), world.namespace(), None, false)))
}

fn warn(world: &World, runner: &mut Runner<'_>) {
    let warnings = runner.take_warnings().into_iter().chain(runner.idle_checks());
    warnings.for_each(|warning| world.warn(warning.line()));
}
