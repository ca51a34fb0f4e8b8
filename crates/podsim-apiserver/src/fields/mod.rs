//! Managed fields, which are not tracked yet.

use serde_json::Value;

use crate::{ApiError, schema::Schema};

pub(crate) struct Manager<'a> {
    pub name: &'a str,
    pub api_version: &'a str,
    pub subresource: &'a str,
    pub now: podsim_kube::jiff::Timestamp,
    pub resets: &'a [&'a str],
}

pub(crate) fn track_update(_: Option<&Value>, _: &mut Value, _: &Schema, _: &Manager<'_>) {}
pub(crate) fn keep_times_if_unchanged(_: &Value, _: &mut Value) {}
pub(crate) fn lend_replicas(_: &Value, _: &mut Value, _: &str) {}
pub(crate) fn return_replicas(_: &mut Value, _: &Value, _: &str) {}
pub(crate) fn apply(
    _: Option<&Value>,
    _: Value,
    _: &Schema,
    _: &Manager<'_>,
    _: bool,
) -> Result<Value, ApiError> {
    Err(ApiError::internal("server-side apply is not supported"))
}
