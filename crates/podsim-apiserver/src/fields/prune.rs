//! The fields that a value has, and removing those that an applier has given up.

use serde_json::Value;

use super::{
    element::{self, Parts},
    set::{self, Fields, Tree},
};
use crate::{json::Json, schema::Type};

/// What applying `value` would own. A declared object or list is owned only through its parts.
pub(super) fn fields_of(value: &Value, ty: &Type) -> Fields {
    let mut fields = Fields::default();
    match Parts::within(value, ty) {
        Parts::Items(list) => {
            for (element, group) in element::grouped(list, value.items()) {
                let below = if let [item] = group[..] {
                    fields_of(item, &list.item).below
                } else {
                    Tree::new()
                };
                fields.attach(|| element, Fields { has_self: true, below });
            }
        }
        Parts::Members => {
            for (key, entry) in value.entries() {
                let mut inner = fields_of(entry, ty.member(key));
                inner.has_self |= entry.is_null()
                    || entry.as_object().is_some_and(Tree::is_empty)
                    || ty.field(key).is_none();
                fields.attach(|| element::field(key), inner);
            }
        }
        Parts::None | Parts::Deduced => fields.has_self = true,
    }
    fields
}

/// Removes what was in `previous` and is not in `owned`, the fields of all managers as they are now.
pub(super) fn remove_abandoned(object: &mut Value, ty: &Type, previous: Tree, owned: Tree) {
    let (previous, owned) = (with_parents(previous, ty), with_parents(owned, ty));
    let present = with_parents(fields_of(object, ty).below, ty);
    // Removing a field also loses all below it, and any parent that it leaves with nothing.
    let lost_by_removing = |doomed: &Tree| {
        let mut rest = object.clone();
        remove(&mut rest, doomed, ty);
        let mut lost = present.clone();
        set::subtract(&mut lost, &with_parents(fields_of(&rest, ty).below, ty));
        lost
    };
    let mut unowned = lost_by_removing(&previous);
    set::subtract(&mut unowned, &owned);
    let abandoned = set::intersection(&lost_by_removing(&unowned), &previous);
    remove(object, &abandoned, ty);
}

/// The set, with every declared field that leads to one of its members.
fn with_parents(mut fields: Tree, ty: &Type) -> Tree {
    fn mark(node: &mut Tree, ty: &Type) {
        for (element, child) in set::children_mut(node) {
            let name = element.strip_prefix("f:");
            mark(child, name.map_or(ty.item(), |name| ty.member(name)));
            if name.is_some_and(|name| ty.field(name).is_some()) {
                set::seal(child, true);
            }
        }
    }
    mark(&mut fields, ty);
    fields
}

/// A list or an object that is left empty becomes null.
fn remove(value: &mut Value, doomed: &Tree, ty: &Type) {
    let keep = |element: &str, part: &mut Value, ty: &Type| match set::child(doomed, element) {
        Some(node) if set::is_member(node) => false,
        Some(node) => {
            remove(part, node, ty);
            true
        }
        None => true,
    };
    let is_emptied = match (Parts::within(value, ty), &mut *value) {
        (Parts::Items(list), Value::Array(items)) => {
            items.retain_mut(|item| {
                keep(&element::item(list, item).unwrap_or_default(), item, &list.item)
            });
            items.is_empty()
        }
        (Parts::Members, Value::Object(entries)) => {
            entries.retain(|key, entry| keep(&element::field(key), entry, ty.member(key)));
            entries.is_empty()
        }
        _ => false,
    };
    if is_emptied {
        *value = Value::Null;
    }
}
