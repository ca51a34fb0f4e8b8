//! How much memory and disk a pod uses, as far as the kubelet's statistics show.

use k8s_openapi::{
    api::core::v1::{PodSpec, Volume},
    jiff::Timestamp,
};

use super::{container::Container, machine::Condition, pod::Worker, process::Process, timing};
use crate::{
    behavior::Writes,
    frame::{Context, time},
};

/// What a node can run short of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Scarce {
    Memory,
    Disk,
}

impl Scarce {
    pub const ALL: [Self; 2] = [Self::Memory, Self::Disk];

    pub fn resource(self) -> &'static str {
        match self {
            Self::Memory => "memory",
            Self::Disk => "ephemeral-storage",
        }
    }

    /// The bytes that the node has beyond its allocatable ones, which is its eviction threshold.
    pub fn reserve(self, allocatable: i64) -> i64 {
        match self {
            Self::Memory => 100 << 20,
            // A tenth of the whole disk, in whole kibibytes.
            Self::Disk => allocatable / 9 / 1024 * 1024,
        }
    }

    pub fn condition(self, pressure: bool) -> Condition {
        let (reason, message) = match (self, pressure) {
            (Self::Memory, true) => {
                ("KubeletHasInsufficientMemory", "kubelet has insufficient memory available")
            }
            (Self::Memory, false) => {
                ("KubeletHasSufficientMemory", "kubelet has sufficient memory available")
            }
            (Self::Disk, true) => ("KubeletHasDiskPressure", "kubelet has disk pressure"),
            (Self::Disk, false) => ("KubeletHasNoDiskPressure", "kubelet has no disk pressure"),
        };
        let type_ = if self == Self::Memory { "MemoryPressure" } else { "DiskPressure" };
        Condition { type_, status: if pressure { "True" } else { "False" }, reason, message }
    }

    /// The bytes that a container uses outside the pod's volumes.
    pub fn used_by(self, container: &Container, now: Timestamp) -> i64 {
        let Some(process) = container.running(now) else { return 0 };
        let amount = match self {
            Self::Memory => {
                let uses =
                    process.run.uses.filter(|uses| time::after(process.started, uses.after) <= now);
                uses.map(|uses| uses.memory)
            }
            Self::Disk => measured_write(process, now)
                .filter(|writes| writes.volume.is_none())
                .map(|writes| writes.size),
        };
        amount.unwrap_or_default().units()
    }

    pub fn used_by_pod(self, worker: &Worker, spec: &PodSpec, now: Timestamp) -> i64 {
        let volumes =
            spec.volumes.iter().flatten().filter(|volume| Self::behind(volume) == Some(self));
        let in_volumes = volumes.map(|volume| in_volume(worker, &volume.name, now));
        let in_containers = worker.containers.iter().map(|container| self.used_by(container, now));
        in_volumes.chain(in_containers).fold(0, i64::saturating_add)
    }

    /// What a volume takes from the node, if anything.
    pub fn behind(volume: &Volume) -> Option<Self> {
        let medium = volume.empty_dir.as_ref()?.medium.as_deref();
        Some(if medium == Some("Memory") { Self::Memory } else { Self::Disk })
    }
}

/// A process's write and when it shows, unless the process ends before it writes.
fn write(process: &Process) -> Option<(&Writes, Timestamp)> {
    let writes = process.run.writes.as_ref().filter(|_| !process.run.start_error)?;
    let at = time::after(process.started, writes.after);
    process
        .ends_at()
        .is_none_or(|end| at <= end)
        .then(|| (writes, time::after(at, timing::MEASURE_DISK)))
}

fn measured_write(process: &Process, now: Timestamp) -> Option<&Writes> {
    write(process).filter(|(_, shows)| *shows <= now).map(|(writes, _)| writes)
}

/// The bytes in one of the pod's volumes. A container's later runs overwrite what it wrote before.
pub(super) fn in_volume(worker: &Worker, volume: &str, now: Timestamp) -> i64 {
    let of_container = |container: &Container| {
        let latest = container.process.as_ref().and_then(|process| measured_write(process, now));
        let writes = container
            .written
            .iter()
            .chain(latest)
            .filter(|writes| writes.volume.as_deref() == Some(volume));
        writes.map(|writes| writes.size.units()).max()
    };
    worker.containers.iter().filter_map(of_container).fold(0, i64::saturating_add)
}

/// Keeps what a container's process wrote, before another takes its place.
pub(super) fn keep_written(container: &mut Container) {
    let writes = container.process.as_ref().and_then(write).map(|(writes, _)| writes);
    if let Some(writes) = writes.filter(|writes| !container.written.contains(writes)) {
        container.written.push(writes.clone());
    }
}

/// Whether the pod can be using anything at all, which is cheaper to tell than how much.
pub(super) fn uses_anything(worker: &Worker) -> bool {
    let uses = |process: &Process| process.run.uses.is_some() || process.run.writes.is_some();
    worker.containers.iter().any(|container| {
        !container.written.is_empty() || container.process.as_ref().is_some_and(uses)
    })
}

/// The first time after `now` at which the kubelet finds that the process uses more.
pub(super) fn next_rise(process: &Process, now: Timestamp) -> Option<Timestamp> {
    let memory = process.run.uses.map(|uses| time::after(process.started, uses.after));
    let memory = memory.map(|at| time::after(at, timing::MONITOR_PERIOD / 2));
    memory.into_iter().chain(write(process).map(|(_, shows)| shows)).filter(|at| *at > now).min()
}

pub(super) fn warn_of_unknown_volume(cx: &Context, spec: &PodSpec, process: &Process) {
    let Some(name) = process.run.writes.as_ref().and_then(|writes| writes.volume.as_ref()) else {
        return;
    };
    match spec.volumes.iter().flatten().find(|volume| volume.name == *name) {
        None => cx
            .warn(format!("a behavior writes to the volume {name:?}, which its pod does not have")),
        Some(Volume { empty_dir: None, .. }) => {
            cx.warn(format!(
                "a behavior writes to the volume {name:?}, but only an emptyDir can fill up"
            ));
        }
        Some(_) => {}
    }
}
