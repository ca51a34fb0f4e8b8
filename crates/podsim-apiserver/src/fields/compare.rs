//! Which fields differ between two versions of an object.

use serde_json::{Map, Value};

use super::{
    element::{self, Element, Parts},
    set::{Fields, Tree},
};
use crate::{
    json::Json,
    schema::{List, Type},
};

/// What a write did to one field, and to those below it.
#[derive(Default)]
pub(super) struct Difference<'a> {
    /// It was added or modified.
    pub(super) is_written: bool,
    pub(super) is_removed: bool,
    /// In the order of their elements.
    pub(super) below: Vec<(Element<'a>, Difference<'a>)>,
}

impl<'a> Difference<'a> {
    /// Ignores what is at or below the `ignored` paths.
    pub(super) fn between(old: &'a Value, new: &'a Value, ty: &Type, ignored: &[&str]) -> Self {
        let mut difference = Self::default();
        difference.add_members(old, new, ty, ignored);
        ignored.iter().filter(|path| path.contains('.')).for_each(|path| difference.cut(path));
        difference
    }

    pub(super) fn written(&self) -> Tree {
        self.set(|field| field.is_written).below
    }

    pub(super) fn removed(&self) -> Tree {
        self.set(|field| field.is_removed).below
    }

    fn set(&self, is_member: fn(&Self) -> bool) -> Fields {
        let mut fields = Fields { has_self: is_member(self), below: Tree::new() };
        for (element, child) in &self.below {
            fields.attach(|| element.spelled(), child.set(is_member));
        }
        fields
    }

    fn cut(&mut self, path: &str) {
        let (name, rest) = path.split_once('.').unwrap_or((path, ""));
        self.below.retain_mut(|(element, child)| {
            if *element != Element::Field(name) {
                return true;
            }
            child.cut(rest);
            !rest.is_empty()
        });
    }

    fn of(old: Option<&'a Value>, new: Option<&'a Value>, ty: &Type) -> Self {
        if old == new { Self::default() } else { Self::of_unequal(old, new, ty) }
    }

    fn of_unequal(old: Option<&'a Value>, new: Option<&'a Value>, ty: &Type) -> Self {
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
        difference.is_written = new.is_some() && (old.is_none() || is_whole);
        difference.is_removed = new.is_none();
        difference
    }

    fn attach(&mut self, element: Element<'a>, child: Self) {
        if child.is_written || child.is_removed || !child.below.is_empty() {
            self.below.push((element, child));
        }
    }

    fn add_members(&mut self, old: &'a Value, new: &'a Value, ty: &Type, ignored: &[&str]) {
        let mut changed = |key: &'a str, old: Option<&'a Value>, new: Option<&'a Value>| {
            if old != new && !ignored.contains(&key) {
                self.attach(Element::Field(key), Self::of_unequal(old, new, ty.member(key)));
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
        // Another crate in the build may have made serde_json keep keys as they came.
        self.below.sort_by(|(one, _), (other, _)| one.cmp(other));
    }

    fn add_items(&mut self, old: &'a [Value], new: &'a [Value], list: &List) {
        let keyed = |items: &'a [Value], is_new: bool| {
            items.iter().filter_map(move |it| Some((element::item(list, it).ok()?, is_new, it)))
        };
        let mut items: Vec<_> = keyed(old, false).chain(keyed(new, true)).collect();
        items.sort_by(|one, other| one.0.cmp(&other.0));
        for group in items.chunk_by_mut(|one, other| one.0 == other.0) {
            let element = Element::Item(std::mem::take(&mut group[0].0));
            let (old, new) = group.split_at(group.partition_point(|(_, is_new, _)| !is_new));
            self.attach(element, Self::of_groups(old, new, &list.item));
        }
    }

    /// Items that share a key are owned together, as one field with no parts.
    fn of_groups(old: &[Keyed<'a>], new: &[Keyed<'a>], ty: &Type) -> Self {
        let value = |item: &Keyed<'a>| item.2;
        let alone = |group: &[Keyed<'a>]| group.first().map(value).filter(|_| group.len() == 1);
        let mut difference = Self::of(alone(old), alone(new), ty);
        difference.is_written |= new.len() > 1 && old.iter().map(value).ne(new.iter().map(value));
        difference.is_removed |= old.len() > 1 && new.len() <= 1;
        difference
    }
}

/// An item with its element, and whether it is of the new list.
type Keyed<'a> = (String, bool, &'a Value);
