//! What scenarios cannot show: the calls on [`Cluster`](crate::Cluster), logs, and what idling costs.

mod drawn;

use std::time::Duration;

use podsim_apiserver::{Containers, ResourceId};
use serde_json::{Value, json};

use super::{KubeletError, RENEWING};
use crate::{
    Behavior, BuiltIn, ClusterConfig, NodeSpec,
    behavior::{Matcher, ProbeKind, Run},
    harness::Harness,
};

fn start(behaviors: Vec<Behavior>) -> Harness {
    let disabled = BuiltIn::ALL.iter().copied().filter(|part| *part != BuiltIn::Kubelet).collect();
    Harness::start(ClusterConfig {
        nodes: vec![NodeSpec::default()],
        behaviors,
        disabled,
        ..ClusterConfig::default()
    })
}

fn create_pod(harness: &Harness, node: &str) {
    let probe = json!({"tcpSocket": {"port": 80}});
    let container =
        json!({"name": "app", "image": "web:1", "readinessProbe": probe, "livenessProbe": probe});
    harness.create(json!({"kind": "Pod", "metadata": {"name": "web"}, "spec": {"nodeName": node, "containers": [container]}}));
}

fn app(harness: &Harness) -> Value {
    harness.get(&ResourceId::PODS, "web")["status"]["containerStatuses"][0].clone()
}

fn logs(harness: &Harness, previous: bool) -> Result<Vec<String>, String> {
    let pod = harness.server.get(&ResourceId::PODS, "default", "web").unwrap();
    let lines = harness.cluster.downgrade().upgrade().unwrap().logs(&pod, "app", previous);
    lines
        .map(|lines| lines.into_iter().map(|line| line.text).collect())
        .map_err(|error| error.message)
}

#[tokio::test(start_paused = true)]
async fn a_report_keeps_the_names_of_the_pods_claims() {
    let harness = start(Vec::new());
    let spec = json!({
        "nodeName": "node-1", "containers": [{"name": "app", "image": "web:1"}],
        "resourceClaims": [{"name": "gpu", "resourceClaimTemplateName": "one-gpu"}],
    });
    harness.create(json!({"kind": "Pod", "metadata": {"name": "web"}, "spec": spec}));
    let claims = json!([{"name": "gpu", "resourceClaimName": "web-gpu"}]);
    harness.patch_status(&ResourceId::PODS, "web", json!({"resourceClaimStatuses": claims}));
    harness.pass(10).await;
    let status = &harness.get(&ResourceId::PODS, "web")["status"];
    assert_eq!((&status["phase"], &status["resourceClaimStatuses"]), (&json!("Running"), &claims));
}

#[tokio::test(start_paused = true)]
async fn a_healthy_probed_pod_leaves_nothing_to_wake_for() {
    let harness = start(Vec::new());
    create_pod(&harness, "node-1");
    harness.pass(5).await;
    assert_eq!(app(&harness)["ready"], true);
    assert_eq!(harness.cluster.with_parts(|parts, cx| parts.kubelets.next_start(cx)), None);
}

#[tokio::test(start_paused = true)]
async fn a_deleted_pod_is_forgotten() {
    let harness = start(Vec::new());
    create_pod(&harness, "node-1");
    harness.pass(5).await;
    harness.delete(&ResourceId::PODS, "web");
    assert_eq!(app(&harness)["ready"], true);
    harness.pass(5).await;
    let kept = harness.cluster.with_parts(|parts, _| {
        [parts.kubelets.workers.len(), parts.kubelets.by_uid.len(), parts.kubelets.by_node.len()]
    });
    assert_eq!((harness.get(&ResourceId::PODS, "web"), kept), (Value::Null, [0; 3]));
}

#[tokio::test(start_paused = true)]
async fn a_probe_that_is_broken_by_hand_stays_so_until_a_restart() {
    let harness = start(Vec::new());
    let set = |kind, passing| harness.cluster.set_probe("default", "web", None, kind, passing);
    create_pod(&harness, "node-1");
    assert!(matches!(set(ProbeKind::Readiness, false), Err(KubeletError::NotRunning { .. })));
    harness.pass(5).await;
    assert_eq!(
        set(ProbeKind::Startup, false).unwrap_err().to_string(),
        "container app has no startup probe"
    );

    set(ProbeKind::Readiness, false).unwrap();
    harness.pass(20).await;
    assert_eq!(app(&harness)["ready"], true, "only two of three failures so far");
    harness.pass(10).await;
    assert_eq!(app(&harness)["ready"], false);

    set(ProbeKind::Liveness, false).unwrap();
    harness.pass(3600).await;
    assert_eq!(
        (&app(&harness)["ready"], &app(&harness)["restartCount"]),
        (&json!(true), &json!(1))
    );
}

#[tokio::test(start_paused = true)]
async fn a_container_that_is_killed_on_a_silent_node_is_restarted_when_the_kubelet_returns() {
    let harness = start(Vec::new());
    let lease = || harness.list(&ResourceId::LEASES).remove(0);
    create_pod(&harness, "node-1");
    harness.pass(25).await;
    assert_eq!(lease()["metadata"]["annotations"][RENEWING], "true");

    harness.cluster.stop_node("node-1").unwrap();
    harness.cluster.kill_container("default", "web", Some("app")).unwrap();
    harness.pass(60).await;
    assert_eq!(lease()["metadata"]["annotations"][RENEWING], Value::Null);
    assert_eq!(lease()["spec"]["renewTime"], "2025-01-01T00:00:20.000000Z");
    assert_eq!(app(&harness)["ready"], true);
    assert!(logs(&harness, false).unwrap_err().ends_with("connection refused"));

    harness.cluster.start_node("node-1").unwrap();
    harness.pass(5).await;
    let last = app(&harness)["lastState"]["terminated"].take();
    assert_eq!(
        (&last["exitCode"], &last["finishedAt"]),
        (&json!(137), &json!("2025-01-01T00:00:25Z"))
    );
    assert_eq!(lease()["metadata"]["annotations"][RENEWING], "true");
}

#[tokio::test(start_paused = true)]
async fn a_machine_that_is_added_runs_the_pods_that_waited_for_it() {
    let harness = start(Vec::new());
    create_pod(&harness, "late");
    harness.pass(60).await;
    assert_eq!(app(&harness), Value::Null);
    assert_eq!(harness.cluster.stop_node("late"), Err(KubeletError::NoMachine("late".into())));

    harness.cluster.add_node(NodeSpec::named("late")).unwrap();
    harness.pass(5).await;
    assert_eq!(app(&harness)["ready"], true);
    assert_eq!(
        harness.cluster.add_node(NodeSpec::named("late")),
        Err(KubeletError::MachineExists("late".into()))
    );

    harness.cluster.remove_node("late").unwrap();
    assert_eq!(harness.column(&ResourceId::NODES, "/metadata/name"), ["node-1"]);
    let killed = harness.cluster.kill_container("default", "web", None);
    assert!(matches!(killed, Err(KubeletError::NotRunning { .. })));
}

#[tokio::test(start_paused = true)]
async fn logs_are_those_of_the_run_that_the_status_names() {
    let run = |line: &str| Run {
        exit_after: Some(Duration::from_secs(10)),
        logs: vec![line.into()],
        ..Run::default()
    };
    let typo = Behavior {
        matcher: Matcher { image: Some("wbe:*".into()), ..Matcher::default() },
        ..Behavior::default()
    };
    let harness = start(vec![
        typo,
        Behavior { runs: ["one", "two", "three"].map(run).into(), ..Behavior::default() },
    ]);
    create_pod(&harness, "node-1");
    assert!(logs(&harness, false).unwrap_err().ends_with("is waiting to start: ContainerCreating"));
    harness.pass(5).await;
    assert_eq!(logs(&harness, false).unwrap(), ["one"]);
    assert_eq!(
        logs(&harness, true).unwrap_err(),
        "previous terminated container \"app\" in pod \"web\" not found"
    );
    harness.pass(10).await;
    assert_eq!([false, true].map(|previous| logs(&harness, previous).unwrap()), [["two"], ["one"]]);
    harness.pass(16).await;
    assert_eq!(app(&harness)["state"]["waiting"]["reason"], "CrashLoopBackOff");
    assert_eq!([false, true].map(|previous| logs(&harness, previous).unwrap()), [["two"], ["two"]]);
    let unmatched = crate::behavior::Unmatched { behavior: 0, exec_rule: None };
    assert_eq!(harness.cluster.unmatched_behaviors(), [unmatched]);
}
