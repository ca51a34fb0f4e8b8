//! A Service, and the pods behind it, as its endpoints are worked out from them.

use std::{collections::BTreeMap, sync::Arc};

use k8s_openapi::{
    api::core::v1::{ContainerPort, Pod, ServicePort},
    apimachinery::pkg::util::intstr::IntOrString,
};
use podsim_apiserver::Object;
use podsim_kube::{Selector, pod};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::label_index::Labels;

pub(super) struct Service {
    pub object: Arc<Object>,
    spec: Spec,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    selector: Labels,
    #[serde(rename = "type")]
    type_: String,
    #[serde(rename = "clusterIP")]
    cluster_ip: String,
    publish_not_ready_addresses: bool,
    ports: Vec<ServicePort>,
}

/// A port as EndpointSlices and Endpoints list it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Port {
    #[serde(default)]
    name: String,
    port: i32,
    protocol: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    app_protocol: Option<String>,
}

/// What endpoints say of a pod.
#[derive(PartialEq)]
pub(super) struct Backend {
    /// None until it has an address, and once it has finished.
    pub ip: Option<String>,
    pub node: Option<String>,
    pub is_ready: bool,
    pub is_terminating: bool,
    uid: String,
    hostname: Option<String>,
    subdomain: Option<String>,
    named_ports: Vec<ContainerPort>,
}

impl From<&Pod> for Backend {
    fn from(pod: &Pod) -> Self {
        let sidecars = pod::init_containers(pod).iter().filter(|init| pod::is_sidecar(init));
        let ports = pod::app_containers(pod)
            .iter()
            .chain(sidecars)
            .flat_map(|it| it.ports.iter().flatten());
        Self {
            ip: pod
                .status
                .as_ref()
                .filter(|_| !pod::is_terminal(pod))
                .and_then(|it| it.pod_ip.clone()),
            node: pod::node_name(pod).map(str::to_owned),
            is_ready: pod::is_ready(pod),
            is_terminating: pod::is_terminating(pod),
            uid: pod.metadata.uid.clone().unwrap_or_default(),
            hostname: pod.spec.as_ref().and_then(|spec| spec.hostname.clone()),
            subdomain: pod.spec.as_ref().and_then(|spec| spec.subdomain.clone()),
            named_ports: ports.filter(|port| port.name.is_some()).cloned().collect(),
        }
    }
}

/// The pods that have an address, by name, grouped by the ports on which they serve.
pub(super) type Groups<'a> = BTreeMap<Vec<Port>, BTreeMap<&'a str, &'a Backend>>;

impl Service {
    pub fn of(object: Arc<Object>) -> Option<Self> {
        Some(Self { spec: object.spec().ok()?, object })
    }

    /// None if its endpoints are not the controller's to keep.
    pub fn selector(&self) -> Option<Selector> {
        let is_managed = !self.spec.selector.is_empty() && self.spec.type_ != "ExternalName";
        is_managed.then(|| Selector::from_labels(&self.spec.selector))
    }

    pub fn publishes_not_ready(&self) -> bool {
        self.spec.publish_not_ready_addresses
    }

    pub fn is_portless(&self) -> bool {
        self.spec.ports.is_empty()
    }

    /// The labels that its EndpointSlices and its Endpoints inherit.
    pub fn labels(&self) -> Labels {
        let mut labels = self.object.meta.labels.clone();
        if self.spec.cluster_ip == "None" {
            labels.insert("service.kubernetes.io/headless".to_owned(), String::new());
        }
        labels
    }

    pub fn group<'a>(&self, pods: impl Iterator<Item = (&'a String, &'a Backend)>) -> Groups<'a> {
        let mut groups = Groups::new();
        for (name, pod) in pods.filter(|(_, pod)| pod.ip.is_some()) {
            let ports = self.spec.ports.iter().filter_map(|port| resolve(port, pod)).collect();
            groups.entry(ports).or_default().insert(name, pod);
        }
        groups
    }

    /// The fields that an address has in both APIs.
    pub fn target(&self, name: &str, pod: &Backend) -> Value {
        let meta = &self.object.meta;
        let reference =
            json!({"kind": "Pod", "namespace": meta.namespace, "name": name, "uid": pod.uid});
        let mut target = json!({"targetRef": reference});
        let hostname = pod.hostname.as_ref().filter(|_| pod.subdomain.as_ref() == Some(&meta.name));
        for (field, value) in [("nodeName", pod.node.as_ref()), ("hostname", hostname)] {
            value.into_iter().for_each(|value| target[field] = value.as_str().into());
        }
        target
    }
}

/// None if it names a port that the pod does not have.
fn resolve(port: &ServicePort, pod: &Backend) -> Option<Port> {
    let number = match &port.target_port {
        None => port.port,
        Some(IntOrString::Int(number)) => *number,
        Some(IntOrString::String(name)) => {
            let is_meant = |it: &&ContainerPort| {
                it.name.as_ref() == Some(name) && it.protocol == port.protocol
            };
            pod.named_ports.iter().find(is_meant)?.container_port
        }
    };
    Some(Port {
        name: port.name.clone().unwrap_or_default(),
        port: number,
        protocol: port.protocol.clone(),
        app_protocol: port.app_protocol.clone(),
    })
}
