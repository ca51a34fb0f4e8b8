//! Argo CD's verdict on a pod.

use k8s_openapi::api::core::v1::{ContainerStatus, Pod};
use podsim_kube::pod;
use serde::{Deserialize, Serialize};

use crate::text;

const HOOK_FINALIZER: &str = "argocd.argoproj.io/hook-finalizer";

/// Argo CD's health codes, ordered from best to worst, so that `max` aggregates them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum HealthStatus {
    /// It succeeded, or is ready and always restarted.
    Healthy,
    /// Paused. A pod never is.
    Suspended,
    /// Not healthy yet.
    Progressing,
    /// Absent from the cluster. A pod that is classified never is.
    Missing,
    /// It failed, or a container cannot run.
    Degraded,
    /// Its phase or its restart policy is not known.
    Unknown,
}

/// The health that Argo CD gives a pod.
///
/// # Caveats
///
/// Argo CD does not look at init containers until the pod has failed, and takes a pod whose
/// restart policy is not `Always` for a sync hook, which is `Progressing` for as long as it runs.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Health {
    /// The verdict.
    pub status: HealthStatus,
    /// Why; often empty.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub message: String,
}

impl Health {
    /// Assesses a pod.
    pub fn of(pod: &Pod) -> Self {
        let is_hook = pod.metadata.finalizers.iter().flatten().any(|name| name == HOOK_FINALIZER);
        if pod::is_terminating(pod) && !is_hook {
            return Self { status: HealthStatus::Progressing, message: "Pending deletion".into() };
        }

        let policy = pod::restart_policy(pod);
        let apps = pod::app_statuses(pod);
        let errors: Vec<&str> = apps.iter().filter_map(waiting_error).collect();
        if policy == "Always" && !errors.is_empty() {
            return Self { status: HealthStatus::Degraded, message: errors.join(", ") };
        }

        let has_restarted = apps.iter().any(|status| pod::last_terminated(status).is_some());
        let status = match (pod::phase(pod), policy) {
            ("Pending", _) => HealthStatus::Progressing,
            ("Succeeded", _) => HealthStatus::Healthy,
            ("Failed", _) => HealthStatus::Degraded,
            ("Running", "Always") if pod::is_ready(pod) => HealthStatus::Healthy,
            ("Running", "Always") if has_restarted => HealthStatus::Degraded,
            ("Running", "Always" | "OnFailure" | "Never") => HealthStatus::Progressing,
            _ => HealthStatus::Unknown,
        };
        let message = match (pod::phase(pod), pod::message(pod)) {
            ("Failed", "") => {
                pod::init_statuses(pod).iter().chain(apps).find_map(failure).unwrap_or_default()
            }
            (_, message) => message.to_owned(),
        };
        Self { status, message }
    }
}

fn waiting_error(status: &ContainerStatus) -> Option<&str> {
    let waiting = pod::waiting(status)?;
    let reason = text(&waiting.reason);
    (reason.starts_with("Err") || reason.ends_with("Error") || reason.ends_with("BackOff"))
        .then(|| text(&waiting.message))
}

fn failure(status: &ContainerStatus) -> Option<String> {
    let exit = pod::terminated(status)?;
    match (text(&exit.message), text(&exit.reason), exit.exit_code) {
        ("", "OOMKilled", _) => Some("OOMKilled".to_owned()),
        ("", _, 0) => None,
        ("", _, code) => Some(format!("container {:?} failed with exit code {code}", status.name)),
        (message, ..) => Some(message.to_owned()),
    }
}
