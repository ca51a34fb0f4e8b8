//! What must hold of the evictor, whatever the strategies choose.

use std::collections::{BTreeMap, BTreeSet};

use podsim_apiserver::{Change, ChangeKind, ResourceId};
use podsim_evict::Outcome;
use podsim_kube::jiff::SignedDuration;
use podsim_sim::author;

use super::case::{Case, Journal, Mark, Mode, Owner, Sink};
use super::record::{Judged, Log};
use super::view::Seen;
use super::{Coverage, Verdict, ensure};

/// How long a request that another controller took over counts before it shows on the pod.
pub const TIME_TO_START: SignedDuration = SignedDuration::from_mins(10);

/// The pod that goes is the one that was read, and as it was read no guard protected it.
pub fn only_judged_pods_go(it: &Judged<'_>, coverage: &mut Coverage) -> Verdict {
    let mut gone = Vec::new();
    for ask in &it.round.asks {
        let (pod, name) = (it.view.named(&ask.pod), &ask.pod);
        let removed = ask.removed.as_ref();
        ensure!(
            removed.is_none_or(|uid| *uid == pod.uid),
            "an eviction hit the successor of {name}"
        );
        let guard = it.view.protection(pod, ask.guards, &gone).filter(|_| !gone.contains(&pod.id));
        ensure!(guard.is_none(), "{name} was asked to go, though it is protected: {guard:?}");
        if ask.removed.is_some() || ask.is_handed_over {
            gone.push(pod.id);
            let is_at_floor = it.view.protection(pod, ask.guards, &gone) == Some("replicas");
            coverage.note_if(is_at_floor, "minReplicas is reached by an eviction");
        }
        let has_successor = it.round.had_mishap && it.view.app(pod).owner == Owner::StatefulSet;
        coverage
            .note_if(has_successor && ask.code == Some(409), "a successor has the victim's name");
    }
    let invites = |pod: &Seen| pod.is_terminating && it.view.app(pod).mark == Mark::Invites;
    coverage
        .note_if(it.view.pods.iter().any(invites), "a terminating pod has the evict annotation");
    Ok(())
}

/// In all, by node and by namespace.
fn scopes(case: &Case, pod: &Seen) -> [Option<String>; 3] {
    let namespace = case.apps[pod.app].namespace.to_owned();
    [Some("all".to_owned()), pod.node.map(|node| format!("node-{node}")), Some(namespace)]
}

/// Returns whether a limit is reached. Only the scopes to which the round has added are its fault.
fn within_limits(it: &Judged<'_>, others: &[&Seen], what: &str) -> Result<bool, String> {
    let (case, mut is_reached) = (it.view.case, false);
    let added = || it.effective().map(|(_, pod)| pod);
    for (index, limit) in case.rules.limits.into_iter().enumerate() {
        let Some(limit) = limit else { continue };
        for scope in added().filter_map(|pod| scopes(case, pod)[index].take()) {
            let is_inside = |pod: &&Seen| scopes(case, pod)[index].as_ref() == Some(&scope);
            let pods = added().chain(others.iter().copied()).filter(is_inside);
            let pods: BTreeMap<_, _> = pods.map(|pod| (&pod.uid, &pod.name)).collect();
            ensure!(
                pods.len() <= limit,
                "{what} passed its limit of {limit} for {scope}: {pods:?}"
            );
            is_reached |= pods.len() == limit;
        }
    }
    Ok(is_reached)
}

/// A cycle keeps to the limits, counting the moves in flight; with a journal, so does each window.
pub fn limits_hold(
    all: &[Judged<'_>],
    it: &Judged<'_>,
    log: &Log,
    coverage: &mut Coverage,
) -> Verdict {
    let (case, round) = (it.view.case, it.round);
    let was_handed_over = |pod: &Seen| {
        let known = all.iter().filter(|other| {
            (other.round.instance == round.instance || case.journal != Journal::Off)
                && round.dated.duration_since(other.round.dated) < TIME_TO_START
        });
        known.flat_map(Judged::effective).any(|(ask, asked)| {
            let is_over = log.moved.iter().any(|(uid, at)| *uid == pod.uid && *at <= round.viewed);
            ask.is_handed_over && asked.uid == pod.uid && ask.at < round.viewed && !is_over
        })
    };
    let is_in_flight = |pod: &&Seen| pod.is_live() && (pod.is_being_moved || was_handed_over(pod));
    let in_flight: Vec<_> = it.view.pods.iter().filter(is_in_flight).collect();
    let is_reached = within_limits(it, &in_flight, "a cycle")?;
    coverage.note_if(is_reached, "a limit is reached");
    let is_lost = it.effective().any(|(ask, _)| matches!(ask.code, None | Some(504)));
    coverage.note_if(is_reached && is_lost, "a limit is reached with a lost answer");
    let is_limited = case.rules.limits.iter().any(Option::is_some);
    coverage
        .note_if(is_limited && !in_flight.is_empty(), "a move in flight counts against a limit");

    let Some(window) = case.window() else { return Ok(()) };
    let is_inside = |other: &&Judged<'_>| {
        let is_exempt = case.journal == Journal::Default && other.round.instance == round.instance;
        other.round.began <= round.began && round.dated < other.round.dated + window && !is_exempt
    };
    let sharing = || all.iter().filter(is_inside);
    let earlier: Vec<_> = sharing().flat_map(Judged::effective).map(|(_, pod)| pod).collect();
    within_limits(it, &earlier, "a window")?;
    let has_predecessor = sharing()
        .any(|other| other.round.instance != round.instance && other.effective().count() > 0);
    coverage.note_if(is_limited && has_predecessor, "a window spans a restart");
    let is_default = case.journal == Journal::Default;
    coverage
        .note_if(is_limited && has_predecessor && is_default, "the default window spans a restart");
    Ok(())
}

/// The counts add up, and they are those of the distinct pods that the server may have evicted.
pub fn charges_match(all: &[Judged<'_>], it: &Judged<'_>, coverage: &mut Coverage) -> Verdict {
    let Some(report) = &it.round.report else { return Ok(()) };
    let (spent, view) = (&report.spent, &it.view);
    let asked: BTreeSet<_> = report.attempts.iter().map(|attempt| &attempt.choice.uid).collect();
    ensure!(asked.len() == report.attempts.len(), "a cycle asked for one pod twice");

    let paid = &view.paid;
    let is_refusal = |code| matches!(code, Some(403 | 429));
    let (mut least, mut most) = (BTreeSet::new(), BTreeSet::new());
    for ask in &it.round.asks {
        let pod = view.named(&ask.pod);
        let is_mover = matches!(view.app(pod).mark, Mark::Mover(_));
        let is_definite = it.is_undisturbed && !is_mover && is_refusal(ask.code);
        coverage.note_if(is_definite, "a refusal is definite");
        most.extend((!is_definite).then_some(&pod.uid));
    }
    least.extend(it.effective().map(|(_, pod)| &pod.uid).chain(paid));
    least.extend(&report.in_background);
    // No case has two budgets for one pod, so none of these answers is a refusal.
    let unclear = it.round.asks.iter().filter(|ask| ask.code >= Some(500));
    coverage.note_if(
        unclear.clone().any(|ask| ask.code == Some(500)),
        "an eviction is answered with 500",
    );
    least.extend(unclear.map(|ask| &view.named(&ask.pod).uid));
    most.extend(&least);
    // A pod that had no node when the journal noted it is charged anew for the one that it has now.
    let is_placed_since = |pod: &&Seen| {
        let noted = view.journal.iter().filter(|(uid, _)| *uid == pod.uid);
        let mut cycles = noted.flat_map(|(_, at)| {
            all.iter().filter(|it| it.round.dated.as_millisecond() == at.as_millisecond())
        });
        cycles.any(|it| pod.started > Some(it.round.began))
    };
    let most = most.len() + view.pods.iter().filter(is_placed_since).count();
    ensure!(least.len() <= spent.total, "{least:?} count against the limits, but it has {spent:?}");
    ensure!(
        spent.total <= most,
        "at most {most} pods count against the limits, but it has {spent:?}"
    );

    let [by_node, by_namespace] =
        [&spent.nodes, &spent.namespaces].map(|it| it.values().sum::<usize>());
    let is_charged = |outcome: &Outcome| {
        !matches!(outcome, Outcome::BudgetForbids(_) | Outcome::Throttled | Outcome::Refused(_))
    };
    let charged = report.attempts.iter().filter(|attempt| is_charged(&attempt.outcome));
    let nodeless = charged.filter(|attempt| attempt.choice.node.is_none()).count();
    coverage.note_if(nodeless > 0, "a pod without a node is charged");
    let is_exact = paid.is_empty() && report.in_background.is_empty();
    let adds_up = if is_exact { by_node + nodeless == spent.total } else { by_node <= spent.total };
    ensure!(adds_up && by_namespace == spent.total, "the counts do not add up: {spent:?}");
    Ok(())
}

/// A dry run writes nothing, and names the victims that a real one has on the same cluster.
pub fn dry_runs_tell(all: &[Judged<'_>], history: &[Change], coverage: &mut Coverage) -> Verdict {
    let Some(first) = all.first().filter(|it| it.round.is_dry) else { return Ok(()) };
    let first_real = all.iter().find(|it| !it.round.is_dry).map(|it| it.round.began);
    let is_early = |change: &&Change| first_real.is_none_or(|real| change.at <= real);
    let write = history.iter().filter(is_early).find(|change| author(change).is_some());
    ensure!(write.is_none(), "a dry run wrote to {}", write.unwrap().object.meta.name);
    let is_dry_throughout = first.view.case.mode == Mode::Dry;
    coverage.note_if(is_dry_throughout && !first.is_undisturbed, "a dry run meets faults");

    let Some(real) = all.get(1).filter(|it| !it.round.is_dry && it.is_undisturbed) else {
        return Ok(());
    };
    let versions = |it: &Judged<'_>| {
        let objects = [&it.round.pods, &it.round.nodes, &it.round.budgets].into_iter().flatten();
        objects.map(|object| object.meta.resource_version).collect::<Vec<_>>()
    };
    if let Some(report) = first.round.report.as_ref().filter(|_| first.is_undisturbed)
        && versions(first) == versions(real)
    {
        let goes = |outcome: &Outcome| matches!(outcome, Outcome::Evicted | Outcome::InBackground);
        let attempts = report.attempts.iter().filter(|attempt| goes(&attempt.outcome));
        let named: Vec<_> = attempts.map(|attempt| &attempt.choice.uid).collect();
        let victims: Vec<_> = real.effective().map(|(_, pod)| &pod.uid).collect();
        ensure!(named == victims, "the dry run named {named:?}, and {victims:?} went");
        coverage.note_if(!named.is_empty(), "a dry run names the victims");
    }
    Ok(())
}

/// An Event of success stands for one eviction, and no eviction waits for an Event.
pub fn events_match(all: &[Judged<'_>], history: &[Change], coverage: &mut Coverage) -> Verdict {
    let (mut evicted, mut announced) = (BTreeSet::new(), BTreeSet::new());
    for change in history.iter().filter(|change| author(change).is_some()) {
        if change.object.resource == ResourceId::PODS {
            evicted.insert(change.object.meta.uid.as_str());
        } else if change.object.resource == ResourceId::EVENTS && change.kind == ChangeKind::Added {
            let event = change.object.value();
            let pod = &event["involvedObject"];
            if event["type"] == "Normal" {
                let (uid, name) = (pod["uid"].as_str().unwrap(), &pod["name"]);
                ensure!(evicted.contains(uid), "{name} was said to be evicted, and was not");
                ensure!(announced.insert(uid.to_owned()), "{name} was twice said to be evicted");
            }
        }
    }
    for it in all {
        ensure!(
            !it.round.asks.iter().any(|ask| ask.follows_an_event),
            "an eviction waited for an Event"
        );
        let (works, mut removed) =
            (it.view.case.sink == Sink::Works, it.round.asks.iter().flat_map(|it| &it.removed));
        coverage.note_if(!works && removed.clone().count() > 0, "pods go while Events fail");
        let is_complete =
            !(works && it.is_undisturbed) || removed.all(|uid| announced.contains(uid));
        ensure!(is_complete, "an eviction got no Event");
    }
    coverage.note_if(!announced.is_empty(), "an Event is written");
    Ok(())
}
