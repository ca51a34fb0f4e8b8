//! One round of moves for a constraint.
//!
//! How many pods a domain gives up is reckoned as the descheduler does, by pairing it with one emptier
//! domain after another. Room is reserved where the scheduler would look: in the emptiest that fits.

use std::collections::{BTreeMap, BTreeSet};

use super::Spread;
use super::group::{Group, Sizes};
use crate::cycle::Purpose::Placement;
use crate::room::{NodeSet, Wants};
use crate::{Candidate, Cycle, Obstacle};

pub struct Balancer<'g, 'a> {
    pub strategy: &'g Spread,
    /// The constraints that count each pod, and are hard or enforced.
    pub heeded: BTreeMap<usize, Vec<&'g Group<'a>>>,
    pub moved: BTreeSet<usize>,
}

/// The domains that were below the average when the round began.
struct Receivers {
    sizes: BTreeMap<usize, usize>,
    /// Their nodes, by the size of their domain.
    levels: BTreeMap<usize, NodeSet>,
}

impl Receivers {
    fn of(group: &Group<'_>, mut sizes: BTreeMap<usize, usize>, ceiling: usize) -> Self {
        let mut levels = BTreeMap::from([(0, group.ground.nodes.clone())]);
        sizes.retain(|_, size| *size > 0);
        for (&domain, &size) in &sizes {
            lift(&mut levels, group, domain, 0, (size < ceiling).then_some(size));
        }
        Self { sizes, levels }
    }

    fn receive(&mut self, group: &Group<'_>, node: usize) {
        let Some(domain) = group.ground.layout.topology.domain(node) else { return };
        let size = self.sizes.entry(domain).or_default();
        if self.levels.get(size).is_some_and(|nodes| nodes.contains(node)) {
            lift(&mut self.levels, group, domain, *size, Some(*size + 1));
            *size += 1;
        }
    }
}

/// Takes a domain's nodes from one level, and puts them on another.
fn lift(
    levels: &mut BTreeMap<usize, NodeSet>,
    group: &Group<'_>,
    domain: usize,
    from: usize,
    to: Option<usize>,
) {
    let topology = &group.ground.layout.topology;
    if let Some(nodes) = levels.get_mut(&from) {
        nodes.remove_domain(&topology.domains[domain]);
        if nodes.is_empty() {
            levels.remove(&from);
        }
    }
    let mut nodes = topology.nodes_of([domain]);
    nodes.keep(&group.ground.nodes);
    if let Some(to) = to.filter(|_| !nodes.is_empty()) {
        levels.entry(to).and_modify(|level| level.add(&nodes)).or_insert(nodes);
    }
}

impl<'a> Balancer<'_, 'a> {
    /// Returns whether any pod moved.
    pub fn pass(&mut self, cycle: &mut Cycle<'a>, group: &Group<'a>) -> bool {
        let Sizes { listed, width } = group.sizes(cycle, &self.moved);
        let mut sizes: Vec<_> = listed.iter().map(|(domain, size)| (*size, *domain)).collect();
        sizes.sort_unstable();
        if sizes.last().is_none_or(|(most, _)| *most <= sizes[0].0 + group.max_skew) {
            return false;
        }
        let total: usize = listed.values().sum();
        let (floor, ceiling) = (total / width, total.div_ceil(width));
        let (lows, highs) = sizes.split_at(sizes.partition_point(|(size, _)| *size <= floor));
        let (mut lows, mut receivers) = (lows.to_vec(), Receivers::of(group, listed, ceiling));
        let (mut victims, before) = (self.victims(cycle, group), self.moved.len());
        let names = &group.ground.layout.topology.names;
        for &(mut full, from) in highs.iter().rev() {
            let mut victims = victims.remove(&from).unwrap_or_default().into_iter();
            for (empty, to) in lows.iter_mut().filter(|(size, _)| *size < ceiling) {
                // Domains far enough apart that a move brings them closer.
                while full > floor && *empty < ceiling && full > *empty + group.max_skew {
                    let Some(pod) = victims.next() else { break };
                    let (key, from, to) = (group.key, names[from], names[*to]);
                    let reason =
                        format!("by {key}, {from} has {full} such pods and {to} has {empty}");
                    let home = |cycle: &_| self.home(cycle, pod, group, full, &receivers);
                    if cycle.relocate(pod, &reason, Placement, home) {
                        cycle
                            .room
                            .place(pod)
                            .into_iter()
                            .for_each(|it| receivers.receive(group, it));
                        self.moved.insert(pod.id);
                        (full, *empty) = (full - 1, *empty + 1);
                    }
                }
                if full <= floor || victims.len() == 0 {
                    break;
                }
            }
        }
        self.moved.len() > before
    }

    /// The pods that could go, by domain.
    fn victims(
        &self,
        cycle: &Cycle<'a>,
        group: &Group<'a>,
    ) -> BTreeMap<usize, Vec<&'a Candidate<'a>>> {
        let mut victims = BTreeMap::<_, Vec<_>>::new();
        for &pod in group.pods.iter().filter(|it| cycle.stays(it) && self.strategy.scope.covers(it))
        {
            if let Some(domain) = group.domain(cycle, cycle.room.place(pod)) {
                victims.entry(domain).or_default().push(pod);
            }
        }
        victims
    }

    /// A node for a pod whose own domain in `group` has `full` pods. No move makes a hard constraint
    /// worse, and only one for a hard constraint may make a soft one worse.
    fn home(
        &self,
        cycle: &Cycle<'a>,
        pod: &'a Candidate<'a>,
        group: &Group<'a>,
        full: usize,
        receivers: &Receivers,
    ) -> Result<Option<usize>, Obstacle> {
        let mut wants = match self.strategy.must_fit {
            true => cycle.room.wants(pod),
            false => Wants { nodes: cycle.hosts.clone(), needs: Vec::new() },
        };
        cycle.course.narrow(pod, &mut wants.nodes);
        let heeded = || self.heeded.get(&pod.id).into_iter().flatten();
        heeded().filter(|it| it.is_hard).for_each(|it| it.shield(cycle, pod, &mut wants.nodes));
        let soft = || heeded().filter(|it| !it.is_hard && !std::ptr::eq(**it, group));
        let mut harmless = Wants { nodes: wants.nodes.clone(), needs: wants.needs.clone() };
        soft().for_each(|it| it.shield(cycle, pod, &mut harmless.nodes));

        // The pairing may ask for a move that only swaps two sizes. That must not pass over an
        // emptier domain, or it would be made in every cycle.
        let levels = receivers.levels.range(..full).enumerate();
        let levels = levels.filter(|(rank, (size, _))| *rank == 0 || **size + 1 < full);
        let mut obstacle = Obstacle::NoRoom;
        for (_, (_, nodes)) in levels {
            if let Some(home) = cycle.room.search(&harmless, nodes, None) {
                return Ok(Some(home));
            }
            let Some(home) = soft().next().and_then(|_| cycle.room.search(&wants, nodes, None))
            else {
                continue;
            };
            if group.is_hard {
                return Ok(Some(home));
            }
            if let Some(upset) = soft().find(|it| it.minds(cycle, pod, home)) {
                obstacle = Obstacle::Unbalances(upset.key.to_owned());
            }
        }
        Err(obstacle)
    }
}
