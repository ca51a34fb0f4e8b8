//! Rules for a pod that the cluster has ended, is removing or has lost.

use k8s_openapi::api::core::v1::{Node, PodCondition};
use podsim_kube::pod;

use super::kubelet;
use crate::diagnosis::context::NodeLookup;
use crate::diagnosis::evidence::condition_path;
use crate::diagnosis::messages::Words;
use crate::diagnosis::subject::Subject;
use crate::diagnosis::verdict::{ANOTHER_NODE, DISRUPTION, WRONG_SPEC};
use crate::{Cause, Evidence, Fault, Finding, Retry, Source, text};

const DELETION_TIMESTAMP: &str = ".metadata.deletionTimestamp";
const POD_GC: &str = "DeletionByPodGC";

pub(super) fn stuck_terminating(subject: &Subject<'_>) -> Option<Finding> {
    let due = subject.pod.metadata.deletion_timestamp.as_ref()?;
    if !subject.is_older(due, subject.thresholds.terminating_slack) {
        return None;
    }
    let finalizers = subject.pod.metadata.finalizers.as_deref().unwrap_or_default();
    // A pod that was collected with its node is final, yet still lists its containers as running.
    let something_runs = !pod::is_terminal(subject.pod)
        && subject.containers.iter().any(|container| pod::running(container.status).is_some());
    // Until the kubelet ends the grace period, the pod would stay without the finalizers too.
    let awaits_kubelet = !pod::is_terminal(subject.pod)
        && pod::node_name(subject.pod).is_some()
        && subject.pod.metadata.deletion_grace_period_seconds.is_some_and(|seconds| seconds > 0);
    let is_held = !finalizers.is_empty() && !something_runs && !awaits_kubelet;
    let (verdict, why) = if is_held {
        (WRONG_SPEC, "a finalizer has not been removed")
    } else {
        (ANOTHER_NODE, "its node has not confirmed that it stopped")
    };
    let summary = format!("The pod should have been gone {} ago, but {why}.", subject.age(due));
    Some(
        Finding::new(Cause::StuckTerminating, verdict, summary)
            .citing([Evidence::time(DELETION_TIMESTAMP, due)])
            .citing(is_held.then(|| Evidence::pod(".metadata.finalizers", finalizers)))
            .inferred(),
    )
}

pub(super) fn deleting(subject: &Subject<'_>) -> Option<Finding> {
    let due = subject.pod.metadata.deletion_timestamp.as_ref()?;
    let finding =
        Finding::new(Cause::Deleting, (Fault::None, Retry::None), "The pod is being deleted.");
    Some(finding.citing([Evidence::time(DELETION_TIMESTAMP, due)]))
}

/// The `DisruptionTarget` condition, unless the pod's work had ended before it was set.
pub(super) fn disruption_target<'a>(subject: &Subject<'a>) -> Option<&'a PodCondition> {
    let condition = subject.condition("DisruptionTarget", "True")?;
    let exits = subject.decisive_exits();
    let came_too_late = !exits.is_empty()
        && exits.iter().all(|container| {
            let times = container.finished_at().zip(condition.last_transition_time.as_ref());
            times.is_some_and(|(finished, set)| finished < set)
        });
    (!came_too_late).then_some(condition)
}

pub(super) fn disrupted(subject: &Subject<'_>) -> Option<Finding> {
    let condition = disruption_target(subject).filter(|_| subject.is_ending())?;
    let has_own_rule = matches!(text(&condition.reason), POD_GC | kubelet::TERMINATION);
    (!has_own_rule).then(|| disruption(condition))
}

/// A disruption that no deletion has followed. It may never come, so it cannot be the diagnosis.
pub(super) fn announced_disruption(subject: &Subject<'_>) -> Option<Finding> {
    let condition = disruption_target(subject).filter(|_| !subject.is_ending())?;
    let summary = "The pod is marked for removal, but has not been deleted.".to_owned();
    Some(Finding { summary, ..disruption(condition) })
}

fn disruption(condition: &PodCondition) -> Finding {
    let (cause, verdict, what) = match text(&condition.reason) {
        "PreemptionByScheduler" | "PreemptionByKubeScheduler" => {
            (Cause::Preempted, DISRUPTION, "had to make room for one of higher priority")
        }
        "EvictionByEvictionAPI" => {
            (Cause::EvictedByApi, DISRUPTION, "was evicted on request, as by a drain")
        }
        "DeletionByTaintManager" | "DeletionByDeviceTaintManager" => {
            (Cause::TaintEvicted, DISRUPTION, "was evicted by a taint that it does not tolerate")
        }
        POD_GC => (Cause::NodeLost, ANOTHER_NODE, "has lost its node"),
        _ => (Cause::Disrupted, DISRUPTION, "was removed by the cluster"),
    };
    Finding::new(cause, verdict, format!("The pod {what}.")).citing(Evidence::condition(condition))
}

/// An autoscaler that deletes a pod outright sets no condition, and leaves only an event.
pub(super) fn scaled_down(subject: &Subject<'_>) -> Option<Finding> {
    let is_unexplained = pod::is_terminating(subject.pod)
        && subject.condition("DisruptionTarget", "True").is_none()
        && subject.decisive_exits().is_empty();
    let event = subject.events.with_reason(["ScaleDown", "ScaleDownFailed", "Disrupted"]).next()?;
    let removals = ["deleting pod for node scale down", "deleting the pod to accommodate"];
    (is_unexplained && Words::of(text(&event.message)).has_any(&removals)).then(|| {
        let summary = "The pod was deleted by an autoscaler that is removing its node.";
        Finding::new(Cause::Disrupted, DISRUPTION, summary)
            .citing(Evidence::event(event))
            .inferred()
    })
}

pub(super) fn node_lost(subject: &Subject<'_>) -> Option<Finding> {
    let name = pod::node_name(subject.pod).unwrap_or_default();
    let collected = disruption_target(subject)
        .filter(|condition| subject.is_ending() && text(&condition.reason) == POD_GC);
    let mut evidence: Vec<_> = collected.into_iter().flat_map(Evidence::condition).collect();
    if pod::reason(subject.pod) == "NodeLost" {
        evidence.extend(subject.cite_reason());
    }
    if pod::phase(subject.pod) == "Unknown" {
        evidence.extend(subject.cite_phase());
    }
    evidence
        .extend(subject.condition("Ready", "Unknown").into_iter().flat_map(Evidence::condition));
    match subject.node {
        _ if pod::is_terminal(subject.pod) => {}
        NodeLookup::Gone => evidence.push(Evidence::pod(".spec.nodeName", name)),
        NodeLookup::Found(node) => evidence.extend(cite_unreadiness(node)),
        NodeLookup::NotMade => {}
    }
    if evidence.is_empty() {
        return None;
    }

    let is_gone = matches!(subject.node, NodeLookup::Gone);
    let retry = if is_gone || subject.is_ending() { Retry::Replace } else { Retry::Wait };
    let what = match (is_gone, collected) {
        (true, _) => "no longer exists",
        (false, Some(_)) => "is gone or out of service",
        (false, None) => "is not ready, so the pod's status may be out of date",
    };
    let summary = match name {
        "" => format!("The pod's node {what}."),
        name => format!("Node {name} {what}."),
    };
    Some(Finding::new(Cause::NodeLost, (Fault::Infrastructure, retry), summary).citing(evidence))
}

/// Nothing if the node is ready, or has not said.
fn cite_unreadiness(node: &Node) -> Vec<Evidence> {
    let conditions = node.status.iter().flat_map(|status| status.conditions.iter().flatten());
    let unready = conditions
        .filter(|condition| condition.type_ == "Ready")
        .max_by_key(|c| (&c.last_transition_time, &c.status, &c.reason, &c.message))
        .filter(|condition| condition.status != "True");
    let Some(condition) = unready else { return Vec::new() };
    let path = condition_path("Ready");
    [Evidence::pod(format!("{path}.status"), condition.status.as_str())]
        .into_iter()
        .chain(Evidence::explanation(&path, &condition.reason, &condition.message))
        .map(|field| field.found_in(Source::Node, &node.metadata.name))
        .collect()
}
