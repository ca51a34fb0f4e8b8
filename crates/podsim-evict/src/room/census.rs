//! How many of some pods each domain holds, kept up to date as they move.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use super::atlas::Topology;
use super::node_set::NodeSet;

pub(crate) struct Census<'a> {
    pub topology: Rc<Topology<'a>>,
    /// Pods on other nodes do not count.
    nodes: NodeSet,
    /// In ascending order.
    members: Vec<usize>,
    /// Only the domains that have any.
    counts: RefCell<BTreeMap<usize, usize>>,
}

impl<'a> Census<'a> {
    pub(super) fn take(
        topology: Rc<Topology<'a>>,
        nodes: NodeSet,
        members: Vec<usize>,
        places: &[Option<usize>],
    ) -> Self {
        let census = Self { topology, nodes, members, counts: RefCell::default() };
        census.members.iter().for_each(|pod| census.shift(None, places[*pod]));
        census
    }

    pub(super) fn members(&self) -> &[usize] {
        &self.members
    }

    pub(super) fn has(&self, pod: usize) -> bool {
        self.members.binary_search(&pod).is_ok()
    }

    fn domain(&self, node: Option<usize>) -> Option<usize> {
        self.topology.domain(node.filter(|node| self.nodes.contains(*node))?)
    }

    /// Counts a member off one node and onto another.
    pub(super) fn shift(&self, from: Option<usize>, to: Option<usize>) {
        let mut counts = self.counts.borrow_mut();
        if let Some(from) = self.domain(from)
            && let Some(count @ 2..) = counts.remove(&from)
        {
            counts.insert(from, count - 1);
        }
        if let Some(to) = self.domain(to) {
            *counts.entry(to).or_default() += 1;
        }
    }

    /// Each domain that has pods, and how many, once a member has left the node `vacated`.
    pub fn sizes(&self, vacated: Option<usize>) -> Vec<(usize, usize)> {
        let (vacated, counts) = (self.domain(vacated), self.counts.borrow());
        let sizes =
            counts.iter().map(|(&it, count)| (it, count - usize::from(Some(it) == vacated)));
        sizes.filter(|(_, count)| *count > 0).collect()
    }
}
