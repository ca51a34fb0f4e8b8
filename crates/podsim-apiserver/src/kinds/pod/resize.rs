//! The `resize` subresource, through which a container's processor and memory change in place.

use serde_json::Value;

use super::{CONTAINER_LISTS, qos_class};
use crate::{json::Json, validation::Field};

const SIDES: [&str; 2] = ["requests", "limits"];

/// Takes the containers' resources from `wanted`, or whole lists that validation must refuse.
pub(super) fn take_resources(spec: &mut Value, wanted: &Value) {
    for list in CONTAINER_LISTS {
        let wanted_containers = wanted[list].items();
        if !spec[list]
            .items()
            .iter()
            .map(|c| &c["name"])
            .eq(wanted_containers.iter().map(|c| &c["name"]))
        {
            spec.copy_from(wanted, list);
        }
        for (container, wanted) in spec.items_mut(list).iter_mut().zip(wanted_containers) {
            container.copy_from(wanted, "resources");
            container.copy_from(wanted, "resizePolicy");
        }
    }
}

pub(super) fn validate(spec: Field, old_pod: &Value) {
    let (old, old_class) = (&old_pod["spec"], &old_pod["status"]["qosClass"]);
    if spec.get("resources").is_set() {
        return spec.forbidden("pods with pod-level resources cannot be resized");
    }
    if qos_class(spec.value) != *old_class {
        spec.invalid_value(old_class, "Pod QOS Class may not change as a result of resizing");
    }
    if !supports_resizing(old_pod) {
        spec.forbidden("Pod running on node without support for resize");
    }
    let faults_before = spec.fault_count();
    CONTAINER_LISTS.into_iter().for_each(|list| same_containers(spec, old, list));
    if spec.fault_count() > faults_before {
        return;
    }
    for list in CONTAINER_LISTS {
        for (container, old) in spec.get(list).items().zip(old[list].items()) {
            if list == "containers" || old["restartPolicy"] == "Always" {
                resources(container.get("resources"), &old["resources"], spec);
            } else if container.value != old {
                spec.forbidden("resources for non-sidecar init containers are immutable");
            }
        }
    }
}

/// A kubelet that can resize reports the resources of each running container.
fn supports_resizing(pod: &Value) -> bool {
    let mut statuses = pod["status"]["containerStatuses"].items().iter();
    let running = statuses.find(|status| !status["state"]["running"].is_null());
    running.is_none_or(|status| !status["resources"].is_null())
}

fn same_containers(spec: Field, old: &Value, list: &'static str) {
    let (containers, old) = (spec.get(list), old[list].items());
    if containers.len() != old.len() {
        return containers.forbidden(format!("{list} may not be added or removed on resize"));
    }
    for (container, old) in containers.items().zip(old) {
        if container.value["name"] != old["name"] {
            container
                .get("name")
                .forbidden(format!("{list} may not be renamed or reordered on resize"));
        }
    }
}

fn resources(resources: Field, old: &Value, spec: Field) {
    for side in SIDES {
        if old[side].entries().any(|(name, _)| resources.value[side][name].is_null()) {
            resources.get(side).forbidden(format!("resource {side} cannot be removed"));
        }
    }
    let is_fixed = |name: &&String| !matches!(name.as_str(), "cpu" | "memory");
    let changes_fixed = |side: &&str| {
        let (new, old) = (&resources.value[side], &old[side]);
        new.entries()
            .chain(old.entries())
            .map(|(name, _)| name)
            .filter(is_fixed)
            .any(|name| new[name] != old[name])
    };
    if SIDES.iter().any(changes_fixed) || resources.value["claims"] != old["claims"] {
        spec.forbidden("only cpu and memory resources are mutable");
    }
}
