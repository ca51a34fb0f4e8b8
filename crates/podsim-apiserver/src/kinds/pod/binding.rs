//! The `binding` subresource, by which a scheduler gives a pod its node.

use serde_json::Value;

use crate::{
    ApiError, ResourceId, json::Json, kinds::set_condition, validation::check, write::Operation,
};

pub(super) fn bind(
    namespace: &str,
    name: &str,
    binding: &Value,
    operation: &mut Operation<'_>,
) -> Result<(), ApiError> {
    validate(binding)?;
    let stored = operation.get(&ResourceId::PODS, namespace, name);
    let mut pod = stored.ok_or_else(|| ApiError::not_found(&ResourceId::PODS, name))?.value();
    if let Some(cause) = failed_precondition(&pod["metadata"], &binding["metadata"]) {
        return Err(ApiError::conflict(&ResourceId::PODS, name, cause));
    }
    if let Some(cause) = obstacle(&pod) {
        return Err(ApiError::conflict(&ResourceId::new("", "pods/binding"), name, cause));
    }
    pod["spec"].set("nodeName", binding["target"]["name"].clone());
    for (key, value) in binding["metadata"]["annotations"].entries() {
        pod["metadata"]["annotations"].set(key, value.clone());
    }
    set_condition(&mut pod["status"], super::condition("PodScheduled", "True", operation.now));
    operation.store(&ResourceId::PODS, pod);
    Ok(())
}

/// The real server hands these faults on as an internal error.
fn validate(binding: &Value) -> Result<(), ApiError> {
    let faults = check(binding, |root| {
        let target = root.get("target");
        if !matches!(target.get("kind").str(), "" | "Node") {
            target.get("kind").report(crate::FieldError::unsupported(
                "target.kind",
                &target.value["kind"],
                &["Node", "<empty>"],
            ));
        }
        target.get("name").present();
    });
    match faults.as_slice() {
        [] => Ok(()),
        [fault] => Err(ApiError::new(500, "", fault.to_string())),
        [first, .., last] => Err(ApiError::new(500, "", format!("[{first}, {last}]"))),
    }
}

fn failed_precondition(meta: &Value, asked: &Value) -> Option<String> {
    [("uid", "UID"), ("resourceVersion", "ResourceVersion")].into_iter().find_map(
        |(field, label)| {
            let (asked, stored) = (asked[field].as_str()?, meta[field].text());
            (asked != stored).then(|| format!(
            "StorageError: invalid object, Code: 4, Key: /registry/pods/{}/{}, ResourceVersion: 0, \
             AdditionalErrorMsg: Precondition failed: {label} in precondition: {asked}, {label} in \
             object meta: {stored}",
            meta["namespace"].text(),
            meta["name"].text()
        ))
        },
    )
}

fn obstacle(pod: &Value) -> Option<String> {
    let (meta, spec) = (&pod["metadata"], &pod["spec"]);
    let name = meta["name"].text();
    if !meta["deletionTimestamp"].is_null() {
        Some(format!("pod {name} is being deleted, cannot be assigned to a host"))
    } else if !spec["nodeName"].is_null() {
        Some(format!("pod {name} is already assigned to node {}", spec["nodeName"]))
    } else if !spec["schedulingGates"].is_null() {
        Some(format!("pod {name} has non-empty .spec.schedulingGates"))
    } else {
        None
    }
}
