//! Refusals, as Kubernetes' `Status` objects.

use std::fmt;

use serde::Serialize;
use serde_json::{Value, json};

use crate::ResourceId;

/// Why the server refused a request.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{message}")]
pub struct ApiError {
    /// The HTTP status code.
    pub code: u16,
    /// The machine-readable reason, such as `NotFound`; empty if there is none.
    pub reason: &'static str,
    /// The text for people.
    pub message: String,
    /// What it is about.
    pub details: Option<Box<Details>>,
}

/// The object and the causes behind an [`ApiError`].
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Details {
    /// The object's name.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub name: String,
    /// Its API group.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub group: String,
    /// Its kind or its resource, depending on the reason.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub kind: String,
    /// Each thing that is wrong.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub causes: Vec<FieldError>,
    /// When to try again.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retry_after_seconds: Option<u32>,
}

/// One cause of a refusal, usually a wrong field.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct FieldError {
    /// The kind of fault, such as `FieldValueInvalid`.
    #[serde(skip_serializing_if = "str::is_empty")]
    pub reason: &'static str,
    /// What is wrong, without the field's path.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub message: String,
    /// The path, such as `spec.containers[0].name`.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub field: String,
}

impl ApiError {
    /// An error with no details.
    pub fn new(code: u16, reason: &'static str, message: impl Into<String>) -> Self {
        Self { code, reason, message: message.into(), details: None }
    }

    /// 400: the request makes no sense.
    pub fn bad_request(message: impl fmt::Display) -> Self {
        Self::new(400, "BadRequest", message.to_string())
    }

    /// 404: there is no such object.
    pub fn not_found(resource: &ResourceId, name: &str) -> Self {
        Self::new(404, "NotFound", format!("{resource} {name:?} not found")).about(resource, name)
    }

    /// 409: the object is not as the request assumed.
    pub fn conflict(resource: &ResourceId, name: &str, cause: impl fmt::Display) -> Self {
        let message = format!("Operation cannot be fulfilled on {resource} {name:?}: {cause}");
        Self::new(409, "Conflict", message).about(resource, name)
    }

    /// 409: the object has changed since the client read it.
    pub fn modified(resource: &ResourceId, name: &str) -> Self {
        let cause = "the object has been modified; please apply your changes to the latest version and try again";
        Self::conflict(resource, name, cause)
    }

    /// 403: admission or authorization says no.
    pub fn forbidden(resource: &ResourceId, name: &str, cause: impl fmt::Display) -> Self {
        let subject =
            if name.is_empty() { resource.to_string() } else { format!("{resource} {name:?}") };
        Self::new(403, "Forbidden", format!("{subject} is forbidden: {cause}"))
            .about(resource, name)
    }

    /// 500: the server could not do it.
    pub fn internal(cause: impl fmt::Display) -> Self {
        Self::new(500, "InternalError", format!("Internal error occurred: {cause}"))
            .caused_by(FieldError { reason: "", message: cause.to_string(), field: String::new() })
    }

    /// 500: an error that the real server has no reason for, and so blames on itself.
    pub fn unclassified(message: impl fmt::Display) -> Self {
        Self::new(500, "", message.to_string())
    }

    /// 422: a patch cannot be applied, and the real server does not say why.
    pub fn rejected() -> Self {
        let message = "the server rejected our request due to an error in our request";
        Self::new(422, "Invalid", message).with_empty_details()
    }

    /// 422: the object breaks its kind's rules.
    pub fn invalid(group: &str, kind: &str, name: &str, causes: Vec<FieldError>) -> Self {
        let mut seen = std::collections::BTreeSet::new();
        let texts: Vec<_> = causes
            .iter()
            .map(FieldError::to_string)
            .filter(|text| seen.insert(text.clone()))
            .collect();
        let list =
            if texts.len() == 1 { texts.concat() } else { format!("[{}]", texts.join(", ")) };
        let subject = ResourceId::new(group, kind);
        let mut error = Self::new(422, "Invalid", format!("{subject} {name:?} is invalid: {list}"))
            .about(&subject, name);
        error.details.get_or_insert_default().causes = causes;
        error
    }

    /// 413: the request is over a limit.
    pub fn too_large(cause: impl fmt::Display) -> Self {
        Self::new(413, "RequestEntityTooLarge", format!("Request entity too large: {cause}"))
    }

    /// 404: no route has this path.
    pub fn no_such_path() -> Self {
        Self::new(404, "NotFound", "the server could not find the requested resource")
            .with_empty_details()
    }

    /// The same, with `details: {}` on the wire.
    pub fn with_empty_details(self) -> Self {
        Self { details: Some(Box::default()), ..self }
    }

    /// Names the object that was refused.
    pub fn about(mut self, resource: &ResourceId, name: &str) -> Self {
        let details = self.details.get_or_insert_default();
        details.name = name.to_owned();
        details.group = resource.group().to_owned();
        details.kind = resource.plural().to_owned();
        self
    }

    /// Adds a cause.
    pub fn caused_by(mut self, cause: FieldError) -> Self {
        self.details.get_or_insert_default().causes.push(cause);
        self
    }

    /// Asks the client to wait before it tries again.
    #[must_use]
    pub fn retry_after(mut self, seconds: u32) -> Self {
        self.details.get_or_insert_default().retry_after_seconds = Some(seconds);
        self
    }

    /// The `Status` object that goes over the wire.
    pub fn to_status(&self) -> Value {
        let mut status = json!({
            "kind": "Status", "apiVersion": "v1", "metadata": {},
            "status": "Failure", "message": self.message, "code": self.code,
        });
        if !self.reason.is_empty() {
            status["reason"] = self.reason.into();
        }
        if let Some(details) = &self.details {
            status["details"] = json!(details);
        }
        status
    }
}

impl FieldError {
    fn new(
        reason: &'static str,
        field: impl fmt::Display,
        head: String,
        detail: impl fmt::Display,
    ) -> Self {
        let detail = detail.to_string();
        let message = if detail.is_empty() { head } else { format!("{head}: {detail}") };
        Self { reason, message, field: field.to_string() }
    }

    /// A field is missing.
    pub fn required(field: impl fmt::Display, detail: impl fmt::Display) -> Self {
        Self::new("FieldValueRequired", field, "Required value".into(), detail)
    }

    /// A field may not be set.
    pub fn forbidden(field: impl fmt::Display, detail: impl fmt::Display) -> Self {
        Self::new("FieldValueForbidden", field, "Forbidden".into(), detail)
    }

    /// A value is wrong. It is shown as JSON, as Kubernetes shows it.
    pub fn invalid(
        field: impl fmt::Display,
        value: impl Serialize,
        detail: impl fmt::Display,
    ) -> Self {
        Self::new("FieldValueInvalid", field, format!("Invalid value: {}", json!(value)), detail)
    }

    /// A field is wrong, and its value is not shown.
    pub fn invalid_without_value(field: impl fmt::Display, detail: impl fmt::Display) -> Self {
        Self::new("FieldValueInvalid", field, "Invalid value".into(), detail)
    }

    /// A value has another type than its field.
    pub fn wrong_type(
        field: impl fmt::Display,
        value: impl Serialize,
        detail: impl fmt::Display,
    ) -> Self {
        Self { reason: "FieldValueTypeInvalid", ..Self::invalid(field, value, detail) }
    }

    /// A value appears twice.
    pub fn duplicate(field: impl fmt::Display, value: impl Serialize) -> Self {
        Self::new("FieldValueDuplicate", field, format!("Duplicate value: {}", json!(value)), "")
    }

    /// A value refers to something that is not there.
    pub fn not_found(field: impl fmt::Display, value: impl Serialize) -> Self {
        Self::new("FieldValueNotFound", field, format!("Not found: {}", json!(value)), "")
    }

    /// A value is none of those that are `supported`.
    pub fn unsupported(
        field: impl fmt::Display,
        value: impl Serialize,
        supported: &[&str],
    ) -> Self {
        let supported: Vec<_> = supported.iter().map(|value| format!("{value:?}")).collect();
        let head = format!("Unsupported value: {}", json!(value));
        let detail = format!("supported values: {}", supported.join(", "));
        Self::new("FieldValueNotSupported", field, head, detail)
    }

    /// A text has more than `limit` bytes.
    pub fn too_long(field: impl fmt::Display, limit: usize) -> Self {
        let detail =
            format!("may not be more than {limit} byte{}", if limit == 1 { "" } else { "s" });
        Self::new("FieldValueTooLong", field, "Too long".into(), detail)
    }

    /// A list has more than `limit` items.
    pub fn too_many(field: impl fmt::Display, count: usize, limit: usize) -> Self {
        let detail = format!("must have at most {limit} item{}", if limit == 1 { "" } else { "s" });
        Self::new("FieldValueTooMany", field, format!("Too many: {count}"), detail)
    }
}

impl fmt::Display for FieldError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.field, self.message)
    }
}
