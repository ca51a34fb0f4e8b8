//! `RemoveDuplicates`: spreads an owner's like pods over the nodes that they could use.

use std::collections::{BTreeMap, BTreeSet};

use podsim_kube::{fit, pod};

use super::Scope;
use crate::{Args, Candidate, Cycle, Strategy};

pub struct Duplicates {
    scope: Scope,
    spared_owners: Vec<String>,
}

impl Duplicates {
    pub fn read(args: &Args<'_>) -> Self {
        Self { scope: Scope::read_namespaces(args), spared_owners: args.list("excludeOwnerKinds") }
    }
}

impl Strategy for Duplicates {
    fn run(&self, cycle: &mut Cycle<'_>) {
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for pod in self.scope.of(cycle.movable_pods()) {
            if pod.has_owner_among(&self.spared_owners) {
                continue;
            }
            let mut images: Vec<_> =
                pod::app_containers(pod.pod).iter().map(|it| &it.image).collect();
            images.sort();
            for owner in pod.owners() {
                let key = (pod.namespace, &owner.kind, &owner.name, images.clone());
                groups.entry(key).or_default().push(pod);
            }
        }
        for ((_, kind, name, _), pods) in groups {
            thin_out(cycle, &format!("{kind} {name}"), pods);
        }
    }
}

/// `pods` come node by node.
fn thin_out<'a>(cycle: &mut Cycle<'a>, owner: &str, mut pods: Vec<&'a Candidate<'a>>) {
    pods.retain(|pod| cycle.stays(pod));
    let crowds = || pods.chunk_by(|a, b| a.node == b.node).filter(|crowd| crowd.len() > 1);
    let targets = count_targets(cycle, crowds().flat_map(|crowd| &crowd[1..]).copied(), pods.len());
    if targets == 0 {
        return;
    }
    let share = pods.len().div_ceil(targets);
    for crowd in crowds() {
        let reason =
            format!("its node has {} pods of {owner}, for a share of {share}", crowd.len());
        let (mut excess, mut crowd) = (crowd.len().saturating_sub(share), crowd.to_vec());
        crowd.sort_by_cached_key(|pod| pod.rank());
        for pod in crowd {
            if excess > 0
                && cycle.evict_to(pod, &reason, |cycle| cycle.back_off(pod).map(|()| None))
            {
                excess -= 1;
            }
        }
    }
}

/// How many nodes the duplicates could use between them. Past `enough`, more change nothing.
fn count_targets<'a>(
    cycle: &Cycle<'a>,
    duplicates: impl Iterator<Item = &'a Candidate<'a>>,
    enough: usize,
) -> usize {
    let (mut targets, mut last) = (BTreeSet::<usize>::new(), None);
    for pod in duplicates {
        let asks = (pod.node_affinity(), pod.tolerations());
        if last.as_ref() == Some(&asks) {
            continue;
        }
        let usable = cycle.hosts.iter().filter(|node| {
            let host = &cycle.model.hosts[**node];
            asks.0.allows(host.at) && fit::blocking_taint(host.taints, asks.1).is_none()
        });
        let usable: Vec<_> = usable.take(enough).collect();
        if usable.len() > 1 {
            targets.extend(usable);
        }
        last = Some(asks);
    }
    targets.len()
}
