//! Why a run failed, laid out for a person.

use std::fmt;
use std::time::Duration;

use podsim_kube::printable;
pub use podsim_sim::FailureKind;

use crate::{Diagnostic, Origin};

/// Why a run failed. It displays without colour, and safely for a terminal.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Failure {
    /// What failed. Two runs fail in the same way if this is equal, wherever the step stands.
    pub kind: FailureKind,
    /// When, since the start of the run.
    pub at: Duration,
    /// The cause in a line, at the step or the invariant.
    pub headline: Diagnostic,
    /// The evidence.
    pub sections: Vec<Section>,
}

/// One piece of evidence.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Section {
    /// What it is.
    pub title: String,
    /// Its lines, if there is more to it than the title.
    pub lines: Vec<String>,
}

impl Section {
    pub(crate) fn new(title: impl Into<String>, lines: Vec<String>) -> Self {
        Self { title: title.into(), lines }
    }

    pub(crate) fn titled(title: impl Into<String>) -> Self {
        Self::new(title, Vec::new())
    }
}

impl Failure {
    pub(crate) fn new(kind: FailureKind, at: Duration, headline: Diagnostic) -> Self {
        Self { kind, at, headline, sections: Vec::new() }
    }

    /// The text with a terminal's colour codes.
    pub fn styled(&self) -> String {
        self.headline.styled() + &self.evidence()
    }

    /// As the simulator keeps it: the cause, the place and the evidence in one text.
    pub fn to_plain(&self) -> podsim_sim::Failure {
        // The simulator tells the time itself.
        let time = format!("error: at {}: ", crate::timeline::moment(self.at));
        let text = self.to_string();
        let message = text.strip_prefix(&time).unwrap_or(&text).to_owned();
        podsim_sim::Failure { kind: self.kind.clone(), message, at: self.at }
    }

    /// Adds the notes that the simulator put below it; `None` if `reported` is another failure.
    pub fn with_notes_of(mut self, reported: &podsim_sim::Failure) -> Option<Self> {
        let notes = reported.message.strip_prefix(&self.to_plain().message)?;
        self.sections.extend(notes.lines().filter(|note| !note.is_empty()).map(Section::titled));
        Some(self)
    }

    pub(crate) fn hide(&mut self, secrets: &podsim_sim::Secrets) {
        self.headline.hide(secrets);
        for Section { title, lines } in &mut self.sections {
            lines.iter_mut().chain([title]).for_each(|text| secrets.hide_in(text));
        }
    }

    fn evidence(&self) -> String {
        let mut text = String::new();
        for Section { title, lines } in &self.sections {
            text.extend(["\n", &printable(title)]);
            for line in lines.iter().flat_map(|line| line.lines()) {
                text.extend(["\n  ", &printable(line)]);
            }
        }
        text
    }
}

impl From<podsim_sim::Failure> for Failure {
    fn from(failure: podsim_sim::Failure) -> Self {
        let mut lines = failure.message.lines();
        let headline = format!(
            "at {}: {}",
            crate::timeline::moment(failure.at),
            lines.next().unwrap_or_default()
        );
        let sections = lines.map(Section::titled).collect();
        Self {
            sections,
            ..Self::new(failure.kind, failure.at, Diagnostic::error(Origin::default(), headline))
        }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.headline, self.evidence())
    }
}

impl std::error::Error for Failure {}
