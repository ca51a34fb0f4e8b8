//! Where pods are and will be, and whether one more fits.

use std::cell::{Cell, OnceCell};
use std::collections::{BTreeMap, BTreeSet};

use podsim_kube::Resources;
use podsim_kube::fit::{self, HostPort, NodeAffinity};

use crate::Candidate;
use crate::model::{Model, is_live};

pub(crate) struct Room<'a> {
    model: &'a Model<'a>,
    /// For each pod, the node on which it or its replacement will run, if that is known.
    places: Vec<Option<usize>>,
    /// For each node, the pods for whose replacements it is reserved.
    arrivals: Vec<Vec<usize>>,
    /// For each node, the requests of its pods and arrivals. Pods that leave hold theirs until gone.
    used: Vec<OnceCell<Resources>>,
    /// Where the last search succeeded, so that the next need not pass the full nodes again.
    cursor: Cell<usize>,
}

/// What one pod asks of a node.
pub(crate) struct Wants<'a> {
    pod: &'a Candidate<'a>,
    pub nodes: NodeAffinity,
    ports: Vec<HostPort>,
    /// By topology key, the values that it must avoid.
    avoided: BTreeMap<&'a str, BTreeSet<&'a str>>,
    /// Topology keys, each with the values among which it must be; `None` if any will do.
    sought: Vec<(&'a str, Option<BTreeSet<&'a str>>)>,
}

impl<'a> Room<'a> {
    pub fn of(model: &'a Model<'a>) -> Self {
        Self {
            model,
            places: model.pods.iter().map(|pod| pod.node.filter(|_| is_live(pod.pod))).collect(),
            arrivals: vec![Vec::new(); model.hosts.len()],
            used: vec![OnceCell::new(); model.hosts.len()],
            cursor: Cell::new(0),
        }
    }

    pub fn place(&self, pod: &Candidate<'_>) -> Option<usize> {
        self.places[pod.id]
    }

    /// Says where the pod will be: on its own node, on one that is thereby reserved, or nowhere.
    pub fn put(&mut self, pod: &Candidate<'_>, node: Option<usize>) {
        let before = std::mem::replace(&mut self.places[pod.id], node);
        if let Some(before) = before.filter(|it| Some(*it) != pod.node) {
            self.arrivals[before].retain(|id| *id != pod.id);
            self.used[before].take();
        }
        if let Some(node) = node.filter(|it| Some(*it) != pod.node) {
            self.arrivals[node].push(pod.id);
            if let Some(used) = self.used[node].get_mut() {
                used.add(pod.requests());
            }
        }
    }

    pub fn arrivals(&self, node: usize) -> impl Iterator<Item = &'a Candidate<'a>> {
        self.arrivals[node].iter().map(|id| &self.model.pods[*id])
    }

    fn occupants(&self, node: usize) -> impl Iterator<Item = &'a Candidate<'a>> {
        let residents = self.model.hosts[node].pods.iter().map(|id| &self.model.pods[*id]);
        residents.chain(self.arrivals(node))
    }

    pub fn wants(&self, pod: &'a Candidate<'a>) -> Wants<'a> {
        let model = self.model;
        let domain =
            |id: usize, key: &str| model.domain(self.places[id].filter(|_| id != pod.id)?, key);
        let repelled = (pod.neighbours.forbidden.iter())
            .flat_map(|term| model.selected_by(term).into_iter().map(move |it| (it.id, term)));
        let mut avoided = BTreeMap::<_, BTreeSet<_>>::new();
        for (id, term) in repelled.chain(model.repelling(pod)) {
            avoided.entry(term.topology_key()).or_default().extend(domain(id, term.topology_key()));
        }
        let sought = pod.neighbours.required.iter().map(|term| {
            let (key, peers) = (term.topology_key(), model.selected_by(term));
            let values: BTreeSet<_> = peers.iter().filter_map(|it| domain(it.id, key)).collect();
            // The first pod of a group that seeks its own kind may go anywhere.
            let is_first = values.is_empty() && model.selects(term, pod);
            (key, (!is_first).then_some(values))
        });
        let ports = pod.spec().map(fit::host_ports).unwrap_or_default();
        Wants { pod, nodes: pod.node_affinity(), ports, avoided, sought: sought.collect() }
    }

    /// Whether the pod could be scheduled on `node`, which must not be its own.
    pub fn fits(&self, wants: &Wants<'_>, node: usize) -> bool {
        let (host, pod) = (&self.model.hosts[node], wants.pod);
        let domain = |key: &str| self.model.domain(node, key);
        let is_sought = |(key, values): &(&str, Option<BTreeSet<&str>>)| {
            domain(key).is_some_and(|own| values.as_ref().is_none_or(|it| it.contains(own)))
        };
        Some(node) != pod.node
            && !host.cordoned
            && wants.nodes.allows(host.at)
            && fit::blocking_taint(host.taints, pod.tolerations()).is_none()
            && !wants
                .avoided
                .iter()
                .any(|(key, it)| domain(key).is_some_and(|own| it.contains(own)))
            && wants.sought.iter().all(is_sought)
            && self.has_room(pod, node)
            && self.has_ports(&wants.ports, node)
    }

    fn has_room(&self, pod: &Candidate<'_>, node: usize) -> bool {
        let host = &self.model.hosts[node];
        let used = self.used[node].get_or_init(|| {
            let mut used = Resources::default();
            self.occupants(node).for_each(|pod| used.add(pod.requests()));
            used
        });
        let count = host.pods.len() + self.arrivals[node].len();
        fit::shortages(pod.requests(), used, count, &host.allocatable).is_empty()
    }

    fn has_ports(&self, wanted: &[HostPort], node: usize) -> bool {
        let mut taken = self.occupants(node).filter_map(Candidate::spec).flat_map(fit::host_ports);
        wanted.is_empty() || !taken.any(|port| wanted.iter().any(|it| it.conflicts_with(&port)))
    }

    /// One of `nodes` that `suits`.
    pub fn search(&self, nodes: &[usize], suits: impl Fn(usize) -> bool) -> Option<usize> {
        let (passed, ahead) = nodes.split_at(nodes.partition_point(|it| *it < self.cursor.get()));
        let found = ahead.iter().chain(passed).copied().find(|node| suits(*node));
        found.inspect(|node| self.cursor.set(*node))
    }

    /// One of `nodes` that the pod fits.
    pub fn home(&self, pod: &'a Candidate<'a>, nodes: &[usize]) -> Option<usize> {
        let wants = self.wants(pod);
        self.search(nodes, |node| self.fits(&wants, node))
    }
}
