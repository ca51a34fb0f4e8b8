//! Shows how each scenario went on a real cluster, and counts.

use std::time::Duration;

use podsim_kube::{duration, printable};
use podsim_live::{History, Verdict};
use podsim_scenario::{Diagnostic, Loaded, Registry};
use serde::Serialize;
use serde_json::json;

use crate::outcome::{self, Outcome};
use crate::run::results::{heading, skipped, summary};
use crate::terminal::Format;
use crate::{check, terminal};

pub struct Results<'a> {
    pub registry: &'a Registry,
    compares: bool,
    format: Format,
    entries: Vec<Entry>,
}

#[derive(Serialize)]
struct Entry {
    path: String,
    description: String,
    result: Ending,
    /// Why it was skipped, or why its own checks failed.
    reason: Option<String>,
    differences: Vec<String>,
    warnings: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Ending {
    Passed,
    Failed,
    Skipped,
}

impl Entry {
    fn new(loaded: &Loaded, result: Ending, reason: Option<String>) -> Self {
        let (path, description) =
            (loaded.path.display().to_string(), loaded.scenario.description.clone());
        let warnings = loaded.warnings.iter().map(Diagnostic::line).collect();
        Self { path, description, result, reason, differences: Vec::new(), warnings }
    }
}

impl<'a> Results<'a> {
    pub fn new(registry: &'a Registry, compares: bool, format: Format) -> Self {
        Self { registry, compares, format, entries: Vec::new() }
    }

    /// Returns the history, if the scenario's own checks held.
    pub fn show(&mut self, loaded: &Loaded, verdict: Verdict) -> Option<History> {
        let (result, warnings, elapsed) = match verdict {
            Verdict::Played { result, warnings, elapsed } => (result, warnings, elapsed),
            Verdict::Skipped(reason) => {
                self.skipped(loaded, &reason);
                return None;
            }
        };
        let remark = format!(" ({})", duration::format(Duration::from_secs(elapsed.as_secs())));
        match &result {
            Ok(history) => self.passed(loaded, history, &remark),
            Err(failure) => {
                if let Format::Text = self.format {
                    heading(loaded, false, &remark);
                    terminal::print(format_args!("{}\n", failure.styled()));
                }
                self.entries.push(Entry::new(loaded, Ending::Failed, Some(failure.report())));
            }
        }
        check::show(&warnings);
        if let Some(entry) = self.entries.last_mut() {
            entry.warnings.extend(warnings.iter().map(Diagnostic::line));
        }
        result.ok()
    }

    /// A scenario whose own checks held. It still fails if the simulator is to agree and does not.
    pub fn passed(&mut self, loaded: &Loaded, real: &History, remark: &str) {
        let differences = match self.compares {
            true => real.differences_from_simulator(&loaded.scenario, self.registry),
            false => Vec::new(),
        };
        let differences: Vec<_> = differences.iter().map(ToString::to_string).collect();
        if let Format::Text = self.format {
            heading(loaded, differences.is_empty(), remark);
            differences.iter().for_each(|it| terminal::print(format_args!("  {}", printable(it))));
        }
        let result = if differences.is_empty() { Ending::Passed } else { Ending::Failed };
        self.entries.push(Entry { differences, ..Entry::new(loaded, result, None) });
    }

    pub fn skipped(&mut self, loaded: &Loaded, reason: &str) {
        if let Format::Text = self.format {
            skipped(loaded, reason);
        }
        self.entries.push(Entry::new(loaded, Ending::Skipped, Some(reason.to_owned())));
    }

    /// To skip every scenario is no pass, unless the run `resumes` one that had played them.
    pub fn conclude(self, resumes: bool) -> outcome::Result {
        let [passed, failed, skipped] = [Ending::Passed, Ending::Failed, Ending::Skipped]
            .map(|ending| self.entries.iter().filter(|entry| entry.result == ending).count());
        match self.format {
            Format::Text => summary(passed, failed, skipped),
            Format::Json => terminal::print_json(
                &json!({"passed": passed, "failed": failed, "skipped": skipped, "scenarios": self.entries}),
            )?,
        }
        if passed + failed == 0 && !resumes {
            terminal::error("every scenario was skipped, so nothing was checked");
            return Ok(Outcome::Failed);
        }
        Ok(if failed == 0 { Outcome::Held } else { Outcome::Failed })
    }
}
