//! A claim's life: finding or making its volume, growing, and going once no pod mounts it.

use serde_json::json;

use super::{
    Claim, Class, PROVISIONER, SELECTED_NODE, Storage, VOLUMES, Volume,
    model::{BIND_COMPLETED, BOUND_BY_CONTROLLER},
};
use crate::{
    controllers::remove_finalizer,
    frame::{Context, Key, Subject},
};

const WANTED_PROVISIONER: &str = "volume.kubernetes.io/storage-provisioner";

impl Storage {
    pub(super) fn sync_claim(&mut self, cx: &Context, claim: &Claim) {
        if claim.object.meta.is_terminating() {
            if !self.users.contains_key(&Key::of(&claim.object)) {
                remove_finalizer(&self.writer, &claim.object, "kubernetes.io/pvc-protection");
            }
        } else if claim.spec.volume_name.is_empty() {
            self.find_volume(cx, claim);
        } else {
            self.follow_volume(cx, claim, Volume::get(cx, &claim.spec.volume_name));
        }
    }

    fn follow_volume(&mut self, cx: &Context, claim: &Claim, volume: Option<Volume>) {
        let subject = Subject::of(&claim.object);
        match volume {
            Some(volume) if volume.is_kept_for(claim) => self.bind(claim, &volume),
            Some(volume) if volume.spec.claim_ref.is_none() => match volume.mismatch(claim) {
                Some(why) if !claim.is_bound() => {
                    let message =
                        format!("Cannot bind to requested volume {:?}: {why}", volume.name());
                    self.recorder.warning(cx, &subject, "VolumeMismatch", message);
                }
                _ => self.bind(claim, &volume),
            },
            _ if claim.is_bound() && claim.status.phase != "Lost" => {
                let status = json!({"phase": "Lost", "accessModes": null, "capacity": null});
                self.merge(&claim.object, json!({"status": status}));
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
    }

    fn find_volume(&mut self, cx: &Context, claim: &Claim) {
        let (subject, class) = (Subject::of(&claim.object), Class::get(cx, claim.class_name()));
        let waits = class.as_ref().is_some_and(Class::waits_for_consumer);
        let unbound =
            self.unbound_volumes.iter().filter_map(|name| cx.server.get(&VOLUMES, "", name));
        if let Some(volume) =
            claim.offers(unbound).first().filter(|it| !waits || it.is_kept_for(claim))
        {
            return self.bind(claim, volume);
        }
        match class {
            _ if waits && !claim.annotations.contains_key(SELECTED_NODE) => {
                let message = "waiting for first consumer to be created before binding";
                self.recorder.normal(cx, &subject, "WaitForFirstConsumer", message);
            }
            Some(class) if class.provisioner == PROVISIONER => self.provision(cx, claim, &class),
            Some(class) if class.provisions() => self.leave_to(cx, claim, &class.provisioner),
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
    }

    /// The provisioner may be the code under test.
    fn leave_to(&mut self, cx: &Context, claim: &Claim, provisioner: &str) {
        if claim.annotations.contains_key(WANTED_PROVISIONER) {
            return;
        }
        self.merge(
            &claim.object,
            json!({"metadata": {"annotations": {WANTED_PROVISIONER: provisioner}}}),
        );
        let message = format!(
            "Waiting for a volume to be created either by the external provisioner '{provisioner}' or \
             manually by the system administrator. If volume creation is delayed, please verify that \
             the provisioner is running and correctly registered."
        );
        self.recorder.normal(cx, &Subject::of(&claim.object), "ExternalProvisioning", message);
        cx.warn(format!(
            "the cluster has no provisioner {provisioner:?}, so its claims wait; the built-in one is {PROVISIONER}"
        ));
    }

    /// Makes the next of the writes that bind the two. Each brings the claim up again.
    fn bind(&mut self, claim: &Claim, volume: &Volume) {
        let capacity = volume.spec.capacity.quantity();
        if volume.spec.claim_ref.as_ref().is_none_or(|it| it.uid.is_empty()) {
            self.merge(&volume.object, volume.keeping_for(claim));
        } else if !claim.is_bound() {
            let mut annotations = json!({BIND_COMPLETED: "yes"});
            if claim.spec.volume_name.is_empty() {
                annotations[BOUND_BY_CONTROLLER] = "yes".into();
            }
            let spec = json!({"volumeName": volume.name()});
            self.merge(
                &claim.object,
                json!({"metadata": {"annotations": annotations}, "spec": spec}),
            );
        } else if capacity < claim.size() && volume.is_built_in() {
            self.merge(
                &volume.object,
                json!({"spec": {"capacity": {"storage": claim.size().to_string()}}}),
            );
        } else if claim.status.phase != "Bound"
            || (volume.is_built_in() && claim.status.capacity.quantity() < capacity)
        {
            let status = json!({
                "phase": "Bound",
                "accessModes": volume.spec.access_modes,
                "capacity": {"storage": capacity.to_string()},
            });
            self.merge(&claim.object, json!({"status": status}));
        }
    }
}
