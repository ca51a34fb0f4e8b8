//! Changes to a pod's status by others than its kubelet.

use podsim_apiserver::{Object, ResourceId, Subresource, Writer};
use serde_json::{Value, json};

use crate::frame::{Context, Worked, ignore_not_found};

/// Changes this very pod through its status subresource, unless it is gone.
pub(crate) async fn edit(writer: &Writer, pod: &Object, edit: impl FnOnce(&mut Value)) -> Worked {
    let (meta, status) = (&pod.meta, Some(Subresource::Status));
    let edited = writer.edit(&ResourceId::PODS, &meta.namespace, &meta.name, status, |latest| {
        if latest["metadata"]["uid"] == meta.uid {
            edit(latest);
        }
    });
    ignore_not_found(edited.await)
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
pub(crate) async fn disrupt(
    cx: &Context,
    writer: &Writer,
    pod: &Object,
    reason: &str,
    message: &str,
) -> Worked {
    edit(writer, pod, |pod| set_disruption_target(cx, pod, reason, message)).await?;
    super::delete(writer, pod, None).await
}
