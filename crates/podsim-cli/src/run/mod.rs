//! `podsim run`: replays scenarios in memory.

mod explore;
mod json;
mod junit;
pub mod outputs;
mod page;
mod parallel;
mod program;
pub mod results;

use std::ffi::OsString;
use std::io::{BufWriter, Write};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use podsim_scenario::{Loaded, Options, Registry, simulate};
use podsim_sim::Report;
use podsim_sim::explore::Shard;

use self::{outputs::Output, program::Program};
use crate::outcome::{self, Outcome};
use crate::terminal::{self, Format};
use crate::{check, serve};

const EXAMPLES: &str = "\
Examples:
  podsim run scenarios/
  podsim run crash-loop.yaml --timeline
  podsim run rollout.yaml --seeds 100 --html rollout.html
  podsim run backup.yaml --crash-at-every-write --speed 20 -- python3 operator.py";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    input: check::Paths,
    /// The seed, in place of each scenario's own
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Run each scenario on N seeds, from the first on and on all cores, and shrink a failure
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u64).range(1..))]
    seeds: u64,
    /// Run only the I-th of N equal parts of those seeds, counting from 1
    #[arg(long, value_name = "I/N", default_value = "1/1", hide_default_value = true)]
    shard: Shard,
    /// Also run the first seed with a crash before, and with one after, each write in turn
    #[arg(long)]
    crash_at_every_write: bool,
    /// Write a line of JSON for each write to the store (one scenario, one seed)
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
    /// Write the results as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Write a page that shows each run, with a lane for each controller and object
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Show what happened in each scenario
    #[arg(long)]
    timeline: bool,
    /// How to print the results
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,
    /// With a COMMAND: how many times faster than the wall clock the cluster's time passes
    #[arg(long, value_name = "X", requires = "command", value_parser = serve::read_speed)]
    speed: Option<f64>,
    /// The code under test, which is started with KUBECONFIG set; the run is then on wall-clock time
    #[arg(last = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

impl Args {
    fn asks_for_many_runs(&self) -> bool {
        self.seeds > 1 || self.shard != Shard::default() || self.crash_at_every_write
    }
}

/// A scenario, with what it takes to run it.
struct Job {
    loaded: Loaded,
    registry: Registry,
    /// What a command that replays it has to end with.
    replay_ending: String,
}

/// How a scenario went, for the files that report on it.
struct Ran {
    path: String,
    description: String,
    seed: u64,
    took: Duration,
    failure: Option<String>,
    report: Report<()>,
    timeline: Option<String>,
    /// None of its runs fell to this shard.
    skipped: bool,
}

impl Job {
    fn ran(&self, seed: u64, took: Duration, failure: Option<String>, report: Report<()>) -> Ran {
        let (path, description) =
            (self.loaded.path.display().to_string(), self.loaded.scenario.description.clone());
        Ran { path, description, seed, took, failure, report, timeline: None, skipped: false }
    }
}

pub fn run(args: Args) -> outcome::Result {
    let Some(jobs) = plan(&args)? else { return Ok(Outcome::WrongInput) };
    if args.trace.is_some() && (jobs.len() > 1 || args.asks_for_many_runs()) {
        return Err("a trace is of one run: give one scenario and one seed with --trace".into());
    }
    let trace = Output::open("trace", args.trace.as_deref())?;
    let junit = Output::open("JUnit report", args.junit.as_deref())?;
    let html = Output::open("page", args.html.as_deref())?;

    let trace = Mutex::new(
        trace.map(|trace| Box::new(BufWriter::new(trace.file)) as Box<dyn Write + Send>),
    );
    let (mut runs, mut traced) = (Vec::new(), Ok(()));
    // A search has the cores to itself.
    let is_search = |job: &Job| {
        let draws = job.loaded.scenario.faults.drawn().next().is_some();
        args.trace.is_none() && (draws || args.asks_for_many_runs())
    };
    for batch in jobs.chunk_by(|one, next| !is_search(one) && !is_search(next)) {
        if let [job] = batch
            && is_search(job)
        {
            runs.push(explore::run(job, &args));
            continue;
        }
        let once = |job: &Job| {
            let started = Instant::now();
            let options = Options {
                seed: args.seed,
                trace: trace.lock().take(),
                timeline: args.timeline,
                history: html.is_some(),
            };
            (
                simulate(&Arc::new(job.loaded.scenario.clone()), &job.registry, options),
                started.elapsed(),
            )
        };
        parallel::in_order(batch, once, |job, (outcome, took)| {
            match args.output {
                Format::Text => results::show(job, &outcome),
                Format::Json => check::show(&outcome.warnings),
            }
            let timeline = outcome.timeline.as_ref().map(ToString::to_string);
            let failure = outcome
                .failure
                .map(|failure| format!("{failure}\n{}", results::replay(job, outcome.seed)));
            runs.push(Ran { timeline, ..job.ran(outcome.seed, took, failure, outcome.report) });
            traced = outcome.trace;
        });
    }
    let failed = runs.iter().filter(|ran| ran.failure.is_some()).count();
    let skipped = runs.iter().filter(|ran| ran.skipped).count();
    let passed = runs.len() - failed - skipped;
    let outcome = match args.output {
        Format::Text => results::summary(passed, failed, skipped),
        Format::Json => {
            terminal::print_json(&json::render(&runs, passed, failed, skipped))?;
            if failed == 0 { Outcome::Held } else { Outcome::Failed }
        }
    };
    traced.map_err(|cause| format!("cannot write the trace: {cause}"))?;
    junit.map_or(Ok(()), |output| output.fill(junit::render(&runs)))?;
    runs.retain(|ran| !ran.skipped);
    html.map_or(Ok(()), |output| output.fill(page::render(&runs)))?;
    Ok(outcome)
}

/// Reads the scenarios; none if any has a mistake, which is then shown.
fn plan(args: &Args) -> outcome::Result<Option<Vec<Job>>> {
    let program = (!args.command.is_empty())
        .then(|| Program::new(&args.command, args.speed.unwrap_or(1.0)))
        .transpose()?;
    let registry = crate::registry();
    let reading = program
        .as_ref()
        .map_or_else(|| registry.clone(), |_| Program::for_reading(registry.clone()));
    let found = check::read(&args.input.paths, &reading);
    if !found.mistakes.is_empty() {
        return Ok(None);
    }
    let job = |loaded| match &program {
        Some(program) => Ok(Job {
            registry: program.for_running(&registry, &loaded)?,
            replay_ending: program.arguments(),
            loaded,
        }),
        None => Ok(Job { registry: registry.clone(), replay_ending: String::new(), loaded }),
    };
    found.scenarios.into_iter().map(job).collect::<outcome::Result<_>>().map(Some)
}
