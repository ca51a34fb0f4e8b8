//! What a run comes to.

use std::{collections::BTreeSet, time::Duration};

use podsim_apiserver::Change;
use podsim_kube::jiff::Timestamp;
use serde_json::Value;

use crate::{LogLine, faults::Strike};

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
    /// Each start and crash of a controller, in order.
    pub lives: Vec<Life>,
    /// The revisions that an instance wrote after its successor had started.
    pub(crate) outgoing_writes: BTreeSet<u64>,
    /// What the cluster met and does not model.
    pub warnings: Vec<String>,
    /// The indices of the behaviors that matched no container.
    pub unmatched_behaviors: Vec<usize>,
    /// What existed at the start, as additions, and then every write; if it was kept.
    pub history: Vec<Change>,
    /// The `tracing` output, if the history was kept.
    pub logs: Vec<LogLine>,
    /// What has to be the same at the end with faults and without, if the run asked for that.
    pub ending: Option<Value>,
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
            lives: self.lives,
            outgoing_writes: self.outgoing_writes,
            warnings: self.warnings,
            unmatched_behaviors: self.unmatched_behaviors,
            history: self.history,
            logs: self.logs,
            ending: self.ending,
        }
    }

    /// A report that has nothing but its outcome.
    pub fn of(outcome: Result<T, Failure>) -> Self {
        Self {
            outcome,
            start: crate::EPOCH,
            elapsed: Duration::ZERO,
            requests: 0,
            strikes: Vec::new(),
            lives: Vec::new(),
            outgoing_writes: BTreeSet::new(),
            warnings: Vec::new(),
            unmatched_behaviors: Vec::new(),
            history: Vec::new(),
            logs: Vec::new(),
            ending: None,
        }
    }
}

/// A controller's start or crash.
#[derive(Clone, Debug)]
pub struct Life {
    /// When, since the start of the run.
    pub at: Duration,
    /// Its name.
    pub controller: String,
    /// Whether an instance of it runs from then on.
    pub is_up: bool,
}

/// Why a run failed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    /// What failed. Two runs fail in the same way if this is equal.
    pub kind: FailureKind,
    /// The cause, for people. It may have several lines.
    pub message: String,
    /// When, since the start of the run.
    pub at: Duration,
}

/// What failed.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum FailureKind {
    /// The check on the history with this name was violated.
    Check(String),
    /// The wait with this name, or the scenario's step at this place, failed.
    Step(String),
    /// The test returned an error.
    Test,
    /// The controller with this name returned an error that no fault explains.
    Controller(String),
    /// Something panicked at this place in the source.
    Panic(String),
    /// Requests or work went on without end.
    Loop,
    /// Nothing could make progress any more.
    Deadlock,
    /// The simulation's thread never got control back.
    Blocked,
    /// The controllers did not stop writing.
    Unsettled,
    /// The run did not end as it does without faults.
    DifferentEnding,
    /// The cluster broke its built-in invariant with this name.
    Invariant(String),
    /// The code under test reached for the real network.
    Network,
    /// A scripted fault never struck.
    UnstruckFault,
    /// The run could not be set up as asked.
    Setup,
}
