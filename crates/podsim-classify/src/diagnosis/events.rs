//! A pod's events, and when they happened.

use std::cmp::Reverse;

use k8s_openapi::api::core::v1::{Event, Pod};

use crate::text;

/// For each pod and type of event, the kubelet writes a burst, and then one event a period.
const THROTTLE_BURST: i64 = 25;
const THROTTLE_PERIOD_SECS: i64 = 300;
/// A restart takes this many: `Killing`, `Pulled`, `Created` and `Started`.
const EVENTS_PER_RESTART: i64 = 4;

/// The events about one pod, the latest first.
pub(super) struct Events<'a>(Vec<&'a Event>);

impl<'a> Events<'a> {
    pub fn about(pod: &Pod, events: &[&'a Event]) -> Self {
        let mut events: Vec<_> = events.iter().copied().filter(|e| is_about(e, pod)).collect();
        // Ties are broken by everything that is read later, so the order given cannot matter.
        events.sort_by_key(|&event| {
            let what = (&event.reason, &event.message, &event.metadata.name);
            Reverse((Occurrences::of(event).map(|seen| (seen.last, seen.first, seen.count)), what))
        });
        Self(events)
    }

    pub fn all(&self) -> impl Iterator<Item = &'a Event> {
        self.0.iter().copied()
    }

    pub fn with_reason<const N: usize>(
        &self,
        reasons: [&str; N],
    ) -> impl Iterator<Item = &'a Event> {
        self.all().filter(move |event| reasons.contains(&text(&event.reason)))
    }

    /// Whether the kubelet had spent its allowance for events like this one, at this second.
    pub fn are_throttled(&self, like: &Event, at: i64) -> bool {
        let alike = self.0.iter().filter(|event| event.type_ == like.type_);
        let (mut spent, mut since) = (0, at);
        for seen in alike.filter_map(|event| Occurrences::of(event)) {
            spent += i64::from(seen.count);
            since = since.min(seen.first);
        }
        spent + EVENTS_PER_RESTART > THROTTLE_BURST + (at - since) / THROTTLE_PERIOD_SECS
    }
}

fn is_about(event: &Event, pod: &Pod) -> bool {
    let (object, meta) = (&event.involved_object, &pod.metadata);
    match (text(&object.uid), text(&meta.uid)) {
        ("", _) | (_, "") => {
            // A StatefulSet gives a new pod the name of the old one.
            let times = Occurrences::of(event).zip(meta.creation_timestamp.as_ref());
            times.is_none_or(|(seen, created)| seen.last >= created.0.as_second())
                && matches!(text(&object.kind), "Pod" | "")
                && text(&object.name) == text(&meta.name)
                && text(&object.namespace) == text(&meta.namespace)
        }
        (involved, own) => involved == own,
    }
}

/// Whether an event of a pod is about its container of this name.
pub(super) fn concerns(event: &Event, container: &str) -> bool {
    match text(&event.involved_object.field_path).split_once('{') {
        Some((_, rest)) => rest.strip_suffix('}') == Some(container),
        None => text(&event.message).starts_with(&format!("Container {container} ")),
    }
}

/// When an event and its repeats happened, in Unix seconds: statuses are no finer than that.
#[derive(Clone, Copy)]
pub(super) struct Occurrences {
    pub first: i64,
    pub last: i64,
    pub count: i32,
}

impl Occurrences {
    pub fn of(event: &Event) -> Option<Self> {
        let series = event.series.as_ref();
        let times = [
            event.first_timestamp.as_ref().map(|time| time.0),
            event.last_timestamp.as_ref().map(|time| time.0),
            event.event_time.as_ref().map(|time| time.0),
            series.and_then(|series| series.last_observed_time.as_ref()).map(|time| time.0),
        ];
        let created = event.metadata.creation_timestamp.as_ref().map(|time| time.0);
        Some(Self {
            first: times.into_iter().flatten().min().or(created)?.as_second(),
            last: times.into_iter().flatten().max().or(created)?.as_second(),
            count: series.and_then(|series| series.count).or(event.count).unwrap_or(1),
        })
    }

    /// Whether one of them falls, or may fall, between two seconds, both included.
    pub fn any_between(self, from: i64, to: i64) -> bool {
        let span = from..=to;
        // The repeats between the first and the last have no time of their own.
        let surrounds = self.count > 2 && self.first < from && to < self.last;
        span.contains(&self.first) || span.contains(&self.last) || surrounds
    }
}
