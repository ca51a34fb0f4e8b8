//! A PodDisruptionBudget, and the number of pods that it measures against.

use std::{collections::BTreeMap, sync::Arc};

use k8s_openapi::apimachinery::pkg::{
    apis::meta::v1::{LabelSelector, OwnerReference, Time},
    util::intstr::IntOrString,
};
use podsim_apiserver::{Object, Resource, ResourceId, Subresource};
use podsim_kube::Selector;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    controllers::{
        common::{Round, int32, portion},
        resource_of,
    },
    frame::Context,
    label_index::Labels,
};

pub(crate) struct Budget {
    namespace: String,
    /// Without one it covers no pod.
    pub selector: Option<Selector>,
    pub(super) min_available: Option<IntOrString>,
    pub(super) max_unavailable: Option<IntOrString>,
    pub status: Status,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Status {
    pub observed_generation: i64,
    /// Pods whose eviction has been granted, and that are not yet being deleted.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub disrupted_pods: BTreeMap<String, Time>,
    pub disruptions_allowed: i64,
    pub current_healthy: i64,
    pub desired_healthy: i64,
    pub expected_pods: i64,
    pub conditions: Vec<Value>,
}

impl Budget {
    pub fn of(object: &Object) -> Option<Self> {
        #[derive(Default, Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Spec {
            selector: Option<LabelSelector>,
            min_available: Option<IntOrString>,
            max_unavailable: Option<IntOrString>,
        }
        let spec = object.spec::<Option<Spec>>().ok()?.unwrap_or_default();
        Some(Self {
            namespace: object.meta.namespace.clone(),
            selector: spec.selector.as_ref().and_then(|selector| selector.try_into().ok()),
            min_available: spec.min_available,
            max_unavailable: spec.max_unavailable,
            status: object.status::<Option<Status>>().ok()?.unwrap_or_default(),
        })
    }

    pub fn covers(&self, namespace: &str, labels: &Labels) -> bool {
        self.namespace == namespace && self.selector.as_ref().is_some_and(|s| s.matches(labels))
    }
}

/// A number, or a percentage of `total` rounded up.
pub(super) fn share(amount: &IntOrString, total: i64) -> i64 {
    int32(portion(Some(amount), total.try_into().unwrap_or_default(), Round::Up)).into()
}

/// Why the replicas of a pod's controller cannot be told.
#[derive(Debug, thiserror::Error)]
pub(super) enum ScaleError {
    #[error("found no controllers for pod {0:?}")]
    NoController(String),
    #[error("{0} does not implement the scale subresource")]
    NoScale(ResourceId),
}

/// The uid and the replicas of the workload behind `pod`: its Deployment, if it has one.
pub(super) fn scale(
    controller: &OwnerReference,
    cx: &Context,
    namespace: &str,
    pod: &str,
) -> Result<(String, i64), ScaleError> {
    let (resource, object) =
        find(controller, cx, namespace).ok_or_else(|| ScaleError::NoController(pod.to_owned()))?;
    if !resource.has(Subresource::Scale) {
        return Err(ScaleError::NoScale(resource.id.clone()));
    }
    let deployment = (object.meta.controller())
        .filter(|owner| object.resource == ResourceId::REPLICA_SETS && owner.kind == "Deployment")
        .and_then(|owner| {
            let found = cx.server.get(&ResourceId::DEPLOYMENTS, namespace, &owner.name);
            found.filter(|deployment| deployment.meta.uid == owner.uid)
        });
    let object = deployment.unwrap_or(object);
    let pointer = replicas_path(cx, &resource).replace('.', "/");
    let replicas = object.value().pointer(&pointer).and_then(Value::as_i64);
    Ok((object.meta.uid.clone(), replicas.unwrap_or_default()))
}

fn find(
    controller: &OwnerReference,
    cx: &Context,
    namespace: &str,
) -> Option<(Arc<Resource>, Arc<Object>)> {
    let resource = resource_of(cx, &controller.api_version, &controller.kind)?;
    let object = cx.server.get(&resource.stored_as, namespace, &controller.name)?;
    (object.meta.uid == controller.uid).then_some((resource, object))
}

fn replicas_path(cx: &Context, resource: &Resource) -> String {
    let declared = || {
        let definitions = ResourceId::CUSTOM_RESOURCE_DEFINITIONS;
        let definition = cx.server.get(&definitions, "", &resource.id.to_string())?.value();
        let mut versions = definition["spec"]["versions"].as_array()?.iter();
        let version = versions.find(|version| version["name"] == *resource.version)?;
        Some(version["subresources"]["scale"]["specReplicasPath"].as_str()?.to_owned())
    };
    declared().unwrap_or_else(|| ".spec.replicas".to_owned())
}
