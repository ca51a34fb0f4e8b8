//! HorizontalPodAutoscalers. They are stored, and nothing scales by them.

use podsim_kube::names::dns_subdomain;
use serde_json::{Value, json};

use super::{
    printer::{self, AGE, NAME, Printer},
    simple::Simple,
};
use crate::{
    json::Json,
    validation::{Field, formats, metadata},
};

pub(super) const AUTOSCALERS: Simple = Simple {
    defaults: |autoscaler| {
        let target = json!({"type": "Utilization", "averageUtilization": 80});
        let spec = &mut autoscaler["spec"];
        spec.set_default("minReplicas", 1);
        spec.set_default(
            "metrics",
            json!([{"type": "Resource", "resource": {"name": "cpu", "target": target}}]),
        );
    },
    create: |root| {
        metadata::core_object(root, dns_subdomain);
        spec(root.get("spec"));
    },
    update: |root, old| {
        metadata::core_update(root, old);
        spec(root.get("spec"));
    },
    table: &[
        NAME,
        Printer::text("Reference", |autoscaler| {
            let target = &autoscaler["spec"]["scaleTargetRef"];
            format!("{}/{}", target["kind"].text(), target["name"].text())
        }),
        Printer::text("Targets", targets),
        Printer::at("MinPods", "/spec/minReplicas"),
        Printer::number_at("MaxPods", "/spec/maxReplicas").typed("string"),
        Printer::number_at("Replicas", "/status/currentReplicas").typed("string"),
        AGE,
    ],
    ..Simple::STORED
};

fn spec(spec: Field) {
    let (least, most) = (spec.get("minReplicas"), spec.get("maxReplicas"));
    if least.int() < 1 {
        least.invalid("must be greater than or equal to 1");
    }
    most.positive();
    if most.int() < least.int() {
        most.invalid("must be greater than or equal to `minReplicas`");
    }
    for name in ["kind", "name"] {
        spec.get("scaleTargetRef").get(name).required_and(formats::path_segment);
    }
    let (version, kind) =
        (spec.get("scaleTargetRef").get("apiVersion"), &spec.value["scaleTargetRef"]["kind"]);
    if !version.str().contains('/') && kind != "ReplicationController" {
        version.invalid("apiVersion must specify API group");
    }
}

fn targets(autoscaler: &Value) -> String {
    let metrics = autoscaler["spec"]["metrics"].items();
    let describe = |(index, metric): (usize, &Value)| {
        let Some((kind, source)) = metric.entries().find(|(key, _)| *key != "type") else {
            return "<unknown type>".to_owned();
        };
        let current = amount(&autoscaler["status"]["currentMetrics"][index][kind]["current"]);
        let name = source["name"].as_str().map(|name| format!("{name}: ")).unwrap_or_default();
        format!("{name}{current}/{}", amount(&source["target"]))
    };
    let shown = printer::join(metrics.iter().enumerate().take(2).map(describe), ", ");
    if metrics.len() > 2 { format!("{shown} + {} more...", metrics.len() - 2) } else { shown }
}

fn amount(metric: &Value) -> String {
    match metric["averageUtilization"].as_i64() {
        Some(percent) => format!("{percent}%"),
        None => metric["averageValue"]
            .as_str()
            .or(metric["value"].as_str())
            .unwrap_or("<unknown>")
            .to_owned(),
    }
}
