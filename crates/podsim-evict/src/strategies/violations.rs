//! Strategies for pods that the scheduler would no longer put where they are.

use k8s_openapi::api::core::v1::Taint;
use podsim_kube::fit;

use super::Scope;
use crate::{Args, Candidate, Cycle, Obstacle, Strategy};

pub struct Taints {
    scope: Scope,
    soft_too: bool,
    excluded: Vec<String>,
    included: Option<Vec<String>>,
}

impl Taints {
    pub fn read(args: &Args<'_>) -> Self {
        let [included, excluded] = args.either(["includedTaints", "excludedTaints"]);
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
        let model = cycle.model;
        let mut pods = self.scope.of(cycle.movable_pods());
        pods.sort_by_cached_key(|pod| pod.rank());
        for pod in pods {
            let mut taints = pod.node.into_iter().flat_map(|node| model.hosts[node].taints);
            let breaks = |it: &&Taint| self.counts(it) && !fit::is_tolerated(it, pod.tolerations());
            if let Some(taint) = taints.find(breaks) {
                let reason = format!("it does not tolerate {}:{}", spelling(taint), taint.effect);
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
        let mut pods = self.scope.of(cycle.movable_pods());
        pods.sort_by_cached_key(|pod| pod.rank());
        for type_ in &self.types {
            for &pod in &pods {
                let affinity =
                    pod.spec().and_then(|it| it.affinity.as_ref()?.node_affinity.as_ref());
                let Some((affinity, node)) = affinity.zip(pod.node) else { continue };
                let required = &affinity.required_during_scheduling_ignored_during_execution;
                if *type_ == PREFERRED {
                    follow_preference(cycle, pod, node);
                } else if required.is_some()
                    && !pod.node_affinity().allows(cycle.model.hosts[node].at)
                {
                    cycle.evict_to(
                        pod,
                        "its node no longer meets its required affinity",
                        |cycle| cycle.room.home(pod, cycle.hosts).map(Some).ok_or(Obstacle::NoRoom),
                    );
                }
            }
        }
    }
}

fn follow_preference<'a>(cycle: &mut Cycle<'a>, pod: &'a Candidate<'a>, node: usize) {
    let (hosts, affinity) = (&cycle.model.hosts, pod.node_affinity());
    let own = affinity.preference(hosts[node].at);
    let terms = pod.spec().and_then(|spec| {
        let affinity = spec.affinity.as_ref()?.node_affinity.as_ref()?;
        affinity.preferred_during_scheduling_ignored_during_execution.as_ref()
    });
    let best: i64 = terms.into_iter().flatten().map(|term| i64::from(term.weight)).sum();
    let is_better = |node: usize| affinity.preference(hosts[node].at) > own;
    if own < best && cycle.room.search(cycle.hosts, is_better).is_some() {
        cycle.evict_to(pod, "it prefers another node", |cycle| {
            cycle.back_off(pod)?;
            let wants = cycle.room.wants(pod);
            let home =
                cycle.room.search(cycle.hosts, |it| is_better(it) && cycle.room.fits(&wants, it));
            home.map(Some).ok_or(Obstacle::NoRoom)
        });
    }
}

pub struct AntiAffinity(Scope);

impl AntiAffinity {
    pub fn read(args: &Args<'_>) -> Self {
        Self(Scope::read(args))
    }

    fn rival<'a>(&self, cycle: &Cycle<'a>, pod: &Candidate<'a>) -> Option<&'a Candidate<'a>> {
        let (model, own) = (cycle.model, pod.node?);
        pod.neighbours.forbidden.iter().find_map(|term| {
            let domain = model.domain(own, term.topology_key())?;
            let is_near = |node: usize| {
                model.domain(node, term.topology_key()) == Some(domain)
                    && cycle.hosts.binary_search(&node).is_ok()
            };
            model.selected_by(term).into_iter().find(|other| {
                other.id != pod.id
                    && cycle.stays(other)
                    && other.node.is_some_and(is_near)
                    && self.0.covers(other)
            })
        })
    }
}

impl Strategy for AntiAffinity {
    fn run(&self, cycle: &mut Cycle<'_>) {
        let mut pods = self.0.of(cycle.movable_pods());
        pods.retain(|pod| !pod.neighbours.forbidden.is_empty());
        pods.sort_by_cached_key(|pod| pod.rank());
        for pod in pods {
            if let Some(rival) = self.rival(cycle, pod) {
                cycle.evict(
                    pod,
                    &format!("it must not run beside {}/{}", rival.namespace, rival.name),
                );
            }
        }
    }
}
