//! Seeds a second of a warm pool under faults, beside its requests alone, and on two cores.

mod replay;

use std::num::NonZero;

use podsim_scenario::{Registry, Scenario};
use podsim_sim::explore::Search;

use self::replay::Recorder;
use crate::{
    Result,
    row::{
        Figure::PerSecond,
        Row,
        Target::{Costs, Gains},
        median, time,
    },
    scenario_file,
};

const SEEDS: u32 = 200;
const SAMPLES: usize = 3;

fn explore(scenario: &Scenario, registry: &Registry, threads: usize) -> Result<()> {
    let threads = NonZero::try_from(threads)?;
    let search = Search { seeds: SEEDS.into(), threads, ..Search::default() };
    match podsim_scenario::explore(scenario, registry, &search, &|| {}).failed.pop() {
        Some(failed) => Err(failed.finding.failure.into()),
        None => Ok(()),
    }
}

pub fn compare() -> Result {
    let registry = podsim::registry();
    let scenario = podsim_scenario::load(&scenario_file("pool.yaml"), &registry)?.scenario;
    let recorder = Recorder::default();
    explore(&scenario, &registry.clone().with_controller("recycle", recorder.clone()), 1)?;
    let exchanges = recorder.take()?;

    let rate = |work: &dyn Fn() -> Result<()>| -> Result<_> {
        Ok(PerSecond(f64::from(SEEDS) / median(SAMPLES, || time(work))?.as_secs_f64()))
    };
    let bare = rate(&|| replay::on_a_bare_store(&exchanges))?;
    let one_core = rate(&|| explore(&scenario, &registry, 1))?;
    let two_cores = rate(&|| explore(&scenario, &registry, 2))?;
    let requests = exchanges.len() / SEEDS as usize;
    let work = format!("seeds of a warm pool under faults, {requests} requests each");
    Ok(vec![
        Row::new(&work, one_core, ("those requests on a store of bytes", bare), Costs(3.0)),
        Row::new("the same on two cores", two_cores, ("one core", one_core), Gains(1.8)),
    ])
}
