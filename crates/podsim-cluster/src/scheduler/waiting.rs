//! The pods without a node: in line by priority, or parked until something changes that could help.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
    ops::Bound,
    sync::Arc,
};

use super::{nodes::NodeId, pods::Candidate, rejection::Rejection};
use crate::frame::Key;

/// A kind of change that could help a parked pod.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Interest {
    /// Every parked pod has this one.
    Nodes,
    Room,
    Spread,
    Neighbours,
    Volumes,
}

impl From<Rejection> for Interest {
    fn from(rejection: Rejection) -> Self {
        use Rejection::*;
        match rejection {
            NotNamed | Cordoned | Taint | NodeAffinity | SpreadLabel => Self::Nodes,
            Ports | Resources => Self::Room,
            ClaimInUse | VolumeElsewhere | NoVolume => Self::Volumes,
            Spread => Self::Spread,
            PodAffinity | AntiAffinity | OthersAntiAffinity => Self::Neighbours,
        }
    }
}

/// Why a pod comes up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Turn {
    Full,
    /// It is still parked, and worth a try only if it fits where pods have left. So a long queue is
    /// not tried on every node each time that one pod ends.
    IfRoom,
}

/// The highest priority first, then the earliest to arrive.
type Rank = (Reverse<i32>, u64);

struct Entry {
    pod: Arc<Candidate>,
    rank: Rank,
    nominated: Option<NodeId>,
}

#[derive(Default)]
pub(super) struct Waiting {
    entries: BTreeMap<Key, Entry>,
    line: BTreeMap<Rank, Key>,
    parked: BTreeMap<Interest, BTreeSet<Key>>,
    /// The parked pods that lack room, and from where on they have yet to be offered new room.
    cramped: BTreeMap<Rank, Key>,
    offered: Option<Bound<Rank>>,
    arrivals: u64,
}

impl Waiting {
    pub fn get(&self, key: &Key) -> Option<&Arc<Candidate>> {
        self.entries.get(key).map(|entry| &entry.pod)
    }

    /// Puts a new pod in line, or a changed one back in its old place.
    pub fn insert(&mut self, pod: Candidate) {
        let (key, pod) = (pod.tenant.key.clone(), Arc::new(pod));
        self.arrivals += 1;
        let rank = (Reverse(pod.tenant.priority), self.arrivals);
        let new = Entry { pod: pod.clone(), rank, nominated: None };
        self.entries.entry(key.clone()).or_insert(new).pod = pod;
        self.wake_one(&key);
    }

    pub fn remove(&mut self, key: &Key) {
        self.unpark(key);
        if let Some(entry) = self.entries.remove(key) {
            self.line.remove(&entry.rank);
        }
    }

    pub fn has_work(&self) -> bool {
        !self.line.is_empty() || self.offered.is_some()
    }

    /// Gives each pod that lacks room a turn, and says whether there is any.
    pub fn offer_room(&mut self) -> bool {
        self.offered = (!self.cramped.is_empty()).then_some(Bound::Unbounded);
        self.offered.is_some()
    }

    /// Whose turn it is. After a [`Turn::Full`] the pod must be parked or get a node.
    pub fn next_turn(&mut self) -> Option<(Arc<Candidate>, Turn)> {
        let cramped =
            self.offered.and_then(|from| self.cramped.range((from, Bound::Unbounded)).next());
        let first_in_line = self.line.first_key_value().map(|(rank, _)| rank);
        if let Some((rank, key)) = cramped
            && first_in_line.is_none_or(|first| rank < first)
        {
            self.offered = Some(Bound::Excluded(*rank));
            return Some((self.get(key)?.clone(), Turn::IfRoom));
        }
        self.offered = self.offered.filter(|_| cramped.is_some());
        let (_, key) = self.line.pop_first()?;
        Some((self.get(&key)?.clone(), Turn::Full))
    }

    pub fn park(&mut self, key: &Key, interests: impl IntoIterator<Item = Interest>) {
        let Some(entry) = self.entries.get(key) else { return };
        for interest in interests.into_iter().chain([Interest::Nodes]) {
            self.parked.entry(interest).or_default().insert(key.clone());
            if interest == Interest::Room {
                self.cramped.insert(entry.rank, key.clone());
            }
        }
    }

    /// Puts back in line the parked pods that have this interest and pass this test.
    pub fn wake(&mut self, interest: Interest, mut concerns: impl FnMut(&Candidate) -> bool) {
        let parked = self.parked.get(&interest).into_iter().flatten();
        let woken: Vec<_> =
            parked.filter(|key| self.get(key).is_some_and(|pod| concerns(pod))).cloned().collect();
        woken.iter().for_each(|key| self.wake_one(key));
    }

    pub fn wake_one(&mut self, key: &Key) {
        if let Some(entry) = self.entries.get(key) {
            self.line.insert(entry.rank, key.clone());
            self.unpark(key);
        }
    }

    pub fn nominated(&self, key: &Key) -> Option<NodeId> {
        self.entries.get(key)?.nominated
    }

    pub fn set_nominated(&mut self, key: &Key, node: Option<NodeId>) {
        if let Some(entry) = self.entries.get_mut(key) {
            entry.nominated = node;
        }
    }

    pub fn unpark(&mut self, key: &Key) {
        let Some(entry) = self.entries.get(key) else { return };
        self.cramped.remove(&entry.rank);
        for keys in self.parked.values_mut() {
            keys.remove(key);
        }
    }
}
