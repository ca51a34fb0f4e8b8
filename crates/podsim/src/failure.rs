//! A test that failed.

use std::{
    fmt, io,
    path::{Path, PathBuf},
    time::Duration,
};

use podsim_kube::{printable, shell_word};
use podsim_sim::explore::{Environment, Finding};

use crate::{FailureKind, Fault, LogLine, Strike, Summary, saved::test_name};

/// A failure, run again and shrunk.
///
/// It displays as the whole report: the cause, the faults, what happened, and how to replay it.
pub struct Failure(Box<Details>);

struct Details {
    finding: Finding,
    message: String,
    summary: Summary,
    /// What to tell the reader about replaying it.
    advice: String,
    saved: Option<PathBuf>,
    others: Vec<Failure>,
}

impl Failure {
    /// `saved` is the file that replays it, if the test does not do that by itself.
    pub(crate) fn new(
        finding: Finding,
        summary: Summary,
        saved: Option<io::Result<PathBuf>>,
    ) -> Self {
        let advice = match &saved {
            None => String::new(),
            Some(Ok(path)) => {
                let (path, test) = (shell_word(&path.to_string_lossy()), shell_word(&test_name()));
                format!("To replay it: {}={path} cargo test {test}", Environment::REPLAY)
            }
            Some(Err(error)) => format!("It could not be saved: {error}"),
        };
        let (message, saved) = (finding.failure.to_string(), saved.and_then(Result::ok));
        Self(Box::new(Details { finding, message, summary, advice, saved, others: Vec::new() }))
    }

    /// The first of a search's failures, with the rest as its others.
    pub(crate) fn first_of(mut failures: impl Iterator<Item = Self>) -> Option<Self> {
        let mut first = failures.next()?;
        first.0.others.extend(failures);
        Some(first)
    }

    /// A test that could not start.
    pub(crate) fn of_setup(message: impl fmt::Display) -> Self {
        Self::new(Finding::of_setup(message.to_string()), Summary::default(), None)
    }

    /// What failed.
    pub fn kind(&self) -> &FailureKind {
        &self.0.finding.failure.kind
    }

    /// The cause, for people.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// When, in virtual time since the start of the run.
    pub fn at(&self) -> Duration {
        self.0.finding.failure.at
    }

    /// The seed of the run.
    pub fn seed(&self) -> u64 {
        self.0.finding.seed
    }

    /// The fewest faults with which that seed fails so. They collect into [`Faults`](crate::Faults).
    pub fn faults(&self) -> &[Fault] {
        &self.0.finding.faults
    }

    /// When and where those faults struck.
    pub fn strikes(&self) -> &[Strike] {
        &self.0.finding.report.strikes
    }

    /// What the run logged through `tracing` and `log`, down to the level `DEBUG`, and what it printed.
    pub fn logs(&self) -> &[LogLine] {
        &self.0.finding.report.logs
    }

    /// Whether it was run again and failed in the same way.
    pub fn repeats(&self) -> bool {
        self.0.finding.repeats == Some(true)
    }

    /// The file that replays it: a fault plan, or for a scenario the shrunk scenario.
    pub fn saved(&self) -> Option<&Path> {
        self.0.saved.as_deref()
    }

    /// How many runs failed in this way. It is 1 unless the search [kept going](crate::Sim::keep_going).
    pub fn runs(&self) -> u64 {
        self.0.finding.runs
    }

    /// The different failures that a search which kept going found after this one.
    pub fn others(&self) -> &[Self] {
        &self.0.others
    }

    /// The runs that it took to find it.
    pub fn summary(&self) -> &Summary {
        &self.0.summary
    }
}

// A failure never changes, so a panic cannot leave it half written.
impl std::panic::UnwindSafe for Failure {}
impl std::panic::RefUnwindSafe for Failure {}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Details { finding, summary, advice, .. } = &*self.0;
        if summary.seeds() + summary.crash_points() == 0 && *self.kind() == FailureKind::Setup {
            return f.write_str(self.message());
        }
        write!(f, "{finding}")?;
        summary
            .warnings()
            .try_for_each(|warning| write!(f, "\nwarning: {}\n", printable(warning)))?;
        if !advice.is_empty() {
            write!(f, "\n{advice}")?;
        }
        let all = self.others().len() + 1;
        (2..)
            .zip(self.others())
            .try_for_each(|(nth, it)| write!(f, "\n\nFailure {nth} of {all}:\n{it}"))
    }
}

/// The same as `Display`, so that `unwrap` and `?` in a test show the report.
impl fmt::Debug for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Failure {}
