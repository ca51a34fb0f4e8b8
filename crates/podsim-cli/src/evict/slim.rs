//! Cuts objects down to what a plan goes by, so that the largest cluster fits in memory.
//!
//! As structs, a container takes 4 kB with its resources and its status, and a volume 3 kB.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{
    Container, ContainerStatus, Node, Pod, PodSpec, ResourceRequirements, Volume,
};
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use podsim_kube::{Resources, pod};

/// Of a longer annotation, it matters only that it is there.
const LONGEST_ANNOTATION: usize = 128;

pub fn metadata(meta: &mut ObjectMeta) {
    meta.managed_fields = None;
    let values = meta.annotations.iter_mut().flat_map(|all| all.values_mut());
    values.filter(|value| value.len() > LONGEST_ANNOTATION).for_each(|value| *value = "…".into());
}

pub fn node(mut node: Node) -> Node {
    if let Some(status) = &mut node.status {
        status.images = None;
    }
    node
}

pub fn pod(mut pod: Pod) -> Pod {
    // Without a class, as in a pod written by hand, the plan works it out from each container.
    let has_class = pod.status.as_ref().is_some_and(|status| status.qos_class.is_some());
    if let Some(spec) = &mut pod.spec {
        if has_class {
            spec.containers = vec![as_one_container(spec)];
            spec.init_containers = None;
        }
        spec.containers
            .iter_mut()
            .chain(spec.init_containers.iter_mut().flatten())
            .for_each(container);
        retain(&mut spec.volumes, |volume| !is_made_from_the_api(volume));
    }
    if let Some(status) = &mut pod.status {
        for statuses in [&mut status.container_statuses, &mut status.init_container_statuses] {
            retain(statuses, |it| it.restart_count > 0 || pod::running(it).is_none());
            statuses.iter_mut().flatten().for_each(container_status);
        }
    }
    pod
}

/// It needs the same of a node as the pod's, and its image differs if any of their images does.
fn as_one_container(spec: &PodSpec) -> Container {
    fn requests(container: &Container) -> Option<&BTreeMap<String, Quantity>> {
        container.resources.as_ref()?.requests.as_ref()
    }
    let init = || spec.init_containers.iter().flatten();
    let peak = pod::peak(spec, |container| Resources::of(requests(container)));
    let names = spec.containers.iter().chain(init()).filter_map(requests).flat_map(|it| it.keys());
    let requests = names.map(|name| (name.clone(), Quantity(peak.get(name).to_string())));
    let lasting = spec.containers.iter().chain(init().filter(|it| pod::is_sidecar(it)));
    let ports = lasting.flat_map(|it| it.ports.iter().flatten());
    let mut images: Vec<_> = spec.containers.iter().filter_map(|it| it.image.as_deref()).collect();
    images.sort_unstable();
    Container {
        image: Some(images.join(" ")),
        ports: Some(ports.cloned().collect()),
        resources: Some(ResourceRequirements {
            requests: Some(requests.collect()),
            ..Default::default()
        }),
        ..Container::default()
    }
}

fn container(container: &mut Container) {
    let Container { image, mut ports, resources, restart_policy, .. } = std::mem::take(container);
    retain(&mut ports, |port| port.host_port.is_some());
    *container = Container { image, ports, resources, restart_policy, ..Container::default() };
}

fn container_status(status: &mut ContainerStatus) {
    let ContainerStatus { restart_count, state, .. } = std::mem::take(status);
    *status = ContainerStatus { restart_count, state, ..ContainerStatus::default() };
}

fn is_made_from_the_api(volume: &Volume) -> bool {
    volume.projected.is_some()
        || volume.config_map.is_some()
        || volume.secret.is_some()
        || volume.downward_api.is_some()
}

fn retain<T>(list: &mut Option<Vec<T>>, is_kept: impl Fn(&T) -> bool) {
    if let Some(items) = list {
        items.retain(is_kept);
        items.shrink_to_fit();
    }
}
