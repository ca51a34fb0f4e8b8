//! How a scenario went, for the files that report on it.

use std::{path::Path, time::Duration};

use podsim_scenario::{Diagnostic, FailureKind, Loaded, page::Shown};
use podsim_sim::{Report, explore::Summary};

pub struct Ran {
    pub path: String,
    pub description: String,
    pub verdict: Verdict,
    pub seed: u64,
    pub took: Duration,
    pub summary: Summary,
    pub warnings: Vec<String>,
    /// The run to show.
    pub report: Report<()>,
    pub timeline: Option<String>,
}

#[derive(Clone, PartialEq)]
pub enum Verdict {
    Passed,
    Failed(String),
    /// None of its runs fell to this shard.
    Skipped,
    /// The file, or the call, has these mistakes, or the program cannot be run.
    Invalid(String),
    /// podsim was stopped, or another file has a mistake.
    Unfinished,
}

impl Verdict {
    /// `failure` is its kind and its report.
    pub fn of(failure: Option<(&FailureKind, String)>) -> Self {
        match failure {
            None => Self::Passed,
            Some((FailureKind::CannotRun, report)) => Self::Invalid(report),
            Some((_, report)) => Self::Failed(report),
        }
    }

    /// Why it has not passed, unless it was skipped.
    pub fn problem(&self) -> Option<&str> {
        match self {
            Self::Passed | Self::Skipped => None,
            Self::Failed(text) | Self::Invalid(text) => Some(text),
            Self::Unfinished => Some("podsim ended before this scenario had a result"),
        }
    }
}

impl Ran {
    /// One for which there is nothing but a verdict.
    pub fn not_at_all(path: &Path, verdict: Verdict) -> Self {
        Self {
            path: path.display().to_string(),
            description: String::new(),
            verdict,
            seed: 0,
            took: Duration::ZERO,
            summary: Summary::default(),
            warnings: Vec::new(),
            report: Report::of(Ok(())),
            timeline: None,
        }
    }

    pub fn shown(&self) -> Shown<'_> {
        let Self { path, description, seed, report, verdict, .. } = self;
        Shown { name: path, description, seed: *seed, report, failure: verdict.problem() }
    }

    pub fn not_yet(loaded: &Loaded) -> Self {
        Self {
            description: loaded.scenario.description.clone(),
            seed: loaded.scenario.seed,
            warnings: loaded.warnings.iter().map(Diagnostic::line).collect(),
            ..Self::not_at_all(&loaded.path, Verdict::Unfinished)
        }
    }
}
