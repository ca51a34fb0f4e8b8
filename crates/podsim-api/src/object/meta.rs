//! The metadata that is kept parsed beside an object.

use std::collections::BTreeMap;

use podsim_kube::jiff::Timestamp;
use serde_json::Value;

use crate::json::Json;

/// An object's metadata, less its annotations and managed fields.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Meta {
    /// The name.
    pub name: String,
    /// The namespace; empty for a cluster-scoped object.
    pub namespace: String,
    /// The uid.
    pub uid: String,
    /// The store's revision at this write.
    pub resource_version: u64,
    /// The generation; 0 for a kind that has none.
    pub generation: i64,
    /// When it was created, in whole seconds.
    pub creation_timestamp: Timestamp,
    /// When it should be gone, if its deletion has been asked for.
    pub deletion_timestamp: Option<Timestamp>,
    /// The grace period of that deletion.
    pub deletion_grace_period_seconds: Option<i64>,
    /// The labels.
    pub labels: BTreeMap<String, String>,
    /// The finalizers.
    pub finalizers: Vec<String>,
    /// The owner references.
    pub owners: Vec<Owner>,
}

/// An owner reference.
#[derive(Clone, Debug, PartialEq)]
pub struct Owner {
    /// The owner's `apiVersion`.
    pub api_version: String,
    /// The owner's kind.
    pub kind: String,
    /// The owner's name.
    pub name: String,
    /// The owner's uid.
    pub uid: String,
    /// Whether it is the managing controller.
    pub controller: bool,
    /// Whether a foreground deletion of the owner waits for this object.
    pub block_owner_deletion: bool,
}

impl Meta {
    pub(super) fn of(metadata: &Value) -> Self {
        let text = |value: &Value| value.text().to_owned();
        let owner = |owner: &Value| Owner {
            api_version: text(&owner["apiVersion"]),
            kind: text(&owner["kind"]),
            name: text(&owner["name"]),
            uid: text(&owner["uid"]),
            controller: owner["controller"] == true,
            block_owner_deletion: owner["blockOwnerDeletion"] == true,
        };
        let mut meta = Self::default();
        for (key, value) in metadata.entries() {
            match key.as_str() {
                "name" => meta.name = text(value),
                "namespace" => meta.namespace = text(value),
                "uid" => meta.uid = text(value),
                "resourceVersion" => {
                    meta.resource_version = value.text().parse().unwrap_or_default()
                }
                "generation" => meta.generation = value.int(),
                "creationTimestamp" => {
                    meta.creation_timestamp = value.text().parse().unwrap_or_default()
                }
                "deletionTimestamp" => meta.deletion_timestamp = value.text().parse().ok(),
                "deletionGracePeriodSeconds" => meta.deletion_grace_period_seconds = value.as_i64(),
                "labels" => meta
                    .labels
                    .extend(value.entries().map(|(key, value)| (key.clone(), text(value)))),
                "finalizers" => meta.finalizers = value.items().iter().map(text).collect(),
                "ownerReferences" => meta.owners = value.items().iter().map(owner).collect(),
                _ => {}
            }
        }
        meta
    }

    /// The owner that manages it.
    pub fn controller(&self) -> Option<&Owner> {
        self.owners.iter().find(|owner| owner.controller)
    }

    /// Whether its deletion has been asked for.
    pub fn is_terminating(&self) -> bool {
        self.deletion_timestamp.is_some()
    }
}
