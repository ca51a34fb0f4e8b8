//! The way to the real API server, for a scenario's steps and for its controllers alike.
//!
//! Both see the cluster as the scenario describes it. On the way in, a request is confined to what is
//! the run's, and its pods are dressed to run the script. On the way out, all that is undone.

mod confine;
mod costume;
mod script;

use std::convert::Infallible;
use std::sync::Arc;

use bytes::{Bytes, BytesMut};
use futures::StreamExt;
use http::request::Parts;
use http::{HeaderValue, Method, Request, StatusCode, header};
use http_body::Frame;
use http_body_util::{BodyExt, Full, StreamBody};
use k8s_openapi::jiff::Timestamp;
use parking_lot::Mutex;
use podsim_apiserver::{ApiError, ApiServer, Body, ResourceId, Response, Route, Subresource, Verb};
use serde_json::Value;

pub use confine::{Bounds, RUN_LABEL};
pub use costume::{Costume, Images};
pub use script::{Script, command};

/// How often a patch to a pod's spec is worked out anew when others write in between.
const MOST_CONFLICTS: usize = 20;

type Answer = Result<http::Response<kube::client::Body>, ApiError>;

pub struct Stage {
    pub real: kube::Client,
    /// A simulated server, which knows the kinds and can tell what a request asks.
    pub atlas: ApiServer,
    pub bounds: Bounds,
    pub costume: Costume,
    /// When the controllers under test last wrote more than an Event or a Lease.
    pub last_write: Mutex<Option<Timestamp>>,
}

impl Stage {
    /// A client whose requests `serve` answers.
    pub fn client<F>(
        &self,
        serve: impl Fn(Request<Bytes>) -> F + Clone + Send + 'static,
    ) -> kube::Client
    where
        F: Future<Output = Response> + Send + 'static,
    {
        let service = tower::service_fn(move |request: Request<kube::client::Body>| {
            let serve = serve.clone();
            async move {
                let (parts, body) = request.into_parts();
                let request = Request::from_parts(parts, body.collect_bytes().await?);
                Ok::<_, kube::Error>(serve(request).await)
            }
        });
        kube::Client::new(service, &self.bounds.written_namespace)
    }

    pub async fn serve_controller(self: Arc<Self>, request: Request<Bytes>) -> Response {
        let is_work = self.write_in(&request).is_some_and(|call| {
            ![ResourceId::EVENTS, ResourceId::LEASES].contains(&call.resource.stored_as)
        });
        let response = Arc::clone(&self).serve(request).await;
        if is_work && response.status().is_success() {
            *self.last_write.lock() = Some(self.atlas.clock().now());
        }
        response
    }

    /// What a request asks, if it is a write.
    pub fn write_in(&self, request: &Request<Bytes>) -> Option<Route> {
        self.atlas
            .describe(request.method(), request.uri())
            .filter(|_| request.method() != Method::GET)
    }

    pub async fn serve(self: Arc<Self>, request: Request<Bytes>) -> Response {
        self.try_to_serve(request).await.unwrap_or_else(ApiError::into_response)
    }

    async fn try_to_serve(self: Arc<Self>, request: Request<Bytes>) -> Result<Response, ApiError> {
        let (mut parts, body) = request.into_parts();
        parts.headers.remove(header::CONTENT_LENGTH);
        let Some(call) = self.atlas.describe(&parts.method, &parts.uri) else {
            confine::allow_discovery(&parts)?;
            let response = self.send(&parts, body).await?;
            return self.translate(None, response).await;
        };
        parts.uri = self.bounds.redirect(&call, &parts.uri)?;
        let mut object = serde_json::from_slice::<Value>(&body).ok();
        if parts.method != Method::GET {
            self.bounds.admit(&self.real, &call, &parts, object.as_mut()).await?;
        }
        let response = match object {
            Some(object) => self.write(&call, parts, object).await?,
            None => self.send(&parts, body).await?,
        };
        self.translate(Some(call), response).await
    }

    async fn write(&self, call: &Route, parts: Parts, mut object: Value) -> Answer {
        let resource = &call.resource.id;
        let media = parts.headers.get(header::CONTENT_TYPE).and_then(|it| it.to_str().ok());
        let is_partial = call.verb == Verb::Patch && !media.is_some_and(|it| it.contains("apply"));
        if !is_partial {
            self.costume.dress(resource, &mut object);
        } else if call.subresource.is_none() && may_change_containers(resource, &object) {
            costume::dress_patch(resource, &mut object);
            return self.patch_containers(resource, parts, &object).await;
        }
        self.send(&parts, object.to_string().into()).await
    }

    /// A patch is too little to dress. The server shows what it would make of it, and that is written.
    async fn patch_containers(&self, resource: &ResourceId, patch: Parts, body: &Value) -> Answer {
        let mut trial = patch.clone();
        let dry_run =
            format!("{}?dryRun=All&{}", patch.uri.path(), patch.uri.query().unwrap_or(""));
        trial.uri = dry_run.parse().map_err(ApiError::bad_request)?;
        let mut update = Parts::clone(&patch);
        update.method = Method::PUT;
        update.headers.insert(header::CONTENT_TYPE, HeaderValue::from_static("application/json"));
        let mut conflicts = 0;
        loop {
            let tried = self.send(&trial, body.to_string().into()).await?;
            if !tried.status().is_success() {
                return Ok(tried);
            }
            let bytes = tried.into_body().collect_bytes().await.map_err(unreachable)?;
            let mut object = serde_json::from_slice(&bytes).map_err(ApiError::internal)?;
            self.costume.dress(resource, &mut object);
            let written = self.send(&update, object.to_string().into()).await?;
            conflicts += 1;
            if written.status() != StatusCode::CONFLICT || conflicts == MOST_CONFLICTS {
                return Ok(written);
            }
        }
    }

    async fn send(&self, parts: &Parts, body: Bytes) -> Answer {
        self.real.send(Request::from_parts(parts.clone(), body.into())).await.map_err(unreachable)
    }

    /// The server's answer in the scenario's terms.
    async fn translate(
        self: Arc<Self>,
        call: Option<Route>,
        response: http::Response<kube::client::Body>,
    ) -> Result<Response, ApiError> {
        let (mut parts, body) = response.into_parts();
        parts.headers.remove(header::CONTENT_LENGTH);
        let body = match call {
            _ if parts.status == StatusCode::SWITCHING_PROTOCOLS => Body::default(),
            Some(call)
                if parts.status.is_success()
                    && (call.verb == Verb::Watch || call.subresource == Some(Subresource::Log)) =>
            {
                let translate = move |line: Bytes| {
                    Ok::<_, Infallible>(Frame::data(self.as_written(Some(&call), line)))
                };
                StreamBody::new(lines(body).map(translate)).boxed_unsync()
            }
            _ => {
                let bytes = body.collect_bytes().await.map_err(unreachable)?;
                Full::new(self.as_written(call.as_ref(), bytes)).boxed_unsync()
            }
        };
        Ok(Response::from_parts(parts, body))
    }

    /// An object, a list, a watch's event or any other text, with the scenario's names and pods.
    fn as_written(&self, call: Option<&Route>, bytes: Bytes) -> Bytes {
        let Ok(text) = str::from_utf8(&bytes) else { return bytes };
        let mut text = text.to_owned();
        if let Some(call) = call.filter(|call| call.subresource != Some(Subresource::Log))
            && costume::pod_spec_of(&call.resource.id).is_some()
            && let Ok(mut value) = serde_json::from_str::<Value>(&text)
        {
            let undress = |object: &mut Value| self.costume.undress(&call.resource.id, object);
            undress(&mut value);
            value.get_mut("object").into_iter().for_each(undress);
            value
                .get_mut("items")
                .and_then(Value::as_array_mut)
                .into_iter()
                .flatten()
                .for_each(undress);
            text = format!("{value}\n");
        }
        if let Images::Prefixed(prefix) = &self.costume.images {
            text = text.replace(prefix, "");
        }
        text.replace(&self.bounds.namespace, &self.bounds.written_namespace).into()
    }
}

fn may_change_containers(resource: &ResourceId, patch: &Value) -> bool {
    let Some(spec) = costume::pod_spec_of(resource) else { return false };
    let Some(operations) = patch.as_array() else { return patch.pointer(spec).is_some() };
    let mut paths = operations.iter().filter_map(|operation| operation["path"].as_str());
    paths.any(|path| path.starts_with(spec) || spec.starts_with(path))
}

/// A stream, cut after each line. A broken connection ends it.
fn lines(body: kube::client::Body) -> impl futures::Stream<Item = Bytes> {
    futures::stream::unfold((body, BytesMut::new()), async |(mut body, mut buffer)| {
        loop {
            if let Some(end) = buffer.iter().position(|byte| *byte == b'\n') {
                return Some((buffer.split_to(end + 1).freeze(), (body, buffer)));
            }
            match body.frame().await {
                Some(Ok(frame)) => buffer.extend_from_slice(&frame.into_data().unwrap_or_default()),
                None if !buffer.is_empty() => {
                    return Some((buffer.freeze(), (kube::client::Body::empty(), BytesMut::new())));
                }
                _ => return None,
            }
        }
    })
}

fn unreachable(cause: kube::Error) -> ApiError {
    ApiError::new(502, "BadGateway", format!("the cluster did not answer: {cause}"))
}
