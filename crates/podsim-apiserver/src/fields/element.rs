//! The steps of a field path: `f:NAME` for a field, `k:KEYS` for an item of a keyed list, and
//! `v:VALUE` for an item of a set.

use std::{cmp::Ordering, collections::BTreeMap};

use serde_json::Value;

use super::set::{self, Tree};
use crate::{
    json::Json,
    schema::{List, ListKind, Raw, Shape, Type, go},
};

/// How a type divides into parts that have owners of their own.
#[derive(Clone, Copy)]
pub(super) enum Parts<'a> {
    None,
    Items(&'a List),
    Members,
    /// Members if the value is an object, and otherwise none.
    Deduced,
}

impl<'a> Parts<'a> {
    pub(super) fn of(ty: &'a Type) -> Self {
        match &ty.shape {
            Shape::List(list) if !matches!(list.kind, ListKind::Atomic) => Self::Items(list),
            Shape::Object(object) if !object.is_atomic => Self::Members,
            Shape::Raw(raw) if *raw != Raw::Extension => Self::Deduced,
            _ => Self::None,
        }
    }

    /// The same, but decided for this value.
    pub(super) fn within(value: &Value, ty: &'a Type) -> Self {
        match Self::of(ty) {
            Self::Deduced if value.is_object() || value.is_null() => Self::Members,
            Self::Deduced => Self::None,
            parts => parts,
        }
    }
}

/// One step of a path. Siblings are of one sort, and are ordered as their spellings are.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Element<'a> {
    /// The name, without its `f:`.
    Field(&'a str),
    Item(String),
}

impl Element<'_> {
    pub(super) fn spelled(&self) -> String {
        match self {
            Self::Field(name) => field(name),
            Self::Item(element) => element.clone(),
        }
    }

    pub(super) fn compare_with(&self, spelled: &str) -> Ordering {
        match (self, spelled.strip_prefix("f:")) {
            (Self::Field(name), Some(other)) => (*name).cmp(other),
            (Self::Field(_), None) => "f:".cmp(spelled),
            (Self::Item(element), _) => element.as_str().cmp(spelled),
        }
    }

    /// As JSON, with its colon.
    pub(super) fn write_as_key(&self, out: &mut Vec<u8>) {
        // Writing a string to memory cannot fail.
        match self {
            Self::Field(name) => {
                out.extend_from_slice(b"\"f");
                let quote = out.len();
                let _ = serde_json::to_writer(&mut *out, name);
                out[quote] = b':';
            }
            Self::Item(element) => drop(serde_json::to_writer(&mut *out, element)),
        }
        out.push(b':');
    }
}

pub(super) fn field(name: &str) -> String {
    ["f:", name].concat()
}

/// The element of an item, or the real server's reason why it has none.
pub(super) fn item(list: &List, item: &Value) -> Result<String, String> {
    let problem = match (&list.kind, item) {
        (ListKind::Map(keys), Value::Object(entries)) => {
            let mut element = String::with_capacity(48);
            for key in keys {
                let value = entries.get(key).or_else(|| list.item.field(key)?.default.as_ref());
                if let Some(value) = value {
                    let opening = if element.is_empty() { "k:{\"" } else { ",\"" };
                    element.extend([opening, key, "\":"]);
                    go::push_json(&mut element, value);
                }
            }
            if !element.is_empty() {
                return Ok(element + "}");
            }
            let keys = keys.iter().map(|key| format!("{key:?}")).collect::<Vec<_>>().join(" ");
            &format!(
                "associative list with keys has an element that omits all key fields [{keys}] \
                 (and doesn't have default values for any key fields)"
            )
        }
        (ListKind::Map(_), Value::Null) => "associative list with keys may not have a null element",
        (ListKind::Map(_), _) => "associative list with keys may not have non-map elements",
        (_, Value::Object(_)) => "associative list without keys has an element that's a map type",
        (_, Value::Array(_)) => "not supported: associative list with lists as elements",
        (_, Value::Null) => "associative list without keys has an element that's an explicit null",
        (_, scalar) => return Ok(["v:", &go::to_json(scalar)].concat()),
    };
    Err(problem.to_owned())
}

/// A list's items by their element. Stored lists may repeat a key, as a container's `env` can.
pub(super) fn grouped<'a>(list: &List, items: &'a [Value]) -> BTreeMap<String, Vec<&'a Value>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for value in items {
        if let Ok(element) = item(list, value) {
            groups.entry(element).or_default().push(value);
        }
    }
    groups
}

/// `None` if the element is malformed, and nothing within if it is of a sort that is to be ignored.
pub(super) fn normalised(element: &str) -> Option<Option<String>> {
    Some(match element.split_at_checked(2)? {
        ("f:", _) => Some(element.to_owned()),
        (prefix @ ("k:" | "v:" | "i:"), json) => {
            Some(format!("{prefix}{}", go::to_json(&serde_json::from_str(json).ok()?)))
        }
        (prefix, _) if prefix.ends_with(':') => None,
        _ => return None,
    })
}

fn payload(element: &str) -> Value {
    element.get(2..).and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default()
}

/// As messages show it, such as `.spec` or `[name="app"]`.
pub(super) fn display(element: &str) -> String {
    match element.split_at_checked(2) {
        Some(("f:", name)) => format!(".{name}"),
        Some(("k:", _)) => {
            let keys: Vec<_> =
                payload(element).entries().map(|(key, value)| format!("{key}={value}")).collect();
            format!("[{}]", keys.join(","))
        }
        Some(("v:", _)) => format!("[={}]", payload(element)),
        _ => format!("[{}]", payload(element)),
    }
}

/// The paths of a set as messages show them, in the real server's order.
pub(super) fn paths(set: &Tree) -> Vec<String> {
    let mut children: Vec<_> = set::children(set).collect();
    children.sort_by_cached_key(|(element, _)| {
        let keys = if element.starts_with("k:") { payload(element) } else { Value::Null };
        (
            keys.entries()
                .map(|(_, value)| (value.as_i64(), value.text().to_owned()))
                .collect::<Vec<_>>(),
            *element,
        )
    });
    let members = children
        .iter()
        .filter(|(_, node)| set::is_member(node))
        .map(|(element, _)| display(element));
    let deeper = children
        .iter()
        .flat_map(|(element, node)| paths(node).into_iter().map(|rest| display(element) + &rest));
    members.chain(deeper).collect()
}
