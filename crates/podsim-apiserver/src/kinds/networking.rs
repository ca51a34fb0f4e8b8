//! Ingresses, their classes, and network policies. No traffic flows, so they are only stored.

use serde_json::{Value, json};

use super::{
    if_present,
    printer::{self, AGE, NAME, Printer},
    simple::Simple,
};
use crate::{json::Json, strategy::Rules};

const WITH_GENERATION: Simple =
    Simple { rules: Rules { has_generation: true, ..Rules::NONE }, ..Simple::STORED };

pub(super) const INGRESSES: Simple = Simple {
    table: &[
        NAME,
        Printer::at_or("Class", "/spec/ingressClassName", "<none>"),
        Printer::text("Hosts", |ingress| {
            let hosts =
                ingress["spec"]["rules"].items().iter().filter_map(|rule| rule["host"].as_str());
            printer::or(printer::abridged(hosts.map(str::to_owned)), "*")
        }),
        Printer::text("Address", |ingress| load_balancer_addresses(ingress).join(",")),
        Printer::text("Ports", |ingress| {
            if ingress["spec"]["tls"].is_null() { "80" } else { "80, 443" }.to_owned()
        }),
        AGE,
    ],
    ..WITH_GENERATION
};

pub(super) const INGRESS_CLASSES: Simple = Simple {
    defaults: |class| {
        if_present(&mut class["spec"], "parameters", |parameters| {
            parameters.set_default("scope", "Cluster")
        });
    },
    table: &[
        NAME,
        Printer::at("Controller", "/spec/controller"),
        Printer::text("Parameters", parameters),
        AGE,
    ],
    ..WITH_GENERATION
};

pub(super) const NETWORK_POLICIES: Simple = Simple {
    defaults: default_policy,
    table: &[
        NAME,
        Printer::text("Pod-Selector", |policy| {
            printer::label_selector(&policy["spec"]["podSelector"])
        }),
        AGE,
    ],
    ..WITH_GENERATION
};

fn default_policy(policy: &mut Value) {
    let spec = &mut policy["spec"];
    let types =
        if spec["egress"].is_null() { json!(["Ingress"]) } else { json!(["Ingress", "Egress"]) };
    spec.set_default("policyTypes", types);
    for direction in ["ingress", "egress"] {
        for port in spec.items_mut(direction).iter_mut().flat_map(|rule| rule.items_mut("ports")) {
            port.set_default("protocol", "TCP");
        }
    }
}

fn parameters(class: &Value) -> String {
    let Some(parameters) = class["spec"].get("parameters") else { return "<none>".to_owned() };
    let group =
        parameters["apiGroup"].as_str().map(|group| format!(".{group}")).unwrap_or_default();
    format!("{}{group}/{}", parameters["kind"].text(), parameters["name"].text())
}

/// The addresses in the status of an ingress or a service, sorted.
pub(super) fn load_balancer_addresses(object: &Value) -> Vec<&str> {
    let points = object["status"]["loadBalancer"]["ingress"].items().iter();
    let mut addresses: Vec<_> =
        points.filter_map(|p| p["ip"].as_str().or(p["hostname"].as_str())).collect();
    addresses.sort_unstable();
    addresses.dedup();
    addresses
}
