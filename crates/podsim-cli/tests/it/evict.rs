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
    evict_at_the_dumps_time(plugin, args, objects, &[&["--now", NOW], more].concat())
}

fn evict_at_the_dumps_time(plugin: &str, args: &str, objects: &[Value], more: &[&str]) -> Said {
    let folder = tempfile::tempdir().unwrap();
    let policy = format!(
        "apiVersion: descheduler/v1alpha2\nkind: DeschedulerPolicy\nprofiles:\n- name: main\n  \
         pluginConfig: [{{name: {plugin}, args: {args}}}]\n  plugins: {{deschedule: {{enabled: [{plugin}]}}}}\n"
    );
    std::fs::write(folder.path().join("policy.yaml"), policy).unwrap();
    std::fs::write(folder.path().join("dump.json"), json!(objects).to_string()).unwrap();
    let call = ["evict", "--policy", "policy.yaml", "--from", "dump.json"];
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

#[test]
fn ages_count_from_the_dumps_own_time() {
    let mut objects = cluster(4);
    objects[3]["metadata"]["creationTimestamp"] = "2025-05-01T02:00:00Z".into();
    let by_hand =
        evict_at_the_dumps_time("PodLifeTime", "{maxPodLifeTimeSeconds: 3600}", &objects, &[]);
    assert!(
        by_hand.stdout.contains("the clock") && by_hand.stdout.contains("2 evicted"),
        "{by_hand:?}"
    );
    objects[3]["status"]["startTime"] = "2025-05-01T02:00:00Z".into();
    for more in [&[][..], &["--cycles", "1"]] {
        let args = "{maxPodLifeTimeSeconds: 3600}";
        let said = evict_at_the_dumps_time("PodLifeTime", args, &objects, more);
        assert!(said.stdout.starts_with("Ages count from 2025-05-01T02:00:00Z"), "{said:?}");
        assert!(said.stdout.contains("1 evicted, 0 spared."), "{said:?}");
        assert!(
            said.stderr.contains("2 in all; if it was just taken, give `--now now`"),
            "{said:?}"
        );
    }
    let timeless = evict_at_the_dumps_time(TAINTS, "{}", &objects, &[]);
    assert!(!timeless.stderr.contains("--now"), "{timeless:?}");
}

#[test]
fn an_object_that_is_listed_again_counts_once_but_a_namesake_is_refused() {
    let mut objects = cluster(4);
    objects.push(objects[2].clone());
    assert!(evict(TAINTS, "{}", &objects, &[]).stdout.ends_with("2 evicted, 0 spared.\n"));
    objects[5]["metadata"]["uid"] = "other".into();
    assert!(evict(TAINTS, "{}", &objects, &[]).stderr.contains("this Pod is in the dump twice"));
}

#[test]
fn local_storage_protects_a_pod_among_volumes_that_do_not() {
    let mut objects = cluster(4);
    let token = json!({"name": "token", "projected": {}});
    objects[2]["spec"]["volumes"] = json!([token, {"name": "scratch", "emptyDir": {}}]);
    objects[3]["spec"]["volumes"] = json!([token]);
    let said = evict(TAINTS, "{}", &objects, &["-o", "json"]);
    let found: Value = serde_json::from_str(&said.stdout).unwrap();
    let evicted = found["evicted"].as_array().unwrap();
    assert_eq!(Vec::from_iter(evicted.iter().map(|it| &it["name"])), ["web-2"]);
}

/// A plan is made from less of each pod than a simulated cluster holds.
#[test]
fn a_plan_and_a_first_cycle_agree_on_pods_of_many_containers() {
    let container = |name: &str, cpu: &str| json!({"name": name, "image": name, "resources": {"requests": {"cpu": cpu}}});
    let mut objects = cluster(3);
    for (index, restarts) in [(2, 0), (3, 4)] {
        let mut proxy = container("proxy", "500m");
        proxy["restartPolicy"] = "Always".into();
        let pod = &mut objects[index];
        pod["spec"]["initContainers"] = json!([proxy, container("migrate", "1")]);
        pod["spec"]["containers"] = json!([container("a", "250m"), container("b", "250m")]);
        let status =
            |name, count| json!({"name": name, "restartCount": count, "state": {"running": {}}});
        pod["status"]["containerStatuses"] = json!([status("a", 0), status("b", restarts)]);
        pod["status"]["qosClass"] = "Burstable".into();
    }
    let victims = |plugin, args, objects: &[Value]| {
        let [plan, cycle] = [&[][..], &["--cycles", "1"]].map(|more| {
            let said = evict(plugin, args, objects, &[more, &["-o", "json"]].concat());
            let found: Value =
                serde_json::from_str(&said.stdout).unwrap_or_else(|_| panic!("{said:?}"));
            let evicted = found["evicted"].as_array().unwrap().iter();
            Vec::from_iter(evicted.map(|it| it["name"].as_str().unwrap().to_owned()))
        });
        assert_eq!(plan, cycle);
        plan
    };
    let restarts = victims("RemovePodsHavingTooManyRestarts", "{podRestartThreshold: 4}", &objects);
    assert_eq!(restarts, ["web-2"]);
    // With `nodeFit`. Each pod needs 1.5 CPUs, while it migrates.
    let fitting = "{}}, {name: DefaultEvictor, args: {nodeFit: true}";
    assert_eq!(victims(TAINTS, fitting, &objects).len(), 2);
    objects[1]["status"]["allocatable"]["cpu"] = "2999m".into();
    assert_eq!(victims(TAINTS, fitting, &objects).len(), 1);
    objects[1]["status"]["allocatable"]["cpu"] = "3".into();
    for pod in &mut objects[2..4] {
        pod["spec"]["initContainers"][0]["ports"] = json!([{"containerPort": 80, "hostPort": 80}]);
    }
    assert_eq!(victims(TAINTS, fitting, &objects).len(), 1);
}

#[test]
fn a_mistake_in_a_secret_does_not_show_its_values() {
    for (field, value) in
        [("stringData", json!(73914)), ("data", json!("73914!")), ("data", json!([73914]))]
    {
        let mut secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}});
        secret[field] = json!({"pin": value});
        let said = evict(TAINTS, "{}", &[secret], &["--cycles", "1"]);
        assert!(said.stderr.contains("this Secret cannot be loaded"), "{said:?}");
        assert!(!said.stderr.contains("73914"), "{said:?}");
    }
}

#[test]
fn a_dump_with_too_many_pods_to_simulate_is_refused_with_advice() {
    let said = evict(TAINTS, "{}", &vec![json!({"kind": "Pod"}); 40_001], &["--cycles", "1"]);
    assert!(
        said.stderr.contains("more than 40000 pods, which is the limit; dump fewer"),
        "{said:?}"
    );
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
