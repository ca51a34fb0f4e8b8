//! The rules that several kinds share.

use serde_json::Value;

use crate::{FieldError, Resource, Subresource};

pub(crate) fn before_create(resource: &Resource, object: &Value) -> Vec<FieldError> {
    resource.strategy.validate_create(object)
}

pub(crate) fn before_update(
    resource: &Resource,
    subresource: Option<Subresource>,
    object: &Value,
    old: &Value,
) -> Vec<FieldError> {
    resource.strategy.validate_update(object, old, subresource)
}
