//! Runs one scenario over many seeds, and shows what that came to.

use std::io;
use std::sync::Arc;
use std::time::Instant;

use indicatif::{ProgressBar, ProgressStyle};
use podsim_kube::printable;
use podsim_scenario::{Explored, Loaded, Options, Scenario, Shrunk, explore, simulate};
use podsim_sim::Report;
use podsim_sim::explore::{Search, save};

use super::{Args, Job, Ran, results};
use crate::terminal::{self, Format};

pub fn run(job: &Job, args: &Args) -> Ran {
    let (Job { loaded, registry, .. }, started) = (job, Instant::now());
    let mut scenario = loaded.scenario.clone();
    scenario.seed = args.seed.unwrap_or(scenario.seed);
    let Args { seeds, shard, crash_at_every_write, .. } = *args;
    let search = Search { seeds, shard, crash_at_every_write, ..Search::default() };
    let bar = progress_bar(loaded, search.shard.share_of(search.seeds));
    let Explored { summary, failed, .. } = explore(&scenario, registry, &search, &|| bar.inc(1));
    bar.finish_and_clear();

    let is_text = args.output == Format::Text;
    if summary.seeds() == 0 && summary.crash_points() == 0 {
        if is_text {
            results::skipped(loaded, "none of its runs falls to this shard");
        }
        let ran = job.ran(scenario.seed, started.elapsed(), None, Report::of(Ok(())));
        return Ran { skipped: true, ..ran };
    }
    if is_text {
        results::heading(loaded, failed.is_none(), "");
        summary.to_string().lines().for_each(|line| terminal::print(format_args!("     {line}")));
    }
    summary.warnings().for_each(terminal::warning);
    // A search keeps nothing of the runs that pass, so one to show is made anew.
    let shown = failed.as_ref().map_or(Arc::new(scenario), |shrunk| shrunk.scenario.clone());
    let options =
        Options { timeline: args.timeline, history: args.html.is_some(), ..Options::default() };
    let again = (args.timeline || args.html.is_some() && failed.is_none())
        .then(|| simulate(&shown, registry, options));
    let timeline = again.as_ref().and_then(|it| it.timeline.as_ref()).map(ToString::to_string);
    let failure = failed.as_ref().map(|shrunk| describe(job, shrunk));
    if is_text {
        timeline.iter().chain(&failure).for_each(terminal::print);
    }
    let report = failed.map(|shrunk| shrunk.finding.report).or(again.map(|it| it.report));
    let report = report.unwrap_or_else(|| Report::of(Ok(())));
    Ran { timeline, ..job.ran(shown.seed, started.elapsed(), failure, report) }
}

/// It is drawn only on a terminal.
fn progress_bar(loaded: &Loaded, seeds: u64) -> ProgressBar {
    let style = ProgressStyle::with_template("{msg} {wide_bar} {pos}/{len} seeds, {eta} left");
    ProgressBar::new(seeds)
        .with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
        .with_message(printable(&loaded.path.to_string_lossy()).into_owned())
}

/// Tells the failure, and saves its shrunk scenario if that is another than the file's.
fn describe(job: &Job, Shrunk { finding, scenario, .. }: &Shrunk) -> String {
    let original = &job.loaded.scenario;
    let text = format!("{finding}\n");
    if scenario.steps == original.steps && scenario.faults == original.faults {
        return text + &results::replay(job, finding.seed);
    }
    match save_shrunk(&job.loaded, scenario) {
        Ok(path) => {
            let (kept, all) = (scenario.steps.len(), original.steps.len());
            let arguments = format!(
                "{}{}",
                podsim_kube::shell_word(&path.to_string_lossy()),
                job.replay_ending
            );
            format!(
                "{text}shrunk to {kept} of {all} steps; replay: podsim run {}\n",
                printable(&arguments)
            )
        }
        Err(cause) => {
            terminal::warning(&format!("cannot save the shrunk scenario: {cause}"));
            text + &results::replay(job, finding.seed)
        }
    }
}

fn save_shrunk(loaded: &Loaded, scenario: &Scenario) -> io::Result<std::path::PathBuf> {
    let name = loaded.path.file_stem().unwrap_or_default().to_string_lossy();
    save(&name, &scenario.to_yaml().map_err(io::Error::other)?)
}
