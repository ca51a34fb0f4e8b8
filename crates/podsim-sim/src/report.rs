//! What a run comes to.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use podsim_api::Change;
use podsim_kube::jiff::Timestamp;
use podsim_story::behavior::Unmatched;

use crate::{
    Entry, Evidence, Failure, LevelFilter, Life, LogLine, Secrets,
    ending::{Comparison, Ending},
    explore,
    faults::{Coverage, FaultKind, Strike},
};

const LAST_LINES: usize = 20;

/// The result of one run.
#[derive(Debug)]
#[non_exhaustive]
pub struct Report<T> {
    /// What the run's own future returned, or why the run failed.
    pub outcome: Result<T, Failure>,
    /// When the run started.
    pub start: Timestamp,
    /// The virtual time that passed.
    pub elapsed: Duration,
    /// How many requests the controllers made.
    pub requests: u64,
    /// The faults that struck, in order.
    pub strikes: Vec<Strike>,
    /// The kinds of fault that had something to strike, if the run had any faults.
    pub(crate) possible_faults: BTreeSet<FaultKind>,
    /// Its sites, if it drew faults.
    pub(crate) coverage: Coverage,
    /// What the cluster met and does not model.
    pub warnings: Vec<String>,
    /// Why the seed may not have decided the run.
    pub chance: BTreeSet<String>,
    /// What had nothing to do in this run, each with advice. That deserves a warning only if it is
    /// so in every run of a search.
    pub idle: BTreeMap<String, String>,
    /// The behaviors and `exec` rules that matched nothing.
    pub unmatched_behaviors: Vec<Unmatched>,
    /// Each fault, start and crash, in order. If the history was kept, it also has every request and
    /// every write, beginning with what existed at the start.
    pub history: Vec<Entry>,
    /// What was logged; only warnings and errors unless the history was kept. A program's
    /// output is always here.
    pub logs: Vec<LogLine>,
    /// The least that one of those has to be for a failure to show it.
    pub(crate) log_level: LevelFilter,
    /// What has to be the same at the end with faults and without, if the run asked for that.
    pub(crate) ending: Option<Ending>,
    /// What came of comparing that.
    pub(crate) comparison: Option<Comparison>,
    /// The values of its Secrets. They are hidden in all of the report but its history.
    pub secrets: Secrets,
}

impl<T> Report<T> {
    /// Makes something else of the returned value, which may be a failure.
    pub fn and_then<U>(self, then: impl FnOnce(T) -> Result<U, Failure>) -> Report<U> {
        Report {
            outcome: self.outcome.and_then(then),
            start: self.start,
            elapsed: self.elapsed,
            requests: self.requests,
            strikes: self.strikes,
            possible_faults: self.possible_faults,
            coverage: self.coverage,
            warnings: self.warnings,
            chance: self.chance,
            idle: self.idle,
            unmatched_behaviors: self.unmatched_behaviors,
            history: self.history,
            logs: self.logs,
            log_level: self.log_level,
            ending: self.ending,
            comparison: self.comparison,
            secrets: self.secrets,
        }
    }

    /// The writes of the history.
    pub fn writes(&self) -> impl DoubleEndedIterator<Item = &Change> {
        self.history.iter().filter_map(|entry| match entry {
            Entry::Write(change) => Some(change),
            _ => None,
        })
    }

    /// Each start and crash of a controller, in order.
    pub fn lives(&self) -> impl Iterator<Item = &Life> {
        self.history.iter().filter_map(|entry| match entry {
            Entry::Started(life) | Entry::Crashed(life) => Some(life),
            _ => None,
        })
    }

    /// The last lines that programs have printed, if there are any.
    pub fn last_output(&self) -> Option<Evidence> {
        let lines = explore::last_output(self, LAST_LINES);
        (!lines.is_empty()).then(|| Evidence::new("the program's last output:", lines))
    }

    /// Takes the values of the run's Secrets out of the report's texts.
    pub(crate) fn hide_secrets(&mut self) {
        let secrets = &self.secrets;
        self.outcome.as_mut().err().into_iter().for_each(|failure| failure.hide(secrets));
        self.logs.iter_mut().for_each(|line| line.hide(secrets));
        let texts = self.warnings.iter_mut().chain(self.idle.values_mut());
        texts.for_each(|text| secrets.hide_in(text));
    }

    /// A report that has nothing but its outcome.
    pub fn of(outcome: Result<T, Failure>) -> Self {
        Self {
            outcome,
            start: crate::EPOCH,
            elapsed: Duration::ZERO,
            requests: 0,
            strikes: Vec::new(),
            possible_faults: BTreeSet::new(),
            coverage: Coverage::default(),
            warnings: Vec::new(),
            chance: BTreeSet::new(),
            idle: BTreeMap::new(),
            unmatched_behaviors: Vec::new(),
            history: Vec::new(),
            logs: Vec::new(),
            log_level: LevelFilter::INFO,
            ending: None,
            comparison: None,
            secrets: Secrets::default(),
        }
    }
}
