//! Records Events as client-go does, and lets them expire as the API server does.

mod correlate;
mod expiry;
mod sink;

use correlate::{Correlator, Occurrence, Report};
pub(crate) use expiry::EventExpiry;
use k8s_openapi::jiff::Timestamp;
use podsim_apiserver::{ApiServer, Object, Patch, ResourceId, Writer};
use serde_json::{Value, json};
pub(super) use sink::EventSink;

use super::{Context, time};

/// Past this many stored Events new ones are dropped, as by a real recorder that cannot keep up.
const MAX_EVENTS: usize = 50_000;
const MAX_NAME_BYTES: usize = 253;

/// An Event's `type`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Severity {
    Normal,
    Warning,
}

/// What an Event is about.
#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Subject {
    kind: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    namespace: String,
    name: String,
    uid: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    api_version: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    resource_version: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    field_path: String,
    #[serde(skip)]
    host: String,
}

impl Subject {
    pub fn of(object: &Object) -> Self {
        Self {
            kind: object.kind().to_owned(),
            namespace: object.meta.namespace.clone(),
            name: object.meta.name.clone(),
            uid: object.meta.uid.clone(),
            api_version: object.api_version().to_owned(),
            resource_version: object.meta.resource_version.to_string(),
            ..Self::default()
        }
    }

    /// A node as its kubelet refers to it, with the name for a UID.
    pub fn node(name: &str) -> Self {
        Self { kind: "Node".into(), name: name.into(), uid: name.into(), ..Self::default() }
    }

    /// Narrows it to a part of the object, such as `spec.containers{main}`.
    pub fn field(self, path: impl Into<String>) -> Self {
        Self { field_path: path.into(), ..self }
    }

    /// Names the node that reports on it.
    pub fn host(self, node: &str) -> Self {
        Self { host: node.to_owned(), ..self }
    }
}

/// Turns what one component has to tell into writes for the [`EventSink`].
pub(crate) struct Recorder {
    writer: Writer,
    component: &'static str,
    style: Style,
    correlator: Correlator,
}

#[derive(Clone, Copy)]
enum Style {
    /// Core `v1`: repeats raise `count`.
    Core,
    /// `events.k8s.io`: there is an action, and repeats form a `series`.
    Series,
}

impl Recorder {
    pub fn new(server: &ApiServer, component: &'static str) -> Self {
        let writer = server.writer(component);
        Self { writer, component, style: Style::Core, correlator: Correlator::default() }
    }

    /// A recorder in the style of `events.k8s.io`, as the scheduler's is.
    pub fn modern(server: &ApiServer, component: &'static str) -> Self {
        Self { style: Style::Series, ..Self::new(server, component) }
    }

    pub fn normal(
        &mut self,
        cx: &Context,
        subject: &Subject,
        reason: &str,
        message: impl AsRef<str>,
    ) {
        self.record(cx, subject, Severity::Normal, reason, "", message);
    }

    pub fn warning(
        &mut self,
        cx: &Context,
        subject: &Subject,
        reason: &str,
        message: impl AsRef<str>,
    ) {
        self.record(cx, subject, Severity::Warning, reason, "", message);
    }

    /// Only a [modern](Self::modern) recorder keeps the `action`.
    pub fn record(
        &mut self,
        cx: &Context,
        subject: &Subject,
        severity: Severity,
        reason: &str,
        action: &str,
        message: impl AsRef<str>,
    ) {
        let occurrence =
            &Occurrence { subject, severity, reason, action, message: message.as_ref() };
        // The unit of work may have waited since it began.
        let now = cx.clock.now();
        let new_name = || event_name(cx.event_sink().next_number(now), subject);
        let report = match self.style {
            Style::Core => self.correlator.count(occurrence, now, new_name),
            Style::Series => self.correlator.extend_series(occurrence, now, new_name),
        };
        let Some(report) = report else { return };
        let namespace = if subject.namespace.is_empty() { "default" } else { &subject.namespace };
        if report.count > 1 && cx.server.get(&ResourceId::EVENTS, namespace, &report.name).is_some()
        {
            let patch = Patch::Merge(self.changing_fields(now, &report));
            let write =
                self.writer.patch(&ResourceId::EVENTS, namespace, &report.name, None, patch);
            cx.event_sink().send(write, cx);
        } else if cx.events < MAX_EVENTS {
            let mut event = self.changing_fields(now, &report);
            event["metadata"] = json!({"namespace": namespace, "name": report.name});
            self.add_fixed_fields(&mut event, occurrence, &report);
            cx.event_sink().send(self.writer.create(&ResourceId::EVENTS, namespace, event), cx);
        } else {
            cx.warn(format!("Events were dropped while the cluster held {MAX_EVENTS} of them"));
        }
    }

    fn changing_fields(&self, now: Timestamp, Report { count, message, .. }: &Report) -> Value {
        match self.style {
            Style::Core => {
                json!({"message": message, "count": count, "lastTimestamp": time::stamp(now)})
            }
            Style::Series if *count == 1 => json!({"message": message}),
            Style::Series => json!({
                "message": message,
                "series": {"count": count, "lastObservedTime": format!("{now:.6}")},
            }),
        }
    }

    fn add_fixed_fields(&self, event: &mut Value, occurrence: &Occurrence<'_>, report: &Report) {
        let host = occurrence.subject.host.as_str();
        event["apiVersion"] = "v1".into();
        event["kind"] = "Event".into();
        event["involvedObject"] = json!(occurrence.subject);
        event["reason"] = occurrence.reason.into();
        event["type"] = format!("{:?}", occurrence.severity).into();
        event["reportingComponent"] = self.component.into();
        match self.style {
            Style::Core => {
                event["firstTimestamp"] = time::stamp(report.first).into();
                event["reportingInstance"] = host.into();
                event["source"] = json!({"component": self.component});
                if !host.is_empty() {
                    event["source"]["host"] = host.into();
                }
            }
            Style::Series => {
                event["eventTime"] = format!("{:.6}", report.first).into();
                event["action"] = occurrence.action.into();
                event["reportingInstance"] = format!("{}-control-plane", self.component).into();
            }
        }
    }
}

fn event_name(number: i128, subject: &Subject) -> String {
    let name = format!("{}.{number:x}", subject.name);
    if name.len() > MAX_NAME_BYTES { format!("event.{number:x}") } else { name }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::harness::Harness;

    fn record(harness: &Harness, recorder: &mut Recorder, message: &str) {
        let subject = Subject { namespace: "default".into(), ..Subject::node("a") };
        harness.cluster.with_parts(|_, cx| {
            recorder.record(cx, &subject, Severity::Warning, "Broken", "Testing", message);
        });
    }

    #[tokio::test(start_paused = true)]
    async fn repeats_raise_the_count_until_the_spam_filter_holds_them_back() {
        let harness = Harness::only(&[]);
        let mut recorder = Recorder::new(&harness.server, "test");
        let counts = || harness.column(&ResourceId::EVENTS, "/count");
        (0..30).for_each(|_| record(&harness, &mut recorder, "again"));
        assert_eq!(counts(), [25]);
        harness.pass(300).await;
        record(&harness, &mut recorder, "again");
        assert_eq!(counts(), [31]);
    }

    #[tokio::test(start_paused = true)]
    async fn the_tenth_similar_event_starts_a_combined_one() {
        let harness = Harness::only(&[]);
        let mut recorder = Recorder::new(&harness.server, "test");
        (1..=12).for_each(|n| record(&harness, &mut recorder, &format!("try {n}")));
        let messages = harness.column(&ResourceId::EVENTS, "/message");
        assert_eq!(messages[8..], ["try 9", "(combined from similar events): try 12"]);
    }

    #[tokio::test(start_paused = true)]
    async fn a_modern_recorder_writes_only_the_first_repeat() {
        let harness = Harness::only(&[]);
        let mut recorder = Recorder::modern(&harness.server, "test");
        (0..5).for_each(|_| record(&harness, &mut recorder, "again"));
        assert_eq!(harness.column(&ResourceId::EVENTS, "/series/count"), [2]);
    }

    #[tokio::test(start_paused = true)]
    async fn an_event_expires_an_hour_after_its_last_write() {
        let harness = Harness::only(&[]);
        let mut recorder = Recorder::new(&harness.server, "test");
        for _ in 0..2 {
            record(&harness, &mut recorder, "again");
            harness.pass(3500).await;
        }
        assert_eq!(harness.reasons("a"), ["Broken"]);
        harness.pass(101).await;
        assert!(harness.reasons("a").is_empty());
    }
}
