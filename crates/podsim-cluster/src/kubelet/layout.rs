//! A pod's containers as one numbered list: the init containers, then the app containers.

use k8s_openapi::api::core::v1::{Container, ContainerStatus, PodSpec, PodStatus};
use podsim_kube::pod::is_sidecar;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Role {
    /// An init container that runs to its end.
    Init,
    Sidecar,
    App,
}

/// A container of a spec, with its place in the list.
#[derive(Clone, Copy)]
pub(super) struct Slot<'a> {
    pub index: usize,
    pub role: Role,
    pub spec: &'a Container,
}

impl<'a> Slot<'a> {
    pub fn name(self) -> &'a str {
        &self.spec.name
    }

    pub fn image(self) -> &'a str {
        self.spec.image.as_deref().unwrap_or_default()
    }

    /// How an Event refers to it.
    pub fn field_path(self) -> String {
        let list = if self.role == Role::App { "containers" } else { "initContainers" };
        format!("spec.{list}{{{}}}", self.name())
    }

    pub fn status(self, status: &PodStatus) -> Option<&ContainerStatus> {
        let list = if self.role == Role::App {
            &status.container_statuses
        } else {
            &status.init_container_statuses
        };
        list.iter().flatten().find(|container| container.name == self.name())
    }
}

pub(super) fn slots(spec: &PodSpec) -> impl DoubleEndedIterator<Item = Slot<'_>> + Clone {
    let init = spec.init_containers.as_deref().unwrap_or_default();
    let role = |container| if is_sidecar(container) { Role::Sidecar } else { Role::Init };
    let apps = spec.containers.iter().enumerate();
    (init.iter().enumerate().map(move |(index, spec)| Slot { index, role: role(spec), spec }))
        .chain(apps.map(|(index, spec)| Slot { index: init.len() + index, role: Role::App, spec }))
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum RestartPolicy {
    Always,
    OnFailure,
    Never,
}

impl RestartPolicy {
    pub fn of(spec: &PodSpec) -> Self {
        match spec.restart_policy.as_deref() {
            Some("OnFailure") => Self::OnFailure,
            Some("Never") => Self::Never,
            _ => Self::Always,
        }
    }

    pub fn restarts_after(self, exit_code: i32) -> bool {
        self == Self::Always || (self == Self::OnFailure && exit_code != 0)
    }
}
