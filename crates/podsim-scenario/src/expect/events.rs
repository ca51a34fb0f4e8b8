//! The Events about each object, beside the objects that the runner has seen.

use std::collections::BTreeMap;
use std::ops::Deref;
use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;
use podsim_apiserver::{Change, ChangeKind, Object, ResourceId};
use podsim_sim::{Objects, Secrets};
use serde::Deserialize;

/// The cluster as of the last write that the runner has looked at.
pub(crate) struct Seen {
    objects: Objects,
    /// Events by the name of the object that they are about, then by their own.
    events: BTreeMap<String, BTreeMap<String, EventNote>>,
    /// What the descriptions of objects must not show.
    pub secrets: Secrets,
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

impl Seen {
    pub fn hiding(secrets: Secrets) -> Self {
        Self { objects: Objects::default(), events: BTreeMap::new(), secrets }
    }

    /// Takes in one write. `event` is what [`EventNote::of`] makes of it.
    pub fn apply(&mut self, change: &Change, event: Option<&EventNote>) {
        self.objects.apply(change);
        let Some(event) = event else { return };
        let (about, meta) = (&event.fields.involved_object.name, &change.object.meta);
        let name = format!("{}/{}", meta.namespace, meta.name);
        let events = self.events.entry(about.clone()).or_default();
        if change.kind != ChangeKind::Deleted {
            events.insert(name, event.clone());
        } else if events.remove(&name).is_some() && events.is_empty() {
            self.events.remove(about);
        }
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

impl Deref for Seen {
    type Target = Objects;

    fn deref(&self) -> &Objects {
        &self.objects
    }
}
