//! The stored object that a write starts from.

use std::sync::Arc;

use serde_json::Value;

use super::{Operation, Target};
use crate::{ApiError, Object, Subresource, json::Json, object::Part};

/// An object as it is stored, and as the request's version shows it.
pub(super) struct Current {
    pub stored: Arc<Object>,
    /// It lacks `managedFields`, which few writes need parsed, until [`Self::parse_entries`].
    pub value: Value,
}

impl Current {
    pub fn of(target: &Target<'_>, stored: Arc<Object>) -> Self {
        let mut current = Self { value: target.resource.fields_of(&stored), stored };
        if target.subresource == Some(Subresource::Scale) {
            current.parse_entries();
        }
        current
    }

    pub fn entries(&self) -> &str {
        self.stored.text(Part::ManagedFields)
    }

    pub fn parse_entries(&mut self) {
        if self.value["metadata"]["managedFields"].is_null() {
            self.value["metadata"].set("managedFields", self.stored.managed_fields());
        }
    }

    /// What a GET of the target answers.
    pub fn shown(&self, target: &Target<'_>) -> Result<Value, ApiError> {
        match target.subresource {
            Some(Subresource::Scale) => super::scale::lend(&target.resource, &self.value),
            _ => Ok(self.value.clone()),
        }
    }
}

impl Operation<'_> {
    pub(super) fn read(&self, target: &Target<'_>) -> Option<Current> {
        Some(Current::of(target, self.current(target)?))
    }
}
