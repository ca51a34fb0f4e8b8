//! A pod's phase.

use std::fmt;

use k8s_openapi::api::core::v1::{ContainerStatus, PodCondition, PodSpec, PodStatus};

use crate::kubelet::layout::{RestartPolicy, Role, slots};

const EVICTED: &str = "Evicted";

#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::kubelet) enum Phase {
    Pending,
    Running,
    Succeeded,
    Failed,
}

impl fmt::Display for Phase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

/// A container's state, as far as the phase goes.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Progress {
    NeverRan,
    Running,
    Exited(i32),
    /// It has exited with this code, and an attempt to start it again has failed.
    Retrying(i32),
}

impl Progress {
    pub fn of(status: Option<&ContainerStatus>) -> Self {
        let state = status.and_then(|status| status.state.as_ref());
        let last = status.and_then(|status| status.last_state.as_ref()?.terminated.as_ref());
        if state.is_some_and(|state| state.running.is_some()) {
            Self::Running
        } else if let Some(ended) = state.and_then(|state| state.terminated.as_ref()) {
            Self::Exited(ended.exit_code)
        } else {
            last.map_or(Self::NeverRan, |last| Self::Retrying(last.exit_code))
        }
    }
}

impl Phase {
    pub fn of(status: &PodStatus) -> Option<Self> {
        match status.phase.as_deref()? {
            "Pending" => Some(Self::Pending),
            "Running" => Some(Self::Running),
            "Succeeded" => Some(Self::Succeeded),
            "Failed" => Some(Self::Failed),
            _ => None,
        }
    }

    pub fn is_final(self) -> bool {
        matches!(self, Self::Succeeded | Self::Failed)
    }

    /// The phase that the containers' statuses amount to. In a `stopped` pod nothing will restart.
    pub fn derive(spec: &PodSpec, status: &PodStatus, stopped: bool) -> Self {
        let of = |role| {
            slots(spec)
                .filter(move |slot| slot.role == role)
                .map(|slot| Progress::of(slot.status(status)))
        };
        let policy = RestartPolicy::of(spec);
        let init_failed =
            of(Role::Init).any(|init| matches!(init, Progress::Exited(code) if code != 0));
        let succeeded = of(Role::App).all(|app| app == Progress::Exited(0));
        if init_failed && policy == RestartPolicy::Never {
            Self::Failed
        } else if of(Role::App).any(|app| app == Progress::NeverRan) {
            Self::Pending
        } else if of(Role::App)
            .chain(of(Role::Sidecar))
            .any(|container| container == Progress::Running)
        {
            Self::Running
        } else if succeeded && (stopped || policy != RestartPolicy::Always) {
            Self::Succeeded
        } else if stopped || policy == RestartPolicy::Never {
            Self::Failed
        } else {
            Self::Running
        }
    }
}

/// How a pod ends.
pub(in crate::kubelet) struct Outcome {
    pub phase: Phase,
    reason: Option<&'static str>,
    message: Option<String>,
    /// The message for a `DisruptionTarget` condition, if the node is to blame.
    disruption: Option<String>,
    evicted: bool,
}

impl Outcome {
    pub fn plain(phase: Phase) -> Self {
        Self { phase, reason: None, message: None, disruption: None, evicted: false }
    }

    pub fn failed(reason: &'static str, message: String) -> Self {
        Self { reason: Some(reason), message: Some(message), ..Self::plain(Phase::Failed) }
    }

    /// For a pod that has passed a limit of its own.
    pub fn evicted(message: String) -> Self {
        Self { evicted: true, ..Self::failed(EVICTED, message) }
    }

    /// For a pod that has to make room on its node.
    pub fn disrupted(message: String) -> Self {
        Self { disruption: Some(message.clone()), ..Self::evicted(message) }
    }

    pub fn message(&self) -> &str {
        self.message.as_deref().unwrap_or_default()
    }

    pub fn is_eviction(&self) -> bool {
        self.evicted
    }

    /// Takes another phase. The reason and the message belong to the old one.
    pub fn amend(&mut self, phase: Phase) {
        if self.phase != phase {
            (self.phase, self.reason, self.message) = (phase, None, None);
        }
    }

    pub fn explain(&self, status: &mut PodStatus) {
        status.reason = self.reason.map(str::to_owned);
        status.message.clone_from(&self.message);
        if let Some(message) = &self.disruption {
            let condition = PodCondition {
                type_: "DisruptionTarget".to_owned(),
                status: "True".to_owned(),
                reason: Some("TerminationByKubelet".to_owned()),
                message: Some(message.clone()),
                observed_generation: status.observed_generation,
                ..PodCondition::default()
            };
            let conditions = status.conditions.get_or_insert_default();
            conditions.retain(|other| other.type_ != condition.type_);
            conditions.insert(0, condition);
        }
    }
}
