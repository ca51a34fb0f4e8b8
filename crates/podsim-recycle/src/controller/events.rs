//! Notes become Events, each once.

use std::{collections::BTreeMap, time::Duration};

use futures::future::join_all;
use k8s_openapi::{
    api::core::v1::{Event, EventSource, ObjectReference},
    apimachinery::pkg::apis::meta::v1::Time,
    jiff::Timestamp,
};
use kube::{
    Api,
    api::{ObjectMeta, PostParams},
};

use crate::{
    model::{API_VERSION, after, digest},
    plan::Note,
};

/// The API server keeps an Event for an hour. A note that still stands after that is sent again.
const REPEAT_AFTER: Duration = Duration::from_mins(65);
const LONGEST_MESSAGE: usize = 1_000;
const EVENTS_AT_ONCE: usize = 16;

/// The notes of the last pass, by the names of their Events, and when each was sent.
#[derive(Debug, Default)]
pub(super) struct Published(BTreeMap<String, Timestamp>);

impl Published {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Returns whether an Event is worth another try.
    pub async fn publish(&mut self, api: &Api<Event>, notes: &[Note], now: Timestamp) -> bool {
        let earlier = std::mem::take(&mut self.0);
        let mut new = Vec::new();
        for note in notes {
            let name = name_of(note);
            let sent = earlier.get(&name).filter(|sent| after(**sent, REPEAT_AFTER) > now);
            if self.0.insert(name.clone(), sent.copied().unwrap_or(now)).is_none() && sent.is_none()
            {
                new.push(event(name, note, now));
            }
        }
        let standing = self.0.len();
        for events in new.chunks(EVENTS_AT_ONCE) {
            for unsent in join_all(events.iter().map(|it| send(api, it))).await.iter().flatten() {
                self.0.remove(unsent);
            }
        }
        self.0.len() < standing
    }
}

/// Returns the Event's name if another try may do better.
async fn send(api: &Api<Event>, event: &Event) -> Option<String> {
    match api.create(&PostParams::default(), event).await.err()? {
        kube::Error::Api(status) if status.is_already_exists() => None,
        error => {
            tracing::warn!(%error, "cannot create an event");
            let is_final =
                matches!(&error, kube::Error::Api(it) if it.code < 500 && it.code != 429);
            event.metadata.name.clone().filter(|_| !is_final)
        }
    }
}

/// The same note has the same name, so a restart of the controller does not repeat it.
fn name_of(Note { about, reason, message, .. }: &Note) -> String {
    let prefix: String = about.name.chars().take(200).collect();
    let hash = digest(&format!("{} {reason} {message}", about.uid));
    format!("{}.{hash:016x}", prefix.trim_end_matches(['-', '.']))
}

fn event(name: String, note: &Note, now: Timestamp) -> Event {
    let about = &note.about;
    Event {
        metadata: ObjectMeta { name: Some(name), ..ObjectMeta::default() },
        involved_object: ObjectReference {
            api_version: Some(if about.kind == "Pod" { "v1" } else { API_VERSION }.into()),
            kind: Some(about.kind.into()),
            namespace: Some(about.namespace.clone()),
            name: Some(about.name.clone()),
            uid: Some(about.uid.clone()),
            ..ObjectReference::default()
        },
        type_: Some(if note.is_warning { "Warning" } else { "Normal" }.into()),
        reason: Some(note.reason.into()),
        message: Some(note.message.chars().take(LONGEST_MESSAGE).collect()),
        source: Some(EventSource { component: Some("podsim-recycle".into()), host: None }),
        count: Some(1),
        first_timestamp: Some(Time(now)),
        last_timestamp: Some(Time(now)),
        ..Event::default()
    }
}
