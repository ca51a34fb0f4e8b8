//! Tests of what the cluster does when its writes are refused, wait or come late.

mod each_write;
mod late;

use std::{future::ready, pin::Pin, sync::Arc, time::Duration};

use parking_lot::Mutex;
use podsim_apiserver::{
    Admission, AdmissionOperation, AdmissionRequest, ApiError, DeleteOptions, Propagation,
    Resource, ResourceId, Subresource,
};
use serde_json::{Value, json};

use crate::{
    BuiltIn, ClusterConfig, NodeSpec, behavior::ProbeKind, frame::USUAL_REACTION, harness::Harness,
};

const PODS: &ResourceId = &ResourceId::PODS;
const MAPS: &ResourceId = &ResourceId::CONFIG_MAPS;

#[derive(Clone, Copy, Debug)]
enum Trouble {
    Refused,
    DelayedSecs(u64),
}

struct Plugin<F>(Mutex<F>);

type Admitted<'a> = Pin<Box<dyn Future<Output = Result<(), ApiError>> + Send + 'a>>;

impl<F: FnMut(&AdmissionRequest) -> Option<Trouble> + Send> Admission for Plugin<F> {
    fn matches(&self, _: &Resource, _: Option<Subresource>) -> bool {
        true
    }

    fn mutate<'a>(&'a self, _: &'a mut AdmissionRequest) -> Admitted<'a> {
        Box::pin(ready(Ok(())))
    }

    fn validate<'a>(&'a self, request: &'a mut AdmissionRequest) -> Admitted<'a> {
        let trouble = if &*request.caller.name == "test" { None } else { self.0.lock()(request) };
        Box::pin(async move {
            match trouble {
                Some(Trouble::Refused) => return Err(ApiError::internal("the webhook is down")),
                Some(Trouble::DelayedSecs(secs)) => {
                    tokio::time::sleep(Duration::from_secs(secs)).await
                }
                None => {}
            }
            Ok(())
        })
    }
}

impl Harness {
    fn with_nodes(names: &[&str]) -> Self {
        let nodes = names.iter().map(|name| NodeSpec::named(*name)).collect();
        Self::start(ClusterConfig { nodes, ..ClusterConfig::default() })
    }

    /// Asks `decide` about each write that is not the test's own.
    fn admit(&self, decide: impl FnMut(&AdmissionRequest) -> Option<Trouble> + Send + 'static) {
        self.server.admit_with(Arc::new(Plugin(Mutex::new(decide))));
    }

    /// Makes trouble for the calls to one endpoint, such as `pods/status`, for some seconds from now.
    fn trouble(&self, endpoint: &'static str, trouble: Trouble, seconds: u64) {
        let (clock, end) =
            (self.clock.clone(), self.clock.elapsed() + Duration::from_secs(seconds));
        self.admit(move |request| {
            (endpoint_of(request) == endpoint && clock.elapsed() < end).then_some(trouble)
        });
    }

    fn delete_with(&self, resource: &ResourceId, name: &str, policy: Propagation) {
        let options = DeleteOptions { propagation: Some(policy), ..DeleteOptions::default() };
        self.writer.delete(resource, "default", name, &options).poll_once().unwrap();
        self.cluster.flush();
    }

    fn phase(&self, pod: &str) -> Value {
        self.get(PODS, pod)["status"]["phase"].take()
    }
}

fn endpoint_of(request: &AdmissionRequest) -> String {
    let plural = request.target.resource.id.plural();
    request.target.subresource.map_or(plural.to_owned(), |it| format!("{plural}/{}", it.name()))
}

fn pod_spec() -> Value {
    json!({"containers": [{"name": "c", "image": "i", "readinessProbe": {"tcpSocket": {"port": 80}}}]})
}

fn pod(name: &str) -> Value {
    json!({"kind": "Pod", "metadata": {"name": name, "labels": {"app": "bare"}}, "spec": pod_spec()})
}

fn workload(kind: &str, name: &str, replicas: i32) -> Value {
    let template = json!({"metadata": {"labels": {"app": name}}, "spec": pod_spec()});
    let spec = json!({"replicas": replicas, "selector": {"matchLabels": {"app": name}}, "template": template});
    json!({"kind": kind, "metadata": {"name": name}, "spec": spec})
}

#[tokio::test(start_paused = true)]
async fn a_refused_finalizer_removal_is_tried_again_ever_more_slowly() {
    let harness = Harness::only(&[BuiltIn::GarbageCollector]);
    harness.create(json!({"kind": "ConfigMap", "metadata": {"name": "a"}}));
    let (attempts, clock) = (Arc::new(Mutex::new(Vec::new())), harness.clock.clone());
    let noted = attempts.clone();
    harness.admit(move |_| {
        noted.lock().push(clock.elapsed().as_millis() as u64);
        (noted.lock().len() <= 4).then_some(Trouble::Refused)
    });
    harness.delete_with(MAPS, "a", Propagation::Foreground);
    assert_eq!(harness.get(MAPS, "a")["metadata"]["finalizers"], json!(["foregroundDeletion"]));
    harness.pass(3600).await;
    assert_eq!(harness.get(MAPS, "a"), Value::Null);
    let attempts = attempts.lock();
    assert_eq!(attempts.len(), 5);
    for (pair, back_off) in attempts.windows(2).zip([5, 10, 20, 40]) {
        let reaction = (pair[1] - pair[0]).checked_sub(back_off);
        assert!(reaction.is_some_and(|it| USUAL_REACTION.contains(&it)), "{attempts:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn an_owner_stays_until_its_dependents_could_be_orphaned() {
    let harness = Harness::with_nodes(&["a"]);
    harness.create(workload("ReplicaSet", "web", 1));
    harness.pass(5).await;
    harness.trouble("pods", Trouble::Refused, 10);
    harness.delete_with(&ResourceId::REPLICA_SETS, "web", Propagation::Orphan);
    harness.pass(9).await;
    assert_eq!(harness.list(&ResourceId::REPLICA_SETS).len(), 1);
    harness.pass(60).await;
    assert_eq!(harness.list(&ResourceId::REPLICA_SETS).len(), 0);
    assert_eq!(harness.column(PODS, "/metadata/ownerReferences"), [Value::Null]);
}

#[tokio::test(start_paused = true)]
async fn slow_pod_admission_parks_one_controller_which_then_sees_what_it_missed() {
    let harness = Harness::with_nodes(&["a"]);
    harness.admit(|request| {
        let is_new_pod =
            endpoint_of(request) == "pods" && request.operation == AdmissionOperation::Create;
        is_new_pod.then_some(Trouble::DelayedSecs(30))
    });
    harness.create(workload("ReplicaSet", "web", 1));
    harness.create(pod("bare"));
    harness.patch(&ResourceId::REPLICA_SETS, "web", json!({"spec": {"replicas": 2}}));
    harness.pass(29).await;
    assert_eq!(harness.column(PODS, "/status/phase"), ["Running"]);
    harness.pass(3600).await;
    assert_eq!(harness.column(PODS, "/status/phase"), ["Running"; 3]);
    assert_eq!(harness.get(&ResourceId::REPLICA_SETS, "web")["status"]["readyReplicas"], 2);
}

#[tokio::test(start_paused = true)]
async fn a_slow_status_of_one_pod_stops_neither_its_container_nor_another_pod() {
    let harness = Harness::with_nodes(&["a"]);
    harness.admit(|request| {
        (endpoint_of(request) == "pods/status" && request.target.name == "slow")
            .then_some(Trouble::DelayedSecs(30))
    });
    harness.create(pod("slow"));
    harness.create(pod("quick"));
    harness.pass(10).await;
    assert_eq!([harness.phase("slow"), harness.phase("quick")], ["Pending", "Running"]);
    harness.cluster.kill_container("default", "slow", None).unwrap();
    // The first status lands after 30 s, and then only the newest is sent.
    harness.pass(51).await;
    assert_eq!(harness.get(PODS, "slow")["status"]["containerStatuses"][0]["restartCount"], 1);
}

#[tokio::test(start_paused = true)]
async fn a_status_that_is_sent_again_keeps_what_others_wrote_meanwhile() {
    let harness = Harness::with_nodes(&["a"]);
    harness.create(pod("web"));
    harness.pass(5).await;
    harness.trouble("pods/status", Trouble::Refused, 100);
    harness.cluster.set_probe("default", "web", None, ProbeKind::Readiness, false).unwrap();
    harness.pass(60).await;
    let add = |pod: &mut Value| {
        let conditions = pod["status"]["conditions"].as_array_mut().unwrap();
        conditions.push(json!({"type": "example.com/seen", "status": "True"}));
    };
    harness.writer.edit(PODS, "default", "web", Some(Subresource::Status), add).await.unwrap();
    harness.pass(50).await;
    let status = harness.get(PODS, "web")["status"].take();
    assert_eq!(status["containerStatuses"][0]["ready"], false);
    assert_eq!(status["conditions"][0]["type"], "example.com/seen");
}

#[tokio::test(start_paused = true)]
async fn a_write_that_waits_does_not_land_on_a_pod_that_has_taken_the_name() {
    for endpoint in ["pods/binding", "pods/status"] {
        let harness = Harness::with_nodes(&["a"]);
        harness.trouble(endpoint, Trouble::DelayedSecs(30), 1);
        harness.create(pod("web"));
        harness.pass(5).await;
        let at_once = DeleteOptions { grace_period_seconds: Some(0), ..DeleteOptions::default() };
        harness.writer.delete(PODS, "default", "web", &at_once).await.unwrap();
        let mut namesake = pod("web");
        namesake["spec"]["schedulerName"] = "nobody".into();
        let created = harness.create(namesake);
        harness.pass(100).await;
        assert_eq!(harness.get(PODS, "web"), created, "{endpoint}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_silent_kubelet_sends_what_it_owes_only_when_it_is_back() {
    let harness = Harness::with_nodes(&["a"]);
    harness.trouble("pods/status", Trouble::Refused, 10);
    harness.create(pod("web"));
    harness.pass(5).await;
    harness.cluster.stop_node("a").unwrap();
    harness.pass(30).await;
    assert_eq!(harness.phase("web"), "Pending");
    harness.cluster.start_node("a").unwrap();
    harness.pass(5).await;
    assert_eq!(harness.phase("web"), "Running");
}

#[tokio::test(start_paused = true)]
async fn a_kubelet_judges_no_pod_until_its_node_is_registered() {
    let harness = Harness::with_nodes(&[]);
    harness.trouble("nodes", Trouble::Refused, 20);
    let mut early = pod("web");
    early["spec"]["nodeName"] = "a".into();
    harness.create(early);
    harness.cluster.add_node(NodeSpec::named("a")).unwrap();
    harness.pass(19).await;
    assert_eq!(harness.phase("web"), "Pending");
    harness.pass(20).await;
    assert_eq!(harness.phase("web"), "Running");
}

#[tokio::test(start_paused = true)]
async fn events_are_late_or_lost_and_hold_nobody_up() {
    for (trouble, later) in [(Trouble::Refused, 0), (Trouble::DelayedSecs(60), 5)] {
        let harness = Harness::with_nodes(&["a"]);
        harness.trouble("events", trouble, 30);
        harness.create(pod("web"));
        harness.pass(10).await;
        assert_eq!((harness.phase("web"), harness.reasons("web")), ("Running".into(), vec![]));
        harness.pass(100).await;
        assert_eq!(harness.reasons("web").len(), later, "{:?}", harness.reasons("web"));
    }
}

#[tokio::test(start_paused = true)]
async fn no_invariant_is_blamed_for_what_admission_keeps_a_controller_from_doing() {
    let harness = Harness::with_nodes(&["a"]);
    harness.create(workload("ReplicaSet", "web", 1));
    for name in ["a", "b"] {
        harness.create(pod(name));
    }
    let spec = json!({"minAvailable": 1, "selector": {"matchLabels": {"app": "bare"}}});
    harness
        .create(json!({"kind": "PodDisruptionBudget", "metadata": {"name": "one"}, "spec": spec}));
    harness.pass(5).await;
    harness.admit(|request| {
        (&*request.caller.name == "kube-controller-manager").then_some(Trouble::Refused)
    });
    harness.delete(&ResourceId::REPLICA_SETS, "web");
    harness.delete(PODS, "a");
    harness.pass(10).await;
    harness.writer.evict("default", "b").await.unwrap();
    harness.pass(60).await;
    assert_eq!(harness.column(PODS, "/metadata/generateName"), ["web-"]);
    assert_eq!(harness.cluster.violations(), []);
}
