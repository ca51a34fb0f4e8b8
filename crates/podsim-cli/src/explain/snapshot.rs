//! Pods with their nodes and events, wherever they were read from.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::core::v1::{Event, Node, Pod};
use podsim_classify::{Classification, Context, Diagnosis};
use podsim_kube::pod;
use podsim_report::{DebugSettings, Evidence, PodDebugInfo, Trigger};

use crate::dump::{self, AgesFrom, Spool};
use crate::outcome;

#[derive(Default)]
pub struct Snapshot {
    /// As structs, the pods of a large cluster would take gigabytes.
    pods: Spool<Pod>,
    /// The nodes that pods are bound to.
    pub homes: BTreeSet<String>,
    /// Why such a pod has no node is read from all the nodes.
    pub has_an_unbound_pod: bool,
    pub around: Surroundings,
}

#[derive(Default)]
pub struct Surroundings {
    /// By name. `None` is a node known to be gone; one that was not looked up has no entry.
    pub nodes: BTreeMap<String, Option<Node>>,
    /// By the namespace and the name of their pod. Those of a node have no namespace.
    events: BTreeMap<(Option<String>, String), Vec<Event>>,
}

pub struct Explanation<'a> {
    pub pod: &'a Pod,
    pub classification: Classification,
    pub ages_from: AgesFrom,
    /// Whether the cause would be another if the dump was taken later than it shows.
    pub changes_with_time: bool,
    around: &'a Surroundings,
}

impl Snapshot {
    pub fn add_pod(&mut self, mut pod: Pod) -> Result<(), dump::Error> {
        pod.metadata.managed_fields = None;
        self.homes.extend(pod::node_name(&pod).map(str::to_owned));
        self.has_an_unbound_pod |= pod::node_name(&pod).is_none();
        self.pods.push(&pod)
    }

    pub fn add_node(&mut self, mut node: Node) {
        node.metadata.managed_fields = None;
        self.around.nodes.insert(node.metadata.name.clone().unwrap_or_default(), Some(node));
    }

    pub fn add_event(&mut self, mut event: Event) {
        event.metadata.managed_fields = None;
        let about = &event.involved_object;
        let namespace = match about.kind.as_deref().unwrap_or_default() {
            "Pod" | "" => Some(about.namespace.clone().unwrap_or_default()),
            "Node" => None,
            _ => return,
        };
        let key = (namespace, about.name.clone().unwrap_or_default());
        let events = self.around.events.entry(key).or_default();
        // An Event is large, and most pods have few.
        if events.len() < 8 {
            events.reserve_exact(1);
        }
        events.push(event);
    }

    /// Those of `names` that have not been looked up.
    pub fn unknown_nodes(&self, names: &BTreeSet<String>) -> Vec<String> {
        names.iter().filter(|name| !self.around.nodes.contains_key(*name)).cloned().collect()
    }

    pub fn explain(
        self,
        ages_from: AgesFrom,
        mut visit: impl FnMut(&Explanation<'_>) -> outcome::Result<()>,
    ) -> outcome::Result<()> {
        let (around, latest) = (&self.around, ages_from.latest());
        self.pods.drain(|pod| {
            let pod = &pod;
            let at = |now| {
                let context = Context::at(now).events(around.events_of(pod));
                match around.node_of(pod) {
                    Some(node) => context.node(node),
                    None if pod::node_name(pod).is_none() => {
                        context.nodes(around.nodes.values().flatten())
                    }
                    None => context,
                }
            };
            let classification = Classification::of(pod, &at(ages_from.time));
            let changes_with_time = latest.is_some_and(|latest| {
                Diagnosis::of(pod, &at(latest)).finding.cause
                    != classification.diagnosis.finding.cause
            });
            visit(&Explanation { pod, classification, ages_from, changes_with_time, around })
        })
    }
}

impl Surroundings {
    fn node_of(&self, pod: &Pod) -> Option<Option<&Node>> {
        self.nodes.get(pod::node_name(pod)?).map(Option::as_ref)
    }

    /// With those that name no namespace, which may still name the pod's UID.
    fn events_of(&self, pod: &Pod) -> impl Iterator<Item = &Event> {
        let namespaces =
            BTreeSet::from([pod.metadata.namespace.as_deref().unwrap_or_default(), ""]);
        namespaces.into_iter().flat_map(|namespace| self.events_about(Some(namespace), name(pod)))
    }

    fn events_about(&self, namespace: Option<&str>, name: &str) -> &[Event] {
        let key = (namespace.map(str::to_owned), name.to_owned());
        self.events.get(&key).map_or(&[], Vec::as_slice)
    }
}

impl Explanation<'_> {
    /// `None` for a pod of which nothing at all is known.
    pub fn report(&self) -> Option<PodDebugInfo> {
        let Self { pod, around, .. } = *self;
        let of_node = pod::node_name(pod).map(|node| around.events_about(None, node));
        let events = around.events_of(pod).chain(of_node.unwrap_or_default());
        let mut evidence = Evidence::default().events(events);
        if let Some(node) = around.node_of(pod) {
            evidence = evidence.node(node);
        }
        let trigger = Trigger::for_inspection(pod, self.ages_from.time);
        PodDebugInfo::render(pod, &evidence, trigger, &DebugSettings::default())
    }
}

pub fn namespace(pod: &Pod) -> &str {
    pod.metadata.namespace.as_deref().filter(|name| !name.is_empty()).unwrap_or("default")
}

pub fn name(pod: &Pod) -> &str {
    pod.metadata.name.as_deref().unwrap_or_default()
}
