//! The stages between a draft and the store, for a create and for every kind of update.

use std::sync::Arc;

use serde_json::Value;

use super::{
    Attempt, ServedTarget, View, Write, WriteError, commit::check_size, current::Current,
    tracking::Draft,
};
use crate::{
    AdmissionOperation, AdmissionRequest, ApiError, Object, Subresource,
    admission::{self, Phase},
};

/// A draft that its kind has prepared, and found no fault in.
pub(super) struct Valid(Draft);

impl Write<'_> {
    /// Takes a draft through every stage. `current` is what it replaces, and none for a create.
    pub(super) async fn admit_and_commit(
        &mut self,
        target: &ServedTarget<'_>,
        current: Option<&Current>,
        mut draft: Draft,
    ) -> Attempt<Arc<Object>> {
        let (resource, object) = (&*target.resource, &mut draft.object);
        match current {
            None => admission::admit_create(resource, object, &mut self.cx)?,
            Some(old) => admission::admit_update(
                resource,
                target.subresource,
                object,
                &old.value,
                &mut self.cx,
            )?,
        }
        draft.object = self.mutate(target, current, draft.object).await?;
        let valid = Valid(match current {
            None => self.prepare_create(target, draft)?,
            Some(current) => self.prepare_update(target, current, draft)?,
        });
        self.validate(target, current, &valid.0.object).await?;
        self.convert_and_commit(target, current, valid).await
    }

    async fn convert_and_commit(
        &mut self,
        target: &ServedTarget<'_>,
        current: Option<&Current>,
        Valid(mut draft): Valid,
    ) -> Attempt<Arc<Object>> {
        let resource = &*target.resource;
        let is_released = current.is_some_and(|old| old.is_released_by(resource, &draft.object));
        if let Some(old) = current.filter(|old| old.is_unchanged_by(&mut draft) && !is_released) {
            self.check_unchanged(Some(&old.stored), &old.stored)?;
            return Ok(old.stored.clone());
        }
        draft.object = self.conversion.to_stored(resource, draft.object).await?;
        self.cx.now = self.server().clock().now();
        if self.may_wait() && resource.strategy.has_lost_allocation(&draft.object, &self.cx) {
            return Err(WriteError::Outdated);
        }
        match current {
            // The write that removes the last finalizer is never stored, though its answer shows it.
            Some(old) if is_released => {
                self.remove(&old.stored)?;
                let (id, entries) = (resource.stored_as.clone(), draft.entries.as_deref());
                return Ok(Arc::new(Object::with_entries(id, &draft.object, entries)));
            }
            Some(_) => {}
            None => self.check_creatable(target, &draft.object)?,
        }
        let new = check_size(self.next_version(&resource.stored_as, draft))?;
        self.commit(current.map(|old| &*old.stored), new)
    }

    /// Lets the plugins change an object of the endpoint's type, which is then decoded anew.
    pub(super) async fn mutate(
        &mut self,
        target: &ServedTarget<'_>,
        current: Option<&Current>,
        object: Value,
    ) -> Result<Value, ApiError> {
        if self.plugins.is_empty() {
            return Ok(object);
        }
        let request = self.request_for(target, current, object.clone())?;
        let mut mutated = self.call_plugins(Phase::Mutate, request).await?;
        if mutated != object {
            View::of(target).decode_mutated(&mut mutated)?;
            target.claim(&mut mutated)?;
        }
        Ok(mutated)
    }

    /// Lets the plugins refuse an object as it would be stored, or a binding or an eviction.
    pub(super) async fn validate(
        &mut self,
        target: &ServedTarget<'_>,
        current: Option<&Current>,
        object: &Value,
    ) -> Result<(), ApiError> {
        if self.plugins.is_empty() {
            return Ok(());
        }
        let shown = match target.subresource {
            Some(Subresource::Scale) => super::scale::lend(&target.resource, object)?,
            _ => object.clone(),
        };
        let request = self.request_for(target, current, shown)?;
        self.call_plugins(Phase::Validate, request).await.map(drop)
    }

    fn request_for(
        &self,
        target: &ServedTarget<'_>,
        current: Option<&Current>,
        object: Value,
    ) -> Result<AdmissionRequest, ApiError> {
        let (operation, old_object) = match current {
            None => (AdmissionOperation::Create, Value::Null),
            Some(current) => (AdmissionOperation::Update, current.shown(target)?),
        };
        let name = object["metadata"]["name"].as_str().unwrap_or(target.name);
        let named = ServedTarget { name, ..target.clone() };
        let request = AdmissionRequest::new(self.cx.caller, &named, operation);
        Ok(AdmissionRequest { object, old_object, ..request })
    }

    /// Returns the object as the plugins left it.
    pub(super) async fn call_plugins(
        &mut self,
        phase: Phase,
        mut request: AdmissionRequest,
    ) -> Result<Value, ApiError> {
        request.dry_run = self.dry_run;
        let admitted = self.plugins.call(phase, &mut request).await;
        self.cx.now = self.server().clock().now();
        self.cx.warn_of_all(request.warnings);
        admitted.map(|()| request.object)
    }
}
