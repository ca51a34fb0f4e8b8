//! Where a simulated history differs from a real one, beyond what real runs differ in among themselves.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use super::state::{COUNTERS, DELETION, PHASE, State, distinct};
use super::{History, Life, pods};

/// Objects that a simulated run made within this many seconds are alike to their owner.
const TOGETHER: f64 = 1.0;
/// A simulated state that lasts no more seconds than this need not show on a real cluster.
const FLEETING: f64 = 2.0;

/// The first thing in which one object's two lives differ.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Difference {
    object: String,
    what: String,
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.object, self.what.replace('\n', "\n    "))
    }
}

impl History {
    /// Holds this history, a real one, against the simulator's.
    ///
    /// The two runs end at different points of whatever goes on in the background. So the real one has
    /// to show all that the simulated one does by its last step, and beyond that only what it does later.
    pub fn differences_from(&self, simulated: &Self) -> Vec<Difference> {
        let mut families: BTreeMap<&str, [Vec<&Life>; 2]> = BTreeMap::new();
        for (side, history) in [self, simulated].into_iter().enumerate() {
            history
                .lives
                .iter()
                .for_each(|life| families.entry(&life.label).or_default()[side].push(life));
        }
        let due = simulated.end;
        let differences = families.into_iter().flat_map(|(label, [real, simulated])| {
            let found = compare_family(&real, &simulated, due).into_iter();
            found.map(move |what| Difference { object: label.to_owned(), what })
        });
        differences.collect()
    }
}

fn born(life: &Life) -> f64 {
    life.states.first().map_or(0.0, |state| state.at)
}

fn compare_family(real: &[&Life], simulated: &[&Life], due: f64) -> Vec<String> {
    let least = simulated.iter().filter(|life| born(life) <= due).count();
    if !(least..=simulated.len()).contains(&real.len()) {
        return vec![format!("the real cluster had {}, the simulator {least}", real.len())];
    }
    let found = |one: usize, other: usize| compare_life(real[one], simulated[other], due);
    let fits = |one: usize, other: usize| {
        (born(simulated[one]) - born(simulated[other])).abs() < TOGETHER
            && found(one, other).is_none()
    };
    let mut partners = vec![None; simulated.len()];
    let lonely: Vec<_> = (0..real.len())
        .filter(|one| !pair(*one, &fits, &mut partners, &mut BTreeSet::new()))
        .collect();
    let free = (0..simulated.len()).filter(|other| partners[*other].is_none());
    let describe = |(one, other): (usize, usize)| {
        let what = found(one, other).unwrap_or_else(|| "it was made out of turn".to_owned());
        if real.len() > 1 { format!("number {}: {what}", one + 1) } else { what }
    };
    lonely.into_iter().zip(free).map(describe).collect()
}

/// Finds `one` a partner, if need be by finding another for whoever has it.
fn pair(
    one: usize,
    fits: &impl Fn(usize, usize) -> bool,
    partners: &mut [Option<usize>],
    tried: &mut BTreeSet<usize>,
) -> bool {
    (0..partners.len()).any(|other| {
        let is_won = fits(one, other)
            && tried.insert(other)
            && partners[other].is_none_or(|rival| pair(rival, fits, partners, tried));
        if is_won {
            partners[other] = Some(one);
        }
        is_won
    })
}

fn compare_life(real: &Life, simulated: &Life, due: f64) -> Option<String> {
    if real.label.starts_with("pod/") || real.label.starts_with("pod ") {
        let (ours, theirs) = (pods::steady(&real.states), pods::steady(&simulated.states));
        // A probe can race the kill.
        let is_deleted = ours.iter().any(|state| !state.get(DELETION).is_empty());
        let mut strays = if is_deleted { vec!["Unhealthy"] } else { Vec::new() };
        // A busy kubelet may be late with the token's volume.
        strays.extend(Some("FailedMount").filter(|it| !simulated.events.contains_key(*it)));
        return compare_states(&ours, &theirs, due)
            .or_else(|| pods::mistiming(&ours, &theirs))
            .or_else(|| compare_events(real, simulated, due, &strays));
    }
    let (ours, theirs) = (tracks(real), tracks(simulated));
    let names: BTreeSet<_> = ours.keys().chain(theirs.keys()).collect();
    let track = |tracks: &BTreeMap<String, Vec<State>>, name: &str| {
        tracks.get(name).cloned().unwrap_or_default()
    };
    names
        .into_iter()
        .find_map(|name| compare_states(&track(&ours, name), &track(&theirs, name), due))
        .or_else(|| compare_counters(real, simulated, due))
        // A budget can race the creation of its pods.
        .or_else(|| compare_events(real, simulated, due, &["NoPods"]))
}

/// The sequences of anything but a pod. Conditions change independently, so each has its own.
fn tracks(life: &Life) -> BTreeMap<String, Vec<State>> {
    let is_general = |key: &str| [DELETION, PHASE, "reason"].contains(&key);
    let mut tracks = BTreeMap::from([(
        String::new(),
        life.states.iter().map(|it| it.only(is_general)).collect(),
    )]);
    // A Node's readiness counts once it has registered.
    let is_registering =
        |state: &&State| life.label.starts_with("node/") && !state.get("Ready").starts_with("True");
    for state in
        life.states.iter().skip_while(is_registering).filter(|it| it.get(DELETION).is_empty())
    {
        for key in state.facts.keys().filter(|key| !is_general(key) && *key != COUNTERS) {
            tracks.entry(key.clone()).or_insert_with(Vec::new).push(state.only(|it| it == key));
        }
    }
    tracks.into_iter().map(|(name, states)| (name, distinct(states))).collect()
}

/// How many states of each agree. A real writer that is late folds a fleeting state into the next.
fn align(real: &[State], simulated: &[State]) -> (usize, usize) {
    let is_fleeting = |index: usize| {
        simulated.get(index + 1).is_some_and(|next| next.at - simulated[index].at <= FLEETING)
    };
    let mut next = 0;
    for (same, state) in real.iter().enumerate() {
        let mut candidates =
            (next..simulated.len()).take_while(|it| *it == next || is_fleeting(it - 1));
        match candidates.find(|index| simulated[*index] == *state) {
            Some(index) => next = index + 1,
            None => return (same, next),
        }
    }
    (real.len(), next)
}

fn compare_states(real: &[State], simulated: &[State], due: f64) -> Option<String> {
    let (same, matched) = align(real, simulated);
    let (ours, theirs) = (real.get(same), simulated.get(matched));
    if ours.is_none() {
        // A real crash loop turns more slowly, and so may be a turn behind at the end.
        let seen: Vec<_> = real.iter().map(pods::uncounted).collect();
        let mut missed = simulated[matched..].iter().filter(|state| state.at <= due);
        if missed.all(|state| real.len() > 2 && seen.contains(&pods::uncounted(state))) {
            return None;
        }
    }
    let side = |name: &str, state: Option<&State>, other: Option<&State>| {
        let Some(state) = state else { return format!("{name}: no further state") };
        let other = other.or(real[..same].last());
        let keys: BTreeSet<_> =
            state.facts.keys().chain(other.iter().flat_map(|it| it.facts.keys())).collect();
        let keys =
            keys.into_iter().filter(|key| other.is_none_or(|it| it.get(key) != state.get(key)));
        let facts: Vec<_> = keys
            .map(|key| match state.get(key) {
                "" => format!("no {key}"),
                fact => format!("{key} {fact}"),
            })
            .collect();
        format!("{name} at {}s: {}", state.at, facts.join("; "))
    };
    Some(format!(
        "state {} differs\n{}\n{}",
        same + 1,
        side("real", ours, theirs),
        side("simulated", theirs, ours)
    ))
}

/// Only where they end up: the counts on the way depend on what a controller sees together.
fn compare_counters(real: &Life, simulated: &Life, due: f64) -> Option<String> {
    let ours = real.states.last()?.get(COUNTERS);
    let from = simulated.states.iter().rposition(|state| state.at <= due).unwrap_or(0);
    let theirs = simulated.states.get(from..)?;
    theirs.iter().all(|state| state.get(COUNTERS) != ours).then(|| {
        let theirs = theirs.first().map_or("", |state| state.get(COUNTERS));
        format!("the last counters differ\nreal: {ours}\nsimulated: {theirs}")
    })
}

fn compare_events(real: &Life, simulated: &Life, due: f64, strays: &[&str]) -> Option<String> {
    let only = |one: &Life, other: &Life, until: f64| {
        let own = one.events.iter().filter(|(reason, at)| {
            **at <= until
                && !other.events.contains_key(*reason)
                && !strays.contains(&reason.as_str())
        });
        own.map(|(reason, _)| reason.as_str()).collect::<Vec<_>>().join(", ")
    };
    let sides = [
        ("real cluster", only(real, simulated, f64::MAX)),
        ("simulator", only(simulated, real, due)),
    ];
    let sides = sides.into_iter().filter(|(_, reasons)| !reasons.is_empty());
    let lines: Vec<_> =
        sides.map(|(name, reasons)| format!("only the {name} has the Events {reasons}")).collect();
    (!lines.is_empty()).then(|| lines.join("\n"))
}
