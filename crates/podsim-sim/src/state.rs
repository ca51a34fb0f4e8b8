//! What a check sees: the cluster after one write, and that write.

use std::{
    any::{Any, type_name},
    collections::{BTreeMap, BTreeSet},
    fmt,
    sync::Arc,
    time::Duration,
};

use kube::Resource;
use parking_lot::Mutex;
use podsim_apiserver::{Change, ChangeKind, Object, ResourceId};
use podsim_kube::jiff::Timestamp;
use serde::de::DeserializeOwned;

use crate::{
    controllers,
    wording::{self, reference},
};

/// Every object in the cluster, as the API server holds it at one moment.
///
/// Reading it makes no request, takes no time and meets no fault. Events are core `v1` objects,
/// whichever API wrote them.
///
/// # Panics
/// Its readers panic if a stored object does not parse as `K`, which fails the run.
pub struct State {
    namespace: String,
    epoch: Timestamp,
    now: Timestamp,
    collections: BTreeMap<ResourceId, Collection>,
    /// The names of all CustomResourceDefinitions that there have been.
    definitions: BTreeSet<String>,
    /// The kinds that were read before any object of theirs was stored.
    read_while_empty: Mutex<BTreeSet<ResourceId>>,
    /// What has been read, while a check or a wait is looking.
    reads: Mutex<Option<Reads>>,
}

/// What one check or wait has asked of the state.
#[derive(Default)]
pub(crate) struct Reads {
    pub kinds: BTreeSet<ResourceId>,
    /// The names that it asked for in vain, until it found something.
    pub missed_names: BTreeSet<String>,
    pub has_found_something: bool,
}

/// By namespace and name.
type Collection = BTreeMap<(String, String), Entry>;

struct Entry {
    object: Arc<Object>,
    /// Checks run after every write, and most objects have not changed since the last.
    decoded: Mutex<Option<Arc<dyn Any + Send + Sync>>>,
}

impl State {
    pub(crate) fn new(namespace: String, epoch: Timestamp) -> Self {
        Self {
            namespace,
            epoch,
            now: epoch,
            collections: BTreeMap::new(),
            definitions: BTreeSet::new(),
            read_while_empty: Mutex::default(),
            reads: Mutex::new(None),
        }
    }

    pub(crate) fn apply(&mut self, change: &Change) {
        self.now = change.at;
        let object = &change.object;
        if object.resource == ResourceId::CUSTOM_RESOURCE_DEFINITIONS {
            self.definitions.insert(object.meta.name.clone());
        }
        let collection = self.collections.entry(object.resource.clone()).or_default();
        let key = (object.meta.namespace.clone(), object.meta.name.clone());
        match change.kind {
            ChangeKind::Deleted => collection.remove(&key),
            _ => {
                collection.insert(key, Entry { object: object.clone(), decoded: Mutex::new(None) })
            }
        };
    }

    pub(crate) fn advance(&mut self, now: Timestamp) {
        self.now = now;
    }

    pub(crate) fn objects(&self) -> impl Iterator<Item = &Arc<Object>> {
        self.collections.values().flat_map(BTreeMap::values).map(|entry| &entry.object)
    }

    /// Runs `look`, and adds what it reads to `reads`.
    pub(crate) fn noting<T>(&self, reads: &mut Reads, look: impl FnOnce(&Self) -> T) -> T {
        *self.reads.lock() = Some(std::mem::take(reads));
        let seen = look(self);
        *reads = self.reads.lock().take().unwrap_or_default();
        seen
    }

    /// The kinds that were read, and have had neither an object nor a definition.
    pub(crate) fn kinds_read_in_vain(&self) -> Vec<ResourceId> {
        let is_unknown = |kind: &&ResourceId| {
            !self.collections.contains_key(kind) && !self.definitions.contains(&kind.to_string())
        };
        self.read_while_empty.lock().iter().filter(is_unknown).cloned().collect()
    }

    /// Says which objects of a kind there are, those in the run's namespace first.
    pub(crate) fn inventory(&self, resource: &ResourceId) -> String {
        let entries = self.collections.get(resource).into_iter().flat_map(BTreeMap::values);
        let mut objects: Vec<_> = entries.map(|entry| &entry.object).collect();
        objects.sort_by_key(|object| object.meta.namespace != self.namespace);
        wording::inventory(resource, &objects)
    }

    /// Notes that a check is about `K`, so that kind has to exist by the end of the run.
    pub(crate) fn depend_on<K: Resource<DynamicType = ()>>(&self) {
        self.collection::<K>();
    }

    fn collection<K: Resource<DynamicType = ()>>(&self) -> Option<&Collection> {
        let resource = resource_of::<K>();
        let collection = self.collections.get(&resource);
        if collection.is_none() {
            self.read_while_empty.lock().insert(resource.clone());
        }
        self.note(|reads| reads.kinds.extend([resource]));
        collection
    }

    fn note(&self, note: impl FnOnce(&mut Reads)) {
        self.reads.lock().as_mut().map(note);
    }

    /// The virtual time since the start of the run.
    pub fn elapsed(&self) -> Duration {
        self.now.duration_since(self.epoch).unsigned_abs()
    }

    /// The objects of one kind in all namespaces, by namespace and name.
    pub fn list<K>(&self) -> Vec<Arc<K>>
    where
        K: Resource<DynamicType = ()> + DeserializeOwned + Send + Sync + 'static,
    {
        let entries = self.collection::<K>().into_iter().flat_map(BTreeMap::values);
        let objects: Vec<_> = entries.map(Entry::decode).collect();
        self.note(|reads| reads.has_found_something |= !objects.is_empty());
        objects
    }

    /// The object with this name, in the run's namespace unless its kind has none.
    pub fn get<K>(&self, name: &str) -> Option<Arc<K>>
    where
        K: Resource<DynamicType = ()> + DeserializeOwned + Send + Sync + 'static,
    {
        self.get_in(&self.namespace, name).or_else(|| self.get_in("", name))
    }

    /// The object with this name in this namespace.
    pub fn get_in<K>(&self, namespace: &str, name: &str) -> Option<Arc<K>>
    where
        K: Resource<DynamicType = ()> + DeserializeOwned + Send + Sync + 'static,
    {
        let key = (namespace.to_owned(), name.to_owned());
        let entry = self.collection::<K>().and_then(|collection| collection.get(&key));
        self.note(|reads| {
            reads.has_found_something |= entry.is_some();
            if !reads.has_found_something {
                reads.missed_names.insert(key.1);
            }
        });
        entry.map(Entry::decode)
    }
}

impl fmt::Debug for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.objects().map(|object| reference(object))).finish()
    }
}

impl Entry {
    fn decode<K: DeserializeOwned + Send + Sync + 'static>(&self) -> Arc<K> {
        let mut cached = self.decoded.lock();
        cached.clone().and_then(|any| any.downcast().ok()).unwrap_or_else(|| {
            let decoded = Arc::new(decode::<K>(&self.object));
            *cached = Some(decoded.clone());
            decoded
        })
    }
}

/// One write to an object of the kind `K`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Write<K> {
    /// The object before; none if it was created.
    pub before: Option<K>,
    /// The object after; none if it is gone.
    pub after: Option<K>,
    /// The controller under test that wrote it; none for the test and for the cluster itself.
    pub controller: Option<String>,
}

impl<K: Resource<DynamicType = ()> + DeserializeOwned> Write<K> {
    pub(crate) fn of(change: &Change) -> Option<Self> {
        (change.object.resource == resource_of::<K>()).then(|| Self {
            before: change.previous.as_deref().map(decode),
            after: (change.kind != ChangeKind::Deleted).then(|| decode(&change.object)),
            controller: controllers::author(change).map(str::to_owned),
        })
    }

    /// The new object, if this write created it.
    pub fn created(&self) -> Option<&K> {
        self.after.as_ref().filter(|_| self.before.is_none())
    }

    /// The object as it was, if this write asked for its deletion: it is now terminating or gone.
    pub fn deleted(&self) -> Option<&K> {
        let is_live = |object: &&K| object.meta().deletion_timestamp.is_none();
        let stays_live = self.after.as_ref().filter(is_live).is_some();
        self.before.as_ref().filter(is_live).filter(|_| !stays_live)
    }
}

fn resource_of<K: Resource<DynamicType = ()>>() -> ResourceId {
    let (group, plural) = (K::group(&()), K::plural(&()));
    // An empty list would let a check pass that looks at nothing.
    assert!(
        group != "events.k8s.io",
        "a check reads Events as `k8s_openapi::api::core::v1::Event`, whichever API wrote them"
    );
    ResourceId::new(&group, &plural)
}

fn decode<K: DeserializeOwned>(object: &Object) -> K {
    serde_json::from_slice(&object.json).unwrap_or_else(|error| {
        panic!("{} does not parse as {}: {error}", reference(object), type_name::<K>())
    })
}
