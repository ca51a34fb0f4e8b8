//! The objects of a cluster, folded from its writes.

use std::{any::Any, collections::BTreeMap, sync::Arc};

use parking_lot::Mutex;
use podsim_api::{Change, ChangeKind, Object, ResourceId};

/// Objects by namespace, then by name, so that finding one allocates nothing.
type Collection = BTreeMap<String, BTreeMap<String, Stored>>;

/// Every object as of the last write that was applied. The objects are shared with the store.
#[derive(Default)]
pub struct Objects {
    collections: BTreeMap<ResourceId, Collection>,
    count: u64,
}

pub(crate) struct Stored {
    pub object: Arc<Object>,
    /// The resourceVersion at which it appeared, since `creationTimestamp` has only whole seconds.
    birth: u64,
    /// Checks run after every write, and most objects have not changed since the last.
    pub decoded: Mutex<Option<Arc<dyn Any + Send + Sync>>>,
}

impl Objects {
    /// Takes in one write.
    pub fn apply(&mut self, Change { kind, object, .. }: &Change) {
        let counted = u64::from(object.resource != ResourceId::EVENTS);
        let collection = self.collections.entry(object.resource.clone()).or_default();
        let (namespace, name) = (&object.meta.namespace, &object.meta.name);
        let version = |birth| Stored { object: object.clone(), birth, decoded: Mutex::new(None) };
        let names = collection.get_mut(namespace);
        if *kind == ChangeKind::Deleted {
            if names.is_some_and(|names| names.remove(name).is_some() && names.is_empty()) {
                collection.remove(namespace);
            }
            self.count = self.count.saturating_sub(counted);
        } else if let Some(stored) = names.and_then(|names| names.get_mut(name)) {
            *stored = version(stored.birth);
        } else {
            let stored = version(object.meta.resource_version);
            collection.entry(namespace.clone()).or_default().insert(name.clone(), stored);
            self.count += counted;
        }
    }

    /// How many objects there are, Events aside.
    pub fn count(&self) -> u64 {
        self.count
    }

    /// One object. The namespace of a cluster-scoped one is the empty string.
    pub fn get(&self, resource: &ResourceId, namespace: &str, name: &str) -> Option<&Arc<Object>> {
        self.stored(resource, namespace, name).map(|stored| &stored.object)
    }

    /// The objects of one namespace or of all, the first created first.
    pub fn list(&self, resource: &ResourceId, namespace: Option<&str>) -> Vec<&Arc<Object>> {
        let namespaces = self.collections.get(resource).into_iter().flatten();
        let wanted = namespaces.filter(|(name, _)| namespace.is_none_or(|wanted| wanted == *name));
        let mut all: Vec<_> = wanted.flat_map(|(_, names)| names.values()).collect();
        all.sort_by_key(|stored| stored.birth);
        all.into_iter().map(|stored| &stored.object).collect()
    }

    pub(crate) fn stored(&self, kind: &ResourceId, namespace: &str, name: &str) -> Option<&Stored> {
        self.collections.get(kind)?.get(namespace)?.get(name)
    }

    /// The objects of one kind, by namespace and name.
    pub(crate) fn of_kind(&self, kind: &ResourceId) -> impl Iterator<Item = &Stored> + use<'_> {
        self.collections.get(kind).into_iter().flat_map(BTreeMap::values).flat_map(BTreeMap::values)
    }

    pub(crate) fn all(&self) -> impl Iterator<Item = &Arc<Object>> {
        self.collections.keys().flat_map(|kind| self.of_kind(kind)).map(|stored| &stored.object)
    }

    /// Whether there has ever been an object of this kind.
    pub(crate) fn has_had(&self, kind: &ResourceId) -> bool {
        self.collections.contains_key(kind)
    }
}
