//! The wire formats, each read into what a decision needs. Reading never fails: an object that is
//! malformed carries the cause with it.

mod pod;
mod pool;
mod sandbox;

use k8s_openapi::{apimachinery::pkg::apis::meta::v1::ObjectMeta, jiff::Timestamp};
use kube::api::{ApiResource, GroupVersionKind};
use serde::de::DeserializeOwned;
use serde_json::Value;
use sha2::{Digest, Sha256};

pub(crate) use pod::{Claim, Lock, PoolPod, Stage};
pub(crate) use podsim_kube::time::{after, until};
pub(crate) use pool::{Pool, PoolStatus, Shape};
pub(crate) use sandbox::Sandbox;

/// Labels, annotations and the finalizer.
pub(crate) mod keys {
    pub const GRANTED: &str = "sandbox.opensandbox.io/alloc-status";
    pub const GIVEN_BACK: &str = "sandbox.opensandbox.io/alloc-release";
    pub const RELEASED: &str = "sandbox.opensandbox.io/alloc-released";
    pub const FINALIZER: &str = "pool.sandbox.opensandbox.io/pool-allocation";
    pub const POOL_NAME: &str = "sandbox.opensandbox.io/pool-name";
    pub const REVISION: &str = "sandbox.opensandbox.io/pool-revision";
    pub const EVICT: &str = "pool.opensandbox.io/evict";
    pub const RESTART_CONFIG: &str = "sandbox.opensandbox.io/restart-config";
    pub const RESTART_RECORD: &str = "sandbox.opensandbox.io/restart-record";

    pub const CLAIM: &str = "recycle.podsim/claim";
    pub const BUSY_UNTIL: &str = "recycle.podsim/busy-until";
    pub const BORROWER: &str = "recycle.podsim/sandbox";
    pub const LENDER: &str = "recycle.podsim/pool";
    pub const LOST: &str = "recycle.podsim/lost";
    pub const FENCE: &str = "recycle.podsim/fence";
    pub const REPLACE_LOST: &str = "recycle.podsim/replace-lost";
}

const GROUP: &str = "sandbox.opensandbox.io";
const VERSION: &str = "v1alpha1";
pub(crate) const API_VERSION: &str = "sandbox.opensandbox.io/v1alpha1";

pub(crate) fn pools() -> ApiResource {
    ApiResource::from_gvk_with_plural(&GroupVersionKind::gvk(GROUP, VERSION, "Pool"), "pools")
}

pub(crate) fn sandboxes() -> ApiResource {
    let kind = GroupVersionKind::gvk(GROUP, VERSION, "BatchSandbox");
    ApiResource::from_gvk_with_plural(&kind, "batchsandboxes")
}

/// One version of one object.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Identity {
    pub kind: &'static str,
    pub namespace: String,
    pub name: String,
    pub uid: String,
    pub version: String,
    pub created: Timestamp,
    pub is_terminating: bool,
}

impl Identity {
    fn of(kind: &'static str, meta: &ObjectMeta) -> Self {
        Self {
            kind,
            namespace: meta.namespace.clone().unwrap_or_default(),
            name: meta.name.clone().unwrap_or_default(),
            uid: meta.uid.clone().unwrap_or_default(),
            version: meta.resource_version.clone().unwrap_or_default(),
            created: meta.creation_timestamp.as_ref().map(|time| time.0).unwrap_or_default(),
            is_terminating: meta.deletion_timestamp.is_some(),
        }
    }
}

/// An annotation's value, unless it is missing or empty.
pub(crate) fn annotation<'a>(meta: &'a ObjectMeta, key: &str) -> Option<&'a str> {
    meta.annotations.as_ref()?.get(key).map(String::as_str).filter(|value| !value.is_empty())
}

/// Reads the field at `path`. The error names the place of the mistake below it.
fn read<T: DeserializeOwned>(path: &str, value: &Value) -> Result<T, String> {
    serde_path_to_error::deserialize(value).map_err(|error| match error.path().iter().next() {
        Some(_) => format!("{path}.{error}"),
        None => format!("{path}: {}", error.inner()),
    })
}

/// The first 8 bytes of the SHA-256.
pub(crate) fn digest(text: &str) -> u64 {
    Sha256::digest(text).iter().take(8).fold(0, |sum, byte| (sum << 8) | u64::from(*byte))
}

/// Annotations have whole seconds. Rounding up never cuts a wait short.
pub(crate) fn stamp(now: Timestamp) -> Timestamp {
    Timestamp::from_second(now.as_second() + i64::from(now.subsec_nanosecond() > 0)).unwrap_or(now)
}
