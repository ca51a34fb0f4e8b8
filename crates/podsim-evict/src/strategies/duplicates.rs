//! `RemoveDuplicates`: spreads an owner's like pods over the nodes that they could use.

use std::collections::BTreeMap;

use podsim_kube::pod;

use super::Scope;
use crate::cycle::Purpose::Placement;
use crate::protections::forbid;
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
        self.scope.remark(cycle);
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        let mut pods = cycle.movable_pods();
        pods.extend(cycle.model.pods.iter().filter(|pod| cycle.is_roaming(pod)));
        cycle.chooses_jointly = false;
        for pod in self.scope.of(pods) {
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

/// The `pods` that are on nodes come node by node.
fn thin_out<'a>(cycle: &mut Cycle<'a>, owner: &str, mut pods: Vec<&'a Candidate<'a>>) {
    let all = pods.len();
    pods.retain(|pod| cycle.stays(pod) && pod.node.is_some());
    let crowds = || pods.chunk_by(|a, b| a.node == b.node).filter(|crowd| crowd.len() > 1);
    let targets = count_targets(cycle, crowds().flat_map(|crowd| &crowd[1..]).copied());
    if targets == 0 {
        return;
    }
    // The descheduler counts only the pods that it may evict. No more go than by that count, and
    // none from a node that has only its share of all.
    let evictable = |cycle: &Cycle<'_>, pods: &[&Candidate<'_>]| {
        pods.iter().filter(|pod| cycle.filter(pod).is_ok()).count()
    };
    let (share, evictable_share) =
        (all.div_ceil(targets), evictable(cycle, &pods).div_ceil(targets));
    for crowd in crowds().filter(|crowd| crowd.len() > share) {
        let reason =
            format!("its node has {} pods of {owner}, for a share of {share}", crowd.len());
        let mut excess = crowd.len() - share;
        let mut allowed = evictable(cycle, crowd).saturating_sub(evictable_share);
        let mut crowd = crowd.to_vec();
        crowd.sort_by_cached_key(|pod| pod.rank());
        for pod in crowd {
            let may_go = |_: &Cycle<'_>| {
                let detail = "the pods of its owner that may be evicted are spread evenly";
                forbid(allowed == 0, "RemoveDuplicates", detail).map(|()| None)
            };
            if excess > 0 && cycle.relocate(pod, &reason, Placement, may_go) {
                (excess, allowed) = (excess - 1, allowed - 1);
            }
        }
    }
}

/// How many nodes the duplicates could use between them.
fn count_targets<'a>(
    cycle: &Cycle<'a>,
    duplicates: impl Iterator<Item = &'a Candidate<'a>>,
) -> usize {
    let mut targets = cycle.room.atlas.set([]);
    for pod in duplicates {
        let mut usable = cycle.hosts.clone();
        usable.keep(&cycle.course.kept);
        usable.keep(&cycle.room.atlas.reach(pod).nodes);
        if usable.len() > 1 {
            targets.add(&usable);
        }
    }
    targets.len()
}
