//! An object at rest: shared bytes, with the metadata parsed beside them.

mod meta;
mod text;

use std::fmt;

use bytes::Bytes;
use serde::de::DeserializeOwned;
use serde_json::Value;

pub use self::meta::{Meta, Owner};
use self::text::Layout;
pub use self::text::Part;
use crate::ResourceId;

/// One version of a stored object.
pub struct Object {
    /// The collection that holds it.
    pub resource: ResourceId,
    /// What most readers need of its metadata.
    pub meta: Meta,
    /// The whole object, as the API serves it.
    pub json: Bytes,
    layout: Layout,
}

impl Object {
    /// Puts an object to rest as it stands. This stores nothing.
    pub fn new(resource: ResourceId, object: &Value) -> Self {
        Self::with_entries(resource, object, None)
    }

    /// The same, with this JSON for the managed fields that it lacks.
    pub fn with_entries(resource: ResourceId, object: &Value, entries: Option<&[u8]>) -> Self {
        let (json, layout) = text::write(object, entries);
        Self { resource, meta: Meta::of(&object["metadata"]), json, layout }
    }

    /// Parses the whole object.
    pub fn value(&self) -> Value {
        parse(&self.json).unwrap_or_default()
    }

    /// Parses it as `T`, which may name only the fields that the caller needs.
    ///
    /// `managedFields` reads as null: it is half of the work, and no component needs it.
    pub fn decode<T: DeserializeOwned>(&self) -> serde_json::Result<T> {
        parse(&self.layout.splice(&self.json, &[(Part::ManagedFields, b"null")]).0)
    }

    /// Like [`Self::decode`], with the spec null too.
    pub fn decode_without_spec<T: DeserializeOwned>(&self) -> serde_json::Result<T> {
        let nulls: [(_, &[u8]); 2] = [(Part::ManagedFields, b"null"), (Part::Spec, b"null")];
        parse(&self.layout.splice(&self.json, &nulls).0)
    }

    /// Parses only the spec, which is null if there is none.
    pub fn spec<T: DeserializeOwned>(&self) -> serde_json::Result<T> {
        serde_json::from_str(self.text(Part::Spec))
    }

    /// Parses only the status, which is null if there is none.
    pub fn status<T: DeserializeOwned>(&self) -> serde_json::Result<T> {
        serde_json::from_str(self.text(Part::Status))
    }

    /// The JSON of the spec.
    pub fn spec_text(&self) -> &str {
        self.text(Part::Spec)
    }

    /// Parses only `metadata.managedFields`.
    pub fn managed_fields(&self) -> Value {
        serde_json::from_str(self.text(Part::ManagedFields)).unwrap_or_default()
    }

    /// Whether `other` has the very same spec.
    pub fn has_spec_of(&self, other: &Self) -> bool {
        self.json[self.layout.of(Part::Spec)] == other.json[other.layout.of(Part::Spec)]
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
        let word = self.json[..self.layout.fields_start].split(|byte| *byte == b'"').nth(index);
        word.and_then(|word| str::from_utf8(word).ok()).unwrap_or_default()
    }

    /// The JSON of one part; `null` if there is none.
    pub fn text(&self, part: Part) -> &str {
        let text = str::from_utf8(&self.json[self.layout.of(part)]).ok();
        text.filter(|text| !text.is_empty()).unwrap_or("null")
    }

    /// As an item of a list, which goes without `apiVersion` and `kind`.
    pub(crate) fn write_without_type(&self, out: &mut Vec<u8>) {
        out.push(b'{');
        out.extend_from_slice(&self.json[self.layout.fields_start..]);
    }

    /// A stored object at another revision, with other JSON for some of the parts that it has.
    pub fn revised(&self, revision: u64, values: &[(Part, &[u8])]) -> Self {
        let version = format!("\"{revision}\"");
        let values = [&[(Part::ResourceVersion, version.as_bytes())], values].concat();
        let (json, layout) = self.layout.splice(&self.json, &values);
        let meta = Meta { resource_version: revision, ..self.meta.clone() };
        Self { resource: self.resource.clone(), meta, json: json.into(), layout }
    }
}

/// Checking the text once is cheaper than checking each string in it.
fn parse<T: DeserializeOwned>(json: &[u8]) -> serde_json::Result<T> {
    serde_json::from_str(str::from_utf8(json).unwrap_or_default())
}

impl fmt::Debug for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&String::from_utf8_lossy(&self.json))
    }
}
