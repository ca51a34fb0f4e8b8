//! Scenarios on one core, beside the time that they stand for.

use std::{fs, path::Path, sync::Arc, time::Duration};

use podsim_scenario::{Options, Scenario, simulate};
use serde_json::Value;

use crate::{
    Result,
    row::{
        Figure::Time,
        Row,
        Target::{Costs, Gains},
        median, time,
    },
    scenario_file,
};

const SAMPLES: usize = 15;

fn read(path: &Path, more_steps: &str) -> Result<Arc<Scenario>> {
    let text = fs::read_to_string(path)? + more_steps;
    Ok(Arc::new(podsim_scenario::parse(path, &text, &podsim::registry())?.scenario))
}

fn play(scenarios: &[Arc<Scenario>]) -> Result<Duration> {
    let registry = podsim::registry();
    let play = |scenario| match simulate(scenario, &registry, Options::default()).failure {
        Some(failure) => Err(failure.to_string().into()),
        None => Ok(()),
    };
    median(SAMPLES, || time(|| scenarios.iter().try_for_each(play)))
}

/// The stories that were recorded on a real node.
pub fn recorded() -> Result {
    let (mut scenarios, mut real) = (Vec::new(), Duration::ZERO);
    for entry in fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../recordings/pods"))? {
        let folder = entry?.path();
        let run: Value = serde_json::from_slice(&fs::read(folder.join("run.json"))?)?;
        real += Duration::try_from_secs_f64(run["seconds"].as_f64().ok_or("no `seconds`")?)?;
        scenarios.push(read(&folder.join("scenario.yaml"), "")?);
    }
    let work = format!("the {} recorded stories", scenarios.len());
    let beside = ("on a real node", Time(real));
    Ok(vec![Row::new(&work, Time(play(&scenarios)?), beside, Gains(20_000.0))])
}

pub fn idle() -> Result {
    let idle_for =
        |time| play(&[read(&scenario_file("probed.yaml"), &format!("  - wait: {time}"))?]);
    let (hour, week) = (idle_for("1h")?, idle_for("168h")?);
    let work = "a week of 100 probed, healthy pods";
    Ok(vec![Row::new(work, Time(week), ("an hour", Time(hour)), Costs(2.0))])
}
