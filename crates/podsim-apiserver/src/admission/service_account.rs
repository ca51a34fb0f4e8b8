//! ServiceAccount: a pod runs as an account that exists, and gets its token and pull secrets.

use serde_json::{Value, json};

use super::Verdict;
use crate::{ResourceId, json::Json, kinds::push, write::WriteContext};

const VOLUME_PREFIX: &str = "kube-api-access-";
const MOUNT_PATH: &str = "/var/run/secrets/kubernetes.io/serviceaccount";

pub(super) fn admit(pod: &mut Value, cx: &mut WriteContext<'_>) -> Verdict {
    let meta = pod.get("metadata").unwrap_or(&Value::Null);
    if !meta["annotations"]["kubernetes.io/config.mirror"].is_null() {
        return Ok(());
    }
    let namespace = meta["namespace"].text().to_owned();
    let spec = &mut pod["spec"];
    spec.set_default("serviceAccountName", "default");
    spec.set_default("serviceAccount", "default");
    let name = spec["serviceAccountName"].text();
    let account = cx.get(&ResourceId::SERVICE_ACCOUNTS, &namespace, name).ok_or_else(|| {
        format!(
            "error looking up service account {namespace}/{name}: serviceaccount {name:?} not found"
        )
    })?;
    let account = account.value();
    let wish = |holder: &Value| holder["automountServiceAccountToken"].as_bool();
    if wish(spec).or(wish(&account)).unwrap_or(true) {
        mount_token(spec, cx);
    }
    spec.set_default("imagePullSecrets", account["imagePullSecrets"].clone());
    Ok(())
}

fn mount_token(spec: &mut Value, cx: &mut WriteContext<'_>) {
    let mut names = spec["volumes"].items().iter().map(|volume| volume["name"].text());
    let existing = names.find(|name| name.starts_with(VOLUME_PREFIX)).map(str::to_owned);
    let mut needs_volume = false;
    let name = existing.clone().unwrap_or_else(|| cx.with_random_suffix(VOLUME_PREFIX));
    for list in ["initContainers", "containers"] {
        for container in spec.items_mut(list) {
            let mounts = container.get("volumeMounts").map_or(&[][..], Json::items);
            if !mounts.iter().any(|mount| mount["mountPath"] == MOUNT_PATH) {
                push(
                    container,
                    "volumeMounts",
                    json!({"name": name, "readOnly": true, "mountPath": MOUNT_PATH}),
                );
                needs_volume = existing.is_none();
            }
        }
    }
    if needs_volume {
        let namespace = json!({"path": "namespace", "fieldRef": {"apiVersion": "v1", "fieldPath": "metadata.namespace"}});
        let sources = json!([
            {"serviceAccountToken": {"expirationSeconds": 3607, "path": "token"}},
            {"configMap": {"name": "kube-root-ca.crt", "items": [{"key": "ca.crt", "path": "ca.crt"}]}},
            {"downwardAPI": {"items": [namespace]}},
        ]);
        push(
            spec,
            "volumes",
            json!({"name": name, "projected": {"sources": sources, "defaultMode": 0o644}}),
        );
    }
}
