//! A container's spec and status side by side, and the exit that explains its state.

use std::fmt;
use std::time::Duration;

use k8s_openapi::api::core::v1::{
    self as core, ContainerStateTerminated, ContainerStatus, Event, Pod,
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use podsim_kube::pod;

use super::events::{Occurrences, concerns};
use super::evidence::item_path;
use super::subject::Subject;
use super::{Evidence, Role};
use crate::text;

pub(super) struct Container<'a> {
    pub role: Role,
    pub status: &'a ContainerStatus,
    pub spec: Option<&'a core::Container>,
    restart_policy: &'a str,
}

impl<'a> Container<'a> {
    /// Init containers, then sidecars, then app containers, each in the order of the spec.
    pub fn all(pod: &'a Pod) -> Vec<Self> {
        let pod_policy = pod::restart_policy(pod);
        let mut ranked = Vec::new();
        for (role, specs, statuses) in [
            (Role::Init, pod::init_containers(pod), pod::init_statuses(pod)),
            (Role::App, pod::app_containers(pod), pod::app_statuses(pod)),
        ] {
            for status in statuses {
                let index = specs.iter().position(|spec| spec.name == status.name);
                let spec = index.and_then(|index| specs.get(index));
                let is_sidecar = role == Role::Init && spec.is_some_and(pod::is_sidecar);
                let role = if is_sidecar { Role::Sidecar } else { role };
                let restart_policy =
                    spec.and_then(|spec| spec.restart_policy.as_deref()).unwrap_or(pod_policy);
                let rank = (role, index.unwrap_or(usize::MAX), &status.name);
                ranked.push((rank, Self { role, status, spec, restart_policy }));
            }
        }
        // No kubelet repeats a name, but even then the order given must not matter.
        let content = |container: &Self| format!("{:?}", container.status);
        ranked.sort_by(|a, b| a.0.cmp(&b.0).then_with(|| content(&a.1).cmp(&content(&b.1))));
        ranked.into_iter().map(|(_, container)| container).collect()
    }

    /// Whether its restart policy starts it again after this exit code.
    pub fn restarts_after(&self, exit_code: i32) -> bool {
        match self.restart_policy {
            "Never" => false,
            "OnFailure" => exit_code != 0,
            _ => exit_code != 0 || self.role != Role::Init,
        }
    }

    /// Whether it has exited for good.
    pub fn has_finished(&self) -> bool {
        pod::terminated(self.status).is_some_and(|exit| !self.restarts_after(exit.exit_code))
    }

    pub fn has_succeeded(&self) -> bool {
        self.has_finished() && pod::terminated(self.status).is_some_and(|exit| exit.exit_code == 0)
    }

    /// Whether its process runs or has ever run.
    pub fn has_run(&self) -> bool {
        let ran = |exit: &ContainerStateTerminated| {
            !matches!(text(&exit.reason), "StartError" | "ContainerCannotRun")
        };
        // The kubelet also writes a lost container for one that it never made, but not as `lastState`.
        let is_lost =
            |exit: &ContainerStateTerminated| text(&exit.reason) == "ContainerStatusUnknown";
        pod::running(self.status).is_some()
            || pod::terminated(self.status).is_some_and(|exit| ran(exit) && !is_lost(exit))
            || pod::last_terminated(self.status).is_some_and(ran)
    }

    pub fn started_at(&self) -> Option<&'a Time> {
        pod::running(self.status)?.started_at.as_ref()
    }

    pub fn finished_at(&self) -> Option<&'a Time> {
        pod::terminated(self.status)?.finished_at.as_ref()
    }

    pub fn waiting_reason(&self) -> &'a str {
        pod::waiting_reason(self.status)
    }

    pub fn waiting_message(&self) -> &'a str {
        pod::waiting(self.status).map_or("", |waiting| text(&waiting.message))
    }

    /// Its present exit; or the last one, for as long as it has not recovered from that.
    pub fn exit(&self, subject: &Subject<'_>) -> Option<Exit<'_>> {
        let restarts = self.status.restart_count;
        if let Some(state) = pod::terminated(self.status) {
            return Some(Exit { container: self, state, field: "state", earlier_runs: restarts });
        }
        let is_young = |start| !subject.is_older(start, subject.thresholds.stable_after);
        let earlier_runs = if pod::waiting(self.status).is_some() {
            restarts
        } else if !self.status.ready && self.started_at().is_some_and(is_young) {
            restarts.saturating_sub(1)
        } else {
            return None;
        };
        let state = pod::last_terminated(self.status)?;
        Some(Exit { container: self, state, field: "lastState", earlier_runs })
    }

    /// The last exit of a container that is ready again, but has not run for long.
    pub fn exit_before_readiness(&self, subject: &Subject<'_>) -> Option<Exit<'_>> {
        let start = self.started_at().filter(|_| self.status.ready)?;
        let state = pod::last_terminated(self.status)?;
        let earlier_runs = self.status.restart_count.saturating_sub(1);
        (!subject.is_older(start, subject.thresholds.stable_after)).then_some(Exit {
            container: self,
            state,
            field: "lastState",
            earlier_runs,
        })
    }

    pub fn status_path(&self, field: &str) -> String {
        let list = match self.role {
            Role::App => ".status.containerStatuses",
            Role::Init | Role::Sidecar => ".status.initContainerStatuses",
        };
        format!("{}.{field}", item_path(list, "name", &self.status.name))
    }

    pub fn spec_path(&self, field: &str) -> String {
        let list = match self.role {
            Role::App => ".spec.containers",
            Role::Init | Role::Sidecar => ".spec.initContainers",
        };
        format!("{}.{field}", item_path(list, "name", &self.status.name))
    }

    pub fn cite_waiting(&self) -> impl Iterator<Item = Evidence> {
        pod::waiting(self.status).into_iter().flat_map(|waiting| {
            let path = self.status_path("state.waiting");
            Evidence::explanation(&path, &waiting.reason, &waiting.message)
        })
    }

    pub fn cite_restarts(&self) -> Option<Evidence> {
        let count = self.status.restart_count;
        (count != 0).then(|| Evidence::pod(self.status_path("restartCount"), count))
    }
}

/// Names it at the start of a sentence.
impl fmt::Display for Container<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let role = match self.role {
            Role::Init => "Init container",
            Role::Sidecar => "Sidecar",
            Role::App => "Container",
        };
        write!(formatter, "{role} {}", self.status.name)
    }
}

/// The end of one run of a container.
#[derive(Clone, Copy)]
pub(super) struct Exit<'a> {
    container: &'a Container<'a>,
    pub state: &'a ContainerStateTerminated,
    /// `state` or `lastState`.
    field: &'static str,
    /// How often the container had run before.
    pub earlier_runs: i32,
}

impl<'a> Exit<'a> {
    pub fn reason(&self) -> &'a str {
        text(&self.state.reason)
    }

    pub fn run_time(&self) -> Option<Duration> {
        let (start, end) = (self.state.started_at.as_ref()?, self.state.finished_at.as_ref()?);
        end.0.duration_since(start.0).try_into().ok()
    }

    /// An event about this container that happened during this run, and whose message has a phrase.
    pub fn event<'e>(
        &self,
        subject: &Subject<'e>,
        reason: &str,
        phrase: &str,
    ) -> Option<&'e Event> {
        let start = self.state.started_at.as_ref()?.0.as_second();
        let end = self.state.finished_at.as_ref()?.0.as_second();
        self.candidates(subject, reason, phrase).find(|event| {
            Occurrences::of(event).is_some_and(|seen| {
                // A restart can share its second with the event that ended the run before. That
                // second is this run's only if the event has a repeat to spare for it.
                let is_ambiguous = seen.count <= self.earlier_runs && start < end;
                seen.any_between(start + i64::from(is_ambiguous), end)
            })
        })
    }

    /// The same; or, where the kubelet has stopped reporting, one that kept recurring until then.
    /// A loop of restarts uses up a pod's allowance of events within minutes.
    pub fn recurring_event<'e>(
        &self,
        subject: &Subject<'e>,
        reason: &str,
        phrase: &str,
    ) -> Option<&'e Event> {
        self.event(subject, reason, phrase).or_else(|| {
            let end = self.state.finished_at.as_ref()?.0.as_second();
            self.candidates(subject, reason, phrase).find(|event| {
                Occurrences::of(event).is_some_and(|seen| seen.count > 1 && seen.last <= end)
                    && subject.events.are_throttled(event, end)
            })
        })
    }

    fn candidates<'e>(
        &self,
        subject: &Subject<'e>,
        reason: &str,
        phrase: &str,
    ) -> impl Iterator<Item = &'e Event> {
        let about_it = subject
            .events
            .with_reason([reason])
            .filter(|e| concerns(e, &self.container.status.name));
        about_it.filter(move |event| text(&event.message).contains(phrase))
    }

    pub fn cite(&self) -> impl Iterator<Item = Evidence> + use<> {
        let path = self.container.status_path(&format!("{}.terminated", self.field));
        [Evidence::pod(format!("{path}.exitCode"), self.state.exit_code)]
            .into_iter()
            .chain(Evidence::explanation(&path, &self.state.reason, &self.state.message))
    }
}
