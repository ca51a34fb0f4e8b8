//! A real API server accepts the definitions, and every backend's objects.
//!
//! It writes to the server, so give it one to throw away. It needs no node and no controller.
//!
//! ```sh
//! PODSIM_REAL_KUBECONFIG=FILE cargo test -p podsim-loadtest --test it -- --ignored real_server
//! ```

use std::time::Duration;

use kube::{
    Api, Client, Config,
    api::{ApiResource, DynamicObject, GroupVersionKind, Patch, PatchParams},
    config::Kubeconfig,
};
use podsim_kube::yaml;
use podsim_loadtest::{CRD, LoadTest, RBAC};
use serde_json::{Value, json};

use crate::samples;

async fn apply(client: &Client, object: &Value) -> kube::Result<Value> {
    let text = |pointer: &str| object.pointer(pointer).and_then(Value::as_str).unwrap_or_default();
    let (group, version) = text("/apiVersion").split_once('/').unwrap_or(("", text("/apiVersion")));
    let resource = ApiResource::from_gvk(&GroupVersionKind::gvk(group, version, text("/kind")));
    let api: Api<DynamicObject> = match text("/metadata/namespace") {
        "" => Api::all_with(client.clone(), &resource),
        namespace => Api::namespaced_with(client.clone(), namespace, &resource),
    };
    let params = PatchParams::apply("podsim").validation_strict();
    Ok(json!(api.patch(text("/metadata/name"), &params, &Patch::Apply(object)).await?))
}

#[tokio::test]
#[ignore = "needs a real API server in PODSIM_REAL_KUBECONFIG"]
async fn it_accepts_every_backends_objects() {
    let file = std::env::var("PODSIM_REAL_KUBECONFIG").expect("PODSIM_REAL_KUBECONFIG is set");
    let config =
        Config::from_custom_kubeconfig(Kubeconfig::read_from(file).unwrap(), &Default::default())
            .await;
    let client = Client::try_from(config.unwrap()).unwrap();
    for (_, object) in [CRD, RBAC].iter().flat_map(|file| yaml::objects(file.as_bytes()).unwrap()) {
        apply(&client, &object).await.unwrap();
    }
    for _ in 0..100 {
        match Api::<LoadTest>::all(client.clone()).list(&Default::default()).await {
            Ok(_) => break,
            Err(_) => tokio::time::sleep(Duration::from_millis(100)).await,
        }
    }
    for test in samples::tests() {
        let stored: LoadTest =
            serde_json::from_value(apply(&client, &json!(test)).await.unwrap()).unwrap();
        assert_eq!(stored.spec, test.spec);
        let mut edited = test.clone();
        edited.spec.distributed_pods += 1;
        let refusal = apply(&client, &json!(edited)).await.unwrap_err();
        assert!(refusal.to_string().contains("a test cannot be edited"), "{refusal}");

        let name = test.metadata.name.unwrap();
        let account = json!({"name": "default", "namespace": name});
        let surroundings = [
            json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}),
            json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": account}),
        ];
        let objects = samples::registry().objects(&stored).unwrap();
        for object in surroundings.into_iter().chain(objects.iter().map(|it| json!(it))) {
            apply(&client, &object).await.unwrap_or_else(|error| panic!("{object}: {error}"));
        }
        println!("{name}: {} objects", objects.len());
    }
}
