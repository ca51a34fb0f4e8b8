//! The `resource.k8s.io` group. Its objects are stored, and podsim allocates no device.
//!
//! The fields that are dropped here are behind feature gates that are off.

use serde_json::Value;

use super::{
    default_text, if_present, keep_metadata,
    printer::{self, AGE, NAME, Printer},
    simple::Simple,
};
use crate::{json::Json, strategy::Rules, validation::metadata};

const RULES: Rules = Rules { returns_deleted_object: true, ..Rules::NONE };

pub(super) const CLASSES: Simple = Simple {
    rules: Rules { has_generation: true, ..RULES },
    prepare_create: |class, _| drop_fields(&mut class["spec"], &["extendedResourceName"]),
    prepare_update: |class, _, _, _| drop_fields(&mut class["spec"], &["extendedResourceName"]),
    table: &[NAME, AGE],
    ..Simple::STORED
};

pub(super) const CLAIMS: Simple = Simple {
    rules: RULES,
    defaults: |claim| {
        if_present(claim, "spec", default_claim);
        if let Some(devices) = claim.pointer_mut("/status/allocation/devices") {
            devices.items_mut("results").iter_mut().for_each(default_tolerations);
        }
    },
    prepare_create: |claim, _| gate_claim(&mut claim["spec"]),
    prepare_update: |claim, old, subresource, _| {
        gate_claim(&mut claim["spec"]);
        if subresource.is_some() {
            keep_metadata(claim, old);
            if_present(claim, "status", gate_claim_status);
        }
    },
    table: &[NAME, Printer::text("State", claim_state), AGE],
    ..TEMPLATES
};

pub(super) const TEMPLATES: Simple = Simple {
    rules: RULES,
    defaults: |template| if_present(&mut template["spec"], "spec", default_claim),
    prepare_create: |template, _| if_present(&mut template["spec"], "spec", gate_claim),
    prepare_update: |template, _, _, _| if_present(&mut template["spec"], "spec", gate_claim),
    update: |root, old| {
        metadata::core_update(root, old);
        root.unchanged("spec", old);
    },
    table: &[NAME, AGE],
    ..Simple::STORED
};

pub(super) const SLICES: Simple = Simple {
    rules: Rules { has_generation: true, ..RULES },
    prepare_create: |slice, _| gate_slice(&mut slice["spec"]),
    prepare_update: |slice, _, _, _| gate_slice(&mut slice["spec"]),
    update: |root, old| {
        metadata::core_update(root, old);
        let (spec, old) = (root.get("spec"), &old["spec"]);
        spec.get("pool").unchanged_text("name", &old["pool"]);
        spec.unchanged_text("driver", old);
        spec.unchanged("nodeName", old);
    },
    selectable_fields: &["spec.nodeName", "spec.driver"],
    table: &[
        NAME,
        Printer::at("Node", "/spec/nodeName"),
        Printer::at("Driver", "/spec/driver"),
        Printer::at("Pool", "/spec/pool/name"),
        AGE,
    ],
    ..Simple::STORED
};

/// Changes each place in a claim's spec that asks for devices of one class.
fn each_request(spec: &mut Value, change: fn(&mut Value)) {
    if_present(spec, "devices", |devices| {
        for request in devices.items_mut("requests") {
            if_present(request, "exactly", change);
            request.items_mut("firstAvailable").iter_mut().for_each(change);
        }
    });
}

fn default_claim(spec: &mut Value) {
    each_request(spec, |request| {
        default_text(request, "allocationMode", "ExactCount");
        if request["allocationMode"] == "ExactCount" {
            request.set_default("count", 1);
        }
        default_tolerations(request);
    });
}

fn default_tolerations(parent: &mut Value) {
    for toleration in parent.items_mut("tolerations") {
        default_text(toleration, "operator", "Equal");
    }
}

fn gate_claim(spec: &mut Value) {
    each_request(spec, |request| drop_fields(request, &["capacity"]));
    if_present(spec, "devices", |devices| {
        drop_from_items(devices, "constraints", &["distinctAttribute"]);
    });
}

fn gate_claim_status(status: &mut Value) {
    drop_from_items(status, "devices", &["shareID"]);
    if_present(status, "allocation", |allocation| {
        allocation.remove("allocationTimestamp");
        if_present(allocation, "devices", |devices| {
            drop_from_items(devices, "results", &BINDING_CONDITIONS);
            drop_from_items(devices, "results", &["shareID", "consumedCapacity"]);
        });
    });
}

const BINDING_CONDITIONS: [&str; 2] = ["bindingConditions", "bindingFailureConditions"];

fn gate_slice(spec: &mut Value) {
    drop_fields(spec, &["sharedCounters", "perDeviceNodeSelection"]);
    for device in spec.items_mut("devices") {
        drop_fields(device, &BINDING_CONDITIONS);
        drop_fields(device, &["consumesCounters", "nodeName", "nodeSelector", "allNodes"]);
        drop_fields(device, &["taints", "bindsToNode", "allowMultipleAllocations"]);
        let capacities = device.get_mut("capacity").and_then(Value::as_object_mut);
        for capacity in capacities.into_iter().flat_map(|it| it.values_mut()) {
            capacity.remove("requestPolicy");
        }
    }
}

fn drop_fields(parent: &mut Value, names: &[&str]) {
    for name in names {
        parent.remove(name);
    }
}

fn drop_from_items(parent: &mut Value, list: &str, names: &[&str]) {
    parent.items_mut(list).iter_mut().for_each(|item| drop_fields(item, names));
}

fn claim_state(claim: &Value) -> String {
    let is_deleted = !claim["metadata"]["deletionTimestamp"].is_null();
    let is_allocated = !claim["status"]["allocation"].is_null();
    let is_reserved = is_allocated && !claim["status"]["reservedFor"].items().is_empty();
    let states = [("deleted", is_deleted), ("allocated", is_allocated), ("reserved", is_reserved)];
    let states = states.iter().filter(|(_, holds)| *holds).map(|(state, _)| state);
    printer::or(printer::join(states, ","), "pending")
}
