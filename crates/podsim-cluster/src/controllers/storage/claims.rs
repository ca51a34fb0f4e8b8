//! A claim's life: finding or making its volume, growing, and going once no pod mounts it.

use serde_json::json;

use super::{
    Claim, Class, PROVISIONER, SELECTED_NODE, Storage, VOLUMES, Volume,
    model::{BIND_COMPLETED, BOUND_BY_CONTROLLER},
    protect,
    volumes::provision,
};
use crate::frame::{Client, Key, Worked};

const WANTED_PROVISIONER: &str = "volume.kubernetes.io/storage-provisioner";

impl Storage {
    pub(super) async fn sync_claim(&self, cx: &Client, claim: &Claim) -> Worked {
        let is_in_use = self.users.contains_key(&Key::of(&claim.object));
        if protect(cx, &claim.object, "kubernetes.io/pvc-protection", is_in_use).await? {
            Ok(())
        } else if claim.annotations.contains_key(BIND_COMPLETED) {
            keep_bound(cx, claim).await
        } else if claim.spec.volume_name.is_empty() {
            self.find_volume(cx, claim).await
        } else {
            take_named_volume(cx, claim).await
        }
    }

    async fn find_volume(&self, cx: &Client, claim: &Claim) -> Worked {
        let class = Class::get(cx, claim.class_name());
        let waits = class.as_ref().is_some_and(Class::waits_for_consumer);
        let unbound =
            self.unbound_volumes.iter().filter_map(|name| cx.server.get(&VOLUMES, "", name));
        let offers = claim.offers(unbound);
        if let Some(volume) = offers.first().filter(|it| !waits || it.is_kept_for(claim)) {
            return bind(cx, claim, volume).await;
        }
        if claim.spec.storage_class_name.is_none()
            && let Some(name) = Class::default_name(cx)
        {
            return cx.merge(&claim.object, json!({"spec": {"storageClassName": name}})).await;
        }
        match class {
            _ if waits && !claim.annotations.contains_key(SELECTED_NODE) => {
                let message = "waiting for first consumer to be created before binding";
                cx.normal(&claim.object, "WaitForFirstConsumer", message);
            }
            Some(class) if class.provisioner == PROVISIONER => provision(cx, claim, &class).await?,
            Some(class) if class.provisions() => leave_to(cx, claim, &class.provisioner).await?,
            Some(_) => {
                let message = "no volume plugin matched name: kubernetes.io/no-provisioner";
                cx.warning(&claim.object, "ProvisioningFailed", message);
            }
            None if claim.class_name().is_empty() => {
                let message =
                    "no persistent volumes available for this claim and no storage class is set";
                cx.normal(&claim.object, "FailedBinding", message);
            }
            None => {
                let message =
                    format!("storageclass.storage.k8s.io {:?} not found", claim.class_name());
                cx.warning(&claim.object, "ProvisioningFailed", message);
            }
        }
        Ok(())
    }
}

async fn take_named_volume(cx: &Client, claim: &Claim) -> Worked {
    let Some(volume) = Volume::get(cx, &claim.spec.volume_name) else { return Ok(()) };
    if volume.is_kept_for(claim) {
        return bind(cx, claim, &volume).await;
    }
    if volume.spec.claim_ref.is_some() {
        let message = format!("volume {:?} already bound to a different claim.", volume.name());
        cx.warning(&claim.object, "FailedBinding", message);
        return Ok(());
    }
    let Some(why) = volume.mismatch(claim) else { return bind(cx, claim, &volume).await };
    let message = format!("Cannot bind to requested volume {:?}: {why}", volume.name());
    cx.warning(&claim.object, "VolumeMismatch", message);
    Ok(())
}

/// A claim that was bound takes its volume back if that is free, and else is lost.
async fn keep_bound(cx: &Client, claim: &Claim) -> Worked {
    let is_ours = |volume: &Volume| {
        volume.spec.claim_ref.as_ref().is_none_or(|kept| kept.uid == claim.object.meta.uid)
    };
    let (reason, message) = match Volume::get(cx, &claim.spec.volume_name) {
        Some(volume) if is_ours(&volume) => return bind(cx, claim, &volume).await,
        Some(_) => (
            "ClaimMisbound",
            "Two claims are bound to the same volume, this one is bound incorrectly",
        ),
        None if claim.spec.volume_name.is_empty() => (
            "ClaimLost",
            "Bound claim has lost reference to PersistentVolume. Data on the volume is lost!",
        ),
        None => {
            ("ClaimLost", "Bound claim has lost its PersistentVolume. Data on the volume is lost!")
        }
    };
    if claim.status.phase != "Lost" {
        let status = json!({"phase": "Lost", "accessModes": null, "capacity": null});
        cx.merge(&claim.object, json!({"status": status})).await?;
        cx.warning(&claim.object, reason, message);
    }
    Ok(())
}

/// The provisioner may be the code under test.
async fn leave_to(cx: &Client, claim: &Claim, provisioner: &str) -> Worked {
    if claim.annotations.contains_key(WANTED_PROVISIONER) {
        return Ok(());
    }
    let patch = json!({"metadata": {"annotations": {WANTED_PROVISIONER: provisioner}}});
    cx.merge(&claim.object, patch).await?;
    let message = format!(
        "Waiting for a volume to be created either by the external provisioner '{provisioner}' or \
         manually by the system administrator. If volume creation is delayed, please verify that \
         the provisioner is running and correctly registered."
    );
    cx.normal(&claim.object, "ExternalProvisioning", message);
    cx.warn(format!(
        "the cluster has no provisioner {provisioner:?}, so its claims wait; the built-in one is {PROVISIONER}"
    ));
    Ok(())
}

/// Makes the next of the writes that bind the two. Each brings the claim up again.
async fn bind(cx: &Client, claim: &Claim, volume: &Volume) -> Worked {
    let capacity = volume.spec.capacity.quantity();
    if volume.spec.claim_ref.as_ref().is_none_or(|it| it.uid.is_empty()) {
        cx.merge(&volume.object, volume.keeping_for(claim)).await?;
    } else if !claim.is_bound() {
        let mut annotations = json!({BIND_COMPLETED: "yes"});
        if claim.spec.volume_name.is_empty() {
            annotations[BOUND_BY_CONTROLLER] = "yes".into();
        }
        let spec = json!({"volumeName": volume.name()});
        let patch = json!({"metadata": {"annotations": annotations}, "spec": spec});
        cx.merge(&claim.object, patch).await?;
    } else if capacity < claim.size() && volume.is_built_in() {
        let patch = json!({"spec": {"capacity": {"storage": claim.size().to_string()}}});
        cx.merge(&volume.object, patch).await?;
    } else if claim.status.phase != "Bound"
        || (volume.is_built_in() && claim.status.capacity.quantity() < capacity)
    {
        let status = json!({
            "phase": "Bound",
            "accessModes": volume.spec.access_modes,
            "capacity": {"storage": capacity.to_string()},
        });
        cx.merge(&claim.object, json!({"status": status})).await?;
    }
    Ok(())
}
