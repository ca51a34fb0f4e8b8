//! A failure, run again and shrunk.

use std::fmt;

use podsim_kube::duration;

use super::{Explorer, FailedRuns, FailureLog, Trial};
use crate::{
    Failure, FailureKind, Report,
    faults::{Fault, Faults},
};

/// A failure that a search found.
#[derive(Debug)]
#[non_exhaustive]
pub struct Finding {
    /// The seed.
    pub seed: u64,
    /// What failed.
    pub failure: Failure,
    /// The fewest faults with which it fails so, spelled out.
    pub faults: Vec<Fault>,
    /// How many faults there were before shrinking.
    pub faults_at_first: usize,
    /// Whether it failed in the same way when it was run again; none if it could not be.
    pub repeats: Option<bool>,
    /// How many runs failed so. It is 1 unless the search kept going.
    pub runs: u64,
    /// The run with [`faults`](Self::faults), with its history and logs if it repeats.
    pub report: Report<()>,
}

impl Explorer<'_> {
    /// Runs a failed trial again with its faults spelled out, and shrinks them.
    ///
    /// Returns `None` if its report is not of a failed run.
    pub fn investigate(
        &self,
        FailedRuns { trial, report, count, .. }: FailedRuns,
    ) -> Option<Finding> {
        let mut finding =
            Finding { runs: count, ..Finding::of(trial.seed, &trial.faults, report)? };
        // A blocked run costs its stall budget, and perhaps a thread. An empty one has no story.
        if finding.failure.kind == FailureKind::Blocked || !finding.failure.kind.has_a_story() {
            return Some(finding);
        }
        let faults = finding.faults.clone();
        finding.repeats = Some(self.confirm(&mut finding, faults.clone()));
        if finding.repeats == Some(true) && finding.failure.kind != FailureKind::UnstruckFault {
            let shrunk = self.shrink(
                finding.seed,
                faults.clone(),
                trial.faults.scripted(),
                &finding.failure.kind,
            );
            if shrunk != faults {
                finding.repeats = Some(self.confirm(&mut finding, shrunk));
            }
        }
        Some(finding)
    }

    /// Runs with `faults` and keeps the history. If that fails as `finding` did, it takes its place.
    pub fn confirm(&self, finding: &mut Finding, faults: Vec<Fault>) -> bool {
        let report = self.judge(&Trial {
            keep_history: true,
            faults_may_miss: finding.failure.kind != FailureKind::UnstruckFault,
            ..Trial::derived(finding.seed, faults.clone())
        });
        match &report.outcome {
            Err(failure) if failure.kind == finding.failure.kind => {
                finding.failure = failure.clone();
                (finding.faults, finding.report) = (faults, report);
                true
            }
            _ => false,
        }
    }
}

impl Finding {
    /// The failure of a run that was given `faults`, as it stands. `None` if the run passed.
    pub(crate) fn of(seed: u64, faults: &Faults, report: Report<()>) -> Option<Self> {
        let failure = report.outcome.clone().err()?;
        let drawn = report.strikes.iter().filter(|strike| strike.drawn).map(|strike| &strike.fault);
        let faults: Vec<_> = faults.scripted().iter().chain(drawn).cloned().collect();
        Some(Self {
            seed,
            failure,
            faults_at_first: faults.len(),
            faults,
            repeats: None,
            runs: 1,
            report,
        })
    }

    /// What there is to say of a test that could not start.
    pub fn of_setup(message: String) -> Self {
        let failure = Failure::of_setup(message);
        let report = Report::of(Err(failure.clone()));
        Self {
            seed: 0,
            failure,
            faults: Vec::new(),
            faults_at_first: 0,
            repeats: None,
            runs: 1,
            report,
        }
    }

    /// The faults, the writes that matter and the log up to the failure.
    pub fn log(&self) -> FailureLog {
        FailureLog::of(&self.report, self.failure.at)
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let at = duration::format(self.failure.at);
        let text = self.failure.to_string();
        let mut lines = text.lines();
        if self.failure.kind.has_a_story() {
            write!(f, "seed {}, at {at}: ", self.seed)?;
        }
        writeln!(f, "{}", lines.next().unwrap_or_default())?;
        lines.try_for_each(|line| writeln!(f, "  {line}"))?;
        if self.runs > 1 {
            writeln!(f, "\n{} runs failed in this way; this is the first.", self.runs)?;
        }
        if self.repeats == Some(false) {
            let known = Vec::from_iter(self.report.chance.iter().map(String::as_str)).join(";\n");
            writeln!(
                f,
                "\n{NOT_REPEATED}\n{}.",
                if known.is_empty() { USUAL_CAUSES } else { &known }
            )?;
        }
        match (self.faults.len(), self.faults_at_first) {
            (0, 0) => {}
            (0, _) => writeln!(f, "\nIt fails without any fault.")?,
            (now, at_first) if now < at_first => writeln!(f, "\nFaults, shrunk from {at_first}:")?,
            _ => writeln!(f, "\nFaults:")?,
        }
        self.faults.iter().try_for_each(|fault| writeln!(f, "  - {fault}"))?;
        write!(f, "{}", self.log())
    }
}

const NOT_REPEATED: &str =
    "The failure did not repeat when it was run again, so something is not decided by the seed:";
const USUAL_CAUSES: &str = "state or a file that outlives a run, a real connection, another thread or process, \
    a `select!` without `biased;`, or a platform other than Linux";
