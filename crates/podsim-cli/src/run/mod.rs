//! `podsim run`: replays scenarios in memory.

mod explore;
mod json;
mod junit;
mod parallel;
mod program;
mod ran;
mod reports;
pub mod results;

use std::io::{BufWriter, Write};
use std::num::NonZero;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;
use podsim_scenario::{Diagnostic, Loaded, Options, Registry, simulate};
use podsim_sim::LevelFilter;
use podsim_sim::explore::{Environment, Search, Shard};

use self::ran::{Ran, Verdict};
use self::reports::Reports;
use crate::outcome::{self, Outcome};
use crate::output::Output;
use crate::terminal::{self, Format};
use crate::{check, signal};

const EXAMPLES: &str = "\
Examples:
  podsim run scenarios/
  podsim run crash-loop.yaml --timeline
  podsim run rollout.yaml --seeds 100 --html rollout.html
  podsim run backup.yaml --crash-at-every-write -- python3 operator.py";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    input: check::Paths,
    /// The first seed, in place of each scenario's own
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Run each scenario on N seeds, from the first on and on all cores, and shrink a failure
    /// [default: PODSIM_SEEDS or 100 if it draws faults, and else 1]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    seeds: Option<u64>,
    /// Run only the I-th of N equal parts of those seeds, counting from 1
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
    /// Also run the first seed with a crash before, and with one after, each write in turn
    #[arg(long)]
    crash_at_every_write: bool,
    /// Go on after a failure, and show the first run of each different failure, up to ten
    #[arg(long)]
    keep_going: bool,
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
    /// The log lines that a failure shows: off, error, warn, info or debug
    /// [default: PODSIM_LOG or info]
    #[arg(long, value_name = "LEVEL")]
    log: Option<LevelFilter>,
    /// How to print the results
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,
    #[command(flatten)]
    program: program::Args,
}

/// A scenario, with what it takes to run it.
struct Job {
    loaded: Loaded,
    registry: Registry,
    /// None if it is run once, as it stands.
    search: Option<Search>,
    /// What a command that replays it has to end with.
    replay_ending: String,
}

pub fn run(args: Args) -> outcome::Result {
    let reports = Arc::new(Mutex::new(Reports::open(&args)?));
    let interrupted = Arc::clone(&reports);
    signal::before_exit(move || {
        // The lock is kept, so that a run which loses its program is not taken for a failure.
        let reports = interrupted.lock();
        podsim_process::end_all();
        if let Err(error) = reports.conclude() {
            Outcome::report(&*error);
        }
        std::mem::forget(reports);
    })?;
    let played = plan(&args, &reports).and_then(|jobs| play(&jobs, &args, &reports));
    let mut reports = reports.lock();
    if let Err(error) = &played {
        let unfinished = reports.runs.iter_mut().filter(|ran| ran.verdict == Verdict::Unfinished);
        unfinished.for_each(|ran| ran.verdict = Verdict::Invalid(error.to_string()));
    }
    let outcome = reports.conclude();
    // A signal must not write them a second time.
    std::mem::forget(reports);
    played.and(outcome)
}

/// Reads the scenarios. If any has a mistake, that is shown and there is nothing to run.
fn plan(args: &Args, reports: &Mutex<Reports>) -> outcome::Result<Vec<Job>> {
    let environment = Environment::read()?;
    let mut registry = args.program.add_to(crate::registry())?;
    registry.setup.log_level = args.log.or(environment.log).unwrap_or(registry.setup.log_level);
    let found = check::read(&args.input.paths, &registry);

    let mut reports = reports.lock();
    let invalid = found
        .mistakes
        .iter()
        .map(|(path, it)| Ran::not_at_all(path, Verdict::Invalid(it.to_string())));
    reports.runs = found.scenarios.iter().map(Ran::not_yet).chain(invalid).collect();
    reports.warnings = found.warnings.iter().map(Diagnostic::line).collect();
    if !found.mistakes.is_empty() {
        return Ok(Vec::new());
    }
    let job = |mut loaded: Loaded| {
        // As in a Rust test, the environment steers only what is a search anyway.
        let is_steered = loaded.scenario.draws_faults() && args.trace.is_none();
        let environment = Some(&environment).filter(|_| is_steered);
        loaded.scenario.seed =
            args.seed.or(environment.and_then(|it| it.seed)).unwrap_or(loaded.scenario.seed);
        if let names @ [_, _, ..] = &registry.under_test_in(&loaded.scenario)[..] {
            let (path, names) = (loaded.path.display(), names.join(", "));
            let message = format!(
                "{path}: there is one command, for the controllers {names}; list only one of them"
            );
            return Err(message.into());
        }
        let (registry, replay_ending) = (registry.clone(), args.program.replay_ending());
        Ok(Job { search: search(args, environment), registry, replay_ending, loaded })
    };
    let jobs: Vec<_> = found.scenarios.into_iter().map(job).collect::<outcome::Result<_>>()?;
    if args.trace.is_some() && (jobs.len() > 1 || jobs.iter().any(|job| job.search.is_some())) {
        return Err("a trace is of one run: give one scenario and one seed with --trace".into());
    }
    Ok(jobs)
}

/// `environment` is given for a scenario that is searched by default.
fn search(args: &Args, environment: Option<&Environment>) -> Option<Search> {
    let usual = environment.map(|it| it.seeds.map_or(Search::DEFAULT_SEEDS, NonZero::get));
    let seeds = args.seeds.or(usual).unwrap_or(1);
    let shard = args
        .shard
        .or(environment.and_then(|it| it.shard).filter(|_| seeds > 1))
        .unwrap_or_default();
    let crash_at_every_write = args.crash_at_every_write;
    let keep_going = args.keep_going || environment.is_some_and(|it| it.keep_going);
    (environment.is_some() || seeds > 1 || shard != Shard::default() || crash_at_every_write)
        .then(|| Search { seeds, shard, crash_at_every_write, keep_going, ..Search::default() })
}

fn play(jobs: &[Job], args: &Args, reports: &Mutex<Reports>) -> outcome::Result<()> {
    let draft = reports.lock().trace.as_ref().map(Output::draft).transpose()?.map(Arc::new);
    let (mut done, mut traced) = (0, None);
    let mut record = |ran| {
        reports.lock().runs[done] = ran;
        done += 1;
    };
    // A search has the cores to itself.
    for batch in jobs.chunk_by(|one, next| one.search.is_none() && next.search.is_none()) {
        if let [job @ Job { search: Some(search), .. }] = batch {
            record(explore::run(job, search, args));
            continue;
        }
        let once = |job: &Job| {
            let started = Instant::now();
            let trace =
                draft.clone().map(|it| Box::new(BufWriter::new(it)) as Box<dyn Write + Send>);
            let options = Options {
                seed: None,
                trace,
                timeline: args.timeline,
                history: args.html.is_some(),
                as_if_live: false,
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
            let mut ran = Ran::not_yet(&job.loaded);
            ran.warnings.extend(outcome.warnings.iter().map(Diagnostic::line));
            let verdict = Verdict::of(outcome.failure.as_ref().map(|failure| {
                (
                    &failure.kind,
                    format!("{}\n{}", failure.report(), results::replay(job, outcome.seed)),
                )
            }));
            let timeline = outcome.timeline.map(|it| it.to_string());
            record(Ran {
                verdict,
                took,
                summary: outcome.summary,
                report: outcome.report,
                timeline,
                ..ran
            });
            traced = Some(outcome.trace);
        });
    }
    let mut reports = reports.lock();
    if !jobs.is_empty() && reports.runs.iter().all(|ran| ran.verdict == Verdict::Skipped) {
        let warning = "nothing was run: there are more shards than runs";
        terminal::warning(warning);
        reports.warnings.push(warning.to_owned());
    }
    if let Some(((trace, draft), traced)) = reports.trace.as_ref().zip(draft).zip(traced) {
        traced.map_err(|cause| trace.failed(cause))?;
        trace.publish(&draft)?;
    }
    Ok(())
}
