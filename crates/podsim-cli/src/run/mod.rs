//! `podsim run`: replays scenarios in memory.

mod parallel;
mod results;

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use podsim_scenario::{Loaded, Options, Registry, simulate};

use crate::outcome::{self, Outcome};
use crate::{check, terminal};

const EXAMPLES: &str = "\
Examples:
  podsim run scenarios/
  podsim run crash-loop.yaml --timeline
  podsim run rollout.yaml --seeds 100";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    input: check::Args,
    /// The seed, in place of each scenario's own
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Run each scenario on N seeds, from the first on, until one fails
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u64).range(1..))]
    seeds: u64,
    /// Write a line of JSON for each write to the store (one scenario, one seed)
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
    /// Show what happened in each scenario
    #[arg(long)]
    timeline: bool,
}

type Trace = Box<dyn Write + Send>;

pub fn run(args: Args) -> outcome::Result {
    let registry = Registry::default();
    let found = check::read(&args.input.paths, &registry);
    if !found.mistakes.is_empty() {
        return Ok(Outcome::WrongInput);
    }
    if args.trace.is_some() && (found.scenarios.len() > 1 || args.seeds > 1) {
        return Err("a trace is of one run: give one scenario and one seed with --trace".into());
    }
    let trace = Mutex::new(args.trace.as_deref().map(open_trace).transpose()?);
    let (mut failed, mut traced) = (0, Ok(()));
    parallel::in_order(
        &found.scenarios,
        |loaded| {
            replay(loaded, &registry, &args, trace.lock().ok().and_then(|mut trace| trace.take()))
        },
        |loaded, outcome| {
            results::show(loaded, &outcome);
            failed += usize::from(outcome.failure.is_some());
            traced = outcome.trace;
        },
    );
    terminal::print(format_args!("{} passed, {failed} failed", found.scenarios.len() - failed));
    traced.map_err(|cause| format!("cannot write the trace: {cause}"))?;
    Ok(if failed == 0 { Outcome::Held } else { Outcome::Failed })
}

fn open_trace(path: &Path) -> Result<Trace, String> {
    // `--trace a.yaml b.yaml` is a slip that would cost a scenario.
    if path.extension().is_some_and(|ending| ending == "yaml" || ending == "yml") {
        return Err(format!("a trace is JSON lines; it will not be written to {}", path.display()));
    }
    let file = File::create(path)
        .map_err(|cause| format!("cannot write the trace to {}: {cause}", path.display()))?;
    Ok(Box::new(BufWriter::new(file)))
}

/// The first run that fails, or else the last.
fn replay(
    loaded: &Loaded,
    registry: &Registry,
    args: &Args,
    mut trace: Option<Trace>,
) -> podsim_scenario::Outcome {
    let scenario = Arc::new(loaded.scenario.clone());
    let mut seed = args.seed.unwrap_or(scenario.seed);
    let last = seed.saturating_add(args.seeds - 1);
    loop {
        let options = Options { seed: Some(seed), trace: trace.take(), timeline: args.timeline };
        let outcome = simulate(&scenario, registry, options);
        if outcome.failure.is_some() || seed == last {
            return outcome;
        }
        seed += 1;
    }
}
