//! Strategies for pods that the scheduler would no longer put where they are.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::Taint;
use podsim_kube::fit::{self, NodeAffinity, PodTerm};

use super::Scope;
use crate::cycle::Purpose::Placement;
use crate::room::NodeSet;
use crate::{Args, Candidate, Cycle, Input, Obstacle, Strategy};

pub struct Taints {
    scope: Scope,
    soft_too: bool,
    excluded: Vec<String>,
    included: Option<Vec<String>>,
}

impl Taints {
    pub fn read(args: &Args<'_>) -> Self {
        let [included, excluded] = args.either(["includedTaints", "excludedTaints"]);
        if args.has("includedTaints") && included.is_empty() {
            args.warn("includedTaints", "an empty list lets no taint count; leave it out for all");
        }
        Self {
            scope: Scope::read(args),
            soft_too: args.flag("includePreferNoSchedule"),
            excluded,
            included: args.has("includedTaints").then_some(included),
        }
    }

    fn counts(&self, taint: &Taint) -> bool {
        let lists = |list: &[String]| list.contains(&taint.key) || list.contains(&spelling(taint));
        (taint.effect == "NoSchedule" || (self.soft_too && taint.effect == "PreferNoSchedule"))
            && !lists(&self.excluded)
            && self.included.as_deref().is_none_or(lists)
    }
}

fn spelling(taint: &Taint) -> String {
    match taint.value.as_deref() {
        None | Some("") => taint.key.clone(),
        Some(value) => format!("{}={value}", taint.key),
    }
}

impl Strategy for Taints {
    fn run(&self, cycle: &mut Cycle<'_>) {
        self.scope.remark(cycle);
        let model = cycle.model;
        let mut pods = self.scope.of(cycle.movable_pods());
        pods.sort_by_cached_key(|pod| pod.rank());
        for pod in pods {
            let taints = pod.node.into_iter().flat_map(|node| model.hosts[node].taints);
            let breaks = |it: &&Taint| self.counts(it) && !fit::is_tolerated(it, pod.tolerations());
            let is_soft = |taint: &Taint| taint.effect != "NoSchedule";
            let Some(taint) = taints.filter(breaks).min_by_key(|it| is_soft(it)) else { continue };
            let reason = format!("it does not tolerate {}:{}", spelling(taint), taint.effect);
            if is_soft(taint) {
                cycle.relocate(pod, &reason, Placement, |_| Ok(None));
            } else {
                cycle.evict(pod, &reason);
            }
        }
    }
}

const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
const PREFERRED: &str = "preferredDuringSchedulingIgnoredDuringExecution";

pub struct Affinity {
    scope: Scope,
    types: Vec<&'static str>,
}

impl Affinity {
    pub fn read(args: &Args<'_>) -> Self {
        let key = "nodeAffinityType";
        if args.require::<Vec<String>>(key).is_some_and(|types| types.is_empty()) {
            args.complain(key, &format!("list {REQUIRED}, {PREFERRED} or both"));
        }
        Self { scope: Scope::read(args), types: args.words(key, &[REQUIRED, PREFERRED]) }
    }
}

impl Strategy for Affinity {
    fn run(&self, cycle: &mut Cycle<'_>) {
        self.scope.remark(cycle);
        let mut pods = self.scope.of(cycle.movable_pods());
        pods.retain(|pod| pod.stated_node_affinity().is_some());
        pods.sort_by_cached_key(|pod| pod.rank());
        let mut preferences = Preferences::new();
        for type_ in &self.types {
            for &pod in &pods {
                let Some((spec, node)) = pod.spec().zip(pod.node) else { continue };
                let (affinity, own) = (NodeAffinity::of(spec), cycle.model.hosts[node].at);
                if *type_ == PREFERRED {
                    follow_preference(
                        cycle,
                        pod,
                        &affinity,
                        affinity.preference(own),
                        &mut preferences,
                    );
                } else if pod.required_nodes().is_some() && !affinity.allows(own) {
                    cycle.evict_to(
                        pod,
                        "its node no longer meets its required affinity",
                        |cycle| cycle.room.home(pod, cycle.hosts).map(Some).ok_or(Obstacle::NoRoom),
                    );
                }
            }
        }
    }

    fn needs(&self) -> Vec<Input> {
        vec![Input::Volumes]
    }
}

/// For pods of one reach and one score, the nodes that score higher.
type Preferences = BTreeMap<(usize, i64), NodeSet>;

fn follow_preference<'a>(
    cycle: &mut Cycle<'a>,
    pod: &'a Candidate<'a>,
    affinity: &NodeAffinity,
    own: i64,
    known: &mut Preferences,
) {
    let terms = pod.stated_node_affinity().into_iter().flat_map(|affinity| {
        affinity.preferred_during_scheduling_ignored_during_execution.iter().flatten()
    });
    if own >= terms.map(|term| i64::from(term.weight)).sum() {
        return;
    }
    let (atlas, hosts) = (&cycle.room.atlas, &cycle.model.hosts);
    let better = known.entry((atlas.reach(pod).id, own)).or_insert_with(|| {
        atlas.set(cycle.hosts.iter().filter(|node| affinity.preference(hosts[*node].at) > own))
    });
    if !better.is_empty() {
        cycle.relocate(pod, "it prefers another node", Placement, |cycle| {
            cycle.room.search(&cycle.wants(pod), better, None).map(Some).ok_or(Obstacle::NoRoom)
        });
    }
}

pub struct AntiAffinity(Scope);

/// What a term counts as one place: a value of its label, or a node that lacks the label.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Place<'a> {
    Domain(&'a str),
    Node(usize),
}

impl<'a> Place<'a> {
    fn of(node: usize, term: &PodTerm, cycle: &Cycle<'a>) -> Self {
        let value = cycle.model.hosts[node].at.labels.get(term.topology_key());
        value.map_or(Self::Node(node), |value| Self::Domain(value))
    }
}

/// The pods that a term is about, place by place.
type Crowds<'a> = BTreeMap<Place<'a>, Vec<&'a Candidate<'a>>>;

impl AntiAffinity {
    pub fn read(args: &Args<'_>) -> Self {
        Self(Scope::read(args))
    }

    fn crowds<'a>(&self, cycle: &Cycle<'a>, term: &PodTerm) -> Crowds<'a> {
        let mut crowds = Crowds::new();
        for pod in self.0.of(cycle.model.selected_by(term)) {
            let node = cycle.room.place(pod).filter(|node| cycle.hosts.contains(*node));
            if let Some(node) = node.filter(|_| cycle.stays(pod)) {
                crowds.entry(Place::of(node, term, cycle)).or_default().push(pod);
            }
        }
        // Those that go last are asked first, so that a search passes few that have gone.
        crowds.values_mut().for_each(|crowd| crowd.sort_by_cached_key(|pod| pod.rank()));
        crowds
    }
}

impl Strategy for AntiAffinity {
    fn run(&self, cycle: &mut Cycle<'_>) {
        self.0.remark(cycle);
        let mut pods = self.0.of(cycle.movable_pods());
        pods.retain(|pod| !pod.shuns.is_empty());
        pods.sort_by_cached_key(|pod| pod.rank());
        let mut known = BTreeMap::new();
        for pod in pods {
            let conflict = pod.shuns.iter().find_map(|term| {
                let place = Place::of(pod.node?, term, cycle);
                let crowd =
                    known.entry(term).or_insert_with(|| self.crowds(cycle, term)).get(&place);
                let rival =
                    crowd?.iter().rfind(|other| other.id != pod.id && cycle.stays(other))?;
                Some((format!("it must not run beside {}/{}", rival.namespace, rival.name), place))
            });
            match conflict {
                Some((reason, Place::Domain(_))) => cycle.evict(pod, &reason),
                // The scheduler sees no conflict on a node without the label.
                Some((reason, Place::Node(_))) => {
                    cycle.relocate(pod, &reason, Placement, |_| Ok(None))
                }
                None => false,
            };
        }
    }
}
