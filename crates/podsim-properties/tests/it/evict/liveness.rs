//! What must come about.

use podsim_kube::jiff::SignedDuration;

use super::case::{Mark, Owner, Wish};
use super::choices::{least_mean, offends};
use super::record::Judged;
use super::rules::{BUSY, DEVIATION, Guards, IDLE, Rule};
use super::safety::TIME_TO_START;
use super::view::{Seen, View};
use super::{Coverage, Verdict, ensure};

/// Eight reads, five minutes of evictions and the last one's two requests, the journal, and the
/// Events: each of them with 30 seconds.
const LONGEST_CYCLE: SignedDuration = SignedDuration::from_secs(300 + 12 * 30);
/// A load that is this close to a bound around the mean may be rounded to either side.
const ROUNDING: f64 = 1e-6;

/// An undisturbed cycle makes progress if any pod offends, may go, and has a home and a budget.
/// As evictions come to an end, each such pod is reached.
pub fn offenders_go(all: &[Judged<'_>], it: &Judged<'_>, coverage: &mut Coverage) -> Verdict {
    let (view, Some(report)) = (&it.view, &it.round.report) else { return Ok(()) };
    let earlier = || {
        let own = all.iter().filter(|other| other.round.instance == it.round.instance);
        own.filter(|other| other.round.began < it.round.began)
    };
    let last = earlier().rev().find_map(|other| other.round.report.as_ref());
    // After one that was cut short, the pods that were refused in it wait a cycle.
    let is_catching_up = last.is_some_and(|it| it.notes.iter().any(|it| it.subject == "the cycle"));
    if !it.is_undisturbed
        || is_catching_up
        || view.ready_nodes().count() < 2
        || view.case.rules.limits.contains(&Some(0))
        || !report.in_background.is_empty()
        || !view.paid.is_empty()
    {
        return Ok(());
    }
    let is_vetoed = |pod: &Seen| view.app(pod).mark == Mark::Vetoed;
    let mut asked = it.round.asks.iter().map(|ask| view.named(&ask.pod));
    let (has_veto, has_progress) = (asked.clone().any(is_vetoed), asked.any(|pod| !is_vetoed(pod)));
    for (rule, guards) in view.case.rules.all() {
        for pod in view.pods.iter().filter(|pod| !is_vetoed(pod)) {
            let was_moved = || {
                let mut asks = earlier()
                    .flat_map(|other| other.round.asks.iter().map(move |ask| (other, ask)));
                asks.any(|(other, ask)| other.view.named(&ask.pod).app == pod.app)
                    || pod.node.is_some_and(|node| view.vacated.contains(&node))
            };
            if is_due(it, rule, guards, pod) && !(may_be_undone(it, rule, pod) && was_moved()) {
                ensure!(has_progress, "{} left {} alone", rule.name(), pod.name);
                coverage.note("an offender has a home and a budget");
                coverage.note_if(rule == Rule::Duplicates, "a duplicate is due");
                coverage.note_if(
                    rule == Rule::Relieve { around_mean: true },
                    "a pod on a node above the mean is due",
                );
                coverage.note_if(has_veto, "an offender is beside a pod that can never go");
            }
        }
    }
    Ok(())
}

fn may_be_undone(it: &Judged<'_>, rule: Rule, pod: &Seen) -> bool {
    match rule {
        Rule::Taints { .. } => pod.node.is_some_and(|node| !it.view.hosts[node].has_hard_taint),
        Rule::Affinity => it.view.app(pod).wish == Wish::PrefersFast,
        _ => matches!(rule, Rule::Duplicates | Rule::Relieve { .. }),
    }
}

fn is_due(it: &Judged<'_>, rule: Rule, guards: Guards, pod: &Seen) -> bool {
    let (view, app, places) = (&it.view, it.view.app(pod), it.view.places(&[]));
    let suits = |node: usize| match rule {
        Rule::Affinity if app.wish == Wish::PrefersFast => view.case.machines[node].is_fast,
        Rule::Relieve { around_mean } => {
            let [idle, busy] = if around_mean {
                [-DEVIATION, DEVIATION].map(|it| (least_mean(view) + it - ROUNDING).max(0.0))
            } else {
                [IDLE, BUSY]
            };
            let load = view.load(&places, node);
            load <= idle && load + view.percent(app.millicores, node) <= busy
        }
        _ => true,
    };
    let has_home = || {
        !view.pods.iter().any(|other| view.is_awaited(other))
            && view.ready_nodes().any(|node| suits(node) && view.fits(pod, node, &places))
    };
    let needs_home = matches!(rule, Rule::Affinity | Rule::Relieve { .. })
        || (guards.node_fit && places[pod.id].is_some());
    let has_budget = || {
        let own = it.round.budgets.iter().find(|budget| pod.name.starts_with(&budget.meta.name));
        own.is_none_or(|budget| budget.value()["status"]["disruptionsAllowed"].as_i64() > Some(0))
    };
    offends(view, rule, pod, &[])
        && offends_beyond_doubt(view, rule, guards, pod)
        && view.protection(pod, guards, &[]).is_none()
        && (!needs_home || has_home())
        && has_budget()
}

/// Two rules compare a node with the others, and `offends` gives every doubt to the descheduler: pods
/// that are leaving may or may not count. Here the doubt goes to the pod.
fn offends_beyond_doubt(view: &View<'_>, rule: Rule, guards: Guards, pod: &Seen) -> bool {
    let (app, places) = (view.app(pod), view.places(&[]));
    match (rule, pod.node) {
        (Rule::Duplicates, Some(node)) => {
            let has_volume = |node: usize| match app.wish {
                Wish::VolumeIn(zone) => view.case.machines[node].zone == zone,
                _ => true,
            };
            let is_target = |node: &usize| {
                view.admits(pod, *node) && !view.hosts[*node].is_cordoned && has_volume(*node)
            };
            let targets = view.ready_nodes().filter(is_target).count();
            let exceeds_its_share = |pods: &[&Seen]| {
                let here = pods.iter().filter(|it| places[it.id] == Some(node)).count();
                here > pods.len().div_ceil(targets)
            };
            let mut siblings: Vec<_> = view.pods.iter().filter(|it| it.app == pod.app).collect();
            siblings.retain(|it| !it.is_finished() || view.is_awaited(it));
            let mut evictable = siblings.clone();
            evictable.retain(|it| view.protection(it, guards, &[]).is_none());
            app.owner != Owner::Nobody
                && targets > 1
                && exceeds_its_share(&siblings)
                && exceeds_its_share(&evictable)
        }
        (Rule::Relieve { around_mean: true }, Some(node)) => {
            let all = view.pods.iter().map(|it| it.node.filter(|_| !it.is_finished())).collect();
            let sum: f64 = view.ready_nodes().map(|node| view.load(&all, node)).sum();
            let greatest_mean = sum / view.ready_nodes().count() as f64;
            view.load(&places, node) > greatest_mean + DEVIATION + ROUNDING
        }
        _ => true,
    }
}

/// The evictions that count as going on are those that show on their pods, and recent requests.
pub fn background_is_released(
    all: &[Judged<'_>],
    it: &Judged<'_>,
    coverage: &mut Coverage,
) -> Verdict {
    let (view, round) = (&it.view, it.round);
    let is_quick =
        round.ended.is_none_or(|ended| ended.duration_since(round.began) <= LONGEST_CYCLE);
    ensure!(is_quick, "the cycle took until {:?}", round.ended);
    let Some(report) = &round.report else { return Ok(()) };
    let is_recent = |at| view.now.duration_since(at) < TIME_TO_START;
    let own = || {
        let own = all.iter().filter(|other| other.round.instance == round.instance);
        own.filter(|other| other.round.began < round.began)
    };
    let mut expected = 0;
    for pod in view.pods.iter().filter(|pod| !pod.is_finished()) {
        let askers = || own().filter(|other| other.has_asked_for(pod));
        let was_noted = |other: &Judged<'_>| {
            other.view.journal.iter().any(|(uid, at)| *uid == pod.uid && is_recent(*at))
        };
        let is_requested = pod.is_live()
            && (askers().any(|other| is_recent(other.round.dated))
                || own().chain([it]).any(was_noted));
        let is_held = it.is_in_background(pod);
        expected += usize::from(is_held);
        ensure!(is_held || !pod.is_being_moved, "the move of {} is overlooked", pod.name);
        ensure!(!is_held || pod.is_being_moved || is_requested, "{} is held for nothing", pod.name);
        let was_held = own().next_back().is_some_and(|last| last.is_in_background(pod));
        coverage
            .note_if(pod.is_being_moved && own().count() == 0, "a move is found after a restart");
        coverage.note_if(was_held && !is_held && pod.is_live(), "a move lapses or is given up");
        coverage.note_if(pod.is_being_moved && !is_requested, "a move outlasts its request");
    }
    ensure!(expected == report.in_background.len(), "a pod that has ended is still held");
    Ok(())
}
