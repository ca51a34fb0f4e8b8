//! What a check sees: the cluster after one write, and that write.

use std::{
    any::type_name,
    collections::{BTreeMap, BTreeSet},
    fmt,
    sync::Arc,
    time::Duration,
};

use kube::Resource;
use parking_lot::Mutex;
use podsim_api::{Change, ChangeKind, Object, ResourceId};
use podsim_kube::jiff::Timestamp;
use serde::de::DeserializeOwned;

use crate::{
    Backend, Objects, controllers,
    objects::Stored,
    wording::{self, reference},
};

/// Every object in the cluster, as the API server holds it at one moment.
///
/// Reading it makes no request, takes no time and meets no fault. Events are core `v1` objects,
/// whichever API wrote them.
///
/// # Panics
/// Its readers panic if a stored object does not parse as the type that is asked for, which fails the run.
pub struct State {
    namespace: String,
    epoch: Timestamp,
    now: Timestamp,
    objects: Objects,
    backend: Arc<dyn Backend>,
    /// Each word by which a kind was read, and the kind once no other can take the word.
    kind_names: Mutex<BTreeMap<String, Option<ResourceId>>>,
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
    /// A condition stops at the first part that fails, so this is what it was waiting for.
    pub last: Option<Read>,
}

pub(crate) enum Read {
    Found(Arc<Object>),
    Missed { kind: ResourceId, name: String },
    Listed(ResourceId),
}

impl State {
    pub(crate) fn new(namespace: String, epoch: Timestamp, backend: Arc<dyn Backend>) -> Self {
        Self {
            namespace,
            epoch,
            now: epoch,
            objects: Objects::default(),
            backend,
            kind_names: Mutex::default(),
            definitions: BTreeSet::new(),
            read_while_empty: Mutex::default(),
            reads: Mutex::new(None),
        }
    }

    pub(crate) fn apply(&mut self, change: &Change) {
        self.now = change.at;
        if change.object.resource == ResourceId::CUSTOM_RESOURCE_DEFINITIONS {
            self.definitions.insert(change.object.meta.name.clone());
        }
        self.objects.apply(change);
    }

    pub(crate) fn advance(&mut self, now: Timestamp) {
        self.now = now;
    }

    pub(crate) fn objects(&self) -> impl Iterator<Item = &Arc<Object>> {
        self.objects.all()
    }

    /// Runs `look`, and adds what it reads to `reads`.
    pub(crate) fn noting<T>(&self, reads: &mut Reads, look: impl FnOnce(&Self) -> T) -> T {
        *self.reads.lock() = Some(std::mem::take(reads));
        let seen = look(self);
        *reads = self.reads.lock().take().unwrap_or_default();
        seen
    }

    /// A kind that was read, and that the server has at no time served.
    pub(crate) fn kind_read_in_vain(&self) -> Option<String> {
        let served = self.backend.kinds();
        let is_unknown = |kind: &&ResourceId| {
            !self.objects.has_had(kind)
                && !self.definitions.contains(&kind.to_string())
                && served.iter().all(|resource| resource.id != **kind)
        };
        let by_type = self.read_while_empty.lock().iter().find(is_unknown).map(|it| it.to_string());
        let names = self.kind_names.lock();
        let by_name =
            names.iter().find(|(word, id)| id.is_none() && served.resolve(word).is_none());
        by_type.or(by_name.map(|(word, _)| word.clone()))
    }

    /// Says which objects of a kind there are, those in the run's namespace first.
    pub(crate) fn inventory(&self, resource: &ResourceId) -> String {
        let mut objects: Vec<_> = self.objects.of_kind(resource).map(|it| &it.object).collect();
        objects.sort_by_key(|object| object.meta.namespace != self.namespace);
        wording::inventory(resource, &objects)
    }

    /// The object that best shows why a wait is still waiting after `read`, with words for it.
    pub(crate) fn closest(&self, read: &Read) -> Option<(Arc<Object>, String)> {
        let of_kind = |kind| self.objects.of_kind(kind).map(|stored| &stored.object);
        let (object, words) = match read {
            Read::Found(object) => (object, "the last that it read"),
            Read::Missed { kind, name } => {
                let alike = podsim_kube::suggest(name, of_kind(kind).map(|it| &*it.meta.name))?;
                (of_kind(kind).find(|it| it.meta.name == alike)?, "the nearest by name")
            }
            Read::Listed(kind) => {
                let rank = |it: &&Arc<Object>| {
                    (it.meta.namespace == self.namespace, it.meta.resource_version)
                };
                let listed = of_kind(kind).filter(|it| it.meta.name != "kube-root-ca.crt");
                (listed.max_by_key(rank)?, "the last of them to change")
            }
        };
        Some((Arc::clone(object), format!("{}, {words}:", wording::placed(object))))
    }

    /// Notes that a check is about `K`, so that kind has to exist by the end of the run.
    pub(crate) fn depend_on<K: Resource<DynamicType = ()>>(&self) {
        self.note_kind(&resource_of::<K>());
    }

    fn note_kind(&self, kind: &ResourceId) {
        if !self.objects.has_had(kind) {
            self.read_while_empty.lock().insert(kind.clone());
        }
        self.note(|reads| reads.kinds.extend([kind.clone()]));
    }

    fn resolve(&self, word: &str) -> Option<ResourceId> {
        let mut names = self.kind_names.lock();
        let kind = names.entry(word.to_owned()).or_default();
        if kind.is_none() {
            let resource = Arc::clone(self.backend.kinds().resolve(word)?);
            if resource.yields_its_names() {
                return Some(resource.stored_as.clone());
            }
            *kind = Some(resource.stored_as.clone());
        }
        kind.clone()
    }

    fn list_of<T: DeserializeOwned + Send + Sync + 'static>(
        &self,
        kind: &ResourceId,
    ) -> Vec<Arc<T>> {
        self.note_kind(kind);
        let objects: Vec<_> = self.objects.of_kind(kind).map(decode_once).collect();
        self.note(|reads| {
            reads.has_found_something |= !objects.is_empty();
            reads.last = Some(Read::Listed(kind.clone()));
        });
        objects
    }

    fn find(&self, kind: &ResourceId, namespace: &str, name: &str) -> Option<&Stored> {
        self.note_kind(kind);
        let stored = self.objects.stored(kind, namespace, name);
        self.note(|reads| {
            reads.has_found_something |= stored.is_some();
            if !reads.has_found_something {
                reads.missed_names.insert(name.to_owned());
            }
            reads.last = Some(match stored {
                Some(stored) => Read::Found(Arc::clone(&stored.object)),
                None => Read::Missed { kind: kind.clone(), name: name.to_owned() },
            });
        });
        stored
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
        self.list_of(&resource_of::<K>())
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
        self.find(&resource_of::<K>(), namespace, name).map(decode_once)
    }

    /// As [`list`](Self::list), for a kind that is named as kubectl takes it: `pods`, `deploy` or
    /// `widgets.example.com`.
    ///
    /// `T` is anything that the objects parse as, such as a type of another version of kube, a
    /// struct with only the fields that the check needs, or `serde_json::Value`.
    pub fn list_as<T: DeserializeOwned + Send + Sync + 'static>(&self, kind: &str) -> Vec<Arc<T>> {
        self.resolve(kind).map(|kind| self.list_of(&kind)).unwrap_or_default()
    }

    /// As [`get`](Self::get), for a kind and a type as in [`list_as`](Self::list_as).
    pub fn get_as<T>(&self, kind: &str, name: &str) -> Option<Arc<T>>
    where
        T: DeserializeOwned + Send + Sync + 'static,
    {
        self.get_in_as(kind, &self.namespace, name).or_else(|| self.get_in_as(kind, "", name))
    }

    /// As [`get_in`](Self::get_in), for a kind and a type as in [`list_as`](Self::list_as).
    pub fn get_in_as<T>(&self, kind: &str, namespace: &str, name: &str) -> Option<Arc<T>>
    where
        T: DeserializeOwned + Send + Sync + 'static,
    {
        self.find(&self.resolve(kind)?, namespace, name).map(decode_once)
    }
}

impl fmt::Debug for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.objects().map(|object| reference(object))).finish()
    }
}

fn decode_once<T: DeserializeOwned + Send + Sync + 'static>(stored: &Stored) -> Arc<T> {
    let mut cached = stored.decoded.lock();
    cached.clone().and_then(|any| any.downcast().ok()).unwrap_or_else(|| {
        let decoded = Arc::new(decode::<T>(&stored.object));
        *cached = Some(decoded.clone());
        decoded
    })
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
