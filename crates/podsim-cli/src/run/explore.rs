//! Runs one scenario over many seeds, and shows what that came to.

use std::io;
use std::sync::Arc;
use std::time::Instant;

use indicatif::{ProgressBar, ProgressStyle};
use podsim_kube::{printable, shell_word};
use podsim_scenario::{Explored, Loaded, Options, Shrunk, explore, simulate};
use podsim_sim::Report;
use podsim_sim::explore::{Search, save};

use super::{Args, Job, Ran, Verdict, results};
use crate::terminal::{self, Format};

pub fn run(job: &Job, search: &Search, args: &Args) -> Ran {
    let (Job { loaded, registry, .. }, started) = (job, Instant::now());
    let seeds = search.shard.share_of(search.seeds);
    if args.program.is_on_the_wall_clock() && args.seeds.is_none() {
        terminal::eprint(format_args!(
            "note: {seeds} seeds follow on the wall clock; --seeds sets how many"
        ));
    }
    let bar = progress_bar(loaded, seeds);
    let Explored { summary, failed, .. } =
        explore(&loaded.scenario, registry, search, &|| bar.inc(1));
    bar.finish_and_clear();
    let (count, mut others) = (failed.len(), failed.into_iter());
    let failed = others.next();

    let (is_text, mut ran) = (args.output == Format::Text, Ran::not_yet(loaded));
    if summary.seeds() + summary.crash_points() == 0 && failed.is_none() {
        if is_text {
            results::skipped(loaded, "none of its runs falls to this shard");
        }
        return Ran { verdict: Verdict::Skipped, ..ran };
    }
    if is_text {
        results::heading_of(loaded, failed.as_ref().map(|it| &it.finding.failure.kind), "");
        summary.to_string().lines().for_each(|line| terminal::print(format_args!("     {line}")));
    }
    summary.warnings().for_each(terminal::warning);
    ran.warnings.extend(summary.warnings().map(str::to_owned));
    // A search keeps nothing of the runs that pass, so one to show is made anew.
    let shown =
        failed.as_ref().map_or_else(|| Arc::new(loaded.scenario.clone()), |it| it.scenario.clone());
    let options =
        Options { timeline: args.timeline, history: args.html.is_some(), ..Options::default() };
    let again = (args.timeline || args.html.is_some() && failed.is_none())
        .then(|| simulate(&shown, registry, options));
    let timeline = again.as_ref().and_then(|it| it.timeline.as_ref()).map(ToString::to_string);
    let other = |(nth, it)| format!("\nFailure {nth} of {count}:\n{}", describe(job, &it));
    let others: String = (2..).zip(others).map(other).collect();
    let failure = failed.as_ref().map(|shrunk| describe(job, shrunk) + &others);
    if is_text {
        timeline.iter().chain(&failure).for_each(terminal::print);
    }
    let verdict = Verdict::of(failed.as_ref().map(|it| &it.finding.failure.kind).zip(failure));
    let report = failed.map(|shrunk| shrunk.finding.report).or(again.map(|it| it.report));
    let report = report.unwrap_or_else(|| Report::of(Ok(())));
    Ran { verdict, seed: shown.seed, took: started.elapsed(), summary, report, timeline, ..ran }
}

/// It is drawn only on a terminal.
fn progress_bar(loaded: &Loaded, seeds: u64) -> ProgressBar {
    let style = ProgressStyle::with_template("{msg} {wide_bar} {pos}/{len} seeds, {eta} left");
    ProgressBar::new(seeds)
        .with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
        .with_message(printable(&loaded.path.to_string_lossy()).into_owned())
}

/// Tells the failure, and saves its shrunk scenario if that is another than the file's.
fn describe(job: &Job, shrunk: &Shrunk) -> String {
    let (original, finding) = (&job.loaded.scenario, &shrunk.finding);
    let (text, replay) = (format!("{finding}\n"), results::replay(job, finding.seed));
    if !finding.failure.kind.has_a_story() {
        return text;
    }
    if shrunk.is_told_by(original) {
        return text + &replay;
    }
    let name = job.loaded.path.file_stem().unwrap_or_default().to_string_lossy();
    let file = shrunk.saved(Some(&job.registry)).map_err(io::Error::other);
    match file.and_then(|file| Ok((save(&name, &file.text)?, file.needs_its_secrets))) {
        Ok((path, needs_its_secrets)) => {
            let (kept, all) = (shrunk.scenario.steps.len(), original.steps.len());
            let arguments = shell_word(&path.to_string_lossy()) + &job.replay_ending;
            let saved = format!(
                "shrunk to {kept} of {all} steps; replay: podsim run {}\n",
                printable(&arguments)
            );
            let caveat = "That file fails so only if you put back the values of its Secrets.\n";
            text + &saved + if needs_its_secrets { caveat } else { "" }
        }
        Err(cause) => {
            terminal::warning(&format!("cannot save the shrunk scenario: {cause}"));
            text + &replay
        }
    }
}
