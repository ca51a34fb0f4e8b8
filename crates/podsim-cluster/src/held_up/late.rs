//! Components take time to react, and a fault can make one much later.

use std::collections::BTreeSet;

use podsim_apiserver::Seed;

use super::*;

const SETS: &ResourceId = &ResourceId::REPLICA_SETS;

type Asked = Arc<Mutex<Vec<(BuiltIn, u64)>>>;

impl Harness {
    /// Holds `part` up the first time that it asks, and notes who asks in which second.
    fn hold_once(&self, part: BuiltIn, seconds: u64) -> Asked {
        let (asked, cluster, clock) = (Asked::default(), self.cluster.clone(), self.clock.clone());
        let noted = asked.clone();
        self.cluster.hold_up_with(Arc::new(move |asker| {
            // This would hang if the engine were locked.
            assert_eq!(cluster.overrun(), None);
            let is_first = noted.lock().iter().all(|(earlier, _)| *earlier != part);
            noted.lock().push((asker, clock.elapsed().as_secs()));
            (asker == part && is_first).then_some(Duration::from_secs(seconds))
        }));
        asked
    }
}

/// Each write that follows a new ReplicaSet, with its writer and its millisecond.
async fn reactions(seed: u64, replicas: i32, has_hook: bool) -> Vec<(String, u128, Value)> {
    let nodes = ["a", "b"].map(NodeSpec::named).into();
    let harness = Harness::start(ClusterConfig { seed: Seed(seed), nodes, ..Default::default() });
    if has_hook {
        harness.cluster.hold_up_with(Arc::new(|_| None));
    }
    harness.writer.create(SETS, "default", workload("ReplicaSet", "web", replicas)).await.unwrap();
    let mut changes = harness.server.subscribe();
    while changes.try_recv().is_ok() {}
    harness.clock.sleep(Duration::from_secs(10)).await;
    let millis = |at: k8s_openapi::jiff::Timestamp| {
        at.duration_since(harness.clock.epoch()).unsigned_abs().as_millis()
    };
    let changes = std::iter::from_fn(|| changes.try_recv().ok());
    changes.map(|it| (it.writer.to_string(), millis(it.at), it.object.value())).collect()
}

#[tokio::test(start_paused = true)]
async fn each_link_of_a_chain_takes_a_seeded_moment_which_all_pods_share() {
    let mut seen = BTreeSet::new();
    for seed in 0..4 {
        let writes = reactions(seed, 20, false).await;
        let moments = |by: &str| -> Vec<u128> {
            let own = writes.iter().filter(|(writer, _, it)| writer == by && it["kind"] == "Pod");
            Vec::from_iter(own.map(|(_, at, _)| *at).collect::<BTreeSet<_>>())
        };
        let (created, bound) = (moments("kube-controller-manager"), moments("kube-scheduler"));
        assert_eq!((created.len(), bound.len()), (1, 1));
        let gaps = [created[0], bound[0] - created[0], moments("kubelet")[0] - bound[0]];
        assert!(gaps.iter().all(|gap| (3..=15).contains(gap)), "{gaps:?}");
        seen.insert(gaps);
    }
    assert_eq!(seen.len(), 4);
}

#[tokio::test(start_paused = true)]
async fn a_hook_that_holds_nothing_up_changes_nothing() {
    assert_eq!(reactions(1, 3, true).await, reactions(1, 3, false).await);
}

#[tokio::test(start_paused = true)]
async fn a_held_controller_does_nothing_and_then_works_from_the_state_of_that_time() {
    let harness = Harness::only(&[BuiltIn::ReplicaSet]);
    let asked = harness.hold_once(BuiltIn::ReplicaSet, 30);
    harness.create(workload("ReplicaSet", "web", 5));
    harness.pass(10).await;
    harness.patch(SETS, "web", json!({"spec": {"replicas": 2}}));
    harness.pass(19).await;
    assert_eq!((harness.list(PODS), harness.reasons("web")), (vec![], vec![]));
    assert_eq!(*asked.lock(), [(BuiltIn::ReplicaSet, 0)]);
    harness.clock.sleep(Duration::from_millis(1001)).await;
    assert_eq!(harness.reasons("web"), ["SuccessfulCreate"; 2]);
    assert_eq!(asked.lock().len(), 1);
    // The status that counts the new pods is new work.
    harness.pass(1).await;
    assert_eq!(asked.lock()[1..], [(BuiltIn::ReplicaSet, 30)]);
}

#[tokio::test(start_paused = true)]
async fn work_that_changes_nothing_is_not_asked_about() {
    let harness = Harness::with_nodes(&["a"]);
    harness.create(workload("Deployment", "web", 1));
    harness.pass(10).await;
    let asked = harness.hold_once(BuiltIn::Kubelet, 1);
    let note = json!({"metadata": {"annotations": {"note": "x"}}});
    harness.patch(PODS, harness.column(PODS, "/metadata/name")[0].as_str().unwrap(), note.clone());
    harness.patch(MAPS, "kube-root-ca.crt", note);
    harness.pass(7200).await;
    assert_eq!(*asked.lock(), []);
}

#[tokio::test(start_paused = true)]
async fn every_component_that_is_held_up_catches_up() {
    for part in [BuiltIn::Deployment, BuiltIn::ReplicaSet, BuiltIn::Scheduler, BuiltIn::Kubelet] {
        let harness = Harness::with_nodes(&["a"]);
        harness.hold_once(part, 60);
        harness.create(workload("Deployment", "web", 2));
        let ready =
            || harness.get(&ResourceId::DEPLOYMENTS, "web")["status"]["readyReplicas"].take();
        harness.pass(59).await;
        assert_eq!(ready(), Value::Null, "{part:?}");
        harness.pass(10).await;
        assert_eq!((ready(), harness.cluster.violations()), (json!(2), vec![]), "{part:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_held_kubelet_keeps_its_node_ready_and_its_containers_running() {
    let harness = Harness::with_nodes(&["a"]);
    let asked = harness.hold_once(BuiltIn::Kubelet, 600);
    harness.create(pod("web"));
    harness.pass(300).await;
    harness.cluster.kill_container("default", "web", None).unwrap();
    harness.pass(299).await;
    assert_eq!(harness.phase("web"), "Pending");
    assert_eq!(harness.column(&ResourceId::NODES, "/spec/taints"), [Value::Null]);
    harness.pass(2).await;
    assert_eq!(harness.get(PODS, "web")["status"]["containerStatuses"][0]["restartCount"], 1);
    assert_eq!(asked.lock().iter().filter(|(part, _)| *part == BuiltIn::Kubelet).count(), 1);
}

#[tokio::test(start_paused = true)]
async fn no_invariant_is_blamed_for_a_component_that_is_late() {
    let harness = Harness::with_nodes(&["a"]);
    harness.create(workload("ReplicaSet", "web", 1));
    for name in ["a", "b"] {
        harness.create(pod(name));
    }
    let spec = json!({"minAvailable": 1, "selector": {"matchLabels": {"app": "bare"}}});
    harness
        .create(json!({"kind": "PodDisruptionBudget", "metadata": {"name": "one"}, "spec": spec}));
    harness.pass(5).await;
    harness.writer.delete(SETS, "default", "web", &DeleteOptions::default()).await.unwrap();
    assert_eq!(harness.cluster.violations(), []);
    harness.cluster.hold_up_with(Arc::new(|_| Some(Duration::from_secs(600))));
    harness.delete(PODS, "a");
    harness.pass(10).await;
    harness.writer.evict("default", "b").await.unwrap();
    harness.pass(60).await;
    assert_eq!(harness.column(PODS, "/metadata/deletionGracePeriodSeconds")[2], Value::Null);
    assert_eq!(harness.cluster.violations(), []);
}
