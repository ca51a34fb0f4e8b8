//! The scheduler, on Nodes without kubelets. The messages are those of a real 1.34 scheduler.

use podsim_apiserver::{DeleteOptions, ResourceId, Seed};
use serde_json::{Value, json};

use crate::{BuiltIn, ClusterConfig, harness::Harness};

const PODS: ResourceId = ResourceId::PODS;

struct Cluster(Harness);

impl Cluster {
    /// Nodes of 2 CPUs, each in the zone that its first letter names.
    fn of(nodes: &[&str]) -> Self {
        Self::seeded(0, nodes)
    }

    fn seeded(seed: u64, nodes: &[&str]) -> Self {
        let running = [BuiltIn::Scheduler, BuiltIn::NodeLifecycle];
        let disabled = BuiltIn::ALL.iter().copied().filter(|it| !running.contains(it)).collect();
        let config = ClusterConfig { seed: Seed(seed), disabled, ..ClusterConfig::default() };
        let cluster = Self(Harness::start(config));
        for value in 1..=30 {
            let metadata = json!({"name": format!("p{value}")});
            cluster
                .0
                .create(json!({"kind": "PriorityClass", "metadata": metadata, "value": value}));
        }
        nodes.iter().for_each(|name| cluster.node(name));
        cluster
    }

    fn node(&self, name: &str) {
        let labels = json!({"kubernetes.io/hostname": name, "zone": name[..1]});
        self.0.create(json!({
            "kind": "Node",
            "metadata": {"name": name, "labels": labels},
            "status": {"allocatable": {"cpu": "2", "memory": "4Gi", "pods": "10"}},
        }));
    }

    /// Its `app` label is its name up to a hyphen.
    fn pod(&self, name: &str, cpu: &str, mut spec: Value) -> Option<String> {
        spec["containers"] =
            json!([{"name": "c", "image": "i", "resources": {"requests": {"cpu": cpu}}}]);
        if let Some(priority) = spec.get("priority") {
            spec["priorityClassName"] = format!("p{priority}").into();
        }
        let metadata = json!({"name": name, "labels": {"app": name.split('-').next()}});
        self.0.create(json!({"kind": "Pod", "metadata": metadata, "spec": spec}));
        self.node_of(name)
    }

    fn node_of(&self, pod: &str) -> Option<String> {
        self.0.get(&PODS, pod)["spec"]["nodeName"].as_str().map(str::to_owned)
    }

    fn message(&self, pod: &str) -> Value {
        self.0.get(&PODS, pod)["status"]["conditions"][0]["message"].take()
    }

    fn remove(&self, pod: &str) {
        let now = DeleteOptions { grace_period_seconds: Some(0), ..DeleteOptions::default() };
        self.0.writer.delete(&PODS, "default", pod, &now).poll_once().unwrap();
        self.0.cluster.flush();
    }

    fn preempted(&self) -> Vec<Value> {
        let events = self.0.list(&ResourceId::EVENTS).into_iter();
        let events = events.filter(|event| event["reason"] == "Preempted");
        events.map(|mut event| event["involvedObject"]["name"].take()).collect()
    }
}

fn term(app: &str, key: &str) -> Value {
    json!({"topologyKey": key, "labelSelector": {"matchLabels": {"app": app}}})
}

fn required(kind: &str, app: &str, key: &str) -> Value {
    json!({"affinity": {kind: {"requiredDuringSchedulingIgnoredDuringExecution": [term(app, key)]}}})
}

fn spread(app: &str, when: &str) -> Value {
    let mut constraint = term(app, "zone");
    constraint["maxSkew"] = 1.into();
    constraint["whenUnsatisfiable"] = when.into();
    json!({"topologySpreadConstraints": [constraint]})
}

#[tokio::test(start_paused = true)]
async fn a_failure_counts_the_nodes_under_each_reason() {
    let cluster = Cluster::of(&[]);
    cluster.pod("early", "1500m", json!({}));
    assert_eq!(cluster.message("early"), "no nodes available to schedule pods");
    ["a", "b", "c"].iter().for_each(|name| cluster.node(name));
    cluster.0.patch(&ResourceId::NODES, "b", json!({"spec": {"unschedulable": true}}));
    cluster.pod("late", "1", json!({"nodeSelector": {"zone": "a"}}));
    assert_eq!(
        cluster.message("late"),
        "0/3 nodes are available: 1 Insufficient cpu, 1 node(s) didn't match Pod's node \
         affinity/selector, 1 node(s) were unschedulable. no new claims to deallocate, preemption: \
         0/3 nodes are available: 1 No preemption victims found for incoming pod, 2 Preemption is \
         not helpful for scheduling."
    );
}

#[tokio::test(start_paused = true)]
async fn room_goes_to_the_first_waiting_pod_that_fits_it() {
    let cluster = Cluster::of(&["a"]);
    for (name, cpu) in [("one", "1"), ("two", "1"), ("big", "2"), ("first", "1"), ("second", "1")] {
        cluster.pod(name, cpu, json!({}));
    }
    cluster.0.patch_status(&PODS, "one", json!({"phase": "Succeeded"}));
    let placed = || ["big", "first", "second"].map(|pod| cluster.node_of(pod).is_some());
    assert_eq!(placed(), [false, true, false]);
    cluster.remove("two");
    assert_eq!(placed(), [false, true, true]);
}

#[tokio::test(start_paused = true)]
async fn gated_pods_and_those_of_other_schedulers_are_left_alone() {
    let cluster = Cluster::of(&["a"]);
    assert_eq!(cluster.pod("foreign", "1", json!({"schedulerName": "mine"})), None);
    assert_eq!(cluster.pod("gated", "1", json!({"schedulingGates": [{"name": "a.b/c"}]})), None);
    assert!(cluster.0.reasons("foreign").is_empty() && cluster.0.reasons("gated").is_empty());
    cluster.0.patch(&PODS, "gated", json!({"spec": {"schedulingGates": null}}));
    assert_eq!(cluster.node_of("gated").unwrap(), "a");
}

#[tokio::test(start_paused = true)]
async fn only_ties_depend_on_the_seed() {
    let mut first_choices = std::collections::BTreeSet::new();
    for seed in 0..6 {
        let cluster = Cluster::seeded(seed, &["a", "b"]);
        let first = cluster.pod("first", "500m", json!({}));
        assert_ne!(cluster.pod("second", "500m", json!({})), first);
        first_choices.insert(first);
    }
    assert_eq!(first_choices.len(), 2);
}

#[tokio::test(start_paused = true)]
async fn a_soft_taint_outweighs_a_preference_which_outweighs_load() {
    let cluster = Cluster::of(&["a", "b"]);
    cluster.pod("load", "1500m", json!({"nodeName": "a"}));
    let in_a = json!({"matchExpressions": [{"key": "zone", "operator": "In", "values": ["a"]}]});
    let prefers_a = json!({"affinity": {"nodeAffinity": {
        "preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 1, "preference": in_a}],
    }}});
    assert_eq!(cluster.pod("first", "10m", prefers_a.clone()).unwrap(), "a");
    let taints = json!([{"key": "old", "effect": "PreferNoSchedule"}]);
    cluster.0.patch(&ResourceId::NODES, "a", json!({"spec": {"taints": taints}}));
    assert_eq!(cluster.pod("second", "10m", prefers_a).unwrap(), "b");
}

#[tokio::test(start_paused = true)]
async fn affinity_waits_for_company_and_anti_affinity_binds_both_ways() {
    let cluster = Cluster::of(&["a1", "a2", "b1"]);
    assert_eq!(cluster.pod("cache", "2", required("podAffinity", "db", "zone")), None);
    cluster.pod("db-1", "1", json!({"nodeName": "a1"}));
    assert_eq!(cluster.node_of("cache").unwrap(), "a2");
    assert!(cluster.pod("flock-1", "0", required("podAffinity", "flock", "zone")).is_some());

    assert_eq!(cluster.pod("shy", "0", required("podAntiAffinity", "db", "zone")).unwrap(), "b1");
    assert_eq!(cluster.pod("db-2", "0", json!({"nodeSelector": {"zone": "b"}})), None);
    cluster.remove("shy");
    assert_eq!(cluster.node_of("db-2").unwrap(), "b1");
}

#[tokio::test(start_paused = true)]
async fn a_full_zone_holds_back_a_hard_spread_but_not_a_soft_one() {
    let cluster = Cluster::of(&["a1", "a2", "b1"]);
    cluster.pod("load", "2", json!({"nodeName": "b1"}));
    assert!(cluster.pod("web-1", "1", spread("web", "DoNotSchedule")).is_some());
    assert_eq!(cluster.pod("web-2", "1", spread("web", "DoNotSchedule")), None);
    assert!(cluster.pod("web-3", "1", spread("web", "ScheduleAnyway")).is_some());
    cluster.remove("load");
    assert_eq!(cluster.node_of("web-2").unwrap(), "b1");
}

#[tokio::test(start_paused = true)]
async fn the_pods_of_a_service_spread_by_default() {
    let cluster = Cluster::of(&["a", "b"]);
    let spec = json!({"selector": {"app": "web"}, "ports": [{"port": 80}]});
    cluster.0.create(json!({"kind": "Service", "metadata": {"name": "web"}, "spec": spec}));
    cluster.pod("load", "1", json!({"nodeName": "a"}));
    assert_eq!(cluster.pod("web-1", "10m", json!({})).unwrap(), "b");
    assert_eq!(cluster.pod("other", "10m", json!({})).unwrap(), "b");
    assert_eq!(cluster.pod("web-2", "10m", json!({})).unwrap(), "a");
}

#[tokio::test(start_paused = true)]
async fn preemption_takes_the_least_important_and_keeps_their_room() {
    let cluster = Cluster::of(&["a", "b"]);
    for (name, node, priority) in [("a1", "a", 1), ("a2", "a", 2), ("b1", "b", 2), ("b2", "b", 2)] {
        cluster.pod(name, "1", json!({"nodeName": node, "priority": priority}));
    }
    cluster.pod("patient", "1", json!({"priority": 1}));
    cluster.pod("urgent", "1", json!({"priority": 3}));
    assert_eq!(cluster.preempted(), ["a1"]);
    assert_eq!(cluster.message("urgent"), "0/2 nodes are available: 2 Insufficient cpu.");
    assert_eq!(cluster.0.get(&PODS, "urgent")["status"]["nominatedNodeName"], "a");

    cluster.0.patch(&ResourceId::NODES, "b", json!({"metadata": {"labels": {"poke": "1"}}}));
    assert_eq!(cluster.preempted(), ["a1"]);
    cluster.remove("a1");
    assert_eq!(
        (cluster.node_of("urgent").unwrap().as_str(), cluster.node_of("patient")),
        ("a", None)
    );
}

#[tokio::test(start_paused = true)]
async fn preemption_spares_a_budget_if_it_can() {
    let cluster = Cluster::of(&["a", "b"]);
    let spec = json!({"minAvailable": 1, "selector": {"matchLabels": {"app": "guarded"}}});
    cluster
        .0
        .create(json!({"kind": "PodDisruptionBudget", "metadata": {"name": "b"}, "spec": spec}));
    cluster.pod("guarded", "2", json!({"nodeName": "a", "priority": 1}));
    cluster.pod("exposed", "2", json!({"nodeName": "b", "priority": 2}));
    cluster.pod("first", "2", json!({"priority": 3}));
    assert_eq!(cluster.preempted(), ["exposed"]);
    cluster.pod("second", "2", json!({"priority": 3}));
    assert_eq!(cluster.preempted(), ["exposed", "guarded"]);
}

#[tokio::test(start_paused = true)]
async fn preemption_removes_only_the_pod_that_is_in_the_way() {
    let cluster = Cluster::of(&["a"]);
    cluster.pod("bystander", "0", json!({"priority": 1}));
    cluster.pod("rival", "0", json!({"priority": 2}));
    let mut spec = required("podAntiAffinity", "rival", "zone");
    spec["priority"] = 3.into();
    cluster.pod("urgent", "0", spec);
    assert_eq!(cluster.preempted(), ["rival"]);
}

/// `recorded.json` holds random clusters, and what kube-scheduler 1.34.3 did with each pod in turn.
/// A pod that it could not place was deleted. A Service selected the pods of the app `x`.
#[tokio::test(start_paused = true)]
async fn decisions_are_those_of_a_real_scheduler() {
    let cases: Vec<Vec<Value>> = serde_json::from_str(include_str!("recorded.json")).unwrap();
    assert_eq!(cases.len(), 10);
    for (number, case) in cases.into_iter().enumerate() {
        let cluster = Cluster::of(&[]);
        let spec = json!({"selector": {"app": "x"}, "ports": [{"port": 80}]});
        cluster.0.create(json!({"kind": "Service", "metadata": {"name": "x"}, "spec": spec}));
        case.iter().for_each(|step| replay(&cluster, step, number));
    }
}

fn replay(cluster: &Cluster, step: &Value, case: usize) {
    let object = step.get("node").unwrap_or(&step["pod"]);
    let name = object["metadata"]["name"].as_str().unwrap();
    cluster.0.create(object.clone());
    if object["kind"] == "Node" {
        return;
    }
    if let Some(node) = step["boundTo"].as_str() {
        // The real choice may have been one of several equally good ones.
        let is_chosen = (0..40).any(|_| {
            cluster.node_of(name).as_deref() == Some(node) || {
                cluster.remove(name);
                cluster.0.create(object.clone());
                false
            }
        });
        return assert!(is_chosen, "case {case}: {name} never went to {node}");
    }
    assert_eq!(cluster.message(name), step["message"], "case {case}: {name}");
    assert_eq!(cluster.0.get(&PODS, name)["status"]["nominatedNodeName"], step["nominated"]);
    let mut victims = cluster.preempted();
    victims.sort_by_key(Value::to_string);
    assert_eq!(victims, step["victims"].as_array().cloned().unwrap_or_default(), "case {case}");
    cluster.remove(name);
}
