//! Questions that many parts ask of a pod.

use k8s_openapi::api::core::v1::{
    Container, ContainerStateRunning, ContainerStateTerminated, ContainerStateWaiting,
    ContainerStatus, Pod, PodCondition, PodSpec,
};

use crate::Resources;

/// `status.phase`, or the empty string.
pub fn phase(pod: &Pod) -> &str {
    pod.status.as_ref().and_then(|status| status.phase.as_deref()).unwrap_or_default()
}

/// Whether the phase is `Succeeded` or `Failed`.
pub fn is_terminal(pod: &Pod) -> bool {
    matches!(phase(pod), "Succeeded" | "Failed")
}

/// Whether its deletion has been asked for.
pub fn is_terminating(pod: &Pod) -> bool {
    pod.metadata.deletion_timestamp.is_some()
}

/// Whether it has neither finished nor been deleted.
pub fn is_live(pod: &Pod) -> bool {
    !is_terminal(pod) && !is_terminating(pod)
}

/// `metadata.uid`, or the empty string.
pub fn uid(pod: &Pod) -> &str {
    pod.metadata.uid.as_deref().unwrap_or_default()
}

/// `spec.restartPolicy`, or the empty string.
pub fn restart_policy(pod: &Pod) -> &str {
    pod.spec.as_ref().and_then(|spec| spec.restart_policy.as_deref()).unwrap_or_default()
}

/// The first condition of this type.
pub fn condition<'a>(pod: &'a Pod, type_: &str) -> Option<&'a PodCondition> {
    pod.status.as_ref()?.conditions.as_ref()?.iter().find(|condition| condition.type_ == type_)
}

/// Whether the first condition of this type is `True`.
pub fn holds(pod: &Pod, type_: &str) -> bool {
    condition(pod, type_).is_some_and(|condition| condition.status == "True")
}

/// Whether the `Ready` condition is `True`.
pub fn is_ready(pod: &Pod) -> bool {
    holds(pod, "Ready")
}

/// The node that it is bound to.
pub fn node_name(pod: &Pod) -> Option<&str> {
    pod.spec.as_ref()?.node_name.as_deref().filter(|name| !name.is_empty())
}

/// Whether an init container is a sidecar, which runs on beside the app containers.
pub fn is_sidecar(init_container: &Container) -> bool {
    init_container.restart_policy.as_deref() == Some("Always")
}

/// `status.reason`, or the empty string.
pub fn reason(pod: &Pod) -> &str {
    pod.status.as_ref().and_then(|status| status.reason.as_deref()).unwrap_or_default()
}

/// `status.message`, or the empty string.
pub fn message(pod: &Pod) -> &str {
    pod.status.as_ref().and_then(|status| status.message.as_deref()).unwrap_or_default()
}

/// `status.conditions`.
pub fn conditions(pod: &Pod) -> &[PodCondition] {
    pod.status.as_ref().and_then(|status| status.conditions.as_deref()).unwrap_or_default()
}

/// `spec.initContainers`, sidecars included.
pub fn init_containers(pod: &Pod) -> &[Container] {
    pod.spec.as_ref().and_then(|spec| spec.init_containers.as_deref()).unwrap_or_default()
}

/// `spec.containers`.
pub fn app_containers(pod: &Pod) -> &[Container] {
    pod.spec.as_ref().map_or(&[], |spec| &spec.containers)
}

/// `status.initContainerStatuses`.
pub fn init_statuses(pod: &Pod) -> &[ContainerStatus] {
    pod.status.as_ref().and_then(|s| s.init_container_statuses.as_deref()).unwrap_or_default()
}

/// The statuses of the init containers that have to complete, which sidecars do not.
pub fn blocking_init_statuses(pod: &Pod) -> impl Iterator<Item = &ContainerStatus> {
    init_statuses(pod).iter().filter(|status| {
        !init_containers(pod).iter().any(|spec| spec.name == status.name && is_sidecar(spec))
    })
}

/// `status.containerStatuses`.
pub fn app_statuses(pod: &Pod) -> &[ContainerStatus] {
    pod.status.as_ref().and_then(|status| status.container_statuses.as_deref()).unwrap_or_default()
}

/// A container's `state.waiting`.
pub fn waiting(status: &ContainerStatus) -> Option<&ContainerStateWaiting> {
    status.state.as_ref()?.waiting.as_ref()
}

/// A container's `state.waiting.reason`, or the empty string.
pub fn waiting_reason(status: &ContainerStatus) -> &str {
    waiting(status).and_then(|waiting| waiting.reason.as_deref()).unwrap_or_default()
}

/// A container's `state.running`.
pub fn running(status: &ContainerStatus) -> Option<&ContainerStateRunning> {
    status.state.as_ref()?.running.as_ref()
}

/// A container's `state.terminated`.
pub fn terminated(status: &ContainerStatus) -> Option<&ContainerStateTerminated> {
    status.state.as_ref()?.terminated.as_ref()
}

/// A container's `lastState.terminated`.
pub fn last_terminated(status: &ContainerStatus) -> Option<&ContainerStateTerminated> {
    status.last_state.as_ref()?.terminated.as_ref()
}

/// What a node must set aside for the pod: the most that its containers request at any one time.
pub fn requests(spec: &PodSpec) -> Resources {
    let mut total = peak(spec, |container| {
        Resources::of(container.resources.as_ref().and_then(|r| r.requests.as_ref()))
    });
    let pod_level = Resources::of(spec.resources.as_ref().and_then(|r| r.requests.as_ref()));
    for (name, amount) in pod_level.iter() {
        total.set(name, amount);
    }
    total.add(&Resources::of(spec.overhead.as_ref()));
    total
}

/// The highest sum of `amount` over the containers that run together at some point of a pod's life.
pub fn peak(spec: &PodSpec, amount: impl Fn(&Container) -> Resources) -> Resources {
    let mut running = Resources::default();
    let mut while_initialising = Resources::default();
    for container in spec.init_containers.iter().flatten() {
        let mut with_sidecars = amount(container);
        with_sidecars.add(&running);
        while_initialising.raise_to(&with_sidecars);
        if is_sidecar(container) {
            running = with_sidecars;
        }
    }
    for container in &spec.containers {
        running.add(&amount(container));
    }
    running.raise_to(&while_initialising);
    running
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_init_container_runs_beside_the_sidecars_before_it() {
        let spec = serde_json::from_value(json!({
            "initContainers": [
                {"name": "proxy", "restartPolicy": "Always", "resources": {"requests": {"cpu": "100m", "memory": "1Mi"}}},
                {"name": "migrate", "resources": {"requests": {"cpu": "1"}}},
            ],
            "containers": [{"name": "app", "resources": {"requests": {"cpu": "200m", "memory": "4Mi"}}}],
            "overhead": {"cpu": "10m"},
        }))
        .unwrap();
        let requests = requests(&spec);
        assert_eq!(requests.get("cpu").to_string(), "1110m");
        assert_eq!(requests.get("memory").to_string(), "5Mi");
    }
}
