//! The pods bound to each node.

use std::collections::{BTreeMap, BTreeSet};

use podsim_kube::pod;

use crate::frame::{Key, Observed};

#[derive(Default)]
pub(super) struct Residents(BTreeMap<String, BTreeSet<Key>>);

impl Residents {
    /// Takes in a write, and says whether it brought a pod onto a node.
    pub fn observe(&mut self, change: &Observed) -> bool {
        let node = change.pod().filter(|_| !change.keeps_spec()).and_then(pod::node_name);
        let Some(node) = node else { return false };
        let pods = match self.0.get_mut(node) {
            Some(pods) => pods,
            None => self.0.entry(node.to_owned()).or_default(),
        };
        if change.is_deletion() {
            pods.remove(&change.key());
            return false;
        }
        pods.insert(change.key())
    }

    pub fn of(&self, node: &str) -> impl Iterator<Item = &Key> + use<'_> {
        self.0.get(node).into_iter().flatten()
    }
}
