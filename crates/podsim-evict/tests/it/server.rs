//! A server whose pods never change, and whose answer for `web-1` is scripted. It keeps one ConfigMap.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use http::{Request, Response};
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use kube::client::Body;
use kube::client::retry::RetryPolicy;
use podsim_evict::{Descheduler, Report};
use serde_json::{Value, json};
use tower::BoxError;
use tower::retry::Retry;

use crate::support::NOW;

/// The code that stands for no answer at all.
pub const SILENCE: u16 = 0;
/// The code that comes only after twenty seconds.
pub const SLOW_REFUSAL: u16 = 418;

pub type Answer = (u16, &'static str);

#[derive(Default)]
pub struct Server {
    pub objects: Mutex<Vec<Value>>,
    pub journal: Mutex<Option<Value>>,
    /// The methods that are forbidden on the ConfigMap.
    pub forbidden: Mutex<Vec<&'static str>>,
    posted: Mutex<Vec<Value>>,
    answer: Answer,
}

fn failure(code: u16, reason: &str, message: &str) -> (u16, Value) {
    (
        code,
        json!({"kind": "Status", "status": "Failure", "code": code, "reason": reason, "message": message}),
    )
}

impl Server {
    pub fn of(objects: Vec<Value>, answer: Answer) -> Arc<Self> {
        Arc::new(Self { objects: objects.into(), answer, ..Self::default() })
    }

    /// The body of each write so far.
    pub fn posted(&self) -> Vec<Value> {
        self.posted.lock().unwrap().clone()
    }

    pub fn descheduler(self: &Arc<Self>, policy: &str) -> Descheduler {
        Descheduler::new(self.client(), policy.parse().unwrap())
    }

    /// It retries as one made from a kubeconfig does.
    pub fn client(self: &Arc<Self>) -> kube::Client {
        let server = Arc::clone(self);
        let service = tower::service_fn(move |request| Arc::clone(&server).serve(request));
        kube::Client::new(Retry::new(RetryPolicy::server_retry(), service), "default")
    }

    async fn serve(self: Arc<Self>, request: Request<Body>) -> Result<Response<Body>, BoxError> {
        let (head, body) = request.into_parts();
        let sent = serde_json::from_slice::<Value>(&body.collect_bytes().await?).ok();
        self.posted.lock().unwrap().extend(sent.clone());
        let (code, body) = match head.uri.path() {
            path if path.contains("/configmaps") => self.keep(head.method.as_str(), sent),
            path if path.ends_with("web-1/eviction") => failure(self.answer.0, "", self.answer.1),
            path => (200, sent.unwrap_or_else(|| self.read(path.rsplit('/').next().unwrap()))),
        };
        match code {
            SILENCE => std::future::pending().await,
            SLOW_REFUSAL => tokio::time::sleep(Duration::from_secs(20)).await,
            _ => {}
        }
        Ok(Response::builder().status(code).body(body.to_string().into_bytes().into())?)
    }

    fn keep(&self, method: &str, sent: Option<Value>) -> (u16, Value) {
        if self.forbidden.lock().unwrap().contains(&method) {
            return failure(403, "Forbidden", "it is forbidden");
        }
        let mut journal = self.journal.lock().unwrap();
        if let Some(mut sent) = sent {
            if sent["data"]["evictions.json"].as_str().unwrap().len() > 1 << 20 {
                return failure(422, "Invalid", "it is too long");
            }
            sent["metadata"]["resourceVersion"] = "8".into();
            *journal = Some(sent);
        }
        journal.clone().map_or_else(|| failure(404, "NotFound", "there is none"), |it| (200, it))
    }

    /// The object of this name, or the list of this resource.
    fn read(&self, last: &str) -> Value {
        let objects = self.objects.lock().unwrap();
        let named = objects.iter().find(|it| it["metadata"]["name"] == last).cloned();
        let is_listed =
            |it: &&Value| format!("{}s", it["kind"].as_str().unwrap()).eq_ignore_ascii_case(last);
        let items = || objects.iter().filter(is_listed).collect::<Vec<_>>();
        named.unwrap_or_else(|| json!({"metadata": {}, "items": items()}))
    }
}

pub fn at(minute: i64) -> Timestamp {
    NOW.parse::<Timestamp>().unwrap() + SignedDuration::from_mins(minute)
}

pub async fn cycle(descheduler: &mut Descheduler, minute: i64) -> Report {
    descheduler.cycle(at(minute)).await.unwrap()
}

/// The pods that a cycle asked for.
pub async fn asked(descheduler: &mut Descheduler, minute: i64) -> String {
    let attempts = cycle(descheduler, minute).await.attempts.into_iter();
    attempts.map(|it| it.choice.name).collect::<Vec<_>>().join(" ")
}
