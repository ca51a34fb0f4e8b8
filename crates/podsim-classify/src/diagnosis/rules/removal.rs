//! Rules for a pod that the cluster has ended, is removing or has lost.

use k8s_openapi::api::core::v1::{Event, Node, PodCondition};
use podsim_kube::pod;

use crate::diagnosis::context::NodeLookup;
use crate::diagnosis::evidence::condition_path;
use crate::diagnosis::messages;
use crate::diagnosis::subject::Subject;
use crate::{Cause, Evidence, Fault, Finding, Retry, Source, text};

const DISRUPTION: (Fault, Retry) = (Fault::Disruption, Retry::Replace);
const ANOTHER_NODE: (Fault, Retry) = (Fault::Infrastructure, Retry::Replace);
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
    let is_held = !finalizers.is_empty() && !something_runs;
    let (verdict, why) = if is_held {
        ((Fault::Configuration, Retry::Change), "a finalizer has not been removed")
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
fn disruption_target<'a>(subject: &Subject<'a>) -> Option<&'a PodCondition> {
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
    (text(&condition.reason) != POD_GC).then(|| disruption(condition))
}

/// A disruption that no deletion has followed. It may never come, so it cannot be the diagnosis.
pub(in crate::diagnosis) fn announced_disruption(subject: &Subject<'_>) -> Option<Finding> {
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
        "DeletionByTaintManager" => {
            (Cause::TaintEvicted, DISRUPTION, "was evicted by a taint that it does not tolerate")
        }
        POD_GC => (Cause::NodeLost, ANOTHER_NODE, "has lost its node"),
        _ => (Cause::Disrupted, DISRUPTION, "was removed by the cluster"),
    };
    Finding::new(cause, verdict, format!("The pod {what}.")).citing(Evidence::condition(condition))
}

/// The kubelet ends a pod, or refuses it, by writing `status.reason`.
pub(super) fn ended_by_kubelet(subject: &Subject<'_>) -> Option<Finding> {
    let has_failed = pod::phase(subject.pod) == "Failed";
    let (cause, verdict, what) = match pod::reason(subject.pod) {
        "Preempting" => (Cause::Preempted, DISRUPTION, "had to make room for a critical pod"),
        "Terminated" | "NodeShutdown" => {
            (Cause::NodeShutdown, DISRUPTION, "was stopped because its node shut down")
        }
        "DeadlineExceeded" if subject.containers.iter().any(|c| c.has_run()) => {
            (Cause::DeadlineExceeded, (Fault::Workload, Retry::Change), "ran past its deadline")
        }
        "DeadlineExceeded" => (
            Cause::DeadlineExceeded,
            (Fault::Unknown, Retry::Unknown),
            "reached its deadline before any container had started",
        ),
        "SysctlForbidden" | "AppArmor" | "PodOSNotSupported" if has_failed => (
            Cause::AdmissionRejected,
            (Fault::Configuration, Retry::Change),
            "asks for something that its node does not allow",
        ),
        reason if has_failed && is_misfit(reason) => {
            (Cause::AdmissionRejected, ANOTHER_NODE, "did not fit its node, which refused it")
        }
        _ => return None,
    };
    Some(Finding::new(cause, verdict, format!("The pod {what}.")).citing(subject.cite_reason()))
}

pub(super) fn evicted_by_kubelet(subject: &Subject<'_>) -> Option<Finding> {
    match pod::reason(subject.pod) {
        "Evicted" => Some(eviction(pod::message(subject.pod)).citing(subject.cite_reason())),
        // A pod that exits 0 when it is evicted succeeds, and loses its reason.
        "" if pod::is_terminal(subject.pod) => {
            let event =
                subject.events.with_reason(["Evicted"]).find(|event| is_from_kubelet(event))?;
            Some(eviction(text(&event.message)).citing(Evidence::event(event)).inferred())
        }
        _ => None,
    }
}

fn eviction(message: &str) -> Finding {
    if messages::is_storage_limit(message) {
        let summary = "The pod was evicted for using more local storage than its limit.";
        Finding::new(Cause::StorageLimitExceeded, (Fault::Workload, Retry::Change), summary)
            .inferred()
    } else {
        Finding::new(
            Cause::NodePressure,
            ANOTHER_NODE,
            "The pod was evicted because its node ran short.",
        )
    }
}

/// Autoscalers write `Evicted` events too, for evictions of their own.
fn is_from_kubelet(event: &Event) -> bool {
    let source = event.source.as_ref().and_then(|source| source.component.as_deref());
    source == Some("kubelet") || text(&event.reporting_component) == "kubelet"
}

fn is_misfit(reason: &str) -> bool {
    reason.starts_with("OutOf")
        || matches!(
            reason,
            "UnexpectedAdmissionError" | "NodeAffinity" | "NodePorts" | "TopologyAffinityError"
        )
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
