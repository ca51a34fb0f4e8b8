//! With no setting that asks for it, no pod is deleted, and none is given up that may still succeed.

use podsim_report::EventKind;

use super::history::{Life, sort_of};
use crate::report::{Coverage, Verdict, ensure};

pub fn judge(life: &Life, coverage: &mut Coverage) -> Verdict {
    let run = &life.run;
    let was_asked = life.first(|it| it.asks("cancel") || it.asks("preempt")).is_some();
    let is_deleted = life.deletion().is_some_and(|(_, it)| it.is_by_reporter);
    ensure!(was_asked || !is_deleted, "{run} is deleted unasked");
    for pair in life.versions.windows(2).filter(|pair| pair[1].is_by_reporter) {
        let is_hurried = pair[0].grace.is_some_and(|it| it > 0) && pair[1].grace != pair[0].grace;
        ensure!(!is_hurried, "{run} is forced out");
    }
    let has_note = |slot: &str| life.deliveries.iter().any(|it| it.event.id.ends_with(slot));
    coverage.note_if(has_note("/stuck"), "a pod outlasts its grace period");
    coverage.note_if(has_note("/overdue"), "a pod outlives its deadline");

    let Some(outcome) = life.outcome() else { return Ok(()) };
    ensure!(outcome.event.kind != EventKind::LeaseReturned, "the lease of {run} is returned");
    let end = life
        .first(|it| it.is_finished() || it.exit().is_some() || it.is_gone || it.grace == Some(0));
    let has_ended = end.is_some_and(|end| end.revision <= outcome.revision);
    let sort = sort_of(&outcome.event);
    ensure!(has_ended || sort == "preempted", "{run} is reported as {sort} before its end");
    Ok(())
}
