//! Changing an object, whatever the verb that asked for it.

use std::sync::Arc;

use serde_json::Value;

use super::{Attempt, ServedTarget, View, Write, current::Current, refuse, tracking::Draft};
use crate::{
    Answer, ApiError, FieldError, Object, ResourceId, Subresource, json::Json, validation,
};

impl Write<'_> {
    /// A PUT.
    pub async fn replace(
        &mut self,
        target: &ServedTarget<'_>,
        mut object: Value,
    ) -> Attempt<Answer> {
        self.decode_body(&View::of(target), &mut object)?;
        target.claim(&mut object)?;
        let current = self.read(target).await?;
        let uid = object["metadata"]["uid"].text();
        let stored_uid = current.as_ref().map_or("", |current| &current.stored.meta.uid);
        let creates =
            target.resource.strategy.rules().creates_on_update && target.subresource.is_none();
        if !uid.is_empty() && uid != stored_uid && (current.is_some() || creates) {
            return Err(wrong_uid(target, uid, stored_uid, self.options.dry_run).into());
        }
        match current {
            Some(current) => self.update(target, current, object).await.map(Answer::Object),
            None if creates => {
                object["metadata"].remove("resourceVersion");
                let draft = self.track_fields(target, None, object)?;
                self.admit_and_commit(target, None, draft).await.map(Answer::Created)
            }
            None => Err(target.not_found().into()),
        }
    }

    /// Reads, changes and writes back. As for any client, it is a conflict if the object changes meanwhile.
    pub async fn edit(
        &mut self,
        target: &ServedTarget<'_>,
        gate: Option<&dyn crate::Gate>,
        edit: impl FnOnce(&mut Value),
    ) -> Result<Arc<Object>, ApiError> {
        let current = self.read(target).await?.ok_or_else(|| target.not_found())?;
        let mut object = current.shown(target)?;
        let unedited = gate.filter(|gate| !gate.is_open()).map(|gate| (gate, object.clone()));
        edit(&mut object);
        if let Some((gate, _)) = unedited.filter(|(_, unedited)| *unedited != object) {
            std::future::poll_fn(|_| gate.poll_pass()).await;
        }
        self.decode_body(&View::of(target), &mut object)?;
        target.claim(&mut object)?;
        self.update(target, current, object).await.map_err(|error| error.refusal(target))
    }

    /// Replaces the status. Only that needs decoding; the rest is as it was stored.
    pub async fn replace_status(
        &mut self,
        target: &ServedTarget<'_>,
        mut status: Value,
    ) -> Attempt<Answer> {
        if target.resource.id == ResourceId::PODS
            && !self.may_wait()
            && let Some(written) = self.replace_pod_status(target, &mut status)?
        {
            return Ok(Answer::Object(written));
        }
        let current = self.read(target).await?.ok_or_else(|| target.not_found())?;
        let view = View::of(target);
        let mut object = Value::from_iter([
            ("apiVersion", view.api_version.into()),
            ("kind", view.kind.into()),
            ("status", status),
        ]);
        self.decode_body(&view, &mut object)?;
        for key in ["metadata", "spec"] {
            object.copy_from(&current.value, key);
        }
        self.update(target, current, object).await.map(Answer::Object)
    }

    /// Writes a decoded object of the endpoint's kind.
    pub(super) async fn update(
        &mut self,
        target: &ServedTarget<'_>,
        mut current: Current,
        object: Value,
    ) -> Attempt<Arc<Object>> {
        let draft = self.track_fields(target, Some(&mut current), object)?;
        self.admit_and_commit(target, Some(&current), draft).await
    }

    pub(super) fn prepare_update(
        &mut self,
        target: &ServedTarget<'_>,
        current: &Current,
        Draft { mut object, entries }: Draft,
    ) -> Result<Draft, ApiError> {
        let (resource, old) = (&*target.resource, &current.value);
        let strategy = &resource.strategy;
        if target.subresource == Some(Subresource::Scale) {
            object = super::scale::scaled(resource, old, &object)?;
        }
        check_resource_version(target, &current.stored, &object)?;
        keep_server_fields(&mut object["metadata"], &old["metadata"]);
        let is_main = matches!(target.subresource, None | Some(Subresource::Scale));
        if target.subresource == Some(Subresource::Status) {
            object.copy_from(old, "spec");
        } else if is_main && resource.has(Subresource::Status) {
            object.copy_from(old, "status");
        }
        let subresource = target.subresource.filter(|_| !is_main);
        strategy.prepare_update(&mut object, old, subresource, &mut self.cx)?;
        if strategy.rules().has_generation
            && subresource != Some(Subresource::Status)
            && strategy.changes_generation(&object, old)
        {
            object["metadata"].set("generation", current.stored.meta.generation.saturating_add(1));
        }

        let faults = validation::before_update(resource, subresource, &object, old);
        refuse(resource, target.name, faults)?;
        if is_main {
            self.cx.warn_of_all(strategy.warnings(&object, Some(old)));
        }
        Ok(Draft { object, entries })
    }
}

fn wrong_uid(target: &ServedTarget<'_>, asked: &str, stored: &str, is_dry_run: bool) -> ApiError {
    let resource = &target.resource;
    let group = if resource.is_custom { resource.id.group() } else { "" };
    // A dry run never reaches the storage, which adds the prefix.
    let prefix = if is_dry_run { "" } else { "registry" };
    let segments = [prefix, group, resource.stored_as.plural(), target.namespace, target.name];
    let key: String =
        segments.iter().filter(|part| !part.is_empty()).flat_map(|part| ["/", part]).collect();
    let cause = format!(
        "StorageError: invalid object, Code: 4, Key: {key}, ResourceVersion: 0, AdditionalErrorMsg: Precondition \
         failed: UID in precondition: {asked}, UID in object meta: {stored}"
    );
    ApiError::conflict(&resource.id, target.name, cause)
}

fn check_resource_version(
    target: &ServedTarget<'_>,
    stored: &Object,
    object: &Value,
) -> Result<(), ApiError> {
    let id = &target.resource.id;
    let given = object["metadata"]["resourceVersion"].text();
    match if given.is_empty() { Ok(0) } else { given.parse::<u64>() } {
        Err(_) => Err(ApiError::unclassified(format!(
            "strconv.ParseUint: parsing {given:?}: invalid syntax"
        ))),
        Ok(0) if target.resource.strategy.rules().needs_resource_version => {
            let cause = FieldError::invalid(
                "metadata.resourceVersion",
                0,
                "must be specified for an update",
            );
            Err(ApiError::invalid(id.group(), id.plural(), target.name, vec![cause]))
        }
        Ok(version) if version != 0 && version != stored.meta.resource_version => {
            Err(ApiError::modified(id, target.name))
        }
        Ok(_) => Ok(()),
    }
}

/// What a client sets in these fields is either overwritten here or refused by validation.
fn keep_server_fields(metadata: &mut Value, old: &Value) {
    for key in ["resourceVersion", "generation", "creationTimestamp", "selfLink"] {
        metadata.copy_from(old, key);
    }
    if !old["deletionTimestamp"].is_null() {
        metadata.copy_from(old, "deletionTimestamp");
    }
    for key in ["uid", "deletionGracePeriodSeconds"] {
        metadata.set_default(key, old[key].clone());
    }
}
