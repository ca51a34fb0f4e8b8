//! Parsing a request's body by its content type.

use bytes::Bytes;
use http::header;
use podsim_kube::yaml;
use serde_json::Value;

use super::Request;
use crate::{
    ApiError, Flaws, Patch, Subresource,
    json::{DEEPEST, Json},
    protobuf, schema,
};

const PROTOBUF: &str = "application/vnd.kubernetes.protobuf";
const JSON_PATCH: &str = "application/json-patch+json";
const MERGE_PATCH: &str = "application/merge-patch+json";
const STRATEGIC_PATCH: &str = "application/strategic-merge-patch+json";
const APPLY_PATCH: &str = "application/apply-patch+yaml";

/// A parsed body, with what field validation may object to.
type Parsed<T> = (T, Flaws);

impl Request<'_> {
    fn content_type(&self) -> &str {
        self.header(header::CONTENT_TYPE).split(';').next().unwrap_or_default().trim()
    }

    pub(super) fn is_apply(&self) -> bool {
        self.content_type() == APPLY_PATCH
    }

    /// The body of a create, an update or a delete.
    pub(super) fn object(&self) -> Result<Parsed<Value>, ApiError> {
        let is_custom = self.target.resource.is_custom;
        let parsed = match self.content_type() {
            "" | "application/json" => parse_json(self.http.body())
                .map_err(|cause| format!("couldn't get version/kind; json parse error: {cause}")),
            "application/yaml" => parse_yaml(self.http.body()),
            _ if is_custom => return Err(unsupported(&["application/json", "application/yaml"])),
            PROTOBUF => protobuf::decode(self.version, self.http.body())
                .map(|content| (content, Flaws::default()))
                .map_err(|cause| cause.to_string()),
            _ => return Err(unsupported(&["application/json", "application/yaml", PROTOBUF])),
        };
        let needs_kind = is_custom
            && self.http.method() != http::Method::DELETE
            && self.target.subresource != Some(Subresource::Scale);
        let parsed = parsed.and_then(|(content, flaws)| {
            if needs_kind && content.is_object() && content["kind"].is_null() {
                let text = String::from_utf8_lossy(self.http.body());
                return Err(format!("Object 'Kind' is missing in '{text}'"));
            }
            Ok((content, flaws))
        });
        parsed.map_err(|cause| {
            let kind = self.target.resource.type_at(self.target.subresource).1;
            let start = summary(self.http.body());
            ApiError::bad_request(format!(
                "the object provided is unrecognized (must be of type {kind}): {cause} ({start})"
            ))
        })
    }

    pub(super) fn patch_body(&self) -> Result<Parsed<Patch>, ApiError> {
        let is_custom = self.target.resource.is_custom;
        let force = self.query.flag("force");
        let make: &dyn Fn(Value) -> Patch = match self.content_type() {
            JSON_PATCH => &Patch::Json,
            MERGE_PATCH => &Patch::Merge,
            STRATEGIC_PATCH if !is_custom => &Patch::Strategic,
            APPLY_PATCH => &|config| Patch::Apply { config, force },
            _ if is_custom => return Err(unsupported(&[JSON_PATCH, MERGE_PATCH, APPLY_PATCH])),
            _ => {
                return Err(ApiError::new(
                    415,
                    "UnsupportedMediaType",
                    "415: Unsupported Media Type",
                )
                .with_empty_details());
            }
        };
        let parsed = match self.content_type() {
            APPLY_PATCH => parse_applied(self.http.body())
                .map_err(|cause| format!("error decoding YAML: {cause}")),
            STRATEGIC_PATCH => parse_patch(self.http.body()),
            _ => parse_patch(self.http.body())
                .map_err(|cause| format!("error decoding patch: {cause}")),
        };
        let (content, flaws) = parsed.map_err(ApiError::bad_request)?;
        Ok((make(content), flaws))
    }
}

fn read_json(body: &[u8]) -> Result<schema::Body, String> {
    let read = schema::parse_json(body).map_err(|error| error.to_string())?;
    if read.value.depth() > DEEPEST {
        return Err(format!("podsim reads at most {DEEPEST} levels of nesting"));
    }
    Ok(read)
}

fn parse_json(body: &Bytes) -> Result<Parsed<Value>, String> {
    let schema::Body { value, duplicates } = read_json(body)?;
    Ok((value, Flaws::Json { duplicates, text: body.clone() }))
}

fn parse_patch(body: &[u8]) -> Result<Parsed<Value>, String> {
    let schema::Body { value, duplicates } = read_json(body)?;
    let unknown = value.items().iter().enumerate().flat_map(|(index, operation)| {
        let keys = operation.entries().map(|(key, _)| key.as_str());
        keys.filter(|key| !matches!(*key, "op" | "path" | "from" | "value"))
            .map(move |key| format!("[{index}].{key}"))
    });
    let prefix = if value.is_array() { "json patch " } else { "" };
    let findings = schema::strict_findings(body, duplicates, unknown.collect());
    let flaws = Flaws::Patch(findings.iter().map(|finding| format!("{prefix}{finding}")).collect());
    Ok((value, flaws))
}

/// The first document, and a line for each key that it repeats.
fn read_yaml(body: &[u8]) -> Result<(Value, Vec<String>), String> {
    let documents = yaml::read(body)
        .map_err(|error| format!("error converting YAML to JSON: yaml: {error}"))?;
    let Some(document) = documents.first() else { return Ok((Value::Null, Vec::new())) };
    let repeats = document.duplicates.iter().take(schema::MAX_FINDINGS);
    let lines = repeats.map(|repeat| {
        format!("line {}: key {:?} already set in map", repeat.place.line, repeat.key)
    });
    Ok((document.root.to_json(), lines.collect()))
}

fn parse_yaml(body: &[u8]) -> Result<Parsed<Value>, String> {
    read_yaml(body).map(|(content, lines)| (content, Flaws::Yaml(lines)))
}

fn parse_applied(body: &[u8]) -> Result<Parsed<Value>, String> {
    let (content, lines) = match read_json(body) {
        Ok(read) if read.duplicates.is_empty() => (read.value, Vec::new()),
        _ => read_yaml(body)?,
    };
    Ok((content, Flaws::Applied(lines)))
}

fn unsupported(accepted: &[&str]) -> ApiError {
    let message = format!(
        "the body of the request was in an unknown format - accepted media types include: {}",
        accepted.join(", ")
    );
    ApiError::new(415, "UnsupportedMediaType", message)
}

/// The start of a body, as an error quotes it: text if it looks like JSON, else hexadecimal.
fn summary(body: &[u8]) -> String {
    const LENGTH: usize = 30;
    let start = &body[..body.len().min(LENGTH)];
    let text = match body.first() {
        None => "<empty>".to_owned(),
        Some(b'{') => String::from_utf8_lossy(start).into_owned(),
        Some(_) => start.iter().map(|byte| format!("{byte:02x}")).collect(),
    };
    if body.len() > LENGTH { text + " ..." } else { text }
}
