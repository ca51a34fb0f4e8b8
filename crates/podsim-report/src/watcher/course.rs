//! Whether a pod ended by itself, or because it was deleted.
//!
//! Its phase does not say: a deleted pod succeeds if its containers exit with 0 on SIGTERM.

use k8s_openapi::{
    api::core::v1::{ContainerStatus, Event, Pod},
    jiff::Timestamp,
};
use podsim_kube::pod;

use crate::facts::{container_of, moment, text};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Course {
    /// Its work goes on, or has been cut short.
    Unfinished,
    Succeeded,
    Failed,
}

/// What earlier versions of a pod showed. The kubelet's last delete erases when the first came.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Witnessed {
    #[default]
    Nothing,
    EndedFirst,
    DeletedAt(Timestamp),
    /// It was first seen when both had happened, and their times do not say which came first.
    Both,
}

impl Witnessed {
    pub fn see(&mut self, pod: &Pod) {
        if *self != Self::Nothing {
            return;
        }
        let grace = pod.metadata.deletion_grace_period_seconds.unwrap_or_default();
        let ended = last_exit(pod).map(|exit| exit.at);
        let Some(due) = moment(&pod.metadata.deletion_timestamp) else {
            if pod::is_terminal(pod) || ended.is_some() {
                *self = Self::EndedFirst;
            }
            return;
        };
        let asked = Timestamp::from_second(due.as_second().saturating_sub(grace)).unwrap_or(due);
        let is_erased = grace == 0 && pod::is_terminal(pod);
        *self = if is_erased || ended == Some(asked) { Self::Both } else { Self::DeletedAt(asked) };
    }
}

/// The end of a pod's work, which its phase shows a moment later.
#[derive(Clone, Copy)]
pub(super) struct LastExit {
    pub at: Timestamp,
    is_success: bool,
}

pub(super) fn last_exit(pod: &Pod) -> Option<LastExit> {
    let exit_of = |status: &ContainerStatus| {
        let exit = pod::terminated(status)?;
        Some(LastExit { at: moment(&exit.finished_at)?, is_success: exit.exit_code == 0 })
    };
    let failed_init =
        pod::blocking_init_statuses(pod).filter_map(exit_of).find(|it| !it.is_success);
    let last = failed_init.or_else(|| {
        let exits: Option<Vec<_>> = pod::app_statuses(pod).iter().map(exit_of).collect();
        exits?.into_iter().reduce(|one, other| LastExit {
            at: one.at.max(other.at),
            is_success: one.is_success && other.is_success,
        })
    })?;
    match pod::restart_policy(pod) {
        "Never" => Some(last),
        "OnFailure" if last.is_success => Some(last),
        _ => None,
    }
}

/// Whether only its Events can tell.
pub(super) fn hangs_on_events(pod: &Pod, witnessed: Witnessed) -> bool {
    witnessed == Witnessed::Both && last_exit(pod).is_some()
}

pub(super) fn course(pod: &Pod, witnessed: Witnessed, events: &[&Event]) -> Course {
    let exit = last_exit(pod);
    let is_own_doing = !pod::is_terminating(pod)
        // The kubelet ended it for a reason of its own.
        || (pod::is_terminal(pod) && !pod::reason(pod).is_empty())
        || match (witnessed, exit) {
            (Witnessed::EndedFirst, _) => true,
            // Times are whole seconds, and most processes exit in the second of their SIGTERM.
            (Witnessed::DeletedAt(asked), exit) => exit.is_some_and(|exit| exit.at < asked),
            (_, Some(exit)) => !was_stopped(pod, exit, events),
            (_, None) => {
                pod::node_name(pod).is_some() && pod::app_statuses(pod).is_empty()
            }
        };
    match (pod::phase(pod), exit) {
        _ if !is_own_doing => Course::Unfinished,
        ("Succeeded", _) => Course::Succeeded,
        ("Failed", _) | (_, Some(LastExit { is_success: false, .. })) => Course::Failed,
        (_, Some(_)) => Course::Succeeded,
        _ => Course::Unfinished,
    }
}

fn was_stopped(pod: &Pod, exit: LastExit, events: &[&Event]) -> bool {
    let disruption = pod::condition(pod, "DisruptionTarget").filter(|it| it.status == "True");
    let is_decisive = |name: &str| {
        let mut decisive = pod::app_statuses(pod).iter().chain(pod::blocking_init_statuses(pod));
        decisive.any(|status| status.name == name)
    };
    // A kill by a probe has another message.
    let is_stop = |event: &&Event| {
        text(&event.reason) == "Killing"
            && text(&event.message).starts_with("Stopping container")
            && container_of(event).is_some_and(is_decisive)
    };
    moment(&pod.metadata.deletion_timestamp).is_some_and(|deleted| deleted < exit.at)
        || disruption
            .and_then(|it| moment(&it.last_transition_time))
            .is_some_and(|it| it <= exit.at)
        || events.iter().any(is_stop)
}
