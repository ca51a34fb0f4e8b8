//! Warns of values in an expectation that are well formed, but will hardly ever match.

use std::collections::BTreeSet;

use podsim_kube::suggest;

use super::cursor::Cursor;
use crate::words::kept_name;

/// The usual words of a pod's STATUS column. Any reason can stand there, so there are others.
const POD_STATUSES: &[&str] = &[
    "Completed",
    "ContainerCannotRun",
    "ContainerCreating",
    "ContainerStatusUnknown",
    "CrashLoopBackOff",
    "CreateContainerConfigError",
    "CreateContainerError",
    "DeadlineExceeded",
    "ErrImageNeverPull",
    "ErrImagePull",
    "Error",
    "Evicted",
    "Failed",
    "ImagePullBackOff",
    "InvalidImageName",
    "NodeAffinity",
    "NodeLost",
    "NodePorts",
    "NotReady",
    "OOMKilled",
    "OutOfcpu",
    "OutOfmemory",
    "OutOfpods",
    "Pending",
    "PodInitializing",
    "PostStartHookError",
    "PreStartHookError",
    "RunContainerError",
    "Running",
    "SchedulingGated",
    "StartError",
    "Succeeded",
    "TaintToleration",
    "Terminating",
    "Unknown",
];

/// Warns of a near miss of a word that kubectl prints in the STATUS column of `kind`.
pub(super) fn misspelt_status(at: Cursor<'_>, kind: &str, status: &str) {
    let known: &[&str] = match kind {
        "Pod" => POD_STATUSES,
        "Node" => &["Ready", "NotReady", "Unknown", "SchedulingDisabled"],
        "Job" => &[
            "Running",
            "Complete",
            "Failed",
            "Terminating",
            "Suspended",
            "FailureTarget",
            "SuccessCriteriaMet",
        ],
        // Namespaces, claims and volumes.
        _ => &[
            "Active",
            "Pending",
            "Available",
            "Bound",
            "Released",
            "Lost",
            "Failed",
            "Terminating",
        ],
    };
    let words = status.strip_prefix("Init:").unwrap_or(status).split(',');
    for word in words.filter(|word| !known.contains(word)) {
        if let Some(meant) = suggest(word, known.iter().copied()) {
            let message = format!("`{word}` is not a status that a {kind} is known to have");
            at.doubt(message, format!("did you mean `{meant}`?"));
        }
    }
}

/// Warns of each 0 in a partial object's status that Kubernetes would leave out.
pub(super) fn omitted_zeros(at: Cursor<'_>, kind: &str) {
    let counters: &[&str] = match kind {
        "Deployment" => &[
            "replicas",
            "updatedReplicas",
            "readyReplicas",
            "availableReplicas",
            "unavailableReplicas",
        ],
        "ReplicaSet" | "ReplicationController" => {
            &["fullyLabeledReplicas", "readyReplicas", "availableReplicas"]
        }
        "StatefulSet" => &["readyReplicas", "currentReplicas", "updatedReplicas"],
        "DaemonSet" => &["updatedNumberScheduled", "numberAvailable", "numberUnavailable"],
        "Job" => &["active", "succeeded", "failed"],
        _ => &[],
    };
    for counter in counters {
        let value = at.get("status").and_then(|status| status.get(counter));
        if let Some(zero) = value.filter(|value| value.node.to_json() == 0) {
            let message = format!("this never matches: Kubernetes omits `{counter}` when it is 0");
            zero.doubt(message, format!("write `{counter}: null`"));
        }
    }
}

/// Warns of text in a partial object that looks like a kept name, and is none.
pub(super) fn unkept_names(at: Cursor<'_>, kept: &BTreeSet<String>) {
    at.walk(&mut |at| {
        let Some(text) = at.node.as_str() else { return };
        let Some(name) = kept_name(text).filter(|name| !kept.contains(*name)) else { return };
        if text.ends_with(".node") || suggest(name, kept.iter().map(String::as_str)).is_some() {
            at.doubt(
                format!("`{text}` is compared as text: no earlier step keeps the name `{name}`"),
                "`as` keeps a name for later steps; invariants cannot use kept names",
            );
        }
    });
}
