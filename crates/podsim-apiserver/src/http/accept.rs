//! Which form of an answer the client accepts.

use http::header;

use super::Request;
use crate::{Accept, ApiError, Form, RowContent, Subresource};

impl Request<'_> {
    /// The client's first choice among what the server writes. Clients that ask for protobuf also read JSON.
    pub(super) fn accept(&self) -> Result<Accept, ApiError> {
        let header = self.header(header::ACCEPT);
        let is_stream =
            matches!(self.target.subresource, Some(Subresource::Log | Subresource::Exec));
        if is_stream || header.trim().is_empty() {
            return Ok(Accept::default());
        }
        let best = header
            .split(',')
            .filter_map(read_range)
            .reduce(|best, next| if next.0 > best.0 { next } else { best });
        let (_, mut accept) = best.ok_or_else(|| {
            let message = if self.target.resource.is_custom {
                "only the following media types are accepted: application/json, application/yaml"
            } else {
                "406: Not Acceptable\n\nAvailable representations: application/json, application/yaml, \
                 application/vnd.kubernetes.protobuf, application/json;stream=watch, \
                 application/vnd.kubernetes.protobuf;stream=watch"
            };
            ApiError::new(406, "NotAcceptable", message).with_empty_details()
        })?;
        if let Form::Table(content) = &mut accept.form {
            *content = self.row_content()?;
        }
        Ok(accept)
    }

    fn row_content(&self) -> Result<RowContent, ApiError> {
        match self.query.text("includeObject") {
            "None" => Ok(RowContent::None),
            "" | "Metadata" => Ok(RowContent::Metadata),
            "Object" => Ok(RowContent::Object),
            other => Err(ApiError::bad_request(format!(
                "Unable to convert to Table as requested: includeObject: Invalid value: {other:?}: must be 'Metadata', \
                 'Object', 'None', or empty"
            ))),
        }
    }
}

/// One media range, with its weight.
fn read_range(range: &str) -> Option<(f32, Accept)> {
    let mut parts = range.split(';').map(str::trim);
    let is_yaml = match parts.next()? {
        "application/json" | "application/*" | "*/*" | "application/vnd.kubernetes.protobuf" => {
            false
        }
        "application/yaml" => true,
        _ => return None,
    };
    let parameter = |key| parts.clone().find_map(|part| part.strip_prefix(key));
    let form = match (parameter("as="), parameter("g="), parameter("v=")) {
        (None, ..) => Form::Whole,
        (Some("Table"), Some("meta.k8s.io"), Some("v1")) => Form::Table(RowContent::Metadata),
        (Some("PartialObjectMetadata"), Some("meta.k8s.io"), Some("v1")) => Form::Metadata,
        (Some("PartialObjectMetadataList"), Some("meta.k8s.io"), Some("v1")) => Form::Metadata,
        _ => return None,
    };
    Some((
        parameter("q=").and_then(|weight| weight.parse().ok()).unwrap_or(1.0),
        Accept { form, is_yaml },
    ))
}
