//! The cluster's objects as of the last write that the runner has looked at.

use std::collections::BTreeMap;
use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;
use podsim_apiserver::{Change, ChangeKind, Object, ResourceId};
use podsim_sim::Secrets;
use serde::Deserialize;

/// Objects by namespace, then by name, so that finding one allocates nothing.
type Collection<T> = BTreeMap<String, BTreeMap<String, T>>;

/// A fold over the writes. It shares its objects with the store.
#[derive(Default)]
pub(crate) struct Objects {
    collections: BTreeMap<ResourceId, Collection<Stored>>,
    /// Events by the name of the object that they are about, then by their own.
    events: Collection<EventNote>,
    count: u64,
    /// What their descriptions must not show.
    pub secrets: Secrets,
}

struct Stored {
    object: Arc<Object>,
    /// The resourceVersion at which it appeared, since `creationTimestamp` has only whole seconds.
    birth: u64,
}

/// What expectations and reports need of an Event.
#[derive(Clone, Debug)]
pub(crate) struct EventNote {
    pub at: Timestamp,
    pub object: Arc<Object>,
    pub fields: EventFields,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct EventFields {
    pub involved_object: Involved,
    pub reason: String,
    pub message: String,
    pub r#type: String,
    pub count: Option<u32>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Involved {
    pub kind: String,
    pub namespace: String,
    pub name: String,
    uid: String,
}

impl EventNote {
    /// The Event that `change` wrote, if it wrote one.
    pub fn of(change: &Change) -> Option<Self> {
        let object = Some(&change.object).filter(|object| object.resource == ResourceId::EVENTS)?;
        Some(Self { at: change.at, fields: object.decode().ok()?, object: object.clone() })
    }

    fn is_about(&self, object: &Object) -> bool {
        let (about, meta) = (&self.fields.involved_object, &object.meta);
        // A kubelet gives its node's name in place of the uid.
        let same_uid = [&meta.uid, &meta.name].contains(&&about.uid) || about.uid.is_empty();
        about.kind == object.kind()
            && (meta.namespace.is_empty() || about.namespace == meta.namespace)
            && same_uid
    }
}

impl Objects {
    pub fn hiding(secrets: Secrets) -> Self {
        Self { secrets, ..Self::default() }
    }

    /// Takes in one write. `event` is what [`EventNote::of`] makes of it.
    pub fn apply(&mut self, change: &Change, event: Option<&EventNote>) {
        let object = &change.object;
        let gone = change.kind == ChangeKind::Deleted;
        if let Some(event) = event {
            let (about, name) = (
                &event.fields.involved_object.name,
                format!("{}/{}", object.meta.namespace, object.meta.name),
            );
            if gone {
                remove(&mut self.events, about, &name);
            } else {
                self.events.entry(about.clone()).or_default().insert(name, event.clone());
            }
        }
        let counted = u64::from(event.is_none());
        let collection = self.collections.entry(object.resource.clone()).or_default();
        let (namespace, name) = (&object.meta.namespace, &object.meta.name);
        if gone {
            remove(collection, namespace, name);
            self.count = self.count.saturating_sub(counted);
        } else if let Some(stored) =
            collection.get_mut(namespace).and_then(|names| names.get_mut(name))
        {
            stored.object = object.clone();
        } else {
            let stored = Stored { object: object.clone(), birth: object.meta.resource_version };
            collection.entry(namespace.clone()).or_default().insert(name.clone(), stored);
            self.count += counted;
        }
    }

    /// How many objects there are, Events aside.
    pub fn count(&self) -> u64 {
        self.count
    }

    pub fn get(&self, resource: &ResourceId, namespace: &str, name: &str) -> Option<&Arc<Object>> {
        Some(&self.collections.get(resource)?.get(namespace)?.get(name)?.object)
    }

    /// The objects of one namespace or of all, the first created first.
    pub fn list(&self, resource: &ResourceId, namespace: Option<&str>) -> Vec<&Arc<Object>> {
        let namespaces = self.collections.get(resource).into_iter().flatten();
        let wanted = namespaces.filter(|(name, _)| namespace.is_none_or(|wanted| wanted == *name));
        let mut all: Vec<_> = wanted.flat_map(|(_, names)| names.values()).collect();
        all.sort_by_key(|stored| stored.birth);
        all.into_iter().map(|stored| &stored.object).collect()
    }

    /// The Events about `object`, in no useful order.
    pub fn events_about(&self, object: &Object) -> impl Iterator<Item = &EventNote> {
        let named = self.events.get(&object.meta.name).into_iter().flat_map(BTreeMap::values);
        named.filter(|event| event.is_about(object))
    }

    /// All Events, in no useful order.
    pub fn events(&self) -> impl Iterator<Item = &EventNote> {
        self.events.values().flat_map(BTreeMap::values)
    }
}

fn remove<T>(collection: &mut Collection<T>, outer: &str, inner: &str) {
    if let Some(group) = collection.get_mut(outer) {
        group.remove(inner);
        if group.is_empty() {
            collection.remove(outer);
        }
    }
}
