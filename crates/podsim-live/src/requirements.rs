//! A scenario's simulated run, which shows what it will need of a real cluster.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::core::v1::{Container, Pod};
use podsim_apiserver::{Change, ChangeKind, Object, Resource, ResourceId};
use podsim_cluster::behavior::{Pull, Subject};
use podsim_cluster::{Behavior, BuiltIn, NodeSpec};
use podsim_kube::{Quantity, pod};
use podsim_scenario::{Action, Invariant, Kind, Options, Registry, Scenario, simulate};
use podsim_sim::faults::FaultKind;
use serde_json::{Value, json};

/// A pod that asks for more than this does not share a node with other scenarios.
const SHARED_MILLICPUS: i64 = 100;
const SHARED_BYTES: i64 = 512 << 20;
/// The default storage class's.
const PROVISIONER: &str = "podsim.dev/memory";
/// The API groups that the control plane in a container does not serve.
const SWITCHED_OFF: [&str; 2] = ["resource.k8s.io", "flowcontrol.apiserver.k8s.io"];

/// Something that not every cluster offers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Need {
    /// Nodes of the names, labels and taints that it describes.
    NamedNodes,
    /// To cordon, taint, label or silence them.
    ChangedNodes,
    /// To add and remove machines.
    NewNodes,
    /// Nodes of exactly the size that it describes.
    Capacity,
    /// Pods that may preempt others.
    Priorities,
    /// Images that differ from each other, arrive slowly or are missing.
    Registry,
    /// Parts of the control plane switched off.
    DisabledParts,
    /// That no other scenario runs beside it.
    Solitude,
}

/// An image on one node.
#[derive(Clone, Debug)]
pub struct Stock {
    pub image: String,
    pub pull: Option<Pull>,
}

#[derive(Debug, Default)]
pub struct Requirements {
    pub elapsed: Duration,
    pub needs: BTreeSet<Need>,
    /// Why no real cluster can act it out.
    pub obstacle: Option<String>,
    /// The kinds that it writes or looks at.
    pub kinds: BTreeMap<ResourceId, Kind>,
    /// Those that it starts with, then those that it adds.
    pub nodes: Vec<NodeSpec>,
    /// For each node's name, the images that may be asked of it.
    pub stock: BTreeMap<String, Vec<Stock>>,
    /// The containers that cannot start, each with its image.
    pub unstartable: BTreeSet<(String, String)>,
    /// The `spec` of each CustomResourceDefinition that it applies.
    pub definitions: BTreeMap<String, Value>,
    startable: BTreeSet<(String, String)>,
}

impl Requirements {
    pub fn of(scenario: &Arc<Scenario>, registry: &Registry) -> Self {
        let outcome = simulate(
            scenario,
            registry,
            Options { history: true, as_if_live: true, ..Options::default() },
        );
        let nodes = scenario.cluster.nodes.clone();
        let mut requirements = Self { elapsed: outcome.elapsed, nodes, ..Self::default() };
        let definitions = outcome
            .report
            .writes()
            .map(|change| &change.object)
            .filter(|object| object.resource == ResourceId::CUSTOM_RESOURCE_DEFINITIONS);
        let built_in = podsim_apiserver::built_in_kinds(Default::default()).clone();
        let kinds = definitions.fold(built_in, |kinds, it| kinds.with_definition(&it.value()));
        requirements.read(scenario, &kinds);
        // What existed before the first step has no writer.
        for change in outcome.report.writes().filter(|change| !change.writer.is_empty()) {
            requirements.observe(scenario, change);
        }
        if let Some(id) = requirements.kinds.keys().find(|id| SWITCHED_OFF.contains(&id.group())) {
            requirements.cannot(format!("it uses {id}, which live runs leave out"));
        }
        requirements
    }

    /// Whether the nodes' own registry can serve every image under its name.
    pub fn has_plain_images(&self) -> bool {
        self.stock.values().flatten().all(|Stock { image, .. }| {
            let host = image.rsplit_once('/').map_or("", |(host, _)| host);
            !host.contains(':')
                && image.chars().all(|c| c.is_ascii_alphanumeric() || "._-/:".contains(c))
        })
    }

    fn cannot(&mut self, why: impl Into<String>) {
        self.obstacle.get_or_insert(why.into());
    }

    fn read(&mut self, scenario: &Scenario, kinds: &podsim_apiserver::Kinds) {
        let always =
            [ResourceId::PODS, ResourceId::EVENTS, ResourceId::NODES, ResourceId::NAMESPACES];
        let mut words: Vec<_> = always.iter().map(ResourceId::plural).collect();
        for step in &scenario.steps {
            match &step.action {
                Action::Expect(expect) => words.push(&expect.expectation.subject.kind),
                Action::StopNode(_) | Action::StartNode(_) => self.need_alone(Need::ChangedNodes),
                Action::RemoveNode(_) => self.need_alone(Need::NewNodes),
                Action::AddNode(nodes) => {
                    self.nodes.extend_from_slice(nodes);
                    self.need_alone(Need::NewNodes);
                }
                _ => {}
            }
        }
        for invariant in &scenario.invariants {
            match invariant {
                Invariant::Always(it) | Invariant::Never(it) | Invariant::Stays(it) => {
                    words.push(&it.subject.kind)
                }
                Invariant::EndsAsWithoutFaults => {
                    self.cannot("`endsAsWithoutFaults` compares two exact runs")
                }
                _ => {}
            }
        }
        for resource in words.iter().filter_map(|word| kinds.resolve(word)) {
            if resource.id == resource.stored_as && !resource.is_custom {
                self.kinds.entry(resource.id.clone()).or_insert_with(|| Arc::clone(resource));
            }
        }
        if scenario.cluster.nodes != [NodeSpec::default()] {
            self.need_alone(Need::NamedNodes);
        } else if names(&json!((&scenario.cluster.behaviors, &scenario.steps)), &self.nodes[0].name)
        {
            self.needs.insert(Need::NamedNodes);
        }
        if !scenario.cluster.disabled.is_empty() {
            self.need_alone(Need::DisabledParts);
        }
        for part in [BuiltIn::Kubelet, BuiltIn::NodeLifecycle, BuiltIn::ServiceAccount] {
            if scenario.cluster.disabled.contains(&part) {
                self.cannot(format!("a real cluster does not become ready without `{part}`"));
            }
        }
        for kind in [
            FaultKind::StaleRead,
            FaultKind::KillPod,
            FaultKind::KillNode,
            FaultKind::SlowComponent,
        ] {
            if scenario.faults.may_bring(kind) {
                self.cannot(format!("the fault `{}` strikes only in the simulator", kind.name()));
            }
        }
    }

    fn need_alone(&mut self, need: Need) {
        self.needs.extend([need, Need::Solitude]);
    }

    fn observe(&mut self, scenario: &Scenario, change: &Change) {
        let Change { object, writer, .. } = change;
        let (resource, meta) = (&object.resource, &object.meta);
        let is_its_own =
            &**writer == podsim_scenario::STEP_WRITER || podsim_sim::author(change).is_some();
        let is_namespace = *resource == ResourceId::NAMESPACES;
        let home = if is_namespace { &meta.name } else { &meta.namespace };
        if !home.is_empty() && *home != scenario.cluster.namespace {
            if is_its_own {
                self.cannot(format!("it writes to a second namespace, {home}"));
            }
            return;
        }
        self.kinds.entry(resource.clone()).or_insert_with(|| kind_of(object));
        if *resource == ResourceId::PODS {
            self.observe_pod(scenario, change);
        } else if *resource == ResourceId::NODES {
            if is_its_own {
                self.need_alone(Need::ChangedNodes);
            }
            if mentions(object, "-pressure\"") {
                self.cannot("it runs a node out of memory or disk, which are the host's");
            }
        } else if *resource == ResourceId::CUSTOM_RESOURCE_DEFINITIONS
            && change.kind == ChangeKind::Added
        {
            self.definitions.insert(meta.name.clone(), object.value()["spec"].take());
        } else if home.is_empty() && is_its_own {
            self.needs.insert(Need::Solitude);
        }
        if *resource == ResourceId::PRIORITY_CLASSES {
            self.needs.insert(Need::Priorities);
        } else if *resource == ResourceId::DAEMON_SETS {
            self.needs.insert(Need::NamedNodes);
        } else if *resource == ResourceId::PERSISTENT_VOLUMES && mentions(object, PROVISIONER) {
            self.cannot("its volumes come from the simulator's own provisioner");
        } else if *resource == ResourceId::CRON_JOBS
            && !mentions(object, r#""schedule":"* * * * *""#)
        {
            self.cannot("its CronJob counts on the time of day at which a simulated run starts");
        }
    }

    fn observe_pod(&mut self, scenario: &Scenario, change: &Change) {
        let Ok(pod) = change.object.decode::<Pod>() else { return };
        let Some(spec) = &pod.spec else { return };
        let requests = pod::requests(spec);
        let is_large = requests.get("cpu") > Quantity::from_millis(SHARED_MILLICPUS)
            || requests.get("memory") > Quantity::from_bytes(SHARED_BYTES);
        if is_large || mentions(&change.object, "\"hostPort\"") {
            self.needs.insert(Need::Solitude);
        }
        let is_short = ["Insufficient ", "Too many pods", "OutOf"]
            .iter()
            .any(|it| mentions(&change.object, it));
        if is_short || (is_large && !scenario.controllers.is_empty()) {
            self.need_alone(Need::Capacity);
        }
        if spec.priority.is_some_and(|priority| priority > 0) {
            self.needs.insert(Need::Priorities);
        }
        if spec.host_pid == Some(true) || spec.share_process_namespace == Some(true) {
            self.cannot(
                "its containers share their processes, so the script would not be the first",
            );
        }
        let containers = |pod: &Pod| [pod::init_containers(pod), pod::app_containers(pod)].concat();
        let images = |pod: &Pod| containers(pod).into_iter().map(|it| it.image).collect::<Vec<_>>();
        let before = change.previous.as_ref().and_then(|previous| previous.decode::<Pod>().ok());
        if before.is_some_and(|before| images(&before) != images(&pod)) {
            self.needs.insert(Need::Registry);
        }
        for container in containers(&pod) {
            self.observe_container(scenario, &change.object, &container);
        }
        for status in [pod::init_statuses(&pod), pod::app_statuses(&pod)].concat() {
            if pod::waiting_reason(&status) == "InvalidImageName" {
                self.needs.insert(Need::Registry);
                self.stock
                    .values_mut()
                    .for_each(|stock| stock.retain(|it| it.image != status.image));
            }
        }
    }

    /// A real scheduler may choose another node, so this goes through all of them.
    fn observe_container(&mut self, scenario: &Scenario, pod: &Object, container: &Container) {
        let image = container.image.clone().unwrap_or_default();
        let limits = container.resources.as_ref().and_then(|it| it.limits.as_ref());
        for node in self.nodes.iter().map(|node| node.name.clone()).collect::<Vec<_>>() {
            let subject = Subject {
                image: &image,
                container: &container.name,
                pod: &pod.meta.name,
                namespace: &scenario.cluster.namespace,
                node: &node,
                labels: &pod.meta.labels,
            };
            let mut behaviors = scenario.cluster.behaviors.iter();
            let behavior = behaviors.find(|it| it.matcher.matches(&subject)).cloned();
            let Behavior { runs, pull, exec, .. } = behavior.unwrap_or_default();
            let stock = self.stock.entry(node).or_default();
            if stock.iter().all(|it| it.image != image) {
                stock.push(Stock { image: image.clone(), pull });
            }
            if pull.is_some() {
                self.needs.insert(Need::Registry);
            }
            if runs.iter().any(|run| run.oom_after.is_some())
                && !limits.is_some_and(|it| it.contains_key("memory"))
            {
                self.cannot(format!(
                    "container {} has `oomAfter` but no memory limit",
                    container.name
                ));
            }
            if !exec.is_empty() {
                self.cannot(format!(
                    "container {} has `exec` rules, which only the simulator follows",
                    container.name
                ));
            }
            let key = (container.name.clone(), image.clone());
            if runs.iter().any(|run| run.start_error) {
                self.unstartable.insert(key.clone());
            }
            if runs.is_empty() || runs.iter().any(|run| !run.start_error) {
                self.startable.insert(key.clone());
            }
            if self.startable.contains(&key) && self.unstartable.contains(&key) {
                self.cannot(format!(
                    "container {} has `startError` at only some of its starts",
                    container.name
                ));
            }
        }
    }
}

fn mentions(object: &Object, text: &str) -> bool {
    str::from_utf8(&object.json).is_ok_and(|json| json.contains(text))
}

/// Whether any text in `value` is this name, alone or after a kind.
fn names(value: &Value, name: &str) -> bool {
    match value {
        Value::String(text) => text.rsplit('/').next() == Some(name),
        Value::Array(items) => items.iter().any(|item| names(item, name)),
        Value::Object(fields) => fields.values().any(|field| names(field, name)),
        Value::Null | Value::Bool(_) | Value::Number(_) => false,
    }
}

fn kind_of(object: &Object) -> Kind {
    let version = object.api_version().rsplit('/').next().unwrap_or_default();
    let plain = Resource::new(object.resource.clone(), version, object.kind());
    Arc::new(Resource { namespaced: !object.meta.namespace.is_empty(), ..plain })
}
