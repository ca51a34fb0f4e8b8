//! Defaults, validation, admission and eviction, through the direct write path.
#![allow(clippy::unwrap_used, reason = "a helper that fails should fail its test")]

use podsim_apiserver::{
    ApiError, ApiServer, Config, DeleteOptions, Patch, ResourceId, Seed, Subresource, Writer,
};
use podsim_kube::{Clock, jiff::Timestamp};
use serde_json::{Value, json};

const PODS: &ResourceId = &ResourceId::PODS;
const BUDGETS: &ResourceId = &ResourceId::POD_DISRUPTION_BUDGETS;
const SERVICES: &ResourceId = &ResourceId::SERVICES;

/// A server, and a writer that works in the namespace `default`.
struct Api(ApiServer, Writer);

impl Api {
    fn new(bare: bool) -> Self {
        let clock = Clock::starting_at(Timestamp::UNIX_EPOCH);
        let server =
            ApiServer::new(Config { clock, seed: Seed(1), bare, version: Default::default() });
        Self(server.clone(), server.writer("test"))
    }

    fn create(
        &self,
        resource: &ResourceId,
        name: &str,
        mut object: Value,
    ) -> Result<Value, ApiError> {
        object["metadata"]["name"] = name.into();
        Ok(self.1.create(resource, "default", object).poll_once()?.value())
    }

    fn patch(&self, resource: &ResourceId, name: &str, patch: Value) -> Result<Value, ApiError> {
        Ok(self.1.patch(resource, "default", name, None, Patch::Merge(patch)).poll_once()?.value())
    }

    fn status(&self, resource: &ResourceId, name: &str, status: Value) -> Result<Value, ApiError> {
        let patch = Patch::Merge(json!({"status": status}));
        Ok(self
            .1
            .patch(resource, "default", name, Some(Subresource::Status), patch)
            .poll_once()?
            .value())
    }

    fn get(&self, resource: &ResourceId, name: &str) -> Value {
        self.0.get(resource, "default", name).unwrap().value()
    }
}

/// A pod, or a template, with `patch` merged into its spec.
fn pod(patch: Value) -> Value {
    let mut spec = json!({"containers": [{"name": "main", "image": "shop:4"}]});
    json_patch::merge(&mut spec, &patch);
    json!({"metadata": {"labels": {"app": "shop"}}, "spec": spec})
}

fn container(patch: Value) -> Value {
    let mut pod = pod(json!({}));
    json_patch::merge(&mut pod["spec"]["containers"][0], &patch);
    pod
}

fn workload(template: Value) -> Value {
    json!({"spec": {"selector": {"matchLabels": {"app": "shop"}}, "template": template}})
}

fn faulty_fields(result: Result<Value, ApiError>) -> Vec<String> {
    let error = result.unwrap_err();
    assert_eq!(error.code, 422, "{error}");
    error.details.unwrap().causes.into_iter().map(|cause| cause.field).collect()
}

#[test]
fn each_mistake_in_a_pod_is_reported_at_its_field() {
    let api = Api::new(true);
    let mistakes = [
        (container(json!({"name": "Main"})), "spec.containers[0].name"),
        (
            container(json!({"ports": [{"name": "a-name-that-is-too-long", "containerPort": 80}]})),
            "spec.containers[0].ports[0].name",
        ),
        (
            container(json!({"env": [{"name": "A", "valueFrom": {}}]})),
            "spec.containers[0].env[0].valueFrom",
        ),
        (
            container(json!({"volumeMounts": [{"name": "data", "mountPath": "/d"}]})),
            "spec.containers[0].volumeMounts[0].name",
        ),
        (
            container(json!({"readinessProbe": {"periodSeconds": 2}})),
            "spec.containers[0].readinessProbe",
        ),
        (
            container(json!({"resources": {"requests": {"example.com/gpu": "1"}}})),
            "spec.containers[0].resources.limits",
        ),
        (
            pod(json!({"initContainers": [{"name": "main", "image": "x"}]})),
            "spec.initContainers[0].name",
        ),
        (
            pod(json!({"tolerations": [{"key": "k", "tolerationSeconds": 5}]})),
            "spec.tolerations[0].effect",
        ),
        (pod(json!({"nodeName": "n", "schedulingGates": [{"name": "g"}]})), "spec.nodeName"),
    ];
    for (pod, field) in mistakes {
        assert_eq!(faulty_fields(api.create(PODS, "a", pod)), [field]);
    }
}

#[test]
fn a_pod_may_change_its_image_but_not_its_command() {
    let api = Api::new(true);
    api.create(PODS, "a", pod(json!({}))).unwrap();
    let updated = api.patch(PODS, "a", container(json!({"image": "shop:5"}))).unwrap();
    assert_eq!(updated["metadata"]["generation"], 2);
    let refused = api.patch(PODS, "a", container(json!({"command": ["sh"]})));
    assert_eq!(faulty_fields(refused), ["spec"]);
}

#[test]
fn a_container_that_may_not_restart_stays_terminated() {
    let api = Api::new(true);
    let state = |state: Value| json!({"containerStatuses": [{"name": "main", "state": state}]});
    for (name, policy) in [("once", "Never"), ("again", "OnFailure")] {
        api.create(PODS, name, pod(json!({"restartPolicy": policy}))).unwrap();
        api.status(PODS, name, state(json!({"terminated": {"exitCode": 1}}))).unwrap();
    }
    api.status(PODS, "again", state(json!({"running": {}}))).unwrap();
    let refused = api.status(PODS, "once", state(json!({"running": {}})));
    assert_eq!(faulty_fields(refused), ["status.containerStatuses[0].state"]);
}

#[test]
fn the_qos_class_follows_requests_and_limits() {
    let api = Api::new(true);
    let both = json!({"cpu": "1", "memory": "1Gi"});
    for (resources, class) in [
        (json!({}), "BestEffort"),
        (json!({"requests": both}), "Burstable"),
        (json!({"limits": both}), "Guaranteed"),
    ] {
        let pod =
            api.create(PODS, &class.to_lowercase(), container(json!({"resources": resources})));
        assert_eq!(pod.unwrap()["status"]["qosClass"], class);
    }
}

#[test]
fn a_pod_needs_its_service_account_and_mounts_the_token() {
    let api = Api::new(false);
    let as_robot = pod(json!({"serviceAccountName": "robot"}));
    assert_eq!(api.create(PODS, "a", as_robot.clone()).unwrap_err().code, 403);
    let secrets = json!([{"name": "pull"}]);
    api.create(&ResourceId::SERVICE_ACCOUNTS, "robot", json!({"imagePullSecrets": secrets}))
        .unwrap();
    let spec = &api.create(PODS, "a", as_robot).unwrap()["spec"];
    assert!(spec["volumes"][0]["name"].as_str().unwrap().starts_with("kube-api-access-"));
    assert_eq!(spec["containers"][0]["volumeMounts"][0]["name"], spec["volumes"][0]["name"]);
    assert_eq!(spec["imagePullSecrets"], secrets);
}

#[test]
fn the_default_priority_class_applies_and_has_no_rival() {
    let api = Api::new(true);
    let class = json!({"value": 40, "globalDefault": true});
    api.create(&ResourceId::PRIORITY_CLASSES, "usual", class.clone()).unwrap();
    assert_eq!(api.create(&ResourceId::PRIORITY_CLASSES, "rival", class).unwrap_err().code, 403);
    assert_eq!(api.create(PODS, "a", pod(json!({}))).unwrap()["spec"]["priority"], 40);
}

#[test]
fn a_terminating_namespace_takes_nothing_new() {
    let api = Api::new(true);
    api.create(&ResourceId::NAMESPACES, "old", json!({})).unwrap();
    api.1
        .delete(&ResourceId::NAMESPACES, "", "old", &DeleteOptions::default())
        .poll_once()
        .unwrap();
    let create = |namespace| {
        let map = json!({"metadata": {"name": "a"}});
        api.1.create(&ResourceId::CONFIG_MAPS, namespace, map).poll_once().unwrap_err().code
    };
    assert_eq!([create("old"), create("never-made")], [403, 404]);
}

#[test]
fn a_claim_gets_the_default_class_and_its_finalizer() {
    let api = Api::new(true);
    let annotations = json!({"storageclass.kubernetes.io/is-default-class": "true"});
    let class =
        json!({"metadata": {"annotations": annotations}, "provisioner": "example.com/disk"});
    api.create(&ResourceId::STORAGE_CLASSES, "disk", class).unwrap();
    let spec =
        json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
    let claim =
        api.create(&ResourceId::PERSISTENT_VOLUME_CLAIMS, "a", json!({"spec": spec})).unwrap();
    assert_eq!(claim["spec"]["storageClassName"], "disk");
    assert_eq!(claim["metadata"]["finalizers"], json!(["kubernetes.io/pvc-protection"]));
}

#[test]
fn two_evictions_cannot_spend_one_allowance() {
    let api = Api::new(true);
    for name in ["a", "b"] {
        api.create(PODS, name, pod(json!({"nodeName": "n"}))).unwrap();
        let ready =
            json!({"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]});
        api.status(PODS, name, ready).unwrap();
    }
    api.create(BUDGETS, "shop", json!({"spec": {"selector": {}, "maxUnavailable": 1}})).unwrap();
    let unprocessed = api.1.evict("default", "a").poll_once().unwrap_err();
    assert_eq!(unprocessed.details.unwrap().retry_after_seconds, Some(10));

    api.status(BUDGETS, "shop", json!({"observedGeneration": 1, "disruptionsAllowed": 1})).unwrap();
    api.1.evict("default", "a").poll_once().unwrap();
    assert_eq!(api.1.evict("default", "b").poll_once().unwrap_err().code, 429);
    assert_eq!(api.get(PODS, "a")["status"]["conditions"][1]["type"], "DisruptionTarget");
    assert!(api.get(BUDGETS, "shop")["status"]["disruptedPods"]["a"].is_string());
    assert!(api.get(PODS, "b")["metadata"]["deletionTimestamp"].is_null());
}

#[test]
fn a_workload_keeps_its_selector_and_its_pods_keep_running() {
    let api = Api::new(true);
    for resource in [ResourceId::DEPLOYMENTS, ResourceId::REPLICA_SETS, ResourceId::DAEMON_SETS] {
        let ending = api.create(&resource, "a", workload(pod(json!({"restartPolicy": "Never"}))));
        assert_eq!(faulty_fields(ending), ["spec.template.spec.restartPolicy"]);
        api.create(&resource, "a", workload(pod(json!({})))).unwrap();
        let narrower = json!({"spec": {"selector": {"matchExpressions": [{"key": "app", "operator": "Exists"}]}}});
        assert_eq!(faulty_fields(api.patch(&resource, "a", narrower)), ["spec.selector"]);
    }
}

#[test]
fn a_stateful_set_may_mount_its_claim_templates() {
    let api = Api::new(true);
    let mut set =
        workload(container(json!({"volumeMounts": [{"name": "data", "mountPath": "/d"}]})));
    assert_eq!(faulty_fields(api.create(&ResourceId::STATEFUL_SETS, "a", set.clone())).len(), 1);
    let spec =
        json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
    set["spec"]["volumeClaimTemplates"] = json!([{"metadata": {"name": "data"}, "spec": spec}]);
    api.create(&ResourceId::STATEFUL_SETS, "a", set).unwrap();
}

#[test]
fn a_job_selects_by_its_uid_and_can_be_placed_only_while_suspended() {
    let api = Api::new(true);
    let placed = json!({"spec": {"template": {"spec": {"nodeSelector": {"pool": "spot"}}}}});
    for (name, suspend) in [("held", true), ("free", false)] {
        let spec = json!({"suspend": suspend, "template": pod(json!({"restartPolicy": "Never"}))});
        let job = api.create(&ResourceId::JOBS, name, json!({"spec": spec})).unwrap();
        let selected =
            &job["spec"]["selector"]["matchLabels"]["batch.kubernetes.io/controller-uid"];
        assert_eq!(*selected, job["metadata"]["uid"]);
        assert_eq!(api.patch(&ResourceId::JOBS, name, placed.clone()).is_ok(), suspend);
    }
}

#[test]
fn a_service_holds_its_address_and_port_until_its_type_drops_them() {
    let api = Api::new(true);
    let exposed = |port: &Value| json!({"spec": {"type": "NodePort", "ports": [{"port": 80, "nodePort": port}]}});
    let first = api.create(SERVICES, "a", exposed(&Value::Null)).unwrap()["spec"].take();
    let port = &first["ports"][0]["nodePort"];
    assert_eq!(faulty_fields(api.create(SERVICES, "b", exposed(port))), ["spec.ports[0].nodePort"]);
    let same_address = json!({"spec": {"clusterIP": first["clusterIP"], "ports": [{"port": 80}]}});
    assert_eq!(faulty_fields(api.create(SERVICES, "b", same_address)), ["spec.clusterIPs"]);

    let inner = api.patch(SERVICES, "a", json!({"spec": {"type": "ClusterIP"}})).unwrap();
    assert_eq!(inner["spec"]["clusterIP"], first["clusterIP"]);
    api.create(SERVICES, "b", exposed(port)).unwrap();
}

#[test]
fn an_event_from_the_new_api_is_stored_in_the_core_form() {
    let api = Api::new(true);
    let event = json!({
        "eventTime": "2001-02-03T04:05:06.000007Z", "type": "Normal", "reason": "Moved", "action": "Move",
        "reportingController": "example.com/mover", "reportingInstance": "mover-0",
        "regarding": {"kind": "Pod", "name": "a"}, "note": "done",
    });
    api.create(&ResourceId::new("events.k8s.io", "events"), "a", event).unwrap();
    let stored = api.get(&ResourceId::EVENTS, "a");
    assert_eq!([&stored["message"], &stored["involvedObject"]["name"]], ["done", "a"]);
    assert_eq!(stored["reportingComponent"], "example.com/mover");
}

#[test]
fn an_image_volume_is_dropped_with_its_mounts() {
    let mut pod = container(json!({"volumeMounts": [{"name": "tools", "mountPath": "/t"}]}));
    pod["spec"]["volumes"] = json!([{"name": "tools", "image": {"reference": "tools:1"}}]);
    let spec = &Api::new(true).create(PODS, "a", pod).unwrap()["spec"];
    assert!(spec["volumes"].is_null() && spec["containers"][0]["volumeMounts"].is_null());
}
