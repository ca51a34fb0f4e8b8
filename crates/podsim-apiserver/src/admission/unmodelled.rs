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
        ("apiregistration.k8s.io", _) if !object["spec"]["service"].is_null() => {
            "does not serve aggregated APIs"
        }
        ("flowcontrol.apiserver.k8s.io", _) => "does not queue or limit requests",
        ("networking.k8s.io", "servicecidrs") => "takes cluster IPs only from its own range",
        ("resource.k8s.io", "resourceclaims" | "resourceclaimtemplates") if has_controllers => {
            "does not allocate devices"
        }
        ("certificates.k8s.io", _) if has_controllers && has_built_in_signer(object) => {
            "does not sign certificates"
        }
        _ => return,
    };
    cx.warn(format!("podsim stores this object but {limit}"));
}

fn has_built_in_signer(request: &Value) -> bool {
    request["spec"]["signerName"].text().starts_with("kubernetes.io/")
}

fn enforces_pod_security(namespace: &Value) -> bool {
    let level = namespace["metadata"]["labels"]["pod-security.kubernetes.io/enforce"].text();
    matches!(level, "baseline" | "restricted")
}
