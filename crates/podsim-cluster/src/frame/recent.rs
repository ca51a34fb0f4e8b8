//! A cache that forgets what has not been used for long.

use std::mem;

use super::Lookup;

/// Two generations of up to `SIZE` entries each. When the newer is full, the older goes.
pub(super) struct Recent<V, const SIZE: usize> {
    newer: Lookup<String, V>,
    older: Lookup<String, V>,
}

impl<V, const SIZE: usize> Default for Recent<V, SIZE> {
    fn default() -> Self {
        Self { newer: Lookup::default(), older: Lookup::default() }
    }
}

impl<V, const SIZE: usize> Recent<V, SIZE> {
    pub fn get_or_default(&mut self, key: &str) -> &mut V
    where
        V: Default,
    {
        self.make_room();
        let earlier = || self.older.remove(key).unwrap_or_default();
        self.newer.get_or_insert_with(key.to_owned(), earlier)
    }

    pub fn insert(&mut self, key: String, value: V) {
        self.make_room();
        self.newer.insert(key, value);
    }

    pub fn remove(&mut self, key: &str) -> Option<V> {
        self.newer.remove(key).or_else(|| self.older.remove(key))
    }

    fn make_room(&mut self) {
        if self.newer.len() >= SIZE {
            self.older = mem::take(&mut self.newer);
        }
    }
}
