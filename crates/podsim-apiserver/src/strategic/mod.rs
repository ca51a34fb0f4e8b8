//! Strategic merge patches.

use serde_json::Value;

use crate::{ApiError, schema::Schema};

pub(crate) fn apply(_: &mut Value, _: Value, _: &Schema) -> Result<(), ApiError> {
    Err(ApiError::internal("strategic merge patches are not supported"))
}
