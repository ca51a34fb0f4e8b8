//! `podsim evict`, on dumps written here.

use k8s_openapi::api::core::v1::Pod;
use serde_json::{Value, json};

use crate::command::{Said, podsim_reading};
use crate::server::Server;

const NOW: &str = "2025-06-01T12:00:00Z";

/// Two nodes, the first of them tainted, and a ReplicaSet whose two pods of one CPU are on it.
fn cluster(other_cpus: u32) -> Vec<Value> {
    let node = |name: &str, cpu: u32, taints: Value| {
        json!({
            "apiVersion": "v1", "kind": "Node", "metadata": {"name": name}, "spec": {"taints": taints},
            "status": {"allocatable": {"cpu": cpu.to_string(), "memory": "8Gi", "pods": "110"}},
        })
    };
    let labels = json!({"app": "web"});
    let spec = json!({"containers": [{"name": "web", "image": "web", "resources": {"requests": {"cpu": "1"}}}]});
    let pod = |name: &str| {
        let mut pod = json!({
            "apiVersion": "v1", "kind": "Pod", "spec": spec, "status": {"phase": "Running"},
            "metadata": {
                "namespace": "shop", "name": name, "uid": name, "labels": labels,
                "creationTimestamp": "2025-05-01T00:00:00Z",
                "ownerReferences": [{"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "web", "uid": "web", "controller": true}],
            },
        });
        pod["spec"]["nodeName"] = "old".into();
        pod
    };
    let owner = json!({
        "apiVersion": "apps/v1", "kind": "ReplicaSet", "metadata": {"namespace": "shop", "name": "web", "uid": "web"},
        "spec": {"replicas": 2, "selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": spec}},
    });
    let taints = json!([{"key": "retired", "effect": "NoSchedule"}]);
    vec![
        node("old", 4, taints),
        node("new", other_cpus, json!([])),
        pod("web-1"),
        pod("web-2"),
        owner,
    ]
}

fn evict(plugin: &str, args: &str, objects: &[Value], more: &[&str]) -> Said {
    let folder = tempfile::tempdir().unwrap();
    let policy = format!(
        "apiVersion: descheduler/v1alpha2\nkind: DeschedulerPolicy\nprofiles:\n- name: main\n  \
         pluginConfig: [{{name: {plugin}, args: {args}}}]\n  plugins: {{deschedule: {{enabled: [{plugin}]}}}}\n"
    );
    std::fs::write(folder.path().join("policy.yaml"), policy).unwrap();
    std::fs::write(folder.path().join("dump.json"), json!(objects).to_string()).unwrap();
    let call = ["evict", "--policy", "policy.yaml", "--from", "dump.json", "--now", NOW];
    podsim_reading("", folder.path(), &[&call[..], more].concat())
}

const TAINTS: &str = "RemovePodsViolatingNodeTaints";

#[test]
fn names_each_victim_with_its_rule() {
    let said = evict(TAINTS, "{}", &cluster(4), &[]);
    let entry = format!(
        "  shop/web-1 on old\n    {TAINTS} in main: it does not tolerate retired:NoSchedule\n"
    );
    assert!(said.stdout.contains(&entry), "{said:?}");
    assert!(said.stdout.ends_with("2 evicted, 0 spared.\n"), "{said:?}");
}

#[test]
fn cycles_show_where_replacements_land_and_what_stays_pending() {
    let said = evict(TAINTS, "{}", &cluster(1), &["--cycles", "3", "-o", "json"]);
    let found: Value = serde_json::from_str(&said.stdout).unwrap_or_else(|_| panic!("{said:?}"));
    let evicted = found["evicted"].as_array().unwrap();
    let mut homes: Vec<_> = evicted.iter().map(|it| it["replacement"]["node"].as_str()).collect();
    homes.sort();
    assert_eq!(homes, [None, Some("new")], "{found:#}");
    assert_eq!(evicted[0]["uid"], "web-1");
    assert!(found["pending"][0]["because"].as_str().unwrap().contains("Insufficient cpu"));
    assert_eq!(found["nodes"][0]["after"]["cpuPercent"], 100);
    assert_eq!(found["nodes"][1]["before"]["cpuPercent"], 50);
    assert_eq!(found["verdict"], "settles");
}

#[test]
fn a_policy_that_evicts_replacements_is_said_not_to_settle() {
    let args = "{maxPodLifeTimeSeconds: 60, states: [Running]}";
    let said = evict("PodLifeTime", args, &cluster(4), &["--cycles", "3"]);
    assert!(said.stdout.contains("6 evicted, 0 spared. The policy does not settle"), "{said:?}");
}

#[test]
fn pods_whose_owner_is_not_in_the_dump_stay_until_evicted() {
    let said = evict(TAINTS, "{}", &cluster(4)[..4], &["--cycles", "2"]);
    assert!(said.stdout.contains("2 evicted"), "{said:?}");
    assert!(said.stderr.contains("add `replicasets` to the `kubectl get`"), "{said:?}");
}

#[test]
fn a_dump_that_leaves_out_a_node_or_the_volumes_gets_a_warning() {
    let mut objects = cluster(4);
    objects[2]["spec"]["volumes"] =
        json!([{"name": "v", "persistentVolumeClaim": {"claimName": "c"}}]);
    let args = "{nodeAffinityType: [requiredDuringSchedulingIgnoredDuringExecution]}";
    let said = evict("RemovePodsViolatingNodeAffinity", args, &objects[1..], &[]);
    for warning in
        ["lacks 1 of the nodes that its pods are on, such as old", "add `pvc`", "add `pv`"]
    {
        assert!(said.stderr.contains(warning), "{said:?}");
    }
}

#[test]
fn wrong_input_says_where_and_what_to_do() {
    let misspelt = evict("PodLifeTime", "{maxPodLifetimeSeconds: 60}", &cluster(4), &[]);
    let nodeless = evict(TAINTS, "{}", &cluster(4)[2..], &[]);
    for (said, advice) in [
        (&misspelt, "policy.yaml:5: profiles[0].pluginConfig[0].args.maxPodLifetimeSeconds"),
        (&misspelt, "did you mean `maxPodLifeTimeSeconds`?"),
        (&nodeless, "add `nodes` to the `kubectl get`"),
    ] {
        assert_eq!(said.code, 2);
        assert!(said.stderr.contains(advice), "{said:?}");
    }
}

#[tokio::test]
async fn a_served_dump_keeps_its_uids_times_and_statuses() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, json!(cluster(4)[..4]).to_string()).unwrap();
    let server = Server::start(&["--from", file.path().to_str().unwrap()]);
    let pods = kube::Api::<Pod>::namespaced(server.client().await, "shop");
    let pod = json!(pods.get("web-1").await.unwrap());
    assert_eq!(pod["metadata"]["uid"], "web-1");
    assert_eq!(pod["metadata"]["creationTimestamp"], "2025-05-01T00:00:00Z");
    assert_eq!(pod["metadata"]["deletionTimestamp"], Value::Null);
    assert_eq!(pod["status"], json!({"phase": "Running"}));
}
