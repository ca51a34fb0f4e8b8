//! APIServices. They are stored, and change neither discovery nor where a request goes.

use podsim_kube::jiff::Timestamp;
use serde_json::{Value, json};

use super::{
    condition, if_present, keep_metadata,
    printer::{AGE, NAME, Printer},
    set_condition,
    simple::Simple,
};
use crate::{
    json::{Json, timestamp},
    strategy::Rules,
    validation::{Field, formats, metadata},
};

pub(super) const API_SERVICES: Simple = Simple {
    rules: Rules {
        needs_resource_version: true,
        status_resets: &["metadata", "spec"],
        ..Rules::NONE
    },
    defaults: |api| if_present(&mut api["spec"], "service", |it| it.set_default("port", 443)),
    prepare_create: mark_available_if_local,
    prepare_update: |api, old, subresource, _| {
        if subresource.is_some() {
            keep_metadata(api, old);
        }
    },
    create: |root| {
        metadata::object(root, formats::path_segment);
        name(root);
    },
    update: |root, old| {
        metadata::update(root, old);
        name(root);
    },
    status: metadata::update,
    table: &[NAME, Printer::text("Service", service), Printer::text("Available", available), AGE],
    ..Simple::STORED
};

fn mark_available_if_local(api: &mut Value, now: Timestamp) {
    if api["spec"]["service"].is_null() {
        let available = json!({
            "type": "Available", "status": "True", "lastTransitionTime": timestamp(now),
            "reason": "Local", "message": "Local APIServices are always available",
        });
        set_condition(&mut api["status"], available);
    }
}

fn name(root: Field) {
    let (name, spec) = (root.get("metadata").get("name"), &root.value["spec"]);
    let required = format!("{}.{}", spec["version"].text(), spec["group"].text());
    if !name.is_empty() && name.str() != required {
        name.invalid(format!(r#"must be `spec.version+"."+spec.group`: {required:?}"#));
    }
}

fn service(api: &Value) -> String {
    match &api["spec"]["service"] {
        Value::Null => "Local".to_owned(),
        service => format!("{}/{}", service["namespace"].text(), service["name"].text()),
    }
}

fn available(api: &Value) -> String {
    let Some(available) = condition(api, "Available") else { return "Unknown".to_owned() };
    match (available["status"].text(), available["reason"].text()) {
        (status @ "True", _) | (status, "") => status.to_owned(),
        (status, reason) => format!("{status} ({reason})"),
    }
}
