//! Why the scheduler found no node.

use super::Words;

/// What keeps a pod off some nodes. Of several, the least decides, since one node is enough.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::diagnosis) enum Obstacle {
    /// They are full, sick or cordoned, or their storage is not ready.
    Capacity,
    /// A claim does not exist.
    MissingClaim,
    /// The pod must be near another one, which is not there.
    MissingNeighbour,
    /// The reason is not known, or could be anybody's fault.
    Unclear,
    /// They have a taint that the message does not name.
    UnnamedTaint,
    /// The spec rules them out.
    Spec,
}

const REASONS: &[(Obstacle, &[&str])] = &[
    (
        Obstacle::Spec,
        &[
            "didn't match pod's node affinity*",
            "didn't match node selector",
            "didn't match scheduler-enforced node affinity",
            "didn't match the requested node name",
            "didn't satisfy _ nodeaffinity",
            "pod affinity terms conflict",
            "missing required label",
        ],
    ),
    (
        Obstacle::Capacity,
        &[
            "insufficient _",
            "too many pods",
            "no nodes available to schedule pods",
            "were unschedulable",
            "didn't have free ports",
            // These pass when other pods leave, as in a rolling update.
            "anti-affinity rules",
            "didn't match pod topology spread constraints",
            "readwriteoncepod access mode",
            "had no available disk",
            "exceed max volume count",
            "did not have enough free storage",
            "didn't find available persistent volumes",
            "has unbound immediate persistentvolumeclaims",
            "waiting for ephemeral volume controller",
            "cannot allocate all claims",
            "timed out trying to allocate devices",
            "running bind plugin",
            "running prebind plugin",
        ],
    ),
    (Obstacle::MissingClaim, &["persistentvolumeclaim _ not found"]),
    (Obstacle::MissingNeighbour, &["didn't match pod affinity rules"]),
];

/// The starts of the taints that mark a node as sick, not yet set up, or about to go.
const PASSING_TAINTS: &[&str] = &[
    "node.kubernetes.io/",
    "node.cloudprovider.kubernetes.io/",
    "node.cluster.x-k8s.io/uninitialized",
    "ToBeDeletedByClusterAutoscaler",
    "startup-taint.cluster-autoscaler.kubernetes.io/",
    "status-taint.cluster-autoscaler.kubernetes.io/",
    "ignore-taint.cluster-autoscaler.kubernetes.io/",
    "karpenter.sh/disrupt",
    "karpenter.sh/unregistered",
];

pub(in crate::diagnosis) fn is_passing_taint(key: &str) -> bool {
    PASSING_TAINTS.iter().any(|start| key.starts_with(start)) || key.ends_with("/agent-not-ready")
}

/// The obstacle that decides.
pub(in crate::diagnosis) fn read(message: &str) -> Obstacle {
    let reasons = message.split_once("nodes are available: ").map_or(message, |(_, rest)| rest);
    // The sentences after the first are about preemption.
    let reasons = reasons.split_once(". ").map_or(reasons, |(first, _)| first);
    obstacles(reasons).min().unwrap_or(Obstacle::Unclear)
}

/// One for each reason in a list.
pub(super) fn obstacles(reasons: &str) -> impl Iterator<Item = Obstacle> {
    // Older schedulers have a comma within the reason for a taint.
    reasons.split(", ").filter(|reason| !reason.starts_with("that the pod didn't")).map(obstacle)
}

fn obstacle(reason: &str) -> Obstacle {
    if let Some((_, taint)) = reason.split_once(" taint {") {
        let key = taint.split_once(':').map_or(taint, |(key, _)| key);
        return if is_passing_taint(key) { Obstacle::Capacity } else { Obstacle::Spec };
    }
    let reason = Words::of(reason);
    if reason.has_any(&["had untolerated taint*", "had taints that the pod didn't tolerate"]) {
        return Obstacle::UnnamedTaint;
    }
    let known = REASONS.iter().find(|(_, phrases)| reason.has_any(phrases));
    known.map_or(Obstacle::Unclear, |(obstacle, _)| *obstacle)
}

/// How many nodes the scheduler tried.
pub(in crate::diagnosis) fn nodes_tried(message: &str) -> Option<usize> {
    message.strip_prefix("0/")?.split_once(' ')?.0.parse().ok()
}
