//! A ReplicaSet as its Deployment sees it.

use std::{collections::BTreeMap, sync::Arc};

use k8s_openapi::api::apps::v1::{ReplicaSet, ReplicaSetSpec, ReplicaSetStatus};
use podsim_apiserver::{Object, ResourceId};
use podsim_kube::any_version::or_default;
use serde_json::Value;

use crate::{
    controllers::common::{Child, size, template},
    frame::Observed,
};

pub(super) const HASH_LABEL: &str = "pod-template-hash";
pub(super) const REVISION: &str = "deployment.kubernetes.io/revision";
/// The revisions that a set had before it was rolled back to.
pub(super) const REVISION_HISTORY: &str = "deployment.kubernetes.io/revision-history";
/// The Deployment's `replicas` when the set was last scaled.
pub(super) const DESIRED_REPLICAS: &str = "deployment.kubernetes.io/desired-replicas";
/// The same, with the surge.
pub(super) const MAX_REPLICAS: &str = "deployment.kubernetes.io/max-replicas";

pub(super) type Annotations = BTreeMap<String, String>;

#[derive(Clone)]
pub(super) struct Set {
    pub object: Arc<Object>,
    pub annotations: Annotations,
    /// Less its hash label.
    pub template: Arc<Value>,
    pub replicas: usize,
    pub min_ready_seconds: Option<i32>,
    pub status: ReplicaSetStatus,
}

impl Child for Set {
    const RESOURCE: ResourceId = ResourceId::REPLICA_SETS;

    fn read(change: &Observed) -> Option<Self> {
        Self::of(change.object.clone()).ok()
    }

    fn object(&self) -> &Object {
        &self.object
    }
}

impl Set {
    pub fn of(object: Arc<Object>) -> serde_json::Result<Self> {
        let set: ReplicaSet = object.decode()?;
        let spec = or_default::<ReplicaSetSpec>(set.spec);
        Ok(Self {
            annotations: set.metadata.annotations.unwrap_or_default(),
            template: Arc::new(without_hash(template::of(&object)?)),
            replicas: size(spec.replicas),
            min_ready_seconds: spec.min_ready_seconds,
            status: set.status.unwrap_or_default(),
            object,
        })
    }

    pub fn name(&self) -> &str {
        &self.object.meta.name
    }

    /// The annotation, if it is a number.
    pub fn number(&self, annotation: &str) -> Option<usize> {
        self.annotations.get(annotation)?.parse().ok()
    }

    pub fn revision(&self) -> usize {
        self.number(REVISION).unwrap_or_default()
    }

    /// How many active pods it has.
    pub fn pods(&self) -> usize {
        size(Some(self.status.replicas))
    }

    pub fn available(&self) -> usize {
        size(self.status.available_replicas)
    }
}

pub(super) fn without_hash(mut template: Value) -> Value {
    if let Some(Value::Object(labels)) = template.pointer_mut("/metadata/labels") {
        labels.remove(HASH_LABEL);
    }
    template
}
