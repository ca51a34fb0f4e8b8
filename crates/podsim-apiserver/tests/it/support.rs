//! A server to talk to in plain HTTP.

use http_body_util::{BodyExt, Full};
use podsim_apiserver::{ApiServer, Body, Config, Response};
use podsim_kube::Clock;
use proptest::test_runner::{Config as ProptestConfig, RngSeed};
use serde_json::{Value, json};
use tower::ServiceExt;

pub const CONFIG_MAPS: &str = "/api/v1/namespaces/default/configmaps";
pub const PODS: &str = "/api/v1/namespaces/default/pods";
pub const DEFINITIONS: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";

pub fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(0),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

pub fn on_virtual_time<T>(test: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread()
        .enable_time()
        .start_paused(true)
        .build()
        .unwrap()
        .block_on(test)
}

pub fn named(name: &str) -> Value {
    json!({"metadata": {"name": name}})
}

pub fn pod(name: &str, node: &str) -> Value {
    json!({"metadata": {"name": name}, "spec": {"nodeName": node, "containers": [{"name": "app", "image": "app:1"}]}})
}

pub fn names(list: &Value) -> Vec<&str> {
    list["items"]
        .as_array()
        .unwrap()
        .iter()
        .map(|item| item["metadata"]["name"].as_str().unwrap())
        .collect()
}

#[derive(Debug)]
pub struct Answer {
    pub code: u16,
    pub body: Value,
    pub warnings: Vec<String>,
}

impl Answer {
    #[track_caller]
    pub fn ok(self) -> Value {
        assert!(self.code < 300, "{self:?}");
        self.body
    }

    #[track_caller]
    pub fn refused(self, code: u16) -> String {
        assert_eq!(self.code, code, "{self:?}");
        self.body["message"].as_str().unwrap().to_owned()
    }
}

#[derive(Clone)]
pub struct Server(pub ApiServer);

impl Server {
    pub fn start() -> Self {
        let clock = Clock::starting_at("2030-01-01T00:00:00Z".parse().unwrap());
        Self(ApiServer::new(Config::bare(clock)))
    }

    pub fn client(&self) -> kube::Client {
        kube::Client::new(self.0.clone(), "default")
    }

    pub async fn open(
        &self,
        method: &str,
        path: &str,
        headers: &[(&str, &str)],
        body: Vec<u8>,
    ) -> Response {
        let request = http::Request::builder().method(method).uri(path);
        let request =
            headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
        self.0
            .clone()
            .oneshot(request.body(Full::new(bytes::Bytes::from(body))).unwrap())
            .await
            .unwrap()
    }

    pub async fn send(&self, method: &str, path: &str, content_type: &str, body: &Value) -> Answer {
        let body = if body.is_null() { Vec::new() } else { body.to_string().into_bytes() };
        let (parts, body) =
            self.open(method, path, &[("content-type", content_type)], body).await.into_parts();
        let bytes = body.collect().await.unwrap().to_bytes();
        Answer {
            code: parts.status.as_u16(),
            body: serde_json::from_slice(&bytes)
                .unwrap_or_else(|_| String::from_utf8_lossy(&bytes).into()),
            warnings: parts
                .headers
                .get_all("warning")
                .iter()
                .map(|text| text.to_str().unwrap().to_owned())
                .collect(),
        }
    }

    pub async fn get(&self, path: &str) -> Answer {
        self.send("GET", path, "application/json", &Value::Null).await
    }

    pub async fn post(&self, path: &str, body: Value) -> Answer {
        self.send("POST", path, "application/json", &body).await
    }

    pub async fn merge(&self, path: &str, patch: Value) -> Answer {
        self.send("PATCH", path, "application/merge-patch+json", &patch).await
    }

    pub async fn delete(&self, path: &str) -> Answer {
        self.send("DELETE", path, "application/json", &Value::Null).await
    }

    pub async fn watch(&self, path_and_query: &str) -> Watch {
        let response = self.open("GET", path_and_query, &[], Vec::new()).await;
        assert_eq!(response.status(), 200);
        Watch(response.into_body())
    }
}

pub struct Watch(Body);

impl Watch {
    pub async fn next(&mut self) -> Option<Value> {
        Some(serde_json::from_slice(&self.0.frame().await?.unwrap().into_data().unwrap()).unwrap())
    }

    /// All events until the watch times out.
    pub async fn rest(mut self) -> Vec<Value> {
        let mut events = Vec::new();
        while let Some(event) = self.next().await {
            events.push(event);
        }
        events
    }
}
