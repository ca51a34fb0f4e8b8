//! Plugins that see, change, refuse and hold up writes.

use std::{sync::Arc, time::Duration};

use futures::future::BoxFuture;
use parking_lot::Mutex;
use podsim_apiserver::{
    Admission, AdmissionOperation, AdmissionRequest, ApiError, Caller, Resource, ResourceId,
    Subresource,
};
use serde_json::{Value, json};
use tokio::time::sleep;

use crate::support::Server;

const MAPS: &str = "/api/v1/namespaces/default/configmaps";
const SECOND: Duration = Duration::from_secs(1);

type Admitted<'a> = BoxFuture<'a, Result<(), ApiError>>;

/// Gives both calls for these resources to one function, with the name of the phase.
struct Plugin<F>(&'static [&'static str], F);

impl<F> Admission for Plugin<F>
where
    F: for<'a> Fn(&'static str, &'a mut AdmissionRequest) -> Admitted<'a> + Send + Sync,
{
    fn matches(&self, resource: &Resource, _: Option<Subresource>) -> bool {
        self.0.contains(&resource.id.plural())
    }

    fn mutate<'a>(&'a self, request: &'a mut AdmissionRequest) -> Admitted<'a> {
        self.1("mutate", request)
    }

    fn validate<'a>(&'a self, request: &'a mut AdmissionRequest) -> Admitted<'a> {
        self.1("validate", request)
    }
}

fn admit<F>(server: &Server, resources: &'static [&'static str], admit: F)
where
    F: for<'a> Fn(&'static str, &'a mut AdmissionRequest) -> Admitted<'a> + Send + Sync + 'static,
{
    server.0.admit_with(Arc::new(Plugin(resources, admit)));
}

/// Keeps each call, with the fields that a webhook's review would have.
fn record(server: &Server, resources: &'static [&'static str]) -> Arc<Mutex<Vec<Value>>> {
    let calls = Arc::new(Mutex::new(Vec::new()));
    let kept = Arc::clone(&calls);
    admit(server, resources, move |phase, request| {
        let target = &request.target;
        kept.lock().push(json!({
            "webhook": phase,
            "operation": format!("{:?}", request.operation).to_uppercase(),
            "kind": {"kind": target.resource.type_at(target.subresource).1},
            "resource": {"resource": target.resource.id.plural()},
            "subResource": target.subresource.map(Subresource::name),
            "name": Some(&target.name).filter(|name| !name.is_empty()),
            "dryRun": request.dry_run,
            "object": request.object,
            "oldObject": request.old_object,
        }));
        Box::pin(async { Ok(()) })
    });
    calls
}

/// Holds up for a second each write whose object has the label `slow`.
fn hold_up_slow_writes(server: &Server, resources: &'static [&'static str]) {
    admit(server, resources, |phase, request| {
        Box::pin(async move {
            if phase == "validate" && !request.object["metadata"]["labels"]["slow"].is_null() {
                sleep(SECOND).await;
            }
            Ok(())
        })
    });
}

/// `calls.json` is a case for the runner of the admission recordings, which can record it anew.
#[tokio::test]
async fn a_plugin_gets_the_calls_that_real_webhooks_got() {
    let cases = include_str!("calls.json").replace("${ns}", "shop");
    let cases: Value = serde_json::from_str(&cases).unwrap();
    let server = Server::start();
    server.post("/api/v1/namespaces", json!({"metadata": {"name": "shop"}})).await.ok();
    let resources =
        &["configmaps", "namespaces", "pods", "deployments", "leases", "poddisruptionbudgets"];
    let calls = record(&server, resources);
    // The first steps register the webhooks, and wait for them.
    let steps = &cases[0]["steps"].as_array().unwrap()[4..];
    assert!(steps.len() > 80);
    for [step, recorded] in steps.as_chunks().0 {
        let request = step["request"].as_str().unwrap();
        let (method, path) = request.split_once(' ').unwrap();
        let content_type = step["headers"]["Content-Type"].as_str().unwrap_or("application/json");
        let answer = server.send(method, path, content_type, &step["body"]).await;
        assert_eq!(answer.code, step["expect"]["status"], "{request}: {answer:?}");
        let compared = |call: Value| -> Value {
            let paths = recorded["calls"].as_array().unwrap().iter().filter_map(Value::as_str);
            let at = |path: &str| path.split('.').fold(&call, |value, key| &value[key]).clone();
            paths.map(|path| (path, at(path))).filter(|(_, value)| !value.is_null()).collect()
        };
        let calls: Value = calls.lock().drain(..).map(compared).collect();
        assert_eq!(calls, recorded["expect"]["events"], "{request}");
    }
}

#[tokio::test]
async fn a_generated_name_is_known_only_to_validation() {
    let server = Server::start();
    let calls = record(&server, &["configmaps"]);
    let created = server.post(MAPS, json!({"metadata": {"generateName": "a-"}})).await.ok();
    let names: Vec<_> = calls.lock().iter().map(|call| call["name"].clone()).collect();
    assert_eq!(names, [Value::Null, created["metadata"]["name"].clone()]);
}

#[tokio::test]
async fn a_kubelets_report_reaches_a_plugin_with_its_whole_pod() {
    let server = Server::start();
    let pod =
        json!({"metadata": {"name": "a"}, "spec": {"containers": [{"name": "a", "image": "a"}]}});
    server.post("/api/v1/namespaces/default/pods", pod).await.ok();
    let calls = record(&server, &["pods"]);
    let (kubelet, status) = (server.0.writer("kubelet"), json!({"phase": "Running"}));
    kubelet.update_status(&ResourceId::PODS, "default", "a", status).await.unwrap();
    let [_, call] = &calls.lock()[..] else { panic!("not two calls") };
    assert_eq!(call["subResource"], "status");
    assert_eq!(call["object"]["spec"]["containers"][0]["image"], "a");
    let managers = call["object"]["metadata"]["managedFields"].as_array().unwrap();
    assert!(managers.iter().any(|entry| entry["manager"] == "kubelet"), "{managers:?}");
}

#[tokio::test(start_paused = true)]
async fn a_plugin_reads_the_cluster_while_it_is_called() {
    let server = Server::start();
    let policy = json!({"metadata": {"name": "policy"}, "data": {"image": "sidecar:1"}});
    server.post(MAPS, policy).await.ok();
    let reader = server.clone();
    admit(&server, &["pods"], move |phase, request| {
        let reader = reader.clone();
        Box::pin(async move {
            sleep(SECOND).await;
            let policy = reader.get(&format!("{MAPS}/policy")).await.ok();
            if phase == "mutate" {
                let sidecar = json!({"name": "b", "image": policy["data"]["image"], "odd": 1});
                request.object["spec"]["containers"].as_array_mut().unwrap().push(sidecar);
                request.warnings.push("added a sidecar".to_owned());
            }
            Ok(())
        })
    });
    let pod =
        json!({"metadata": {"name": "a"}, "spec": {"containers": [{"name": "a", "image": "a"}]}});
    let answer = server.post("/api/v1/namespaces/default/pods", pod).await;
    assert_eq!(answer.warnings, [r#"299 - "added a sidecar""#]);
    let pod = answer.ok();
    let sidecar = &pod["spec"]["containers"][1];
    assert_eq!((&sidecar["image"], &sidecar["odd"]), (&json!("sidecar:1"), &Value::Null));
    assert_eq!(sidecar["imagePullPolicy"], "IfNotPresent");
    assert_eq!(pod["metadata"]["managedFields"].to_string().matches("k:{").count(), 1);
}

#[tokio::test]
async fn a_refused_write_stores_nothing() {
    let server = Server::start();
    server.post(MAPS, json!({"metadata": {"name": "a"}})).await.ok();
    admit(&server, &["configmaps"], |phase, request| {
        let is_refused = phase == "validate" || request.operation == AdmissionOperation::Delete;
        let refusal = is_refused.then(|| ApiError::new(403, "Forbidden", "no"));
        Box::pin(async { refusal.map_or(Ok(()), Err) })
    });
    let (before, a) = (server.0.revision(), format!("{MAPS}/a"));
    assert_eq!(server.post(MAPS, json!({"metadata": {"name": "b"}})).await.refused(403), "no");
    assert_eq!(server.merge(&a, json!({"data": {"k": "v"}})).await.refused(403), "no");
    assert_eq!(server.delete(&a).await.refused(403), "no");
    assert_eq!(server.0.revision(), before);
}

#[tokio::test(start_paused = true)]
async fn a_write_that_is_overtaken_starts_again_from_the_newer_object() {
    let server = Server::start();
    hold_up_slow_writes(&server, &["configmaps"]);
    let (a, slow) = (format!("{MAPS}/a"), json!({"slow": "yes"}));
    let overtake = async |key: &str| {
        let patch = json!({"metadata": {"labels": null}, "data": {key: "v"}});
        server.merge(&a, patch).await.ok()
    };

    let config =
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a", "labels": slow}});
    let apply = format!("{a}?fieldManager=m");
    let apply = server.send("PATCH", &apply, "application/apply-patch+yaml", &config);
    let create = server.post(MAPS, json!({"metadata": {"name": "a"}, "data": {"first": "v"}}));
    let (applied, created) = futures::join!(apply, create);
    assert_eq!((applied.code, created.code), (200, 201));

    let (patched, _) =
        futures::join!(server.merge(&a, json!({"data": {"slow": "v"}})), overtake("fast"));
    assert_eq!(patched.ok()["data"], json!({"first": "v", "slow": "v", "fast": "v"}));

    let mut read = server.get(&a).await.ok();
    read["metadata"]["labels"] = slow;
    let (updated, _) =
        futures::join!(server.send("PUT", &a, "application/json", &read), overtake("later"));
    assert!(updated.refused(409).contains("the object has been modified"));
}

#[tokio::test(start_paused = true)]
async fn a_port_that_is_taken_during_a_wait_is_not_given_twice() {
    let server = Server::start();
    hold_up_slow_writes(&server, &["services"]);
    let create = |name: &str, labels: Value| {
        let spec = json!({"type": "NodePort", "ports": [{"port": 80, "nodePort": 30001}]});
        let service = json!({"metadata": {"name": name, "labels": labels}, "spec": spec});
        server.post("/api/v1/namespaces/default/services", service)
    };
    let (slow, fast) = futures::join!(create("a", json!({"slow": "yes"})), create("b", json!({})));
    assert_eq!(fast.code, 201);
    assert!(slow.refused(422).contains("provided port is already allocated"));
}

#[tokio::test]
async fn a_plugin_that_always_overtakes_the_write_ends_it_with_a_conflict() {
    let server = Server::start();
    server.post(MAPS, json!({"metadata": {"name": "a"}})).await.ok();
    let (rival, a) = (Server(server.0.called_by(Caller::named("rival"))), format!("{MAPS}/a"));
    let path = a.clone();
    admit(&server, &["configmaps"], move |_, request| {
        let (rival, path) = (rival.clone(), path.clone());
        Box::pin(async move {
            if &*request.caller.name != "rival" {
                rival
                    .merge(&path, json!({"data": {"n": rival.0.revision().to_string()}}))
                    .await
                    .ok();
            }
            Ok(())
        })
    });
    server.merge(&a, json!({"data": {"k": "v"}})).await.refused(409);
    server.delete(&a).await.refused(409);
}

#[tokio::test(start_paused = true)]
async fn a_status_update_that_is_overtaken_is_a_conflict() {
    let server = Server::start();
    let pod = json!({
        "metadata": {"name": "a", "labels": {"slow": "yes"}},
        "spec": {"containers": [{"name": "a", "image": "a"}]},
    });
    let (writer, pods) = (server.0.writer("test"), &ResourceId::PODS);
    writer.create(pods, "default", pod).await.unwrap();
    hold_up_slow_writes(&server, &["pods"]);
    let (late, first) = tokio::join!(
        biased;
        writer.update_status(pods, "default", "a", json!({"phase": "Running"})),
        writer.edit(pods, "default", "a", None, |pod| pod["metadata"]["labels"] = json!({})),
    );
    first.unwrap();
    assert_eq!(late.unwrap_err().reason, "Conflict");
}

#[tokio::test(start_paused = true)]
async fn a_definition_is_established_once_a_plugin_lets_its_status_be_written() {
    let server = Server::start();
    let refusals = Mutex::new(0..3);
    admit(&server, &["customresourcedefinitions"], move |phase, request| {
        let is_status = phase == "validate" && request.target.subresource.is_some();
        let is_refused = is_status && refusals.lock().next().is_some();
        Box::pin(async move {
            if is_status {
                sleep(SECOND).await;
            }
            if is_refused { Err(ApiError::internal("the webhook is down")) } else { Ok(()) }
        })
    });
    let schema = json!({"openAPIV3Schema": {"type": "object"}});
    let definition = json!({"metadata": {"name": "cats.example.com"}, "spec": {
        "group": "example.com", "scope": "Cluster", "names": {"plural": "cats", "kind": "Cat"},
        "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}],
    }});
    server.post("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", definition).await.ok();
    sleep(4 * SECOND).await;
    assert_eq!(server.get("/apis/example.com/v1/cats").await.code, 404);
    sleep(SECOND).await;
    server.get("/apis/example.com/v1/cats").await.ok();
}
