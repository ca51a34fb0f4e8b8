//! Answers the API server's requests for logs and exec.

use k8s_openapi::api::core::v1::{ContainerState, ContainerStatus};
use podsim_apiserver::{ApiError, Containers, Execution, LogLine, Object};

use super::{Kubelets, exec, layout::slots, pod::Worker, status::container_id};
use crate::{
    cluster::Shared,
    frame::{Context, Key, decode},
};

impl Containers for Shared {
    fn logs(
        &self,
        pod: &Object,
        container: &str,
        previous: bool,
    ) -> Result<Vec<LogLine>, ApiError> {
        self.with_parts(|parts, _| parts.kubelets.logs(pod, container, previous))
    }

    fn exec(
        &self,
        pod: &Object,
        container: &str,
        command: &[String],
    ) -> Result<Execution, ApiError> {
        self.with_parts(|parts, cx| parts.kubelets.exec(pod, container, command, cx))
    }
}

impl Kubelets {
    /// The pod's worker, if its kubelet answers.
    fn reach(&self, pod: &Object) -> Result<&Worker, ApiError> {
        let worker = self.by_uid.get(&pod.meta.uid).and_then(|id| self.workers.get(id));
        let refuse =
            |cause: String| ApiError::new(500, "", format!("error dialing backend: {cause}"));
        match worker.and_then(|worker| Some((worker, self.machines.get(&worker.node)?))) {
            Some((worker, machine)) if machine.is_up() => Ok(worker),
            Some((_, machine)) => {
                Err(refuse(format!("dial tcp {}:10250: connect: connection refused", machine.ip)))
            }
            None => Err(refuse("no kubelet runs the pods of that node".to_owned())),
        }
    }

    fn logs(&self, object: &Object, name: &str, previous: bool) -> Result<Vec<LogLine>, ApiError> {
        let worker = self.reach(object)?;
        let pod = decode::pod(object).unwrap_or_default();
        let slot = pod.spec.iter().flat_map(slots).find(|slot| slot.name() == name);
        let status = slot.zip(pod.status.as_ref()).and_then(|(slot, status)| slot.status(status));
        let subject = format!("container {name:?} in pod {:?}", object.meta.name);
        let id = logged_container(status, previous, &subject).map_err(ApiError::bad_request)?;
        let mut processes = worker
            .containers
            .iter()
            .flat_map(|container| container.process.iter().chain(&container.previous));
        let process = processes.find(|process| container_id(process) == id).ok_or_else(|| {
            ApiError::bad_request(format!("unable to retrieve container logs for {id}"))
        })?;
        let lines = process.run.logs.iter().filter(|_| !process.run.start_error);
        Ok(lines.map(|text| LogLine { at: process.started, text: text.clone() }).collect())
    }

    fn exec(
        &mut self,
        pod: &Object,
        name: &str,
        command: &[String],
        cx: &Context,
    ) -> Result<Execution, ApiError> {
        self.reach(pod)?;
        let started = self.with_running(&Key::of(pod), Some(name), cx, |_, container| {
            let start = |process| exec::start(process, command, cx.server.clock(), cx.now);
            Ok(container.process.as_mut().map(start))
        });
        let not_found = format!("unable to upgrade connection: container not found ({name:?})");
        started.ok().flatten().ok_or_else(|| ApiError::internal(not_found))
    }
}

/// The ID of the run whose log is meant. The status decides, as it does on a real node.
fn logged_container<'a>(
    status: Option<&'a ContainerStatus>,
    previous: bool,
    subject: &str,
) -> Result<&'a str, String> {
    let status = status.ok_or_else(|| format!("{subject} is not available"))?;
    let ended = |state: &'a Option<ContainerState>| {
        state.as_ref()?.terminated.as_ref()?.container_id.as_deref()
    };
    let (current, last) = (ended(&status.state), ended(&status.last_state));
    if previous {
        return last.ok_or_else(|| format!("previous terminated {subject} not found"));
    }
    let running = podsim_kube::pod::running(status).and(status.container_id.as_deref());
    running.or(current).or(last).ok_or_else(|| match podsim_kube::pod::waiting_reason(status) {
        "" => format!("{subject} is terminated"),
        "ErrImagePull" => format!("{subject} is waiting to start: image can't be pulled"),
        "ImagePullBackOff" => {
            format!("{subject} is waiting to start: trying and failing to pull image")
        }
        reason => format!("{subject} is waiting to start: {reason}"),
    })
}
