//! Changes to a pod's status by others than its kubelet.

use podsim_apiserver::Object;
use serde_json::{Value, json};

use crate::frame::{Client, Context, Worked};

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
pub(crate) async fn disrupt(cx: &Client, pod: &Object, reason: &str, message: &str) -> Worked {
    cx.edit_status(pod, |pod| set_disruption_target(cx, pod, reason, message)).await?;
    cx.delete(pod, None).await
}
