//! The record of a restart, and the next step that follows from it.

use std::{collections::BTreeMap, time::Duration};

use k8s_openapi::{
    api::core::v1::{Container, ContainerStatus, Pod},
    jiff::Timestamp,
};
use podsim_kube::{duration, pod};
use serde::{Deserialize, Serialize};

use super::config::Config;
use crate::{
    Status,
    model::{after, annotation, keys, stamp, until},
};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Record {
    pub id: String,
    #[serde(default)]
    pub lease: String,
    pub start_time: Timestamp,
    /// The ID that each container had at the first attempt.
    pub containers: BTreeMap<String, String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_retry_time: Option<Timestamp>,
    #[serde(default, skip_serializing_if = "is_zero")]
    pub retry_count: u32,
}

fn is_zero(count: &u32) -> bool {
    *count == 0
}

/// What one call does, in this order.
#[derive(Debug)]
pub(super) struct Step {
    pub write: Option<Record>,
    pub exec_in: Vec<String>,
    pub answer: Status,
}

impl From<Status> for Step {
    fn from(answer: Status) -> Self {
        Self { write: None, exec_in: Vec::new(), answer }
    }
}

pub(super) fn next(pod: &Pod, config: &Config, id: &str, lease: &str, now: Timestamp) -> Step {
    if let Some(obstacle) = obstacle(pod, config) {
        return Status::failed(obstacle).into();
    }
    let stored = annotation(&pod.metadata, keys::RESTART_RECORD)
        .and_then(|text| serde_json::from_str::<Record>(text).ok())
        .filter(|record| record.id == id && record.lease == lease);
    let is_new = stored.is_none();
    let mut record = stored.unwrap_or_else(|| Record {
        id: id.to_owned(),
        lease: lease.to_owned(),
        start_time: stamp(now),
        containers: BTreeMap::new(),
        last_retry_time: None,
        retry_count: 0,
    });
    if record.retry_count == 0 {
        record.containers = targets(pod, config);
    }
    let mut step = follow(pod, config, &record, now);
    if is_new && step.write.is_none() && !step.answer.need_delete() {
        step.write = Some(record);
    }
    step
}

fn obstacle(pod: &Pod, config: &Config) -> Option<String> {
    match pod::phase(pod) {
        "Running" if pod::restart_policy(pod) == "Never" => {
            Some("its restartPolicy is Never".into())
        }
        "Running" if config.is_command_in_doubt => {
            Some("its pool's restart-config has a mistake that may hide the command".into())
        }
        "Running" => soiled_volume(pod, config).map(|name| {
            format!(
                "its volume {name} would keep the borrower's files; \
                 to allow that, list it in the restart-config's keepVolumes"
            )
        }),
        phase => Some(format!("pod is not running (phase: {phase})")),
    }
}

fn restarted<'a>(pod: &'a Pod, config: &Config) -> impl Iterator<Item = &'a Container> {
    let sidecars = pod::init_containers(pod)
        .iter()
        .filter(|it| config.include_sidecars && pod::is_sidecar(it));
    let containers = pod::app_containers(pod).iter().chain(sidecars);
    containers.filter(|container| !config.blacklist.contains(&container.name))
}

/// A volume that the borrower could write to, and that only the pod's deletion empties.
fn soiled_volume<'a>(pod: &'a Pod, config: &Config) -> Option<&'a str> {
    let is_writable = |name: &str| {
        let mut mounts = restarted(pod, config).flat_map(|it| it.volume_mounts.iter().flatten());
        mounts.any(|mount| mount.name == name && mount.read_only != Some(true))
    };
    let volumes = pod.spec.as_ref()?.volumes.iter().flatten();
    let mut own = volumes.filter(|it| it.empty_dir.is_some() || it.ephemeral.is_some());
    let soiled = own.find(|it| !config.keep_volumes.contains(&it.name) && is_writable(&it.name));
    soiled.map(|volume| volume.name.as_str())
}

/// A container that is down counts too: the pod is clean only once it is up again.
fn targets(pod: &Pod, config: &Config) -> BTreeMap<String, String> {
    let id_of = |name: &str| status_of(pod, name).and_then(|status| status.container_id.clone());
    restarted(pod, config)
        .map(|container| (container.name.clone(), id_of(&container.name).unwrap_or_default()))
        .collect()
}

fn status_of<'a>(pod: &'a Pod, container: &str) -> Option<&'a ContainerStatus> {
    let mut statuses = pod::app_statuses(pod).iter().chain(pod::init_statuses(pod));
    statuses.find(|status| status.name == container)
}

fn follow(pod: &Pod, config: &Config, record: &Record, now: Timestamp) -> Step {
    if record.containers.is_empty() {
        return Status::failed("there is no container to restart").into();
    }
    let (mut unchanged, mut is_any_down) = (Vec::new(), false);
    for (name, before) in &record.containers {
        let running = status_of(pod, name).filter(|status| pod::running(status).is_some());
        match running.and_then(|status| status.container_id.as_ref()) {
            Some(id) if id == before => unchanged.push(name.clone()),
            Some(_) => {}
            None => is_any_down = true,
        }
    }
    if unchanged.is_empty() && !is_any_down {
        return Status::succeeded("restart already succeeded").into();
    }
    let deadline = after(record.start_time, config.deadline());
    let wait = |message: String, wake: Timestamp| {
        Status::recycling(message, until(wake.min(deadline), now).max(Duration::from_millis(1)))
    };
    // The kubelet reports late: a container that shows as down may have run for the borrower
    // already. So the first attempt waits until all are seen to run, and goes to all.
    let awaits_kubelet = unchanged.is_empty() || (is_any_down && record.retry_count == 0);
    let due = record.last_retry_time.map_or(now, |last| after(last, config.retry_interval));
    if now >= deadline {
        let limit = duration::format(config.deadline());
        Status::failed(format!("the containers were not back within {limit}")).into()
    } else if awaits_kubelet {
        wait("waiting for the kubelet to start a container".into(), deadline).into()
    } else if now < due {
        wait(format!("retry interval not elapsed, next retry after {due}"), due).into()
    } else if record.retry_count >= config.max_retries {
        Status::failed(format!("max retries ({}) exceeded", config.max_retries)).into()
    } else {
        let (retry_count, sent) = (record.retry_count + 1, unchanged.len());
        let message =
            format!("retry #{retry_count} sent to {sent} container(s), waiting for restart");
        Step {
            write: Some(Record {
                last_retry_time: Some(stamp(now)),
                retry_count,
                ..record.clone()
            }),
            exec_in: unchanged,
            answer: wait(message, after(stamp(now), config.retry_interval)),
        }
    }
}
