//! Carries the ownership of an object's replicas to its `Scale` and back.

use serde_json::Value;

use super::{
    entries::{Entries, Entry},
    set,
};
use crate::json::Json;

/// Makes the owners of `path` in `parent` the owners of the replicas in `scale`.
pub(crate) fn lend_replicas(parent: &Value, scale: &mut Value, path: &str) {
    let replicas = set::of_path(path);
    let mut entries = Entries::of(parent);
    entries.0.retain(|entry| !set::intersection(&entry.fields, &replicas).is_empty());
    for entry in &mut entries.0 {
        entry.header.copy_from(scale, "apiVersion");
        entry.fields = set::of_path("spec.replicas");
    }
    entries.write_to(scale);
}

/// Makes the owners of the replicas in `scale` the owners of `path` in `parent`.
///
/// As on the real server, an updater is not recognised under the version of `Scale`: it gets a
/// second entry for the replicas alone, with no time.
pub(crate) fn return_replicas(parent: &mut Value, scale: &Value, path: &str) {
    let replicas = set::of_path(path);
    let before = Entries::of(parent);
    let mut owners = Entries::of(scale);
    owners.0.retain(|owner| {
        !set::intersection(&owner.fields, &set::of_path("spec.replicas")).is_empty()
    });
    let mut entries = before.clone();
    entries.0.retain_mut(|entry| {
        let was_owner = !set::intersection(&entry.fields, &replicas).is_empty();
        if was_owner && owners.take(entry.identity()).is_none() {
            set::subtract(&mut entry.fields, &replicas);
        }
        !entry.fields.is_empty()
    });
    for owner in &owners.0 {
        let mut entry = Entry::new(owner.identity(), parent["apiVersion"].text(), replicas.clone());
        if let Some(earlier) = before.find(owner.identity()) {
            entry.header.copy_from(&earlier.header, "time");
            entries.take(owner.identity());
        }
        entries.0.push(entry);
    }
    entries.write_to(parent);
}
