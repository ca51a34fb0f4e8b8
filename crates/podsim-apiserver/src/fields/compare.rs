//! Which fields differ between two versions of an object.

use serde_json::{Map, Value};

use super::{
    element::{self, Parts},
    set::{self, Fields},
};
use crate::{
    json::Json,
    schema::{List, Type},
};

#[derive(Default)]
pub(super) struct Difference {
    /// Added or modified.
    pub(super) written: Fields,
    pub(super) removed: Fields,
}

impl Difference {
    /// Ignores what is at or below the `ignored` paths.
    pub(super) fn between(old: &Value, new: &Value, ty: &Type, ignored: &[&str]) -> Self {
        let mut difference = Self::default();
        difference.add_members(old, new, ty, ignored);
        for path in ignored.iter().filter(|path| path.contains('.')) {
            set::cut(&mut difference.written.below, path);
            set::cut(&mut difference.removed.below, path);
        }
        difference
    }

    fn of(old: Option<&Value>, new: Option<&Value>, ty: &Type) -> Self {
        if old == new { Self::default() } else { Self::of_unequal(old, new, ty) }
    }

    fn of_unequal(old: Option<&Value>, new: Option<&Value>, ty: &Type) -> Self {
        let mut difference = Self::default();
        let (before, after) = (old.unwrap_or(&Value::Null), new.unwrap_or(&Value::Null));
        let is_whole = match Parts::of(ty) {
            Parts::None => true,
            Parts::Items(list) => {
                difference.add_items(before.items(), after.items(), list);
                before.items().is_empty() && after.items().is_empty()
            }
            Parts::Members | Parts::Deduced => {
                difference.add_members(before, after, ty, &[]);
                let is_other = |value: &Value| !value.is_object() && !value.is_null();
                is_other(before)
                    || is_other(after)
                    || before.entries().chain(after.entries()).next().is_none()
            }
        };
        difference.written.has_self = new.is_some() && (old.is_none() || is_whole);
        difference.removed.has_self = new.is_none();
        difference
    }

    fn attach(&mut self, element: impl Fn() -> String, child: Self) {
        self.written.attach(&element, child.written);
        self.removed.attach(&element, child.removed);
    }

    fn add_members(&mut self, old: &Value, new: &Value, ty: &Type, ignored: &[&str]) {
        let mut changed = |key: &str, old: Option<&Value>, new: Option<&Value>| {
            if old != new && !ignored.contains(&key) {
                self.attach(|| element::field(key), Self::of_unequal(old, new, ty.member(key)));
            }
        };
        // Most objects keep their keys, so the next old one is tried before a search.
        let (mut in_order, mut kept) = (old.entries().peekable(), 0);
        for (key, value) in new.entries() {
            let before = in_order.next_if(|(other, _)| *other == key).map(|(_, value)| value);
            let before = before.or_else(|| old.get(key));
            kept += usize::from(before.is_some());
            changed(key, before, Some(value));
        }
        if kept < old.as_object().map_or(0, Map::len) {
            let gone = old.entries().filter(|(key, _)| new.get(key).is_none());
            gone.for_each(|(key, value)| changed(key, Some(value), None));
        }
    }

    fn add_items(&mut self, old: &[Value], new: &[Value], list: &List) {
        let mut old = element::grouped(list, old);
        for (element, new) in element::grouped(list, new) {
            let old = old.remove(&element).unwrap_or_default();
            self.attach(|| element.clone(), Self::of_groups(&old, &new, &list.item));
        }
        for (element, old) in old {
            self.attach(|| element.clone(), Self::of_groups(&old, &[], &list.item));
        }
    }

    /// Items that share a key are owned together, as one field with no parts.
    fn of_groups<'a>(old: &[&'a Value], new: &[&'a Value], ty: &Type) -> Self {
        let alone = |group: &[&'a Value]| group.first().copied().filter(|_| group.len() == 1);
        let mut difference = Self::of(alone(old), alone(new), ty);
        difference.written.has_self |= new.len() > 1 && old != new;
        difference.removed.has_self |= old.len() > 1 && new.len() <= 1;
        difference
    }
}
