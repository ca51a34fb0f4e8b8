//! Nothing stays stuck, and without faults nothing is late.

use std::time::Duration;

use super::{
    case::{Case, GRACE, PATIENCE, SHORT_DEADLINE, START_DEADLINE, Step},
    history::{Life, Version, sort_of},
    play::Rest,
};
use crate::report::{Coverage, Verdict, ensure};

pub fn judge(case: &Case, rest: &Rest, life: &Life, coverage: &mut Coverage) -> Verdict {
    at_rest(rest, life)?;
    let restarts = case.steps.iter().any(|(_, step)| matches!(step, Step::RestartReporter));
    if case.is_calm() && !restarts && !life.is_cancelled() {
        in_time(case, life, coverage)?;
    }
    Ok(())
}

/// A pod that is still there runs undisturbed, or has had its outcome.
fn at_rest(rest: &Rest, life: &Life) -> Verdict {
    let run = &life.run;
    let last = life.versions.iter().rfind(|version| version.revision <= rest.revision);
    let Some(pod) = last.filter(|version| !version.is_gone) else { return Ok(()) };
    ensure!(pod.is_deleted() || !pod.is_condemned(), "{run} is kept, and noted for deletion");
    let is_reported = life.outcome().is_some_and(|outcome| outcome.at <= rest.at);
    let is_well = pod.status.phase == "Running" && !pod.is_deleted();
    ensure!(is_well || is_reported || life.is_cancelled(), "{run} is stuck with no verdict");
    ensure!(is_well || !pod.is_held(), "{run} is held for no reason");
    Ok(())
}

fn in_time(case: &Case, life: &Life, coverage: &mut Coverage) -> Verdict {
    let seconds = Duration::from_secs;
    let outcome = life.outcome().unwrap();
    let sort = sort_of(&outcome.event);
    // Three events may be ahead of it, and each lingers.
    let sending = seconds(4 * case.linger() + 1);
    // The pod may have to be deleted, forced, and given up on.
    let removal = seconds(GRACE + 2 * PATIENCE);
    let entered = |phase: &str| life.first(|version| version.status.phase == phase).map(|it| it.at);
    let has_started = life.first(|version| !version.is_stalled()).is_some();
    let deleted = life.deletion().filter(|(_, it)| !it.is_by_reporter).and_then(|(_, it)| it.due);
    let finished = life.first(Version::is_finished).map(|version| version.at);
    let deadlines = [
        ("finished", finished.filter(|_| matches!(sort, "succeeded" | "failed"))),
        (
            "pending",
            entered("Pending")
                .filter(|_| !has_started)
                .map(|it| it + seconds(START_DEADLINE) + removal),
        ),
        (
            "unknown",
            entered("Unknown")
                .filter(|_| sort.ends_with("check"))
                .map(|it| it + seconds(SHORT_DEADLINE)),
        ),
        ("terminating", deleted.map(|due| due + removal)),
    ];
    for (state, deadline) in deadlines {
        let Some(deadline) = deadline else { continue };
        let run = &life.run;
        ensure!(outcome.at <= deadline + sending, "{run} is {state}, and its outcome is late");
        coverage.note(&format!("in time: {state}"));
    }
    Ok(())
}
