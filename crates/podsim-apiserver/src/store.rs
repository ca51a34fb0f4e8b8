//! The objects, and the recent changes from which watches and older snapshots are served.
//!
//! One counter numbers all writes. A watcher is only a position in its collection's history, so one
//! that stops reading holds no memory: the history moves on without it.

use std::{
    collections::{BTreeMap, VecDeque},
    ops::Bound,
    sync::Arc,
};

use podsim_kube::jiff::Timestamp;
use tokio::sync::{Notify, mpsc};

use crate::{ApiError, Caller, Change, ChangeKind, Changes, Object, ResourceId};

const HISTORY_CHANGES: usize = 10_000;
const HISTORY_BYTES: usize = 16 << 20;

#[derive(Default)]
pub(crate) struct Store {
    revision: u64,
    collections: BTreeMap<ResourceId, Collection>,
    subscribers: Vec<mpsc::UnboundedSender<Change>>,
}

#[derive(Default)]
struct Collection {
    objects: BTreeMap<String, Arc<Object>>,
    history: VecDeque<Change>,
    history_bytes: usize,
    /// The newest revision that has left the history.
    compacted: u64,
    changed: Arc<Notify>,
}

/// Lists come in etcd's order, which is that of this text.
pub(crate) fn key(namespace: &str, name: &str) -> String {
    [namespace, name].join("/")
}

fn key_of(object: &Object) -> String {
    key(&object.meta.namespace, &object.meta.name)
}

impl Store {
    pub fn revision(&self) -> u64 {
        self.revision
    }

    pub fn get(&self, resource: &ResourceId, namespace: &str, name: &str) -> Option<&Arc<Object>> {
        self.collections.get(resource)?.objects.get(&key(namespace, name))
    }

    pub fn list(
        &self,
        resource: &ResourceId,
        namespace: Option<&str>,
    ) -> impl Iterator<Item = &Arc<Object>> + use<'_> {
        let prefix = namespace.map(|namespace| key(namespace, "")).unwrap_or_default();
        let from = (Bound::Included(prefix.as_str()), Bound::Unbounded);
        let range = self
            .collections
            .get(resource)
            .map(|collection| collection.objects.range::<str, _>(from));
        range
            .into_iter()
            .flatten()
            .take_while(move |(key, _)| key.starts_with(&prefix))
            .map(|(_, object)| object)
    }

    /// The objects as they were at `revision`.
    pub fn list_at(
        &self,
        resource: &ResourceId,
        namespace: Option<&str>,
        revision: u64,
    ) -> Result<Vec<Arc<Object>>, ApiError> {
        let mut undone = BTreeMap::new();
        for change in self.changes_after(resource, revision)?.rev() {
            if namespace.is_none_or(|namespace| namespace == change.object.meta.namespace) {
                undone.insert(key_of(&change.object), change.previous.clone());
            }
        }
        let mut objects: Vec<_> = self
            .list(resource, namespace)
            .filter(|object| object.meta.resource_version <= revision)
            .cloned()
            .collect();
        if !undone.is_empty() {
            objects.extend(undone.into_values().flatten());
            objects.sort_by_cached_key(|object| key_of(object));
        }
        Ok(objects)
    }

    /// Fails if the history no longer reaches back to `revision`.
    pub fn changes_after(
        &self,
        resource: &ResourceId,
        revision: u64,
    ) -> Result<impl DoubleEndedIterator<Item = &Change> + use<'_>, ApiError> {
        let changes = match self.collections.get(resource) {
            Some(collection) if revision < collection.compacted => {
                let oldest = collection.compacted;
                let message = format!("too old resource version: {revision} ({oldest})");
                return Err(ApiError::new(410, "Expired", message));
            }
            Some(Collection { history, .. }) => Some(history.range(
                history.partition_point(|change| change.object.meta.resource_version <= revision)..,
            )),
            None => None,
        };
        Ok(changes.into_iter().flatten())
    }

    /// Wakes its waiters at each write to the collection.
    pub fn signal(&mut self, resource: &ResourceId) -> Arc<Notify> {
        self.collection(resource).changed.clone()
    }

    fn collection(&mut self, resource: &ResourceId) -> &mut Collection {
        self.collections.entry(resource.clone()).or_default()
    }

    /// Stores an object whose resourceVersion is the next revision.
    pub fn put(&mut self, object: Arc<Object>, at: Timestamp, caller: &Caller) {
        let previous =
            self.collection(&object.resource).objects.insert(key_of(&object), object.clone());
        let kind = if previous.is_some() { ChangeKind::Modified } else { ChangeKind::Added };
        let (writer, instance) = (caller.name.clone(), caller.instance);
        self.record(Change { kind, at, object, previous, writer, instance });
    }

    /// Removes an object, and returns it with the revision of its removal.
    pub fn remove(&mut self, object: &Object, at: Timestamp, caller: &Caller) -> Arc<Object> {
        let previous = self.collection(&object.resource).objects.remove(&key_of(object));
        let object = Arc::new(object.revised(self.revision + 1, &[]));
        self.record(Change {
            kind: ChangeKind::Deleted,
            at,
            object: object.clone(),
            previous,
            writer: caller.name.clone(),
            instance: caller.instance,
        });
        object
    }

    fn record(&mut self, change: Change) {
        self.revision += 1;
        self.subscribers.retain(|subscriber| subscriber.send(change.clone()).is_ok());
        let collection = self.collection(&change.object.resource);
        collection.history_bytes += change.object.json.len();
        collection.history.push_back(change);
        while collection.history.len() > HISTORY_CHANGES || collection.history_bytes > HISTORY_BYTES
        {
            collection.forget_oldest();
        }
        collection.changed.notify_waiters();
    }

    /// Forgets all history.
    pub fn compact(&mut self) {
        for collection in self.collections.values_mut() {
            while !collection.history.is_empty() {
                collection.forget_oldest();
            }
        }
    }

    pub fn subscribe(&mut self, at: Timestamp, writer: &Arc<str>) -> Changes {
        let (sender, receiver) = mpsc::unbounded_channel();
        let mut objects: Vec<_> =
            self.collections.values().flat_map(|collection| collection.objects.values()).collect();
        objects.sort_by_key(|object| object.meta.resource_version);
        for object in objects.into_iter().cloned() {
            // The receiver is still in hand.
            let _ = sender.send(Change::existing(object, at, writer.clone()));
        }
        self.subscribers.push(sender);
        receiver
    }
}

impl Collection {
    fn forget_oldest(&mut self) {
        if let Some(change) = self.history.pop_front() {
            self.history_bytes -= change.object.json.len();
            self.compacted = change.object.meta.resource_version;
        }
    }
}
