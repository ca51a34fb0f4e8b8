//! Says what state a Kubernetes pod is in, and why.
//!
//! ```
//! use k8s_openapi::api::core::v1::Pod;
//! use podsim_classify::{Cause, Context, Diagnosis, Fault, Retry};
//!
//! let pod: Pod = serde_json::from_str(r#"{
//!     "spec": {"containers": [{"name": "app", "resources": {"limits": {"memory": "64Mi"}}}]},
//!     "status": {"phase": "Running", "containerStatuses": [{
//!         "name": "app",
//!         "state": {"waiting": {"reason": "CrashLoopBackOff"}},
//!         "lastState": {"terminated": {"reason": "OOMKilled", "exitCode": 137}}
//!     }]}
//! }"#)?;
//!
//! let now = "2026-01-01T12:00:00Z".parse()?;
//! let finding = Diagnosis::of(&pod, &Context::at(now)).finding;
//! assert_eq!(finding.cause, Cause::OutOfMemory);
//! assert_eq!((finding.fault, finding.retry), (Fault::Workload, Retry::Change));
//! assert_eq!(finding.summary, "Container app ran out of memory; its limit is 64Mi.");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! There are four views of a pod, and [`Classification`] holds them all.
//!
//! | View | Answers |
//! |---|---|
//! | [`Diagnosis`] | What is wrong, whose fault is it, can a retry help, and what shows it? |
//! | [`Columns`] | What does `kubectl get pods` print? |
//! | [`Health`] | What does Argo CD make of it? |
//! | [`Startup`] | How far has the start of a single server come? |
//!
//! Base decisions on the diagnosis. The other three agree with the tools that they come from, even
//! where those mislead.
//!
//! # Guarantees
//!
//! Each is a pure function: it makes no request and reads no clock. None panics, whatever the pod
//! lacks or repeats. Ephemeral containers are ignored.

mod diagnosis;
mod health;
mod startup;

use k8s_openapi::api::core::v1::Pod;
use podsim_kube::any_version::text;
pub use podsim_kube::columns::{Columns, ServerVersion};
use serde::Serialize;

pub use crate::diagnosis::{
    Cause, Confidence, ContainerRef, Context, Diagnosis, Evidence, Fault, Finding, Retry, Role,
    Source, State, Thresholds,
};
pub use crate::health::{Health, HealthStatus};
pub use crate::startup::{Owner, OwnerPhase, Stage, Startup};

/// All four views of one pod.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Classification {
    /// What `kubectl get pods` prints against Kubernetes 1.34.
    pub columns: Columns,
    /// What Argo CD makes of it.
    pub health: Health,
    /// How far its start has come; see [`Startup::of_pod`].
    pub startup: Startup,
    /// What is wrong, and why.
    pub diagnosis: Diagnosis,
}

impl Classification {
    /// Classifies a pod.
    pub fn of(pod: &Pod, context: &Context<'_>) -> Self {
        Self {
            columns: Columns::of(pod, context.now),
            health: Health::of(pod),
            startup: Startup::of_pod(pod),
            diagnosis: Diagnosis::of(pod, context),
        }
    }
}

/// Displays each of these enums as it is named in JSON.
macro_rules! display_as_serialized {
    ($($name:ty),+) => {$(
        impl std::fmt::Display for $name {
            fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                serde::Serialize::serialize(self, formatter)
            }
        }
    )+};
}

display_as_serialized!(Cause, Confidence, Fault, HealthStatus, Retry, Role, Source, Stage, State);
