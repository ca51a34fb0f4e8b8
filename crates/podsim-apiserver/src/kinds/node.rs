//! Nodes and runtime classes.

use std::collections::BTreeSet;

use podsim_kube::names::{dns_label, dns_subdomain, label_value, qualified_name};
use serde_json::{Value, json};

use super::{
    condition, if_present,
    printer::{self, AGE, NAME, Printer},
    round_resources,
    simple::Simple,
};
use crate::{
    json::Json,
    strategy::Rules,
    validation::{self, Field, formats, metadata},
};

pub(super) const NODES: Simple = Simple {
    rules: Rules { keeps_status_on_create: true, ..Rules::NONE },
    defaults,
    create: validate,
    update: |root, old| {
        validate(root);
        changes(root, old);
    },
    status: changes,
    selectable_fields: &["spec.unschedulable"],
    field: |node, label| super::field_or(node, label, "false"),
    table: TABLE,
    ..Simple::STORED
};

fn defaults(node: &mut Value) {
    if_present(node, "spec", |spec| {
        let first = spec["podCIDRs"][0].clone();
        if spec["podCIDR"].is_null() {
            spec.set("podCIDR", first);
        } else if spec["podCIDR"] != first {
            spec["podCIDRs"] = json!([spec["podCIDR"]]);
        }
    });
    if_present(node, "status", |status| {
        round_resources(status, "capacity");
        round_resources(status, "allocatable");
        status.set_default("allocatable", status["capacity"].clone());
    });
}

fn changes(root: Field, old: &Value) {
    metadata::core_update(root, old);
    amounts(root.get("status"));
    let mut addresses = BTreeSet::new();
    for address in root.get("status").get("addresses").items() {
        if !addresses.insert((address.get("type").str(), address.get("address").str())) {
            address.holding(&address.in_go(&["Type", "Address"])).duplicate();
        }
    }
    let spec = root.get("spec");
    for (name, noun) in [("podCIDRs", "podCIDR"), ("providerID", "providerID")] {
        let (field, old) = (spec.get(name), &old["spec"][name]);
        if !old.is_null() && field.value != old {
            field
                .forbidden(format!("node updates may not change {noun} except from \"\" to valid"));
        }
    }
    taints(root);
}

fn validate(root: Field) {
    metadata::core_object(root, dns_subdomain);
    taints(root);
    amounts(root.get("status"));
    let ranges = root.get("spec").get("podCIDRs");
    ranges.items().for_each(|range| range.check(formats::cidr));
    if formats::repeat_a_family(ranges.items().map(Field::str)) {
        ranges.invalid("may specify no more than one CIDR for each IP family");
    }
}

fn amounts(status: Field) {
    for list in ["capacity", "allocatable"] {
        for (name, amount) in status.value[list].entries() {
            validation::pod::quantity_of_resource(
                name,
                status.get(list).dotted(name).holding(amount),
            );
        }
    }
}

fn taints(root: Field) {
    let mut seen = BTreeSet::new();
    // The real server reports these under the metadata.
    for taint in root.get("metadata").get("taints").holding(&root.value["spec"]["taints"]).items() {
        let (key, effect) = (taint.get("key"), taint.get("effect"));
        key.check(qualified_name);
        taint.get("value").check_joined(label_value);
        validation::pod::taint_effect(effect);
        if !seen.insert((key.str(), effect.str())) {
            let shown = json!({"Key": key.str(), "Value": taint.get("value").str(), "Effect": effect.str(), "TimeAdded": taint.value["timeAdded"]});
            taint.holding(&shown).duplicate();
            taint.because("taints must be unique by key and effect pair");
        }
    }
}

const TABLE: &[Printer] = &[
    NAME,
    Printer::text("Status", status),
    Printer::text("Roles", roles),
    AGE,
    Printer::at("Version", "/status/nodeInfo/kubeletVersion"),
    Printer::text("Internal-IP", |node| address(node, "InternalIP")).wide(),
    Printer::text("External-IP", |node| address(node, "ExternalIP")).wide(),
    Printer::at_or("OS-Image", "/status/nodeInfo/osImage", "<unknown>").wide(),
    Printer::at_or("Kernel-Version", "/status/nodeInfo/kernelVersion", "<unknown>").wide(),
    Printer::at_or("Container-Runtime", "/status/nodeInfo/containerRuntimeVersion", "<unknown>")
        .wide(),
];

fn status(node: &Value) -> String {
    let readiness = match condition(node, "Ready") {
        Some(ready) if ready["status"] == "True" => "Ready",
        Some(_) => "NotReady",
        None => "Unknown",
    };
    let cordon = if node["spec"]["unschedulable"] == true { ",SchedulingDisabled" } else { "" };
    format!("{readiness}{cordon}")
}

fn roles(node: &Value) -> String {
    let roles =
        node["metadata"]["labels"].entries().filter_map(|(key, value)| match key.as_str() {
            "kubernetes.io/role" => value.as_str(),
            key => key.strip_prefix("node-role.kubernetes.io/"),
        });
    let roles: BTreeSet<_> = roles.filter(|role| !role.is_empty()).collect();
    printer::or(printer::join(roles, ","), "<none>")
}

fn address(node: &Value, type_: &str) -> String {
    let found = node["status"]["addresses"].items().iter().find(|address| address["type"] == type_);
    found.map_or("<none>", |address| address["address"].text()).to_owned()
}

pub(super) const RUNTIME_CLASSES: Simple = Simple {
    rules: Rules { creates_on_update: true, needs_resource_version: true, ..Rules::NONE },
    create: |root| {
        metadata::object(root, dns_subdomain);
        root.get("handler").check(dns_label);
    },
    update: |root, old| {
        metadata::update(root, old);
        root.unchanged_text("handler", old);
    },
    table: &[NAME, Printer::at("Handler", "/handler"), AGE],
    ..Simple::STORED
};
