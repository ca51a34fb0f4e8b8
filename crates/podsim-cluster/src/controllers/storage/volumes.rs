//! A volume's life: being made for a claim, its phase, and what becomes of it after the claim.

use serde_json::json;

use super::{Claim, Class, PROVISIONER, VOLUMES, Volume, model::BOUND_BY_CONTROLLER, protect};
use crate::frame::{Client, Worked};

const PROVISIONED_BY: &str = "pv.kubernetes.io/provisioned-by";

impl Volume {
    /// Whether the built-in provisioner made it, and so may grow and delete it.
    pub(super) fn is_built_in(&self) -> bool {
        self.annotations.get(PROVISIONED_BY).is_some_and(|provisioner| provisioner == PROVISIONER)
    }

    fn goes_with_its_claim(&self) -> bool {
        self.spec.persistent_volume_reclaim_policy == "Delete"
    }
}

pub(super) async fn provision(cx: &Client, claim: &Claim, class: &Class) -> Worked {
    let name = format!("pvc-{}", claim.object.meta.uid);
    let volume = json!({
        "metadata": {"name": name, "annotations": {PROVISIONED_BY: PROVISIONER}},
        "spec": {
            "accessModes": claim.spec.access_modes,
            "capacity": {"storage": claim.size().to_string()},
            "claimRef": claim.reference(),
            "csi": {"driver": "memory.podsim.dev", "volumeHandle": name},
            "persistentVolumeReclaimPolicy": class.reclaim_policy.as_deref().unwrap_or("Delete"),
            "storageClassName": claim.class_name(),
            "volumeMode": claim.spec.volume_mode,
        },
    });
    match cx.writer.create(&VOLUMES, "", volume).await {
        Ok(_) => {
            let message = format!("Successfully provisioned volume {name}");
            cx.normal(&claim.object, "ProvisioningSucceeded", message);
            Ok(())
        }
        Err(error) => {
            cx.warning(&claim.object, "ProvisioningFailed", error.to_string());
            Err(error)
        }
    }
}

pub(super) async fn sync(cx: &Client, volume: &Volume) -> Worked {
    let is_in_use = volume.status.phase == "Bound";
    if protect(cx, &volume.object, "kubernetes.io/pv-protection", is_in_use).await? {
        return Ok(());
    }
    let Some(kept) = volume.spec.claim_ref.as_ref().filter(|kept| !kept.uid.is_empty()) else {
        return enter(cx, volume, "Available").await;
    };
    let is_disposable =
        volume.annotations.contains_key(PROVISIONED_BY) && volume.goes_with_its_claim();
    match Claim::get(cx, &kept.key()).filter(|claim| volume.is_kept_for(claim)) {
        Some(claim) if claim.spec.volume_name.is_empty() => Ok(()),
        Some(claim) if claim.spec.volume_name == volume.name() => enter(cx, volume, "Bound").await,
        Some(_) if !is_disposable => unbind(cx, volume).await,
        _ if matches!(&*volume.status.phase, "Released" | "Failed") => reclaim(cx, volume).await,
        _ => enter(cx, volume, "Released").await,
    }
}

async fn enter(cx: &Client, volume: &Volume, phase: &str) -> Worked {
    if volume.status.phase == phase {
        return Ok(());
    }
    cx.merge(&volume.object, json!({"status": {"phase": phase, "message": null}})).await
}

/// Frees a volume whose claim took another. One that the user reserved stays reserved.
async fn unbind(cx: &Client, volume: &Volume) -> Worked {
    let patch = if volume.annotations.contains_key(BOUND_BY_CONTROLLER) {
        json!({"metadata": {"annotations": {BOUND_BY_CONTROLLER: null}}, "spec": {"claimRef": null}})
    } else {
        json!({"spec": {"claimRef": {"uid": null}}})
    };
    cx.merge(&volume.object, patch).await
}

/// Deletes a released volume if its policy says so, unless that is up to a driver or a provisioner.
async fn reclaim(cx: &Client, volume: &Volume) -> Worked {
    if !volume.goes_with_its_claim() || volume.object.meta.is_terminating() {
        return Ok(());
    }
    let obstacle = match volume.spec.host_path.as_ref().map(|source| &source.path) {
        _ if volume.is_built_in() => None,
        _ if volume.annotations.contains_key(PROVISIONED_BY) => return Ok(()),
        Some(path) if path.split_once("/tmp/").is_some_and(|(_, rest)| !rest.is_empty()) => None,
        Some(path) => {
            Some(format!("host_path deleter only supports /tmp/.+ but received provided {path}"))
        }
        None if volume.spec.nfs.is_none() && volume.spec.local.is_none() => return Ok(()),
        None => Some(format!(
            "error getting deleter volume plugin for volume {:?}: no deletable volume plugin matched",
            volume.name()
        )),
    };
    let Some(message) = obstacle else { return cx.delete(&volume.object, None).await };
    if volume.status.phase != "Failed" {
        cx.merge(&volume.object, json!({"status": {"phase": "Failed", "message": message}}))
            .await?;
        cx.warning(&volume.object, "VolumeFailedDelete", message);
    }
    Ok(())
}
