//! Rules for a pod on its way from the scheduler to readiness, or to success.

use k8s_openapi::api::core::v1::Event;
use podsim_kube::pod;

use crate::diagnosis::container::Container;
use crate::diagnosis::events::{Occurrences, concerns};
use crate::diagnosis::evidence::{condition_path, item_path};
use crate::diagnosis::messages;
use crate::diagnosis::subject::Subject;
use crate::{Cause, Evidence, Fault, Finding, Retry, Role, text};

const FINE: (Fault, Retry) = (Fault::None, Retry::None);
const PATIENCE: (Fault, Retry) = (Fault::None, Retry::Wait);
const UNKNOWN: (Fault, Retry) = (Fault::Unknown, Retry::Unknown);

pub(super) fn completed(subject: &Subject<'_>) -> Option<Finding> {
    (pod::phase(subject.pod) == "Succeeded").then(|| {
        Finding::new(Cause::Completed, FINE, "The pod has completed.").citing(subject.cite_phase())
    })
}

pub(super) fn scheduling_gated(subject: &Subject<'_>) -> Option<Finding> {
    let gates = subject.pod.spec.iter().flat_map(|spec| spec.scheduling_gates.iter().flatten());
    let mut evidence: Vec<_> = gates
        .map(|gate| {
            let path = item_path(".spec.schedulingGates", "name", &gate.name);
            Evidence::pod(format!("{path}.name"), gate.name.as_str())
        })
        .collect();
    let condition = subject.condition("PodScheduled", "False");
    if let Some(condition) = condition.filter(|c| text(&c.reason) == "SchedulingGated") {
        evidence.extend(Evidence::condition(condition));
    }
    let summary = "The pod waits for its scheduling gates to be removed.";
    (!evidence.is_empty())
        .then(|| Finding::new(Cause::SchedulingGated, PATIENCE, summary).citing(evidence))
}

pub(super) fn unschedulable(subject: &Subject<'_>) -> Option<Finding> {
    let condition = subject
        .condition("PodScheduled", "False")
        .filter(|condition| text(&condition.reason) != "SchedulingGated")?;
    let is_the_spec = messages::blames_only_the_spec(text(&condition.message));
    let (verdict, summary) = if is_the_spec {
        ((Fault::Configuration, Retry::Change), "The pod's spec rules out every node.")
    } else {
        ((Fault::Infrastructure, Retry::Wait), "No node can take the pod at present.")
    };
    Some(
        Finding::new(Cause::Unschedulable, verdict, summary)
            .citing(Evidence::condition(condition))
            .inferred_if(is_the_spec),
    )
}

pub(super) fn volume_failed(subject: &Subject<'_>) -> Option<Finding> {
    let event = set_up_failure(subject, ["FailedMount", "FailedAttachVolume"])?;
    let (fault, summary) = if messages::is_missing_config(text(&event.message)) {
        (
            Fault::Configuration,
            "A volume refers to a ConfigMap, a Secret or a key that does not exist.",
        )
    } else {
        (Fault::Infrastructure, "A volume could not be attached or mounted.")
    };
    let finding = Finding::new(Cause::VolumeFailed, (fault, Retry::Wait), summary);
    Some(finding.citing(Evidence::event(event)).inferred())
}

pub(super) fn sandbox_failed(subject: &Subject<'_>) -> Option<Finding> {
    let event = set_up_failure(subject, ["FailedCreatePodSandBox"])?;
    let summary = "The node could not set up the pod's sandbox or its network.";
    let finding = Finding::new(Cause::SandboxFailed, (Fault::Infrastructure, Retry::Wait), summary);
    Some(finding.citing(Evidence::event(event)).inferred())
}

/// The latest event with one of these reasons, if the pod has come no further since.
fn set_up_failure<'a, const N: usize>(
    subject: &Subject<'a>,
    reasons: [&str; N],
) -> Option<&'a Event> {
    let is_creating =
        |c: &Container<'_>| matches!(c.waiting_reason(), "ContainerCreating" | "PodInitializing");
    if pod::phase(subject.pod) != "Pending"
        || !subject.containers.iter().all(is_creating)
        || subject.condition("PodReadyToStartContainers", "True").is_some()
    {
        return None;
    }
    let last = |event| Occurrences::of(event).map(|seen| seen.last);
    let failure = subject.events.with_reason(reasons).next()?;
    // A slow pull also shows as `ContainerCreating`, long after a mount has come right.
    let later_steps = ["FailedCreatePodSandBox", "Pulling", "Pulled", "Created"];
    let has_moved_on = subject.events.with_reason(later_steps).any(|e| last(e) > last(failure));
    (!has_moved_on).then_some(failure)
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
    let finding = finding(Fault::Workload, &format!(", because {} is not", culprit.status.name))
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
