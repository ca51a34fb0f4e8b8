//! What may change in a pod, and through which subresource.

use podsim_kube::names::{dns_subdomain, qualified_name};
use serde_json::Value;

use super::{CONTAINER_LISTS, metadata_and_spec};
use crate::{
    Subresource,
    json::Json,
    kinds::{condition, difference, keep_metadata},
    validation::{self, Field, formats, metadata, pod::REQUIRED},
};

pub(super) fn prepare(pod: &mut Value, old: &Value, subresource: Option<Subresource>) {
    match subresource {
        Some(Subresource::Status) => prepare_status(pod, old),
        Some(Subresource::EphemeralContainers) => {
            let containers = pod["spec"].remove("ephemeralContainers");
            reset(pod, old);
            pod["spec"].set("ephemeralContainers", containers);
        }
        Some(Subresource::Resize) => {
            let wanted = pod["spec"].take();
            reset(pod, old);
            super::resize::take_resources(&mut pod["spec"], &wanted);
        }
        _ => {}
    }
}

fn reset(pod: &mut Value, old: &Value) {
    keep_metadata(pod, old);
    pod.copy_from(old, "spec");
    pod.copy_from(old, "status");
}

/// Old kubelets leave out what they do not know; that does not clear it.
fn prepare_status(pod: &mut Value, old: &Value) {
    pod["metadata"].copy_from(&old["metadata"], "ownerReferences");
    let status = &mut pod["status"];
    for name in ["qosClass", "observedGeneration"] {
        status.set_default(name, old["status"][name].clone());
    }
    for current in status.items_mut("conditions") {
        if let Some(previous) = condition(old, current["type"].text()) {
            current.set_default("observedGeneration", previous["observedGeneration"].clone());
        }
    }
}

pub(super) fn validate(root: Field, old: &Value, subresource: Option<Subresource>) {
    metadata::core_update(root, old);
    if subresource == Some(Subresource::Status) {
        return status(root, old);
    }
    metadata_and_spec(root);
    let (spec, old_spec) = (root.get("spec"), &old["spec"]);
    match subresource {
        Some(Subresource::EphemeralContainers) => ephemeral_containers(spec, old_spec),
        Some(Subresource::Resize) => super::resize::validate(spec, old),
        _ => {
            mirror_annotation(root, old);
            spec_changes(spec, old_spec);
        }
    }
}

fn mirror_annotation(root: Field, old: &Value) {
    const MIRROR: &str = "kubernetes.io/config.mirror";
    let (mirror, old) = (
        root.get("metadata").get("annotations").key(MIRROR),
        &old["metadata"]["annotations"][MIRROR],
    );
    if mirror.value != old {
        let change = if old.is_null() { "add" } else { "remove or update" };
        mirror.forbidden(format!("may not {change} mirror pod annotation"));
    }
}

fn spec_changes(spec: Field, old: &Value) {
    if spec.value == old {
        return;
    }
    for list in CONTAINER_LISTS {
        let containers = spec.get(list);
        if containers.len() != old[list].items().len() {
            return containers.forbidden("pod updates may not add or remove containers");
        }
        for container in containers.items() {
            container.get("image").present();
            validation::pod::image_without_spaces(container);
        }
    }
    let (deadline, old_deadline) =
        (spec.get("activeDeadlineSeconds"), &old["activeDeadlineSeconds"]);
    if !(0..=i32::MAX.into()).contains(&deadline.int()) {
        return deadline.between(0, i32::MAX.into());
    } else if old_deadline.is_number() && deadline.int() > old_deadline.int() {
        return deadline.invalid("must be less than or equal to previous value");
    } else if old_deadline.is_number() && !deadline.is_set() {
        deadline.invalid_value(Value::Null, "must not update from a positive integer to nil value");
    }
    only_added_tolerations(spec.get("tolerations"), old["tolerations"].items());
    for name in spec.get("schedulingGates").items().map(|gate| gate.get("name")) {
        if !old["schedulingGates"].items().iter().any(|gate| gate["name"] == *name.value) {
            name.forbidden(format!(
                "only deletion is allowed, but found new scheduling gate '{}'",
                name.str()
            ));
        }
    }
    let mut rest = without_mutable_fields(spec.value, old);
    if !old["schedulingGates"].is_null() {
        only_narrowed_placement(spec, old);
        rest.copy_from(old, "nodeSelector");
        super::forget_node_affinity(&mut rest, old);
    }
    if rest != *old {
        spec.forbidden(format!(
            "pod updates may not change fields other than `spec.containers[*].image`,\
             `spec.initContainers[*].image`,`spec.activeDeadlineSeconds`,`spec.tolerations` (only \
             additions to existing tolerations),`spec.terminationGracePeriodSeconds` (allow it to \
             be set to 1 if it was previously negative)\n{}",
            difference(old, &rest)
        ));
    }
}

/// `spec` with the old values of what an update may change.
fn without_mutable_fields(spec: &Value, old: &Value) -> Value {
    let mut rest = spec.clone();
    for list in CONTAINER_LISTS {
        for (container, old) in rest.items_mut(list).iter_mut().zip(old[list].items()) {
            container.copy_from(old, "image");
        }
    }
    for name in ["activeDeadlineSeconds", "schedulingGates", "tolerations"] {
        rest.copy_from(old, name);
    }
    rest
}

fn only_added_tolerations(tolerations: Field, old: &[Value]) {
    let is_kept = |old: &Value| {
        let is_same =
            |new: &Value| ["key", "operator", "value", "effect"].iter().all(|f| new[f] == old[f]);
        tolerations.value.items().iter().any(is_same)
    };
    if old.iter().all(is_kept) {
        validation::pod::tolerations(tolerations);
    } else {
        tolerations
            .forbidden("existing toleration can not be modified except its tolerationSeconds");
    }
}

/// While a pod is gated, the set of nodes that it may go to can shrink.
fn only_narrowed_placement(spec: Field, old: &Value) {
    let selector = spec.get("nodeSelector");
    if old["nodeSelector"].entries().any(|(key, value)| selector.value[key] != *value) {
        selector.invalid_value(
            selector.value,
            "only additions to spec.nodeSelector are allowed (no mutations or deletions)",
        );
    }
    let old_terms = old["affinity"]["nodeAffinity"][REQUIRED]["nodeSelectorTerms"].items();
    let terms = spec.get("affinity").get("nodeAffinity").get(REQUIRED).get("nodeSelectorTerms");
    if !old_terms.is_empty() && old_terms.len() != terms.len() {
        let detail = "no additions/deletions to non-empty NodeSelectorTerms list are allowed";
        return terms.invalid_value(terms.value, detail);
    }
    for (term, old) in terms.items().zip(old_terms) {
        if !["matchExpressions", "matchFields"]
            .iter()
            .all(|f| term.value[f].items().starts_with(old[f].items()))
        {
            term.invalid("only additions are allowed (no mutations or deletions)");
        }
    }
}

fn ephemeral_containers(spec: Field, old: &Value) {
    let containers = spec.get("ephemeralContainers");
    for old in old["ephemeralContainers"].items() {
        let name = &old["name"];
        match containers.value.items().iter().find(|container| container["name"] == *name) {
            None => containers
                .forbidden(format!("existing ephemeral containers {name} may not be removed\n")),
            Some(new) if new != old => containers.forbidden(format!(
                "existing ephemeral containers {name} may not be changed\n{}",
                difference(old, new)
            )),
            Some(_) => {}
        }
    }
}

fn status(root: Field, old: &Value) {
    let status = root.get("status");
    for condition in status.get("conditions").items() {
        observed_generation(condition);
        condition.get("Type").holding(&condition.value["type"]).check(qualified_name);
    }
    let nominated = status.get("nominatedNodeName");
    nominated.check_unless_empty(dns_subdomain);
    observed_generation(status);
    status.unchanged_text("qosClass", &old["status"]);
    let policy = old["spec"]["restartPolicy"].text();
    stay_terminated(status, old, "containerStatuses", |_| policy);
    stay_terminated(status, old, "initContainerStatuses", |name| {
        let is_sidecar = |c: &Value| c["name"] == *name && c["restartPolicy"] == "Always";
        if old["spec"]["initContainers"].items().iter().any(is_sidecar) { "Always" } else { policy }
    });
    stay_terminated(status, old, "ephemeralContainerStatuses", |_| "Never");
    for list in ["podIPs", "hostIPs"] {
        let addresses = status.get(list);
        addresses
            .items()
            .for_each(|item| item.holding(&item.value["ip"]).check(formats::ip_address));
        if formats::repeat_a_family(addresses.items().map(|item| item.get("ip").str())) {
            let shown: Vec<_> = addresses.items().map(|item| item.in_go(&["IP"])).collect();
            addresses.invalid_value(shown, "may specify no more than one IP for each IP family");
        }
    }
    let first_host = status.get("hostIPs").index(0).get("ip");
    if first_host.is_set() && *first_host.value != status.value["hostIP"] {
        first_host.invalid("must be equal to `hostIP`");
    }
}

/// A container that has ended comes back only if its restart policy lets it.
fn stay_terminated<'a>(
    status: Field,
    old: &Value,
    list: &'static str,
    policy: impl Fn(&Value) -> &'a str,
) {
    for previous in old["status"][list].items() {
        let ended = &previous["state"]["terminated"];
        let may_restart = || match policy(&previous["name"]) {
            "Always" => true,
            "OnFailure" => ended["exitCode"] != 0,
            _ => false,
        };
        if ended.is_null() || may_restart() {
            continue;
        }
        for current in status.get(list).items().filter(|c| c.value["name"] == previous["name"]) {
            if current.value["state"]["terminated"].is_null() {
                current.get("state").forbidden("may not be transitioned to non-terminated state");
            }
        }
    }
}

fn observed_generation(parent: Field) {
    let generation = parent.get("observedGeneration");
    if generation.int() < 0 {
        generation.invalid("must be a non-negative integer");
    }
}
