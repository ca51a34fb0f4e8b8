//! `RemovePodsViolatingTopologySpreadConstraint`: moves pods from full domains to empty ones.

mod group;
mod pass;

use std::cell::OnceCell;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use group::{Ground, Group};
use pass::Balancer;

use super::Scope;
use crate::candidate::HARD;
use crate::{Args, Candidate, Cycle, Input, Strategy};

pub struct Spread {
    scope: Scope,
    enforced: Vec<&'static str>,
    must_fit: bool,
}

impl Spread {
    pub fn read(args: &Args<'_>) -> Self {
        let listed = args.words("constraints", &[HARD, "ScheduleAnyway"]);
        Self {
            scope: Scope::read(args),
            enforced: if listed.is_empty() { vec![HARD] } else { listed },
            must_fit: args.get("topologyBalanceNodeFit").unwrap_or(true),
        }
    }

    fn groups<'a>(&self, cycle: &mut Cycle<'a>) -> Vec<Group<'a>> {
        let (mut grounds, mut groups) = (BTreeMap::new(), BTreeMap::new());
        for pod in cycle.movable_pods() {
            for constraint in pod.spread() {
                let Some(selector) = pod.spread_selector(constraint) else { continue };
                let (key, kind) = (&*constraint.topology_key, &*constraint.when_unsatisfiable);
                let layout = cycle.room.atlas.layout(pod, constraint);
                let identity = (pod.namespace, selector.clone(), layout.id, constraint.max_skew);
                let group = groups.entry(identity).or_insert_with(|| {
                    let ground = grounds.entry(layout.id);
                    let ground = ground.or_insert_with(|| Rc::new(Ground::of(&layout, cycle)));
                    let mut pods = cycle.model.matching(&selector, Some(pod.namespace));
                    pods.sort_by_cached_key(|pod| (is_choosy(pod), pod.rank()));
                    Group {
                        key,
                        max_skew: usize::try_from(constraint.max_skew).unwrap_or(1).max(1),
                        namespace: pod.namespace,
                        selector,
                        ground: Rc::clone(ground),
                        pods,
                        census: OnceCell::new(),
                        is_hard: false,
                        is_enforced: false,
                    }
                });
                group.is_hard |= kind == HARD;
                group.is_enforced |= self.enforced.contains(&kind) && self.scope.covers(pod);
            }
        }
        let mut groups: Vec<_> = groups.into_values().collect();
        // Pods that are spread over hosts are often spread over zones by that alone.
        groups.sort_by_key(|group| (!group.is_hard, Reverse(group.ground.layout.width)));
        groups
    }
}

fn is_choosy(pod: &Candidate<'_>) -> bool {
    let labels = pod.spec().and_then(|spec| spec.node_selector.as_ref());
    labels.is_some_and(|labels| !labels.is_empty()) || pod.stated_node_affinity().is_some()
}

impl Strategy for Spread {
    fn run(&self, cycle: &mut Cycle<'_>) {
        self.scope.remark(cycle);
        let groups = self.groups(cycle);
        if !groups.is_empty() && !groups.iter().any(|group| group.is_enforced) {
            cycle.note("none of its pods has a constraint of the kinds that `constraints` lists");
        }
        let mut heeded = BTreeMap::<_, Vec<_>>::new();
        for group in groups.iter().filter(|group| group.is_hard || group.is_enforced) {
            group.pods.iter().for_each(|pod| heeded.entry(pod.id).or_default().push(group));
        }
        let moved = BTreeSet::from_iter(cycle.sent_before().map(|pod| pod.id));
        let mut balancer = Balancer { strategy: self, heeded, moved };
        for group in groups.iter().filter(|group| group.is_enforced) {
            while balancer.pass(cycle, group) {}
            cycle.hold_course();
        }
    }

    fn needs(&self) -> Vec<Input> {
        vec![Input::Volumes]
    }
}
