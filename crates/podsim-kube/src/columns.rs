//! The READY, STATUS and RESTARTS cells of `kubectl get pods`, and the format of AGE.
//!
//! These follow the API server exactly, quirks included.

mod age;
#[cfg(test)]
mod tests;

use k8s_openapi::api::core::v1::{ContainerStateTerminated, ContainerStatus, Pod};
use k8s_openapi::jiff::Timestamp;
use serde::Serialize;

pub use self::age::age;
use crate::pod;

/// The API server whose cells are wanted. It is the server that computes them, not kubectl.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum ServerVersion {
    /// Kubernetes 1.34, where a container that completed can hide one that failed.
    #[default]
    V1_34,
    /// Kubernetes 1.35 and later, where the failure shows.
    V1_35,
}

/// What `kubectl get pods` shows for a pod.
///
/// It serializes as the three cells: `{"ready": "0/1", "status": "Error", "restarts": "2 (5s ago)"}`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Columns {
    /// The READY cell, such as `1/2`.
    pub ready: String,
    /// The STATUS cell, such as `Init:CrashLoopBackOff`.
    pub status: String,
    /// The RESTARTS cell, such as `2 (5s ago)`.
    pub restarts: String,
    /// The number in the RESTARTS cell. It can fall, when initialisation ends.
    #[serde(skip)]
    pub restart_count: i64,
}

impl Columns {
    /// The cells that Kubernetes 1.34 gives at the time `now`.
    pub fn of(pod: &Pod, now: Timestamp) -> Self {
        Self::for_version(pod, now, ServerVersion::default())
    }

    /// The cells that a given version of Kubernetes gives at the time `now`.
    pub fn for_version(pod: &Pod, now: Timestamp, version: ServerVersion) -> Self {
        let mut row = Row { status: pod_status(pod).to_owned(), ready: 0, counted: Vec::new() };
        if row.add_init_containers(pod) || pod::holds(pod, "Initialized") {
            row.counted.retain(|status| is_sidecar(pod, status));
            row.add_app_containers(pod, version);
        }
        if pod::is_terminating(pod) {
            if pod::reason(pod) == "NodeLost" {
                row.status = "Unknown".to_owned();
            } else if !pod::is_terminal(pod) {
                row.status = "Terminating".to_owned();
            }
        }

        let sidecars = pod::init_containers(pod).iter().filter(|init| pod::is_sidecar(init));
        let total = pod::app_containers(pod).len() + sidecars.count();
        let restart_count: i64 =
            row.counted.iter().map(|status| i64::from(status.restart_count)).sum();
        let restarts = match row.counted.iter().filter_map(|status| last_exit_time(status)).max() {
            Some(at) if restart_count != 0 => {
                format!("{restart_count} ({} ago)", age(Some(at), now))
            }
            _ => restart_count.to_string(),
        };
        Self {
            ready: format!("{}/{total}", row.ready),
            status: row.status,
            restarts,
            restart_count,
        }
    }
}

struct Row<'a> {
    status: String,
    ready: usize,
    /// The containers whose restarts are shown.
    counted: Vec<&'a ContainerStatus>,
}

impl<'a> Row<'a> {
    /// Reads up to the first init container that holds the pod back. Returns whether none does.
    fn add_init_containers(&mut self, pod: &'a Pod) -> bool {
        for (index, status) in pod::init_statuses(pod).iter().enumerate() {
            self.counted.push(status);
            let exit = pod::terminated(status);
            if exit.is_some_and(|exit| exit.exit_code == 0) {
                continue;
            }
            if is_sidecar(pod, status) && status.started == Some(true) {
                self.ready += usize::from(status.ready);
                continue;
            }
            self.status = match (exit, pod::waiting_reason(status)) {
                (Some(exit), _) => format!("Init:{}", exit_text(exit)),
                (None, "" | "PodInitializing") => {
                    format!("Init:{index}/{}", pod::init_containers(pod).len())
                }
                (None, reason) => format!("Init:{reason}"),
            };
            return false;
        }
        true
    }

    fn add_app_containers(&mut self, pod: &'a Pod, version: ServerVersion) {
        let mut something_runs = false;
        let mut first_failure = None;
        // From the back, so that the first listed has the last word.
        for status in pod::app_statuses(pod).iter().rev() {
            self.counted.push(status);
            let waiting_reason = pod::waiting_reason(status);
            if !waiting_reason.is_empty() {
                self.status = waiting_reason.to_owned();
            } else if let Some(exit) = pod::terminated(status) {
                self.status = exit_text(exit);
                if exit.exit_code != 0 {
                    first_failure = Some(exit);
                }
            } else if status.ready && pod::running(status).is_some() {
                something_runs = true;
                self.ready += 1;
            }
        }
        if self.status != "Completed" {
            return;
        }
        let is_ready =
            pod::conditions(pod).iter().any(|c| c.type_ == "Ready" && c.status == "True");
        if something_runs && is_ready {
            self.status = "Running".to_owned();
        } else if let Some(exit) = first_failure.filter(|_| version != ServerVersion::V1_34) {
            self.status = exit_text(exit);
        } else if something_runs {
            self.status = "NotReady".to_owned();
        }
    }
}

fn pod_status(pod: &Pod) -> &str {
    let is_gated = pod::conditions(pod)
        .iter()
        .any(|c| c.type_ == "PodScheduled" && c.reason.as_deref() == Some("SchedulingGated"));
    match pod::reason(pod) {
        _ if is_gated => "SchedulingGated",
        "" => pod::phase(pod),
        reason => reason,
    }
}

fn is_sidecar(pod: &Pod, status: &ContainerStatus) -> bool {
    pod::init_containers(pod).iter().rfind(|c| c.name == status.name).is_some_and(pod::is_sidecar)
}

fn exit_text(exit: &ContainerStateTerminated) -> String {
    match (exit.reason.as_deref().unwrap_or_default(), exit.signal.unwrap_or(0)) {
        ("", 0) => format!("ExitCode:{}", exit.exit_code),
        ("", signal) => format!("Signal:{signal}"),
        (reason, _) => reason.to_owned(),
    }
}

fn last_exit_time(status: &ContainerStatus) -> Option<Timestamp> {
    Some(pod::last_terminated(status)?.finished_at.as_ref()?.0)
}
