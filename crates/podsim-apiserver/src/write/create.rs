//! Creating an object.

use std::sync::Arc;

use rand::{RngExt, seq::IndexedRandom};
use serde_json::{Value, json};

use super::{Operation, Target, Tracked, View, refuse};
use crate::{
    ApiError, Object, Resource, Subresource, admission,
    json::{Json, timestamp},
    validation,
};

/// No vowels, so that no word can appear.
const SUFFIX_ALPHABET: &[u8] = b"bcdfghjklmnpqrstvwxz2456789";
const SUFFIX_LENGTH: usize = 5;
const LONGEST_PREFIX: usize = 63 - SUFFIX_LENGTH;
const NAME_ATTEMPTS: usize = 8;

impl Operation<'_> {
    pub fn create(
        &mut self,
        target: &Target<'_>,
        mut object: Value,
    ) -> Result<Arc<Object>, ApiError> {
        self.decode_body(&View::of(target), &mut object)?;
        target.claim(&mut object)?;
        wipe_server_fields(&mut object["metadata"]);
        self.create_tracked(target, self.track_fields(target, None, object)?)
    }

    /// Stores an object of another cluster, filling in only what every stored object has.
    pub fn restore(
        &mut self,
        target: &Target<'_>,
        mut object: Value,
    ) -> Result<Arc<Object>, ApiError> {
        self.decode_body(&View::of(target), &mut object)?;
        target.claim(&mut object)?;
        let mut fresh = json!({"name": object["metadata"]["name"]});
        self.fill_metadata(target, &mut fresh);
        for key in ["uid", "creationTimestamp", "generation"] {
            if object["metadata"][key].is_null() {
                object["metadata"].set(key, fresh[key].take());
            }
        }
        Ok(self.store(&target.resource.stored_as, object))
    }

    pub(super) fn create_tracked(
        &mut self,
        target: &Target<'_>,
        Tracked { mut object, entries }: Tracked,
    ) -> Result<Arc<Object>, ApiError> {
        let resource = &*target.resource;
        let strategy = &resource.strategy;
        admission::admit_create(resource, &mut object, self)?;
        self.fill_metadata(target, &mut object["metadata"]);
        if resource.has(Subresource::Status) && !strategy.rules().keeps_status_on_create {
            object.set("status", empty_status(resource));
        }
        strategy.prepare_create(&mut object, self)?;

        let name = object["metadata"]["name"].text();
        refuse(resource, name, validation::before_create(resource, &object))?;
        strategy.warnings(&object, None).into_iter().for_each(|warning| self.warn(warning));
        if !object["metadata"]["resourceVersion"].text().is_empty() && !self.dry_run {
            return Err(ApiError::new(
                500,
                "",
                "resourceVersion should not be set on objects to be created",
            ));
        }
        if let Some(existing) = self.get(&resource.stored_as, target.namespace, name) {
            let note =
                if existing.meta.is_terminating() { "object is being deleted: " } else { "" };
            let message = format!("{note}{} {name:?} already exists", resource.id);
            return Err(ApiError::new(409, "AlreadyExists", message).about(&resource.id, name));
        }
        strategy.convert_to_stored(&mut object);
        self.store_if_it_fits(&resource.stored_as, Tracked { object, entries })
    }

    fn fill_metadata(&mut self, target: &Target<'_>, metadata: &mut Value) {
        wipe_server_fields(metadata);
        metadata.set(
            "uid",
            uuid::Builder::from_random_bytes(self.rng().random()).into_uuid().to_string(),
        );
        metadata.set("creationTimestamp", timestamp(self.now));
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

    pub fn with_random_suffix(&mut self, prefix: &str) -> String {
        let suffix = (0..SUFFIX_LENGTH).filter_map(|_| SUFFIX_ALPHABET.choose(self.rng()));
        prefix.chars().chain(suffix.map(|c| char::from(*c))).collect()
    }

    fn generate_name(&mut self, target: &Target<'_>, prefix: &str) -> String {
        let mut name = String::new();
        for _ in 0..NAME_ATTEMPTS {
            name = self.with_random_suffix(prefix);
            if self.get(&target.resource.stored_as, target.namespace, &name).is_none() {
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
fn empty_status(resource: &Resource) -> Value {
    if resource.is_custom { Value::Null } else { resource.schema().zero()["status"].clone() }
}
