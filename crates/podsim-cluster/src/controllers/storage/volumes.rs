//! A volume's life: being made for a claim, its phase, and what becomes of it after the claim.

use serde_json::json;

use super::{Claim, Class, PROVISIONER, VOLUMES, Volume};
use crate::frame::{Client, Key, Worked};

const PROVISIONED_BY: &str = "pv.kubernetes.io/provisioned-by";

impl Volume {
    /// Whether the built-in provisioner made it, and so may grow and delete it.
    pub(super) fn is_built_in(&self) -> bool {
        self.annotations.get(PROVISIONED_BY).is_some_and(|provisioner| provisioner == PROVISIONER)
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
    let phase = match volume.spec.claim_ref.as_ref().filter(|kept| !kept.uid.is_empty()) {
        None => "Available",
        Some(kept) => match Claim::get(cx, &Key::new(&kept.namespace, &kept.name)) {
            Some(claim) if volume.is_kept_for(&claim) && claim.spec.volume_name.is_empty() => {
                return Ok(());
            }
            Some(claim)
                if volume.is_kept_for(&claim) && claim.spec.volume_name == volume.name() =>
            {
                "Bound"
            }
            _ => "Released",
        },
    };
    if volume.status.phase != phase {
        cx.merge(&volume.object, json!({"status": {"phase": phase}})).await?;
    } else if volume.object.meta.is_terminating() && phase != "Bound" {
        cx.remove_finalizer(&volume.object, "kubernetes.io/pv-protection").await?;
    } else if phase == "Released"
        && volume.is_built_in()
        && volume.spec.persistent_volume_reclaim_policy == "Delete"
    {
        cx.delete(&volume.object, None).await?;
    }
    Ok(())
}
