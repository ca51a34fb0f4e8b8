//! The last stage of a write: the store takes it only if the object is still as the write read it.

use std::sync::Arc;

use super::{Attempt, Write, WriteError, tracking::Draft};
use crate::{ApiError, Object, Part, ResourceId, crd, json::Json};

/// etcd's default limit.
const LARGEST_OBJECT_BYTES: usize = 1536 << 10;

impl Write<'_> {
    /// Puts an object to rest with the next resourceVersion.
    pub(super) fn next_version(&self, resource: &ResourceId, draft: Draft) -> Arc<Object> {
        let Draft { mut object, entries } = draft;
        if !self.dry_run {
            object["metadata"].set("resourceVersion", (self.server().revision() + 1).to_string());
        }
        Arc::new(Object::with_entries(resource.clone(), &object, entries.as_deref()))
    }

    /// Commits the next version of `old`, which has other JSON for some parts.
    pub(super) fn commit_parts(
        &mut self,
        old: &Object,
        parts: &[(Part, &[u8])],
    ) -> Attempt<Arc<Object>> {
        let next = self.server().revision() + 1;
        let revision = if self.dry_run { old.meta.resource_version } else { next };
        self.commit(Some(old), check_size(Arc::new(old.revised(revision, parts)))?)
    }

    /// Stores `new` in place of `old`, or where there is no object.
    pub(super) fn commit(
        &mut self,
        old: Option<&Object>,
        new: Arc<Object>,
    ) -> Attempt<Arc<Object>> {
        self.check_unchanged(old, &new)?;
        if !self.dry_run {
            self.state().store.put(new.clone(), self.cx.now, self.cx.caller);
            crd::follow_write(self, &new);
        }
        Ok(new)
    }

    /// Removes an object, and returns it with the revision of its removal.
    pub(super) fn remove(&mut self, old: &Arc<Object>) -> Attempt<Arc<Object>> {
        if self.dry_run {
            return Ok(old.clone());
        }
        self.check_unchanged(Some(old), old)?;
        let removed = self.state().store.remove(old, self.cx.now, self.cx.caller);
        crd::follow_removal(self, &removed);
        Ok(removed)
    }

    /// Fails unless `old` is what is stored under the name of `object`.
    pub(super) fn check_unchanged(&self, old: Option<&Object>, object: &Object) -> Attempt<()> {
        let version = |object: &Object| object.meta.resource_version;
        let stored = self.cx.get(&object.resource, &object.meta.namespace, &object.meta.name);
        if stored.as_deref().map(version) == old.map(version) {
            Ok(())
        } else {
            Err(WriteError::Outdated)
        }
    }
}

pub(super) fn check_size(object: Arc<Object>) -> Result<Arc<Object>, ApiError> {
    if object.json.len() > LARGEST_OBJECT_BYTES {
        return Err(ApiError::unclassified("etcdserver: request is too large"));
    }
    Ok(object)
}
