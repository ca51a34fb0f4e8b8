//! The harness of `podsim::evict`, and the metrics API under the example's RBAC.

use std::{
    path::Path,
    sync::{Arc, Mutex},
    time::Duration,
};

use podsim::{Cluster, Controller, Sim, evict::Start};
use podsim_evict::{Descheduler, Obstacle, Outcome, Policy};
use podsim_sim::EPOCH;
use serde_json::{Value, json};

use super::manifests::{HOME, RBAC};

fn policy(rest: &str) -> Policy {
    format!("apiVersion: descheduler/v1alpha2\nkind: DeschedulerPolicy\n{rest}").parse().unwrap()
}

const WEB: &str = "
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: web}
spec:
  replicas: 2
  podManagementPolicy: Parallel
  selector: {matchLabels: {app: web}}
  template: {metadata: {labels: {app: web}}, spec: {containers: [{name: main, image: web}]}}
";

#[test]
fn the_handle_decides_under_the_limits_and_evicts_nothing() {
    let limited = policy("maxNoOfPodsToEvictTotal: 1");
    Sim::new().run_policy(limited, Start::Objects(WEB), async |cluster, _, handle| {
        cluster.steps("- expect: {kind: pod, ready: true, count: 2}").await?;
        let mut went = Vec::new();
        let plan = handle.plan(|cycle| {
            went.extend(cycle.pods().into_iter().map(|pod| cycle.evict(pod, "it is a test")));
        });
        assert!(matches!(plan.await?.spared[0].obstacle, Obstacle::Limit(_)));
        assert_eq!(went, [true, false]);
        cluster.steps("- expect: {kind: pod, ready: true, count: 2, within: 0s, for: 1m}").await
    });
}

#[test]
fn a_test_can_start_where_a_scenario_ends() {
    let folder = tempfile::tempdir().unwrap();
    let scenario = "
version: 1
nodes: [{name: old}]
steps:
  - apply: web.yaml
  - expect: {kind: pod, ready: true, count: 2}
  - addNode: new
";
    std::fs::write(folder.path().join("web.yaml"), WEB).unwrap();
    std::fs::write(folder.path().join("grown.yaml"), scenario).unwrap();
    let spread = policy(
        "profiles: [{pluginConfig: [{name: RemoveDuplicates}], plugins: {balance: {enabled: [RemoveDuplicates]}}}]",
    );
    let start = Start::Scenario(&folder.path().join("grown.yaml"));
    Sim::new().run_policy(spread, start, async |cluster, mut evictor, _| {
        evictor.pause(Duration::from_secs(5)).await;
        let report = evictor.cycle().await?;
        assert_eq!(report.attempts[0].outcome, Outcome::Evicted);
        assert_eq!((report.spent.total, report.spent.nodes["old"]), (1, 1));
        cluster.steps("- expect: {kind: pod, node: new, count: 1}").await
    });
}

#[test]
#[should_panic(expected = "has `controllers`")]
fn a_scenario_with_controllers_is_no_start() {
    let file = Path::new("../../scenarios/evict/limit-paces-evictions.yaml");
    Sim::new().run_policy(policy(""), Start::Scenario(file), async |_, _, _| Ok(()));
}

#[test]
#[should_panic(expected = "`RemoveDuplicates` is configured but not enabled")]
fn a_scenario_whose_policy_can_never_evict_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let idle = policy("profiles: [{pluginConfig: [{name: RemoveDuplicates}]}]");
    let scenario = "{version: 1, controllers: [{evict: {policy: idle.yaml}}], steps: [{wait: 2m}]}";
    std::fs::write(folder.path().join("idle.yaml"), idle.to_string()).unwrap();
    let file = folder.path().join("scenario.yaml");
    std::fs::write(&file, scenario).unwrap();
    Sim::new().run_policy(idle, Start::Scenario(&file), async |_, _, _| Ok(()));
}

/// The simulator has no metrics server, so custom resources stand at its paths.
async fn serve_metrics(cluster: &Cluster) -> podsim::Result {
    for (kind, plural, scope) in
        [("NodeMetrics", "nodes", "Cluster"), ("PodMetrics", "pods", "Namespaced")]
    {
        let schema = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
        let definition = json!({
            "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
            "metadata": {
                "name": format!("{plural}.metrics.k8s.io"),
                "annotations": {"api-approved.kubernetes.io": "unapproved"},
            },
            "spec": {
                "group": "metrics.k8s.io", "scope": scope, "names": {"kind": kind, "plural": plural},
                "versions": [{"name": "v1beta1", "served": true, "storage": true, "schema": {"openAPIV3Schema": schema}}],
            },
        });
        cluster.steps(&json!([{"apply": definition}]).to_string()).await?;
    }
    Ok(())
}

async fn measure(cluster: &Cluster, kind: &str, name: &str, cpu: &str) -> podsim::Result {
    let usage: Value = json!({"cpu": cpu, "memory": "1024Ki"});
    let mut sample =
        json!({"apiVersion": "metrics.k8s.io/v1beta1", "kind": kind, "metadata": {"name": name}});
    match kind {
        "NodeMetrics" => sample["usage"] = usage,
        _ => sample["containers"] = json!([{"name": "main", "usage": usage}]),
    }
    cluster.apply(&sample).await
}

const BY_METRICS: &str = "
metricsProviders: [{source: KubernetesMetrics}]
profiles:
- pluginConfig:
  - name: LowNodeUtilization
    args: {thresholds: {cpu: 20}, targetThresholds: {cpu: 50}, metricsUtilization: {source: KubernetesMetrics}}
  plugins: {balance: {enabled: [LowNodeUtilization]}}
";

#[test]
fn a_spike_costs_no_pod_and_lasting_load_does() {
    Sim::new().run(async |cluster| {
        cluster.apply_yaml(&format!("{RBAC}---{WEB}")).await?;
        cluster.steps("[{expect: {kind: pod, ready: true, count: 2}}, {addNode: node-2}]").await?;
        serve_metrics(&cluster).await?;
        measure(&cluster, "NodeMetrics", "node-1", "1000000000n").await?;
        measure(&cluster, "NodeMetrics", "node-2", "100m").await?;
        measure(&cluster, "PodMetrics", "web-1", "1500m").await?;
        let victims = Arc::new(Mutex::new(Vec::new()));
        let noted = Arc::clone(&victims);
        let controller = Controller::new("evict", move |client| {
            let (mut descheduler, noted) =
                (Descheduler::new(client, policy(BY_METRICS)), Arc::clone(&noted));
            async move {
                for _ in 0..2 {
                    descheduler.pause(Duration::from_mins(2)).await;
                    let attempts = descheduler.cycle(EPOCH).await?.attempts.into_iter();
                    noted
                        .lock()
                        .unwrap()
                        .push(attempts.map(|it| it.choice.name).collect::<Vec<_>>());
                }
                Ok::<_, podsim_evict::Error>(())
            }
        });
        cluster.start(controller.service_account(HOME.0, HOME.1));
        cluster.wait(Duration::from_secs(110)).await;
        measure(&cluster, "NodeMetrics", "node-1", "3").await?;
        cluster.wait(Duration::from_mins(3)).await;
        assert_eq!(*victims.lock().unwrap(), [vec![], vec!["web-1"]]);
        Ok(())
    });
}
