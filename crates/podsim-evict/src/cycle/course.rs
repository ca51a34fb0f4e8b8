//! Where a cycle's moves lead, so that no later move takes one of them back.

use std::collections::{BTreeMap, BTreeSet};

use super::Step;
use crate::room::NodeSet;
use crate::{Candidate, Obstacle};

/// What a move is for. The scheduler is free to undo any of them.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    /// The pod belongs elsewhere.
    Placement,
    /// Its node is too busy.
    Relief,
    /// Its node is to be given up.
    Draining,
}

pub(crate) struct Course<'a> {
    /// The nodes that each owner's pods are moved from, by the owner's UID.
    left: BTreeMap<&'a str, BTreeSet<usize>>,
    /// Each owner with a node that one of its pods is sent to.
    bound_for: BTreeSet<(&'a str, usize)>,
    /// The nodes that any pod is sent to.
    receiving: BTreeSet<usize>,
    /// Those of them that were chosen for their load.
    filling: BTreeSet<usize>,
    /// The nodes that are neither relieved nor given up.
    open: NodeSet,
    /// The nodes that are not given up.
    pub kept: NodeSet,
}

fn owner<'a>(pod: &Candidate<'a>) -> Option<&'a str> {
    pod.owners().first().map(|owner| owner.uid.as_str())
}

impl<'a> Course<'a> {
    pub fn over(nodes: &NodeSet) -> Self {
        Self {
            left: BTreeMap::new(),
            bound_for: BTreeSet::new(),
            receiving: BTreeSet::new(),
            filling: BTreeSet::new(),
            open: nodes.clone(),
            kept: nodes.clone(),
        }
    }

    pub fn add(&mut self, pod: &Candidate<'a>, step: &Step) {
        let Some((purpose, from)) = step.purpose.zip(pod.node) else { return };
        if let Some(owner) = owner(pod) {
            self.left.entry(owner).or_default().insert(from);
            self.bound_for.extend(step.aim.map(|to| (owner, to)));
        }
        self.receiving.extend(step.aim);
        if purpose != Purpose::Placement {
            self.filling.extend(step.aim);
            self.open.remove(from);
        }
        if purpose == Purpose::Draining {
            self.kept.remove(from);
        }
    }

    /// Whether the pod may leave its node for this purpose.
    pub fn allows(&self, pod: &Candidate<'a>, purpose: Purpose) -> Result<(), Obstacle> {
        let Some(node) = pod.node else { return Ok(()) };
        let is_wanted_fuller = match purpose {
            Purpose::Placement => false,
            Purpose::Relief => self.filling.contains(&node),
            Purpose::Draining => self.receiving.contains(&node),
        };
        let is_awaited = owner(pod).is_some_and(|owner| self.bound_for.contains(&(owner, node)));
        if is_wanted_fuller || is_awaited { Err(Obstacle::Undoes) } else { Ok(()) }
    }

    /// Rules out the nodes to which the pod may not be sent.
    pub fn narrow(&self, pod: &Candidate<'a>, nodes: &mut NodeSet) {
        nodes.keep(&self.open);
        let left = owner(pod).and_then(|owner| self.left.get(owner));
        left.into_iter().flatten().for_each(|node| nodes.remove(*node));
    }
}
