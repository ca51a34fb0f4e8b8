//! The properties of the queue.

use std::{collections::BTreeMap, time::Duration};

use podsim_report::{Backlog, Event, Undelivered};

use super::{
    Case, Shape, Step, Way,
    play::{Moment, Notes, Offered},
};
use crate::report::{Coverage, Verdict, ensure};

/// Each arrival of each event, by its index among the offers.
type Arrivals<'a> = BTreeMap<usize, Vec<(Moment, usize, &'a Event)>>;

pub fn judge(case: &Case, notes: &Notes, coverage: &mut Coverage) -> Verdict {
    let mut arrivals = Arrivals::new();
    for attempt in &notes.attempts {
        for (place, event) in attempt.events.iter().enumerate() {
            let arrival = attempt.arrived.map(|moment| (moment, place, event));
            arrival
                .into_iter()
                .for_each(|it| arrivals.entry(event.id.parse().unwrap()).or_default().push(it));
        }
    }
    ensure!(notes.lies.is_empty(), "{}", notes.lies[0]);
    coverage.note_if(notes.most_pending > 256, "a run has more than 256 pending events");
    bounds(case, notes, coverage)?;
    completions(notes, &arrivals, coverage)?;
    contents(case, notes, &arrivals, coverage)?;
    order(notes, &arrivals, coverage)?;
    progress(case, notes, &arrivals, coverage)
}

fn variant(cause: &Undelivered) -> String {
    format!("{cause:?}").chars().take_while(char::is_ascii_alphabetic).collect()
}

fn bounds(case: &Case, notes: &Notes, coverage: &mut Coverage) -> Verdict {
    let settings = &case.settings;
    for attempt in &notes.attempts {
        let (events, bytes) = (attempt.events.len(), attempt.json.len().max(attempt.line_bytes));
        ensure!((1..=settings.max_batch_events).contains(&events), "a batch of {events} events");
        ensure!(bytes <= settings.max_batch_bytes, "a batch of {bytes} bytes");
        let parsed: Vec<Event> = serde_json::from_slice(&attempt.json).unwrap();
        ensure!(parsed == attempt.events, "the JSON of a batch is not its events");
        coverage
            .note_if(events > 1 && bytes + 100 > settings.max_batch_bytes, "bytes fill a batch");
    }
    for Backlog { events, bytes, .. } in &notes.backlogs {
        ensure!(*events <= settings.max_events, "it holds {events} events");
        ensure!(*bytes <= settings.max_bytes, "it holds {bytes} bytes");
    }
    let left = notes.left_at_the_end;
    ensure!(left == Backlog::default(), "after the shutdown it holds {left:?}");
    Ok(())
}

fn completions(notes: &Notes, arrivals: &Arrivals, coverage: &mut Coverage) -> Verdict {
    for (index, it) in notes.offers.iter().enumerate() {
        if let Some(cause) = &it.refused {
            coverage.note(&format!("refused: {}", variant(cause)));
            let is_gone = it.completions.is_empty() && !arrivals.contains_key(&index);
            ensure!(is_gone, "event {index} was refused, and went on");
            continue;
        }
        let [(completed, result)] = &it.completions[..] else {
            return Err(format!("event {index} has {} completions", it.completions.len()));
        };
        coverage.note(&format!(
            "completed: {}",
            result.as_ref().map_or_else(variant, |()| "Ok".into())
        ));
        let has_waited = it.accepted.is_some_and(|accepted| accepted.1 > it.offered.1);
        coverage.note_if(has_waited, "a producer waits for room");
        let had_arrived = arrivals.get(&index).is_some_and(|all| all[0].0 < *completed);
        let is_deserved = match result {
            Ok(()) => had_arrived,
            Err(Undelivered::Shed) => it.offer.shape == Shape::Diagnostic,
            Err(Undelivered::Rejected(_)) => {
                matches!(it.offer.shape, Shape::Rejected | Shape::Poisonous)
            }
            Err(Undelivered::TooLarge { .. }) => it.offer.shape == Shape::Monstrous,
            Err(cause) => *cause == Undelivered::Closed,
        };
        ensure!(is_deserved, "event {index}, {:?}, is completed with {result:?}", it.offer);
        let is_isolated = matches!(result, Err(Undelivered::Rejected(_)));
        coverage.note_if(
            is_isolated && it.offer.shape == Shape::Poisonous,
            "a poisonous event is given up",
        );
    }
    Ok(())
}

/// An event arrives as it was given, unless it is too large; and twice only after a lost answer.
fn contents(case: &Case, notes: &Notes, arrivals: &Arrivals, coverage: &mut Coverage) -> Verdict {
    let loses_answers = case.steps.iter().any(|(_, step)| matches!(step, Step::LoseAnswer));
    for (index, all) in arrivals {
        let (given, (.., first)) = (&notes.offers[*index].event, all[0]);
        let fits = serde_json::to_vec(given).unwrap().len() + 2 <= case.settings.max_batch_bytes;
        ensure!(fits == (first == given), "event {index} arrives as {first:?}");
        coverage.note_if(!fits, "an event is shortened");
        ensure!(all.iter().all(|(.., it)| *it == first), "a repeat of event {index} differs");
        ensure!(all.len() == 1 || loses_answers, "event {index} is repeated for no reason");
        coverage.note_if(all.len() > 1, "an event is repeated");
    }
    Ok(())
}

/// Within a run always, and among all events while nothing fails.
fn order(notes: &Notes, arrivals: &Arrivals, coverage: &mut Coverage) -> Verdict {
    let is_smooth = notes.attempts.iter().all(|attempt| attempt.arrived.is_some())
        && arrivals.values().all(|all| all.len() == 1);
    let mut by_arrival: Vec<_> =
        arrivals.iter().map(|(index, all)| (all[0].0, all[0].1, *index)).collect();
    by_arrival.sort();
    // By lane, when the latest of the events that have arrived was offered.
    let mut latest = BTreeMap::new();
    for (.., index) in by_arrival {
        let Offered { offer, offered, accepted, .. } = &notes.offers[index];
        let (bound, way) =
            latest.entry((!is_smooth).then_some(offer.run)).or_insert((*offered, offer.way));
        ensure!(accepted.is_none_or(|it| it >= *bound), "event {index} was overtaken");
        coverage.note_if(
            offer.way == Way::Report && *way != Way::Report,
            "a report follows a queued event",
        );
        (*bound, *way) = ((*bound).max(*offered), offer.way);
    }
    Ok(())
}

fn progress(case: &Case, notes: &Notes, arrivals: &Arrivals, coverage: &mut Coverage) -> Verdict {
    let is_stuck_alone = |it: &Offered| it.offer.shape == Shape::Poisonous;
    let left = notes.left_at_rest.events;
    let is_wedged = left == case.settings.max_events
        || notes.left_at_rest.bytes + 200 > case.settings.max_bytes;
    let has_excuse = is_wedged && notes.offers.iter().any(is_stuck_alone);
    ensure!(left == 0 || has_excuse, "{left} events are never completed");

    let is_healthy = case.steps.iter().all(|(_, step)| {
        matches!(step, Step::Offer(it) if !matches!(it.shape, Shape::Rejected | Shape::Poisonous))
    });
    for (index, it) in notes.offers.iter().enumerate().filter(|_| is_healthy) {
        let (Some(accepted), Some(all)) = (it.accepted, arrivals.get(&index)) else { continue };
        let arrived = all[0].0;
        let between = notes.attempts.iter().filter_map(|attempt| attempt.arrived);
        let sends =
            between.filter(|moment| accepted < *moment && *moment <= arrived).count() as u32;
        let allowed = case.settings.linger + (case.delay + Duration::from_millis(2)) * sends;
        let took = arrived.1 - accepted.1;
        ensure!(took <= allowed, "event {index} takes {took:?} to a healthy sink");
        coverage.note_if(sends > 1, "an event waits for the sends ahead of it");
    }
    Ok(())
}
