//! Changes to a pod's status by others than its kubelet.

use podsim_apiserver::{ApiError, DeleteOptions, ResourceId, Subresource, Writer};
use serde_json::{Value, json};

use crate::frame::{Context, Key};

/// Changes a pod through its status subresource.
pub(crate) fn edit(
    writer: &Writer,
    pod: &Key,
    edit: impl FnOnce(&mut Value),
) -> Result<(), ApiError> {
    let status = Some(Subresource::Status);
    writer.edit(&ResourceId::PODS, &pod.namespace, &pod.name, status, edit).map(drop)
}

/// Sets one of a pod's conditions, as of its present generation.
pub(crate) fn set_condition(
    cx: &Context,
    pod: &mut Value,
    (type_, status): (&str, &str),
    reason: &str,
    message: &str,
) {
    let condition = json!({
        "type": type_,
        "status": status,
        "reason": reason,
        "message": message,
        "observedGeneration": pod["metadata"]["generation"],
        "lastProbeTime": null,
    });
    super::put_status_condition(cx, pod, condition);
}

pub(crate) fn set_disruption_target(cx: &Context, pod: &mut Value, reason: &str, message: &str) {
    set_condition(cx, pod, ("DisruptionTarget", "True"), reason, message);
}

/// Says in one write why a pod has to go, and deletes it in the next.
pub(crate) fn disrupt(
    cx: &Context,
    writer: &Writer,
    pod: &Key,
    reason: &str,
    message: &str,
) -> Result<(), ApiError> {
    edit(writer, pod, |pod| set_disruption_target(cx, pod, reason, message))?;
    writer.delete(&ResourceId::PODS, &pod.namespace, &pod.name, &DeleteOptions::default()).map(drop)
}
