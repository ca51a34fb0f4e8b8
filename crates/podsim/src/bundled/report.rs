//! The `Watcher` of `podsim-report`, which sends to the scenario's sink, and its payload as a view.

use futures::future::BoxFuture;
use podsim_report::{
    Batch, DebugSettings, Event, Evidence, PodDebugInfo, SendError, Sender, Settings, Trigger,
    Watcher,
};
use podsim_scenario::{ControllerKind, Message, Sink, View, Wiring};
use podsim_sim::Interference;
use serde_json::{Value, json};

pub(super) struct Report;

/// What `podsim explain` gives as `report`.
pub(super) const PAYLOAD: View = View {
    describe: |facts| {
        let events = facts.events.iter().chain(facts.node_events);
        let evidence = Evidence::default().node(facts.node).events(events);
        let trigger = Trigger::for_inspection(facts.pod, facts.now);
        json!(PodDebugInfo::render(facts.pod, &evidence, trigger, &DebugSettings::default()))
    },
    fields: &[
        ("schemaVersion", || &[]),
        ("trigger", || &["podFailed", "stuckTerminating", "requested"]),
        ("pod", || &[]),
        ("node", || &[]),
    ],
    reads_node_events: true,
};

/// It writes to pods, so on a real cluster it must keep to the scenario's namespace unless told.
fn settings(given: &Value, namespace: &str) -> Result<Settings, String> {
    let mut given = if given.is_null() { json!({}) } else { given.clone() };
    if let Some(keys) = given.as_object_mut()
        && *keys.entry("namespace").or_insert(namespace.into()) == "*"
    {
        keys.remove("namespace");
    }
    Settings::from_json(&given).map_err(|error| error.to_string())
}

impl ControllerKind for Report {
    fn check(&self, given: &Value) -> Result<(), String> {
        settings(given, "default").map(drop)
    }

    fn schema(&self) -> Value {
        let (text, section) = (json!({"type": ["string", "null"]}), json!({"type": "object"}));
        let duration = json!({"type": ["string", "integer"]});
        json!({
            "type": ["object", "null"],
            "additionalProperties": false,
            "properties": {
                "namespace": text,
                "selector": text,
                "keys": section,
                "prefix": {"type": "string"},
                "outboxNamespace": text,
                "holdPods": {"type": "boolean"},
                "stuckTerminatingAfter": duration,
                "killAfter": duration,
                "pendingChecks": section,
                "failedChecks": section,
                "errorCategories": section,
                "cleanUp": section,
                "debug": section,
                "queue": section,
            },
        })
    }

    fn message_schema(&self) -> Option<Value> {
        Some(Event::json_schema())
    }

    fn run(&self, given: &Value, wiring: Wiring) -> BoxFuture<'static, Result<(), String>> {
        let Wiring { client, clock, sink } = wiring;
        let settings = settings(given, client.default_namespace());
        Box::pin(async move {
            Watcher::new(client, ToSink(sink), settings?).clock(move || clock.now()).run().await;
            Ok(())
        })
    }
}

struct ToSink(Sink);

impl Sender for ToSink {
    async fn send(&mut self, batch: &Batch) -> Result<(), SendError> {
        let sent = self.0.send(batch.events().map(message).collect()).await;
        sent.map_err(|error| match error {
            Interference::Refused(code) => SendError::of_status(code, error),
            Interference::LostAnswer { .. } => SendError::Unavailable(error.into()),
        })
    }
}

fn message(event: &Event) -> Message {
    let body = json!(event);
    let shown = [
        ("", "/failure/cause"),
        ("category ", "/failure/category"),
        ("subcategory ", "/failure/subcategory"),
        ("check ", "/failure/check"),
        ("diagnosis ", "/failure/diagnosis/cause"),
        ("payload ", "/debug/trigger"),
    ];
    let detail = |(title, path)| Some(format!("{title}{}", body.pointer(path)?.as_str()?));
    // A run that is named by its pod's uid is easier to know by the pod's name.
    let unnamed = event.pod.as_ref().filter(|pod| pod.uid == event.run);
    Message {
        stream: event.run.clone(),
        name: unnamed.map_or(&event.run, |pod| &pod.name).clone(),
        label: body["type"].as_str().unwrap_or_default().to_owned(),
        summary: shown.into_iter().filter_map(detail).collect::<Vec<_>>().join(", "),
        body,
    }
}
