//! Which nodes suit a DaemonSet, and the pod that is tied to each.

use std::collections::BTreeMap;

use k8s_openapi::{
    api::{
        apps::v1::DaemonSetSpec,
        core::v1::{Node, Pod, Taint, Toleration},
    },
    apimachinery::pkg::apis::meta::v1::ObjectMeta,
};
use podsim_apiserver::{Object, ResourceId};
use podsim_kube::fit::{self, NodeAffinity, NodeRef};
use serde_json::{Value, json};

use crate::{
    controllers::common::{Child, Member, REVISION_LABEL, Revision, template},
    frame::Observed,
};

/// The node conditions that never keep a daemon away, and the effects of their taints.
const TOLERATED: [(&str, &str); 6] = [
    ("not-ready", "NoExecute"),
    ("unreachable", "NoExecute"),
    ("disk-pressure", "NoSchedule"),
    ("memory-pressure", "NoSchedule"),
    ("pid-pressure", "NoSchedule"),
    ("unschedulable", "NoSchedule"),
];

/// What placement needs of a node.
#[derive(PartialEq)]
pub(super) struct Host {
    labels: BTreeMap<String, String>,
    taints: Vec<Taint>,
}

impl Host {
    pub fn of(node: &Node) -> Self {
        Self {
            labels: node.metadata.labels.clone().unwrap_or_default(),
            taints: node.spec.as_ref().and_then(|spec| spec.taints.clone()).unwrap_or_default(),
        }
    }
}

pub(super) struct Daemon {
    pub member: Member,
    /// The node that it is on, or waits to be bound to.
    pub target: Option<Box<str>>,
}

impl Child for Daemon {
    const RESOURCE: ResourceId = ResourceId::PODS;

    fn read(change: &Observed) -> Option<Self> {
        let member = Member::read(change)?;
        let target = member.node.clone().or_else(|| named_node(change.pod()?));
        Some(Self { member, target })
    }

    fn object(&self) -> &Object {
        &self.member.object
    }
}

fn named_node(pod: &Pod) -> Option<Box<str>> {
    let affinity = NodeAffinity::of(pod.spec.as_ref()?);
    affinity.named_nodes()?.first().copied().map(Box::from)
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Suitability {
    Fit,
    /// A pod that is there may stay, but none is started.
    Tolerable,
    Unfit,
    /// There is no such node.
    Gone,
}

pub(super) struct Placement<'s> {
    pub hash: &'s str,
    template: &'s Value,
    generation: Option<&'s String>,
    node_name: Option<String>,
    affinity: NodeAffinity,
    tolerations: Vec<Toleration>,
}

pub(super) fn hash_of(revision: &Revision) -> Option<&str> {
    revision.object.meta.labels.get(REVISION_LABEL).map(String::as_str)
}

impl<'s> Placement<'s> {
    pub fn new(spec: &DaemonSetSpec, metadata: &'s ObjectMeta, revision: &'s Revision) -> Self {
        let pod = spec.template.spec.clone().unwrap_or_default();
        let mut tolerations = pod.tolerations.clone().unwrap_or_default();
        let network =
            (pod.host_network == Some(true)).then_some(("network-unavailable", "NoSchedule"));
        for (condition, effect) in TOLERATED.into_iter().chain(network) {
            let added = Toleration {
                key: Some(format!("node.kubernetes.io/{condition}")),
                operator: Some("Exists".to_owned()),
                effect: Some(effect.to_owned()),
                ..Toleration::default()
            };
            let is_same = |own: &&mut Toleration| {
                Toleration { toleration_seconds: None, ..(*own).clone() } == added
            };
            match tolerations.iter_mut().find(is_same) {
                Some(own) => *own = added,
                None => tolerations.push(added),
            }
        }
        Self {
            hash: hash_of(revision).unwrap_or_default(),
            template: &revision.template,
            generation: metadata
                .annotations
                .as_ref()
                .and_then(|all| all.get("deprecated.daemonset.template.generation")),
            affinity: NodeAffinity::of(&pod),
            node_name: pod.node_name.filter(|name| !name.is_empty()),
            tolerations,
        }
    }

    pub fn judge(&self, name: &str, host: &Host) -> Suitability {
        let is_selected = self.node_name.as_ref().is_none_or(|only| only == name)
            && self.affinity.allows(NodeRef { name, labels: &host.labels });
        let evicts = |taint: &Taint| {
            taint.effect == "NoExecute" && !fit::is_tolerated(taint, &self.tolerations)
        };
        if !is_selected || host.taints.iter().any(evicts) {
            Suitability::Unfit
        } else if fit::blocking_taint(&host.taints, &self.tolerations).is_some() {
            Suitability::Tolerable
        } else {
            Suitability::Fit
        }
    }

    /// A pod that the scheduler can bind only to `node`.
    pub fn pod(&self, set: &str, node: &str) -> Value {
        let mut pod = template::pod(self.template, set);
        pod["metadata"]["labels"][REVISION_LABEL] = self.hash.into();
        if let Some(generation) = self.generation {
            pod["metadata"]["labels"]["pod-template-generation"] = generation.as_str().into();
        }
        pod["spec"]["tolerations"] = json!(self.tolerations);
        pod["spec"]["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"] = json!({
            "nodeSelectorTerms": [{"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]}],
        });
        pod
    }
}
