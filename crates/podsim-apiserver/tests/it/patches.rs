//! Patches and field ownership through the whole write path. A real server gave these answers.

use serde_json::{Value, json};

use crate::support::{Answer, CONFIG_MAPS, DEFINITIONS, PODS, Server, named, pod};

const DEPLOYMENTS: &str = "/apis/apps/v1/namespaces/default/deployments";
const GEARS: &str = "/apis/example.com/v1/namespaces/default/gears";

impl Server {
    async fn apply_as(&self, manager: &str, path: &str, config: Value) -> Answer {
        let path = format!("{path}?fieldManager={manager}");
        self.send("PATCH", &path, "application/apply-patch+yaml", &config).await
    }

    async fn with_gears() -> Self {
        let tags =
            json!({"type": "array", "items": {"type": "string"}, "x-kubernetes-list-type": "set"});
        let spec = json!({"type": "object", "properties": {"replicas": {"type": "integer"}, "tags": tags}});
        let version = json!({
            "name": "v1", "served": true, "storage": true,
            "schema": {"openAPIV3Schema": {"type": "object", "properties": {"spec": spec}}},
            "subresources": {"scale": {"specReplicasPath": ".spec.replicas", "statusReplicasPath": ".status.replicas"}},
        });
        let names = json!({"plural": "gears", "kind": "Gear"});
        let spec = json!({"group": "example.com", "scope": "Namespaced", "names": names, "versions": [version]});
        let server = Self::start();
        server
            .post(DEFINITIONS, json!({"metadata": {"name": "gears.example.com"}, "spec": spec}))
            .await
            .ok();
        server
    }
}

fn object(api_version: &str, kind: &str, spec: Value) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": "a"}, "spec": spec})
}

fn gear(spec: Value) -> Value {
    object("example.com/v1", "Gear", spec)
}

fn deployment() -> Value {
    let labels = json!({"app": "web"});
    let template = json!({"metadata": {"labels": labels}, "spec": pod("", "")["spec"]});
    object(
        "apps/v1",
        "Deployment",
        json!({"replicas": 1, "selector": {"matchLabels": labels}, "template": template}),
    )
}

fn owned_by<'a>(object: &'a Value, manager: &str) -> &'a Value {
    let entry = object["metadata"]["managedFields"]
        .as_array()
        .unwrap()
        .iter()
        .find(|it| it["manager"] == manager);
    entry.map_or(&Value::Null, |entry| &entry["fieldsV1"])
}

#[tokio::test]
async fn a_status_write_owns_only_the_metadata_that_its_kind_allows() {
    let server = Server::start();
    let owner = json!({"apiVersion": "v1", "kind": "Node", "name": "n", "uid": "u"});
    let patch = json!({"metadata": {"labels": {"k": "v"}, "ownerReferences": [owner]}});
    for (collection, body, owned) in
        [(PODS, pod("a", ""), "f:labels"), (DEPLOYMENTS, deployment(), "f:ownerReferences")]
    {
        server.post(collection, body).await.ok();
        let patched = server
            .merge(&format!("{collection}/a/status?fieldManager=status"), patch.clone())
            .await
            .ok();
        let keys: Vec<_> =
            owned_by(&patched, "status")["f:metadata"].as_object().unwrap().keys().collect();
        assert_eq!(keys, [owned]);
    }
}

#[tokio::test]
async fn labels_written_through_a_definitions_status_stay_but_have_no_owner() {
    let path = format!("{DEFINITIONS}/gears.example.com/status?fieldManager=status");
    let patched = Server::with_gears()
        .await
        .merge(&path, json!({"metadata": {"labels": {"k": "v"}}}))
        .await
        .ok();
    assert_eq!(patched["metadata"]["labels"], json!({"k": "v"}));
    assert_eq!(*owned_by(&patched, "status"), Value::Null);
}

#[tokio::test]
async fn a_merge_patch_drops_null_keys_within_its_lists() {
    let server = Server::start();
    server.post(DEPLOYMENTS, deployment()).await.ok();
    let container =
        json!({"name": "app", "image": "app:2", "resources": {"limits": {"cpu": null}}});
    let patch = json!({"spec": {"template": {"spec": {"containers": [container]}}}});
    let patched = server.merge(&format!("{DEPLOYMENTS}/a"), patch).await.ok();
    assert_eq!(patched["spec"]["template"]["spec"]["containers"][0]["resources"], json!({}));
}

#[tokio::test]
async fn scaling_takes_the_replicas_from_their_applier() {
    let (server, path) = (Server::start(), format!("{DEPLOYMENTS}/a"));
    server.apply_as("author", &path, deployment()).await.ok();
    server
        .merge(&format!("{path}/scale?fieldManager=scaler"), json!({"spec": {"replicas": 3}}))
        .await
        .ok();
    let message = server.apply_as("author", &path, deployment()).await.refused(409);
    assert!(
        message.ends_with(r#""scaler" with subresource "scale" using apps/v1: .spec.replicas"#),
        "{message}"
    );
}

#[tokio::test]
async fn a_jobs_creator_owns_the_labels_that_it_takes_from_its_template() {
    let mut template = json!({"metadata": {"labels": {"k": "v"}}, "spec": pod("", "")["spec"]});
    template["spec"]["restartPolicy"] = "Never".into();
    let jobs = "/apis/batch/v1/namespaces/default/jobs?fieldManager=creator";
    let job = Server::start()
        .post(jobs, object("batch/v1", "Job", json!({"template": template})))
        .await
        .ok();
    assert_eq!(owned_by(&job, "creator")["f:metadata"], json!({"f:labels": {".": {}, "f:k": {}}}));
}

#[tokio::test]
async fn a_port_that_two_containers_declare_gets_a_warning() {
    let container = |name| json!({"name": name, "image": "app", "ports": [{"containerPort": 80}]});
    let pod = object("v1", "Pod", json!({"containers": [container("a"), container("b")]}));
    let warning =
        "spec.containers[1].ports[0]: duplicate port definition with spec.containers[0].ports[0]";
    assert_eq!(Server::start().post(PODS, pod).await.warnings, [format!("299 - {warning:?}")]);
}

#[tokio::test]
async fn copying_a_missing_key_writes_null() {
    let server = Server::start();
    server.post(CONFIG_MAPS, json!({"metadata": {"name": "a"}, "data": {"k": "v"}})).await.ok();
    let copy = json!([{"op": "copy", "from": "/metadata/labels", "path": "/data"}]);
    let patched = server
        .send("PATCH", &format!("{CONFIG_MAPS}/a"), "application/json-patch+json", &copy)
        .await
        .ok();
    assert_eq!(patched.get("data"), None);
}

#[tokio::test]
async fn a_write_needs_a_name_and_an_object_before_its_uid_matters() {
    let (server, path) = (Server::start(), format!("{CONFIG_MAPS}/a"));
    let created = server.post(CONFIG_MAPS, named("a")).await.ok();
    let message = server.merge(&path, json!({"metadata": null})).await.refused(400);
    assert_eq!(
        message,
        "the name of the object (a based on URL) was undeterminable: name must be provided"
    );
    server.delete(&path).await.ok();
    server.send("PUT", &path, "application/json", &created).await.refused(404);
}

#[tokio::test]
async fn an_apply_that_empties_a_list_which_another_owns_leaves_an_invalid_null() {
    let (server, path) = (Server::with_gears().await, format!("{GEARS}/a"));
    server.post(GEARS, gear(json!({"tags": []}))).await.ok();
    server.apply_as("tagger", &path, gear(json!({"tags": ["x"]}))).await.ok();
    let message = server.apply_as("tagger", &path, gear(json!({"replicas": 1}))).await.refused(422);
    assert!(message.ends_with(r#"spec.tags in body must be of type array: "null""#), "{message}");
}

#[tokio::test]
async fn a_custom_resources_scale_can_be_patched_but_not_applied_to() {
    let (server, path) = (Server::with_gears().await, format!("{GEARS}/a/scale"));
    server.post(GEARS, gear(json!({}))).await.ok();
    server.get(&path).await.refused(500);
    let message = server.merge(&path, json!({})).await.refused(400);
    assert_eq!(message, r#"the spec replicas field ".spec.replicas" cannot be empty"#);
    assert_eq!(
        server.merge(&path, json!({"spec": {"replicas": 2}})).await.ok()["spec"]["replicas"],
        2
    );
    let scale = object("autoscaling/v1", "Scale", json!({"replicas": 3}));
    let message = server.apply_as("scaler", &path, scale).await.refused(500);
    assert!(
        message.ends_with("request to convert CR to an invalid group/version: autoscaling/v1"),
        "{message}"
    );
}

#[tokio::test]
async fn openapi_has_what_kubectl_looks_for_and_no_dangling_reference() {
    let server = Server::with_gears().await;
    let index = server.get("/openapi/v3").await.ok();
    for entry in index["paths"].as_object().unwrap().values() {
        let document = server.get(entry["serverRelativeURL"].as_str().unwrap()).await.ok();
        for rest in document.to_string().split(r##""$ref":"#"##).skip(1) {
            let target = rest.split('"').next().unwrap();
            assert!(document.pointer(target).is_some_and(Value::is_object), "{target}");
        }
    }

    let gears = server.get("/openapi/v3/apis/example.com/v1").await.ok();
    let patch =
        &gears["paths"]["/apis/example.com/v1/namespaces/{namespace}/gears/{name}"]["patch"];
    assert_eq!(patch["x-kubernetes-group-version-kind"]["kind"], "Gear");
    assert!(
        patch["parameters"].as_array().unwrap().iter().any(|it| it["name"] == "fieldValidation")
    );
    assert_eq!(
        gears["components"]["schemas"]["com.example.v1.Gear"]["properties"]["spec"]["type"],
        "object"
    );
    let core = server.get("/openapi/v3/api/v1").await.ok();
    let containers =
        &core["components"]["schemas"]["io.k8s.api.core.v1.PodSpec"]["properties"]["containers"];
    assert_eq!(containers["x-kubernetes-patch-merge-key"], "name");
}

#[tokio::test]
async fn repeated_keys_are_reported_in_the_words_of_their_format() {
    let server = Server::start();
    server.post(CONFIG_MAPS, named("a")).await.ok();
    let yaml = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\n  name: a\n";
    let json = r#"{"x": 1, "metadata": {"name": "a", "name": "a"}}"#;
    let operations = r#"[{"op": "add", "op": "add", "path": "/data", "value": {}, "x": 1}]"#;
    let in_yaml = r#"line 5: key "name" already set in map"#;
    let (unknown, repeated) = (r#"unknown field "x""#, r#"duplicate field "metadata.name""#);
    for (method, format, body, expected) in [
        ("PUT", "json", json, &[unknown, repeated][..]),
        ("PATCH", "merge-patch+json", json, &[repeated, unknown]),
        ("PUT", "yaml", yaml, &[in_yaml]),
        ("PATCH", "apply-patch+yaml", yaml, &[in_yaml]),
        (
            "PATCH",
            "json-patch+json",
            operations,
            &[r#"json patch duplicate field "[0].op""#, r#"json patch unknown field "[0].x""#],
        ),
    ] {
        let content_type = format!("application/{format}");
        let send = async |validation: &str| {
            let path = format!("{CONFIG_MAPS}/a?fieldManager=m&fieldValidation={validation}");
            server.open(method, &path, &[("content-type", &content_type)], body.into()).await
        };
        let warned = send("Warn").await;
        let expected: Vec<_> = expected.iter().map(|text| format!("299 - {text:?}")).collect();
        assert_eq!(Vec::from_iter(warned.headers().get_all("warning")), Vec::from_iter(&expected));
        assert!(send("Strict").await.status().is_client_error(), "{format}");
    }
}
