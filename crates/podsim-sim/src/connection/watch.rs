//! A watch's events on their way to a controller. They may wait or be cut off, never reordered.

use std::{collections::VecDeque, future::pending, sync::Arc, time::Duration};

use futures::{StreamExt, stream::BoxStream};
use podsim_api::{ApiError, Meta, Resource, WatchEvent};

use super::Link;
use crate::faults::{Effect, Occasion, Site, Verb, WatchEffect};

type Events = BoxStream<'static, WatchEvent>;

pub(super) fn relay(link: Arc<Link>, resource: Arc<Resource>, source: Events) -> Events {
    let restarts = link.outages.count();
    let relay = Relay { link, resource, source: Some(source), waiting: VecDeque::new(), restarts };
    let events = futures::stream::unfold(relay, async |mut relay| {
        let _awaited = Awaited::by(&relay.link);
        Some((relay.next().await?, relay))
    });
    events.boxed()
}

struct Relay {
    link: Arc<Link>,
    resource: Arc<Resource>,
    /// The server's stream, until it ends or is cut.
    source: Option<Events>,
    /// Events, each with the time before which it may not arrive.
    waiting: VecDeque<(Duration, WatchEvent)>,
    /// How often the server had restarted when the watch began.
    restarts: u32,
}

impl Relay {
    async fn next(&mut self) -> Option<WatchEvent> {
        let link = Arc::clone(&self.link);
        let clock = &link.clock;
        loop {
            let (changed, restarted) = (link.changed(), link.outages.next());
            if link.is_revoked() {
                return pending().await;
            }
            if link.outages.count() != self.restarts {
                self.end();
                link.activity().cut_watches.insert(self.resource.stored_as.clone());
                return None;
            }
            let now = clock.elapsed();
            let due = self.waiting.front().map(|(due, _)| *due);
            let due = due.filter(|_| !link.is_held(&self.resource.stored_as));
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
                () = restarted => {}
                () = timer => {}
                event = read(&mut self.source) => match event {
                    Some(event) => self.accept(event),
                    None => self.end(),
                },
            }
        }
    }

    fn accept(&mut self, event: WatchEvent) {
        let link = Arc::clone(&self.link);
        let now = link.clock.elapsed();
        let metadata = match &event {
            // The rows of a table have no name.
            WatchEvent::Changed(_, object) if !object.meta.name.is_empty() => &object.meta,
            _ => return self.waiting.push_back((now, event)),
        };
        let site = Site {
            occasion: Occasion::Event,
            controller: link.name(),
            verb: Verb::Watch,
            resource: Some(&self.resource),
            subresource: "",
            name: &metadata.name,
        };
        let mut due = self.not_before(metadata).unwrap_or(now);
        if let Some(Effect::Watch(effect)) = link.strike(&site).map(|fault| fault.effect) {
            match effect {
                WatchEffect::Lag(delay) => due = due.max(now.saturating_add(delay)),
                WatchEffect::Close => self.end(),
                WatchEffect::Expire { down } => {
                    self.end();
                    return self.waiting.push_back((now.saturating_add(down), expired()));
                }
                WatchEffect::Crash { down } => link.crash(down),
            }
        }
        self.waiting.push_back((due, event));
    }

    fn end(&mut self) {
        self.source = None;
        self.link.activity().has_lost_a_watch = true;
    }

    /// A server that gave a stale answer tells of newer writes only once it has caught up.
    fn not_before(&self, metadata: &Meta) -> Option<Duration> {
        let (revision, caught_up) =
            *self.link.activity().stale_views.get(&self.resource.stored_as)?;
        (metadata.resource_version > revision).then_some(caught_up)
    }
}

async fn read(source: &mut Option<Events>) -> Option<WatchEvent> {
    let Some(events) = source else { return pending().await };
    events.next().await
}

pub(super) fn expired() -> WatchEvent {
    WatchEvent::Error(ApiError::new(410, "Expired", "too old resource version").to_status())
}

/// Counts a watch among those that its controller is waiting on.
struct Awaited(Arc<Link>);

impl Awaited {
    fn by(link: &Arc<Link>) -> Self {
        link.activity().awaited_watches += 1;
        Self(Arc::clone(link))
    }
}

impl Drop for Awaited {
    fn drop(&mut self) {
        self.0.activity().awaited_watches -= 1;
    }
}
