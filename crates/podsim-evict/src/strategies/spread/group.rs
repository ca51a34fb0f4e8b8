//! One spread constraint, and how its pods lie.

use std::cell::OnceCell;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, BinaryHeap};
use std::rc::Rc;

use podsim_kube::Selector;

use crate::room::{Census, Layout, NodeSet};
use crate::{Candidate, Cycle};

/// The part of a layout that lies on the cycle's nodes.
pub struct Ground<'a> {
    pub layout: Rc<Layout<'a>>,
    pub nodes: NodeSet,
    /// Their domains, in order.
    domains: Vec<usize>,
}

impl<'a> Ground<'a> {
    pub fn of(layout: &Rc<Layout<'a>>, cycle: &Cycle<'a>) -> Self {
        let mut nodes = layout.eligible.clone();
        nodes.keep(cycle.hosts);
        Self { layout: Rc::clone(layout), domains: layout.topology.domains_of(&nodes), nodes }
    }

    fn has(&self, domain: usize) -> bool {
        self.domains.binary_search(&domain).is_ok()
    }
}

pub struct Group<'a> {
    pub key: &'a str,
    pub max_skew: usize,
    pub namespace: &'a str,
    pub selector: Selector,
    pub ground: Rc<Ground<'a>>,
    /// All that its selector matches, in the order in which they would go.
    pub pods: Vec<&'a Candidate<'a>>,
    /// The scheduler's count.
    pub census: OnceCell<Rc<Census<'a>>>,
    /// Whether the constraint binds the scheduler.
    pub is_hard: bool,
    pub is_enforced: bool,
}

/// How many pods the domains have.
pub struct Sizes {
    /// By domain. Of the empty ones it has only as many as could matter, since there may be thousands.
    pub listed: BTreeMap<usize, usize>,
    /// How many domains there are.
    pub width: usize,
}

impl<'a> Group<'a> {
    /// The domain in which a pod on this node counts.
    pub fn domain(&self, cycle: &Cycle<'_>, node: Option<usize>) -> Option<usize> {
        self.ground.layout.topology.domain(node.filter(|node| cycle.hosts.contains(*node))?)
    }

    /// Pods that this strategy has `moved` count where it reserved for them. Other pods on the move
    /// are taken to arrive where they are needed most.
    pub fn sizes(&self, cycle: &Cycle<'a>, moved: &BTreeSet<usize>) -> Sizes {
        let (mut listed, mut roaming) = (BTreeMap::new(), 0);
        for pod in &self.pods {
            if cycle.is_roaming(pod) && !moved.contains(&pod.id) {
                roaming += 1;
            } else if let Some(domain) = self.domain(cycle, cycle.room.place(pod)) {
                *listed.entry(domain).or_default() += 1;
            }
        }
        let Ground { domains, .. } = &*self.ground;
        let width = domains.len() + listed.keys().filter(|it| !self.ground.has(**it)).count();
        let empty = domains.iter().filter(|it| !listed.contains_key(*it)).map(|it| (*it, 0));
        listed.extend(empty.take(self.pods.len() + 1).collect::<Vec<_>>());
        let open = listed.iter().filter(|(domain, _)| self.ground.has(**domain));
        let mut emptiest: BinaryHeap<_> = open.map(|(it, size)| Reverse((*size, *it))).collect();
        for _ in 0..roaming {
            let Some(Reverse((size, domain))) = emptiest.pop() else { break };
            listed.insert(domain, size + 1);
            emptiest.push(Reverse((size + 1, domain)));
        }
        Sizes { listed, width }
    }

    /// Whether moving `pod` to `node` would make this constraint worse.
    pub fn minds(&self, cycle: &Cycle<'a>, pod: &Candidate<'_>, node: usize) -> bool {
        let mut nodes = cycle.room.atlas.set([node]);
        self.shield(cycle, pod, &mut nodes);
        nodes.is_empty()
    }

    /// Rules out the nodes to which moving `pod` would make this constraint worse.
    pub fn shield(&self, cycle: &Cycle<'a>, pod: &Candidate<'_>, nodes: &mut NodeSet) {
        let layout = &self.ground.layout;
        let census = self.census.get_or_init(|| {
            cycle.room.spread_census(layout, self.key, self.namespace, &self.selector)
        });
        let before = Extremes::of(&census.sizes(None), layout.width);
        let allowed = self.max_skew.max(before.most - before.least);
        let sizes = cycle.room.sizes_without(pod, census);
        let rest = Extremes::of(&sizes, layout.width);
        let (fine, harmful): (Vec<_>, Vec<_>) =
            sizes.iter().partition(|(_, size)| rest.skew_with_one_more_than(*size) <= allowed);
        if sizes.len() < layout.width && rest.skew_with_one_more_than(0) > allowed {
            nodes.keep(&layout.topology.nodes_of(fine.iter().map(|(domain, _)| *domain)));
        }
        harmful
            .iter()
            .for_each(|(domain, _)| nodes.remove_domain(&layout.topology.domains[*domain]));
    }
}

struct Extremes {
    most: usize,
    least: usize,
    /// How many domains have the least.
    lowest: usize,
}

impl Extremes {
    /// `sizes` are of those among `width` domains that have pods.
    fn of(sizes: &[(usize, usize)], width: usize) -> Self {
        let sizes = || sizes.iter().map(|(_, size)| *size);
        let (most, empty) = (sizes().max().unwrap_or(0), width.saturating_sub(sizes().len()));
        let least = sizes().min().filter(|_| empty == 0).unwrap_or(0);
        Self { most, least, lowest: empty + sizes().filter(|size| *size == least).count() }
    }

    /// The skew once a domain of this size has gained a pod.
    fn skew_with_one_more_than(&self, size: usize) -> usize {
        let rises = size == self.least && self.lowest == 1;
        self.most.max(size + 1) - self.least - usize::from(rises)
    }
}
