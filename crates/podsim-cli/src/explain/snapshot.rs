//! Pods with their nodes and events, wherever they were read from.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{Event, Node, Pod};
use k8s_openapi::jiff::Timestamp;
use podsim_classify::{Classification, Context};
use podsim_kube::pod;
use podsim_report::{DebugSettings, Evidence, PodDebugInfo, Trigger};
use serde::Serialize;

#[derive(Default)]
pub struct Snapshot {
    pub pods: Vec<Pod>,
    /// By name. `None` is a node known to be gone; one that was not looked up has no entry.
    pub nodes: BTreeMap<String, Option<Node>>,
    /// By the name of the object that they are about.
    events: BTreeMap<String, Vec<Event>>,
}

#[derive(Serialize)]
pub struct Explanation<'a> {
    pub namespace: &'a str,
    pub name: &'a str,
    #[serde(flatten)]
    pub classification: Classification,
    /// Null for a pod of which nothing at all is known.
    pub report: Option<PodDebugInfo>,
    #[serde(skip)]
    pub pod: &'a Pod,
}

impl Snapshot {
    pub fn add_node(&mut self, node: Node) {
        self.nodes.insert(node.metadata.name.clone().unwrap_or_default(), Some(node));
    }

    pub fn add_event(&mut self, event: Event) {
        let about = event.involved_object.name.clone().unwrap_or_default();
        self.events.entry(about).or_default().push(event);
    }

    /// The nodes that the chosen pods are bound to, and that have not been looked up.
    pub fn unknown_nodes(&self, is_chosen: fn(&Pod) -> bool) -> Vec<String> {
        let mut names: Vec<_> = (self.pods.iter().filter(|pod| is_chosen(pod)))
            .filter_map(pod::node_name)
            .filter(|name| !self.nodes.contains_key(*name))
            .map(str::to_owned)
            .collect();
        names.sort();
        names.dedup();
        names
    }

    pub fn explain(&self, now: Timestamp) -> Vec<Explanation<'_>> {
        self.pods.iter().map(|pod| self.explain_pod(pod, now)).collect()
    }

    fn explain_pod<'a>(&self, pod: &'a Pod, now: Timestamp) -> Explanation<'a> {
        let name = pod.metadata.name.as_deref().unwrap_or_default();
        let about = |name: &str| self.events.get(name).into_iter().flatten();
        let mut context = Context::at(now).events(about(name));
        // A pod may have the name of its node.
        let node_name = pod::node_name(pod).filter(|node| *node != name);
        let mut evidence =
            Evidence::default().events(about(name).chain(node_name.into_iter().flat_map(about)));
        if let Some(node) = pod::node_name(pod).and_then(|name| self.nodes.get(name)) {
            context = context.node(node.as_ref());
            evidence = evidence.node(node.as_ref());
        }
        let classification = Classification::of(pod, &context);
        let trigger = Trigger::for_inspection(pod, now);
        let report = PodDebugInfo::render(pod, &evidence, trigger, &DebugSettings::default());
        Explanation { namespace: namespace(pod), name, classification, report, pod }
    }
}

pub fn namespace(pod: &Pod) -> &str {
    pod.metadata.namespace.as_deref().filter(|name| !name.is_empty()).unwrap_or("default")
}
