//! A custom resource whose versions name a field differently.

use std::{sync::Arc, time::Duration};

use futures::future::BoxFuture;
use podsim_apiserver::{ApiError, Converter, ResourceId};
use serde_json::{Value, json};

use crate::support::Server;

const OLD: &str = "/apis/example.com/v1/widgets";
const NEW: &str = "/apis/example.com/v2/widgets";

/// `v1` has `size` where `v2` has `width`. It takes its time, and cannot convert a 13.
struct Renaming;

impl Converter for Renaming {
    fn matches(&self, resource: &ResourceId) -> bool {
        resource.plural() == "widgets"
    }

    fn convert<'a>(
        &'a self,
        mut objects: Vec<Value>,
        api_version: &'a str,
    ) -> BoxFuture<'a, Result<Vec<Value>, ApiError>> {
        let (from, to) =
            if api_version.ends_with('2') { ("size", "width") } else { ("width", "size") };
        Box::pin(async move {
            tokio::time::sleep(Duration::from_secs(1)).await;
            for object in &mut objects {
                let value = object.as_object_mut().unwrap().remove(from).unwrap();
                if value == 13 {
                    return Err(ApiError::internal("unlucky"));
                }
                (object[to], object["apiVersion"]) = (value, api_version.into());
            }
            Ok(objects)
        })
    }
}

async fn start() -> Server {
    let version = |name: &str, field: &str| {
        let schema = json!({"type": "object", "properties": {field: {"type": "integer"}}});
        json!({"name": name, "served": true, "storage": name == "v1", "schema": {"openAPIV3Schema": schema}})
    };
    let spec = json!({
        "group": "example.com", "scope": "Cluster", "names": {"plural": "widgets", "kind": "Widget"},
        "versions": [version("v1", "size"), version("v2", "width")],
    });
    let server = Server::start();
    let definition = json!({"metadata": {"name": "widgets.example.com"}, "spec": spec});
    server.post("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", definition).await.ok();
    server.0.convert_with(Arc::new(Renaming));
    server
}

fn widget(version: &str, field: &str, value: u32) -> Value {
    json!({"apiVersion": format!("example.com/{version}"), "kind": "Widget", "metadata": {"name": "a"}, field: value})
}

#[tokio::test(start_paused = true)]
async fn writes_gets_lists_and_watches_are_converted() {
    let server = start().await;
    let mut watch = server.watch(&format!("{NEW}?watch=true")).await;
    assert_eq!(server.post(NEW, widget("v2", "width", 1)).await.ok()["width"], 1);
    assert_eq!(server.get(&format!("{OLD}/a")).await.ok()["size"], 1);
    assert_eq!(server.merge(&format!("{NEW}/a"), json!({"width": 2})).await.ok()["width"], 2);
    assert_eq!(server.get(OLD).await.ok()["items"][0]["size"], 2);
    assert_eq!(server.get(NEW).await.ok()["items"][0]["width"], 2);
    assert_eq!(server.get(&format!("{NEW}/a")).await.ok()["width"], 2);
    for width in [1, 2] {
        assert_eq!(watch.next().await.unwrap()["object"]["width"], width);
    }
}

#[tokio::test(start_paused = true)]
async fn a_failed_conversion_fails_only_the_calls_that_need_it() {
    let server = start().await;
    let watch = server.watch(&format!("{NEW}?watch=true")).await;
    assert!(server.post(NEW, widget("v2", "width", 13)).await.refused(500).contains("unlucky"));
    server.post(OLD, widget("v1", "size", 13)).await.ok();
    assert_eq!(server.get(OLD).await.ok()["items"][0]["size"], 13);
    server.get(NEW).await.refused(500);
    server.get(&format!("{NEW}/a")).await.refused(500);
    let events: Vec<_> = watch.rest().await.iter().map(|event| event["type"].clone()).collect();
    assert_eq!(events, ["ERROR"]);
}
