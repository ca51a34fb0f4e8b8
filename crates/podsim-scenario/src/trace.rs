//! The trace: a line of JSON for each write to the store.

use std::io::{self, Write};
use std::time::Duration;

use podsim_apiserver::Change;
use podsim_sim::{Mask, Report, Secrets};

pub(crate) fn write_line(
    out: &mut dyn Write,
    change: &Change,
    at: Duration,
    secrets: &Secrets,
) -> io::Result<()> {
    let change = secrets.masked(change, Mask::StandIn);
    write!(out, r#"{{"t":{},"type":"{}","object":"#, at.as_secs_f64(), change.kind.name())?;
    out.write_all(&change.object.json)?;
    out.write_all(b"}\n")
}

/// The trace of the writes that a report has kept.
pub fn trace_of(report: &Report<()>) -> io::Result<Vec<u8>> {
    let mut trace = Vec::new();
    for change in report.writes() {
        let at = change.at.duration_since(report.start).try_into().unwrap_or_default();
        write_line(&mut trace, change, at, &report.secrets)?;
    }
    Ok(trace)
}
