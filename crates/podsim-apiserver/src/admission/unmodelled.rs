//! Warnings on objects that would change a real cluster's behaviour and do not change podsim's.

use serde_json::Value;

use crate::{ResourceId, json::Json, write::WriteContext};

pub(super) fn warn(resource: &ResourceId, object: &Value, cx: &mut WriteContext<'_>) {
    let has_controllers = !cx.is_bare();
    let limit = match (resource.group(), resource.plural()) {
        ("admissionregistration.k8s.io", plural) if plural.ends_with("webhookconfigurations") => {
            "does not call webhooks"
        }
        ("admissionregistration.k8s.io", _) => "does not evaluate admission policies",
        ("", "resourcequotas") => "does not enforce resource quotas",
        ("", "limitranges") => "does not apply limit ranges",
        ("", "namespaces") if enforces_pod_security(object) => {
            "does not enforce Pod Security Standards"
        }
        ("", "replicationcontrollers") if has_controllers => {
            "makes no pods for ReplicationControllers"
        }
        ("autoscaling", _) if has_controllers => "does not run autoscalers",
        _ => return,
    };
    cx.warn(format!("podsim stores this object but {limit}"));
}

fn enforces_pod_security(namespace: &Value) -> bool {
    let level = namespace["metadata"]["labels"]["pod-security.kubernetes.io/enforce"].text();
    matches!(level, "baseline" | "restricted")
}
