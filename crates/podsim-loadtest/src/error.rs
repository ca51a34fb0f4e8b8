//! What is wrong with a spec or a setting.

use std::fmt::Display;

use podsim_kube::printable;

/// A field of a test, or a setting, whose value cannot be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}: {}", printable(.field), printable(.problem))]
#[non_exhaustive]
pub struct FieldError {
    /// Where, such as `spec.testData` or `K6_MEMORY_LIMITS`.
    pub field: String,
    /// What is wrong with it.
    pub problem: String,
}

impl FieldError {
    /// Says that `field` has `problem`.
    pub fn new(field: impl Into<String>, problem: impl Display) -> Self {
        Self { field: field.into(), problem: problem.to_string() }
    }
}

/// Refuses `text` if `rule`, one of `podsim_kube::names`, objects to it.
pub(crate) fn check_name(
    field: &str,
    text: &str,
    rule: fn(&str) -> Vec<String>,
) -> Result<(), FieldError> {
    match rule(text).first() {
        Some(objection) => Err(FieldError::new(field, format!("{text:?} is invalid: {objection}"))),
        None => Ok(()),
    }
}
