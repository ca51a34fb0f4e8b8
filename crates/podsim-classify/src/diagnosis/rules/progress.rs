//! Rules for a pod on its way to readiness, or to success.

use podsim_kube::pod;

use crate::diagnosis::container::Container;
use crate::diagnosis::events::{Occurrences, concerns};
use crate::diagnosis::evidence::{condition_path, item_path};
use crate::diagnosis::subject::Subject;
use crate::diagnosis::verdict::{UNKNOWN, Verdict};
use crate::{Cause, Evidence, Fault, Finding, Retry, Role};

const FINE: Verdict = (Fault::None, Retry::None);
const PATIENCE: Verdict = (Fault::None, Retry::Wait);

pub(super) fn completed(subject: &Subject<'_>) -> Option<Finding> {
    (pod::phase(subject.pod) == "Succeeded").then(|| {
        Finding::new(Cause::Completed, FINE, "The pod has completed.").citing(subject.cite_phase())
    })
}

pub(super) fn ready(subject: &Subject<'_>) -> Option<Finding> {
    let condition = subject.condition("Ready", "True")?;
    (pod::phase(subject.pod) == "Running").then(|| {
        Finding::new(Cause::Ready, FINE, "The pod is ready.").citing(Evidence::condition(condition))
    })
}

pub(super) fn readiness_gate_pending(subject: &Subject<'_>) -> Option<Finding> {
    subject.condition("ContainersReady", "True").filter(|_| !pod::is_terminal(subject.pod))?;
    let gates = subject.pod.spec.as_ref()?.readiness_gates.iter().flatten();
    let gate = gates
        .map(|gate| gate.condition_type.as_str())
        .find(|gate| subject.condition(gate, "True").is_none())?;
    let path = item_path(".spec.readinessGates", "conditionType", gate);
    let summary = format!("The containers are ready, but the readiness gate {gate} is not.");
    Some(
        Finding::new(Cause::ReadinessGatePending, PATIENCE, summary)
            .citing([Evidence::pod(format!("{path}.conditionType"), gate)])
            .citing(subject.condition(gate, "False").into_iter().flat_map(Evidence::condition)),
    )
}

pub(super) fn not_ready(subject: &Subject<'_>) -> Option<Finding> {
    let slack = subject.thresholds.not_ready_slack;
    let since = subject.condition("Ready", "False")?.last_transition_time.as_ref()?;
    if pod::phase(subject.pod) != "Running"
        || !subject.is_older(since, slack)
        || readiness_gate_pending(subject).is_some()
    {
        return None;
    }
    let finding = |fault, why: &str| {
        let summary = format!("The pod has not been ready for {}{why}.", subject.age(since));
        Finding::new(Cause::NotReady, (fault, Retry::Wait), summary)
            .citing([Evidence::time(condition_path("Ready") + ".lastTransitionTime", since)])
            .inferred()
    };
    let mut unready =
        subject.containers.iter().filter(|c| c.role != Role::Init && !c.status.ready).peekable();
    if subject.containers.is_empty() {
        return Some(finding(Fault::Unknown, ""));
    }
    if unready.peek().is_none() {
        return Some(finding(
            Fault::Infrastructure,
            ", though its containers are: suspect its node",
        ));
    }
    // `Ready` is also false during a slow pull, and once one of a job's containers is done.
    let has_just_started = |container: &Container<'_>| {
        container.status.restart_count == 0
            && container.started_at().is_some_and(|start| !subject.is_older(start, slack))
    };
    let culprit = unready.find(|c| !c.has_succeeded() && !has_just_started(c))?;
    let complaint = subject.events.with_reason(["Unhealthy"]).find(|event| {
        concerns(event, &culprit.status.name)
            && Occurrences::of(event).is_some_and(|seen| seen.last >= since.0.as_second())
    });
    // A program that has not been started cannot be blamed.
    let fault =
        if pod::waiting(culprit.status).is_some() { Fault::Unknown } else { Fault::Workload };
    let finding = finding(fault, &format!(", because {} is not", culprit.status.name))
        .citing([Evidence::pod(culprit.status_path("ready"), false)])
        .citing(complaint.into_iter().flat_map(Evidence::event));
    Some(finding.blaming(culprit))
}

pub(super) fn start_stalled(subject: &Subject<'_>) -> Option<Finding> {
    let created = subject.pod.metadata.creation_timestamp.as_ref()?;
    let is_stalled = pod::phase(subject.pod) == "Pending"
        && subject.is_older(created, subject.thresholds.start_slack);
    is_stalled.then(|| {
        let summary = format!("The pod has been pending for {}.", subject.age(created));
        Finding::new(Cause::StartStalled, UNKNOWN, summary)
            .citing(subject.cite_phase())
            .citing([Evidence::time(".metadata.creationTimestamp", created)])
            .inferred()
    })
}

/// What is left to say when no rule has found anything.
pub(in crate::diagnosis) fn fallback(subject: &Subject<'_>) -> Finding {
    let summary = match pod::phase(subject.pod) {
        "Failed" => {
            return Finding::new(Cause::Failed, UNKNOWN, "The pod failed for no known cause.")
                .citing(subject.cite_phase())
                .citing(subject.cite_reason());
        }
        "" => "The pod has no status yet.",
        _ if !subject.decisive_exits().is_empty() => "The pod is finishing.",
        "Running" => "The pod is running, but is not ready.",
        _ if pod::node_name(subject.pod).is_none() => "The pod waits to be scheduled.",
        _ => "The pod is starting.",
    };
    Finding::new(Cause::Starting, PATIENCE, summary).citing(subject.cite_phase())
}
