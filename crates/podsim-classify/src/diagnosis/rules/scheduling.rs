//! Rules for a pod that has no node yet.

use std::time::Duration;

use k8s_openapi::api::core::v1::{Event, Node, Taint};
use podsim_kube::fit::{NodeAffinity, blocking_taint};

use crate::diagnosis::evidence::item_path;
use crate::diagnosis::messages::autoscalers::{self, Answer, Autoscaler};
use crate::diagnosis::messages::scheduler::{self, Obstacle};
use crate::diagnosis::subject::Subject;
use crate::diagnosis::verdict::{NOT_YET_MADE, PASSING, UNKNOWN, WRONG_SPEC};
use crate::{Cause, Evidence, Fault, Finding, Retry, Source, text};

/// By default both autoscalers give up on a node that has not joined by then.
const PROVISIONING_TIME: Duration = Duration::from_mins(15);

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
    let verdict = (Fault::None, Retry::Wait);
    (!evidence.is_empty())
        .then(|| Finding::new(Cause::SchedulingGated, verdict, summary).citing(evidence))
}

pub(super) fn unschedulable(subject: &Subject<'_>) -> Option<Finding> {
    let condition = subject
        .condition("PodScheduled", "False")
        .filter(|condition| text(&condition.reason) != "SchedulingGated")?;
    let message = text(&condition.message);
    let (obstacle, taint) = match scheduler::read(message) {
        Obstacle::UnnamedTaint => name_the_taint(subject, scheduler::nodes_tried(message)),
        obstacle => (obstacle, None),
    };
    let answer = autoscalers_answer(subject);
    let (verdict, summary) = match (obstacle, answer.map(|(answer, _)| answer)) {
        (Obstacle::MissingClaim, _) => (NOT_YET_MADE, "The pod needs a claim that does not exist."),
        (_, Some(Answer::Coming)) => (PASSING, "The pod waits for a node that is being added."),
        (_, Some(Answer::HeldBack)) => {
            (PASSING, "No node can take the pod, and the autoscaler cannot add one at present.")
        }
        (Obstacle::Capacity, _) => (PASSING, "No node can take the pod at present."),
        (Obstacle::MissingNeighbour, _) => (
            (Fault::Unknown, Retry::Wait),
            "The pod must run near another pod, and no node has one.",
        ),
        (_, Some(Answer::Unclear)) => {
            (UNKNOWN, "No node suits the pod, and the autoscaler has not added one.")
        }
        (Obstacle::Spec, _) | (Obstacle::UnnamedTaint, Some(Answer::NoneSuits)) => {
            (WRONG_SPEC, "The pod's spec rules out every node.")
        }
        (Obstacle::UnnamedTaint, None) => (
            UNKNOWN,
            "A taint keeps the pod off a node. That node may be down, or meant for other pods.",
        ),
        (Obstacle::Unclear, _) => (UNKNOWN, "The pod could not be scheduled."),
    };
    Some(
        Finding::new(Cause::Unschedulable, verdict, summary)
            .citing(Evidence::condition(condition))
            .citing(taint)
            .citing(answer.into_iter().flat_map(|(_, event)| Evidence::event(event)))
            .inferred_if(verdict != UNKNOWN || answer.is_some()),
    )
}

/// The most hopeful of each autoscaler's last words.
fn autoscalers_answer<'a>(subject: &Subject<'a>) -> Option<(Answer, &'a Event)> {
    let last_word = |wanted| {
        subject.events.all().find_map(|event| {
            let (_, answer) = autoscalers::read(event).filter(|(from, _)| *from == wanted)?;
            let has_lapsed = answer < Answer::Unclear && subject.is_stale(event, PROVISIONING_TIME);
            Some((if has_lapsed { Answer::Unclear } else { answer }, event))
        })
    };
    let words = [Autoscaler::ClusterAutoscaler, Autoscaler::Karpenter].map(last_word);
    words.into_iter().flatten().min_by_key(|(answer, _)| *answer)
}

/// Looks at the nodes, since the scheduler does not tell a sick one from a reserved one.
fn name_the_taint(subject: &Subject<'_>, tried: Option<usize>) -> (Obstacle, Option<Evidence>) {
    let Some(spec) = &subject.pod.spec else { return (Obstacle::UnnamedTaint, None) };
    let (affinity, tolerations) = (NodeAffinity::of(spec), spec.tolerations.as_deref());
    let blockers = |node: &Node| -> Vec<Taint> {
        let taints = node.spec.iter().flat_map(|spec| spec.taints.iter().flatten());
        let blocks = |taint: &&Taint| {
            blocking_taint(std::slice::from_ref(*taint), tolerations.unwrap_or_default()).is_some()
        };
        taints.filter(blocks).cloned().collect()
    };
    let wanted = subject.nodes.iter().filter(|node| affinity.allows((**node).into()));
    let suitable: Vec<_> = wanted
        .map(|node| (&node.metadata.name, blockers(node)))
        .filter(|(_, taints)| taints.iter().all(|taint| scheduler::is_passing_taint(&taint.key)))
        .collect();
    let sick = suitable.iter().filter_map(|(name, taints)| Some((*name, &taints.first()?.key)));
    if let Some((name, key)) = sick.min() {
        let path = item_path(".spec.taints", "key", key) + ".key";
        let taint = Evidence::pod(path, key.as_str()).found_in(Source::Node, name);
        return (Obstacle::Capacity, Some(taint));
    }
    // A dump may hold only some of the nodes, or be newer than the scheduler's last try.
    let is_complete = tried.is_some_and(|tried| subject.nodes.len() >= tried.max(1));
    (if is_complete && suitable.is_empty() { Obstacle::Spec } else { Obstacle::UnnamedTaint }, None)
}
