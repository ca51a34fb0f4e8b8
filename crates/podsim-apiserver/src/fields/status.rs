//! Tracks a write that changes only the status, without parsing what others own outside it.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::{Value, value::RawValue};

use super::{
    Manager,
    compare::Difference,
    entries::{Entries, Entry, MOST_UPDATERS},
    set::Tree,
};
use crate::schema::Schema;

const FIELDS: &str = "fieldsV1";
/// Stands in a set for fields that were not parsed. No path element looks like it.
const UNPARSED: &str = "unparsed";

#[derive(Serialize)]
#[serde(untagged)]
enum Member<'a> {
    Header(&'a Value),
    Parsed(&'a Tree),
    Unparsed(&'a RawValue),
}

/// The JSON of the managed fields after the write, from that of the `stored` ones.
///
/// Gives `None` if entries would have to be added from nothing, folded or all removed.
pub(crate) fn track_status(
    stored: &str,
    old: &Value,
    new: &Value,
    schema: &Schema,
    manager: &Manager,
) -> Option<Vec<u8>> {
    let stored: Vec<BTreeMap<&str, &RawValue>> = serde_json::from_str(stored).ok()?;
    if stored.is_empty() || stored.len() >= MOST_UPDATERS {
        return None;
    }
    let entries = stored.iter().enumerate().map(|(index, members)| read(index, members));
    let mut entries = Entries(entries.collect::<Option<_>>()?);
    entries.record_update(Difference::between(old, new, schema.root(), manager.resets), manager);
    entries.sort();
    let members = |entry| members(entry, &stored);
    let entries: Vec<_> = entries.0.iter().map(members).collect::<Option<_>>()?;
    let mut json = Vec::with_capacity(2048);
    serde_json::to_writer(&mut json, &entries).ok()?;
    (!entries.is_empty()).then_some(json)
}

fn read(index: usize, members: &BTreeMap<&str, &RawValue>) -> Option<Entry> {
    let header = members.iter().filter(|(key, _)| **key != FIELDS);
    let header =
        header.map(|(key, raw)| Some((*key, serde_json::from_str::<Value>(raw.get()).ok()?)));
    let (header, fields) = (header.collect::<Option<Value>>()?, members.get(FIELDS)?.get());
    let is_concerned =
        members.contains_key("subresource") || fields == "{}" || fields.contains(r#""f:status""#);
    let fields = match is_concerned {
        true => serde_json::from_str(fields).ok()?,
        false => Tree::from_iter([(UNPARSED.to_owned(), index.into())]),
    };
    Some(Entry { header, fields })
}

fn members<'a>(
    entry: &'a Entry,
    stored: &[BTreeMap<&str, &'a RawValue>],
) -> Option<BTreeMap<&'a str, Member<'a>>> {
    let fields = match entry.fields.get(UNPARSED).and_then(Value::as_u64) {
        Some(index) => Member::Unparsed(stored.get(usize::try_from(index).ok()?)?.get(FIELDS)?),
        None => Member::Parsed(&entry.fields),
    };
    let header = entry.header.as_object()?.iter();
    let header = header.map(|(key, value)| (key.as_str(), Member::Header(value)));
    Some(header.chain([(FIELDS, fields)]).collect())
}
