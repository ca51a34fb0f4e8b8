//! No request, however malformed, makes the server panic or store what it cannot serve.

use proptest::{prelude::*, sample::select};
use serde_json::{Value, json};

use crate::support::{CONFIG_MAPS, DEFINITIONS, PODS, Server, named, on_virtual_time, pod, seeded};

const CONTENT_TYPES: &[&str] = &[
    "application/json",
    "application/yaml",
    "application/vnd.kubernetes.protobuf",
    "application/json-patch+json",
    "application/merge-patch+json",
    "application/strategic-merge-patch+json",
    "application/apply-patch+yaml",
];
const TABLE: &str = "application/json;as=Table;v=v1;g=meta.k8s.io";

/// A valid object of each of several kinds, by its collection. A definition comes before its resource.
fn samples() -> Vec<(&'static str, Value)> {
    let template = json!({"metadata": {"labels": {"a": "b"}}, "spec": pod("", "")["spec"]});
    let workload = json!({"selector": {"matchLabels": {"a": "b"}}, "template": template});
    let job = json!({"template": {"spec": {"restartPolicy": "Never", "containers": [{"name": "a", "image": "a"}]}}});
    let schema = json!({"type": "object", "properties": {
        "spec": {"type": "object", "x-kubernetes-validations": [{"rule": "self.size < 9"}], "properties": {
            "size": {"type": "integer", "default": 1},
            "inner": {"type": "object", "x-kubernetes-embedded-resource": true, "x-kubernetes-preserve-unknown-fields": true},
        }},
        "status": {"type": "object", "x-kubernetes-preserve-unknown-fields": true},
    }});
    let definition = json!({
        "group": "a.io", "scope": "Cluster", "names": {"plural": "widgets", "kind": "Widget"},
        "versions": [{
            "name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": schema},
            "subresources": {"status": {}, "scale": {"specReplicasPath": ".spec.size", "statusReplicasPath": ".status.size"}},
            "additionalPrinterColumns": [{"name": "Size", "type": "integer", "jsonPath": ".spec.size"}],
        }],
    });
    let with = |spec: &Value| json!({"metadata": {"name": "a"}, "spec": spec});
    vec![
        (CONFIG_MAPS, named("a")),
        (PODS, pod("a", "n")),
        ("/api/v1/nodes", named("a")),
        ("/api/v1/namespaces", named("a")),
        (
            "/api/v1/namespaces/default/services",
            with(&json!({"type": "NodePort", "ports": [{"port": 80}]})),
        ),
        ("/apis/apps/v1/namespaces/default/deployments", with(&workload)),
        ("/apis/apps/v1/namespaces/default/statefulsets", with(&workload)),
        ("/apis/batch/v1/namespaces/default/jobs", with(&job)),
        (
            "/apis/batch/v1/namespaces/default/cronjobs",
            with(&json!({"schedule": "* * * * *", "jobTemplate": {"spec": job}})),
        ),
        (
            "/apis/policy/v1/namespaces/default/poddisruptionbudgets",
            with(&json!({"minAvailable": 1, "selector": {}})),
        ),
        (DEFINITIONS, json!({"metadata": {"name": "widgets.a.io"}, "spec": definition})),
        (
            "/apis/a.io/v1/widgets",
            json!({"apiVersion": "a.io/v1", "kind": "Widget", "metadata": {"name": "a"}, "spec": {}}),
        ),
    ]
}

fn junk() -> impl Strategy<Value = Value> {
    let keys = &[
        "name",
        "metadata",
        "spec",
        "status",
        "replicas",
        "$patch",
        "$retainKeys",
        "op",
        "path",
        "f:spec",
        ".",
    ][..];
    let texts = &[
        "",
        "a",
        "é",
        "/",
        "/spec",
        "delete",
        "replace",
        "-1",
        "200%",
        "1e999",
        "9999-12-31T23:59:59Z",
    ][..];
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        select(vec![0, -1, 1, i64::from(i32::MAX), i64::MIN, i64::MAX]).prop_map(Value::from),
        select(&[0.5, 1e300][..]).prop_map(Value::from),
        select(texts).prop_map(Value::from),
    ];
    leaf.prop_recursive(3, 8, 3, move |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from),
            prop::collection::vec((select(keys), inner), 0..3).prop_map(Value::from_iter),
        ]
    })
}

fn pointers(value: &Value, at: String, found: &mut Vec<String>) {
    for (key, child) in value.as_object().into_iter().flatten() {
        pointers(child, format!("{at}/{}", key.replace('/', "~1")), found);
    }
    for (index, child) in value.as_array().into_iter().flatten().enumerate() {
        pointers(child, format!("{at}/{index}"), found);
    }
    found.push(at);
}

/// A request that is right but for the places where it is spoiled.
#[derive(Clone, Debug)]
struct Spoiled {
    sample: prop::sample::Index,
    method: &'static str,
    below: &'static str,
    query: String,
    content_type: Option<&'static str>,
    damage: Vec<(prop::sample::Index, Value)>,
    cut: Option<prop::sample::Index>,
}

fn spoiled() -> impl Strategy<Value = Spoiled> {
    let methods = select(&["GET", "POST", "PUT", "PUT", "PATCH", "PATCH", "PATCH", "DELETE"][..]);
    let below = select(
        &[
            "",
            "",
            "",
            "",
            "/status",
            "/status",
            "/scale",
            "/eviction",
            "/binding",
            "/log",
            "/exec",
            "/%ff/.",
        ][..],
    );
    let query = "(&(limit|continue|resourceVersion|timeoutSeconds|gracePeriodSeconds|labelSelector|fieldSelector|force|\
        sinceSeconds|dryRun)=(|0|-1|9223372036854775807|%5C|a%3D%5C|%28|%ff))?";
    let damage = prop::collection::vec((any::<prop::sample::Index>(), junk()), 0..3);
    let (content_type, cut) = (
        prop::option::weighted(0.2, select(CONTENT_TYPES)),
        prop::option::weighted(0.1, any::<prop::sample::Index>()),
    );
    (any::<prop::sample::Index>(), methods, below, query, content_type, damage, cut).prop_map(
        |(sample, method, below, query, content_type, damage, cut)| Spoiled {
            sample,
            method,
            below,
            query,
            content_type,
            damage,
            cut,
        },
    )
}

impl Spoiled {
    async fn send(&self, server: &Server, stored: &[(&str, Value)]) -> u16 {
        let (collection, object) = self.sample.get(stored);
        let name = object["metadata"]["name"].as_str().unwrap();
        let patch_type = self.sample.get(&CONTENT_TYPES[4..]);
        let content_type = self.content_type.unwrap_or(if self.method == "PATCH" {
            patch_type
        } else {
            "application/json"
        });
        let mut body = object.clone();
        body["metadata"].as_object_mut().unwrap().remove("resourceVersion");
        if content_type.contains("apply") {
            body["metadata"].as_object_mut().unwrap().remove("managedFields");
        }
        for (place, junk) in &self.damage {
            let mut found = Vec::new();
            pointers(&body, String::new(), &mut found);
            *body.pointer_mut(place.get::<String>(&found)).unwrap() = junk.clone();
        }
        let mut bytes =
            if content_type.contains("protobuf") { b"k8s\0".to_vec() } else { Vec::new() };
        bytes.extend(body.to_string().bytes());
        bytes.truncate(self.cut.map_or(usize::MAX, |cut| cut.index(bytes.len())));
        let is_collection = matches!(self.method, "POST" | "GET") && self.below.is_empty();
        let path = if is_collection {
            (*collection).to_owned()
        } else {
            format!("{collection}/{name}{}", self.below)
        };
        let uri = format!("{path}?fieldManager=test{}", self.query);
        server
            .open(self.method, &uri, &[("content-type", content_type)], bytes)
            .await
            .status()
            .as_u16()
    }
}

proptest! {
    #![proptest_config(seeded(std::env::var("PODSIM_CASES").map_or(60, |cases| cases.parse().unwrap())))]

    #[test]
    fn spoiled_requests_are_answered_and_leave_every_collection_readable(requests in prop::collection::vec(spoiled(), 40)) {
        on_virtual_time(async {
            let server = Server::start();
            let mut stored = Vec::new();
            for (collection, object) in samples() {
                stored.push((collection, server.post(collection, object).await.ok()));
            }
            for request in &requests {
                let code = request.send(&server, &stored).await;
                assert!(matches!(code, 200..=204 | 400..=504), "{code}");
            }
            for (collection, _) in &stored {
                let table = server.open("GET", collection, &[("accept", TABLE)], Vec::new()).await;
                assert!(table.status() == 200 || table.status() == 404 && collection.ends_with("widgets"));
            }
            let _: kube::api::ObjectList<k8s_openapi::api::core::v1::Pod> = serde_json::from_value(server.get(PODS).await.ok()).unwrap();
        });
    }
}

#[tokio::test(start_paused = true)]
async fn what_is_too_large_or_too_deep_is_refused() {
    let server = Server::start();
    assert_eq!(
        server.open("POST", CONFIG_MAPS, &[], vec![b' '; (3 << 20) + 1]).await.status(),
        413
    );
    for content_type in ["application/json", "application/yaml"] {
        let headers = [("content-type", content_type)];
        assert_eq!(
            server.open("POST", CONFIG_MAPS, &headers, vec![b'['; 100_000]).await.status(),
            400
        );
    }
    server.post(CONFIG_MAPS, named("a")).await.ok();
    let doubling: Vec<_> = (0..60)
        .map(|n| json!({"op": "copy", "from": "/metadata", "path": format!("/metadata/{n}")}))
        .collect();
    server
        .send("PATCH", &format!("{CONFIG_MAPS}/a"), "application/json-patch+json", &doubling.into())
        .await
        .refused(422);
}
