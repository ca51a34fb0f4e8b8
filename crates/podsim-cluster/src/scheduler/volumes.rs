//! Where a pod's claims let it go, and the claims that wait for the pod to have a node.

use k8s_openapi::api::core::v1::NodeSelector;
use podsim_apiserver::ResourceId;
use podsim_kube::fit::{self, NodeRef};
use serde_json::json;

use super::{placement::Placement, pods::Tenant, rejection::Rejection};
use crate::{
    controllers::storage::{Claim, Class, SELECTED_NODE, Volume},
    frame::{Client, Context, Key, Worked},
};

/// Why a pod's claims rule out every node.
#[derive(Debug, thiserror::Error)]
pub(super) enum ClaimError {
    #[error("persistentvolumeclaim {0:?} not found")]
    Missing(String),
    #[error("persistentvolumeclaim {0:?} is being deleted")]
    Terminating(String),
    #[error("persistentvolumeclaim {claim:?} bound to non-existent persistentvolume {volume:?}")]
    Lost { claim: String, volume: String },
    #[error("pod has unbound immediate PersistentVolumeClaims")]
    Unbound,
}

/// The state of one pod's claims.
#[derive(Default)]
pub(super) struct Volumes {
    /// Its `ReadWriteOncePod` claims, and how often placed pods mount them.
    exclusive: Vec<Key>,
    rivals: i64,
    /// The nodes that can reach each of its bound volumes.
    reach: Vec<NodeSelector>,
    delayed: Vec<Delayed>,
}

/// A claim that is bound only once its first pod has a node.
struct Delayed {
    claim: Claim,
    class: Class,
    offers: Vec<Volume>,
}

impl Volumes {
    pub fn of(cx: &Context, placement: &Placement, pod: &Tenant) -> Result<Self, ClaimError> {
        let get = |name: &String| {
            let claim = Claim::get(cx, &Key::new(&pod.key.namespace, name));
            claim.ok_or_else(|| ClaimError::Missing(name.clone()))
        };
        let mut volumes = Self::default();
        for claim in pod.claims.iter().map(get).collect::<Result<Vec<_>, _>>()? {
            if claim.spec.access_modes.iter().any(|mode| mode == "ReadWriteOncePod") {
                let key = Key::of(&claim.object);
                volumes.rivals += placement.users_of(&key);
                volumes.exclusive.push(key);
            }
            volumes.add(cx, claim)?;
        }
        Ok(volumes)
    }

    fn add(&mut self, cx: &Context, claim: Claim) -> Result<(), ClaimError> {
        let (name, volume) = (claim.name().to_owned(), claim.spec.volume_name.clone());
        if claim.object.meta.is_terminating() {
            return Err(ClaimError::Terminating(name));
        }
        if claim.is_bound() {
            let volume =
                Volume::get(cx, &volume).ok_or(ClaimError::Lost { claim: name, volume })?;
            self.reach.extend(volume.nodes().cloned());
            return Ok(());
        }
        let class = Class::get(cx, claim.class_name());
        let class = class.filter(|class| class.waits_for_consumer() && volume.is_empty());
        let class = class.ok_or(ClaimError::Unbound)?;
        if !self.delayed.iter().any(|delayed| delayed.claim.name() == name) {
            let offers = if claim.annotations.contains_key(SELECTED_NODE) {
                Vec::new()
            } else {
                claim.offers(cx.server.list(&ResourceId::PERSISTENT_VOLUMES, None).into_iter())
            };
            self.delayed.push(Delayed { claim, class, offers });
        }
        Ok(())
    }

    /// How many of this pod's exclusive claims `other` mounts.
    pub fn rivalry(&self, other: &Tenant) -> i64 {
        let shared = self.exclusive.iter().filter(|claim| {
            claim.namespace == other.key.namespace && other.claims.iter().any(|c| *c == *claim.name)
        });
        shared.map(|_| 1).sum()
    }

    pub fn check(&self, node: NodeRef<'_>, more_rivals: i64) -> Result<(), Rejection> {
        if self.rivals + more_rivals > 0 {
            Err(Rejection::ClaimInUse)
        } else if !self.reach.iter().all(|nodes| fit::node_selector_matches(nodes, node)) {
            Err(Rejection::VolumeElsewhere)
        } else if !self.are_bound() && self.assign(node).is_none() {
            Err(Rejection::NoVolume)
        } else {
            Ok(())
        }
    }

    pub fn are_bound(&self) -> bool {
        self.delayed.is_empty()
    }

    /// Starts the binding of the delayed claims, for a pod on this node.
    pub async fn reserve(&self, cx: &Client, node: NodeRef<'_>) -> Worked {
        for (Delayed { claim, .. }, volume) in
            self.delayed.iter().zip(self.assign(node).unwrap_or_default())
        {
            let (object, patch) = match volume {
                Some(volume) if volume.spec.claim_ref.is_some() => continue,
                Some(volume) => (&volume.object, volume.keeping_for(claim)),
                None => (
                    &claim.object,
                    json!({"metadata": {"annotations": {SELECTED_NODE: node.name}}}),
                ),
            };
            cx.merge(object, patch).await?;
        }
        Ok(())
    }

    /// For each delayed claim an existing volume, or `None` if one can be made.
    fn assign(&self, node: NodeRef<'_>) -> Option<Vec<Option<&Volume>>> {
        let mut chosen: Vec<Option<&Volume>> = Vec::new();
        for Delayed { claim, class, offers } in &self.delayed {
            let volume = offers.iter().find(|volume| {
                volume.nodes().is_none_or(|nodes| fit::node_selector_matches(nodes, node))
                    && !chosen.iter().flatten().any(|taken| taken.name() == volume.name())
            });
            let can_make = class.provisions()
                && class.reaches(node.labels)
                && claim.annotations.get(SELECTED_NODE).is_none_or(|name| name == node.name);
            if volume.is_none() && !can_make {
                return None;
            }
            chosen.push(volume);
        }
        Some(chosen)
    }
}
