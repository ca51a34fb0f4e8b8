//! kube's own machinery, unmodified, on the server in process.

use std::{pin::pin, sync::Arc, time::Duration};

use futures::{StreamExt, TryStreamExt};
use k8s_openapi::api::core::v1::{ConfigMap, Event, Secret};
use kube::{
    Api, Discovery, Resource, ResourceExt,
    api::{DeleteParams, ListParams, ObjectMeta, Patch, PatchParams},
    runtime::{
        Controller, WatchStreamExt, controller::Action, events, finalizer, reflector, watcher,
    },
};
use serde_json::json;
use tokio::time::sleep;

use crate::support::{CONFIG_MAPS, Server, named};

async fn settle() {
    sleep(Duration::from_secs(600)).await;
}

#[tokio::test(start_paused = true)]
async fn a_watcher_lists_in_pages_or_as_a_stream_and_then_follows() {
    for config in
        [watcher::Config::default().page_size(2), watcher::Config::default().streaming_lists()]
    {
        let server = Server::start();
        for name in ["a", "b", "c"] {
            server.post(CONFIG_MAPS, named(name)).await.ok();
        }
        let mut events =
            pin!(watcher(Api::<ConfigMap>::default_namespaced(server.client()), config));
        let mut seen = Vec::new();
        while seen.len() < 5 {
            match events.try_next().await.unwrap().unwrap() {
                watcher::Event::InitApply(object) => seen.push(object.name_any()),
                watcher::Event::InitDone => {
                    seen.push("listed".into());
                    server.delete(&format!("{CONFIG_MAPS}/b")).await.ok();
                }
                watcher::Event::Delete(object) => {
                    seen.push(format!("{} deleted", object.name_any()))
                }
                _ => {}
            }
        }
        assert_eq!(seen, ["a", "b", "c", "listed", "b deleted"]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_reflector_survives_timeouts_and_compaction() {
    let server = Server::start();
    let (store, writer) = reflector::store::<ConfigMap>();
    let events = watcher(Api::default_namespaced(server.client()), watcher::Config::default());
    tokio::spawn(events.default_backoff().reflect(writer).for_each(async |_| ()));
    server.post(CONFIG_MAPS, named("a")).await.ok();
    settle().await;

    // Written and compacted before the watch can run, so it must list again.
    let writer = server.0.writer("test");
    writer.create(&podsim_apiserver::ResourceId::CONFIG_MAPS, "default", named("b")).await.unwrap();
    server.0.compact();
    settle().await;
    assert_eq!(store.len(), 2);
}

#[tokio::test(start_paused = true)]
async fn a_controller_owns_records_and_finalizes() {
    async fn reconcile(
        map: Arc<ConfigMap>,
        client: Arc<kube::Client>,
    ) -> Result<Action, finalizer::Error<kube::Error>> {
        let maps = Api::default_namespaced((*client).clone());
        let secrets = Api::<Secret>::default_namespaced((*client).clone());
        finalizer(&maps, "example.com/secret", map, async |event| {
            match event {
                finalizer::Event::Apply(map) => {
                    let metadata = ObjectMeta {
                        name: Some(map.name_any()),
                        owner_references: map.controller_owner_ref(&()).map(|owner| vec![owner]),
                        ..ObjectMeta::default()
                    };
                    let secret = Patch::Apply(Secret { metadata, ..Secret::default() });
                    secrets.patch(&map.name_any(), &PatchParams::apply("test"), &secret).await?;
                }
                finalizer::Event::Cleanup(map) => {
                    let event = events::Event {
                        type_: events::EventType::Normal,
                        reason: "CleanedUp".into(),
                        note: None,
                        action: "Delete".into(),
                        secondary: None,
                    };
                    let recorder = events::Recorder::new((*client).clone(), "test".into());
                    for _ in 0..2 {
                        recorder.publish(&event, &map.object_ref(&())).await?;
                    }
                }
            }
            Ok(Action::await_change())
        })
        .await
    }

    let server = Server::start();
    let client = server.client();
    let (maps, secrets) = (
        Api::<ConfigMap>::default_namespaced(client.clone()),
        Api::<Secret>::default_namespaced(client.clone()),
    );
    let controller = Controller::new(maps.clone(), watcher::Config::default())
        .owns(secrets.clone(), watcher::Config::default());
    let retry = |_, _: &_, _| Action::requeue(Duration::from_secs(1));
    tokio::spawn(controller.run(reconcile, retry, Arc::new(client.clone())).for_each(async |_| ()));

    server.post(CONFIG_MAPS, named("a")).await.ok();
    settle().await;
    let first = secrets.get("a").await.unwrap().uid();
    secrets.delete("a", &DeleteParams::default()).await.unwrap();
    settle().await;
    assert_ne!(secrets.get("a").await.unwrap().uid(), first);

    assert!(
        maps.delete("a", &DeleteParams::default()).await.unwrap().is_left(),
        "the finalizer holds it"
    );
    settle().await;
    assert_eq!(maps.get_opt("a").await.unwrap(), None);
    let about_a = ListParams::default().fields("involvedObject.name=a");
    let recorded = Api::<Event>::default_namespaced(client).list(&about_a).await.unwrap();
    let counts: Vec<_> = recorded
        .iter()
        .map(|event| json!([event.reason, event.series.as_ref().map(|series| series.count)]))
        .collect();
    assert_eq!(counts, [json!(["CleanedUp", 2])]);
}

#[tokio::test(start_paused = true)]
async fn both_kinds_of_discovery_find_the_same_resources() {
    let server = Server::start();
    let describe = |discovery: Discovery| {
        let resources = discovery
            .groups_alphabetical()
            .into_iter()
            .flat_map(|group| group.recommended_resources());
        let mut all: Vec<_> = resources
            .map(|(own, can)| {
                format!("{} {} {}", own.api_version, own.kind, can.subresources.len())
            })
            .collect();
        all.sort();
        all
    };
    let plain = describe(Discovery::new(server.client()).run().await.unwrap());
    assert!(plain.contains(&"apps/v1 Deployment 2".to_owned()), "{plain:?}");
    assert_eq!(describe(Discovery::new(server.client()).run_aggregated().await.unwrap()), plain);
}
