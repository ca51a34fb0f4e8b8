//! The rules, grouped by the part of a pod's life that they look at.

mod containers;
mod exits;
mod kubelet;
mod progress;
mod removal;
mod scheduling;
mod set_up;

pub(super) use self::progress::fallback;
use super::container::{Container, Exit};
use super::subject::Subject;
use super::{Finding, Retry};

type PodRule = fn(&Subject<'_>) -> Option<Finding>;
type ContainerRule = fn(&Suspect<'_>) -> Option<Finding>;

const POD_RULES: &[PodRule] = &[
    removal::stuck_terminating,
    removal::disrupted,
    removal::scaled_down,
    kubelet::rejected,
    kubelet::past_deadline,
    kubelet::stopped,
    removal::node_lost,
    removal::deleting,
    progress::completed,
    scheduling::scheduling_gated,
    scheduling::unschedulable,
    set_up::set_up_failed,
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
        findings.extend(examine(subject, container, container.exit(subject)));
    }
    findings
}

/// What is worth knowing but cannot be the diagnosis, since it may come to nothing.
pub(super) fn asides(subject: &Subject<'_>) -> Vec<Finding> {
    // Without a readiness probe, a container in a loop is ready for as long as each run lasts.
    let looping = subject.containers.iter().filter(|container| {
        container.status.restart_count >= exits::HOPELESS_RESTARTS && !subject.is_ending()
    });
    let loops = looping.filter_map(|container| {
        let exit = container.exit_before_readiness(subject)?;
        exit.run_time().filter(|time| *time <= subject.thresholds.stable_after)?;
        let finding =
            examine(subject, container, Some(exit)).into_iter().min_by_key(|f| f.cause)?;
        let summary = format!("{} It is ready again for now.", finding.summary);
        Some(Finding { summary, retry: Retry::Unknown, ..finding }.inferred())
    });
    removal::announced_disruption(subject).into_iter().chain(loops).collect()
}

fn examine<'a>(
    subject: &'a Subject<'a>,
    container: &'a Container<'a>,
    exit: Option<Exit<'a>>,
) -> Vec<Finding> {
    let exit = exit.filter(|exit| !exits::was_requested(subject, container, exit));
    let suspect = Suspect { subject, container, exit };
    let found = CONTAINER_RULES.iter().filter_map(|rule| rule(&suspect));
    found.map(|finding| finding.blaming(container)).collect()
}
