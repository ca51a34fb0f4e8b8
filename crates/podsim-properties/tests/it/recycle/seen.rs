//! Pods and sandboxes as the checks read them, with none of the library's code.

use std::collections::BTreeMap;

use podsim_apiserver::{Object, ResourceId};
use serde::{Deserialize, de::IgnoredAny};

use crate::support::Metadata;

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

/// As much of a pod or a sandbox as the checks need.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Wire {
    metadata: Metadata,
    spec: Spec,
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Spec {
    replicas: usize,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    phase: String,
    conditions: Vec<Condition>,
    container_statuses: Vec<ContainerStatus>,
}

#[derive(Deserialize)]
struct Condition {
    r#type: String,
    status: String,
}

#[derive(Deserialize)]
struct ContainerStatus {
    name: String,
    #[serde(default, rename = "containerID")]
    id: String,
    state: BTreeMap<String, IgnoredAny>,
}

impl Metadata {
    fn annotation(&self, key: &str) -> Option<&str> {
        self.annotations.get(key).map(String::as_str)
    }

    /// What other parties have put on the object.
    fn foreign_marks(&self, object: &Object) -> Vec<String> {
        let is_foreign = |key: &&String| key.starts_with("example.com/");
        let annotations = self.annotations.iter().filter(|(key, _)| is_foreign(key));
        let annotations = annotations.map(|(key, value)| format!("{key}={value}"));
        annotations.chain(object.meta.finalizers.iter().filter(is_foreign).cloned()).collect()
    }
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
        let Wire { metadata, spec, .. } = object.decode().unwrap();
        let list = |key: &str| parse_list(metadata.annotation(key));
        Self {
            name: object.meta.name.clone(),
            uid: object.meta.uid.clone(),
            is_live: !object.meta.is_terminating(),
            has_finalizer: object.meta.finalizers.iter().any(|it| it == FINALIZER),
            is_malformed: list(GIVEN_BACK).is_none(),
            replicas: spec.replicas,
            granted: list(GRANTED).unwrap(),
            given_back: list(GIVEN_BACK).unwrap_or_default(),
            released: list(RELEASED).unwrap(),
            foreign_marks: metadata.foreign_marks(object),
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
    pub edition: String,
    /// The ID of each container that runs, by its name.
    pub instances: BTreeMap<String, String>,
    pub claim: Option<Claim>,
    pub foreign_marks: Vec<String>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Claim {
    pub stage: String,
    pub uid: String,
}

impl Pod {
    pub fn of(object: &Object) -> Self {
        let Wire { metadata, status, .. } = object.decode().unwrap();
        let is_running = status.phase == "Running";
        let is_ready = |it: &Condition| it.r#type == "Ready" && it.status == "True";
        let running =
            status.container_statuses.into_iter().filter(|it| it.state.contains_key("running"));
        let claim = metadata.annotation("recycle.podsim/claim");
        Self {
            name: object.meta.name.clone(),
            uid: object.meta.uid.clone(),
            is_live: !object.meta.is_terminating(),
            is_running,
            is_ready: is_running && status.conditions.iter().any(is_ready),
            is_to_be_evicted: object.meta.labels.contains_key(EVICT),
            edition: metadata.annotation("example.com/edition").unwrap().to_owned(),
            instances: running.map(|it| (it.name, it.id)).collect(),
            claim: claim.map(|claim| serde_json::from_str(claim).unwrap()),
            foreign_marks: metadata.foreign_marks(object),
        }
    }

    pub fn is_idle(&self) -> bool {
        self.claim.is_none() && !self.is_to_be_evicted
    }
}
