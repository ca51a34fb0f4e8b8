//! What must never happen to a run, whatever the faults.

use std::{collections::BTreeMap, time::Duration};

use podsim_report::EventKind;

use super::{
    case::{Case, Weather},
    history::{Life, sort_of},
    play::Played,
};
use crate::report::{Coverage, Verdict, ensure};

pub fn judge(case: &Case, played: &Played, life: &Life, coverage: &mut Coverage) -> Verdict {
    marks(life, coverage)?;
    repeats(case, played, life, coverage)?;
    order(case, life, coverage)?;
    deletion(life, coverage)
}

/// A mark says that the sink has that event of this very pod.
fn marks(life: &Life, coverage: &mut Coverage) -> Verdict {
    let run = &life.run;
    coverage.note_if(!run.ends_with(".1"), "a pod's name is used again");
    for version in &life.versions {
        for (key, marked) in &version.annotations {
            let Some(slot) = key.strip_prefix("report.podsim/") else { continue };
            if matches!(slot, "journal" | "request" | "selector") {
                continue;
            }
            ensure!(marked == run, "{run} has the mark of another run: {key}={marked}");
            let was_sent = life.deliveries.iter().any(|it| {
                it.event.id == format!("{run}/{slot}")
                    && it.event.pod.as_ref().is_some_and(|pod| pod.uid == life.uid)
                    && it.revision < version.revision
            });
            ensure!(was_sent, "{run}/{slot} is marked, and the sink does not have it");
        }
    }
    Ok(())
}

/// There is one outcome. A repeat is identical, and it takes a fault or a restart.
fn repeats(case: &Case, played: &Played, life: &Life, coverage: &mut Coverage) -> Verdict {
    let mut firsts = BTreeMap::new();
    for delivery in &life.deliveries {
        let event = &delivery.event;
        let slot = if event.kind.is_outcome() { "the outcome" } else { &event.id };
        let Some(first) = firsts.get(slot) else {
            firsts.insert(slot, *delivery);
            continue;
        };
        ensure!(first.event == *event, "{} is first {:?}, then {event:?}", life.run, first.event);
        let before_its_mark = first.at..first.at + Duration::from_millis(10);
        let was_restarted = played.report.lives().any(|it| before_its_mark.contains(&it.at));
        ensure!(!case.is_calm() || was_restarted, "{} is repeated with no fault", event.id);
        coverage.note_if(event.kind.is_outcome(), "an outcome is repeated");
    }
    Ok(())
}

/// First deliveries follow the life of a run, and nothing that changes state follows its outcome.
fn order(case: &Case, life: &Life, coverage: &mut Coverage) -> Verdict {
    let stage = |kind| match kind {
        EventKind::DebugInfo => None,
        EventKind::Assigned => Some(0),
        EventKind::Running => Some(1),
        EventKind::Preempted => Some(2),
        _ => Some(3),
    };
    let mut stages: Vec<_> = life.deliveries.iter().filter_map(|it| stage(it.event.kind)).collect();
    if case.weather == Weather::Overlaps {
        // The slower of two instances may repeat an event at any time.
        let mut seen = [false; 4];
        stages.retain(|stage| !std::mem::replace(&mut seen[*stage], true));
    }
    ensure!(stages.is_sorted(), "the events of {} come in the order {stages:?}", life.run);
    let ended = life.first(|version| version.is_finished() || version.is_condemned());
    let running = life.delivery(|kind| kind == EventKind::Running);
    let is_backed_up = ended.zip(running).is_some_and(|(ended, running)| ended.at < running.at);
    coverage.note_if(is_backed_up, "a run ends before the sink has its start");
    Ok(())
}

fn deletion(life: &Life, coverage: &mut Coverage) -> Verdict {
    let (run, outcome) = (&life.run, life.outcome());
    for lease in life.deliveries.iter().filter(|it| it.event.kind == EventKind::LeaseReturned) {
        let is_gone = life.gone().is_some_and(|gone| gone.revision <= lease.revision);
        ensure!(is_gone, "the lease of {run} is returned while its pod exists");
    }
    let Some((before, deleted)) = life.deletion().filter(|(_, it)| it.is_by_reporter) else {
        return Ok(());
    };
    let Some(outcome) = outcome else {
        // The only other way to have no outcome is to lose it with a finalizer that is torn off.
        let is_explained = before.asks("cancel") || life.is_cancelled() || !life.was_held();
        ensure!(is_explained, "{run} is deleted, and never has an outcome");
        coverage.note_if(life.is_cancelled(), "a cancelled pod is deleted");
        return Ok(());
    };
    let sort = sort_of(&outcome.event);
    let is_own_doing = matches!(sort, "externally-deleted" | "pod-missing");
    ensure!(!is_own_doing, "the reporter deletes {run}, and reports it as {sort}");
    ensure!(before.journal()["plan"] != "cancel", "{run} is cancelled, and reported as {sort}");
    if before.is_finished() && matches!(sort, "succeeded" | "failed") {
        ensure!(outcome.revision < deleted.revision, "{run} is cleaned up before it is reported");
        coverage.note("a reported pod is cleaned up");
    }
    Ok(())
}
