//! Where pods are and will be, and whether one more fits.

mod atlas;
mod census;
mod neighbours;
mod node_set;
mod space;

use std::cell::{Cell, OnceCell};
use std::collections::BTreeSet;

use atlas::Atlas;
pub(crate) use atlas::Layout;
pub(crate) use census::Census;
use neighbours::Neighbours;
pub(crate) use node_set::NodeSet;
use node_set::nodes_in;
use podsim_kube::pod::is_live;
pub(crate) use space::{Needs, Space};

use crate::Candidate;
use crate::model::{Model, amount};

const PODS: &str = "pods";

pub(crate) struct Room<'a> {
    model: &'a Model<'a>,
    pub atlas: Atlas<'a>,
    neighbours: Neighbours<'a>,
    /// The nodes that are ready and not cordoned.
    open: NodeSet,
    /// For each pod, the node on which it or its replacement will run, if that is known.
    places: Vec<Option<usize>>,
    /// The resources that any node has, in the order of the columns of `space`.
    resources: Vec<&'a str>,
    /// Pods that leave hold their requests until they are gone.
    space: OnceCell<Space>,
    /// The word in which the last search succeeded, so that the next need not pass full nodes again.
    cursor: Cell<usize>,
}

/// What one pod asks of a node.
pub(crate) struct Wants {
    /// Those that would take it, given room.
    pub nodes: NodeSet,
    pub needs: Needs,
}

impl<'a> Room<'a> {
    pub fn of(model: &'a Model<'a>) -> Self {
        let (atlas, hosts) = (Atlas::of(model), &model.hosts);
        let resources = hosts.iter().flat_map(|it| it.allocatable.iter().map(|(name, _)| name));
        Self {
            model,
            open: atlas.set(atlas.all.iter().filter(|it| hosts[*it].ready && !hosts[*it].cordoned)),
            atlas,
            neighbours: Neighbours::among(model.pods.len()),
            places: model.pods.iter().map(|pod| pod.node.filter(|_| is_live(pod.pod))).collect(),
            resources: Vec::from_iter(BTreeSet::from_iter(resources)),
            space: OnceCell::new(),
            cursor: Cell::new(0),
        }
    }

    pub fn place(&self, pod: &Candidate<'_>) -> Option<usize> {
        self.places[pod.id]
    }

    /// The other node that is reserved for the pod's replacement.
    pub fn reserved(&self, pod: &Candidate<'_>) -> Option<usize> {
        self.place(pod).filter(|node| Some(*node) != pod.node)
    }

    /// Says where the pod will be: on its own node, on one that is thereby reserved, or nowhere.
    pub fn put(&mut self, pod: &Candidate<'_>, node: Option<usize>) {
        self.reserve(pod, -1);
        let before = std::mem::replace(&mut self.places[pod.id], node);
        self.neighbours.shift(pod.id, before, node);
        self.reserve(pod, 1);
    }

    fn reserve(&mut self, pod: &Candidate<'_>, sign: i64) {
        if let Some(node) = self.reserved(pod) {
            let mut space = self.space.take().unwrap_or_else(|| self.measure());
            space.take(node, &self.needs(pod), sign);
            self.space = space.into();
        }
    }

    fn measure(&self) -> Space {
        let hosts = &self.model.hosts;
        // The last column stands for whatever no node has.
        let column = |name: &&str| hosts.iter().map(|it| amount(&it.allocatable, name)).collect();
        let mut free: Vec<Vec<i64>> = self.resources.iter().chain(&[""]).map(column).collect();
        for (node, host) in hosts.iter().enumerate() {
            for (column, amount) in
                host.pods.iter().flat_map(|it| self.needs(&self.model.pods[*it]))
            {
                free[column][node] = free[column][node].saturating_sub(amount);
            }
        }
        Space::new(free)
    }

    fn needs(&self, pod: &Candidate<'_>) -> Needs {
        let column = |name| self.resources.binary_search(&name).unwrap_or(self.resources.len());
        let requests = pod.requests().iter().map(|(name, _)| (name, amount(pod.requests(), name)));
        let needs = requests.chain([(PODS, 1)]).filter(|(_, amount)| *amount > 0);
        needs.map(|(name, amount)| (column(name), amount)).collect()
    }

    /// What the scheduler would ask for the pod's replacement. Its own node is ruled out.
    pub fn wants(&self, pod: &'a Candidate<'a>) -> Wants {
        let mut nodes = self.open.clone();
        nodes.keep(&self.atlas.reach(pod).nodes);
        pod.node.into_iter().for_each(|own| nodes.remove(own));
        self.model.volume_sites(pod).for_each(|site| nodes.keep(&self.atlas.meeting(site)));
        self.heed_neighbours(pod, &mut nodes);
        Wants { nodes, needs: self.needs(pod) }
    }

    /// A node `among` these that has what is wanted, and has room in `further` too. Of nodes close
    /// together it takes the tightest, which leaves the most for larger pods.
    pub fn search(
        &self,
        wants: &Wants,
        among: &NodeSet,
        further: Option<(&Space, &Needs)>,
    ) -> Option<usize> {
        let (space, words) = (self.space.get_or_init(|| self.measure()), among.words());
        (self.cursor.get()..words.len()).chain(0..self.cursor.get()).find_map(|word| {
            let bits = words[word] & wants.nodes.words()[word];
            let bits = further.map_or(bits, |(space, needs)| space.sift(word, bits, needs));
            let roomy = nodes_in(word, space.sift(word, bits, &wants.needs));
            let (space, needs) = further.unwrap_or((space, &wants.needs));
            roomy.min_by_key(|node| space.slack(*node, needs)).inspect(|_| self.cursor.set(word))
        })
    }

    /// A node `among` these that the pod fits.
    pub fn home(&self, pod: &'a Candidate<'a>, among: &NodeSet) -> Option<usize> {
        self.search(&self.wants(pod), among, None)
    }

    /// The emptiest node that the pod fits, which is where a scheduler tends to put it.
    pub fn likely_home(&self, pod: &'a Candidate<'a>) -> Option<usize> {
        let (space, Wants { nodes, needs }) =
            (self.space.get_or_init(|| self.measure()), self.wants(pod));
        let words = nodes.words().iter().enumerate();
        let roomy = words.flat_map(|(word, bits)| nodes_in(word, space.sift(word, *bits, &needs)));
        roomy.max_by_key(|node| space.slack(*node, &needs))
    }
}
