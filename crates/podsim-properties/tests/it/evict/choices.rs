//! What must hold of the victims that the strategies choose.

use std::collections::BTreeMap;

use podsim_evict::{Obstacle, Outcome};

use super::case::{Mark, Owner, Spread, Wish};
use super::record::Judged;
use super::rules::{BUSY, DEVIATION, IDLE, LIFETIME_SECONDS, RESTARTS, Rule};
use super::view::{Places, Seen, View};
use super::{Coverage, Verdict, ensure};

/// Each victim has something against it that is not already being mended: pods that terminate or
/// have just been evicted are in no conflict and no excess, and their replacements count as coming.
pub fn victims_have_cause(it: &Judged<'_>, coverage: &mut Coverage) -> Verdict {
    let view = &it.view;
    let mut gone: Vec<_> =
        view.pods.iter().filter(|pod| it.is_in_background(pod)).map(|pod| pod.id).collect();
    for (ask, pod) in it.effective() {
        if gone.contains(&pod.id) {
            continue;
        }
        let has_cause = match ask.rule {
            // Once a group is uneven, how many go is the descheduler's arithmetic.
            Rule::Spread { .. } => {
                let mut asks = it.round.asks.iter().filter(|other| other.rule == ask.rule);
                let first = asks.find(|other| view.named(&other.pod).app == pod.app);
                first.is_some_and(|first| first.pod != pod.name) || is_uneven(view, pod, &gone)
            }
            Rule::Pack => it.round.report.is_none() || is_given_up(it, pod),
            rule => offends(view, rule, pod, &gone),
        };
        ensure!(has_cause, "{} took {} without cause", ask.rule.name(), pod.name);
        gone.push(pod.id);
    }
    for rule in ALL_RULES {
        coverage
            .note_if(it.effective().any(|(ask, _)| ask.rule.name() == rule.name()), rule.name());
    }
    let compares = |(rule, _): (Rule, _)| {
        matches!(
            rule,
            Rule::AntiAffinity | Rule::Duplicates | Rule::Spread { .. } | Rule::Relieve { .. }
        )
    };
    let is_leaving = view.pods.iter().any(|pod| pod.is_terminating && pod.app == 0);
    let compares = view.case.rules.all().take(1).any(compares);
    coverage.note_if(is_leaving && compares, "a group is judged while its victims terminate");
    Ok(())
}

const ALL_RULES: [Rule; 10] = {
    use Rule::*;
    let [taints, spread, relieve] =
        [Taints { soft_too: false }, Spread { must_fit: true }, Relieve { around_mean: false }];
    [taints, Affinity, AntiAffinity, Restarts, Failed, LifeTime, Duplicates, spread, relieve, Pack]
};

/// Whether a rule that goes by one pod or its node has something against `pod`.
pub fn offends(view: &View<'_>, rule: Rule, pod: &Seen, gone: &[usize]) -> bool {
    let (app, places) = (view.app(pod), view.places(gone));
    let ready = |node: &usize| view.hosts[*node].is_ready;
    let places: Places = places.into_iter().map(|place| place.filter(ready)).collect();
    match (rule, places[pod.id]) {
        (Rule::Failed, _) => pod.phase == "Failed",
        (Rule::LifeTime, _) => view.now.duration_since(pod.created).as_secs() > LIFETIME_SECONDS,
        (Rule::Restarts, _) => pod.restarts >= RESTARTS && pod.node.filter(ready).is_some(),
        (Rule::Taints { soft_too }, Some(node)) => {
            let host = &view.hosts[node];
            app.mark != Mark::Tolerant && (host.has_hard_taint || (soft_too && host.has_soft_taint))
        }
        (Rule::Affinity, Some(node)) if app.wish == Wish::PrefersFast => {
            let is_fast = |node: usize| view.case.machines[node].is_fast;
            let is_open = |node| view.admits(pod, node) && !view.hosts[node].is_cordoned;
            !is_fast(node) && view.ready_nodes().any(|other| is_fast(other) && is_open(other))
        }
        (Rule::Affinity, Some(node)) => app.wish == Wish::NeedsDisk && !view.hosts[node].has_disk,
        (Rule::AntiAffinity, Some(node)) => view.has_rival(pod, node, &places),
        (Rule::Duplicates, Some(node)) => {
            let siblings = || view.pods.iter().filter(|it| it.app == pod.app);
            let all = siblings().filter(|it| places[it.id].is_some() || is_coming(view, it, gone));
            let targets = view.ready_nodes().filter(|node| view.admits(pod, *node)).count();
            let here = siblings().filter(|it| places[it.id] == Some(node)).count();
            targets > 1 && here > all.count().div_ceil(targets)
        }
        (Rule::Relieve { around_mean }, Some(node)) => {
            let bound = if around_mean { least_mean(view) + DEVIATION } else { BUSY };
            view.load(&places, node) > bound.min(100.0) - 1e-9 * f64::from(around_mean)
        }
        _ => false,
    }
}

/// Whether the scheduler has yet to place the pod, or its replacement.
fn is_coming(view: &View<'_>, pod: &Seen, gone: &[usize]) -> bool {
    view.is_awaited(pod) || (pod.is_live() && (pod.node.is_none() || gone.contains(&pod.id)))
}

/// The mean load, with all pods that are sure to stay in the cluster.
pub fn least_mean(view: &View<'_>) -> f64 {
    let stays = |pod: &Seen| {
        let app = view.app(pod);
        (pod.is_live() || view.is_awaited(pod))
            && !pod.is_finished()
            && (app.owner != Owner::Nobody || app.mark != Mark::Invites)
    };
    let places = view.pods.iter().map(|pod| pod.node.filter(|_| stays(pod))).collect();
    let sum: f64 = view.ready_nodes().map(|node| view.load(&places, node)).sum();
    sum / view.ready_nodes().count() as f64
}

/// Whether a constraint of the pod's is broken even if all that are coming land well.
fn is_uneven(view: &View<'_>, pod: &Seen, gone: &[usize]) -> bool {
    let (app, places) = (view.app(pod), view.places(gone));
    let siblings = || view.pods.iter().filter(|it| it.app == pod.app);
    let is_broken = |Spread { key, max_skew, .. }| {
        let mut sizes = BTreeMap::new();
        for node in view.ready_nodes() {
            let here = siblings().filter(|it| places[it.id] == Some(node)).count();
            *sizes.entry(view.domain(key, node)).or_insert(0) += here;
        }
        for _ in siblings().filter(|it| is_coming(view, it, gone)) {
            *sizes.values_mut().min().unwrap() += 1;
        }
        sizes.values().max().unwrap() - sizes.values().min().unwrap() > max_skew
    };
    // Nothing replaces a pod without an owner, so evicting one can unbalance the rest.
    app.owner == Owner::Nobody || app.spreads().into_iter().any(is_broken)
}

/// Whether the pod's node is idle, and is emptied whole unless the server refuses.
fn is_given_up(it: &Judged<'_>, pod: &Seen) -> bool {
    let (view, node) = (&it.view, pod.node.unwrap());
    let by_others = it.round.asks.iter().filter(|ask| ask.rule != Rule::Pack);
    let mut gone: Vec<_> = by_others.map(|ask| view.named(&ask.pod).id).collect();
    gone.extend(view.pods.iter().filter(|pod| it.is_in_background(pod)).map(|pod| pod.id));
    let places = view.places(&gone);
    let mut rest = view.pods.iter().filter(|other| places[other.id] == Some(node));
    let is_unhindered = it.is_undisturbed && it.effective().count() == it.round.asks.len();
    view.load(&places, node) <= IDLE
        && (!is_unhindered
            || rest.all(|pod| it.has_asked_for(pod) || view.app(pod).mark == Mark::Static))
}

/// No pod goes while its like, of lower priority, stays.
pub fn lower_priority_goes_first(
    all: &[Judged<'_>],
    it: &Judged<'_>,
    coverage: &mut Coverage,
) -> Verdict {
    let view = &it.view;
    let likeness = |pod: &Seen| {
        (pod.app, pod.node, pod.phase.clone(), pod.is_ready, pod.restarts, pod.created, pod.started)
    };
    // One that the journal has already charged needs no share of the limits.
    let is_unpaid = |pod: &Seen| !view.paid.contains(&pod.uid);
    for (_, pod) in it.effective().filter(|(_, pod)| it.round.report.is_some() && is_unpaid(pod)) {
        let likes = view.pods.iter().filter(|other| likeness(other) == likeness(pod));
        for other in likes.filter(|other| !other.is_terminating && !it.is_in_background(other)) {
            let earlier = || all.iter().filter(|earlier| earlier.round.began <= it.round.began);
            let stays = !earlier().any(|earlier| earlier.has_asked_for(other));
            // Whether a pod that minds its neighbours fits changes from one eviction to the next.
            let mut spared = it.round.report.iter().flat_map(|report| &report.spared);
            let had_no_room = it.round.asks.len() > 1
                && spared.any(|it| {
                    it.choice.uid == other.uid
                        && matches!(it.obstacle, Obstacle::NoRoom | Obstacle::Unbalances(_))
                });
            let is_wrong = stays && other.priority < pod.priority && !had_no_room;
            ensure!(!is_wrong, "{} went before {}, of lower priority", pod.name, other.name);
            coverage
                .note_if(stays && other.priority > pod.priority, "a pod goes and its better stays");
        }
    }
    Ok(())
}

/// With `nodeFit`, there is a way to place the replacements of all of a cycle's victims.
pub fn victims_fit_together(it: &Judged<'_>, coverage: &mut Coverage) -> Verdict {
    let (view, Some(report)) = (&it.view, &it.round.report) else { return Ok(()) };
    let is_unsure =
        |outcome: &Outcome| matches!(outcome, Outcome::Unknown(_) | Outcome::AlreadyGone);
    // Where other pods on the move land is not known, and can decide who fits beside them.
    if it.round.asks.iter().any(|ask| !ask.guards.node_fit)
        || report.attempts.iter().any(|attempt| is_unsure(&attempt.outcome))
        || view.pods.iter().any(|pod| view.is_awaited(pod) || it.is_in_background(pod))
    {
        return Ok(());
    }
    let mut victims: Vec<_> = it.effective().map(|(_, pod)| pod).collect();
    victims.retain(|pod| pod.is_live() && pod.node.is_some());
    victims.dedup_by_key(|pod| pod.id);
    let names: Vec<_> = victims.iter().map(|pod| &pod.name).collect();
    ensure!(
        can_place(view, &victims, &mut view.places(&[])),
        "there is no room for all of {names:?}"
    );
    let is_short = report.spared.iter().any(|spared| spared.obstacle == Obstacle::NoRoom);
    coverage.note_if(victims.len() > 1, "several victims need room");
    coverage.note_if(!victims.is_empty() && is_short, "victims use up the room");
    Ok(())
}

fn can_place(view: &View<'_>, victims: &[&Seen], places: &mut Places) -> bool {
    let Some((pod, rest)) = victims.split_first() else { return true };
    view.ready_nodes().any(|node| {
        places[pod.id] = pod.node;
        let fits = view.fits(pod, node, places);
        places[pod.id] = Some(node);
        let works = fits && can_place(view, rest, places);
        places[pod.id] = pod.node;
        works
    })
}
