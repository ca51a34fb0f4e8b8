//! Shows how each scenario went on a real cluster, and counts.

use std::time::Duration;

use podsim_kube::{duration, printable};
use podsim_live::{History, Verdict};
use podsim_scenario::{Loaded, Registry};

use crate::outcome::Outcome;
use crate::run::results::{heading, skipped, summary};
use crate::{check, terminal};

pub struct Results<'a> {
    pub registry: &'a Registry,
    compares: bool,
    passed: usize,
    failed: usize,
    skipped: usize,
}

impl<'a> Results<'a> {
    pub fn new(registry: &'a Registry, compares: bool) -> Self {
        Self { registry, compares, passed: 0, failed: 0, skipped: 0 }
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
                self.failed += 1;
                heading(loaded, false, &remark);
                terminal::print(format_args!("{}\n", failure.styled()));
            }
        }
        check::show(&warnings);
        result.ok()
    }

    /// A scenario whose own checks held. It still fails if the simulator is to agree and does not.
    pub fn passed(&mut self, loaded: &Loaded, real: &History, remark: &str) {
        let differences = match self.compares {
            true => real.differences_from(&History::simulated(&loaded.scenario, self.registry)),
            false => Vec::new(),
        };
        heading(loaded, differences.is_empty(), remark);
        *if differences.is_empty() { &mut self.passed } else { &mut self.failed } += 1;
        for difference in differences {
            terminal::print(printable(&difference.to_string()));
        }
    }

    pub fn skipped(&mut self, loaded: &Loaded, reason: &str) {
        self.skipped += 1;
        skipped(loaded, reason);
    }

    pub fn conclude(self) -> Outcome {
        summary(self.passed, self.failed, self.skipped)
    }
}
