//! The scenario format, through its public functions.
#![allow(clippy::unwrap_used)]

mod applying;
mod empty_passes;
mod failures;
mod folders;
mod mistakes;
mod secrecy;
mod world;
mod writing;

use std::path::Path;
use std::sync::Arc;

use podsim_scenario::{Loaded, Mistakes, Options, Outcome, Registry};

fn read(text: &str) -> Result<Loaded, Mistakes> {
    podsim_scenario::parse(Path::new("story.yaml"), text, &Registry::default())
}

fn run(text: &str) -> Outcome {
    let scenario = read(text).unwrap_or_else(|mistakes| panic!("{mistakes}")).scenario;
    podsim_scenario::simulate(&Arc::new(scenario), &Registry::default(), Options::default())
}
