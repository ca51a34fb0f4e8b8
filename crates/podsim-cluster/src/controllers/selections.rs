//! The pods that each of some objects selects, kept up to date. With no such object it costs nothing.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::Pod;
use podsim_apiserver::ResourceId;
use podsim_kube::Selector;

use crate::{
    frame::{Context, Key, Observed, decode},
    label_index::Selecting,
};

/// `P` is what is kept of a pod.
pub(crate) struct Selections<P> {
    selections: BTreeMap<Key, Selection<P>>,
    index: Selecting<Key>,
}

struct Selection<P> {
    selector: Selector,
    pods: BTreeMap<String, P>,
}

impl<P> Default for Selections<P> {
    fn default() -> Self {
        Self { selections: BTreeMap::new(), index: Selecting::default() }
    }
}

impl<P: PartialEq + for<'a> From<&'a Pod>> Selections<P> {
    /// Sets what an object selects in its namespace.
    pub fn select(&mut self, cx: &Context, key: &Key, selector: Option<Selector>) {
        if self.selections.get(key).map(|old| &old.selector) == selector.as_ref() {
            return;
        }
        if let Some(old) = self.selections.remove(key) {
            self.index.remove(&old.selector, key);
        }
        let Some(selector) = selector else { return };
        let pods = (cx.server.list(&ResourceId::PODS, Some(&key.namespace)).iter())
            .filter(|pod| selector.matches(&pod.meta.labels))
            .filter_map(|pod| Some((pod.meta.name.clone(), P::from(&decode::pod(pod)?))))
            .collect();
        self.index.insert(&selector, key);
        self.selections.insert(key.clone(), Selection { selector, pods });
    }

    /// Takes in a write to a pod, and returns the objects for which it made a difference.
    pub fn observe_pod(&mut self, change: &Observed) -> Vec<Key> {
        let meta = &change.object.meta;
        let mut keys = self.index.candidates(&meta.labels);
        if let Some(old) = change.previous.as_ref().filter(|old| old.meta.labels != meta.labels) {
            keys.append(&mut self.index.candidates(&old.meta.labels));
        }
        let mut update = |key: &Key| {
            let Selection { selector, pods } = self.selections.get_mut(key)?;
            let is_selected = !change.is_deletion() && selector.matches(&meta.labels);
            let new = is_selected.then(|| change.pod().map(P::from)).flatten();
            let differs = pods.remove(&meta.name) != new;
            pods.extend(new.map(|new| (meta.name.clone(), new)));
            differs.then(|| key.clone())
        };
        keys.into_iter()
            .filter(|key| *key.namespace == meta.namespace)
            .filter_map(&mut update)
            .collect()
    }

    /// The selected pods, by name.
    pub fn pods(&self, key: &Key) -> impl Iterator<Item = (&String, &P)> + Clone + use<'_, P> {
        self.selections.get(key).into_iter().flat_map(|selection| &selection.pods)
    }
}
