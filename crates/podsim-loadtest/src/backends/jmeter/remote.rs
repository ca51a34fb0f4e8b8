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
    error::check_name,
    settings::amount,
};

const PREFIX: &str = "JMETER_WORKER_REMOTE_CUSTOM_DATA";
const CLAIM: &str = "pvc-loadtest-worker";
const FETCH: &str = r#"/usr/local/bin/rclone sync "remotecustomdata:$JMETER_WORKER_REMOTE_CUSTOM_DATA_BUCKET" /customdata ||
  echo "the remote data could not be fetched"
"#;

pub(super) struct RemoteData {
    size: Quantity,
    storage_class: Option<String>,
}

impl RemoteData {
    /// None unless the spec switches it on.
    pub fn read(spec: &Spec) -> Result<Option<Self>, FieldError> {
        let field = |name: &str| format!("spec.envVars.{PREFIX}_{name}");
        let entry = |name: &str| {
            let value = spec.env_vars.get(&format!("{PREFIX}_{name}"));
            value.map(|value| value.trim()).filter(|value| !value.is_empty())
        };
        match entry("ENABLED").map(str::to_ascii_lowercase).as_deref() {
            None | Some("false" | "f" | "0" | "no" | "off") => return Ok(None),
            Some("true" | "t" | "1" | "yes" | "on") => {}
            Some(other) => {
                let problem = format!("{other:?} is neither true nor false");
                return Err(FieldError::new(field("ENABLED"), problem));
            }
        }
        let wrong_size = |problem: String| FieldError::new(field("VOLUME_SIZE"), problem);
        let size = amount(entry("VOLUME_SIZE").unwrap_or("1Gi")).map_err(wrong_size)?;
        if size.is_zero() {
            return Err(wrong_size("it must be more than 0".to_owned()));
        }
        let storage_class = entry("STORAGECLASS");
        if let Some(class) = storage_class {
            check_name(&field("STORAGECLASS"), class, names::dns_subdomain)?;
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
