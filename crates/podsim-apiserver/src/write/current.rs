//! The stored object that a write starts from.

use std::sync::Arc;

use serde_json::Value;

use super::{ServedTarget, Write, tracking::Draft};
use crate::{ApiError, Object, Part, ServedResource, Subresource, fields, json::Json};

/// An object as it is stored, and as the request's version shows it.
pub(super) struct Current {
    pub stored: Arc<Object>,
    /// It lacks `managedFields`, which few writes need parsed, until [`Self::parse_entries`].
    pub value: Value,
}

impl Current {
    pub fn entries(&self) -> &str {
        self.stored.text(Part::ManagedFields)
    }

    pub fn parse_entries(&mut self) {
        if self.value["metadata"]["managedFields"].is_null() {
            self.value["metadata"].set("managedFields", self.stored.managed_fields());
        }
    }

    /// What a GET of the target answers.
    pub fn shown(&self, target: &ServedTarget<'_>) -> Result<Value, ApiError> {
        match target.subresource {
            Some(Subresource::Scale) => super::scale::lend(&target.resource, &self.value),
            _ => Ok(self.value.clone()),
        }
    }

    /// Whether `object` no longer has anything that holds up this one's deletion.
    pub fn is_released_by(&self, resource: &ServedResource, object: &Value) -> bool {
        let meta = &self.stored.meta;
        meta.is_terminating()
            && meta.deletion_grace_period_seconds.unwrap_or(0) == 0
            && object["metadata"]["finalizers"].items().is_empty()
            && !resource.strategy.holds_deletion(object)
    }

    pub fn is_unchanged_by(&self, draft: &mut Draft) -> bool {
        fields::keep_times_if_unchanged(&self.value, &mut draft.object);
        draft.object == self.value
            && draft.entries.as_ref().is_none_or(|it| fields::is_no_news(it, &self.stored))
    }
}

impl Write<'_> {
    pub(super) fn stored(&self, target: &ServedTarget<'_>) -> Option<Arc<Object>> {
        self.cx.get(&target.resource.stored_as, target.namespace, target.name)
    }

    pub(super) async fn read(
        &self,
        target: &ServedTarget<'_>,
    ) -> Result<Option<Current>, ApiError> {
        let Some(stored) = self.stored(target) else { return Ok(None) };
        let mut served = stored.clone();
        self.conversion.to_served(&target.resource, [&mut served]).await?;
        let mut current = Current { value: target.resource.fields_of(&served), stored };
        // A plugin or a converter sees whole objects.
        if self.may_wait() || target.subresource == Some(Subresource::Scale) {
            current.parse_entries();
        }
        Ok(Some(current))
    }
}
