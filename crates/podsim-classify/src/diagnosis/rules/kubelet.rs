//! Rules for a pod that its kubelet has refused or stopped.

use k8s_openapi::api::core::v1::Event;
use podsim_kube::pod;

use super::removal::disruption_target;
use crate::diagnosis::messages::Words;
use crate::diagnosis::subject::Subject;
use crate::diagnosis::verdict::{ANOTHER_NODE, DISRUPTION, UNKNOWN, WRONG_SPEC};
use crate::{Cause, Evidence, Fault, Finding, Retry, Role, text};

/// The reason of the `DisruptionTarget` that a kubelet sets. Only its message says why.
pub(super) const TERMINATION: &str = "TerminationByKubelet";

pub(super) fn rejected(subject: &Subject<'_>) -> Option<Finding> {
    if pod::phase(subject.pod) != "Failed" {
        return None;
    }
    let message = Words::of(pod::message(subject.pod));
    let misfit = (ANOTHER_NODE, "did not fit its node, which refused it");
    let reason = pod::reason(subject.pod);
    let (verdict, what) = match reason {
        "SysctlForbidden"
        | "AppArmor"
        | "PodOSNotSupported"
        | "PodOSSelectorNodeLabelDoesNotMatch"
        | "SupplementalGroupsPolicyNotSupported"
        | "PodLevelResourcesNotSupported"
        | "InitContainerRestartPolicyForbidden" => {
            (WRONG_SPEC, "asks for something that its node does not allow")
        }
        "NodeAffinity"
        | "NodeName"
        | "NodePorts"
        | "TaintToleration"
        | "TopologyAffinityError"
        | "VolumeAttachmentLimitExceeded" => misfit,
        _ if reason.starts_with("OutOf") => misfit,
        "UnexpectedAdmissionError" | "InvalidNodeInfo" => {
            (ANOTHER_NODE, "was refused because of an error on its node")
        }
        "SMTAlignmentError" if message.has("not enough free physical cpus") => misfit,
        "SMTAlignmentError" if message.has("not multiple cpus per core") => {
            (WRONG_SPEC, "asks for a number of CPUs that does not fill whole cores")
        }
        // These have causes of their own.
        "Evicted" | "NodeShutdown" => return None,
        _ if reason == "SMTAlignmentError" || message.has("pod was rejected") => {
            (UNKNOWN, "was refused by its node")
        }
        _ => return None,
    };
    Some(
        Finding::new(Cause::AdmissionRejected, verdict, format!("The pod {what}."))
            .citing(subject.cite_reason())
            .inferred_if(reason == "SMTAlignmentError" || verdict == UNKNOWN),
    )
}

pub(super) fn past_deadline(subject: &Subject<'_>) -> Option<Finding> {
    if pod::reason(subject.pod) != "DeadlineExceeded" {
        return None;
    }
    // An init container that is done, or a sidecar, may only have waited for a pull.
    let was_working = subject.containers.iter().any(|container| match container.role {
        Role::Init => container.has_run() && !container.has_succeeded(),
        Role::Sidecar => false,
        Role::App => container.has_run(),
    });
    let (verdict, summary) = if was_working {
        ((Fault::Workload, Retry::Change), "The pod ran past its deadline.")
    } else {
        (UNKNOWN, "The pod reached its deadline before its work had started.")
    };
    Some(Finding::new(Cause::DeadlineExceeded, verdict, summary).citing(subject.cite_reason()))
}

/// A pod that exits 0 when it is stopped succeeds and loses its `status.reason`. Then the condition
/// tells what happened, or else an event.
pub(super) fn stopped(subject: &Subject<'_>) -> Option<Finding> {
    let condition = disruption_target(subject).filter(|_| subject.is_ending());
    let by_condition = || {
        let condition = condition.filter(|condition| text(&condition.reason) == TERMINATION)?;
        let finding = read(text(&condition.message)).unwrap_or_else(|| {
            Finding::new(Cause::Disrupted, DISRUPTION, "The pod was stopped by its kubelet.")
        });
        Some(finding.citing(Evidence::condition(condition)))
    };
    let finding = match pod::reason(subject.pod) {
        "Preempting" => preempted(),
        "Terminated" | "NodeShutdown" | "Shutdown" => shut_down(),
        "Evicted" => read(pod::message(subject.pod)).unwrap_or_else(evicted_somehow),
        "" if pod::is_terminal(subject.pod) => {
            let untraced = || stopped_without_a_trace(subject).filter(|_| condition.is_none());
            return by_condition().or_else(|| by_event(subject)).or_else(untraced);
        }
        _ => return by_condition(),
    };
    Some(finding.citing(subject.cite_reason()))
}

fn by_event(subject: &Subject<'_>) -> Option<Finding> {
    let event =
        subject.events.with_reason(["Evicted", "Preempting"]).find(|e| is_from_kubelet(e))?;
    let finding = read(text(&event.message)).unwrap_or_else(evicted_somehow);
    Some(finding.citing(Evidence::event(event)).inferred())
}

/// Autoscalers write `Evicted` events too, for evictions of their own.
fn is_from_kubelet(event: &Event) -> bool {
    let source = event.source.as_ref().and_then(|source| source.component.as_deref());
    source == Some("kubelet") || text(&event.reporting_component) == "kubelet"
}

/// A pod that is always restarted cannot complete by itself.
fn stopped_without_a_trace(subject: &Subject<'_>) -> Option<Finding> {
    let is_a_server = pod::restart_policy(subject.pod) == "Always"
        && subject.containers.iter().any(|c| c.role == Role::App && c.restarts_after(0));
    let has_succeeded = pod::phase(subject.pod) == "Succeeded";
    (is_a_server && has_succeeded && !pod::is_terminating(subject.pod)).then(|| {
        let summary = "The pod is meant to keep running, so its kubelet must have stopped it.";
        Finding::new(Cause::Disrupted, UNKNOWN, summary)
            .citing(subject.cite_phase())
            .citing([Evidence::pod(".spec.restartPolicy", "Always")])
            .inferred()
    })
}

fn read(message: &str) -> Option<Finding> {
    let message = Words::of(message);
    let own_storage =
        ["ephemeral storage limit", "ephemeral local storage usage", "usage of emptydir volume"];
    let finding = if message.has_any(&own_storage) {
        let summary = "The pod was evicted for using more local storage than its limit.";
        Finding::new(Cause::StorageLimitExceeded, (Fault::Workload, Retry::Change), summary)
    } else if message.has_any(&["node was low on resource", "node had condition"]) {
        let summary = "The pod was evicted because its node ran short.";
        Finding::new(Cause::NodePressure, ANOTHER_NODE, summary)
    } else if message.has("imminent node shutdown") {
        shut_down()
    } else if message.has("preempted .. critical pod") {
        preempted()
    } else {
        return None;
    };
    Some(finding.inferred())
}

fn shut_down() -> Finding {
    Finding::new(Cause::NodeShutdown, DISRUPTION, "The pod was stopped because its node shut down.")
}

fn preempted() -> Finding {
    Finding::new(Cause::Preempted, DISRUPTION, "The pod had to make room for a critical pod.")
}

fn evicted_somehow() -> Finding {
    Finding::new(Cause::Disrupted, UNKNOWN, "The pod was evicted by its kubelet.")
}
