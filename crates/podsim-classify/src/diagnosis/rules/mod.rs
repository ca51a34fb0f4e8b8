//! The rules, grouped by the part of a pod's life that they look at.

mod containers;
mod exits;
mod progress;
mod removal;

pub(super) use self::progress::fallback;
pub(super) use self::removal::announced_disruption;
use super::Finding;
use super::container::{Container, Exit};
use super::subject::Subject;

type PodRule = fn(&Subject<'_>) -> Option<Finding>;
type ContainerRule = fn(&Suspect<'_>) -> Option<Finding>;

const POD_RULES: &[PodRule] = &[
    removal::stuck_terminating,
    removal::disrupted,
    removal::ended_by_kubelet,
    removal::evicted_by_kubelet,
    removal::node_lost,
    removal::deleting,
    progress::completed,
    progress::scheduling_gated,
    progress::unschedulable,
    progress::volume_failed,
    progress::sandbox_failed,
    progress::ready,
    progress::readiness_gate_pending,
    progress::not_ready,
    progress::start_stalled,
];

const CONTAINER_RULES: &[ContainerRule] = &[
    containers::image_invalid,
    containers::image_pull_failed,
    containers::config_invalid,
    containers::start_failed,
    containers::hook_failed,
    exits::out_of_memory,
    exits::probe_failed,
    exits::container_lost,
    exits::crashed,
    exits::exits_immediately,
];

/// One container under examination.
struct Suspect<'a> {
    subject: &'a Subject<'a>,
    container: &'a Container<'a>,
    /// Its exit, unless it was told to stop.
    exit: Option<Exit<'a>>,
}

/// What every rule finds, in no order but that of the containers.
pub(super) fn findings(subject: &Subject<'_>) -> Vec<Finding> {
    let mut findings: Vec<_> = POD_RULES.iter().filter_map(|rule| rule(subject)).collect();
    for container in &subject.containers {
        let exit = container.exit(subject).filter(|e| !exits::was_requested(subject, container, e));
        let suspect = Suspect { subject, container, exit };
        let found = CONTAINER_RULES.iter().filter_map(|rule| rule(&suspect));
        findings.extend(found.map(|finding| finding.blaming(container)));
    }
    findings
}
