//! Data that the workers fetch from a bucket, onto a volume that they share.

use k8s_openapi::{
    api::core::v1::{
        Container, PersistentVolumeClaim, PersistentVolumeClaimSpec,
        PersistentVolumeClaimVolumeSource, PodSpec, Secret, Volume, VolumeResourceRequirements,
    },
    apimachinery::pkg::api::resource,
};
use podsim_kube::{Quantity, names};

use crate::{
    FieldError, Spec,
    backends::parts::{self, WORKER},
    settings::amount,
};

const PREFIX: &str = "JMETER_WORKER_REMOTE_CUSTOM_DATA";
const CLAIM: &str = "pvc-loadtest-worker";
/// `sync` would delete the files that other workers are still writing. A path that is not in the
/// bucket is no error to rclone.
const FETCH: &str = r#"/usr/local/bin/rclone copy "remotecustomdata:$JMETER_WORKER_REMOTE_CUSTOM_DATA_BUCKET" /customdata ||
  fail "the remote data could not be fetched; this container's log has rclone's reason"
find /customdata -type f | grep -q . || fail "the remote data has no files"
"#;

pub(super) struct RemoteData {
    size: Quantity,
    storage_class: Option<String>,
}

impl RemoteData {
    /// None unless the spec switches it on. No error quotes a value, since all go into a Secret.
    pub fn read(spec: &Spec) -> Result<Option<Self>, FieldError> {
        let field = |name: &str| format!("spec.envVars.{PREFIX}_{name}");
        let entry = |name: &str| {
            let value = spec.env_vars.get(&format!("{PREFIX}_{name}"));
            value.map(|value| value.trim()).filter(|value| !value.is_empty())
        };
        match entry("ENABLED").map(str::to_ascii_lowercase).as_deref() {
            None | Some("false" | "f" | "0" | "no" | "off") => return Ok(None),
            Some("true" | "t" | "1" | "yes" | "on") => {}
            Some(_) => {
                return Err(FieldError::new(field("ENABLED"), "it is neither true nor false"));
            }
        }
        let wrong_size = |problem: &str| FieldError::new(field("VOLUME_SIZE"), problem);
        let size = amount(entry("VOLUME_SIZE").unwrap_or("1Gi"));
        let size = size.map_err(|_| wrong_size("it is not an amount, such as 1Gi"))?;
        if size.is_zero() {
            return Err(wrong_size("it must be more than 0"));
        }
        let storage_class = entry("STORAGECLASS");
        if let Some(objection) = storage_class.into_iter().flat_map(names::dns_subdomain).next() {
            return Err(FieldError::new(field("STORAGECLASS"), objection));
        }
        // Without it, rclone would copy every bucket.
        entry("BUCKET").ok_or_else(|| FieldError::new(field("BUCKET"), "remote data needs it"))?;
        Ok(Some(Self { size, storage_class: storage_class.map(str::to_owned) }))
    }

    pub fn claim(&self) -> PersistentVolumeClaim {
        let requests = [("storage".to_owned(), resource::Quantity(self.size.to_string()))];
        let spec = PersistentVolumeClaimSpec {
            access_modes: Some(parts::words(&["ReadWriteMany"])),
            resources: Some(VolumeResourceRequirements {
                requests: Some(requests.into()),
                limits: None,
            }),
            storage_class_name: self.storage_class.clone(),
            ..PersistentVolumeClaimSpec::default()
        };
        let metadata = parts::metadata(CLAIM, &[WORKER]);
        PersistentVolumeClaim { metadata, spec: Some(spec), ..Default::default() }
    }

    pub fn attach(pod: &mut PodSpec, rclone_image: &str, secret: &Secret) {
        let source =
            PersistentVolumeClaimVolumeSource { claim_name: CLAIM.to_owned(), read_only: None };
        let shared = Volume {
            name: "customdata".to_owned(),
            persistent_volume_claim: Some(source),
            ..Volume::default()
        };
        pod.volumes.get_or_insert_default().extend([shared, parts::scratch_volume("rclone-data")]);
        let mount = parts::mount("customdata", "/customdata");
        for worker in &mut pod.containers {
            worker.volume_mounts.get_or_insert_default().push(mount.clone());
        }
        let mounts = vec![parts::mount("rclone-data", "/data"), mount];
        pod.init_containers.get_or_insert_default().push(Container {
            env_from: parts::env_from(Some(secret)),
            ..super::script("get-data", rclone_image, FETCH, mounts)
        });
    }
}
