//! Writing answers.

use std::{convert::Infallible, sync::Arc};

use bytes::Bytes;
use futures::{Stream, StreamExt};
use http::{HeaderValue, StatusCode, header};
use http_body::Frame;
use http_body_util::{BodyExt, Full, StreamBody, combinators::UnsyncBoxBody};
use podsim_kube::{jiff::Timestamp, yaml};
use serde_json::{Value, json};

use super::{
    Request,
    accept::Form,
    table::{Included, table},
};
use crate::{ApiError, Object, Resource, Subresource};

/// The body of an answer.
pub type Body = UnsyncBoxBody<Bytes, Infallible>;

/// An answer.
pub type Response = http::Response<Body>;

pub(super) const JSON: &str = "application/json";
pub(super) const TEXT: &str = "text/plain; charset=utf-8";

fn with_body(code: u16, content_type: &'static str, body: Body) -> Response {
    let mut response = Response::new(body);
    *response.status_mut() =
        StatusCode::from_u16(code).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
    response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}

pub(super) fn whole(code: u16, content_type: &'static str, bytes: impl Into<Bytes>) -> Response {
    with_body(code, content_type, Full::new(bytes.into()).boxed_unsync())
}

pub(super) fn streamed(
    content_type: &'static str,
    chunks: impl Stream<Item = Bytes> + Send + 'static,
) -> Response {
    with_body(
        200,
        content_type,
        StreamBody::new(chunks.map(|chunk| Ok(Frame::data(chunk)))).boxed_unsync(),
    )
}

pub(super) fn with_warnings(mut response: Response, warnings: &[String]) -> Response {
    // Clients refuse an answer with too many headers.
    for warning in warnings.iter().take(64) {
        let warning = &warning[..warning.floor_char_boundary(1024)];
        let quoted = warning.replace('\\', "\\\\").replace('"', "\\\"");
        if let Ok(value) = HeaderValue::from_bytes(format!("299 - \"{quoted}\"").as_bytes()) {
            response.headers_mut().append(header::WARNING, value);
        }
    }
    response
}

impl ApiError {
    /// The answer that carries this refusal.
    pub fn into_response(self) -> Response {
        let mut response = whole(self.code, JSON, self.to_status().to_string());
        if let Some(seconds) = self.details.and_then(|details| details.retry_after_seconds) {
            response.headers_mut().insert(header::RETRY_AFTER, seconds.into());
        }
        response
    }
}

/// Turns stored objects into the version and the form that the client asked for.
pub(super) struct Presenter {
    pub resource: Arc<Resource>,
    pub form: Form,
    included: Included,
}

impl Presenter {
    pub fn object(&self, stored: &Arc<Object>, now: Timestamp) -> Bytes {
        match self.form {
            Form::Whole => self.resource.serve(stored).json.clone(),
            Form::Metadata | Form::MetadataList => {
                metadata_only(&self.resource.value_of(stored)).to_string().into()
            }
            Form::Table => {
                let metadata = json!({"resourceVersion": stored.meta.resource_version.to_string()});
                table(&self.resource, std::slice::from_ref(stored), metadata, self.included, now)
                    .to_string()
                    .into()
            }
        }
    }

    pub fn list(&self, stored: &[Arc<Object>], mut metadata: Value, now: Timestamp) -> Bytes {
        let resource = &self.resource;
        let (kind, api_version) = match self.form {
            Form::Table => {
                return table(resource, stored, metadata, self.included, now).to_string().into();
            }
            Form::Whole => (resource.list_kind.as_str(), resource.api_version.as_str()),
            Form::Metadata | Form::MetadataList => ("PartialObjectMetadataList", "meta.k8s.io/v1"),
        };
        if resource.is_custom && self.form == Form::Whole && metadata["continue"].is_null() {
            metadata["continue"] = "".into();
        }
        let mut list = format!(
            r#"{{"kind":"{kind}","apiVersion":"{api_version}","metadata":{metadata},"items":["#
        )
        .into_bytes();
        list.reserve(stored.iter().map(|object| object.json.len() + 1).sum());
        for (index, object) in stored.iter().enumerate() {
            if index > 0 {
                list.push(b',');
            }
            if self.form == Form::Whole && !resource.is_custom {
                resource.serve(object).write_without_type(&mut list);
            } else {
                list.extend_from_slice(&self.object(object, now));
            }
        }
        list.extend_from_slice(b"]}");
        list.into()
    }
}

pub(super) fn metadata_only(object: &Value) -> Value {
    json!({"kind": "PartialObjectMetadata", "apiVersion": "meta.k8s.io/v1", "metadata": object["metadata"]})
}

impl Request<'_> {
    pub(super) fn presenter(&self) -> Result<Presenter, ApiError> {
        let form = self.accepted.form;
        let included =
            if form == Form::Table { Included::of(&self.query)? } else { Included::Nothing };
        Ok(Presenter { resource: self.target.resource.clone(), form, included })
    }

    pub(super) fn with_object(
        &self,
        code: u16,
        stored: &Arc<Object>,
    ) -> Result<Response, ApiError> {
        let resource = &self.target.resource;
        if self.target.subresource == Some(Subresource::Scale) {
            return Ok(self.with_json(
                code,
                resource.scale_of(&resource.value_of(stored))?.to_string().into(),
            ));
        }
        Ok(self.with_json(code, self.presenter()?.object(stored, self.server.clock().now())))
    }

    pub(super) fn with_json(&self, code: u16, json: Bytes) -> Response {
        let as_yaml = || yaml::to_string(&serde_json::from_slice::<Value>(&json).ok()?).ok();
        match self.accepted.is_yaml.then(as_yaml).flatten() {
            Some(text) => whole(code, "application/yaml", text),
            None => whole(code, JSON, json),
        }
    }
}
