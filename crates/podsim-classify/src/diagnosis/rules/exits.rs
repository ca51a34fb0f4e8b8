//! Rules for a container that has exited.

use std::time::Duration;

use k8s_openapi::api::core::v1::Probe;

use super::Suspect;
use crate::diagnosis::container::{Container, Exit};
use crate::diagnosis::events::Occurrences;
use crate::diagnosis::memory::Limit;
use crate::diagnosis::subject::Subject;
use crate::diagnosis::verdict::{ANOTHER_NODE, PASSING, UNKNOWN, WRONG_SPEC};
use crate::{Cause, Evidence, Fault, Finding, Retry, Role};

const SIGKILL: i32 = 128 + 9;
const SIGTERM: i32 = 128 + 15;
const BACK_OFF: &str = "CrashLoopBackOff";

/// From this many restarts on, a crash is not expected to clear by itself.
pub(super) const HOPELESS_RESTARTS: i32 = 3;

/// Whether the kubelet stopped the container in the ordinary course of things, so that its exit
/// code says nothing about it.
pub(super) fn was_requested(
    subject: &Subject<'_>,
    container: &Container<'_>,
    exit: &Exit<'_>,
) -> bool {
    if follows_deletion(subject, exit) {
        return true;
    }
    if exit.reason() == "OOMKilled" {
        return false;
    }
    exit.event(subject, "Killing", "definition changed").is_some()
        || container.role == Role::Sidecar && follows_the_work(subject, exit)
}

fn follows_deletion(subject: &Subject<'_>, exit: &Exit<'_>) -> bool {
    let meta = &subject.pod.metadata;
    let Some(due) = &meta.deletion_timestamp else { return false };
    let Some(finished) = &exit.state.finished_at else { return true };
    let grace = meta.deletion_grace_period_seconds.unwrap_or(0);
    if finished.0.as_second() >= due.0.as_second().saturating_sub(grace) {
        return true;
    }
    // The kubelet's last write sets the grace period to 0, and the time of the request is lost.
    let was_signalled =
        matches!(exit.state.exit_code, SIGKILL | SIGTERM) && exit.reason() != "OOMKilled";
    grace == 0 && (was_signalled || exit.event(subject, "Killing", "Stopping").is_some())
}

fn follows_the_work(subject: &Subject<'_>, exit: &Exit<'_>) -> bool {
    let work = subject.decisive_exits();
    let finished = exit.state.finished_at.as_ref();
    !work.is_empty()
        && (finished.is_none() || work.iter().all(|container| container.finished_at() <= finished))
}

pub(super) fn out_of_memory(suspect: &Suspect<'_>) -> Option<Finding> {
    let Suspect { subject, container, exit } = *suspect;
    let exit = exit.filter(|exit| exit.reason() == "OOMKilled")?;
    let limit = Limit::of(container, subject.pod);
    let (verdict, why) = match &limit {
        Some(limit) => {
            ((Fault::Workload, Retry::Change), format!("its limit is {}", limit.amount.0))
        }
        None => (ANOTHER_NODE, "it has no limit, so the node did".into()),
    };
    Some(
        Finding::new(Cause::OutOfMemory, verdict, format!("{container} ran out of memory; {why}."))
            .citing(exit.cite())
            .citing(limit.map(|limit| limit.cite()))
            .citing(container.cite_restarts()),
    )
}

pub(super) fn probe_failed(&Suspect { subject, container, exit }: &Suspect<'_>) -> Option<Finding> {
    let (probe, kill) = ["liveness probe", "startup probe"]
        .into_iter()
        .find_map(|probe| Some((probe, exit?.recurring_event(subject, "Killing", probe)?)))?;
    let complaint = if probe == "liveness probe" { "Liveness probe" } else { "Startup probe" };
    let answer = exit?.recurring_event(subject, "Unhealthy", complaint);
    let summary = format!("{container} was killed because it failed its {probe}.");
    Some(
        Finding::new(Cause::ProbeFailed, (Fault::Workload, Retry::Unknown), summary)
            .citing([kill].into_iter().chain(answer).flat_map(Evidence::event))
            .citing(container.cite_restarts())
            .inferred(),
    )
}

pub(super) fn container_lost(suspect: &Suspect<'_>) -> Option<Finding> {
    let Suspect { subject, container, exit } = *suspect;
    let exit = exit?;
    let verdict =
        if container.restarts_after(exit.state.exit_code) { PASSING } else { ANOTHER_NODE };
    if matches!(exit.reason(), "ContainerStatusUnknown" | "Unknown") {
        let summary = format!("{container} vanished, and the kubelet does not know how it ended.");
        return Some(Finding::new(Cause::ContainerLost, verdict, summary).citing(exit.cite()));
    }
    let start = exit.state.started_at.as_ref()?.0.as_second();
    let end = exit.state.finished_at.as_ref()?.0.as_second();
    let event = subject.events.with_reason(["SandboxChanged"]).find(|event| {
        Occurrences::of(event).is_some_and(|seen| (start + 1..=end).contains(&seen.last))
    })?;
    let summary = format!("{container} was stopped because the pod's sandbox died.");
    let finding = Finding::new(Cause::ContainerLost, verdict, summary);
    Some(finding.citing(exit.cite()).citing(Evidence::event(event)).inferred())
}

pub(super) fn crashed(&Suspect { subject, container, exit }: &Suspect<'_>) -> Option<Finding> {
    let cause = match container.role {
        Role::Init => Cause::InitFailed,
        Role::Sidecar => Cause::SidecarFailed,
        Role::App => Cause::Crashed,
    };
    let retry = match container.status.restart_count {
        HOPELESS_RESTARTS.. => Retry::Change,
        _ if !subject.is_ending() && container.restarts_after(1) => Retry::Wait,
        _ => Retry::Unknown,
    };
    let Some(exit) = exit else {
        // The back-off outlives the record of the exit when the runtime removes the dead container.
        let is_looping =
            container.waiting_reason() == BACK_OFF && container.exit(subject).is_none();
        return is_looping.then(|| {
            Finding::new(cause, (Fault::Workload, retry), format!("{container} keeps exiting."))
                .citing(container.cite_waiting())
                .citing(container.cite_restarts())
                .inferred()
        });
    };
    let code = exit.state.exit_code;
    let (verdict, meaning) = match code {
        0 => return None,
        126 => (WRONG_SPEC, " (a command could not be run)"),
        127 => (WRONG_SPEC, " (a command was not found)"),
        134 => ((Fault::Workload, retry), " (SIGABRT)"),
        SIGKILL => ((Fault::Workload, retry), " (SIGKILL)"),
        139 => ((Fault::Workload, retry), " (SIGSEGV)"),
        SIGTERM => ((Fault::Workload, retry), " (SIGTERM)"),
        _ => ((Fault::Workload, retry), ""),
    };
    Some(
        Finding::new(cause, verdict, format!("{container} exited with code {code}{meaning}."))
            .citing(exit.cite())
            .citing(container.cite_restarts()),
    )
}

pub(super) fn exits_immediately(suspect: &Suspect<'_>) -> Option<Finding> {
    let Suspect { subject, container, exit } = *suspect;
    let exit = exit.filter(|exit| exit.state.exit_code == 0)?;
    let is_backing_off = container.waiting_reason() == BACK_OFF;
    // The back-off shows for only a part of each turn of the loop. It is in force from the second
    // exit on, unless the run was long enough to reset it.
    let is_looping = container.waiting_reason().is_empty()
        && !subject.is_ending()
        && container.restarts_after(0)
        && exit.earlier_runs > 0
        && exit.run_time().is_some_and(|time| time <= subject.thresholds.stable_after);
    (is_backing_off || is_looping).then(|| {
        let (verdict, why) = if may_have_been_killed(suspect, &exit) {
            (UNKNOWN, "perhaps because a probe or a hook fails")
        } else {
            (WRONG_SPEC, "but is meant to keep running")
        };
        let summary = format!("{container} keeps exiting with code 0, {why}.");
        Finding::new(Cause::ExitsImmediately, verdict, summary)
            .citing(exit.cite())
            .citing(container.cite_restarts())
            .inferred_if(!is_backing_off)
    })
}

/// Whether a probe or a hook could have ended the run, and there are no events to say.
fn may_have_been_killed(suspect: &Suspect<'_>, exit: &Exit<'_>) -> bool {
    let Some(spec) = suspect.container.spec else { return false };
    let had_time = |probe: &Probe| exit.run_time().is_none_or(|time| time >= earliest_kill(probe));
    let has_hook = spec.lifecycle.as_ref().is_some_and(|hooks| hooks.post_start.is_some());
    suspect.subject.events.all().next().is_none()
        && (has_hook || spec.liveness_probe.iter().chain(&spec.startup_probe).any(had_time))
}

fn earliest_kill(probe: &Probe) -> Duration {
    let number = |field: Option<i32>, default| u64::try_from(field.unwrap_or(default)).unwrap_or(0);
    let waits = number(probe.failure_threshold, 3).saturating_sub(1);
    let seconds = number(probe.initial_delay_seconds, 0) + waits * number(probe.period_seconds, 10);
    // Each end of a run is cut to a whole second.
    Duration::from_secs(seconds.saturating_sub(1))
}
