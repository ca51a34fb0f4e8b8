//! Tracks an ordinary write on the text of `managedFields`, which is half of most objects.
//!
//! It gives the bytes that [`track_update`](super::track_update) would, as a property test shows,
//! and leaves the rare cases to that.

mod reader;
mod set;

use std::borrow::Cow;

use serde_json::Value;

use self::{reader::Reader, set::Share};
use super::{
    Manager,
    compare::Difference,
    entries::{Identity, MOST_UPDATERS, Operation},
};
use crate::schema::Schema;

#[derive(Default)]
struct Entry<'a> {
    api_version: Cow<'a, str>,
    /// The JSON of its set; empty for a new entry.
    fields: Cow<'a, [u8]>,
    manager: Cow<'a, str>,
    operation: Cow<'a, str>,
    subresource: Cow<'a, str>,
    time: Cow<'a, str>,
}

/// The JSON of the managed fields after a write that gives none. `before` is the old object, and
/// the JSON of its own, which must fit the schema.
pub(crate) fn track_in_text(
    before: Option<(&Value, &str)>,
    new: &Value,
    schema: &Schema,
    manager: &Manager,
) -> Option<Vec<u8>> {
    let old = before.map_or(schema.zero(), |(old, _)| old);
    let stored = before.map_or(Some(Vec::new()), |(_, stored)| read_entries(stored))?;
    // A write to `/scale` can leave two entries of one identity, of which the next write keeps one.
    for (index, (entry, _)) in stored.iter().enumerate() {
        if stored[..index].iter().any(|(earlier, _)| earlier.identity() == entry.identity()) {
            return None;
        }
    }
    let difference = Difference::between(old, new, schema.root(), manager.resets);
    let (identity, mut entries) = (manager.identity(Operation::Update), Vec::new());
    let mut own = Share::Root.gets_any_of(&difference).then(|| (Entry::of(manager), None));
    for (entry, fields) in stored {
        match &mut own {
            Some((_, own_fields)) if entry.identity() == identity => *own_fields = Some(fields),
            _ => entries.push(entry.with(Some(fields), &difference, Share::Nothing)?),
        }
    }
    if let Some((entry, fields)) = own {
        entries.push(entry.with(fields, &difference, Share::Root)?);
    }
    entries.retain(|entry| *entry.fields != *b"{}");
    entries.sort_by(|one, other| one.rank().cmp(&other.rank()));
    (1..=MOST_UPDATERS).contains(&entries.len()).then(|| write_entries(&entries))
}

impl<'a> Entry<'a> {
    fn of(manager: &Manager<'a>) -> Self {
        Self {
            api_version: manager.api_version.into(),
            fields: Cow::default(),
            manager: manager.name.into(),
            operation: "Update".into(),
            subresource: manager.subresource.into(),
            time: format!("{:.0}", manager.now).into(),
        }
    }

    fn with(self, stored: Option<&str>, difference: &Difference<'_>, share: Share) -> Option<Self> {
        let mut fields = Vec::with_capacity(2048);
        let mut stored = stored.filter(|fields| *fields != "{}").map(Reader::new);
        set::rewrite(stored.as_mut(), difference, share, &mut fields)?;
        Some(Self { fields: fields.into(), ..self })
    }

    fn identity(&self) -> Identity<'_> {
        let updated_at_version = (self.operation == "Update").then_some(&*self.api_version);
        Identity { name: &self.manager, updated_at_version, subresource: &self.subresource }
    }

    fn rank(&self) -> (&str, &str, Identity<'_>) {
        (&self.operation, &self.time, self.identity())
    }
}

/// Each entry, with the JSON of its set.
fn read_entries(json: &str) -> Option<Vec<(Entry<'_>, &str)>> {
    let (mut reader, mut entries) = (Reader::new(json), Vec::new());
    while reader.passes(if entries.is_empty() { '[' } else { ',' }) && reader.passes('{') {
        let (mut entry, mut fields, mut format) = (Entry::default(), None, Cow::default());
        while let Some(key) = reader.key()? {
            let text = match &*key.value {
                "apiVersion" => &mut entry.api_version,
                "fieldsType" => &mut format,
                "fieldsV1" => {
                    fields = Some(reader.object()?);
                    continue;
                }
                "manager" => &mut entry.manager,
                "operation" => &mut entry.operation,
                "subresource" => &mut entry.subresource,
                "time" => &mut entry.time,
                _ => return None,
            };
            *text = reader.string()?.value;
        }
        entries.push((entry, fields.filter(|_| format == "FieldsV1")?));
    }
    (!entries.is_empty() && reader.passes(']')).then_some(entries)
}

fn write_entries(entries: &[Entry<'_>]) -> Vec<u8> {
    let mut out = Vec::with_capacity(entries.iter().map(|entry| entry.fields.len() + 200).sum());
    let write = |out: &mut Vec<u8>, opening: &str, text: &str| {
        out.extend_from_slice(opening.as_bytes());
        // Writing a string to memory cannot fail.
        let _ = serde_json::to_writer(out, text);
    };
    for entry in entries {
        out.push(if out.is_empty() { b'[' } else { b',' });
        write(&mut out, r#"{"apiVersion":"#, &entry.api_version);
        out.extend_from_slice(br#","fieldsType":"FieldsV1","fieldsV1":"#);
        out.extend_from_slice(&entry.fields);
        let rest = [
            (r#","manager":"#, &entry.manager),
            (r#","operation":"#, &entry.operation),
            (r#","subresource":"#, &entry.subresource),
            (r#","time":"#, &entry.time),
        ];
        for (opening, text) in rest.into_iter().filter(|(_, text)| !text.is_empty()) {
            write(&mut out, opening, text);
        }
        out.push(b'}');
    }
    out.push(b']');
    out
}
