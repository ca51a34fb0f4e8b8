//! A request's query parameters, read as Go reads them.

use http::Uri;
use serde_json::Value;

use crate::{
    ApiError,
    validation::{Field, check},
};

pub(super) struct Query(Vec<(String, String)>);

impl Query {
    pub fn of(uri: &Uri) -> Self {
        Self(
            form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes())
                .into_owned()
                .collect(),
        )
    }

    pub fn all(&self, key: &str) -> impl Iterator<Item = &str> {
        self.0.iter().filter(move |(name, _)| name == key).map(|(_, value)| value.as_str())
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.all(key).next()
    }

    /// The value, or the empty string.
    pub fn text(&self, key: &str) -> &str {
        self.get(key).unwrap_or_default()
    }

    /// Anything but `0` and `false` is true.
    pub fn optional_flag(&self, key: &str) -> Option<bool> {
        self.get(key).map(|value| value != "0" && !value.eq_ignore_ascii_case("false"))
    }

    pub fn flag(&self, key: &str) -> bool {
        self.optional_flag(key).unwrap_or(false)
    }

    pub fn int(&self, key: &str) -> Result<Option<i64>, ApiError> {
        let malformed = |text| {
            ApiError::bad_request(format!("strconv.ParseInt: parsing {text:?}: invalid syntax"))
        };
        self.get(key).map(|text| text.parse().map_err(|_| malformed(text))).transpose()
    }

    pub fn limit(&self) -> Result<Option<usize>, ApiError> {
        Ok(self
            .int("limit")?
            .and_then(|limit| usize::try_from(limit).ok())
            .filter(|limit| *limit > 0))
    }

    /// `resourceVersion`: none for "the latest", 0 for "any".
    pub fn resource_version(&self) -> Result<Option<u64>, ApiError> {
        let text = self.text("resourceVersion");
        if text.is_empty() {
            return Ok(None);
        }
        text.parse().map(Some).map_err(|_| {
            ApiError::bad_request(format!(
                "invalid resource version: resourceVersion: Invalid value: {text:?}: strconv.ParseUint: parsing \
                 {text:?}: invalid syntax"
            ))
        })
    }
}

/// Refuses the options of a request, such as its `ListOptions`, if `rules` find a fault.
pub(super) fn check_options(kind: &str, rules: impl FnOnce(Field)) -> Result<(), ApiError> {
    let errors = check(&Value::Null, rules);
    if errors.is_empty() { Ok(()) } else { Err(ApiError::invalid("meta.k8s.io", kind, "", errors)) }
}
