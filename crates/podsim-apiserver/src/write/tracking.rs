//! Field tracking for every write but an apply: on the text where it can be, and else on values.

use serde_json::Value;

use super::{ServedTarget, View, Write, current::Current};
use crate::{ApiError, Subresource, fields};

/// An object that is decoded, with its managed fields after the write.
pub(super) struct Draft {
    pub object: Value,
    /// Their JSON, unless they are in the object.
    pub entries: Option<Vec<u8>>,
}

impl From<Value> for Draft {
    fn from(object: Value) -> Self {
        Self { object, entries: None }
    }
}

impl Write<'_> {
    pub(super) fn track_fields(
        &self,
        target: &ServedTarget<'_>,
        mut current: Option<&mut Current>,
        mut object: Value,
    ) -> Result<Draft, ApiError> {
        let (resource, view) = (&target.resource, View::of(target));
        let (schema, manager) = (view.schema()?, self.manager(target, &view));
        let is_scale = target.subresource == Some(Subresource::Scale);
        let needs_values = match &current {
            Some(current) => {
                is_scale
                    || !current.value["metadata"]["managedFields"].is_null()
                    || !self.state().registry.has_had_one_schema(&resource.id)
            }
            None => self.may_wait() || resource.strategy.rules().credits_its_creator,
        };
        if !needs_values && object["metadata"]["managedFields"].is_null() {
            let before = current.as_deref().map(|current| (&current.value, current.entries()));
            if let entries @ Some(_) = fields::track_in_text(before, &object, &schema, &manager) {
                return Ok(Draft { object, entries });
            }
        }
        current.iter_mut().for_each(|current| current.parse_entries());
        let scale =
            current.as_deref().filter(|_| is_scale).map(|it| it.shown(target)).transpose()?;
        let old = scale.as_ref().or(current.as_deref().map(|current| &current.value));
        fields::track_update(old, &mut object, &schema, &manager);
        Ok(object.into())
    }

    pub(super) fn manager<'m>(
        &'m self,
        target: &ServedTarget<'_>,
        view: &View<'m>,
    ) -> fields::Manager<'m> {
        // What a write through this endpoint cannot change, it never comes to own.
        let resets = match target.subresource {
            Some(Subresource::Status | Subresource::Approval) => {
                target.resource.strategy.rules().status_resets
            }
            _ if target.resource.has(Subresource::Status) => &["status"],
            _ => &[],
        };
        fields::Manager {
            name: &self.options.manager,
            api_version: view.api_version,
            subresource: target.subresource.map_or("", Subresource::name),
            now: self.cx.now,
            resets,
        }
    }
}
