//! Claims, volumes and classes, as far as binding reads them.

use std::{cmp::Reverse, collections::BTreeMap, sync::Arc};

use k8s_openapi::{
    api::core::v1::{
        HostPathVolumeSource, NodeSelector, Pod, TopologySelectorTerm, Volume as PodVolume,
    },
    apimachinery::pkg::{api::resource, apis::meta::v1::LabelSelector},
};
use podsim_apiserver::{Object, ResourceId};
use podsim_kube::{Quantity, Selector};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Value, json};

use crate::{
    frame::{Context, Key},
    label_index::Labels,
};

/// On a claim: the node that the scheduler chose for its first pod.
pub(crate) const SELECTED_NODE: &str = "volume.kubernetes.io/selected-node";
/// On a claim: binding is done.
pub(super) const BIND_COMPLETED: &str = "pv.kubernetes.io/bind-completed";
/// On a claim or a volume: the user did not choose its partner.
pub(super) const BOUND_BY_CONTROLLER: &str = "pv.kubernetes.io/bound-by-controller";

/// On a class: claims without one get it.
pub(super) const IS_DEFAULT: &str = "storageclass.kubernetes.io/is-default-class";

/// An object, with the parts of it that are read.
#[derive(Debug)]
pub(crate) struct Parsed<Spec> {
    pub object: Arc<Object>,
    pub annotations: BTreeMap<String, String>,
    pub spec: Spec,
    pub status: Status,
}

pub(crate) type Claim = Parsed<ClaimSpec>;
pub(crate) type Volume = Parsed<VolumeSpec>;

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct ClaimSpec {
    pub access_modes: Vec<String>,
    pub storage_class_name: Option<String>,
    pub volume_mode: Option<String>,
    pub volume_name: String,
    pub selector: Option<LabelSelector>,
    resources: Requests,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct Requests {
    requests: Size,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct VolumeSpec {
    pub access_modes: Vec<String>,
    pub storage_class_name: String,
    pub volume_mode: Option<String>,
    pub persistent_volume_reclaim_policy: String,
    pub claim_ref: Option<ClaimRef>,
    pub capacity: Size,
    pub host_path: Option<HostPathVolumeSource>,
    pub local: Option<IgnoredAny>,
    pub nfs: Option<IgnoredAny>,
    node_affinity: VolumeAffinity,
}

#[derive(Debug, Default, Deserialize)]
struct VolumeAffinity {
    required: Option<NodeSelector>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct ClaimRef {
    pub namespace: String,
    pub name: String,
    pub uid: String,
}

impl ClaimRef {
    pub fn key(&self) -> Key {
        Key::new(&self.namespace, &self.name)
    }
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Status {
    pub phase: String,
    pub capacity: Size,
}

#[derive(Debug, Default, Deserialize)]
pub(crate) struct Size {
    storage: Option<resource::Quantity>,
}

impl Size {
    pub fn quantity(&self) -> Quantity {
        self.storage.as_ref().map(Quantity::of).unwrap_or_default()
    }
}

impl<Spec: for<'de> Deserialize<'de> + Default> Parsed<Spec> {
    pub fn of(object: Arc<Object>) -> Option<Self> {
        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct Metadata {
            annotations: BTreeMap<String, String>,
        }
        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct Fields<Spec: Default> {
            metadata: Metadata,
            spec: Spec,
            status: Status,
        }
        let Fields { metadata, spec, status } = object.decode().ok()?;
        Some(Self { object, annotations: metadata.annotations, spec, status })
    }

    pub fn name(&self) -> &str {
        &self.object.meta.name
    }
}

impl Claim {
    pub fn get(cx: &Context, key: &Key) -> Option<Self> {
        Self::of(cx.get(&ResourceId::PERSISTENT_VOLUME_CLAIMS, key)?)
    }

    pub fn size(&self) -> Quantity {
        self.spec.resources.requests.quantity()
    }

    pub fn class_name(&self) -> &str {
        self.spec.storage_class_name.as_deref().unwrap_or_default()
    }

    pub fn is_bound(&self) -> bool {
        !self.spec.volume_name.is_empty() && self.annotations.contains_key(BIND_COMPLETED)
    }

    /// What a volume's `claimRef` says of it.
    pub fn reference(&self) -> Value {
        let meta = &self.object.meta;
        json!({
            "apiVersion": "v1",
            "kind": "PersistentVolumeClaim",
            "namespace": meta.namespace,
            "name": meta.name,
            "uid": meta.uid,
            "resourceVersion": meta.resource_version.to_string(),
        })
    }

    /// The volumes that could serve it, smallest first; or the one that is kept for it.
    pub fn offers(&self, volumes: impl Iterator<Item = Arc<Object>>) -> Vec<Volume> {
        let selector = self.spec.selector.as_ref().and_then(|s| Selector::try_from(s).ok());
        let mut offers = Vec::new();
        for volume in volumes.filter_map(Volume::of) {
            if volume.is_kept_for(self)
                && volume.mismatch_in_class(self, &volume.spec.storage_class_name).is_none()
            {
                return vec![volume];
            }
            if volume.spec.claim_ref.is_none()
                && volume.mismatch(self).is_none()
                && selector.as_ref().is_none_or(|s| s.matches(&volume.object.meta.labels))
            {
                offers.push(volume);
            }
        }
        offers.sort_by_key(|volume| {
            (volume.spec.access_modes.len(), volume.spec.capacity.quantity())
        });
        offers
    }
}

impl Volume {
    pub fn get(cx: &Context, name: &str) -> Option<Self> {
        Self::of(cx.server.get(&ResourceId::PERSISTENT_VOLUMES, "", name)?)
    }

    /// The nodes that can reach it, if not all can.
    pub fn nodes(&self) -> Option<&NodeSelector> {
        self.spec.node_affinity.required.as_ref()
    }

    pub fn is_kept_for(&self, claim: &Claim) -> bool {
        let meta = &claim.object.meta;
        self.spec.claim_ref.as_ref().is_some_and(|kept| {
            kept.namespace == meta.namespace
                && kept.name == meta.name
                && (kept.uid.is_empty() || kept.uid == meta.uid)
        })
    }

    /// Why it cannot serve the claim, in Kubernetes' words.
    pub fn mismatch(&self, claim: &Claim) -> Option<String> {
        self.mismatch_in_class(claim, claim.class_name())
    }

    /// The same, if the claim asked for this class.
    fn mismatch_in_class(&self, claim: &Claim, class: &str) -> Option<String> {
        let (has, wanted) = (&self.spec, &claim.spec);
        Some(if self.object.meta.is_terminating() {
            format!("the volume is marked for deletion {:?}", self.name())
        } else if has.capacity.quantity() < claim.size() {
            "requested PV is too small".to_owned()
        } else if has.storage_class_name != class {
            "storageClassName does not match".to_owned()
        } else if has.volume_mode != wanted.volume_mode {
            "incompatible volumeMode".to_owned()
        } else if !wanted.access_modes.iter().all(|mode| has.access_modes.contains(mode)) {
            "incompatible accessMode".to_owned()
        } else {
            return None;
        })
    }

    /// The merge patch that keeps it for the claim.
    pub fn keeping_for(&self, claim: &Claim) -> Value {
        let mut patch = json!({"spec": {"claimRef": claim.reference()}});
        if self.spec.claim_ref.is_none() {
            patch["metadata"] = json!({"annotations": {BOUND_BY_CONTROLLER: "yes"}});
        }
        patch
    }
}

/// A StorageClass.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Class {
    pub provisioner: String,
    pub reclaim_policy: Option<String>,
    volume_binding_mode: String,
    allowed_topologies: Vec<TopologySelectorTerm>,
}

impl Class {
    pub fn get(cx: &Context, name: &str) -> Option<Self> {
        cx.server.get(&ResourceId::STORAGE_CLASSES, "", name)?.decode().ok()
    }

    /// The name of the newest default class.
    pub fn default_name(cx: &Context) -> Option<String> {
        let classes = cx.server.list(&ResourceId::STORAGE_CLASSES, None).into_iter();
        let defaults =
            classes.filter(|it| it.value()["metadata"]["annotations"][IS_DEFAULT] == "true");
        Some(defaults.min_by_key(|it| Reverse(it.meta.creation_timestamp))?.meta.name.clone())
    }

    /// Whether its claims stay unbound until a pod that mounts them has a node.
    pub fn waits_for_consumer(&self) -> bool {
        self.volume_binding_mode == "WaitForFirstConsumer"
    }

    /// Whether volumes are made for its claims on demand.
    pub fn provisions(&self) -> bool {
        self.provisioner != "kubernetes.io/no-provisioner"
    }

    /// Whether `allowedTopologies` admits a node with these labels.
    pub fn reaches(&self, labels: &Labels) -> bool {
        self.allowed_topologies.is_empty()
            || self.allowed_topologies.iter().any(|term| {
                let mut tests = term.match_label_expressions.iter().flatten();
                tests.all(|test| labels.get(&test.key).is_some_and(|v| test.values.contains(v)))
            })
    }
}

/// The name of the claim behind one of a pod's volumes.
pub(crate) fn claim_name(pod: &Pod, volume: &PodVolume) -> Option<String> {
    if volume.ephemeral.is_some() {
        return Some(format!("{}-{}", pod.metadata.name.as_ref()?, volume.name));
    }
    Some(volume.persistent_volume_claim.as_ref()?.claim_name.clone())
}

pub(crate) fn pod_volumes(pod: &Pod) -> impl Iterator<Item = &PodVolume> {
    pod.spec.iter().flat_map(|spec| spec.volumes.iter().flatten())
}

/// The names of all the claims that a pod mounts.
pub(crate) fn claim_names(pod: &Pod) -> impl Iterator<Item = String> {
    pod_volumes(pod).filter_map(|volume| claim_name(pod, volume))
}
