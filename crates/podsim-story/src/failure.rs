//! The ways in which a run can fail.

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
    /// The test could not have failed: its code never connected, its faults had nothing to strike,
    /// or a check was about a kind that the cluster lacks.
    NothingChecked,
    /// The code under test called `process::exit`.
    Exit,
    /// The run could not be set up as asked.
    Setup,
    /// podsim cannot run the program here, or the program spins. This says nothing of its logic.
    CannotRun,
}

impl FailureKind {
    /// Whether the failure has a story, which can be shrunk and replayed.
    #[doc(hidden)]
    pub fn has_a_story(&self) -> bool {
        !matches!(self, Self::NothingChecked | Self::CannotRun)
    }
}
