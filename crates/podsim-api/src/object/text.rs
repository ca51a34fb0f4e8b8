//! An object's JSON, with the places of its large parts.
//!
//! Most writes change one part. Knowing where each lies lets them copy the others unparsed.

use std::ops::Range;

use bytes::Bytes;
use serde_json::Value;

use crate::json::Json;

/// A field whose value can be read or replaced alone. They are written in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "each is named as in Kubernetes")]
pub enum Part {
    ResourceVersion,
    ManagedFields,
    Spec,
    Status,
}

#[derive(Clone, Default)]
pub(super) struct Layout {
    /// Where the fields after `apiVersion` and `kind` start.
    pub fields_start: usize,
    /// The value of each part; empty for one that the object lacks.
    parts: [Range<usize>; 4],
}

impl Layout {
    pub fn of(&self, part: Part) -> Range<usize> {
        self.parts[part as usize].clone()
    }

    /// `json` with other values for some of the parts that it has.
    pub fn splice(&self, json: &[u8], values: &[(Part, &[u8])]) -> (Vec<u8>, Self) {
        let present = || values.iter().filter(|(part, _)| !self.of(*part).is_empty());
        let length = present()
            .fold(json.len(), |length, (part, value)| length + value.len() - self.of(*part).len());
        let (mut out, mut layout, mut copied) = (Vec::with_capacity(length), self.clone(), 0);
        for (index, old) in self.parts.iter().enumerate().filter(|(_, old)| !old.is_empty()) {
            out.extend_from_slice(&json[copied..old.start]);
            let new = values.iter().find(|(part, _)| *part as usize == index);
            let start = out.len();
            out.extend_from_slice(new.map_or(&json[old.clone()], |(_, value)| value));
            (layout.parts[index], copied) = (start..out.len(), old.end);
        }
        out.extend_from_slice(&json[copied..]);
        (out, layout)
    }
}

/// Writes the type first, and `managedFields` last in the metadata, as the real server does.
pub(super) fn write(object: &Value, entries: Option<&[u8]>) -> (Bytes, Layout) {
    let mut text = Text { json: Vec::with_capacity(4096), layout: Layout::default() };
    text.json.push(b'{');
    text.field("kind", &object["kind"], None);
    text.field("apiVersion", &object["apiVersion"], None);
    let fields_start = text.json.len() + 1;
    for (key, value) in object.entries() {
        match key.as_str() {
            "kind" | "apiVersion" => {}
            "metadata" if value.is_object() => text.metadata(value, entries),
            "spec" => text.field(key, value, Some(Part::Spec)),
            "status" => text.field(key, value, Some(Part::Status)),
            _ => text.field(key, value, None),
        }
    }
    text.layout.fields_start = fields_start.min(text.json.len());
    text.json.push(b'}');
    (Bytes::copy_from_slice(&text.json), text.layout)
}

struct Text {
    json: Vec<u8>,
    layout: Layout,
}

impl Text {
    fn field(&mut self, key: &str, value: &Value, part: Option<Part>) {
        // Writing JSON values to memory cannot fail.
        self.member(key, part, |json| drop(serde_json::to_writer(json, value)));
    }

    fn member(&mut self, key: &str, part: Option<Part>, write_value: impl FnOnce(&mut Vec<u8>)) {
        if self.json.last() != Some(&b'{') {
            self.json.push(b',');
        }
        let _ = serde_json::to_writer(&mut self.json, key);
        self.json.push(b':');
        let start = self.json.len();
        write_value(&mut self.json);
        if let Some(part) = part {
            self.layout.parts[part as usize] = start..self.json.len();
        }
    }

    fn metadata(&mut self, metadata: &Value, entries: Option<&[u8]>) {
        const MANAGED: &str = "managedFields";
        self.json.extend_from_slice(br#","metadata":{"#);
        for (key, value) in metadata.entries().filter(|(key, _)| *key != MANAGED) {
            self.field(key, value, (key == "resourceVersion").then_some(Part::ResourceVersion));
        }
        if let Some(entries) = entries {
            self.member(MANAGED, Some(Part::ManagedFields), |json| json.extend_from_slice(entries));
        } else if let Some(entries) = metadata.get(MANAGED) {
            self.field(MANAGED, entries, Some(Part::ManagedFields));
        }
        self.json.push(b'}');
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn splicing_gives_the_text_of_the_changed_object() {
        let mut object = json!({
            "kind": "Pod", "apiVersion": "v1", "data": 1, "spec": {"a": [1]}, "status": {}, "type": 2,
            "metadata": {"name": "a", "resourceVersion": "9", "uid": "u"},
        });
        let (json, layout) = write(&object, None);
        let values: [(_, &[u8]); 3] =
            [(Part::Spec, b"{}"), (Part::ResourceVersion, b"\"10\""), (Part::ManagedFields, b"[]")];
        let (spliced, layout) = layout.splice(&json, &values);
        (object["spec"], object["metadata"]["resourceVersion"]) = (json!({}), json!("10"));
        let (expected, expected_layout) = write(&object, None);
        assert_eq!((Bytes::from(spliced), layout.parts), (expected, expected_layout.parts));
    }
}
