//! The Events of a cycle. They are written after its evictions, so they cannot hold those up.

use futures::{StreamExt, stream};
use k8s_openapi::api::core::v1::ObjectReference;
use k8s_openapi::api::events::v1::Event;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{MicroTime, ObjectMeta};
use k8s_openapi::jiff::Timestamp;
use kube::api::{Api, PostParams};

use super::{Attempt, Descheduler, Outcome, Report};
use crate::{Choice, Note, Obstacle};

pub(super) const CONTROLLER: &str = "podsim-evict";

const AT_ONCE: usize = 8;
const LONGEST_NOTE: usize = 1024;

impl Descheduler {
    /// Writes the Events within one deadline, and says so if some were lost.
    pub(super) async fn announce(&self, report: &Report, now: Timestamp) -> Option<Note> {
        let mut events = Vec::new();
        let mut failures = Vec::new();
        for Attempt { choice, outcome } in &report.attempts {
            match outcome {
                Outcome::Evicted => events.push(event(choice, None, now)),
                Outcome::InBackground | Outcome::AlreadyGone => {}
                failure => failures.push((choice, failure.to_string())),
            }
        }
        for spared in &report.spared {
            if matches!(spared.obstacle, Obstacle::Limit(_) | Obstacle::Budget(_)) {
                failures.push((&spared.choice, spared.obstacle.to_string()));
            }
        }
        if self.policy.reports_failures {
            events.extend(failures.into_iter().map(|(pod, why)| event(pod, Some(why), now)));
        }
        let (wanted, client) = (events.len(), self.client.clone());
        let writes = stream::iter(events).map(move |event: Event| {
            let namespace = event.metadata.namespace.as_deref().unwrap_or_default();
            let api = Api::<Event>::namespaced(client.clone(), namespace);
            async move {
                match api.create(&PostParams::default(), &event).await {
                    Err(kube::Error::Api(status)) => usize::from(status.is_already_exists()),
                    written => usize::from(written.is_ok()),
                }
            }
        });
        let in_time = writes.buffered(AT_ONCE).take_until(tokio::time::sleep(self.deadline));
        let lost = wanted - in_time.collect::<Vec<_>>().await.iter().sum::<usize>();
        let text = format!("{lost} of {wanted} could not be written");
        (lost > 0).then(|| Note { subject: "events".to_owned(), text })
    }
}

fn event(pod: &Choice, failure: Option<String>, now: Timestamp) -> Event {
    let what = format!("pod eviction from {} node", pod.node.as_deref().unwrap_or("no"));
    // A pod is evicted once, so a second instance or a second try must not say so again.
    let suffix =
        if failure.is_some() { format!("{:x}", now.as_nanosecond()) } else { "evicted".into() };
    let (type_, reason, mut note) = match failure {
        None => ("Normal", pod.strategy.as_str(), format!("{what}: {}", pod.reason)),
        Some(why) => ("Warning", "EvictionFailed", format!("{what} failed: {why}")),
    };
    note.truncate(note.floor_char_boundary(LONGEST_NOTE));
    Event {
        metadata: ObjectMeta {
            namespace: Some(pod.namespace.clone()),
            name: Some(format!("{}.{suffix}", pod.uid)),
            ..ObjectMeta::default()
        },
        regarding: Some(ObjectReference {
            api_version: Some("v1".to_owned()),
            kind: Some("Pod".to_owned()),
            namespace: Some(pod.namespace.clone()),
            name: Some(pod.name.clone()),
            uid: Some(pod.uid.clone()),
            ..ObjectReference::default()
        }),
        event_time: Some(MicroTime(now)),
        action: Some("Descheduled".to_owned()),
        type_: Some(type_.to_owned()),
        reason: Some(reason.to_owned()),
        note: Some(note),
        reporting_controller: Some(CONTROLLER.to_owned()),
        reporting_instance: Some(CONTROLLER.to_owned()),
        ..Event::default()
    }
}
