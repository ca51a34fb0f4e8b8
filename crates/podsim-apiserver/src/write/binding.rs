//! The `binding` subresource, by which a scheduler gives a pod its node.

use std::collections::BTreeMap;

use serde_json::{
    Value,
    value::{RawValue, to_raw_value},
};

use super::{Attempt, ServedTarget, Write};
use crate::{ApiError, FieldError, Meta, Part, ResourceId, json::Json, kinds, validation::check};

/// A pod's spec, with the values of its fields left unparsed.
type Spec<'a> = BTreeMap<&'a str, &'a RawValue>;

impl Write<'_> {
    pub(super) async fn bind(&mut self, target: &ServedTarget<'_>, binding: &Value) -> Attempt<()> {
        validate(binding)?;
        self.validate(target, None, binding).await?;
        let (name, stored) = (target.name, self.stored(target).ok_or_else(|| target.not_found())?);
        if let Some(cause) = failed_precondition(&stored.meta, &binding["metadata"]) {
            return Err(ApiError::conflict(&ResourceId::PODS, name, cause).into());
        }
        let mut spec: Spec<'_> = serde_json::from_str(stored.text(Part::Spec)).unwrap_or_default();
        if let Some(cause) = obstacle(&stored.meta, &spec) {
            return Err(
                ApiError::conflict(&ResourceId::new("", "pods/binding"), name, cause).into()
            );
        }
        let node = to_raw_value(&binding["target"]["name"]).unwrap_or_default();
        spec.insert("nodeName", &node);
        let mut status: Value = stored.status().unwrap_or_default();
        kinds::set_condition(
            &mut status,
            kinds::pod::condition("PodScheduled", "True", self.cx.now),
        );
        let (spec, status) = (serde_json::to_vec(&spec).unwrap_or_default(), status.to_string());
        let parts = [(Part::Spec, spec.as_slice()), (Part::Status, status.as_bytes())];
        if binding["metadata"]["annotations"].is_null() {
            return self.commit_parts(&stored, &parts).map(drop);
        }
        let mut pod = stored.revised(stored.meta.resource_version, &parts).value();
        for (key, value) in binding["metadata"]["annotations"].entries() {
            pod["metadata"]["annotations"].set(key, value.clone());
        }
        self.commit(Some(&stored), self.next_version(&ResourceId::PODS, pod.into())).map(drop)
    }
}

/// The real server hands these faults on as an internal error.
fn validate(binding: &Value) -> Result<(), ApiError> {
    let faults = check(binding, |root| {
        let kind = root.get("target").get("kind");
        if !matches!(kind.str(), "" | "Node") {
            kind.report(FieldError::unsupported(kind, kind.value, &["Node", "<empty>"]));
        }
        root.get("target").get("name").present();
    });
    match faults.as_slice() {
        [] => Ok(()),
        [fault] => Err(ApiError::unclassified(fault)),
        [first, .., last] => Err(ApiError::unclassified(format!("[{first}, {last}]"))),
    }
}

fn failed_precondition(meta: &Meta, asked: &Value) -> Option<String> {
    let version = meta.resource_version.to_string();
    let checks = [("uid", "UID", &meta.uid), ("resourceVersion", "ResourceVersion", &version)];
    checks.into_iter().find_map(|(field, label, stored)| {
        let asked = asked[field].as_str().filter(|asked| asked != stored)?;
        Some(format!(
            "StorageError: invalid object, Code: 4, Key: /registry/pods/{}/{}, ResourceVersion: 0, \
             AdditionalErrorMsg: Precondition failed: {label} in precondition: {asked}, {label} in \
             object meta: {stored}",
            meta.namespace, meta.name
        ))
    })
}

fn obstacle(meta: &Meta, spec: &Spec<'_>) -> Option<String> {
    let name = &meta.name;
    if meta.is_terminating() {
        Some(format!("pod {name} is being deleted, cannot be assigned to a host"))
    } else if let Some(node) = spec.get("nodeName") {
        Some(format!("pod {name} is already assigned to node {node}"))
    } else if spec.contains_key("schedulingGates") {
        Some(format!("pod {name} has non-empty .spec.schedulingGates"))
    } else {
        None
    }
}
