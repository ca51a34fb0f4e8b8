//! Pods and sandboxes as the checks read them, with none of the library's code.

use std::collections::BTreeMap;

use podsim_apiserver::{Object, ResourceId};
use serde_json::Value;

pub const API_VERSION: &str = "sandbox.opensandbox.io/v1alpha1";
pub const GRANTED: &str = "sandbox.opensandbox.io/alloc-status";
pub const GIVEN_BACK: &str = "sandbox.opensandbox.io/alloc-release";
pub const RELEASED: &str = "sandbox.opensandbox.io/alloc-released";
pub const FINALIZER: &str = "pool.sandbox.opensandbox.io/pool-allocation";
pub const EVICT: &str = "pool.opensandbox.io/evict";

pub fn pools() -> ResourceId {
    ResourceId::new("sandbox.opensandbox.io", "pools")
}

pub fn sandboxes() -> ResourceId {
    ResourceId::new("sandbox.opensandbox.io", "batchsandboxes")
}

/// The names in a list annotation; none if it is malformed.
pub fn parse_list(annotation: Option<&str>) -> Option<Vec<String>> {
    let Some(text) = annotation else { return Some(Vec::new()) };
    serde_json::from_str::<BTreeMap<String, Vec<String>>>(text).ok()?.remove("pods")
}

/// What other parties have put on an object.
fn foreign_marks(object: &Object, value: &Value) -> Vec<String> {
    let annotations = value["metadata"]["annotations"].as_object().into_iter().flatten();
    let marks = annotations.map(|(key, value)| format!("{key}={value}"));
    let marks = marks.chain(object.meta.finalizers.iter().cloned());
    marks.filter(|mark| mark.starts_with("example.com/")).collect()
}

#[derive(Clone, Debug)]
pub struct Sandbox {
    pub name: String,
    pub uid: String,
    pub is_live: bool,
    pub has_finalizer: bool,
    pub is_malformed: bool,
    pub replicas: usize,
    pub granted: Vec<String>,
    pub given_back: Vec<String>,
    pub released: Vec<String>,
    pub foreign_marks: Vec<String>,
}

impl Sandbox {
    pub fn of(object: &Object) -> Self {
        let value = object.value();
        let list = |key: &str| parse_list(value["metadata"]["annotations"][key].as_str());
        Self {
            name: object.meta.name.clone(),
            uid: object.meta.uid.clone(),
            is_live: !object.meta.is_terminating(),
            has_finalizer: object.meta.finalizers.iter().any(|it| it == FINALIZER),
            is_malformed: list(GIVEN_BACK).is_none(),
            replicas: value["spec"]["replicas"].as_u64().unwrap() as usize,
            granted: list(GRANTED).unwrap(),
            given_back: list(GIVEN_BACK).unwrap_or_default(),
            released: list(RELEASED).unwrap(),
            foreign_marks: foreign_marks(object, &value),
        }
    }

    pub fn held(&self) -> impl Iterator<Item = &String> {
        self.granted.iter().filter(|pod| !self.released.contains(pod))
    }

    /// The pods in which its borrower may be at work.
    pub fn in_use(&self) -> impl Iterator<Item = &String> {
        self.granted.iter().filter(|pod| self.is_live && !self.given_back.contains(pod))
    }
}

#[derive(Clone, Debug)]
pub struct Pod {
    pub name: String,
    pub uid: String,
    pub is_live: bool,
    pub is_running: bool,
    pub is_ready: bool,
    pub is_to_be_evicted: bool,
    pub edition: Value,
    /// The ID of each container that runs, by its name.
    pub instances: BTreeMap<String, String>,
    pub claim: Option<Value>,
    pub foreign_marks: Vec<String>,
}

impl Pod {
    pub fn of(object: &Object) -> Self {
        let value = object.value();
        let (status, annotations) = (&value["status"], &value["metadata"]["annotations"]);
        let items = |key: &str| status[key].as_array().into_iter().flatten();
        let text = |value: &Value| value.as_str().unwrap().to_owned();
        let running = items("containerStatuses").filter(|it| it["state"]["running"].is_object());
        let is_running = status["phase"] == "Running";
        let claim = annotations["recycle.podsim/claim"].as_str();
        Self {
            name: object.meta.name.clone(),
            uid: object.meta.uid.clone(),
            is_live: !object.meta.is_terminating(),
            is_running,
            is_ready: is_running
                && items("conditions").any(|it| it["type"] == "Ready" && it["status"] == "True"),
            is_to_be_evicted: object.meta.labels.contains_key(EVICT),
            edition: annotations["example.com/edition"].clone(),
            instances: running.map(|it| (text(&it["name"]), text(&it["containerID"]))).collect(),
            claim: claim.map(|claim| serde_json::from_str(claim).unwrap()),
            foreign_marks: foreign_marks(object, &value),
        }
    }
}
