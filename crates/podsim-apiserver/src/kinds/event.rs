//! Events. Both APIs share one store, which holds the core form.

use std::borrow::Cow;

use podsim_kube::{
    jiff::Timestamp,
    names::{dns_subdomain, qualified_name},
};
use serde_json::Value;

use super::printer::{self, NAME, Printer, since};
use crate::{
    Object, Subresource,
    json::Json,
    strategy::{Rules, Strategy},
    validation::{Field, metadata},
};

/// The fields that the core API and `events.k8s.io` name differently, in that order.
const RENAMED: [(&str, &str); 7] = [
    ("involvedObject", "regarding"),
    ("message", "note"),
    ("source", "deprecatedSource"),
    ("firstTimestamp", "deprecatedFirstTimestamp"),
    ("lastTimestamp", "deprecatedLastTimestamp"),
    ("count", "deprecatedCount"),
    ("reportingComponent", "reportingController"),
];
/// The strings that only the core API writes when they are empty.
const ALWAYS_IN_CORE: [&str; 2] = ["reportingComponent", "reportingInstance"];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Events {
    Core,
    Modern,
}

impl Events {
    fn in_core_form(self, event: &Value) -> Cow<'_, Value> {
        if self == Self::Core {
            return Cow::Borrowed(event);
        }
        let mut event = event.clone();
        self.convert_to_stored(&mut event);
        Cow::Owned(event)
    }
}

impl Strategy for Events {
    fn rules(&self) -> Rules {
        Rules { creates_on_update: true, ignores_propagation: true, ..Rules::NONE }
    }

    fn validate_create(&self, root: Field) {
        let event = self.in_core_form(root.value);
        let root = root.holding(&event);
        for_both_apis(root);
        if *self == Self::Modern {
            strict_create(root);
        }
    }

    fn validate_update(&self, root: Field, old: &Value, _: Option<Subresource>) {
        let event = self.in_core_form(root.value);
        let root = root.holding(&event);
        for_both_apis(root);
        if *self == Self::Modern {
            strict_update(root, &self.in_core_form(old));
        }
    }

    fn selectable_fields(&self) -> Vec<&str> {
        match self {
            Self::Core => vec![
                "involvedObject.kind",
                "involvedObject.namespace",
                "involvedObject.name",
                "involvedObject.uid",
                "involvedObject.apiVersion",
                "involvedObject.resourceVersion",
                "involvedObject.fieldPath",
                "reason",
                "reportingComponent",
                "source",
                "type",
            ],
            Self::Modern => vec![
                "regarding.kind",
                "regarding.namespace",
                "regarding.name",
                "regarding.uid",
                "regarding.apiVersion",
                "regarding.resourceVersion",
                "regarding.fieldPath",
                "reason",
                "reportingController",
                "type",
            ],
        }
    }

    fn field(&self, event: &Value, label: &str) -> String {
        match label {
            "source" => {
                super::field_or(event, "source.component", event["reportingComponent"].text())
            }
            _ => super::field_or(event, label, ""),
        }
    }

    fn table(&self) -> &'static [Printer] {
        TABLE
    }

    fn cells(&self, event: &Value, now: Timestamp) -> Vec<Value> {
        let event = self.in_core_form(event);
        TABLE.iter().map(|printer| printer.cell(&event, now)).collect()
    }

    fn needs_conversion(&self, _: &Object) -> bool {
        *self == Self::Modern
    }

    fn convert_from_stored(&self, event: &mut Value) {
        if *self == Self::Core {
            return;
        }
        for name in ALWAYS_IN_CORE {
            if event[name] == "" {
                event.remove(name);
            }
        }
        RENAMED.iter().for_each(|(core, modern)| rename(event, core, modern));
    }

    fn convert_to_stored(&self, event: &mut Value) {
        if *self == Self::Core {
            return;
        }
        event.set("apiVersion", "v1");
        RENAMED.iter().for_each(|(core, modern)| rename(event, modern, core));
        ALWAYS_IN_CORE.iter().for_each(|name| event.set_default(name, ""));
    }
}

fn rename(event: &mut Value, from: &str, to: &str) {
    if let Some(fields) = event.as_object_mut()
        && let Some(value) = fields.remove(from)
    {
        fields.insert(to.to_owned(), value);
    }
}

fn for_both_apis(root: Field) {
    let namespace = root.get("metadata").get("namespace").str();
    let subject = root.get("involvedObject").get("namespace");
    let is_timed = root.get("eventTime").is_set();
    let is_misplaced = match subject.str() {
        "" => namespace != "default" && !(is_timed && namespace == "kube-system"),
        other => !is_timed && other != namespace,
    };
    if is_misplaced {
        subject.invalid("does not match event.namespace");
    }
    if !is_timed {
        return;
    }
    let controller = root.get("reportingController").holding(&root.value["reportingComponent"]);
    controller.present();
    controller.check(qualified_name);
    for (name, limit) in
        [("reportingInstance", 128), ("action", 128), ("reason", 128), ("message", 1024)]
    {
        let field = root.get(name);
        if name != "message" {
            field.present();
        }
        if field.len() > limit {
            field.invalid_value("", format!("can have at most {limit} characters"));
        }
    }
}

fn strict_create(root: Field) {
    metadata::core_object(root, dns_subdomain);
    root.get("series").if_set(series);
    root.get("eventTime").present();
    let type_ = root.get("type");
    if !matches!(type_.str(), "Normal" | "Warning") {
        type_.invalid_value("", format!("has invalid value: {}", type_.str()));
    }
    for field in ["firstTimestamp", "lastTimestamp", "count", "source"].map(|name| root.get(name)) {
        if !field.is_empty() || field.int() != 0 {
            field.invalid_value("", "needs to be unset");
        }
    }
}

fn strict_update(root: Field, old: &Value) {
    metadata::core_update(root, old);
    if root.value["series"] != old["series"] {
        root.get("series").if_set(series);
    }
    same_reference(root, "involvedObject", old);
    root.unchanged_text("reason", old);
    root.unchanged_text("message", old);
    for name in ["source", "firstTimestamp", "lastTimestamp", "count"] {
        root.unchanged(name, old);
    }
    root.unchanged_text("reason", old);
    root.unchanged_text("type", old);
    root.unchanged("eventTime", old);
    root.unchanged_text("action", old);
    same_reference(root, "related", old);
    if root.value["reportingComponent"] != old["reportingComponent"] {
        root.get("reportingController")
            .invalid_value(&root.value["reportingComponent"], "field is immutable");
    }
    root.unchanged_text("reportingInstance", old);
}

fn same_reference(root: Field, name: &'static str, old: &Value) {
    const FIELDS: &[&str] =
        &["Kind", "Namespace", "Name", "UID", "APIVersion", "ResourceVersion", "FieldPath"];
    let reference = root.get(name);
    if *reference.value != old[name] {
        reference.invalid_value(
            reference.is_set().then(|| reference.in_go_strings(FIELDS)),
            "field is immutable",
        );
    }
}

fn series(series: Field) {
    if series.get("count").int() < 2 {
        series.get("count").invalid_value("", "should be at least 2");
    }
    series.get("lastObservedTime").present();
}

const TABLE: &[Printer] = &[
    Printer::timed("Last Seen", |event, now| {
        match (&event["series"]["lastObservedTime"], &event["lastTimestamp"]) {
            (Value::Null, Value::Null) => first_seen(event, now),
            (Value::Null, time) | (time, _) => since(time, now),
        }
    }),
    Printer::at("Type", "/type"),
    Printer::at("Reason", "/reason"),
    Printer::text("Object", |event| {
        let kind = event["involvedObject"]["kind"].text().to_lowercase();
        event["involvedObject"]["name"]
            .as_str()
            .map_or_else(|| kind.clone(), |name| format!("{kind}/{name}"))
    }),
    Printer::at("Subobject", "/involvedObject/fieldPath").wide(),
    Printer::text("Source", source).wide(),
    Printer::text("Message", |event| event["message"].text().trim().to_owned()),
    Printer::timed("First Seen", first_seen).wide(),
    Printer::number("Count", |event| {
        event["series"]["count"].as_i64().or(event["count"].as_i64()).unwrap_or(1)
    })
    .typed("string")
    .wide(),
    NAME.wide(),
];

fn first_seen(event: &Value, now: Timestamp) -> String {
    since(
        &event[if event["firstTimestamp"].is_null() { "eventTime" } else { "firstTimestamp" }],
        now,
    )
}

fn source(event: &Value) -> String {
    let either = |old: &str, new: &str| {
        printer::or(printer::plain(&event["source"][old]), event[new].text())
    };
    let (component, host) =
        (either("component", "reportingComponent"), either("host", "reportingInstance"));
    if host.is_empty() { component } else { format!("{component}, {host}") }
}
