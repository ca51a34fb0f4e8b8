//! The `Pool` resource.

use k8s_openapi::api::core::v1::PodTemplateSpec;
use kube::api::DynamicObject;
use podsim_kube::names;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{API_VERSION, Identity, annotation, digest, keys, read};

/// How much of a prefix the API server keeps in a generated name.
const LONGEST_PREFIX: usize = 58;

#[derive(Clone, Debug)]
pub(crate) struct Pool {
    pub id: Identity,
    pub object: DynamicObject,
    pub revision: String,
    pub strategy: String,
    pub replaces_lost: bool,
    /// Or what is wrong with the spec.
    pub shape: Result<Shape, String>,
    pub status: Option<PoolStatus>,
}

/// How many pods a pool wants, and how fast.
#[derive(Clone, Debug)]
pub(crate) struct Shape {
    pub capacity: Capacity,
    pub scaling: Pace,
    pub updating: Pace,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Capacity {
    pub buffer_min: usize,
    pub buffer_max: usize,
    pub pool_min: usize,
    pub pool_max: usize,
}

/// A `maxUnavailable`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Pace {
    Pods(usize),
    Percent(usize),
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct PoolStatus {
    pub revision: String,
    pub total: usize,
    pub allocated: usize,
    pub available: usize,
    /// None for zero, which a merge patch then removes.
    pub updated: Option<usize>,
    pub observed_generation: Option<i64>,
}

impl Pool {
    pub fn read(object: DynamicObject) -> Self {
        let id = Identity::of("Pool", &object.metadata);
        let spec = &object.data["spec"];
        let mut template = spec["template"].clone();
        template.sort_all_objects();
        let strategy = spec["recycleStrategy"]["type"].as_str().filter(|name| !name.is_empty());
        Self {
            revision: format!("{:016x}", digest(&template.to_string())),
            strategy: strategy.unwrap_or("Delete").to_owned(),
            replaces_lost: annotation(&object.metadata, keys::REPLACE_LOST) == Some("true"),
            shape: Shape::read(&id.name, spec),
            status: PoolStatus::deserialize(&object.data["status"]).ok(),
            id,
            object,
        }
    }

    /// A pod's name, in the form that the API server would generate.
    pub fn pod_name(&self, salt: &str) -> String {
        const LETTERS: &[u8] = b"bcdfghjklmnpqrstvwxz2456789";
        let (number, base) = (digest(&format!("{} {salt}", self.id.uid)), LETTERS.len() as u64);
        let letter = |place| char::from(LETTERS[(number / base.pow(place) % base) as usize]);
        self.id.name.chars().chain(['-']).take(LONGEST_PREFIX).chain((0..5).map(letter)).collect()
    }

    /// The spec stays JSON, so that fields newer than this crate reach the pod.
    pub fn new_pod(&self, name: &str) -> Value {
        let template = &self.object.data["spec"]["template"];
        let metadata = &template["metadata"];
        let mut labels = metadata["labels"].as_object().cloned().unwrap_or_default();
        labels.insert(keys::POOL_NAME.into(), self.id.name.clone().into());
        labels.insert(keys::REVISION.into(), self.revision.clone().into());
        json!({
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": {
                "name": name,
                "generateName": format!("{}-", self.id.name),
                "labels": labels,
                "annotations": metadata["annotations"],
                "finalizers": metadata["finalizers"],
                "ownerReferences": [{
                    "apiVersion": API_VERSION,
                    "kind": self.id.kind,
                    "name": self.id.name,
                    "uid": self.id.uid,
                    "controller": true,
                }],
            },
            "spec": template["spec"],
        })
    }
}

impl Shape {
    fn read(name: &str, spec: &Value) -> Result<Self, String> {
        if let Some(cause) = names::label_value(name).first() {
            return Err(format!("metadata.name has to serve as a label: {cause}"));
        }
        let capacity: Capacity = read("spec.capacitySpec", &spec["capacitySpec"])?;
        for (what, min, max) in [
            ("buffer", capacity.buffer_min, capacity.buffer_max),
            ("pool", capacity.pool_min, capacity.pool_max),
        ] {
            if min > max {
                return Err(format!("spec.capacitySpec: {what}Min {min} exceeds {what}Max {max}"));
            }
        }
        check_template(&spec["template"])?;
        Ok(Self {
            capacity,
            scaling: Pace::read(&spec["scaleStrategy"]["maxUnavailable"]),
            updating: Pace::read(&spec["updateStrategy"]["maxUnavailable"]),
        })
    }
}

fn check_template(template: &Value) -> Result<(), String> {
    let template: Option<PodTemplateSpec> = read("spec.template", template)?;
    let template = template.ok_or("spec.template is missing")?;
    if template.spec.is_none_or(|spec| spec.containers.is_empty()) {
        return Err("spec.template.spec.containers is empty".into());
    }
    // Either would have the pool delete its pods as fast as it makes them.
    let metadata = template.metadata.unwrap_or_default();
    for (map, key) in [(metadata.labels, keys::EVICT), (metadata.annotations, keys::CLAIM)] {
        if map.is_some_and(|map| map.contains_key(key)) {
            return Err(format!("spec.template.metadata must not have {key}"));
        }
    }
    Ok(())
}

impl Pace {
    fn read(value: &Value) -> Self {
        let percent = value.as_str().and_then(|text| text.strip_suffix('%')?.parse().ok());
        match (value, percent) {
            (Value::Null, _) => Self::Percent(25),
            (_, Some(percent)) => Self::Percent(percent),
            _ => Self::Pods(usize::deserialize(value).unwrap_or(1)),
        }
    }

    /// At least one.
    pub fn of(self, pods: usize) -> usize {
        match self {
            Self::Pods(count) => count.max(1),
            Self::Percent(percent) => pods.saturating_mul(percent).div_ceil(100).max(1),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pace_is_rounded_up_and_is_at_least_one() {
        let paces =
            [json!(null), json!("50%"), json!("0%"), json!(7), json!(0), json!(-3), json!("x")];
        assert_eq!(paces.map(|pace| Pace::read(&pace).of(9)), [3, 5, 1, 7, 1, 1, 1]);
    }

    #[test]
    fn a_mistake_in_the_spec_is_named_by_its_place() {
        let mistake = |buffer_min: i32, template: Value| {
            let capacity =
                json!({"bufferMin": buffer_min, "bufferMax": 1, "poolMin": 0, "poolMax": 1});
            Shape::read("p", &json!({"capacitySpec": capacity, "template": template})).unwrap_err()
        };
        assert_eq!(mistake(2, json!({})), "spec.capacitySpec: bufferMin 2 exceeds bufferMax 1");
        assert!(mistake(-1, json!({})).starts_with("spec.capacitySpec.bufferMin: invalid value"));
        assert_eq!(mistake(0, json!(null)), "spec.template is missing");
        assert_eq!(mistake(0, json!({})), "spec.template.spec.containers is empty");
        let wrong = mistake(0, json!({"spec": {"containers": [{"name": 5}]}}));
        assert!(
            wrong.starts_with("spec.template.spec.containers[0].name: invalid type"),
            "{wrong}"
        );
    }
}
