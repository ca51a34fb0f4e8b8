//! Creating an object.

use std::sync::Arc;

use rand::RngExt;
use serde_json::{Value, json};

use super::{
    Attempt, ServedTarget, View, Write, WriteError, context::SUFFIX_LENGTH, refuse, tracking::Draft,
};
use crate::{
    Answer, ApiError, Object, ServedResource, Subresource,
    json::{Json, timestamp},
    validation,
};

const LONGEST_PREFIX: usize = 63 - SUFFIX_LENGTH;
const NAME_ATTEMPTS: usize = 8;

impl Write<'_> {
    pub(super) async fn create(
        &mut self,
        target: &ServedTarget<'_>,
        mut object: Value,
    ) -> Attempt<Answer> {
        self.decode_body(&View::of(target), &mut object)?;
        target.claim(&mut object)?;
        wipe_server_fields(&mut object["metadata"]);
        let draft = self.track_fields(target, None, object)?;
        self.admit_and_commit(target, None, draft).await.map(Answer::Created)
    }

    /// Stores an object of another cluster, filling in only what every stored object has.
    pub fn restore(
        &mut self,
        target: &ServedTarget<'_>,
        mut object: Value,
    ) -> Result<Arc<Object>, ApiError> {
        self.decode_body(&View::of(target), &mut object)?;
        target.claim(&mut object)?;
        let mut fresh = json!({"name": object["metadata"]["name"]});
        self.fill_metadata(target, &mut fresh);
        for key in ["uid", "creationTimestamp", "generation"] {
            object["metadata"].set_default(key, fresh[key].take());
        }
        let (old, new) =
            (self.stored(target), self.next_version(&target.resource.stored_as, object.into()));
        self.commit(old.as_deref(), new).map_err(|error| error.refusal(target))
    }

    pub(super) fn prepare_create(
        &mut self,
        target: &ServedTarget<'_>,
        mut draft: Draft,
    ) -> Result<Draft, ApiError> {
        let (resource, object) = (&*target.resource, &mut draft.object);
        let strategy = &resource.strategy;
        self.fill_metadata(target, &mut object["metadata"]);
        if resource.has(Subresource::Status) && !strategy.rules().keeps_status_on_create {
            object.set("status", empty_status(resource));
        }
        strategy.prepare_create(object, &mut self.cx)?;
        let name = object["metadata"]["name"].text();
        refuse(resource, name, validation::before_create(resource, object))?;
        self.cx.warn_of_all(strategy.warnings(object, None));
        Ok(draft)
    }

    /// The objections that come from a real server's storage, and so after all others.
    pub(super) fn check_creatable(&self, target: &ServedTarget<'_>, object: &Value) -> Attempt<()> {
        let (resource, metadata) = (&target.resource, &object["metadata"]);
        if !metadata["resourceVersion"].text().is_empty() && !self.dry_run {
            let message = "resourceVersion should not be set on objects to be created";
            return Err(ApiError::unclassified(message).into());
        }
        let name = metadata["name"].text();
        let Some(existing) = self.cx.get(&resource.stored_as, target.namespace, name) else {
            return Ok(());
        };
        // An update or an apply found no object, and now has one to change.
        if !target.name.is_empty() {
            return Err(WriteError::Outdated);
        }
        let note = if existing.meta.is_terminating() { "object is being deleted: " } else { "" };
        let message = format!("{note}{} {name:?} already exists", resource.id);
        Err(ApiError::new(409, "AlreadyExists", message).about(&resource.id, name).into())
    }

    fn fill_metadata(&mut self, target: &ServedTarget<'_>, metadata: &mut Value) {
        wipe_server_fields(metadata);
        metadata.set(
            "uid",
            uuid::Builder::from_random_bytes(self.cx.rng().random()).into_uuid().to_string(),
        );
        metadata.set("creationTimestamp", timestamp(self.cx.now));
        if target.resource.strategy.rules().has_generation {
            metadata.set("generation", 1);
        }
        let prefix = metadata["generateName"].text();
        if metadata["name"].text().is_empty() && !prefix.is_empty() {
            let name =
                self.generate_name(target, &prefix[..prefix.floor_char_boundary(LONGEST_PREFIX)]);
            metadata.set("name", name);
        }
    }

    fn generate_name(&mut self, target: &ServedTarget<'_>, prefix: &str) -> String {
        let mut name = String::new();
        for _ in 0..NAME_ATTEMPTS {
            name = self.cx.with_random_suffix(prefix);
            if self.cx.get(&target.resource.stored_as, target.namespace, &name).is_none() {
                break;
            }
        }
        name
    }
}

fn wipe_server_fields(metadata: &mut Value) {
    for key in ["deletionTimestamp", "deletionGracePeriodSeconds", "selfLink"] {
        metadata.remove(key);
    }
}

/// The status of a new object: the zero values that Go always writes, and none for a custom resource.
fn empty_status(resource: &ServedResource) -> Value {
    if resource.is_custom { Value::Null } else { resource.schema().zero()["status"].clone() }
}
