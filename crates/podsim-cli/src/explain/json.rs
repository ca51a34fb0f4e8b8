//! The result for programs: a list that is printed as it is made, for it may be very long.

use podsim_classify::Classification;
use podsim_report::PodDebugInfo;
use serde::Serialize;

use super::snapshot::{self, Snapshot};
use crate::dump::AgesFrom;
use crate::{outcome, terminal};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Entry<'a> {
    namespace: &'a str,
    name: &'a str,
    #[serde(flatten)]
    classification: &'a Classification,
    report: Option<PodDebugInfo>,
    ages_from: AgesFrom,
    changes_with_time: bool,
}

pub fn print(snapshot: Snapshot, ages_from: AgesFrom) -> outcome::Result<()> {
    // Whether a comma follows an entry is known only at the next.
    let mut last = None;
    snapshot.explain(ages_from, |explanation| {
        let entry = terminal::json(&Entry {
            namespace: snapshot::namespace(explanation.pod),
            name: snapshot::name(explanation.pod),
            classification: &explanation.classification,
            report: explanation.report(),
            ages_from,
            changes_with_time: explanation.changes_with_time,
        })?;
        let before = last.replace(format!("  {}", entry.replace('\n', "\n  ")));
        terminal::print(before.map_or("[".to_owned(), |before| before + ","));
        Ok(())
    })?;
    terminal::print(last.map_or("[]".to_owned(), |last| last + "\n]"));
    Ok(())
}
