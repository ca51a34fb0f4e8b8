//! Why a run failed. It becomes text only where it is shown.

use std::{fmt, time::Duration};

use annotate_snippets::{Level, Renderer};
use podsim_kube::{duration, printable};

use crate::{
    FailureKind, Secrets,
    diagnostic::{Diagnostic, Origin},
};

/// Why a run failed. It displays as its cause, place and evidence, without the time.
#[derive(Clone, Debug, PartialEq)]
pub struct Failure {
    /// What failed. Two runs fail in the same way if this is equal.
    pub kind: FailureKind,
    /// When, since the start of the run.
    pub at: Duration,
    /// The cause, for people. It may have several lines.
    pub message: String,
    /// The step or the invariant, if a file has it.
    pub origin: Origin,
    /// What to do about the failure.
    pub help: Option<Box<str>>,
    /// What shows or may explain the failure.
    pub evidence: Vec<Evidence>,
}

/// One piece of evidence.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Evidence {
    /// What the evidence is.
    pub title: String,
    /// Its lines, if there is more to it than the title.
    pub lines: Vec<String>,
}

impl Evidence {
    /// Evidence with these lines below its title.
    pub fn new(title: impl Into<String>, lines: Vec<String>) -> Self {
        Self { title: title.into(), lines }
    }

    /// Evidence that is said in one line.
    pub fn titled(title: impl Into<String>) -> Self {
        Self::new(title, Vec::new())
    }
}

impl Failure {
    /// A failure with no place and no evidence.
    pub fn new(kind: FailureKind, at: Duration, message: impl Into<String>) -> Self {
        let (origin, help, evidence) = Default::default();
        Self { kind, at, message: message.into(), origin, help, evidence }
    }

    /// A run that could not be set up.
    pub fn of_setup(message: impl Into<String>) -> Self {
        Self::new(FailureKind::Setup, Duration::ZERO, message)
    }

    /// Adds what may be the cause, or the way out.
    #[must_use]
    pub fn note(mut self, note: impl fmt::Display) -> Self {
        self.evidence.push(Evidence::titled(format!("note: {note}")));
        self
    }

    /// Takes the values of `secrets` out of every text.
    pub fn hide(&mut self, secrets: &Secrets) {
        secrets.hide_in(&mut self.message);
        self.origin.hide(secrets);
        self.help = self.help.as_ref().map(|help| secrets.hide(help).into());
        for Evidence { title, lines } in &mut self.evidence {
            lines.iter_mut().chain([title]).for_each(|text| secrets.hide_in(text));
        }
    }

    /// The failure as a compiler would show it, with its time.
    pub fn report(&self) -> String {
        self.render(&Renderer::plain(), Level::ERROR, &self.time())
    }

    /// The same with a terminal's colour codes.
    pub fn styled(&self) -> String {
        self.render(&Renderer::styled(), Level::ERROR, &self.time())
    }

    fn time(&self) -> String {
        format!("at {}: ", duration::format_millis(self.at))
    }

    fn render(&self, renderer: &Renderer, level: Level<'_>, prefix: &str) -> String {
        // A message that names a place is one line, which may quote a line break.
        let (headline, rest) = match self.origin.place() {
            Some(_) => (self.message.as_str(), ""),
            None => self.message.split_once('\n').unwrap_or((&self.message, "")),
        };
        let help = self.help.as_deref().map(str::to_owned);
        let headline = Diagnostic::error(self.origin.clone(), format!("{prefix}{headline}"));
        let mut text = Diagnostic { help, ..headline }.render_as(renderer, level);
        rest.lines().for_each(|line| text.extend(["\n", &printable(line)]));
        for Evidence { title, lines } in &self.evidence {
            text.extend(["\n", &printable(title)]);
            for line in lines.iter().flat_map(|line| line.lines()) {
                text.extend(["\n  ", &printable(line)]);
            }
        }
        text
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.render(&Renderer::plain(), Level::ERROR.no_name(), ""))
    }
}

impl std::error::Error for Failure {}
