//! `RemovePodsViolatingTopologySpreadConstraint`: moves pods from full domains to empty ones.

mod group;
mod pass;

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
                        ground: Rc::clone(ground),
                        pods,
                        hard: None,
                        is_enforced: false,
                    }
                });
                if kind == HARD && group.hard.is_none() {
                    group.hard =
                        Some(cycle.room.spread_census(&layout, key, pod.namespace, &selector));
                }
                group.is_enforced |= self.enforced.contains(&kind) && self.scope.covers(pod);
            }
        }
        groups.into_values().collect()
    }
}

fn is_choosy(pod: &Candidate<'_>) -> bool {
    let labels = pod.spec().and_then(|spec| spec.node_selector.as_ref());
    labels.is_some_and(|labels| !labels.is_empty()) || pod.stated_node_affinity().is_some()
}

impl Strategy for Spread {
    fn run(&self, cycle: &mut Cycle<'_>) {
        let groups = self.groups(cycle);
        let mut hard = BTreeMap::<_, Vec<_>>::new();
        for group in groups.iter().filter(|group| group.hard.is_some()) {
            group.pods.iter().for_each(|pod| hard.entry(pod.id).or_default().push(group));
        }
        let moved = BTreeSet::from_iter(cycle.sent_before().map(|pod| pod.id));
        let mut balancer = Balancer { strategy: self, hard, moved };
        for group in groups.iter().filter(|group| group.is_enforced) {
            while balancer.pass(cycle, group) {}
        }
    }

    fn needs(&self) -> Vec<Input> {
        vec![Input::Volumes]
    }
}
