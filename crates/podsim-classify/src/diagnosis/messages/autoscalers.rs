//! What the cluster autoscaler and Karpenter answer to a pod that has no node.

use k8s_openapi::api::core::v1::Event;

use super::Words;
use super::scheduler::{self, Obstacle};
use crate::text;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::diagnosis) enum Autoscaler {
    ClusterAutoscaler,
    Karpenter,
}

/// Where two autoscalers differ, the least answer counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::diagnosis) enum Answer {
    /// A node that suits the pod is on its way.
    Coming,
    /// It could not add a node, or may not add any more.
    HeldBack,
    /// It will add none, and its reasons do not show whether one would suit.
    Unclear,
    /// No node that it can make suits the pod.
    NoneSuits,
}

pub(in crate::diagnosis) fn read(event: &Event) -> Option<(Autoscaler, Answer)> {
    let message = text(&event.message);
    Some(match text(&event.reason) {
        "TriggeredScaleUp" => (Autoscaler::ClusterAutoscaler, Answer::Coming),
        "FailedScaleUp" => (Autoscaler::ClusterAutoscaler, Answer::HeldBack),
        "NotTriggerScaleUp" => (Autoscaler::ClusterAutoscaler, no_scale_up(message)),
        "Nominated" if message.starts_with("Pod should schedule on") => {
            (Autoscaler::Karpenter, Answer::Coming)
        }
        // The scheduler uses this reason too.
        "FailedScheduling" => {
            (Autoscaler::Karpenter, no_node_pool(message.strip_prefix("Failed to schedule pod, ")?))
        }
        _ => return None,
    })
}

/// The message has a reason for each group of nodes. A group at its limit was not tried at all.
fn no_scale_up(message: &str) -> Answer {
    let reasons = message.split_once(':').map_or("", |(_, reasons)| reasons.trim());
    if reasons.is_empty() {
        return Answer::NoneSuits;
    }
    let words = Words::of(reasons);
    if words.has_any(&["in backoff after failed scale-up", "not ready for scale-up"]) {
        return Answer::HeldBack;
    }
    let limits = [
        "max node group size reached",
        "max cluster .. limit reached",
        "max total nodes in cluster reached",
        "exceeds cluster node count limit",
    ];
    // These reasons are about an empty new node, so none of them passes.
    let mut rejections = scheduler::obstacles(reasons).map(|it| it != Obstacle::Unclear);
    match words.has_any(&limits) {
        true if !rejections.any(|is_known| is_known) => Answer::HeldBack,
        false if rejections.all(|is_known| is_known) => Answer::NoneSuits,
        _ => Answer::Unclear,
    }
}

/// The message has a reason for each pool of nodes.
fn no_node_pool(reasons: &str) -> Answer {
    let answer = |reason| {
        let reason = Words::of(reason);
        if reason.has_any(&["exceed limits for", "limits have been exhausted"]) {
            Answer::HeldBack
        } else if reason.has_any(&[
            "incompatible requirements",
            "did not tolerate",
            "no instance type has enough resources",
            "no instance type met all requirements",
        ]) {
            Answer::NoneSuits
        } else {
            Answer::Unclear
        }
    };
    let agreed = |one, other| if one == other { one } else { Answer::Unclear };
    reasons.split("; ").map(answer).reduce(agreed).unwrap_or(Answer::Unclear)
}
