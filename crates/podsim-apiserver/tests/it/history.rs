//! Lists, watches and the bounded history behind them.

use std::collections::BTreeMap;

use podsim_apiserver::Caller;
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::support::{CONFIG_MAPS, Server, named, names, on_virtual_time, seeded};

#[derive(Clone, Debug)]
enum Write {
    Create,
    Label(bool),
    Hold(bool),
    Delete,
    DeleteLabelled,
}

fn writes() -> impl Strategy<Value = Vec<(u8, Write)>> {
    let write = prop_oneof![
        3 => Just(Write::Create),
        3 => any::<bool>().prop_map(Write::Label),
        2 => any::<bool>().prop_map(Write::Hold),
        2 => Just(Write::Delete),
        1 => Just(Write::DeleteLabelled),
    ];
    prop::collection::vec((0..5u8, write), 0..30)
}

/// Refusals, as of a write to what is not there, are part of the play.
async fn play(server: &Server, writes: &[(u8, Write)]) {
    for (number, write) in writes {
        let (name, path) = (format!("c{number}"), format!("{CONFIG_MAPS}/c{number}"));
        match write {
            Write::Create => server.post(CONFIG_MAPS, named(&name)).await,
            Write::Label(on) => {
                server.merge(&path, json!({"metadata": {"labels": {"on": on.then_some("")}}})).await
            }
            Write::Hold(on) => {
                server
                    .merge(&path, json!({"metadata": {"finalizers": on.then_some(["a.io/b"])}}))
                    .await
            }
            Write::Delete => server.delete(&path).await,
            Write::DeleteLabelled => {
                server.delete(&format!("{CONFIG_MAPS}?labelSelector=on")).await
            }
        };
    }
}

type View = BTreeMap<String, Value>;

fn view(list: &Value) -> View {
    let items = list["items"].as_array().unwrap().iter();
    items.map(|item| (item["metadata"]["name"].to_string(), item["metadata"].clone())).collect()
}

fn fold(mut view: View, events: &[Value]) -> View {
    let mut last = 0;
    for event in events {
        let metadata = &event["object"]["metadata"];
        let version: u64 = metadata["resourceVersion"].as_str().unwrap().parse().unwrap();
        assert!(version > std::mem::replace(&mut last, version), "out of order: {event}");
        let before = match event["type"].as_str() {
            Some("DELETED") => view.remove(&metadata["name"].to_string()),
            _ => view.insert(metadata["name"].to_string(), metadata.clone()),
        };
        assert_eq!(before.is_none(), event["type"] == "ADDED", "{event}");
    }
    view
}

fn selector() -> impl Strategy<Value = &'static str> {
    prop::sample::select(
        &["", "labelSelector=on", "labelSelector=!on", "fieldSelector=metadata.name!=c1"][..],
    )
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn the_store_equals_a_fold_of_its_watch_events(writes in writes(), selector in selector()) {
        on_virtual_time(async {
            let server = Server::start();
            let watch = server.watch(&format!("{CONFIG_MAPS}?watch=true&{selector}")).await;
            play(&server, &writes).await;
            let list = server.get(&format!("{CONFIG_MAPS}?{selector}")).await.ok();
            assert_eq!(fold(View::new(), &watch.rest().await), view(&list));
        });
    }

    #[test]
    fn a_paged_list_and_then_a_watch_lose_nothing(
        before in writes(), between in writes(), after in writes(), selector in selector(), limit in 1..3,
    ) {
        on_virtual_time(async {
            let server = Server::start();
            let list = format!("{CONFIG_MAPS}?{selector}");
            play(&server, &before).await;
            let at_the_start = view(&server.get(&list).await.ok());
            let mut page = server.get(&format!("{list}&limit={limit}")).await.ok();
            let mut seen = view(&page);
            play(&server, &between).await;
            while let Some(token) = page["metadata"]["continue"].as_str() {
                page = server.get(&format!("{list}&limit={limit}&continue={token}")).await.ok();
                seen.extend(view(&page));
            }
            assert_eq!(seen, at_the_start);

            let version = page["metadata"]["resourceVersion"].as_str().unwrap();
            let watch = server.watch(&format!("{list}&watch=true&resourceVersion={version}")).await;
            play(&server, &after).await;
            assert_eq!(fold(seen, &watch.rest().await), view(&server.get(&list).await.ok()));
        });
    }
}

#[tokio::test(start_paused = true)]
async fn what_was_compacted_is_gone() {
    let server = Server::start();
    for name in ["a", "b"] {
        server.post(CONFIG_MAPS, named(name)).await.ok();
    }
    let page = server.get(&format!("{CONFIG_MAPS}?limit=1")).await.ok();
    server.post(CONFIG_MAPS, named("c")).await.ok();
    server.0.compact();

    let [token, version] =
        ["continue", "resourceVersion"].map(|key| page["metadata"][key].as_str().unwrap());
    assert!(
        server
            .get(&format!("{CONFIG_MAPS}?limit=1&continue={token}"))
            .await
            .refused(410)
            .contains("too old")
    );
    let events = server
        .watch(&format!("{CONFIG_MAPS}?watch=true&resourceVersion={version}"))
        .await
        .rest()
        .await;
    assert_eq!(events.len(), 1);
    assert_eq!((&events[0]["type"], &events[0]["object"]["code"]), (&json!("ERROR"), &json!(410)));
}

#[tokio::test(start_paused = true)]
async fn a_watcher_that_stops_reading_falls_out_of_the_history() {
    let server = Server::start();
    let stalled = server.watch(&format!("{CONFIG_MAPS}?watch=true")).await;
    let mut reading = server.watch(&format!("{CONFIG_MAPS}?watch=true")).await;
    for number in 0..20 {
        let large = json!({"metadata": {"name": format!("c{number}")}, "data": {"text": "x".repeat(1_000_000)}});
        server.post(CONFIG_MAPS, large).await.ok();
        assert_eq!(reading.next().await.unwrap()["type"], "ADDED");
    }
    let events = stalled.rest().await;
    assert_eq!(events.iter().map(|event| &event["object"]["code"]).collect::<Vec<_>>(), [410]);
}

#[tokio::test(start_paused = true)]
async fn bookmarks_carry_a_quiet_watch_past_the_writes_of_other_kinds() {
    let server = Server::start();
    let watch = server
        .watch(&format!("{CONFIG_MAPS}?watch=true&allowWatchBookmarks=true&timeoutSeconds=100"))
        .await;
    let secret = server.post("/api/v1/namespaces/default/secrets", named("a")).await.ok();
    let events = watch.rest().await;
    assert_eq!(events.iter().map(|event| &event["type"]).collect::<Vec<_>>(), ["BOOKMARK"; 2]);
    assert_eq!(
        events[1]["object"]["metadata"]["resourceVersion"],
        secret["metadata"]["resourceVersion"]
    );
}

#[tokio::test(start_paused = true)]
async fn only_a_read_that_allows_it_is_answered_from_a_lagging_view() {
    let server = Server::start();
    server.post(CONFIG_MAPS, named("old")).await.ok();
    let as_of = Some(server.0.revision());
    let lagging = Server(server.0.called_by(Caller { as_of, ..Caller::named("client") }));
    server.delete(&format!("{CONFIG_MAPS}/old")).await.ok();
    server.post(CONFIG_MAPS, named("new")).await.ok();

    assert_eq!(
        names(&lagging.get(&format!("{CONFIG_MAPS}?resourceVersion=0")).await.ok()),
        ["old"]
    );
    assert_eq!(names(&lagging.get(CONFIG_MAPS).await.ok()), ["new"]);
    lagging.get(&format!("{CONFIG_MAPS}/old?resourceVersion=0")).await.ok();
    lagging.get(&format!("{CONFIG_MAPS}/old")).await.refused(404);
}
