//! Once faults stop, every run has its outcome, and the history bears that outcome out.

use std::time::Duration;

use podsim_report::{Event, EventKind, FailureCause};

use super::{
    case::{Case, Fate, PATIENCE, RETRYABLE, SHORT_DEADLINE, Step, TERMINATED, TRANSIENT},
    history::{Life, Version, sort_of},
    play::Played,
};
use crate::report::{Coverage, Verdict, ensure};

pub fn judge(case: &Case, played: &Played, life: &Life, coverage: &mut Coverage) -> Verdict {
    let run = &life.run;
    let restarts = case.steps.iter().any(|(_, step)| matches!(step, Step::RestartReporter));
    let is_owed = life.was_held() || (case.is_calm() && !restarts);
    let was_rejected = |kind| case.rejected == Some(kind) && run.starts_with("job-0.");
    let has = |kind| life.delivery(|it| it == kind).is_some() || was_rejected(kind);
    ensure!(!is_owed || has(EventKind::Assigned), "{run} is never reported as assigned");
    let Some(outcome) = life.outcome() else {
        ensure!(!is_owed || life.is_cancelled(), "{run} never has its outcome");
        return Ok(());
    };
    let sort = sort_of(&outcome.event);
    coverage.note(&format!("outcome: {sort}"));
    ensure!(
        is_borne_out(case, played, life, &outcome.event),
        "{run} is reported as {sort}, untruly"
    );
    let has_run = matches!(sort, "succeeded" | "failed, transient" | "lease returned");
    ensure!(!has_run || has(EventKind::Running), "{run} is never reported as running");

    let ended = life.first(|version| version.is_finished() || version.is_deleted());
    let waited = ended.map_or(outcome.at, |version| version.at)..outcome.at;
    let crashed = played.report.lives().any(|it| !it.is_up && waited.contains(&it.at));
    let was_gone = life.gone().is_some_and(|gone| gone.revision <= outcome.revision);
    coverage.note_if(crashed, "an outcome outlasts a crash");
    coverage.note_if(crashed && was_gone, "an outcome outlasts a crash and its pod");
    let was_deleted = life.deletion().is_some_and(|(_, it)| it.revision <= outcome.revision);
    coverage.note_if(sort == "succeeded" && was_deleted, "a success is deleted before it is sent");
    coverage.note_if(was_rejected(outcome.event.kind), "an outcome may have been rejected");
    let is_withdrawn = |pair: &[Version]| pair[0].is_condemned() && !pair[1].is_condemned();
    // It is too rare to demand of a few hundred cases.
    if life.versions.windows(2).any(is_withdrawn) {
        coverage.note("a verdict is withdrawn");
    }
    Ok(())
}

fn is_borne_out(case: &Case, played: &Played, life: &Life, event: &Event) -> bool {
    let fate = life.job.fate;
    let exit = life.versions.iter().find_map(Version::exit);
    let code = exit.map(|(code, _)| code);
    let outsider = life.deletion().filter(|(_, deleted)| !deleted.is_by_reporter);
    let patience = Duration::from_secs(PATIENCE);
    let time = event.time.duration_since(podsim_sim::EPOCH).unsigned_abs();
    match sort_of(event) {
        "succeeded" => matches!(fate, Fate::Exits(0) | Fate::Pulls(_)) && code == Some(0),
        "lease returned" => code == Some(RETRYABLE),
        "failed, transient" => code == Some(TRANSIENT),
        "failed" => {
            let failure = event.failure.as_ref().unwrap();
            let is_late = life.first(|it| it.status.reason == "DeadlineExceeded").is_some();
            match (failure.cause, exit) {
                (FailureCause::DeadlineExceeded, _) => is_late,
                (cause, Some((code, reason))) => {
                    (cause == FailureCause::OutOfMemory) == (reason == "OOMKilled")
                        && failure.containers[0].exit_code == code
                        && code != 0
                        && !(case.deletes && [RETRYABLE, TRANSIENT].contains(&code))
                        && (code != TERMINATED || fate == Fate::OutlivesDeadline)
                }
                _ => false,
            }
        }
        // A watcher that missed a pod's end knows only what it saw before.
        "pod-missing" => outsider.is_some() && !life.was_held(),
        "externally-deleted" => outsider.is_some_and(|(before, _)| {
            !(before.is_finished() || before.exit().is_some()) || !life.was_held()
        }),
        "stuck-terminating" => {
            let was_overdue = |it: &Version| it.due.is_some_and(|due| due + patience <= time);
            let mut deletes =
                played.report.strikes.iter().filter(|it| it.target.starts_with("delete pod/"));
            let latest = event.time + played.skew.behind + Duration::from_secs(1);
            life.first(was_overdue).is_some()
                || deletes.any(|struck| podsim_sim::EPOCH + struck.at + patience <= latest)
        }
        "active-deadline" => fate == Fate::OutlivesDeadline,
        "preempted" => life.first(|version| version.asks("preempt")).is_some(),
        "issue-handler-error" => {
            life.first(Version::is_condemned).is_some_and(Version::is_stalled)
                && life.first(|it| it.status.phase == "Running" || it.exit().is_some()).is_some()
        }
        "failed by a check" | "lease returned by a check" => {
            let least = if fate == Fate::BadImage { 0 } else { SHORT_DEADLINE - 1 };
            let judged = life
                .versions
                .iter()
                .rfind(|it| it.is_by_reporter && it.is_condemned() && it.is_stalled());
            let due = life.versions[0].at + Duration::from_secs(least);
            judged.is_some_and(|it| it.at + played.skew.ahead >= due)
        }
        _ => false,
    }
}
