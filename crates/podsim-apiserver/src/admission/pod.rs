//! The chain of plugins for pods, with DefaultTolerationSeconds and RuntimeClass.

use serde_json::{Value, json};

use super::{Verdict, priority, service_account};
use crate::{ResourceId, json::Json, kinds::push, write::WriteContext};

pub(super) const NOT_READY: &str = "node.kubernetes.io/not-ready";
const UNREACHABLE: &str = "node.kubernetes.io/unreachable";
const PATIENCE_SECONDS: i64 = 300;

pub(super) fn create(pod: &mut Value, cx: &mut WriteContext<'_>) -> Verdict {
    if !cx.is_bare() {
        service_account::admit(pod, cx)?;
    }
    let spec = &mut pod["spec"];
    priority::resolve(spec, cx)?;
    default_tolerations(spec);
    runtime_class(spec, cx)
}

/// A client that sends its own manifest again does not undo what was added at creation.
pub(super) fn update(pod: &mut Value, old: &Value) {
    let spec = &mut pod["spec"];
    for name in ["priority", "preemptionPolicy"] {
        spec.set_default(name, old["spec"][name].clone());
    }
    default_tolerations(spec);
}

fn default_tolerations(spec: &mut Value) {
    for key in [NOT_READY, UNREACHABLE] {
        let covers = |toleration: &Value| {
            ["", key].contains(&toleration["key"].text())
                && matches!(toleration["effect"].text(), "" | "NoExecute")
        };
        if !spec["tolerations"].items().iter().any(covers) {
            let toleration = json!({"key": key, "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": PATIENCE_SECONDS});
            push(spec, "tolerations", toleration);
        }
    }
}

fn runtime_class(spec: &mut Value, cx: &WriteContext<'_>) -> Verdict {
    let class = match spec["runtimeClassName"].as_str() {
        None => Value::Null,
        Some(name) => cx
            .get(&ResourceId::new("node.k8s.io", "runtimeclasses"), "", name)
            .ok_or_else(|| format!("pod rejected: RuntimeClass {name:?} not found"))?
            .value(),
    };
    let overhead = &class["overhead"]["podFixed"];
    spec.set_default("overhead", overhead.clone());
    if spec.get("overhead").is_some_and(|own| own != overhead) {
        return Err(if overhead.is_null() {
            "pod rejected: Pod Overhead set without corresponding RuntimeClass defined Overhead"
        } else {
            "pod rejected: Pod's Overhead doesn't match RuntimeClass's defined Overhead"
        }
        .to_owned());
    }
    for (key, value) in class["scheduling"]["nodeSelector"].entries() {
        let selector = &mut spec["nodeSelector"];
        selector.set_default(key, value.clone());
        if selector[key] != *value {
            return Err(format!(
                "conflict: runtimeClass.scheduling.nodeSelector[{key}] = {}; pod.spec.nodeSelector[{key}] = {}",
                value.text(),
                selector[key].text()
            ));
        }
    }
    for toleration in class["scheduling"]["tolerations"].items() {
        if !spec["tolerations"].items().contains(toleration) {
            push(spec, "tolerations", toleration.clone());
        }
    }
    Ok(())
}
