//! Shows how each scenario went.

use podsim_kube::{duration, printable, shell_word};
use podsim_scenario::{Loaded, Outcome};

use crate::terminal::{self, BAD, GOOD};

/// Prints a line for the scenario, then its warnings, its timeline and its failure.
pub fn show(loaded: &Loaded, outcome: &Outcome) {
    let elapsed = duration::format(std::time::Duration::from_secs(outcome.elapsed.as_secs()));
    heading(loaded, outcome.failure.is_none(), &format!(" ({elapsed})"));
    crate::check::show(&outcome.warnings);
    if let Some(timeline) = &outcome.timeline {
        terminal::print(timeline);
    }
    if let Some(failure) = &outcome.failure {
        terminal::print(failure.styled());
        how_to_replay(loaded, outcome.seed);
    }
}

/// Prints the scenario's line, with `remark` after its path.
pub fn heading(loaded: &Loaded, passed: bool, remark: &str) {
    let (style, word) = if passed { (GOOD, "ok  ") } else { (BAD, "FAIL") };
    let description = loaded.scenario.description.trim_end();
    let line = format!("{}{remark}: {description}", loaded.path.display()).replace('\n', " ");
    terminal::print(format_args!("{style}{word}{style:#} {}", printable(&line)));
}

/// Prints the command that makes one run again.
pub fn how_to_replay(loaded: &Loaded, seed: u64) {
    let path = shell_word(&loaded.path.to_string_lossy());
    let path = printable(&path);
    terminal::print(format_args!("replay: podsim run {path} --seed {seed} --timeline\n"));
}
