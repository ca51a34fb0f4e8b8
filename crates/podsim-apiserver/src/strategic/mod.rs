//! Strategic merge patches: merge patches in which a built-in kind's lists merge by key.
//!
//! The rules follow the real server where it is surprising too: a directive under a key that the
//! object lacks drops that part of the patch, and new items go before old ones.

mod list;
mod three_way;

use serde_json::{Map, Value};

pub use self::three_way::{ThreeWayPatch, three_way_patch};
use crate::{
    ApiError,
    schema::{Field, Schema, Type, go},
};

const DIRECTIVE: &str = "$patch";
const RETAIN_KEYS: &str = "$retainKeys";
const SET_ORDER: &str = "$setElementOrder";
const DELETE_FROM: &str = "$deleteFromPrimitiveList";

/// What Go prints for a null where it expects a string.
const NIL: &str = "%!s(<nil>)";

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Error {
    #[error("invalid JSON document")]
    NotAnObject,
    /// A directive has the wrong form.
    #[error("invalid patch format of {0}")]
    Format(&'static str),
    #[error("lists of lists are not supported")]
    ListOfLists,
    #[error("unknown patch type: {} in map: {}", as_string(&.0[DIRECTIVE]), go::display(.0))]
    UnknownDirective(Value),
    #[error("map: {} does not contain declared merge key: {key}", go::display(.item))]
    NoMergeKey { item: Value, key: &'static str },
    #[error("expected a {wanted}, but received a {found}")]
    WrongType { wanted: &'static str, found: &'static str },
    #[error("list element types are not identical: {}", go::display(.0))]
    MixedList(Value),
    #[error("no elements in any of the given slices")]
    NothingToOrder,
    #[error("merging lists cannot yet be specified in the patch")]
    MergeDirective,
    #[error("cannot merge lists without merge key for type {0}")]
    Unkeyed(String),
    #[error(
        "The order in patch list:\n{}\n doesn't match {SET_ORDER} list:\n{}\n",
        go::display(.patch),
        go::display(.order)
    )]
    OrderMismatch { patch: Value, order: Value },
}

/// As Go prints it where it expects a string.
fn as_string(value: &Value) -> String {
    match value {
        Value::Null => NIL.to_owned(),
        Value::Bool(_) | Value::Number(_) => format!("%!s({}={value})", go::kind(value)),
        other => go::display(other),
    }
}

impl From<Error> for ApiError {
    fn from(error: Error) -> Self {
        match error {
            Error::NotAnObject | Error::Format(_) => Self::bad_request(error),
            Error::ListOfLists => Self::rejected(),
            _ => Self::unclassified(error),
        }
    }
}

/// Patches `target`, which is left half done on an error. The result still needs decoding.
pub(crate) fn apply(target: &mut Value, patch: Value, schema: &Schema) -> Result<(), Error> {
    match (target, patch) {
        (Value::Object(target), Value::Object(patch)) => merge_object(target, patch, schema.root()),
        (_, Value::Null) => Ok(()),
        _ => Err(Error::NotAnObject),
    }
}

fn merge_object(
    target: &mut Map<String, Value>,
    mut patch: Map<String, Value>,
    ty: &Type,
) -> Result<(), Error> {
    if let Some(directive) = patch.get(DIRECTIVE) {
        match directive.as_str() {
            Some("delete") => patch.clear(),
            Some("replace") => drop(patch.remove(DIRECTIVE)),
            _ => return Err(Error::UnknownDirective(patch.into())),
        }
        *target = patch;
        return Ok(());
    }
    if let Some(retained) = patch.remove(RETAIN_KEYS) {
        retain_keys(target, &patch, &retained)?;
    }
    let ordered: Vec<_> = patch.keys().filter(|key| key.starts_with(SET_ORDER)).cloned().collect();
    for directive in ordered {
        let key = subject(&directive, SET_ORDER).ok_or(Error::Format("setElementOrder list"))?;
        let order = patch.remove(&directive).unwrap_or_default();
        list::merge_in_order(target, key, patch.remove(key), order, ty.field(key))?;
    }
    for (key, value) in patch {
        if key.starts_with(DELETE_FROM) {
            let key = subject(&key, DELETE_FROM).ok_or(Error::Format("primitive list"))?;
            delete_from(target, key, value, ty.field(key))?;
        } else {
            merge_member(target, key, value, ty)?;
        }
    }
    Ok(())
}

/// The `key` of `$directive/key`.
fn subject<'a>(key: &'a str, directive: &str) -> Option<&'a str> {
    key.strip_prefix(directive)?.strip_prefix('/')
}

fn merge_member(
    target: &mut Map<String, Value>,
    key: String,
    patch: Value,
    parent: &Type,
) -> Result<(), Error> {
    let field = parent.field(&key);
    let has = |strategy| field.is_some_and(|field| field.has_strategy(strategy));
    match (target.get_mut(&key), patch) {
        (Some(Value::Object(old)), Value::Object(patch)) if !has("replace") => {
            merge_object(old, patch, parent.member(&key))?;
        }
        (Some(Value::Array(old)), Value::Array(patch)) => list::merge(old, patch, field)?,
        (Some(old @ Value::Object(_)), patch @ Value::Object(_)) => *old = patch,
        (_, mut patch) => {
            drop_nulls(&mut patch);
            if !patch.is_null() && drop_directed(&mut patch) {
                target.insert(key, patch);
            } else {
                target.remove(&key);
            }
        }
    }
    Ok(())
}

fn delete_from(
    target: &mut Map<String, Value>,
    key: &str,
    patch: Value,
    field: Option<&Field>,
) -> Result<(), Error> {
    match (target.get_mut(key), patch) {
        (Some(Value::Array(old)), Value::Array(doomed)) => list::delete(old, doomed, field)?,
        (_, Value::Null) => drop(target.remove(key)),
        _ => {}
    }
    Ok(())
}

fn retain_keys(
    target: &mut Map<String, Value>,
    patch: &Map<String, Value>,
    retained: &Value,
) -> Result<(), Error> {
    const MALFORMED: Error = Error::Format("retainKeys");
    let retained = retained.as_array().ok_or(MALFORMED)?;
    let is_retained = |key: &String| retained.iter().any(|name| name == key);
    let is_directive = |key: &str| key.starts_with(DELETE_FROM) || key.starts_with(SET_ORDER);
    if !patch.iter().all(|(key, value)| value.is_null() || is_directive(key) || is_retained(key)) {
        return Err(MALFORMED);
    }
    target.retain(|key, _| is_retained(key));
    Ok(())
}

/// Drops every key that holds null, at any depth.
pub(crate) fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(entries) => entries.retain(|_, entry| {
            drop_nulls(entry);
            !entry.is_null()
        }),
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}

/// Drops every object that holds a `$patch`, and returns whether `value` itself stays.
fn drop_directed(value: &mut Value) -> bool {
    match value {
        Value::Object(entries) if entries.contains_key(DIRECTIVE) => return false,
        Value::Object(entries) => entries.retain(|_, entry| drop_directed(entry)),
        Value::Array(items) => items.retain_mut(drop_directed),
        _ => {}
    }
    true
}

#[cfg(test)]
mod tests;
