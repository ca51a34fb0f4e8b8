//! Repeats a run over many seeds, and reduces a failure to its shortest story.
//!
//! Runs share nothing, so they spread over threads. The failure that is reported is always the
//! first in the order of the search, however the threads raced.

mod endings;
mod environment;
mod finding;
mod log;
mod save;
mod search;
mod shrink;
mod summary;

use std::sync::Arc;

pub(crate) use self::log::last_output;
pub use self::{
    environment::{Environment, VariableError},
    finding::Finding,
    log::FailureLog,
    save::{comment, file_stem, save, write_whole},
    search::{Exploration, FailedRuns, Search, Shard, ShardError},
    shrink::minimize,
    summary::Summary,
};
use crate::{
    Report, Setup,
    faults::{Aim, Fault, Faults},
};

/// What differs between the runs of one test.
#[derive(Clone, Debug)]
pub struct Trial {
    /// The seed.
    pub seed: u64,
    /// The faults.
    pub faults: Faults,
    /// Where the drawn ones strike.
    pub aim: Aim,
    /// Whether a scripted fault need not strike, because the search has added to them or cut them.
    pub faults_may_miss: bool,
    /// Whether the report should have the history and the logs.
    pub keep_history: bool,
    /// As in a [`Setup`].
    pub variant: u32,
}

impl Trial {
    /// A trial that keeps no history.
    pub fn new(seed: u64, faults: Faults) -> Self {
        Self {
            seed,
            faults,
            aim: Aim::Blind,
            faults_may_miss: false,
            keep_history: false,
            variant: 0,
        }
    }

    /// A trial with faults that the search has chosen.
    pub fn derived(seed: u64, faults: impl IntoIterator<Item = Fault>) -> Self {
        Self { faults_may_miss: true, ..Self::new(seed, faults.into_iter().collect()) }
    }

    /// `setup`, with what this trial decides.
    pub fn set_up(&self, setup: &Setup) -> Setup {
        let Self { seed, faults, aim, faults_may_miss, keep_history, variant } = self.clone();
        let faults_may_miss = faults_may_miss || setup.faults_may_miss;
        Setup { seed, faults, aim, faults_may_miss, keep_history, variant, ..setup.clone() }
    }
}

/// A test that can be run again and again.
pub struct Explorer<'a> {
    run: &'a (dyn Fn(&Trial) -> Report<()> + Sync),
    first_seed: u64,
    without_faults: endings::WithoutFaults,
}

impl<'a> Explorer<'a> {
    /// `run` runs the test once. `first_seed` is where searches start.
    pub fn new(run: &'a (dyn Fn(&Trial) -> Report<()> + Sync), first_seed: u64) -> Self {
        Self { run, first_seed, without_faults: endings::WithoutFaults::default() }
    }

    /// The trial of `seed`, with its drawn faults aimed as in a search. That takes a run to learn the sites.
    pub fn aimed(&self, seed: u64, faults: &Faults) -> Trial {
        let aim = self.learn(faults).map(|(_, report)| Aim::At(Arc::new(report.coverage)));
        Trial { aim: aim.unwrap_or_default(), ..Trial::new(seed, faults.clone()) }
    }

    /// The run that draws none of `faults`, with the sites that they can strike. Its seed is always
    /// the same, so that a seed strikes alike in any search.
    fn learn(&self, faults: &Faults) -> Option<(Trial, Report<()>)> {
        let kinds = Some(Vec::from_iter(faults.drawn())).filter(|kinds| !kinds.is_empty())?;
        let trial =
            Trial { aim: Aim::Learning, faults_may_miss: true, ..Trial::new(0, faults.clone()) };
        let mut report = (self.run)(&trial);
        report.coverage = std::mem::take(&mut report.coverage).for_kinds(&kinds);
        Some((trial, report))
    }

    /// Runs one trial, and compares its ending with that without faults if the test asks for it.
    pub fn judge(&self, trial: &Trial) -> Report<()> {
        let mut report = (self.run)(trial);
        self.compare_ending(trial.seed, &mut report);
        report
    }
}
