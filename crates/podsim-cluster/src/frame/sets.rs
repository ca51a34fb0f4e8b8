//! A map to sets, none of which is empty.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Deref,
};

#[derive(Default)]
pub(crate) struct Sets<K, V>(BTreeMap<K, BTreeSet<V>>);

impl<K: Ord, V: Ord> Sets<K, V> {
    pub fn insert(&mut self, key: K, item: V) {
        self.0.entry(key).or_default().insert(item);
    }

    /// Says whether `item` was the last under `key`.
    pub fn remove(&mut self, key: &K, item: &V) -> bool {
        let was_last = self.0.get_mut(key).is_some_and(|set| set.remove(item) && set.is_empty());
        was_last && self.0.remove(key).is_some()
    }
}

impl<K, V> Deref for Sets<K, V> {
    type Target = BTreeMap<K, BTreeSet<V>>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}
