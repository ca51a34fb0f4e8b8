//! The cluster takes time to react, so a controller can get ahead of it without any fault.

use std::{future::pending, time::Duration};

use k8s_openapi::{
    api::{
        apps::v1::Deployment,
        core::v1::{ConfigMap, Namespace, ServiceAccount},
    },
    apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition,
};
use kube::{
    Api, Client, Resource, ResourceExt,
    api::{ObjectMeta, Patch},
};
use podsim::{Failure, FailureKind, Sim, Summary};
use serde_json::json;

const ASLEEP: &str = "
apiVersion: apps/v1
kind: Deployment
metadata: {name: app}
spec:
  replicas: 0
  selector: {matchLabels: {app: app}}
  template:
    metadata: {labels: {app: app}}
    spec: {containers: [{name: main, image: 'broken::1'}]}
";

fn named(name: &str) -> ObjectMeta {
    ObjectMeta { name: Some(name.into()), ..ObjectMeta::default() }
}

async fn wake_and_announce(client: Client, checks_generation: bool) -> kube::Result<()> {
    let apps = Api::<Deployment>::default_namespaced(client.clone());
    apps.patch("app", &Default::default(), &Patch::Merge(json!({"spec": {"replicas": 1}}))).await?;
    let app = apps.get("app").await?;
    let status = app.status.unwrap();
    let is_available =
        status.conditions.iter().flatten().any(|it| it.type_ == "Available" && it.status == "True");
    let is_current = status.observed_generation == app.metadata.generation;
    if is_available && (is_current || !checks_generation) {
        let notice = ConfigMap { metadata: named("announced"), ..ConfigMap::default() };
        Api::default_namespaced(client).create(&Default::default(), &notice).await?;
    }
    pending().await
}

#[test]
fn a_controller_that_trusts_a_status_from_before_its_write_is_caught() {
    let play = |seed, checks_generation| {
        Sim::new().seed(seed).try_run(move |cluster| async move {
            cluster.apply_yaml(ASLEEP).await?;
            cluster.wait(Duration::from_secs(1)).await;
            cluster.never("announced", |state| state.get::<ConfigMap>("announced").is_some());
            cluster.controller("waker", move |client| wake_and_announce(client, checks_generation));
            cluster.wait(Duration::from_secs(1)).await;
            Ok(())
        })
    };
    for seed in 0..3 {
        assert_breaks(play(seed, false), "announced");
        play(seed, true).unwrap();
    }
}

async fn keep_a_child(client: Client, heeds_deletion: bool) -> kube::Result<()> {
    let maps = Api::<ConfigMap>::default_namespaced(client);
    loop {
        let all = maps.list(&Default::default()).await?.items;
        let find = |name| all.iter().find(|it| it.name_any() == name);
        let Some(owner) = find("owner") else { return pending().await };
        let is_wanted = !heeds_deletion || owner.metadata.deletion_timestamp.is_none();
        if is_wanted && find("child").is_none() {
            let mut reference = owner.controller_owner_ref(&()).unwrap();
            reference.block_owner_deletion = Some(true);
            let metadata = ObjectMeta { owner_references: Some(vec![reference]), ..named("child") };
            maps.create(&Default::default(), &ConfigMap { metadata, ..Default::default() }).await?;
        }
    }
}

#[test]
fn a_controller_that_fights_a_foreground_deletion_is_caught() {
    let play = |seed, heeds_deletion| {
        Sim::new().seed(seed).try_run(move |cluster| async move {
            cluster.apply(&ConfigMap { metadata: named("owner"), ..Default::default() }).await?;
            let mut lives = 0;
            cluster.every_write::<ConfigMap>("no third child", move |write, _| {
                lives += usize::from(write.created().is_some());
                lives < 3
            });
            cluster.controller("keeper", move |client| keep_a_child(client, heeds_deletion));
            let steps = "
                - expect: {object: configmap/child, absent: false}
                - delete: {object: configmap/owner, cascade: foreground}
                - expect: {object: configmap/owner, absent: true, within: 1s}
            ";
            cluster.steps(steps).await
        })
    };
    for seed in 0..3 {
        assert_breaks(play(seed, false), "no third child");
        play(seed, true).unwrap();
    }
}

#[track_caller]
fn assert_breaks(outcome: Result<Summary, Failure>, check: &str) {
    assert_eq!(*outcome.unwrap_err().kind(), FailureKind::Check(check.into()));
}

#[test]
fn a_raw_client_reads_the_old_state_and_apply_leaves_a_namespace_and_a_crd_ready() {
    Sim::new().run(async |cluster| {
        let accounts = |namespace| Api::<ServiceAccount>::namespaced(cluster.client(), namespace);
        let namespace = |name| Namespace { metadata: named(name), ..Namespace::default() };
        let definitions = Api::<CustomResourceDefinition>::all(cluster.client());
        let definition = |kind: &str| {
            let plural = format!("{}s", kind.to_lowercase());
            let schema = json!({"openAPIV3Schema": {"type": "object"}});
            serde_json::from_value::<CustomResourceDefinition>(json!({
                "metadata": {"name": format!("{plural}.example.com")},
                "spec": {
                    "group": "example.com",
                    "scope": "Namespaced",
                    "names": {"kind": kind, "plural": plural},
                    "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}],
                },
            }))
        };
        let are_ready = async |namespace, definition| {
            let conditions = definitions.get(definition).await.unwrap().status.unwrap().conditions;
            let account = accounts(namespace).get_opt("default").await.unwrap();
            (account.is_some(), conditions.iter().flatten().any(|it| it.type_ == "Established"))
        };

        Api::all(cluster.client()).create(&Default::default(), &namespace("raw")).await?;
        definitions.create(&Default::default(), &definition("Cat")?).await?;
        assert_eq!(are_ready("raw", "cats.example.com").await, (false, false));
        cluster.wait(Duration::from_millis(50)).await;
        assert_eq!(are_ready("raw", "cats.example.com").await, (true, true));

        cluster.apply(&namespace("applied")).await?;
        cluster.apply(&definition("Dog")?).await?;
        assert_eq!(are_ready("applied", "dogs.example.com").await, (true, true));
        Ok(())
    });
}
