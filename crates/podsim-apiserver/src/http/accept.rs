//! Which form of an answer the client accepts.

use http::{HeaderMap, header};

use super::header_text;
use crate::{ApiError, Resource};

/// What stands for an object in an answer.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum Form {
    #[default]
    Whole,
    Metadata,
    MetadataList,
    Table,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Accepted {
    pub form: Form,
    pub is_yaml: bool,
}

impl Accepted {
    /// The client's first choice among what the server writes. Clients that ask for protobuf also read JSON.
    pub fn of(headers: &HeaderMap, resource: &Resource) -> Result<Self, ApiError> {
        let header = header_text(headers, header::ACCEPT);
        if header.trim().is_empty() {
            return Ok(Self::default());
        }
        let best = header
            .split(',')
            .filter_map(Self::read)
            .reduce(|best, next| if next.0 > best.0 { next } else { best });
        best.map(|(_, accepted)| accepted).ok_or_else(|| {
            let message = if resource.is_custom {
                "only the following media types are accepted: application/json, application/yaml"
            } else {
                "406: Not Acceptable\n\nAvailable representations: application/json, application/yaml, \
                 application/vnd.kubernetes.protobuf, application/json;stream=watch, \
                 application/vnd.kubernetes.protobuf;stream=watch"
            };
            ApiError::new(406, "NotAcceptable", message).with_empty_details()
        })
    }

    /// One media range, with its weight.
    fn read(range: &str) -> Option<(f32, Self)> {
        let mut parts = range.split(';').map(str::trim);
        let is_yaml = match parts.next()? {
            "application/json"
            | "application/*"
            | "*/*"
            | "application/vnd.kubernetes.protobuf" => false,
            "application/yaml" => true,
            _ => return None,
        };
        let parameter = |key| parts.clone().find_map(|part| part.strip_prefix(key));
        let form = match (parameter("as="), parameter("g="), parameter("v=")) {
            (None, ..) => Form::Whole,
            (Some("Table"), Some("meta.k8s.io"), Some("v1")) => Form::Table,
            (Some("PartialObjectMetadata"), Some("meta.k8s.io"), Some("v1")) => Form::Metadata,
            (Some("PartialObjectMetadataList"), Some("meta.k8s.io"), Some("v1")) => {
                Form::MetadataList
            }
            _ => return None,
        };
        Some((
            parameter("q=").and_then(|weight| weight.parse().ok()).unwrap_or(1.0),
            Self { form, is_yaml },
        ))
    }
}
