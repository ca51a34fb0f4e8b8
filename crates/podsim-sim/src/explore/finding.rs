//! A failure, run again and shrunk, and the story that it tells.

use std::{fmt, time::Duration};

use podsim_apiserver::ResourceId;
use podsim_kube::{duration, printable};

use super::{Explorer, Trial};
use crate::{
    Failure, FailureKind, Report, checks, controllers,
    faults::{Fault, Faults},
};

/// A story shows this many of its last lines, and every fault.
const STORY_LINES: usize = 40;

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
    /// The run with [`faults`](Self::faults), with its history and logs if it repeats.
    pub report: Report<()>,
}

impl Explorer<'_> {
    /// Runs a failed trial again with its faults spelled out, and shrinks them.
    ///
    /// Returns `None` if `report` is not of a failed run.
    pub fn investigate(&self, trial: &Trial, report: Report<()>) -> Option<Finding> {
        let failure = report.outcome.clone().err()?;
        let drawn = report.strikes.iter().filter(|strike| strike.drawn);
        let drawn = drawn.map(|strike| &strike.fault);
        let faults: Vec<_> = trial.faults.scripted().iter().chain(drawn).cloned().collect();
        let faults_at_first = faults.len();
        let mut finding =
            Finding { seed: trial.seed, failure, faults, faults_at_first, repeats: None, report };
        // Each such run costs its stall budget, and perhaps a thread.
        if finding.failure.kind == FailureKind::Blocked {
            return Some(finding);
        }
        let faults = finding.faults.clone();
        finding.repeats = Some(self.confirm(&mut finding, faults.clone()));
        if finding.repeats == Some(true) && finding.failure.kind != FailureKind::UnstruckFault {
            let shrunk = self.shrink(finding.seed, faults.clone(), &finding.failure.kind);
            if shrunk != faults {
                finding.repeats = Some(self.confirm(&mut finding, shrunk));
            }
        }
        Some(finding)
    }

    /// Runs with `faults` and keeps the history. If that fails as `finding` did, it takes its place.
    pub fn confirm(&self, finding: &mut Finding, faults: Vec<Fault>) -> bool {
        let scripted: Faults = faults.iter().cloned().collect();
        let report =
            self.judge(&Trial { seed: finding.seed, faults: scripted, keep_history: true });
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
    /// What there is to say of a test that could not start.
    pub fn of_setup(message: String) -> Self {
        let failure = Failure { kind: FailureKind::Setup, message, at: Duration::ZERO };
        let report = Report::of(Err(failure.clone()));
        Self { seed: 0, failure, faults: Vec::new(), faults_at_first: 0, repeats: None, report }
    }

    /// The faults, the writes that matter and the `tracing` output up to the failure.
    pub fn story(&self) -> Story {
        let Report { strikes, history, logs, .. } = &self.report;
        let mut lines = Vec::new();
        for log in logs {
            let who = log.controller.iter().flat_map(|name| [name, ": "]).collect::<String>();
            lines.push(Line { at: log.at, tag: log.level.as_str(), text: who + &log.text });
        }
        let faults = strikes.iter().map(|strike| (strike.at, FAULT, strike.to_string()));
        let writes = history.iter().filter_map(|change| {
            let is_under_test = controllers::author(change).is_some();
            let is_news = is_under_test || ["test", "scenario", "fault"].contains(&&*change.writer);
            let at = change.at.duration_since(self.report.start).unsigned_abs();
            (is_news && change.object.resource != ResourceId::LEASES)
                .then(|| (at, "write", checks::describe(change)))
        });
        // A request takes a millisecond, so what is logged at the instant of a write follows it.
        let mut all: Vec<_> =
            writes.chain(faults).map(|(at, tag, text)| Line { at, tag, text }).collect();
        all.append(&mut lines);
        all.retain(|line| line.at <= self.failure.at);
        all.sort_by_key(|line| line.at);
        Story(all)
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let at = duration::format(self.failure.at);
        let mut lines = self.failure.message.lines().map(printable);
        writeln!(f, "seed {}, at {at}: {}", self.seed, lines.next().unwrap_or_default())?;
        lines.try_for_each(|line| writeln!(f, "  {line}"))?;
        if self.repeats == Some(false) {
            writeln!(f, "\n{NOT_REPEATED}")?;
        }
        match (self.faults.len(), self.faults_at_first) {
            (0, 0) => {}
            (0, _) => writeln!(f, "\nIt fails without any fault.")?,
            (now, at_first) if now < at_first => writeln!(f, "\nFaults, shrunk from {at_first}:")?,
            _ => writeln!(f, "\nFaults:")?,
        }
        self.faults.iter().try_for_each(|fault| writeln!(f, "  - {fault}"))?;
        write!(f, "{}", self.story())
    }
}

const NOT_REPEATED: &str = "The failure did not repeat when it was run again, so something is not \
    decided by the seed:\nstate that outlives a run, another thread or process, a `select!` without `biased;`, \
    or a platform other than Linux.";
const FAULT: &str = "FAULT";

/// What led up to a failure, a line for each fault, write and log message.
#[derive(Debug)]
pub struct Story(Vec<Line>);

#[derive(Debug)]
struct Line {
    at: Duration,
    tag: &'static str,
    text: String,
}

impl fmt::Display for Story {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.0.is_empty() {
            writeln!(f, "\nWhat happened:")?;
        }
        let recent = self.0.len().saturating_sub(STORY_LINES);
        let (mut early_faults, mut in_gap) = (0, false);
        for (index, Line { at, tag, text }) in self.0.iter().enumerate() {
            early_faults += usize::from(*tag == FAULT);
            let is_shown = index >= recent || (*tag == FAULT && early_faults <= STORY_LINES);
            if is_shown {
                let text = printable(text);
                let cut = text.floor_char_boundary(240);
                let more = if cut < text.len() { "…" } else { "" };
                writeln!(f, "  {:>10}  {tag:<5}  {}{more}", duration::format(*at), &text[..cut])?;
            } else if !in_gap {
                writeln!(f, "  {:>10}", "…")?;
            }
            in_gap = !is_shown;
        }
        Ok(())
    }
}
