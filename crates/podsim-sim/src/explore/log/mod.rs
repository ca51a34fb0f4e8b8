//! What led up to a failure, short enough to read.

mod abridge;
mod lines;

use std::{fmt, time::Duration};

use podsim_kube::{duration, printable};

use self::{abridge::Row, lines::Line};
use crate::Report;

/// What led up to a failure: the faults, and the writes, refusals and log lines around them.
#[derive(Debug)]
pub struct FailureLog(Vec<Row>);

impl FailureLog {
    pub(super) fn of(report: &Report<()>, end: Duration) -> Self {
        let mut lines = lines::of_history(report);
        lines.extend(lines::of_logs(report));
        lines.retain(|line| line.at <= end);
        // A request takes a millisecond, so what is logged at the instant of a write follows it.
        lines.sort_by_key(|line| line.at);
        Self(abridge::abridge(lines))
    }
}

/// The last `most` lines that were printed, with their repeats folded.
pub(crate) fn last_output<T>(report: &Report<T>, most: usize) -> Vec<String> {
    let mut lines = lines::of_logs(report);
    lines.retain(Line::is_output);
    let lines = abridge::fold(lines);
    let show = |line: &Line| format!("{}  {}", duration::format_millis(line.at), line.told());
    lines[lines.len().saturating_sub(most)..].iter().map(show).collect()
}

impl fmt::Display for FailureLog {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.0.is_empty() {
            writeln!(f, "\nWhat happened:")?;
        }
        self.0.iter().try_for_each(|row| match row {
            Row::Line(line) => {
                let (at, tag) = (duration::format(line.at), line.sort.to_string());
                writeln!(f, "  {at:>10}  {tag:<5}  {}", printable(&line.told()))
            }
            Row::Gap(lines) => writeln!(f, "  {:>10}  {:<5}  {lines} lines left out", "", "…"),
        })
    }
}
