//! The objects of a case.

use podsim_scenario::Simulated;
use std::sync::{Arc, LazyLock};

use podsim_apiserver::{Object, ResourceId};
use podsim_kube::yaml;
use serde_json::{Value, json};

use super::case::{Ailment, App, Case, Key, Machine, Mark, Owner, Wish};

pub const RBAC: &str = include_str!("../../../../podsim-evict/examples/deschedule.rbac.yaml");
/// The namespace and the name of its account and of its journal.
pub const HOME: (&str, &str) = ("kube-system", "podsim-evict");
pub const IN_PROGRESS: &str = "descheduler.alpha.kubernetes.io/eviction-in-progress";

const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
const SLOW_GRACE_SECONDS: u32 = 150;

static RIGHTS: LazyLock<Vec<Value>> =
    LazyLock::new(|| yaml::objects(RBAC.as_bytes()).unwrap().into_iter().map(|it| it.1).collect());

pub fn node_name(machine: usize) -> String {
    format!("node-{machine}")
}

fn app_name(app: usize) -> String {
    format!("app{app}")
}

/// The cluster, as a scenario describes it.
pub fn cluster(case: &Case) -> Value {
    let node = |(index, machine): (usize, &Machine)| {
        let labels = json!({
            "host": node_name(index), "zone": machine.zone.to_string(),
            "disk": "yes", "fast": machine.is_fast.to_string(),
        });
        let taints = machine.taint.map(|effect| format!("retired:{effect:?}"));
        let (name, cpu) = (node_name(index), machine.cpus.to_string());
        json!({"name": name, "cpu": cpu, "labels": labels, "taints": Vec::from_iter(taints)})
    };
    let crash = json!({"exitAfter": "1s", "exitCode": 1});
    json!({
        "nodes": case.machines.iter().enumerate().map(node).collect::<Vec<_>>(),
        "behaviors": [
            {"match": {"labels": {"ailing": "true"}}, "runs": [crash, crash, {}]},
            {"match": {"image": "slow"}, "runs": [{"onTerm": "ignore"}]},
        ],
    })
}

fn create(world: &Simulated, namespace: &str, object: Value) -> Arc<Object> {
    let resource =
        world.server().kinds().resolve(object["kind"].as_str().unwrap()).cloned().unwrap();
    let namespace = if resource.namespaced { namespace } else { "" };
    world.server().writer("test").create(&resource.id, namespace, object).poll_once().unwrap()
}

pub fn create_all(world: &Simulated, case: &Case) {
    for manifest in &*RIGHTS {
        crate::support::create(world, "", manifest.clone());
    }
    for (name, value) in [("mid", 10), ("high", 100)] {
        let class = json!({"kind": "PriorityClass", "metadata": {"name": name}, "value": value});
        create(world, "", class);
    }
    create(world, "", json!({"kind": "Namespace", "metadata": {"name": "shop"}}));
    world.backend().hurry();
    // A fault may slow down the component that makes these.
    for namespace in ["default", "shop"] {
        if world.server().get(&ResourceId::SERVICE_ACCOUNTS, namespace, "default").is_none() {
            create(
                world,
                namespace,
                json!({"kind": "ServiceAccount", "metadata": {"name": "default"}}),
            );
        }
    }
    let mut free: Vec<_> = case.machines.iter().map(|machine| machine.cpus * 1000).collect();
    (0..case.apps.len()).for_each(|index| create_app(world, case, index, &mut free));
}

/// Its pods are there before its controller first looks, so they lie as the case says.
fn create_app(world: &Simulated, case: &Case, index: usize, free: &mut [i64]) {
    let (app, name, template) = (&case.apps[index], app_name(index), template(case, index));
    let (metadata, selector) = (json!({"name": name}), json!({"matchLabels": {"app": name}}));
    if let Wish::VolumeIn(zone) = app.wish {
        create_volume(world, app, &name, zone);
    }
    if let Some(most) = app.max_unavailable {
        let spec = json!({"selector": selector, "maxUnavailable": most});
        let budget = json!({"kind": "PodDisruptionBudget", "metadata": metadata, "spec": spec});
        create(world, app.namespace, budget);
    }
    let owner = (app.owner != Owner::Nobody).then(|| {
        let kind = format!("{:?}", app.owner);
        let mut spec = json!({"replicas": app.replicas.len(), "selector": selector, "template": template});
        if app.owner == Owner::StatefulSet {
            spec["podManagementPolicy"] = "Parallel".into();
            spec["updateStrategy"] = json!({"type": "OnDelete"});
        }
        let made = create(world, app.namespace, json!({"kind": kind, "metadata": metadata, "spec": spec}));
        json!([{"apiVersion": "apps/v1", "kind": kind, "name": name, "uid": made.meta.uid, "controller": true}])
    });
    for (ordinal, replica) in app.replicas.iter().enumerate() {
        let (mut pod, machine) = (template.clone(), replica.machine % free.len());
        pod["kind"] = "Pod".into();
        pod["metadata"]["name"] = format!("{name}-{ordinal}").into();
        pod["metadata"]["ownerReferences"] = json!(owner);
        pod["metadata"]["labels"]["ailing"] = replica.ailment.is_some().to_string().into();
        if replica.ailment == Some(Ailment::Fails) {
            pod["spec"]["restartPolicy"] = "Never".into();
        }
        // Others are left to the scheduler, which a priority would make preempt.
        if free[machine] >= app.millicores && app.wish != Wish::HostPort {
            free[machine] -= app.millicores;
            pod["spec"]["nodeName"] = node_name(machine).into();
            pod["spec"]["priorityClassName"] = json!(replica.class);
        }
        create(world, app.namespace, pod);
    }
}

fn create_volume(world: &Simulated, app: &App, name: &str, zone: usize) {
    let (modes, size) = (json!(["ReadWriteMany"]), json!({"storage": "1Gi"}));
    let site = json!({"nodeSelectorTerms": [term("zone", &zone.to_string())]});
    let volume = json!({
        "accessModes": modes, "capacity": size, "nodeAffinity": {"required": site},
        "csi": {"driver": "disks.example.com", "volumeHandle": name},
    });
    let claim = json!({
        "accessModes": modes, "resources": {"requests": size}, "storageClassName": "", "volumeName": name,
    });
    for (kind, spec) in [("PersistentVolume", volume), ("PersistentVolumeClaim", claim)] {
        create(
            world,
            app.namespace,
            json!({"kind": kind, "metadata": {"name": name}, "spec": spec}),
        );
    }
}

fn term(key: &str, value: &str) -> Value {
    json!({"matchExpressions": [{"key": key, "operator": "In", "values": [value]}]})
}

fn label(key: Key) -> &'static str {
    if key == Key::Host { "host" } else { "zone" }
}

fn template(case: &Case, index: usize) -> Value {
    let (app, name) = (&case.apps[index], app_name(index));
    let mut container = json!({
        "name": "main", "image": if app.is_slow { "slow" } else { "quick" },
        "resources": {"requests": {"cpu": format!("{}m", app.millicores)}},
    });
    if app.wish == Wish::HostPort {
        container["ports"] = json!([{"containerPort": 80, "hostPort": 80}]);
    }
    let mut volumes = Vec::new();
    if matches!(app.mark, Mark::Scratch | Mark::Invites) {
        volumes.push(json!({"name": "scratch", "emptyDir": {}}));
    }
    if matches!(app.wish, Wish::VolumeIn(_)) {
        volumes.push(json!({"name": "data", "persistentVolumeClaim": {"claimName": name}}));
    }
    let spreads = app.spreads().into_iter().map(|spread| {
        json!({
            "topologyKey": label(spread.key), "maxSkew": spread.max_skew,
            "whenUnsatisfiable": if spread.is_hard { "DoNotSchedule" } else { "ScheduleAnyway" },
            "labelSelector": {"matchLabels": {"app": name}},
        })
    });
    json!({
        "metadata": {"labels": {"app": name}, "annotations": annotations(app.mark)},
        "spec": {
            "containers": [container],
            "volumes": volumes,
            "affinity": affinity(case, index),
            "topologySpreadConstraints": spreads.collect::<Vec<_>>(),
            "tolerations": (app.mark == Mark::Tolerant).then(|| json!([{"operator": "Exists"}])),
            "terminationGracePeriodSeconds": SLOW_GRACE_SECONDS,
            "automountServiceAccountToken": false,
        },
    })
}

fn annotations(mark: Mark) -> Value {
    let key = |suffix: &str| format!("descheduler.alpha.kubernetes.io/{suffix}");
    match mark {
        Mark::Invites => json!({key("evict"): "false"}),
        Mark::Static => json!({key("evict"): "", "kubernetes.io/config.source": "file"}),
        Mark::Reluctant => json!({key("prefer-no-eviction"): ""}),
        Mark::Mover(_) => json!({key("request-evict-only"): ""}),
        _ => Value::Null,
    }
}

fn affinity(case: &Case, index: usize) -> Value {
    let about = |app: usize, key| {
        json!({REQUIRED: [{
            "topologyKey": label(key), "namespaces": [case.apps[app].namespace],
            "labelSelector": {"matchLabels": {"app": app_name(app)}},
        }]})
    };
    match case.apps[index].wish {
        Wish::Apart(key) => json!({"podAntiAffinity": about(index, key)}),
        Wish::AvoidsFirst => json!({"podAntiAffinity": about(0, Key::Host)}),
        Wish::SeeksFirst => json!({"podAffinity": about(0, Key::Zone)}),
        Wish::NeedsDisk => {
            json!({"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [term("disk", "yes")]}}})
        }
        Wish::PrefersFast => json!({"nodeAffinity": {
            "preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 1, "preference": term("fast", "true")}],
        }}),
        _ => Value::Null,
    }
}
