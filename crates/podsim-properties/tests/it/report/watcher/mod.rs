//! A `Watcher` on the simulator, with only the rights of its own RBAC, under generated pods,
//! operators, faults and moods of the sink. Every run is judged on every property.

mod case;
mod causes;
mod flaws;
mod history;
mod play;
mod restraint;
mod safety;
mod sink;
mod timing;

use podsim_report::{Event, EventKind};
use podsim_scenario::Timeline;
use podsim_sim::EPOCH;
use proptest::strategy::Strategy;

use self::{
    case::{Case, Weather},
    flaws::Flaw,
    history::Life,
    play::{Played, Variant},
};
use super::{Coverage, Verdict, ensure, explore, holds};
use crate::support::seeded;

/// Returns the first violation, with the faults, the deliveries and the timeline of its run.
fn judge(case: &Case, flaw: Option<Flaw>, coverage: &mut Coverage) -> Verdict {
    let played = play::play(case, Variant { flaw, ..Variant::default() });
    judge_run(case, &played, coverage).map_err(|violation| {
        let mut timeline = Timeline::new(EPOCH, "default");
        played.report.writes().for_each(|change| timeline.record(change));
        let strikes = played.report.strikes.iter().map(|it| format!("{:?} {it}\n", it.at));
        let deliveries = played.deliveries.iter().map(|it| format!("{it}\n"));
        format!("{violation}\n{}{timeline}", strikes.chain(deliveries).collect::<String>())
    })
}

fn judge_run(case: &Case, played: &Played, coverage: &mut Coverage) -> Verdict {
    let lives = Life::all(case, played);
    for life in &lives {
        safety::judge(case, played, life, coverage)?;
    }
    let rest = played.rest.as_ref().ok_or_else(|| format!("{:?}", played.report.outcome))?;
    for life in &lives {
        causes::judge(case, played, life, coverage)?;
        match case.deletes {
            true => timing::judge(case, rest, life, coverage)?,
            false => restraint::judge(life, coverage)?,
        }
    }
    for strike in played.report.strikes.iter().filter(|it| it.target.starts_with("send ")) {
        coverage.note(&format!("a send meets {}", strike.fault.fault_kind()));
    }
    if case.weather == Weather::Twins {
        payload_changes_nothing(case, played, coverage)?;
    }
    Ok(())
}

fn payload_changes_nothing(case: &Case, played: &Played, coverage: &mut Coverage) -> Verdict {
    let state_events = |played: &Played| {
        let events = played.deliveries.iter().map(|delivery| delivery.event.clone());
        let mut events: Vec<Event> = events.filter(|it| it.kind != EventKind::DebugInfo).collect();
        for event in &mut events {
            event.debug = None;
            event.pod.iter_mut().for_each(|pod| pod.uid.clear());
        }
        events.sort_by(|one, other| one.id.cmp(&other.id));
        events.dedup();
        events
    };
    let is_blind = case.seed.is_multiple_of(2);
    let twin = play::play(case, Variant { is_blind, has_no_payload: !is_blind, flaw: None });
    let (with, without) = (state_events(played), state_events(&twin));
    ensure!(with == without, "the payload changes {without:?}\nto {with:?}");
    let had_payload = played.deliveries.iter().any(|it| it.event.debug.is_some());
    coverage.note_if(had_payload && is_blind, "a payload's lookups fail");
    coverage.note_if(had_payload && !is_blind, "a payload is turned off");
    Ok(())
}

#[test]
fn every_property_holds() {
    let expected = [
        "outcome: succeeded",
        "outcome: failed",
        "outcome: failed, transient",
        "outcome: failed by a check",
        "outcome: lease returned",
        "outcome: lease returned by a check",
        "outcome: externally-deleted",
        "outcome: stuck-terminating",
        "outcome: preempted",
        "outcome: pod-missing",
        "outcome: active-deadline",
        "outcome: issue-handler-error",
        "in time: finished",
        "in time: pending",
        "in time: terminating",
        "a send meets crash",
        "a send meets error",
        "a send meets latency",
        "a send meets lostAnswer",
    ];
    holds(case::any_case(), |case, coverage| judge(case, None, coverage), &expected);
}

#[test]
fn no_pod_is_deleted_or_given_up_unasked() {
    let cases = case::any_case().prop_map(|case| Case { deletes: false, ..case });
    let expected = [
        "outcome: succeeded",
        "outcome: failed",
        "outcome: externally-deleted",
        "a pod outlasts its grace period",
        "a pod outlives its deadline",
    ];
    holds(cases, |case, coverage| judge(case, None, coverage), &expected);
}

fn violation_by(flaw: Flaw) -> String {
    explore(seeded(500, 0), case::any_case(), |case, it| judge(case, Some(flaw), it)).unwrap_err()
}

#[test]
fn a_reporter_that_marks_before_it_sends_is_caught() {
    let violation = violation_by(Flaw::MarksFirst);
    assert!(violation.contains("is marked, and the sink does not have it"), "{violation}");
}

#[test]
fn a_reporter_that_marks_by_name_alone_is_caught() {
    let violation = violation_by(Flaw::MarksByName);
    assert!(violation.contains("has the mark of another run"), "{violation}");
}
