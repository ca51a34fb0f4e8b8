//! Repeats a run over many seeds, and reduces a failure to its shortest story.
//!
//! Runs share nothing, so they spread over threads. The failure that is reported is always the
//! first in the order of the search, however the threads raced.

mod finding;
mod save;
mod search;
mod shrink;
mod story;
mod summary;

use std::sync::OnceLock;

use serde_json::Value;

pub use self::{
    finding::Finding,
    save::save,
    search::{Exploration, Search, Shard, ShardError},
    shrink::minimize,
    story::Story,
    summary::Summary,
};
use crate::{Failure, FailureKind, Report, Setup, ending, faults::Faults};

/// What differs between the runs of one test.
#[derive(Clone, Debug)]
pub struct Trial {
    /// The seed.
    pub seed: u64,
    /// The faults.
    pub faults: Faults,
    /// Whether the report should have the history and the logs.
    pub keep_history: bool,
}

impl Trial {
    /// A trial that keeps no history.
    pub fn new(seed: u64, faults: Faults) -> Self {
        Self { seed, faults, keep_history: false }
    }

    /// `setup`, with what this trial decides.
    pub fn set_up(&self, setup: &Setup) -> Setup {
        let Self { seed, faults, keep_history } = self.clone();
        Setup { seed, faults, keep_history, ..setup.clone() }
    }
}

/// A test that can be run again and again.
pub struct Explorer<'a> {
    run: &'a (dyn Fn(&Trial) -> Report<()> + Sync),
    first_seed: u64,
    /// How the first seed ends without faults. Most seeds end so too, which saves each a run.
    usual_ending: OnceLock<Result<Option<Value>, Failure>>,
}

impl<'a> Explorer<'a> {
    /// `run` runs the test once. `first_seed` is where searches start.
    pub fn new(run: &'a (dyn Fn(&Trial) -> Report<()> + Sync), first_seed: u64) -> Self {
        Self { run, first_seed, usual_ending: OnceLock::new() }
    }

    /// Runs one trial, and compares its ending with that without faults if the test asks for it.
    pub fn judge(&self, trial: &Trial) -> Report<()> {
        let mut report = (self.run)(trial);
        self.compare_ending(trial.seed, &mut report);
        report
    }

    /// Fails the report of a run with `seed` if it should end as without faults, and does not.
    pub fn compare_ending(&self, seed: u64, report: &mut Report<()>) {
        // A pod or a node that dies may rightly change how things end.
        let is_comparable = !report.strikes.is_empty()
            && !report.strikes.iter().any(|strike| strike.fault.fault_kind().strikes_the_cluster());
        if let Some(ending) = report.ending.as_ref().filter(|_| is_comparable) {
            report.outcome = self.differences(seed, ending).and_then(|lines| {
                if lines.is_empty() {
                    return Ok(());
                }
                let lines = lines.join("\n");
                let message = format!("the run does not end as it does without faults:\n{lines}");
                Err(Failure { kind: FailureKind::DifferentEnding, message, at: report.elapsed })
            });
        }
    }

    fn differences(&self, seed: u64, ending: &Value) -> Result<Vec<String>, Failure> {
        let usual = self.usual_ending.get_or_init(|| self.ending_without_faults(self.first_seed));
        let expected = match usual {
            Ok(Some(usual)) if usual == ending => return Ok(Vec::new()),
            _ if seed == self.first_seed => usual.clone()?,
            _ => self.ending_without_faults(seed)?,
        };
        Ok(expected.map(|expected| ending::differences(&expected, ending)).unwrap_or_default())
    }

    fn ending_without_faults(&self, seed: u64) -> Result<Option<Value>, Failure> {
        let report = (self.run)(&Trial::new(seed, Faults::none()));
        report.outcome.map(|()| report.ending)
    }
}
