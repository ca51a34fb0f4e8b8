//! The admission plugins.

use serde_json::Value;

use crate::{ApiError, Resource, Subresource, write::Operation};

pub(crate) fn admit_create(
    _: &Resource,
    _: &mut Value,
    _: &mut Operation<'_>,
) -> Result<(), ApiError> {
    Ok(())
}

pub(crate) fn admit_update(
    _: &Resource,
    _: Option<Subresource>,
    _: &mut Value,
    _old: &Value,
    _: &mut Operation<'_>,
) -> Result<(), ApiError> {
    Ok(())
}

pub(crate) fn admit_delete(
    _: &Resource,
    _name: &str,
    _: &mut Operation<'_>,
) -> Result<(), ApiError> {
    Ok(())
}
