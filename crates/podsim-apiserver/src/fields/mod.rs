//! Field management: who owns which field, and server-side apply.
//!
//! An update takes over the fields that it changes. An apply owns exactly the fields that it names,
//! conflicts with other owners of those that it changes, and removes those that it named before
//! unless another manager owns them.

mod apply;
mod check;
mod compare;
mod conflict;
mod element;
mod entries;
mod last_applied;
mod merge;
mod prune;
mod scale;
mod set;
mod text;

use std::sync::LazyLock;

use podsim_kube::jiff::Timestamp;
use serde_json::{Value, json};

pub(crate) use self::{
    apply::apply,
    scale::{lend_replicas, return_replicas},
    text::track_in_text,
};
use self::{compare::Difference, entries::Entries, set::Tree};
use crate::{
    Object, Part,
    json::Json,
    schema::{Schema, Type},
};

/// Who writes, and through which endpoint.
#[derive(Clone, Copy)]
pub(crate) struct Manager<'a> {
    pub name: &'a str,
    pub api_version: &'a str,
    /// Empty for the object itself.
    pub subresource: &'a str,
    pub now: Timestamp,
    /// The paths, with dots, at which this endpoint discards what a client writes.
    pub resets: &'a [&'a str],
}

/// Sets the managed fields of `new`, which is decoded and defaulted, for any write but an apply.
pub(crate) fn track_update(
    old: Option<&Value>,
    new: &mut Value,
    schema: &Schema,
    manager: &Manager,
) {
    let given = new
        .get_mut("metadata")
        .map(|metadata| metadata.remove("managedFields"))
        .unwrap_or_default();
    let stored = old.map_or(&Value::Null, |old| &old["metadata"]["managedFields"]);
    let mut entries = starting_entries(given, stored, manager);
    let difference = match old {
        // An object with no managers stays untracked until it is first applied to.
        Some(_) if entries.0.is_empty() => return,
        Some(old) => Difference::between(old, new, schema.root(), manager.resets),
        None => Difference::between(schema.zero(), new, schema.root(), manager.resets),
    };
    entries.fit_to(schema);
    entries.record_update(&difference, manager);
    entries.write_to(new);
}

/// A client may rewrite or clear the entries, except through a subresource. Malformed ones are ignored.
fn starting_entries(given: Value, stored: &Value, manager: &Manager) -> Entries {
    if given == *stored {
        return Entries::stored(given);
    }
    let rewritten = match given {
        Value::Array(list) if manager.subresource.is_empty() => match list.as_slice() {
            [only] if only.entries().next().is_none() => Some(Entries::default()),
            _ => Entries::from_client(list),
        },
        _ => None,
    };
    rewritten.unwrap_or_else(|| Entries::stored(stored.clone()))
}

/// Like `apiVersion` and `kind`, these identify an object or are the server's to keep.
const UNOWNED_METADATA: [&str; 8] = [
    "name",
    "namespace",
    "creationTimestamp",
    "selfLink",
    "uid",
    "generation",
    "managedFields",
    "resourceVersion",
];

/// Takes out the fields that nobody owns.
fn drop_unowned(fields: &mut Tree) {
    static UNOWNED: LazyLock<Tree> = LazyLock::new(|| {
        let paths = UNOWNED_METADATA.map(|name| format!("metadata.{name}"));
        let mut unowned = Tree::new();
        for path in paths.iter().map(String::as_str).chain(["apiVersion", "kind", "metadata"]) {
            set::add(&mut unowned, set::of_path(path));
        }
        unowned
    });
    set::subtract(fields, &UNOWNED);
}

/// Gives these labels of a new object to whoever creates it, unless that is by an apply.
pub(crate) fn credit_labels(object: &mut Value, labels: &Value) {
    let labelled = json!({"metadata": {"labels": labels}});
    let written =
        Difference::between(&json!({"metadata": {}}), &labelled, Type::any(), &[]).written();
    let mut entries = Entries::of(object);
    if let [creator] = entries.0.as_mut_slice()
        && creator.identity().updated_at_version.is_some()
        && !labels.is_null()
    {
        set::add(&mut creator.fields, written);
        entries.write_to(object);
    }
}

/// Puts the managers' old times back if nothing else differs, so that the write is no write.
pub(crate) fn keep_times_if_unchanged(old: &Value, new: &mut Value) {
    let (before, after) = (&old["metadata"]["managedFields"], &new["metadata"]["managedFields"]);
    if before.items().iter().zip(after.items()).any(|(a, b)| a["time"] != b["time"])
        && differ_at_most_in_times(before, after)
        && is_same_but(old, new, "metadata")
        && is_same_but(&old["metadata"], &new["metadata"], "managedFields")
    {
        new["metadata"].copy_from(&old["metadata"], "managedFields");
    }
}

/// Whether this JSON of an object's managed fields is no reason to write it.
pub(crate) fn is_no_news(entries: &[u8], stored: &Object) -> bool {
    let parsed = || serde_json::from_slice(entries).unwrap_or_default();
    entries == stored.text(Part::ManagedFields).as_bytes()
        || differ_at_most_in_times(&stored.managed_fields(), &parsed())
}

/// A new time that reorders the managers is a difference, as on the real server.
fn differ_at_most_in_times(before: &Value, after: &Value) -> bool {
    let (before, after) = (before.items(), after.items());
    before.len() == after.len() && before.iter().zip(after).all(|(a, b)| is_same_but(a, b, "time"))
}

fn is_same_but(a: &Value, b: &Value, except: &str) -> bool {
    a.entries().all(|(key, value)| key == except || b.get(key) == Some(value))
        && b.entries().all(|(key, _)| key == except || a.get(key).is_some())
}

#[cfg(test)]
mod tests;
