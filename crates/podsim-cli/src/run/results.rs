//! Shows how each scenario went.

use podsim_kube::{duration, printable, shell_word};
use podsim_scenario::{FailureKind, Loaded, Outcome};

use super::Job;
use crate::terminal::{self, BAD, GOOD, NOTABLE};

/// Prints a line for the scenario, then its warnings, its timeline and its failure.
pub(super) fn show(job: &Job, outcome: &Outcome) {
    let elapsed = duration::format(std::time::Duration::from_secs(outcome.elapsed.as_secs()));
    heading_of(&job.loaded, outcome.failure.as_ref().map(|it| &it.kind), &format!(" ({elapsed})"));
    for cause in outcome.summary.may_not_repeat() {
        terminal::print(format_args!("     the seed may not repeat: {cause}"));
    }
    crate::check::show(&outcome.warnings);
    if let Some(timeline) = &outcome.timeline {
        terminal::print(timeline);
    }
    if let Some(failure) = &outcome.failure {
        terminal::print(failure.styled());
        terminal::print(replay(job, outcome.seed));
    }
}

/// Prints the scenario's line, with `remark` after its path.
pub fn heading(loaded: &Loaded, passed: bool, remark: &str) {
    marked(if passed { (GOOD, "ok  ") } else { (BAD, "FAIL") }, loaded, remark);
}

/// As [`heading`]. A program that could not be run has not failed.
pub(super) fn heading_of(loaded: &Loaded, failure: Option<&FailureKind>, remark: &str) {
    match failure {
        Some(FailureKind::CannotRun) => marked((NOTABLE, "stop"), loaded, remark),
        _ => heading(loaded, failure.is_none(), remark),
    }
}

fn marked((style, word): (anstyle::Style, &str), loaded: &Loaded, remark: &str) {
    let description = loaded.scenario.description.trim_end();
    let line = format!("{}{remark}: {description}", loaded.path.display()).replace('\n', " ");
    terminal::print(format_args!("{style}{word}{style:#} {}", printable(&line)));
}

/// Prints the line of a scenario that was not run.
pub fn skipped(loaded: &Loaded, reason: &str) {
    let line = format!("{}: {reason}", loaded.path.display());
    terminal::print(format_args!("{NOTABLE}skip{NOTABLE:#} {}", printable(&line)));
}

/// Prints the last line.
pub fn summary(passed: usize, failed: usize, skipped: usize) {
    let ending = if skipped == 0 { String::new() } else { format!(", {skipped} skipped") };
    terminal::print(format_args!("{passed} passed, {failed} failed{ending}"));
}

/// The line with the command that makes one run again.
pub(super) fn replay(job: &Job, seed: u64) -> String {
    let path = shell_word(&job.loaded.path.to_string_lossy()).to_string();
    let seeds = if job.loaded.scenario.draws_faults() { " --seeds 1" } else { "" };
    let line =
        format!("replay: podsim run {path} --seed {seed}{seeds} --timeline{}", job.replay_ending);
    format!("{}\n", printable(&line))
}
