//! The way to the real API server, for a scenario's steps and for its controllers alike.
//!
//! Both see the cluster as the scenario describes it. On the way in, a request is confined to what is
//! the run's, and its pods are rewritten to run the script. On the way out, all that is undone.

mod confine;
mod pods;
mod script;

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::Arc;

use bytes::{Bytes, BytesMut};
use futures::{FutureExt, StreamExt, future::ready};
use http::request::Parts;
use http::{HeaderValue, Method, Request, StatusCode, header};
use http_body::Frame;
use http_body_util::{BodyExt, StreamBody};
use parking_lot::Mutex;
use podsim_apiserver::json::Json;
use podsim_apiserver::{
    Answer, ApiError, Body, Call, Caller, ChangeKind, Codec, Kinds, Object, Reply, Resource,
    ResourceCall, ResourceId, Response, Subresource, Target, Verb, WatchEvent, version_rank,
};
use serde_json::Value;

pub use confine::{RUN_LABEL, RunScope};
pub use pods::{Images, PodRewriter};
pub use script::{Script, command};

/// How often a patch to a pod's spec is worked out anew when others write in between.
const MOST_CONFLICTS: usize = 20;

type Sent = Result<http::Response<kube::client::Body>, ApiError>;

pub struct ClusterProxy {
    pub upstream: kube::Client,
    pub scope: RunScope,
    pub pods: PodRewriter,
    /// The served versions of each CustomResourceDefinition that the run has applied.
    pub custom_kinds: Mutex<BTreeMap<String, Vec<Arc<Resource>>>>,
}

impl ClusterProxy {
    pub fn kinds(&self) -> Kinds {
        let built_in = podsim_apiserver::built_in_kinds(Default::default());
        let custom = self.custom_kinds.lock();
        Kinds::new(built_in.version, built_in.iter().chain(custom.values().flatten()).cloned())
    }

    /// Takes in a CustomResourceDefinition, or with `None` the removal of one.
    pub fn define(&self, name: &str, definition: Option<&Value>) {
        let spec = definition.map_or(&Value::Null, |definition| &definition["spec"]);
        let served = spec["versions"].items().iter().filter(|it| it["served"] == true);
        let mut versions: Vec<_> =
            served.map(|it| Arc::new(Resource::declared(spec, &spec["names"], it))).collect();
        versions.sort_by_key(|resource| version_rank(&resource.version));
        self.custom_kinds.lock().insert(name.to_owned(), versions);
    }

    /// A client that sees the cluster as the scenario does.
    pub fn client(self: &Arc<Self>) -> kube::Client {
        let (decoder, server) = (Arc::clone(self), Arc::clone(self));
        let decode = move |it| podsim_apiserver::decode(&decoder.kinds(), &Caller::default(), it);
        let serve = move |call| Arc::clone(&server).serve(call).map(Ok::<_, Infallible>);
        let service = Codec::new(Arc::new(decode), tower::service_fn(serve));
        kube::Client::new(service, &self.scope.written_namespace)
    }

    pub async fn serve(self: Arc<Self>, call: Call) -> Reply {
        match call {
            Call::Resource(call) => self.serve_resource(*call).await,
            Call::NonResource(call) => self.serve_discovery(call.http).await,
        }
        .into()
    }

    async fn serve_discovery(&self, request: Request<Bytes>) -> Result<Answer, ApiError> {
        let (parts, body) = request.into_parts();
        confine::allow_discovery(&parts)?;
        self.whole_answer(None, self.send(&parts, body).await?).await
    }

    async fn serve_resource(self: Arc<Self>, call: ResourceCall) -> Result<Answer, ApiError> {
        let (verb, ResourceCall { target, http, .. }) = (call.verb(), call);
        let request = http.ok_or_else(|| ApiError::internal("only HTTP reaches a real server"))?;
        let (mut parts, body) = request.into_parts();
        parts.headers.remove(header::CONTENT_LENGTH);
        parts.uri = self.scope.redirect(verb, &target, &parts.uri)?;
        let mut object = serde_json::from_slice::<Value>(&body).ok();
        if parts.method != Method::GET {
            self.scope.admit(&self.upstream, verb, &target, &parts, object.as_mut()).await?;
        }
        let response = match object {
            Some(object) => self.write(&target, parts, object).await?,
            None => self.send(&parts, body).await?,
        };
        self.translate(verb, target, response).await
    }

    async fn write(&self, target: &Target, parts: Parts, mut object: Value) -> Sent {
        let resource = &target.resource.id;
        let media = parts.headers.get(header::CONTENT_TYPE).and_then(|it| it.to_str().ok());
        let is_partial =
            parts.method == Method::PATCH && !media.is_some_and(|it| it.contains("apply"));
        if !is_partial {
            self.pods.rewrite(resource, &mut object);
        } else if target.subresource.is_none() && may_change_containers(resource, &object) {
            pods::rewrite_patch(resource, &mut object);
            return self.patch_containers(resource, parts, &object).await;
        }
        self.send(&parts, object.to_string().into()).await
    }

    /// A patch is too little to rewrite. The server shows what it would make of it, and that is written.
    async fn patch_containers(&self, resource: &ResourceId, patch: Parts, body: &Value) -> Sent {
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
            self.pods.rewrite(resource, &mut object);
            let written = self.send(&update, object.to_string().into()).await?;
            conflicts += 1;
            if written.status() != StatusCode::CONFLICT || conflicts == MOST_CONFLICTS {
                return Ok(written);
            }
        }
    }

    async fn send(&self, parts: &Parts, body: Bytes) -> Sent {
        self.upstream
            .send(Request::from_parts(parts.clone(), body.into()))
            .await
            .map_err(unreachable)
    }

    /// The server's answer in the scenario's terms.
    async fn translate(
        self: Arc<Self>,
        verb: Verb,
        target: Target,
        response: http::Response<kube::client::Body>,
    ) -> Result<Answer, ApiError> {
        let is_log = target.subresource == Some(Subresource::Log);
        if response.status() == StatusCode::SWITCHING_PROTOCOLS {
            return Ok(Answer::Stream(response.map(|_| Body::default())));
        } else if !response.status().is_success() || !(is_log || verb == Verb::Watch) {
            return self.whole_answer(Some(&target), response).await;
        }
        let (mut parts, body) = response.into_parts();
        let kind = target.resource.stored_as.clone();
        let lines = lines(body).map(move |line| self.as_written(Some(&target), line));
        if is_log {
            parts.headers.remove(header::CONTENT_LENGTH);
            let body = StreamBody::new(lines.map(|line| Ok(Frame::data(line))));
            return Ok(Answer::Stream(Response::from_parts(parts, body.boxed_unsync())));
        }
        Ok(Answer::Watch(lines.filter_map(move |line| ready(watch_event(&kind, &line))).boxed()))
    }

    async fn whole_answer(
        &self,
        target: Option<&Target>,
        response: http::Response<kube::client::Body>,
    ) -> Result<Answer, ApiError> {
        let (mut parts, body) = response.into_parts();
        parts.headers.remove(header::CONTENT_LENGTH);
        let bytes = body.collect_bytes().await.map_err(unreachable)?;
        Ok(Answer::Raw(http::Response::from_parts(parts, self.as_written(target, bytes))))
    }

    /// An object, a list, a watch's event or any other text, with the scenario's names and pods.
    fn as_written(&self, target: Option<&Target>, bytes: Bytes) -> Bytes {
        let Ok(text) = str::from_utf8(&bytes) else { return bytes };
        let mut text = text.to_owned();
        if let Some(target) = target.filter(|it| it.subresource != Some(Subresource::Log))
            && pods::pod_spec_of(&target.resource.id).is_some()
            && let Ok(mut value) = serde_json::from_str::<Value>(&text)
        {
            let restore = |object: &mut Value| self.pods.restore(&target.resource.id, object);
            restore(&mut value);
            value.get_mut("object").into_iter().for_each(restore);
            value.items_mut("items").iter_mut().for_each(restore);
            text = format!("{value}\n");
        }
        if let Images::Prefixed(prefix) = &self.pods.images {
            text = text.replace(prefix, "");
        }
        text.replace(&self.scope.namespace, &self.scope.written_namespace).into()
    }
}

/// Gives none for the half of a line that a broken connection leaves.
fn watch_event(kind: &ResourceId, line: &[u8]) -> Option<WatchEvent> {
    let mut event: Value = serde_json::from_slice(line).ok()?;
    let object = event.get_mut("object")?.take();
    let change = match event["type"].as_str()? {
        "ADDED" => ChangeKind::Added,
        "MODIFIED" => ChangeKind::Modified,
        "DELETED" => ChangeKind::Deleted,
        "BOOKMARK" => return Some(WatchEvent::Bookmark(object)),
        _ => return Some(WatchEvent::Error(object)),
    };
    Some(WatchEvent::Changed(change, Arc::new(Object::new(kind.clone(), &object))))
}

fn may_change_containers(resource: &ResourceId, patch: &Value) -> bool {
    let Some(spec) = pods::pod_spec_of(resource) else { return false };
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
