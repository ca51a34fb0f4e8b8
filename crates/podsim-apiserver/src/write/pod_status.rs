//! A kubelet's report, the most common write of all.
//!
//! It passes the same tracking, preparation and validation as any update, but they see only the
//! status. The rest of the pod cannot change, and is copied as bytes. A write that an admission
//! plugin matches never comes here.

use std::sync::Arc;

use serde_json::Value;

use super::{Attempt, ServedTarget, View, Write, refuse};
use crate::{Object, Part, fields, json::Json, kinds, validation::check};

impl Write<'_> {
    /// Gives `None`, and leaves `status`, for the rare write that needs a whole update.
    pub(super) fn replace_pod_status(
        &mut self,
        target: &ServedTarget<'_>,
        status: &mut Value,
    ) -> Attempt<Option<Arc<Object>>> {
        let stored = &self.stored(target).ok_or_else(|| target.not_found())?;
        let (resource, view) = (&target.resource, View::of(target));
        let is_decoded = resource.schema().decode_status(status).is_ok();
        if !is_decoded || stored.meta.deletion_grace_period_seconds == Some(0) {
            return Ok(None);
        }
        kinds::default_pod_addresses(status);
        let mut old = Value::from_iter([("status", stored.status::<Value>().unwrap_or_default())]);
        let mut new = Value::from_iter([("status", status.take())]);
        let (before, manager) =
            ((&old, stored.text(Part::ManagedFields)), self.manager(target, &view));
        let Some(entries) = fields::track_in_text(Some(before), &new, resource.schema(), &manager)
        else {
            *status = new["status"].take();
            return Ok(None);
        };
        // Only the rule that an ended container stays so reads the spec.
        if stored.text(Part::Status).contains(r#""terminated":"#) {
            old.set("spec", stored.spec::<Value>().unwrap_or_default());
        }
        resource.strategy.prepare_update(&mut new, &old, target.subresource, &mut self.cx)?;
        let faults =
            check(&new, |root| resource.strategy.validate_update(root, &old, target.subresource));
        refuse(resource, target.name, faults)?;
        if new["status"] == old["status"] && fields::is_no_news(&entries, stored) {
            return Ok(Some(stored.clone()));
        }
        let mut status = Vec::with_capacity(2048);
        // Writing a JSON value to memory cannot fail.
        let _ = serde_json::to_writer(&mut status, &new["status"]);
        self.commit_parts(stored, &[(Part::ManagedFields, &entries), (Part::Status, &status)])
            .map(Some)
    }
}
