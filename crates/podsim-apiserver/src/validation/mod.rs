//! The rules that several kinds share, and the cursor that every rule is written with.
//!
//! Rules run in the real server's order and use its words, because clients show and match both.
//! Where an update runs one rule twice, so does the real server: its `causes` repeat the fault.

pub(crate) mod claim;
mod dump;
mod field;
pub(crate) mod formats;
pub(crate) mod metadata;
pub(crate) mod pod;
pub(crate) mod selector;

use serde_json::Value;

pub(crate) use self::field::{Field, check};
use crate::{FieldError, ServedResource, Subresource};

/// The kind's own rules, and then, if they hold, those for every object.
pub(crate) fn before_create(resource: &ServedResource, object: &Value) -> Vec<FieldError> {
    let mut faults = check(object, |root| resource.strategy.validate_create(root));
    if faults.is_empty() {
        faults = check(object, |root| metadata::object(root, formats::path_segment));
    }
    faults
}

/// The rules for every object, and then the kind's own. Both may report the same fault.
pub(crate) fn before_update(
    resource: &ServedResource,
    subresource: Option<Subresource>,
    object: &Value,
    old: &Value,
) -> Vec<FieldError> {
    check(object, |root| {
        metadata::object(root, formats::path_segment);
        metadata::update(root, old);
        resource.strategy.validate_update(root, old, subresource);
    })
}
