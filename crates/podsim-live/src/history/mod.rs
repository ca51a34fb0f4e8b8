//! What a cluster did in a run, condensed to what two runs can have in common.

mod compare;
mod pods;
mod state;
mod text;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use podsim_apiserver::{Change, Object, ResourceId};
use podsim_scenario::{
    Action, Budget, Invariant, Options, Registry, Scenario, Settles, Wait, simulate,
};

pub use compare::Difference;
use state::State;
pub use text::ReadError;

/// A simulated history goes on for this long after the last step, since a real run may have got further.
const AFTERMATH: Duration = Duration::from_mins(3);
/// How many seeds get to make the choices that a real cluster made by chance.
const DRAWS: u64 = 20;

/// Each object's states and the reasons of its Events. It displays as YAML, which [`read`](Self::read) takes.
#[derive(Clone, Debug, PartialEq)]
pub struct History {
    /// When the last step was over, in seconds since the first. The history goes on beyond it.
    end: f64,
    /// In order of creation.
    lives: Vec<Life>,
}

/// One object, from its creation on.
#[derive(Clone, Debug, PartialEq)]
struct Life {
    /// Such as `pod/web`, or `pod of job/backup` where the name is generated.
    label: String,
    states: Vec<State>,
    /// When each reason was first given.
    events: BTreeMap<String, f64>,
}

impl History {
    /// The history of a scenario's simulated run.
    pub fn simulated(scenario: &Scenario, registry: &Registry) -> Self {
        Self::simulated_with(scenario.seed, scenario, registry)
    }

    /// Holds this history, a real one, against the scenario's simulated run. A DaemonSet's rollout takes
    /// its nodes by chance, so after one it may agree with the run of one of the next seeds instead.
    pub fn differences_from_simulator(
        &self,
        scenario: &Scenario,
        registry: &Registry,
    ) -> Vec<Difference> {
        let with = |seed| self.differences_from(&Self::simulated_with(seed, scenario, registry));
        let differences = with(scenario.seed);
        let mut others = (1..DRAWS).map(|draw| with(scenario.seed.wrapping_add(draw)));
        if !differences.is_empty() && self.has_rolled_daemons() && others.any(|it| it.is_empty()) {
            return Vec::new();
        }
        differences
    }

    fn has_rolled_daemons(&self) -> bool {
        let labels = self.lives.iter().map(|life| &life.label);
        let mut seen = BTreeSet::new();
        labels
            .filter(|it| it.starts_with("controllerrevision of daemonset/"))
            .any(|it| !seen.insert(it))
    }

    fn simulated_with(seed: u64, scenario: &Scenario, registry: &Registry) -> Self {
        let mut longer = scenario.clone();
        longer.steps.push(Action::Wait(Wait::For(AFTERMATH)).into());
        longer.invariants = vec![Invariant::Settles(Settles::Never)];
        longer.budget = Budget::default();
        let options =
            Options { seed: Some(seed), history: true, as_if_live: true, ..Options::default() };
        let report = simulate(&Arc::new(longer), registry, options).report;
        let aftermath = if report.outcome.is_ok() { AFTERMATH } else { Duration::ZERO };
        let end = report
            .start
            .checked_add(report.elapsed.saturating_sub(aftermath))
            .unwrap_or(report.start);
        Self::condense(
            &report.writes().cloned().collect::<Vec<_>>(),
            &scenario.cluster.namespace,
            report.start,
            end,
        )
    }

    pub(crate) fn condense(
        writes: &[Change],
        namespace: &str,
        start: Timestamp,
        end: Timestamp,
    ) -> Self {
        let seconds =
            |at: Timestamp| (at.duration_since(start).as_secs_f64().max(0.0) * 10.0).round() / 10.0;
        let mut lives: Vec<(&Object, Life)> = Vec::new();
        let mut by_uid = BTreeMap::new();
        for change in writes.iter().filter(|change| belongs(&change.object, namespace)) {
            let index = *by_uid.entry(change.object.meta.uid.as_str()).or_insert(lives.len());
            if index == lives.len() {
                let life =
                    Life { label: String::new(), states: Vec::new(), events: BTreeMap::new() };
                lives.push((&change.object, life));
            }
            let (states, state) =
                (&mut lives[index].1.states, State::after(change, seconds(change.at)));
            if states.last() != Some(&state) {
                states.push(state);
            }
        }
        for change in writes.iter().filter(|change| change.object.resource == ResourceId::EVENTS) {
            let event = change.object.value();
            let about = &event["involvedObject"];
            let is_named =
                |it: &Object| about["kind"] == it.kind() && about["name"] == it.meta.name;
            let about = match about["uid"].as_str() {
                Some(uid) => by_uid.get(uid).copied(),
                None => lives.iter().rposition(|(object, _)| is_named(object)),
            };
            // A Node's Events describe its host.
            let about = about.filter(|index| lives[*index].0.resource != ResourceId::NODES);
            if let Some((index, reason)) = about.zip(event["reason"].as_str()) {
                lives[index].1.events.entry(reason.to_owned()).or_insert(seconds(change.at));
            }
        }
        let first_versions: Vec<_> = lives.iter().map(|(object, _)| *object).collect();
        let labelled = lives.into_iter().zip(labels(&first_versions));
        let lives = labelled.map(|((_, life), label)| Life { label, ..life }).collect();
        Self { end: seconds(end), lives }
    }
}

/// Whether an object is part of the story, and not of the cluster's furniture.
fn belongs(object: &Object, namespace: &str) -> bool {
    let (resource, meta) = (&object.resource, &object.meta);
    match (resource.plural(), meta.name.as_str()) {
        ("events" | "leases", _)
        | ("serviceaccounts", "default")
        | ("configmaps", "kube-root-ca.crt") => false,
        ("namespaces", name) => name == namespace,
        ("nodes", _) => true,
        _ => meta.namespace == namespace,
    }
}

/// For each object, a label that holds from run to run. Generated names give way to the
/// owner's label, and a UID in a name to `*`.
fn labels(objects: &[&Object]) -> Vec<String> {
    let by_uid: BTreeMap<_, _> =
        objects.iter().enumerate().map(|(index, it)| (it.meta.uid.as_str(), index)).collect();
    let owner_of = |object: &Object| by_uid.get(object.meta.controller()?.uid.as_str()).copied();
    let mut labels = vec![String::new(); objects.len()];
    let mut order: Vec<_> = (0..objects.len()).collect();
    // Watches of different kinds may deliver a pod before its owner.
    let depth = |index: &usize| {
        let mut seen = BTreeSet::new();
        std::iter::successors(Some(*index), |it| owner_of(objects[*it]))
            .take_while(|it| seen.insert(*it))
            .count()
    };
    order.sort_by_key(depth);
    for index in order {
        let object = objects[index];
        let kind = object.kind().to_lowercase();
        let stem = object.value()["metadata"]["generateName"].as_str().map(str::to_owned);
        let is_hashed = matches!(object.kind(), "ReplicaSet" | "ControllerRevision" | "Job");
        let owner =
            owner_of(object).filter(|owner| is_hashed || objects[*owner].kind() != "StatefulSet");
        labels[index] = match (owner, stem) {
            (Some(owner), stem) if is_hashed || stem.is_some() => {
                let elders =
                    labels[..owner].iter().filter(|label| **label == labels[owner]).count();
                let number =
                    if elders == 0 { String::new() } else { format!(" (no. {})", elders + 1) };
                format!("{kind} of {}{number}", labels[owner])
            }
            (_, Some(stem)) if object.meta.controller().is_none() => format!("{kind}/{stem}*"),
            _ => {
                let name = &object.meta.name;
                match by_uid.keys().find(|uid| name.contains(**uid)) {
                    Some(uid) => format!("{kind}/{}", name.replace(uid, "*")),
                    None => format!("{kind}/{name}"),
                }
            }
        };
    }
    labels
}
