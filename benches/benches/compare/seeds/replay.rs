//! Records what the pool controller asks and is told, and asks it again of a store that only keeps
//! bytes. What that costs is the client's share: encoding each body, and decoding each answer.

use std::{collections::BTreeMap, convert::Infallible, hint::black_box, mem, sync::Arc};

use bytes::Bytes;
use futures::future::BoxFuture;
use http::{Method, Request, Response, StatusCode, Uri};
use http_body_util::BodyExt;
use k8s_openapi::api::core::v1::Pod;
use kube::{
    Client,
    api::{DynamicObject, ObjectList, WatchEvent},
    client::Body,
};
use parking_lot::Mutex;
use podsim_recycle::PoolController;
use podsim_scenario::{ControllerKind, Wiring};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::Result;

const COLLECTIONS: [&str; 3] = ["/pods", "/pools", "/batchsandboxes"];

#[derive(Clone)]
pub struct Exchange<Sent = Option<Value>, Answer = Bytes> {
    method: Method,
    uri: Uri,
    sent: Sent,
    status: StatusCode,
    /// For a watch, all its events.
    answer: Answer,
}

type Recording = Exchange<Bytes, Arc<Mutex<Vec<u8>>>>;

/// The pool controller, with a tap on its client.
#[derive(Clone, Default)]
pub struct Recorder(Arc<Mutex<Vec<Recording>>>);

impl Recorder {
    pub fn take(&self) -> Result<Vec<Exchange>> {
        let finish = |Exchange { method, uri, sent, status, answer }: Recording| {
            let sent = (!sent.is_empty()).then(|| serde_json::from_slice(&sent)).transpose()?;
            let answer = Bytes::from(mem::take(&mut *answer.lock()));
            Ok(Exchange { method, uri, sent, status, answer })
        };
        mem::take(&mut *self.0.lock()).into_iter().map(finish).collect()
    }

    fn tap(&self, client: Client) -> Client {
        let recorder = self.clone();
        let service = tower::service_fn(move |request: Request<Body>| {
            let (client, recorder) = (client.clone(), recorder.clone());
            async move {
                let (parts, body) = request.into_parts();
                let (method, uri) = (parts.method.clone(), parts.uri.clone());
                let sent = body.collect_bytes().await?;
                let response = client.send(Request::from_parts(parts, sent.clone().into())).await?;
                let (status, heard) = (response.status(), Arc::new(Mutex::new(Vec::new())));
                recorder.0.lock().push(Exchange {
                    method,
                    uri,
                    sent,
                    status,
                    answer: heard.clone(),
                });
                Ok::<_, kube::Error>(response.map(|body| {
                    body.map_frame(move |frame| {
                        heard.lock().extend(frame.data_ref().into_iter().flatten());
                        frame
                    })
                }))
            }
        });
        Client::new(service, "default")
    }
}

impl ControllerKind for Recorder {
    fn check(&self, _: &Value) -> std::result::Result<(), String> {
        Ok(())
    }

    fn run(
        &self,
        _: &Value,
        Wiring { client, clock, .. }: Wiring,
    ) -> BoxFuture<'static, std::result::Result<(), String>> {
        let controller = PoolController::new(self.tap(client)).clock(move || clock.now());
        Box::pin(async move {
            controller.run().await;
            Ok(())
        })
    }
}

/// The answer that the store is to give.
#[derive(Clone)]
struct Recorded(StatusCode, Bytes);

pub fn on_a_bare_store(exchanges: &[Exchange]) -> Result<()> {
    let objects = Arc::new(Mutex::new(BTreeMap::new()));
    let store = tower::service_fn(move |request: Request<Body>| {
        let objects = Arc::clone(&objects);
        async move {
            let (mut parts, body) = request.into_parts();
            let body = body.collect_bytes().await.ok();
            objects.lock().insert(parts.uri.path().to_owned(), body);
            let mut response = Response::new(Body::empty());
            if let Some(Recorded(status, answer)) = parts.extensions.remove() {
                (*response.status_mut(), *response.body_mut()) = (status, answer.into());
            }
            Ok::<_, Infallible>(response)
        }
    });
    tokio::runtime::Builder::new_current_thread().build()?.block_on(async {
        let client = Client::new(store, "default");
        for exchange in exchanges {
            match exchange.uri.path().contains("/pods") {
                true => ask::<Pod>(&client, exchange).await?,
                false => ask::<DynamicObject>(&client, exchange).await?,
            }
        }
        Ok(())
    })
}

async fn ask<K: DeserializeOwned + Clone>(client: &Client, exchange: &Exchange) -> Result<()> {
    let Exchange { method, uri, sent, status, answer } = exchange;
    let body = sent.as_ref().map(serde_json::to_vec).transpose()?.unwrap_or_default();
    let request = Request::builder().method(method).uri(uri);
    let request = request.extension(Recorded(*status, answer.clone())).body(body)?;
    let text = match client.request_text(request).await {
        Err(_) if !status.is_success() => return Ok(()),
        answer => answer?,
    };
    if uri.query().is_some_and(|query| query.contains("watch=true")) {
        for line in text.lines() {
            black_box(serde_json::from_str::<WatchEvent<K>>(line)?);
        }
    } else if *method == Method::GET && COLLECTIONS.iter().any(|it| uri.path().ends_with(it)) {
        black_box(serde_json::from_str::<ObjectList<K>>(&text)?);
    } else if !text.is_empty() {
        black_box(serde_json::from_str::<K>(&text)?);
    }
    Ok(())
}
