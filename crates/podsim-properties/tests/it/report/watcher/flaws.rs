//! The watcher with a flaw put in from outside, between it and the server or the sink.

use std::time::Duration;

use http::{Method, Request, Response};
use kube::{Client, client::Body};
use podsim_report::{Batch, SendError, Sender};
use serde_json::{Value, json};

use super::sink::Sink;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flaw {
    /// It takes an event for delivered as soon as it is on its way.
    MarksFirst,
    /// It addresses its marks to the pod's name, whichever pod has that by now.
    MarksByName,
}

pub struct FireAndForget(pub Sink);

impl Sender for FireAndForget {
    async fn send(&mut self, batch: &Batch) -> Result<(), SendError> {
        let (sink, events) = (self.0.clone(), batch.events().cloned().collect());
        tokio::spawn(async move {
            tokio::time::sleep(Duration::from_millis(10)).await;
            sink.deliver(events).await
        });
        Ok(())
    }
}

/// Sends the marks of each patch ahead of it, with no precondition.
pub fn marking_by_name(client: Client) -> Client {
    let service = tower::service_fn(move |request: Request<Body>| {
        let client = client.clone();
        async move {
            let (parts, body) = request.into_parts();
            let body = body.collect_bytes().await?;
            if parts.method == Method::PATCH {
                let mut patch: Value = serde_json::from_slice(&body).unwrap();
                let mut marks = patch["metadata"]["annotations"].take();
                marks.as_object_mut().unwrap().remove("report.podsim/journal");
                let by_name = json!({"metadata": {"annotations": marks}}).to_string().into_bytes();
                client.send(Request::from_parts(parts.clone(), by_name.into())).await?;
            }
            client.send(Request::from_parts(parts, body.into())).await
        }
    });
    Client::new(service, "default")
}

/// Fails every request for nodes or their Events.
pub fn blind_to_nodes(client: Client) -> Client {
    let service = tower::service_fn(move |request: Request<Body>| {
        let client = client.clone();
        async move {
            match request.uri().to_string().to_lowercase().contains("node") {
                true => Ok(Response::builder().status(500).body(Body::empty()).unwrap()),
                false => client.send(request).await,
            }
        }
    });
    Client::new(service, "default")
}
