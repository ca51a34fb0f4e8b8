//! `RemovePodsViolatingTopologySpreadConstraint`: moves pods from full domains to empty ones.

use std::collections::BTreeMap;
use std::rc::Rc;

use k8s_openapi::api::core::v1::{Toleration, TopologySpreadConstraint};
use podsim_kube::Selector;
use podsim_kube::fit::{self, NodeAffinity};

use super::Scope;
use crate::{Args, Candidate, Cycle, Obstacle, Strategy};

const HARD: &str = "DoNotSchedule";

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
}

/// Which nodes a constraint spreads over, and by which label.
#[derive(Clone, PartialEq)]
struct Layout<'a> {
    key: &'a str,
    affinity: Option<NodeAffinity>,
    tolerations: Option<&'a [Toleration]>,
}

/// The eligible nodes of each domain.
type Domains<'a> = BTreeMap<&'a str, Vec<usize>>;

impl<'a> Layout<'a> {
    fn of(constraint: &'a TopologySpreadConstraint, pod: &Candidate<'a>) -> Self {
        Self {
            key: &constraint.topology_key,
            affinity: (constraint.node_affinity_policy.as_deref() != Some("Ignore"))
                .then(|| pod.node_affinity()),
            tolerations: (constraint.node_taints_policy.as_deref() == Some("Honor"))
                .then(|| pod.tolerations()),
        }
    }

    fn domains(&self, cycle: &Cycle<'a>) -> Domains<'a> {
        let mut domains = Domains::new();
        for &node in cycle.hosts {
            let host = &cycle.model.hosts[node];
            if let Some(domain) = cycle.model.domain(node, self.key)
                && self.affinity.as_ref().is_none_or(|it| it.allows(host.at))
                && self.tolerations.is_none_or(|it| fit::blocking_taint(host.taints, it).is_none())
            {
                domains.entry(domain).or_default().push(node);
            }
        }
        domains
    }
}

/// One constraint, and the pods that it counts.
struct Group<'a> {
    key: &'a str,
    max_skew: usize,
    is_hard: bool,
    is_enforced: bool,
    domains: Rc<Domains<'a>>,
    pods: Vec<&'a Candidate<'a>>,
}

impl<'a> Group<'a> {
    /// The number of pods in each domain that has any, if `moved` went to the node beside it.
    fn sizes(&self, cycle: &Cycle<'a>, moved: Option<(usize, usize)>) -> BTreeMap<&'a str, usize> {
        let mut sizes = BTreeMap::new();
        for pod in &self.pods {
            let goal = moved.filter(|(id, _)| *id == pod.id).map(|(_, node)| node);
            let node =
                goal.or(cycle.room.place(pod)).filter(|it| cycle.hosts.binary_search(it).is_ok());
            if let Some(domain) = node.and_then(|node| cycle.model.domain(node, self.key)) {
                *sizes.entry(domain).or_default() += 1;
            }
        }
        sizes
    }

    fn skew(&self, sizes: &BTreeMap<&str, usize>) -> usize {
        let has_empty = self.domains.keys().any(|domain| !sizes.contains_key(domain));
        let least = if has_empty { None } else { sizes.values().min() };
        sizes.values().max().unwrap_or(&0) - least.unwrap_or(&0)
    }

    fn suffers(&self, cycle: &Cycle<'a>, pod: usize, node: usize) -> bool {
        let after = self.skew(&self.sizes(cycle, Some((pod, node))));
        after > self.max_skew && after > self.skew(&self.sizes(cycle, None))
    }
}

fn selector_of(constraint: &TopologySpreadConstraint, pod: &Candidate<'_>) -> Option<Selector> {
    let mut selector = constraint.label_selector.clone()?;
    let keys = constraint.match_label_keys.iter().flatten();
    let own = keys.filter_map(|key| Some((key.clone(), pod.labels().get(key)?.clone())));
    selector.match_labels.get_or_insert_default().extend(own);
    Selector::try_from(&selector).ok()
}

impl Spread {
    fn groups<'a>(&self, cycle: &mut Cycle<'a>) -> Vec<Group<'a>> {
        let mut layouts: Vec<(Layout<'a>, Rc<Domains<'a>>)> = Vec::new();
        let mut groups = BTreeMap::new();
        for pod in cycle.movable_pods() {
            let constraints = pod.spec().and_then(|it| it.topology_spread_constraints.as_ref());
            for constraint in constraints.into_iter().flatten() {
                let Some(selector) = selector_of(constraint, pod) else { continue };
                let layout = Layout::of(constraint, pod);
                let index = layouts.iter().position(|(it, _)| *it == layout).unwrap_or_else(|| {
                    layouts.push((layout.clone(), Rc::new(layout.domains(cycle))));
                    layouts.len() - 1
                });
                let (max_skew, kind) =
                    (constraint.max_skew, constraint.when_unsatisfiable.as_str());
                let entry = groups.entry((pod.namespace, selector, index, max_skew));
                let group = entry.or_insert_with_key(|(namespace, selector, ..)| {
                    let mut pods = cycle.model.matching(selector);
                    pods.retain(|pod| pod.namespace == *namespace);
                    pods.sort_by_cached_key(|pod| (is_choosy(pod), pod.rank()));
                    Group {
                        key: layout.key,
                        max_skew: usize::try_from(max_skew).unwrap_or(1).max(1),
                        is_hard: false,
                        is_enforced: false,
                        domains: Rc::clone(&layouts[index].1),
                        pods,
                    }
                });
                group.is_hard |= kind == HARD;
                group.is_enforced |= self.enforced.contains(&kind) && self.scope.covers(pod);
            }
        }
        groups.into_values().collect()
    }
}

fn is_choosy(pod: &Candidate<'_>) -> bool {
    pod.node_affinity() != NodeAffinity::default()
}

impl Strategy for Spread {
    fn run(&self, cycle: &mut Cycle<'_>) {
        let groups = self.groups(cycle);
        let mut hard = BTreeMap::<_, Vec<_>>::new();
        for group in groups.iter().filter(|group| group.is_hard) {
            group.pods.iter().for_each(|pod| hard.entry(pod.id).or_default().push(group));
        }
        for group in groups.iter().filter(|group| group.is_enforced) {
            let mover = Mover { strategy: self, group, hard: &hard };
            while mover.pass(cycle) {}
        }
    }
}

struct Mover<'g, 'a> {
    strategy: &'g Spread,
    group: &'g Group<'a>,
    /// The hard constraints that count each pod.
    hard: &'g BTreeMap<usize, Vec<&'g Group<'a>>>,
}

impl<'a> Mover<'_, 'a> {
    /// Pairs the fullest domains with the emptiest. Returns whether any pod moved.
    fn pass(&self, cycle: &mut Cycle<'a>) -> bool {
        let (group, counted) = (self.group, self.group.sizes(cycle, None));
        if group.skew(&counted) <= group.max_skew {
            return false;
        }
        let empty = group.domains.keys().filter(|it| !counted.contains_key(*it)).map(|it| (0, *it));
        let mut sizes: Vec<_> =
            empty.chain(counted.iter().map(|(it, size)| (*size, *it))).collect();
        sizes.sort_by_key(|(size, _)| *size);
        let total: usize = counted.values().sum();
        let (floor, ceiling) = (total / sizes.len(), total.div_ceil(sizes.len()));
        let mut moved = false;
        for high in (0..sizes.len()).rev() {
            let mut victims = self.victims(cycle, sizes[high], floor);
            for low in 0..high {
                if victims.is_empty() || sizes[high].0 <= floor {
                    break;
                }
                // Domains far enough apart that a move brings them closer.
                while sizes[high].0 > floor
                    && sizes[low].0 < ceiling
                    && sizes[high].0 > sizes[low].0 + group.max_skew
                    && self.move_one(cycle, &mut victims, sizes[high], sizes[low])
                {
                    sizes[high].0 -= 1;
                    sizes[low].0 += 1;
                    moved = true;
                }
            }
        }
        moved
    }

    fn victims(
        &self,
        cycle: &Cycle<'a>,
        (size, domain): (usize, &str),
        floor: usize,
    ) -> Vec<&'a Candidate<'a>> {
        if size <= floor {
            return Vec::new();
        }
        let is_there = |node: usize| {
            cycle.model.domain(node, self.group.key) == Some(domain)
                && cycle.hosts.binary_search(&node).is_ok()
        };
        let pods = self.group.pods.iter().copied();
        pods.filter(|pod| cycle.stays(pod) && pod.node.is_some_and(is_there))
            .filter(|pod| self.strategy.scope.covers(pod))
            .collect()
    }

    /// Evicts the first of `victims` that can go to the other domain, and drops it from them, with
    /// those that can go nowhere.
    fn move_one(
        &self,
        cycle: &mut Cycle<'a>,
        victims: &mut Vec<&'a Candidate<'a>>,
        (full, from): (usize, &str),
        (empty, to): (usize, &str),
    ) -> bool {
        let Some(nodes) = self.group.domains.get(to) else { return false };
        let reason =
            format!("by {}, {from} has {full} such pods and {to} has {empty}", self.group.key);
        let mut moved = false;
        victims.retain(|&pod| {
            let mut lacks_home = false;
            if moved {
                return true;
            }
            moved = cycle.evict_to(pod, &reason, |cycle| {
                cycle.back_off(pod)?;
                let home = self.home(cycle, pod, nodes);
                lacks_home = home.is_none();
                home.map(Some).ok_or(Obstacle::NoRoom)
            });
            lacks_home
        });
        moved
    }

    fn home(&self, cycle: &Cycle<'a>, pod: &'a Candidate<'a>, nodes: &[usize]) -> Option<usize> {
        let wants = cycle.room.wants(pod);
        let hard = self.hard.get(&pod.id).map_or(&[][..], Vec::as_slice);
        cycle.room.search(nodes, |node| {
            (!self.strategy.must_fit || cycle.room.fits(&wants, node))
                && !hard.iter().any(|group| group.suffers(cycle, pod.id, node))
        })
    }
}
