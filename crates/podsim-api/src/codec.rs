//! The layer that turns HTTP requests into calls, and replies into HTTP responses.

use std::{
    convert::Infallible,
    sync::Arc,
    task::{Context, Poll},
};

use bytes::{Buf, BufMut, Bytes};
use futures::{StreamExt, future::BoxFuture};
use http::{HeaderValue, Request, StatusCode, header};
use http_body::Frame;
use http_body_util::{BodyExt, Full, StreamBody, combinators::UnsyncBoxBody};
use podsim_kube::yaml;
use serde_json::{Value, json};
use tower::{BoxError, Service, ServiceExt};

use crate::{Answer, ApiError, Call, Object, Page, Reply, WatchEvent, json::Json};

/// The largest request body, as on a real server.
pub const MAX_BODY_BYTES: usize = 3 << 20;
/// The content type of objects.
pub const JSON: &str = "application/json";
/// The content type of logs.
pub const TEXT: &str = "text/plain; charset=utf-8";

/// The body of a response.
pub type Body = UnsyncBoxBody<Bytes, Infallible>;
/// A response.
pub type Response = http::Response<Body>;
/// Parses a request. That takes the server's kinds and their schemas, which this crate lacks.
pub type Decoder = Arc<dyn Fn(Request<Bytes>) -> Call + Send + Sync>;

/// Serves HTTP with a service of calls.
#[derive(Clone)]
pub struct Codec<S> {
    decode: Decoder,
    inner: S,
}

impl<S> Codec<S> {
    /// Puts `inner` behind HTTP.
    pub fn new(decode: Decoder, inner: S) -> Self {
        Self { decode, inner }
    }
}

impl<S, B> Service<Request<B>> for Codec<S>
where
    S: Service<Call, Response = Reply, Future: Send> + Clone + Send + 'static,
    B: http_body::Body<Data: Send, Error: Into<BoxError>> + Send + 'static,
{
    type Response = Response;
    type Error = S::Error;
    type Future = BoxFuture<'static, Result<Response, S::Error>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<B>) -> Self::Future {
        let (Self { decode, inner }, (parts, body)) = (self.clone(), request.into_parts());
        Box::pin(async move {
            let call = match read_body(body).await {
                Ok(body) => decode(Request::from_parts(parts, body)),
                Err(error) => return Ok(encode(Err(error).into(), false)),
            };
            let is_yaml = matches!(&call, Call::Resource(call) if call.accept.is_yaml);
            Ok(encode(inner.oneshot(call).await?, is_yaml))
        })
    }
}

async fn read_body(body: impl http_body::Body<Error: Into<BoxError>>) -> Result<Bytes, ApiError> {
    // A client that is still sending would not see the refusal, so an oversized body is read on for a while.
    const MOST_DISCARDED: usize = 64 << 20;
    let mut body = std::pin::pin!(body);
    let (mut bytes, mut length) = (Vec::new(), 0);
    while length <= MOST_DISCARDED
        && let Some(frame) = body.frame().await
    {
        let frame = frame.map_err(|error| {
            ApiError::bad_request(format!("the request's body broke off: {}", error.into()))
        })?;
        if let Ok(data) = frame.into_data() {
            length += data.remaining();
            if length <= MAX_BODY_BYTES {
                bytes.put(data);
            }
        }
    }
    if length > MAX_BODY_BYTES {
        return Err(ApiError::too_large(format!("limit is {MAX_BODY_BYTES}")));
    }
    Ok(bytes.into())
}

/// A response with this status code and content type.
pub fn response<B>(code: u16, content_type: &'static str, body: B) -> http::Response<B> {
    let mut response = http::Response::new(body);
    *response.status_mut() =
        StatusCode::from_u16(code).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
    response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}

fn whole(bytes: impl Into<Bytes>) -> Body {
    Full::new(bytes.into()).boxed_unsync()
}

fn encode(reply: Reply, is_yaml: bool) -> Response {
    let code = reply.code();
    let document = |json: Bytes| {
        let as_yaml = || yaml::to_string(&serde_json::from_slice::<Value>(&json).ok()?).ok();
        match is_yaml.then(as_yaml).flatten() {
            Some(text) => response(code, "application/yaml", whole(text)),
            None => response(code, JSON, whole(json)),
        }
    };
    let mut response = match reply.result {
        Ok(Answer::Object(object) | Answer::Created(object)) => document(object.json.clone()),
        Ok(Answer::Deleted(object)) => document(success("details", details_of(&object))),
        Ok(Answer::Done) => document(success("code", code.into())),
        Ok(Answer::List(page)) => document(list(&page)),
        Ok(Answer::Watch(events)) => {
            let lines = events.map(|event| Ok(Frame::data(line(event))));
            response(code, JSON, StreamBody::new(lines).boxed_unsync())
        }
        Ok(Answer::Raw(response)) => response.map(whole),
        Ok(Answer::Stream(response)) => response,
        Err(error) => error.into_response(),
    };
    // Clients refuse an answer with too many headers.
    for warning in reply.warnings.iter().take(64) {
        let warning = &warning[..warning.floor_char_boundary(1024)];
        let quoted = warning.replace('\\', "\\\\").replace('"', "\\\"");
        if let Ok(value) = HeaderValue::from_bytes(format!("299 - \"{quoted}\"").as_bytes()) {
            response.headers_mut().append(header::WARNING, value);
        }
    }
    response
}

impl ApiError {
    /// The response that carries this refusal.
    pub fn into_response(self) -> Response {
        let mut response = response(self.code, JSON, whole(self.to_status().to_string()));
        if let Some(seconds) = self.details.and_then(|details| details.retry_after_seconds) {
            response.headers_mut().insert(header::RETRY_AFTER, seconds.into());
        }
        response
    }
}

fn success(key: &str, value: Value) -> Bytes {
    let status = json!({"kind": "Status", "apiVersion": "v1", "metadata": {}, "status": "Success", key: value});
    status.to_string().into()
}

fn details_of(Object { resource, meta, .. }: &Object) -> Value {
    let mut details = json!({"name": meta.name, "kind": resource.plural(), "uid": meta.uid});
    details.set("group", Some(resource.group()).filter(|group| !group.is_empty()));
    details
}

fn list(Page { kind, api_version, metadata, items, items_have_types }: &Page) -> Bytes {
    let start = format!(
        r#"{{"kind":"{kind}","apiVersion":"{api_version}","metadata":{metadata},"items":["#
    );
    let mut list = start.into_bytes();
    list.reserve(items.iter().map(|object| object.json.len() + 1).sum());
    for (index, object) in items.iter().enumerate() {
        if index > 0 {
            list.push(b',');
        }
        match items_have_types {
            true => list.extend_from_slice(&object.json),
            false => object.write_without_type(&mut list),
        }
    }
    list.extend_from_slice(b"]}");
    list.into()
}

fn line(event: WatchEvent) -> Bytes {
    let (kind, object) = match event {
        WatchEvent::Changed(kind, object) => (kind.name(), object.json.clone()),
        WatchEvent::Bookmark(object) => ("BOOKMARK", object.to_string().into()),
        WatchEvent::Error(status) => ("ERROR", status.to_string().into()),
    };
    [br#"{"type":""#, kind.as_bytes(), br#"","object":"#, &object, b"}\n"].concat().into()
}
