//! An object at rest: shared bytes, with the metadata parsed beside them.

use std::{collections::BTreeMap, fmt, ops::Range, sync::Arc};

use bytes::Bytes;
use podsim_kube::jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{ResourceId, json::Json};

/// One version of a stored object.
pub struct Object {
    /// The collection that holds it.
    pub resource: ResourceId,
    /// What most readers need of its metadata.
    pub meta: Meta,
    /// The whole object, as the API serves it.
    pub json: Bytes,
    /// Where the fields after `apiVersion` and `kind` start; the items of a list go without those two.
    fields_start: usize,
    /// The bytes of `managedFields`, with the comma before them.
    managed_fields: Range<usize>,
}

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
    fn of(metadata: &Value) -> Self {
        let text = |value: &Value| value.text().to_owned();
        let owner = |owner: &Value| Owner {
            api_version: text(&owner["apiVersion"]),
            kind: text(&owner["kind"]),
            name: text(&owner["name"]),
            uid: text(&owner["uid"]),
            controller: owner["controller"] == true,
            block_owner_deletion: owner["blockOwnerDeletion"] == true,
        };
        Self {
            name: text(&metadata["name"]),
            namespace: text(&metadata["namespace"]),
            uid: text(&metadata["uid"]),
            resource_version: metadata["resourceVersion"].text().parse().unwrap_or_default(),
            generation: metadata["generation"].int(),
            creation_timestamp: metadata["creationTimestamp"].text().parse().unwrap_or_default(),
            deletion_timestamp: metadata["deletionTimestamp"]
                .as_str()
                .and_then(|time| time.parse().ok()),
            deletion_grace_period_seconds: metadata["deletionGracePeriodSeconds"].as_i64(),
            labels: metadata["labels"]
                .entries()
                .map(|(key, value)| (key.clone(), text(value)))
                .collect(),
            finalizers: metadata["finalizers"].items().iter().map(text).collect(),
            owners: metadata["ownerReferences"].items().iter().map(owner).collect(),
        }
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

impl Object {
    /// Puts an object to rest as it stands. This stores nothing.
    pub fn new(resource: ResourceId, object: &Value) -> Self {
        let mut json =
            format!(r#"{{"kind":{},"apiVersion":{}"#, object["kind"], object["apiVersion"])
                .into_bytes();
        json.reserve(4096);
        let fields_start = json.len() + 1;
        let mut managed_fields = 0..0;
        for (key, value) in
            object.entries().filter(|(key, _)| *key != "kind" && *key != "apiVersion")
        {
            json.push(b',');
            if key == "metadata" && value.is_object() {
                managed_fields = write_metadata(&mut json, value);
            } else {
                write_field(&mut json, key, value);
            }
        }
        json.push(b'}');
        let fields_start = fields_start.min(json.len() - 1);
        Self {
            resource,
            meta: Meta::of(&object["metadata"]),
            json: Bytes::copy_from_slice(&json),
            fields_start,
            managed_fields,
        }
    }

    /// Parses the whole object.
    pub fn value(&self) -> Value {
        // Checking the text once is cheaper than checking each string in it.
        str::from_utf8(&self.json)
            .ok()
            .and_then(|text| serde_json::from_str(text).ok())
            .unwrap_or_default()
    }

    /// Parses it as `T`, which may name only the fields that the caller needs.
    ///
    /// `managedFields` is left out: it is half of the work, and no component reads it.
    pub fn decode<T: DeserializeOwned>(&self) -> serde_json::Result<T> {
        let Range { start, end } = self.managed_fields;
        let lean = [&self.json[..start], &self.json[end..]].concat();
        serde_json::from_str(str::from_utf8(&lean).unwrap_or_default())
    }

    /// Its `kind`.
    pub fn kind(&self) -> &str {
        self.type_word(3)
    }

    /// Its `apiVersion`.
    pub fn api_version(&self) -> &str {
        self.type_word(7)
    }

    fn type_word(&self, index: usize) -> &str {
        let word = self.json[..self.fields_start].split(|byte| *byte == b'"').nth(index);
        word.and_then(|word| str::from_utf8(word).ok()).unwrap_or_default()
    }

    pub(crate) fn write_without_type(&self, out: &mut Vec<u8>) {
        out.push(b'{');
        out.extend_from_slice(&self.json[self.fields_start..]);
    }

    /// The same object, as a watch shows it when a later write removes it.
    pub(crate) fn at_revision(&self, revision: u64) -> Arc<Self> {
        let mut object = self.value();
        object["metadata"].set("resourceVersion", revision.to_string());
        Arc::new(Self::new(self.resource.clone(), &object))
    }
}

fn write_field(json: &mut Vec<u8>, key: &str, value: &Value) {
    // Writing JSON values to memory cannot fail.
    let _ = serde_json::to_writer(&mut *json, key);
    json.push(b':');
    let _ = serde_json::to_writer(json, value);
}

/// Writes `managedFields` last, and returns the bytes that can be cut to leave it out.
fn write_metadata(json: &mut Vec<u8>, metadata: &Value) -> Range<usize> {
    const MANAGED: &str = "managedFields";
    json.extend_from_slice(br#""metadata":{"#);
    let first = json.len();
    let write = |json: &mut Vec<u8>, key: &str, value: &Value| {
        json.extend((json.len() > first).then_some(b','));
        write_field(json, key, value);
    };
    metadata
        .entries()
        .filter(|(key, _)| *key != MANAGED)
        .for_each(|(key, value)| write(json, key, value));
    let start = json.len();
    metadata.get(MANAGED).into_iter().for_each(|entries| write(json, MANAGED, entries));
    json.push(b'}');
    start..json.len() - 1
}

impl fmt::Debug for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&String::from_utf8_lossy(&self.json))
    }
}
