//! What the watches have shown, grouped by pool, so that a pass costs only its own pool's size.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use kube::runtime::watcher::Event;

use crate::model::{Identity, Pool, PoolPod, Sandbox};

/// A namespace and a name.
pub(super) type Key = (String, String);

/// An object that bears on a pool.
pub(super) trait Member {
    fn id(&self) -> &Identity;
    fn pool_name(&self) -> Option<&str>;
}

impl Member for Pool {
    fn id(&self) -> &Identity {
        &self.id
    }

    fn pool_name(&self) -> Option<&str> {
        Some(&self.id.name)
    }
}

impl Member for PoolPod {
    fn id(&self) -> &Identity {
        &self.id
    }

    fn pool_name(&self) -> Option<&str> {
        Some(&self.pool)
    }
}

impl Member for Sandbox {
    fn id(&self) -> &Identity {
        &self.id
    }

    fn pool_name(&self) -> Option<&str> {
        self.pool()
    }
}

pub(super) struct Cache<T> {
    by_pool: BTreeMap<Key, BTreeMap<String, Arc<T>>>,
    pool_of: BTreeMap<Key, Key>,
    /// A list that is still arriving.
    staged: Vec<T>,
    pub is_filled: bool,
}

impl<T: Member> Cache<T> {
    pub fn new() -> Self {
        Self {
            by_pool: BTreeMap::new(),
            pool_of: BTreeMap::new(),
            staged: Vec::new(),
            is_filled: false,
        }
    }

    pub fn of(&self, pool: &Key) -> BTreeMap<String, Arc<T>> {
        self.by_pool.get(pool).cloned().unwrap_or_default()
    }

    pub fn pools(&self) -> impl Iterator<Item = &Key> {
        self.by_pool.keys()
    }

    /// Returns the pools on which the event bears.
    pub fn apply<K>(&mut self, event: Event<K>, read: impl Fn(K) -> T) -> BTreeSet<Key> {
        let mut touched = BTreeSet::new();
        match event {
            Event::Apply(object) => {
                let member = read(object);
                touched.extend(self.remove(member.id()));
                touched.extend(self.insert(member));
            }
            Event::Delete(object) => touched.extend(self.remove(read(object).id())),
            Event::Init => self.staged.clear(),
            Event::InitApply(object) => self.staged.push(read(object)),
            Event::InitDone => {
                self.pool_of.clear();
                touched.extend(std::mem::take(&mut self.by_pool).into_keys());
                for member in std::mem::take(&mut self.staged) {
                    touched.extend(self.insert(member));
                }
                self.is_filled = true;
            }
        }
        touched
    }

    fn insert(&mut self, member: T) -> Option<Key> {
        let (namespace, name) = (member.id().namespace.clone(), member.id().name.clone());
        let pool = (namespace.clone(), member.pool_name()?.to_owned());
        self.pool_of.insert((namespace, name.clone()), pool.clone());
        self.by_pool.entry(pool.clone()).or_default().insert(name, Arc::new(member));
        Some(pool)
    }

    fn remove(&mut self, id: &Identity) -> Option<Key> {
        let pool = self.pool_of.remove(&(id.namespace.clone(), id.name.clone()))?;
        let members = self.by_pool.get_mut(&pool)?;
        members.remove(&id.name);
        if members.is_empty() {
            self.by_pool.remove(&pool);
        }
        Some(pool)
    }
}
