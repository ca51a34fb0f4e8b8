//! A watch's events on their way to a controller. They may wait or be cut off, never reordered.

use std::{collections::VecDeque, future::pending, sync::Arc, time::Duration};

use bytes::Bytes;
use http_body::Frame;
use http_body_util::{BodyExt, StreamBody};
use podsim_apiserver::{ApiError, Body, Resource};
use serde::Deserialize;
use serde_json::json;

use crate::{
    controllers::Instance,
    faults::{Effect, Occasion, Site, Verb, WatchEffect},
};

pub(super) fn relay(instance: Arc<Instance>, resource: Arc<Resource>, source: Body) -> Body {
    let relay = Relay { instance, resource, source: Some(source), waiting: VecDeque::new() };
    let frames = futures::stream::unfold(relay, async |mut relay| {
        let _awaited = Awaited::by(&relay.instance);
        Some((Ok(Frame::data(relay.next().await?)), relay))
    });
    StreamBody::new(frames).boxed_unsync()
}

struct Relay {
    instance: Arc<Instance>,
    resource: Arc<Resource>,
    /// The server's stream, with one event in each frame, until it ends or is cut.
    source: Option<Body>,
    /// Events, each with the time before which it may not arrive.
    waiting: VecDeque<(Duration, Bytes)>,
}

/// As much of an event as a fault needs.
#[derive(Deserialize)]
struct Event {
    object: Object,
}

#[derive(Deserialize)]
struct Object {
    metadata: Metadata,
}

/// Bookmarks and errors have no name, so they do not parse.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Metadata {
    name: String,
    resource_version: String,
}

impl Relay {
    async fn next(&mut self) -> Option<Bytes> {
        let instance = Arc::clone(&self.instance);
        let clock = instance.world.clock();
        loop {
            let changed = instance.changed();
            if instance.is_revoked() {
                return pending().await;
            }
            let now = clock.elapsed();
            let due = self.waiting.front().map(|(due, _)| *due);
            let due = due.filter(|_| !instance.is_held(&self.resource.stored_as));
            if due.is_some_and(|due| due <= now)
                || (self.source.is_none() && self.waiting.is_empty())
            {
                return self.waiting.pop_front().map(|(_, event)| event);
            }
            let timer = async {
                match due {
                    Some(due) => clock.sleep(due - now).await,
                    None => pending().await,
                }
            };
            tokio::select! {
                biased;
                () = changed => {}
                () = timer => {}
                event = read(&mut self.source) => match event {
                    Some(event) => self.accept(event),
                    None => self.end(),
                },
            }
        }
    }

    fn accept(&mut self, event: Bytes) {
        let instance = Arc::clone(&self.instance);
        let now = instance.world.clock().elapsed();
        let is_armed = instance.world.injector().is_armed();
        let parsed = is_armed.then(|| serde_json::from_slice::<Event>(&event).ok()).flatten();
        let Some(Event { object: Object { metadata } }) = parsed else {
            return self.waiting.push_back((now, event));
        };
        let site = Site {
            occasion: Occasion::Event,
            controller: instance.name(),
            verb: Verb::Watch,
            resource: Some(&self.resource),
            subresource: "",
            name: &metadata.name,
        };
        let mut due = self.not_before(&metadata).unwrap_or(now);
        if let Some(Effect::Watch(effect)) = instance.strike(&site) {
            match effect {
                WatchEffect::Lag(delay) => due = due.max(now.saturating_add(delay)),
                WatchEffect::Close => self.end(),
                WatchEffect::Expire { down } => {
                    self.end();
                    return self.waiting.push_back((now.saturating_add(down), expired()));
                }
                WatchEffect::Crash { down } => instance.crash(down),
            }
        }
        self.waiting.push_back((due, event));
    }

    fn end(&mut self) {
        self.source = None;
        self.instance.activity().has_lost_a_watch = true;
    }

    /// A server that gave a stale answer tells of newer writes only once it has caught up.
    fn not_before(&self, metadata: &Metadata) -> Option<Duration> {
        let (revision, caught_up) =
            *self.instance.activity().stale_views.get(&self.resource.stored_as)?;
        let is_newer = metadata.resource_version.parse::<u64>().ok()? > revision;
        is_newer.then_some(caught_up)
    }
}

async fn read(source: &mut Option<Body>) -> Option<Bytes> {
    let Some(body) = source else { return pending().await };
    let Ok(frame) = body.frame().await?;
    frame.into_data().ok()
}

fn expired() -> Bytes {
    let status = ApiError::new(410, "Expired", "too old resource version").to_status();
    format!("{}\n", json!({"type": "ERROR", "object": status})).into()
}

/// Counts a watch among those that its controller is waiting on.
struct Awaited(Arc<Instance>);

impl Awaited {
    fn by(instance: &Arc<Instance>) -> Self {
        instance.activity().awaited_watches += 1;
        Self(Arc::clone(instance))
    }
}

impl Drop for Awaited {
    fn drop(&mut self) {
        self.0.activity().awaited_watches -= 1;
    }
}
