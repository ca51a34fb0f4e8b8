//! Priority: a pod's number and preemption policy come from its class.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;

use super::Verdict;
use crate::{Object, ResourceId, json::Json, write::WriteContext};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Class {
    value: i64,
    global_default: bool,
    preemption_policy: Option<String>,
}

fn class(object: &Object) -> Class {
    object.decode().unwrap_or_default()
}

fn default_class(cx: &WriteContext<'_>) -> Option<Arc<Object>> {
    // A system class cannot be the default, and skipping those spares most pods any parsing.
    cx.list(&ResourceId::PRIORITY_CLASSES, None)
        .filter(|object| !object.meta.name.starts_with("system-"))
        .find(|object| class(object).global_default)
}

pub(super) fn resolve(spec: &mut Value, cx: &WriteContext<'_>) -> Verdict {
    if let Some(default) = default_class(cx) {
        spec.set_default("priorityClassName", default.meta.name.as_str());
    }
    let class = match spec["priorityClassName"].as_str() {
        None => Class::default(),
        Some(name) => class(
            &*cx.get(&ResourceId::PRIORITY_CLASSES, "", name)
                .ok_or_else(|| format!("no PriorityClass with name {name} was found"))?,
        ),
    };
    let policy = class.preemption_policy.as_deref().unwrap_or("PreemptLowerPriority");
    for (field, computed, noun) in [
        ("priority", Value::from(class.value), "integer value of priority"),
        ("preemptionPolicy", Value::from(policy), "string value of PreemptionPolicy"),
    ] {
        spec.set_default(field, computed.clone());
        if spec[field] != computed {
            let [given, computed] = [&spec[field], &computed].map(crate::kinds::printer::plain);
            return Err(format!(
                "the {noun} ({given}) must not be provided in pod spec; priority admission \
                 controller computed {computed} from the given PriorityClass name"
            ));
        }
    }
    Ok(())
}

pub(super) fn only_one_default(class: &Value, cx: &WriteContext<'_>) -> Verdict {
    match default_class(cx).as_ref().map(|default| default.meta.name.as_str()) {
        Some(default) if class["globalDefault"] == true && class["metadata"]["name"] != default => {
            Err(format!(
                "PriorityClass {default} is already marked as default. Only one default can exist"
            ))
        }
        _ => Ok(()),
    }
}
