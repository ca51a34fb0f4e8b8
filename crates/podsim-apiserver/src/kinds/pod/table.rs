//! What `kubectl get pods` prints.

use k8s_openapi::api::core::v1::Pod;
use podsim_kube::{columns::Columns, jiff::Timestamp};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    json::Json,
    kinds::{
        holds,
        printer::{AGE, NAME, Printer},
    },
    strategy::Column,
};

/// The columns that follow the three which are worked out together.
const LATER: &[Printer] = &[
    AGE,
    Printer::at_or("IP", "/status/podIP", "<none>").wide(),
    Printer::at_or("Node", "/spec/nodeName", "<none>").wide(),
    Printer::at_or("Nominated Node", "/status/nominatedNodeName", "<none>").wide(),
    Printer::text("Readiness Gates", readiness_gates).wide(),
];

pub(super) fn columns() -> Vec<Column> {
    let summary = ["Ready", "Status", "Restarts"].map(|name| Column::new(name, "string"));
    [NAME.column()].into_iter().chain(summary).chain(LATER.iter().map(Printer::column)).collect()
}

pub(super) fn cells(pod: &Value, now: Timestamp) -> Vec<Value> {
    let summary = Columns::of(&Pod::deserialize(pod).unwrap_or_default(), now);
    let summary = [summary.ready, summary.status, summary.restarts].map(Value::from);
    let later = LATER.iter().map(|printer| printer.cell(pod, now));
    [NAME.cell(pod, now)].into_iter().chain(summary).chain(later).collect()
}

pub(super) fn conditions(pod: &Value) -> Option<Value> {
    let reason = pod["status"]["phase"].text();
    let message = match reason {
        "Succeeded" => "The pod has completed successfully.",
        "Failed" => "The pod failed.",
        _ => return None,
    };
    Some(json!([{"type": "Completed", "status": "True", "reason": reason, "message": message}]))
}

fn readiness_gates(pod: &Value) -> String {
    let gates = pod["spec"]["readinessGates"].items();
    let open = gates.iter().filter(|gate| holds(pod, gate["conditionType"].text())).count();
    if gates.is_empty() { "<none>".to_owned() } else { format!("{open}/{}", gates.len()) }
}
