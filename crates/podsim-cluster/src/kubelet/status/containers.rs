//! The statuses of containers.

use k8s_openapi::{
    api::core::v1::{
        Container as ContainerSpec, ContainerState, ContainerStateRunning,
        ContainerStateTerminated, ContainerStateWaiting, ContainerStatus, PodSpec, PodStatus,
        VolumeMountStatus,
    },
    jiff::Timestamp,
};

use super::{Phase, api_time, phase::Progress};
use crate::kubelet::{
    container::Container,
    image::hex_id,
    layout::{RestartPolicy, Role, Slot, slots},
    process::{End, Exit, Process},
};

const MAX_MESSAGE_BYTES: usize = 4096;
/// How much of its log stands in for a termination message.
const LOG_TAIL_LINES: usize = 80;
const LOG_TAIL_BYTES: usize = 2048;

/// The status of one container, in a pod that may be `deleted`.
pub(in crate::kubelet) fn container(
    pod: &PodSpec,
    slot: Slot<'_>,
    container: &Container,
    deleted: bool,
    now: Timestamp,
) -> ContainerStatus {
    let has_init = pod.init_containers.as_ref().is_some_and(|init| !init.is_empty());
    let state_of =
        |process: &Option<Process>| process.as_ref().map(|process| state(slot.spec, process, now));
    let (mut current, mut last) = (state_of(&container.process), state_of(&container.previous));
    let code = container.ended(now).map(|end| end.how.code());
    let completed = slot.role != Role::App && code == Some(0);
    // The pod's policy decides this even for a sidecar, which is restarted regardless.
    let awaits_start = container.running(now).is_none()
        && code.is_none_or(|code| RestartPolicy::of(pod).restarts_after(code) && !completed);
    if let Some(failure) = container.memory.failure.as_ref().filter(|_| awaits_start && !deleted) {
        last = current.replace(waiting(failure.reason, Some(failure.message.clone())));
    }
    let process = container.process.as_ref();
    let resources = process.map(|_| slot.spec.resources.clone().unwrap_or_default());
    ContainerStatus {
        name: slot.name().to_owned(),
        state: current.or_else(|| {
            Some(waiting(if has_init { "PodInitializing" } else { "ContainerCreating" }, None))
        }),
        last_state: Some(last.unwrap_or_default()),
        ready: if slot.role == Role::Init { completed } else { container.is_ready(now) },
        started: Some(container.has_started(now)),
        restart_count: process.map_or(0, |process| process.restarts),
        image: process.map_or(slot.image(), |process| &process.image.name).to_owned(),
        image_id: process.map(|process| process.image.id.clone()).unwrap_or_default(),
        container_id: process.map(container_id),
        allocated_resources: resources.as_ref().and_then(|resources| resources.requests.clone()),
        resources,
        volume_mounts: mounts(slot.spec),
        ..ContainerStatus::default()
    }
}

pub(in crate::kubelet) fn container_id(process: &Process) -> String {
    format!("containerd://{}", hex_id(process.id))
}

fn waiting(reason: &str, message: Option<String>) -> ContainerState {
    let waiting = ContainerStateWaiting { reason: Some(reason.to_owned()), message };
    ContainerState { waiting: Some(waiting), ..ContainerState::default() }
}

fn state(spec: &ContainerSpec, process: &Process, now: Timestamp) -> ContainerState {
    let Some(End { at, how }) = process.ended(now) else {
        let running = ContainerStateRunning { started_at: Some(api_time(process.started)) };
        return ContainerState { running: Some(running), ..ContainerState::default() };
    };
    let started = if how == Exit::NeverStarted { Timestamp::UNIX_EPOCH } else { process.started };
    let terminated = ContainerStateTerminated {
        exit_code: how.code(),
        reason: Some(how.reason().to_owned()),
        message: termination_message(spec, process, how).filter(|message| !message.is_empty()),
        started_at: Some(api_time(started)),
        finished_at: Some(api_time(at)),
        container_id: Some(container_id(process)),
        signal: None,
    };
    ContainerState { terminated: Some(terminated), ..ContainerState::default() }
}

fn termination_message(spec: &ContainerSpec, process: &Process, how: Exit) -> Option<String> {
    let tail = |text: &str, bytes: usize| {
        text[text.ceil_char_boundary(text.len().saturating_sub(bytes))..].to_owned()
    };
    let falls_back = spec.termination_message_policy.as_deref() == Some("FallbackToLogsOnError");
    match (how, &process.run.termination_message) {
        (Exit::NeverStarted, _) => Some(start_error(spec)),
        (Exit::Code(_), Some(message)) if !message.is_empty() => {
            Some(tail(message, MAX_MESSAGE_BYTES))
        }
        _ if falls_back && how.code() != 0 => {
            let logs = &process.run.logs;
            let lines = logs.iter().skip(logs.len().saturating_sub(LOG_TAIL_LINES));
            Some(tail(&lines.flat_map(|line| [line, "\n"]).collect::<String>(), LOG_TAIL_BYTES))
        }
        _ => None,
    }
}

/// What the runtime says of a command that does not exist.
pub(in crate::kubelet) fn start_error(spec: &ContainerSpec) -> String {
    let command = spec.command.iter().flatten().next().map_or("entrypoint", String::as_str);
    let cause = if command.contains('/') {
        format!("stat {command}: no such file or directory")
    } else {
        "executable file not found in $PATH".to_owned()
    };
    format!(
        "failed to create containerd task: failed to create shim task: OCI runtime create failed: runc create \
         failed: unable to start container process: exec: {command:?}: {cause}: unknown"
    )
}

fn mounts(spec: &ContainerSpec) -> Option<Vec<VolumeMountStatus>> {
    let statuses = spec.volume_mounts.as_ref()?.iter().map(|mount| {
        let read_only = mount.read_only.filter(|read_only| *read_only);
        let recursive =
            matches!(mount.recursive_read_only.as_deref(), Some("Enabled" | "IfPossible"));
        #[allow(clippy::needless_update, reason = "newer Kubernetes versions have more fields")]
        VolumeMountStatus {
            name: mount.name.clone(),
            mount_path: mount.mount_path.clone(),
            read_only,
            recursive_read_only: read_only
                .map(|_| if recursive { "Enabled" } else { "Disabled" }.to_owned()),
            ..VolumeMountStatus::default()
        }
    });
    Some(statuses.collect())
}

/// Whether a status shows that the pod got past its init containers.
pub(in crate::kubelet) fn has_initialized(spec: &PodSpec, status: &PodStatus) -> bool {
    let mut apps = slots(spec).filter(|slot| slot.role == Role::App);
    let last_init = slots(spec).rfind(|slot| slot.role != Role::App);
    apps.any(|app| Progress::of(app.status(status)) != Progress::NeverRan)
        || last_init.is_none_or(|slot| match slot.role {
            Role::Sidecar => {
                slot.status(status).is_some_and(|sidecar| sidecar.started == Some(true))
            }
            Role::Init | Role::App => Progress::of(slot.status(status)) == Progress::Exited(0),
        })
}

/// Makes a status the last one. A container whose turn had come but which has no exit to show
/// counts as failed; those behind it stay waiting.
pub(in crate::kubelet) fn close(status: &mut PodStatus, initialized: bool) {
    let init = status.init_container_statuses.as_deref_mut().unwrap_or_default();
    let reached =
        init.iter().rposition(|init| Progress::of(Some(init)) != Progress::NeverRan).unwrap_or(0);
    let apps = status.container_statuses.iter_mut().flatten().filter(|_| initialized);
    for container in init.iter_mut().take(reached + 1).chain(apps) {
        if !matches!(Progress::of(Some(container)), Progress::Exited(_)) {
            let terminated = ContainerStateTerminated {
                exit_code: 137,
                reason: Some("ContainerStatusUnknown".to_owned()),
                message: Some(
                    "The container could not be located when the pod was terminated".to_owned(),
                ),
                ..ContainerStateTerminated::default()
            };
            container.state =
                Some(ContainerState { terminated: Some(terminated), ..ContainerState::default() });
        }
    }
    if !Phase::of(status).is_some_and(Phase::is_final) {
        status.phase = Some(Phase::Failed.to_string());
    }
}
