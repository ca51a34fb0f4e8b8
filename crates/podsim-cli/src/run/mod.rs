//! `podsim run`: replays scenarios in memory.

mod explore;
mod parallel;
mod results;

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use podsim_scenario::{Loaded, Options, Registry, simulate};
use podsim_sim::explore::Shard;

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
    /// Run each scenario on N seeds, from the first on and on all cores, and shrink a failure
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u64).range(1..))]
    seeds: u64,
    /// Run only the I-th of N equal parts of those seeds, counting from 1
    #[arg(long, value_name = "I/N", default_value = "1/1", hide_default_value = true)]
    shard: Shard,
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
    // A search has the cores to itself.
    let is_search = |loaded: &Loaded| {
        let draws = loaded.scenario.faults.drawn().next().is_some();
        args.trace.is_none() && (draws || args.seeds > 1 || args.shard != Shard::default())
    };
    for batch in found.scenarios.chunk_by(|one, next| !is_search(one) && !is_search(next)) {
        if let [loaded] = batch
            && is_search(loaded)
        {
            failed += usize::from(!explore::run(loaded, &registry, &args));
            continue;
        }
        let once = |loaded: &Loaded| {
            let trace = trace.lock().ok().and_then(|mut trace| trace.take());
            let options = Options { seed: args.seed, trace, timeline: args.timeline };
            simulate(&Arc::new(loaded.scenario.clone()), &registry, options)
        };
        parallel::in_order(batch, once, |loaded, outcome| {
            results::show(loaded, &outcome);
            failed += usize::from(outcome.failure.is_some());
            traced = outcome.trace;
        });
    }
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
