//! Merging two lists, and the order of the result.

use std::mem;

use serde_json::{Map, Value};

use super::{DIRECTIVE, Error, NIL, drop_directed, merge_object};
use crate::schema::{Field, go};

/// What identifies a list's items: one of their fields, or else their whole value.
#[derive(Clone, Copy)]
pub(super) struct Key(pub(super) Option<&'static str>);

impl Key {
    pub(super) fn of(self, item: &Value) -> &Value {
        self.0.map_or(item, |key| &item[key])
    }

    pub(super) fn find<'a>(self, items: &'a [Value], like: &Value) -> Option<&'a Value> {
        items.iter().find(|item| self.of(item) == self.of(like))
    }

    fn all(self, items: &[Value]) -> Vec<Value> {
        items.iter().map(|item| self.of(item).clone()).collect()
    }

    fn require(self, item: &Value) -> Result<(), Error> {
        match self.0 {
            Some(_) if !item.is_object() => {
                Err(Error::WrongType { wanted: "map[string]interface {}", found: type_of(item) })
            }
            Some(key) if item.get(key).is_none() => {
                Err(Error::NoMergeKey { item: item.clone(), key })
            }
            _ => Ok(()),
        }
    }
}

fn type_of(value: &Value) -> &'static str {
    if value.is_null() { NIL } else { go::type_name(value) }
}

fn merging(field: Option<&Field>) -> Option<&Field> {
    field.filter(|field| field.has_strategy("merge"))
}

pub(super) fn merge(
    target: &mut Vec<Value>,
    patch: Vec<Value>,
    field: Option<&Field>,
) -> Result<(), Error> {
    match merging(field) {
        Some(field) => merge_items(target, patch, field).map(drop),
        None => {
            *target = patch;
            Ok(())
        }
    }
}

/// `$deleteFromPrimitiveList`. On any other list, the real server takes it for a plain patch.
pub(super) fn delete(
    target: &mut Vec<Value>,
    doomed: Vec<Value>,
    field: Option<&Field>,
) -> Result<(), Error> {
    if merging(field).is_none_or(|field| field.merge_key.is_some()) {
        return merge(target, doomed, field);
    }
    check_uniform(target, &doomed)?;
    target.retain(|item| !doomed.contains(item));
    Ok(())
}

/// Merges the list under `name`, if the patch has one, and then follows `$setElementOrder`.
pub(super) fn merge_in_order(
    parent: &mut Map<String, Value>,
    name: &str,
    patch: Option<Value>,
    order: Value,
    field: Option<&Field>,
) -> Result<(), Error> {
    let as_list = |value| match value {
        Value::Array(items) => Ok(items),
        other => Err(Error::WrongType { wanted: "[]interface {}", found: type_of(&other) }),
    };
    let order = as_list(order)?;
    let old = parent.remove(name).map(as_list).transpose()?;
    let patch = patch.map(as_list).transpose()?;
    let key = Key(field.and_then(|field| field.merge_key));
    let (old_items, patch_items) =
        (old.as_deref().unwrap_or_default(), patch.as_deref().unwrap_or_default());
    check_order(patch_items, &order, key)?;
    if old.is_none() && patch.is_none() {
        return Ok(());
    }
    if old_items.is_empty() && patch_items.is_empty() {
        return Err(Error::NothingToOrder);
    }
    let mut live_order = key.all(old_items);
    let merged = match (old, patch, merging(field)) {
        (Some(mut old), Some(patch), Some(field)) => {
            // The real server merges in place, so new items count as having stood in the places
            // that deleted ones left free at the end.
            let in_place = merge_items(&mut old, patch, field)?;
            live_order.iter_mut().zip(in_place).for_each(|(place, id)| *place = id);
            old
        }
        (None, Some(mut patch), _) => {
            patch.retain_mut(drop_directed);
            patch
        }
        (old, patch, _) => patch.or(old).unwrap_or_default(),
    };
    merged.iter().chain(&order).try_for_each(|item| key.require(item))?;
    parent.insert(name.to_owned(), arrange(merged, &key.all(&order), &live_order, key).into());
    Ok(())
}

/// The patch's items must come in the order that the directive gives.
fn check_order(patch: &[Value], order: &[Value], key: Key) -> Result<(), Error> {
    let mut remaining = order.iter();
    for item in patch.iter().filter(|item| !order.is_empty() && item.get(DIRECTIVE).is_none()) {
        key.require(item)?;
        if !remaining.any(|place| key.of(place) == key.of(item)) {
            order.iter().try_for_each(|place| key.require(place))?;
            return Err(Error::OrderMismatch { patch: patch.into(), order: order.into() });
        }
    }
    Ok(())
}

fn check_uniform(old: &[Value], patch: &[Value]) -> Result<(), Error> {
    let mut kinds = old.iter().chain(patch).map(go::kind);
    match kinds.next() {
        Some("slice") => Err(Error::ListOfLists),
        Some(first) if kinds.any(|kind| kind != first) => {
            Err(Error::MixedList(vec![old, patch].into()))
        }
        _ => Ok(()),
    }
}

/// Returns the keys of the items as they stood before they were ordered.
fn merge_items(
    target: &mut Vec<Value>,
    mut patch: Vec<Value>,
    field: &Field,
) -> Result<Vec<Value>, Error> {
    check_uniform(target, &patch)?;
    let key = Key(field.merge_key);
    if target.first().or(patch.first()).is_some_and(Value::is_object) {
        if key.0.is_none() {
            return Err(Error::Unkeyed(field.ty.item().go_name.clone()));
        }
        follow_directives(target, &mut patch, key)?;
    }
    target.iter().chain(&patch).try_for_each(|item| key.require(item))?;
    let (live_order, patch_order) = (key.all(target), key.all(&patch));
    if key.0.is_none() {
        patch.splice(0..0, target.drain(..));
    }
    for item in patch {
        match (target.iter_mut().find(|old| key.of(old) == key.of(&item)), item) {
            (Some(Value::Object(old)), Value::Object(item)) => {
                merge_object(old, item, field.ty.item())?
            }
            (Some(_), _) => {}
            (None, item) => target.push(item),
        }
    }
    let in_place = key.all(target);
    *target = arrange(mem::take(target), &patch_order, &live_order, key);
    Ok(in_place)
}

/// Acts on the items that hold a `$patch`, and takes them out of the patch.
fn follow_directives(
    target: &mut Vec<Value>,
    patch: &mut Vec<Value>,
    key: Key,
) -> Result<(), Error> {
    let mut replaces = false;
    for item in patch.extract_if(.., |item| item.get(DIRECTIVE).is_some()) {
        match item[DIRECTIVE].as_str() {
            Some("delete") => {
                key.require(&item)?;
                target.retain(|old| key.of(old) != key.of(&item));
            }
            Some("replace") => replaces = true,
            Some("merge") => return Err(Error::MergeDirective),
            _ => return Err(Error::UnknownDirective(item)),
        }
    }
    if replaces {
        *target = mem::take(patch);
    }
    Ok(())
}

/// Puts the items that the patch names in its order. Each other item goes before the first of
/// those that it preceded in the live list, but never before a new one that is next in line.
fn arrange(items: Vec<Value>, patch_order: &[Value], live_order: &[Value], key: Key) -> Vec<Value> {
    let place = |order: &[Value], item: &Value| order.iter().position(|id| id == key.of(item));
    let (mut named, mut others): (Vec<_>, Vec<_>) =
        items.into_iter().partition(|item| place(patch_order, item).is_some());
    named.sort_by_cached_key(|item| place(patch_order, item));
    // Only an empty `$setElementOrder` leaves new items unnamed. They end up first, and reversed.
    others.sort_by_cached_key(|item| place(live_order, item));
    let unplaced = others.partition_point(|item| place(live_order, item).is_none());
    others[..unplaced].reverse();

    let mut arranged = Vec::with_capacity(named.len() + others.len());
    let mut others = others.into_iter().peekable();
    for item in named {
        let stood = place(live_order, &item);
        let stood_before =
            |other: &Value| place(live_order, other).is_some_and(|at| Some(at) < stood);
        while let Some(other) = others.next_if(stood_before) {
            arranged.push(other);
        }
        arranged.push(item);
    }
    arranged.extend(others);
    arranged
}
