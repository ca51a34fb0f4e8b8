//! Each write of a short story is refused in one run and delayed in another, and no ending differs.
//! These stories have the parts that generated ones lack, and do nothing twice that could mend a loss.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering},
};

use podsim_apiserver::{Object, Propagation, ResourceId};
use serde_json::{Value, json};

use super::{Harness, PODS, Trouble, endpoint_of, pod, workload};
use crate::{
    Behavior, ClusterConfig, NodeSpec,
    behavior::{Matcher, Run},
};

/// What an ending is judged by. Names, addresses and times may differ.
const FIELDS: [&str; 18] = [
    "/metadata/finalizers",
    "/metadata/ownerReferences/0/kind",
    "/metadata/annotations/podsim.dev~1renewing",
    "/spec/taints/0/key",
    "/spec/taints/1/key",
    "/status/phase",
    "/status/conditions/0/reason",
    "/status/conditions/2/status",
    "/status/conditions/3/status",
    "/status/containerStatuses/0/ready",
    "/status/readyReplicas",
    "/status/succeeded",
    "/status/lastScheduleTime",
    "/status/active/0/name",
    "/status/disruptionsAllowed",
    "/status/capacity/storage",
    "/endpoints/0/conditions/ready",
    "/subsets/0/addresses/0/targetRef/kind",
];

fn describe(object: &Object) -> String {
    let value = object.value();
    let fields = FIELDS.iter().filter_map(|path| Some(format!(" {path}={}", value.pointer(path)?)));
    let state = if object.meta.is_terminating() { " terminating" } else { "" };
    format!("{}{state}{}", object.kind(), fields.collect::<String>())
}

/// Plays the story with trouble for its `nth` write. Returns the ending, and how many writes were made.
async fn play(
    story: &impl AsyncFn(&Harness),
    hit: Option<(usize, Trouble)>,
) -> (Vec<String>, usize) {
    let exits = Behavior {
        matcher: Matcher { image: Some("task".into()), ..Matcher::default() },
        runs: vec![Run { exit_after: Some(std::time::Duration::from_secs(40)), ..Run::default() }],
        ..Behavior::default()
    };
    let nodes = vec![NodeSpec::named("a")];
    let harness =
        Harness::start(ClusterConfig { nodes, behaviors: vec![exits], ..Default::default() });
    let writes = Arc::new(AtomicUsize::new(0));
    let counted = writes.clone();
    harness.admit(move |request| {
        if endpoint_of(request) == "events" {
            return None;
        }
        let (index, (nth, trouble)) = (counted.fetch_add(1, Ordering::Relaxed), hit?);
        (index == nth).then_some(trouble)
    });
    story(&harness).await;
    harness.pass(200).await;
    assert_eq!(harness.cluster.violations(), [], "{hit:?}");
    let kinds = harness.server.kinds();
    let kinds = kinds.iter().filter(|kind| kind.stored_as != ResourceId::EVENTS);
    let objects = kinds.flat_map(|kind| harness.server.list(&kind.id, None));
    let mut ending: Vec<_> = objects.map(|object| describe(&object)).collect();
    ending.sort();
    (ending, writes.load(Ordering::Relaxed))
}

/// Each run has a runtime of its own, which ends its cluster.
fn ends_alike(has: &str, story: impl AsyncFn(&Harness)) {
    let run = |hit| {
        let mut runtime = tokio::runtime::Builder::new_current_thread();
        runtime.enable_time().start_paused(true).build().unwrap().block_on(play(&story, hit))
    };
    let (expected, writes) = run(None);
    assert!(writes > 5 && expected.iter().any(|line| line.contains(has)), "{expected:#?}");
    for nth in 0..writes {
        for trouble in [Trouble::Refused, Trouble::DelayedSecs(7)] {
            let (ending, _) = run(Some((nth, trouble)));
            assert!(ending == expected, "write {nth}, {trouble:?}: {ending:#?}, not {expected:#?}");
        }
    }
}

fn task_template() -> Value {
    json!({"spec": {"restartPolicy": "Never", "containers": [{"name": "c", "image": "task"}]}})
}

fn claim_spec() -> Value {
    json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}})
}

#[test]
fn a_deployment_with_a_service_and_a_budget() {
    ends_alike("disruptionsAllowed=1", async |harness| {
        harness.create(workload("Deployment", "web", 1));
        let spec = json!({"selector": {"app": "web"}, "ports": [{"port": 80}]});
        for name in ["kept", "deleted"] {
            harness.create(json!({"kind": "Service", "metadata": {"name": name}, "spec": spec}));
        }
        let spec = json!({"maxUnavailable": 1, "selector": {"matchLabels": {"app": "web"}}});
        harness.create(
            json!({"kind": "PodDisruptionBudget", "metadata": {"name": "web"}, "spec": spec}),
        );
        harness.pass(60).await;
        harness.delete(&ResourceId::SERVICES, "deleted");
    });
}

#[test]
fn a_stateful_set_whose_claims_wait_for_its_pod() {
    ends_alike("capacity/storage", async |harness| {
        harness.create(json!({
            "kind": "StorageClass", "metadata": {"name": "late"},
            "provisioner": "podsim.dev/memory", "volumeBindingMode": "WaitForFirstConsumer",
        }));
        let (mut set, mut late) = (workload("StatefulSet", "db", 1), claim_spec());
        late["storageClassName"] = "late".into();
        set["spec"]["volumeClaimTemplates"] = json!([{"metadata": {"name": "data"}, "spec": late}]);
        harness.create(set);
    });
}

#[test]
fn a_namespace_that_is_deleted_with_a_pod_and_its_volume() {
    ends_alike("Namespace /status/phase=\"Active\"", async |harness| {
        harness.create(json!({"kind": "Namespace", "metadata": {"name": "shop"}}));
        harness.pass(20).await;
        let mut web = pod("web");
        web["metadata"]["namespace"] = "shop".into();
        web["spec"]["volumes"] =
            json!([{"name": "tmp", "ephemeral": {"volumeClaimTemplate": {"spec": claim_spec()}}}]);
        harness.create(web);
        harness.pass(60).await;
        harness.delete(&ResourceId::NAMESPACES, "shop");
    });
}

#[test]
fn a_cron_job_whose_job_expires() {
    ends_alike("lastScheduleTime", async |harness| {
        let job = json!({"spec": {"ttlSecondsAfterFinished": 30, "template": task_template()}});
        let spec = json!({"schedule": "1 0 * * *", "jobTemplate": job});
        harness.create(json!({"kind": "CronJob", "metadata": {"name": "backup"}, "spec": spec}));
    });
}

#[test]
fn a_job_that_is_deleted_while_it_runs() {
    ends_alike("Pod /status/phase=\"Succeeded\"", async |harness| {
        harness.create(
            json!({"kind": "Job", "metadata": {"name": "long"}, "spec": {"template": task_template()}}),
        );
        harness.pass(30).await;
        harness.delete_with(&ResourceId::JOBS, "long", Propagation::Orphan);
    });
}

#[test]
fn a_preemption() {
    ends_alike("Pod /status/phase=\"Running\"", async |harness| {
        let large = |name| {
            let mut pod = pod(name);
            pod["spec"]["containers"][0]["resources"] = json!({"requests": {"cpu": "3"}});
            pod
        };
        harness.create(large("victim"));
        harness.pass(30).await;
        let mut urgent = large("urgent");
        urgent["spec"]["priorityClassName"] = "system-cluster-critical".into();
        harness.create(urgent);
        harness.pass(60).await;
        assert_eq!(harness.column(PODS, "/metadata/name"), ["urgent"]);
    });
}

#[test]
fn nodes_that_come_fall_silent_return_and_go() {
    ends_alike("Pod terminating", async |harness| {
        for name in ["lost", "back", "removed"] {
            harness.cluster.add_node(NodeSpec::named(name)).unwrap();
            let mut pod = pod(name);
            pod["spec"]["nodeName"] = name.into();
            harness.create(pod);
        }
        harness.pass(30).await;
        harness.cluster.stop_node("lost").unwrap();
        harness.cluster.stop_node("back").unwrap();
        harness.cluster.remove_node("removed").unwrap();
        harness.pass(100).await;
        harness.cluster.start_node("back").unwrap();
        harness.pass(300).await;
    });
}
