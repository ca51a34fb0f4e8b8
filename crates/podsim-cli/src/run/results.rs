//! Shows how each scenario went.

use podsim_kube::{duration, printable};
use podsim_scenario::{Loaded, Outcome};

use crate::terminal::{self, BAD, GOOD};

/// Prints a line for the scenario, then its warnings, its timeline and its failure.
pub fn show(loaded: &Loaded, outcome: &Outcome) {
    let path = loaded.path.to_string_lossy();
    let (style, word) = if outcome.failure.is_some() { (BAD, "FAIL") } else { (GOOD, "ok  ") };
    let elapsed = duration::format(std::time::Duration::from_secs(outcome.elapsed.as_secs()));
    let line = format!("{path} ({elapsed}): {}", loaded.scenario.description.trim_end())
        .replace('\n', " ");
    terminal::print(format_args!("{style}{word}{style:#} {}", printable(&line)));
    crate::check::show(&outcome.warnings);
    if let Some(timeline) = &outcome.timeline {
        terminal::print(timeline);
    }
    if let Some(failure) = &outcome.failure {
        terminal::print(failure.styled());
        terminal::print(format_args!(
            "replay: podsim run {} --seed {} --timeline\n",
            printable(&shell_word(&path)),
            outcome.seed
        ));
    }
}

/// `text` as one word for a POSIX shell.
fn shell_word(text: &str) -> String {
    if text.chars().all(|c| c.is_alphanumeric() || "-_./".contains(c)) {
        return text.to_owned();
    }
    format!("'{}'", text.replace('\'', r"'\''"))
}
