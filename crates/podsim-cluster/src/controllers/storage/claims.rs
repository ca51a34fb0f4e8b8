//! A claim's life: finding or making its volume, growing, and going once no pod mounts it.

use serde_json::json;

use super::{
    Claim, Class, PROVISIONER, SELECTED_NODE, Storage, VOLUMES, Volume,
    model::{BIND_COMPLETED, BOUND_BY_CONTROLLER},
};
use crate::{
    controllers::{merge, remove_finalizer},
    frame::{Context, Key, Subject, Worked},
};

const WANTED_PROVISIONER: &str = "volume.kubernetes.io/storage-provisioner";

impl Storage {
    pub(super) async fn sync_claim(&mut self, cx: &Context, claim: &Claim) -> Worked {
        if claim.object.meta.is_terminating() {
            if !self.users.contains_key(&Key::of(&claim.object)) {
                remove_finalizer(&self.writer, &claim.object, "kubernetes.io/pvc-protection")
                    .await?;
            }
        } else if claim.spec.volume_name.is_empty() {
            self.find_volume(cx, claim).await?;
        } else {
            self.follow_volume(cx, claim, Volume::get(cx, &claim.spec.volume_name)).await?;
        }
        Ok(())
    }

    async fn follow_volume(
        &mut self,
        cx: &Context,
        claim: &Claim,
        volume: Option<Volume>,
    ) -> Worked {
        let subject = Subject::of(&claim.object);
        match volume {
            Some(volume) if volume.is_kept_for(claim) => self.bind(claim, &volume).await?,
            Some(volume) if volume.spec.claim_ref.is_none() => match volume.mismatch(claim) {
                Some(why) if !claim.is_bound() => {
                    let message =
                        format!("Cannot bind to requested volume {:?}: {why}", volume.name());
                    self.recorder.warning(cx, &subject, "VolumeMismatch", message);
                }
                _ => self.bind(claim, &volume).await?,
            },
            _ if claim.is_bound() && claim.status.phase != "Lost" => {
                let status = json!({"phase": "Lost", "accessModes": null, "capacity": null});
                merge(&self.writer, &claim.object, json!({"status": status})).await?;
                let message =
                    "Bound claim has lost its PersistentVolume. Data on the volume is lost!";
                self.recorder.warning(cx, &subject, "ClaimLost", message);
            }
            Some(volume) if !claim.is_bound() => {
                let message =
                    format!("volume {:?} already bound to a different claim.", volume.name());
                self.recorder.warning(cx, &subject, "FailedBinding", message);
            }
            _ => {}
        }
        Ok(())
    }

    async fn find_volume(&mut self, cx: &Context, claim: &Claim) -> Worked {
        let (subject, class) = (Subject::of(&claim.object), Class::get(cx, claim.class_name()));
        let waits = class.as_ref().is_some_and(Class::waits_for_consumer);
        let unbound =
            self.unbound_volumes.iter().filter_map(|name| cx.server.get(&VOLUMES, "", name));
        let offers = claim.offers(unbound);
        if let Some(volume) = offers.first().filter(|it| !waits || it.is_kept_for(claim)) {
            return self.bind(claim, volume).await;
        }
        match class {
            _ if waits && !claim.annotations.contains_key(SELECTED_NODE) => {
                let message = "waiting for first consumer to be created before binding";
                self.recorder.normal(cx, &subject, "WaitForFirstConsumer", message);
            }
            Some(class) if class.provisioner == PROVISIONER => {
                self.provision(cx, claim, &class).await?
            }
            Some(class) if class.provisions() => {
                self.leave_to(cx, claim, &class.provisioner).await?
            }
            Some(_) => {
                let message = "no volume plugin matched name: kubernetes.io/no-provisioner";
                self.recorder.warning(cx, &subject, "ProvisioningFailed", message);
            }
            None if claim.class_name().is_empty() => {
                let message =
                    "no persistent volumes available for this claim and no storage class is set";
                self.recorder.normal(cx, &subject, "FailedBinding", message);
            }
            None => {
                let message =
                    format!("storageclass.storage.k8s.io {:?} not found", claim.class_name());
                self.recorder.warning(cx, &subject, "ProvisioningFailed", message);
            }
        }
        Ok(())
    }

    /// The provisioner may be the code under test.
    async fn leave_to(&mut self, cx: &Context, claim: &Claim, provisioner: &str) -> Worked {
        if claim.annotations.contains_key(WANTED_PROVISIONER) {
            return Ok(());
        }
        merge(
            &self.writer,
            &claim.object,
            json!({"metadata": {"annotations": {WANTED_PROVISIONER: provisioner}}}),
        )
        .await?;
        let message = format!(
            "Waiting for a volume to be created either by the external provisioner '{provisioner}' or \
             manually by the system administrator. If volume creation is delayed, please verify that \
             the provisioner is running and correctly registered."
        );
        self.recorder.normal(cx, &Subject::of(&claim.object), "ExternalProvisioning", message);
        cx.warn(format!(
            "the cluster has no provisioner {provisioner:?}, so its claims wait; the built-in one is {PROVISIONER}"
        ));
        Ok(())
    }

    /// Makes the next of the writes that bind the two. Each brings the claim up again.
    async fn bind(&mut self, claim: &Claim, volume: &Volume) -> Worked {
        let capacity = volume.spec.capacity.quantity();
        if volume.spec.claim_ref.as_ref().is_none_or(|it| it.uid.is_empty()) {
            merge(&self.writer, &volume.object, volume.keeping_for(claim)).await?;
        } else if !claim.is_bound() {
            let mut annotations = json!({BIND_COMPLETED: "yes"});
            if claim.spec.volume_name.is_empty() {
                annotations[BOUND_BY_CONTROLLER] = "yes".into();
            }
            let spec = json!({"volumeName": volume.name()});
            merge(
                &self.writer,
                &claim.object,
                json!({"metadata": {"annotations": annotations}, "spec": spec}),
            )
            .await?;
        } else if capacity < claim.size() && volume.is_built_in() {
            merge(
                &self.writer,
                &volume.object,
                json!({"spec": {"capacity": {"storage": claim.size().to_string()}}}),
            )
            .await?;
        } else if claim.status.phase != "Bound"
            || (volume.is_built_in() && claim.status.capacity.quantity() < capacity)
        {
            let status = json!({
                "phase": "Bound",
                "accessModes": volume.spec.access_modes,
                "capacity": {"storage": capacity.to_string()},
            });
            merge(&self.writer, &claim.object, json!({"status": status})).await?;
        }
        Ok(())
    }
}
