//! The patch that client-side `kubectl apply` sends.

use serde_json::{Map, Value, json};

use super::{DELETE_FROM, DIRECTIVE, RETAIN_KEYS, SET_ORDER, list::Key};
use crate::{
    json::Json,
    schema::{Field, Schema, Type, go},
};

/// A patch, and the way to send it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ThreeWayPatch {
    /// A strategic merge patch, for a built-in kind.
    Strategic(Value),
    /// A JSON merge patch, for any other.
    Merge(Value),
}

/// The patch that takes `live` to `desired`, and removes what `last_applied` had and `desired` no
/// longer has. Whatever else `live` holds stays. `last_applied` is null if nothing was applied before.
pub fn three_way_patch(
    api_version: &str,
    kind: &str,
    last_applied: &Value,
    desired: &Value,
    live: &Value,
) -> ThreeWayPatch {
    let versions = Versions { last: last_applied, desired, live };
    match Schema::builtin(Default::default(), api_version, kind) {
        Some(schema) => {
            ThreeWayPatch::Strategic(versions.object_patch(schema.root(), false).into())
        }
        None => ThreeWayPatch::Merge(versions.object_patch(Type::any(), false).into()),
    }
}

/// One place in the three objects.
#[derive(Clone, Copy)]
struct Versions<'a> {
    last: &'a Value,
    desired: &'a Value,
    live: &'a Value,
}

impl Versions<'_> {
    fn object_patch(self, ty: &Type, retains_keys: bool) -> Map<String, Value> {
        let is_dropped = |key: &str| self.desired.get(key).is_none();
        let mut patch: Map<_, _> = self
            .last
            .entries()
            .filter(|(key, _)| is_dropped(key))
            .map(|(key, _)| (key.clone(), Value::Null))
            .collect();
        for (key, desired) in self.desired.entries() {
            let inner = Versions { last: &self.last[key], desired, live: &self.live[key] };
            let field = ty.field(key);
            let has = |strategy| field.is_some_and(|field| field.has_strategy(strategy));
            match (desired, self.live.get(key), field) {
                (Value::Object(_), Some(Value::Object(_)), _) if !has("replace") => {
                    let changes = inner.object_patch(ty.member(key), has("retainKeys"));
                    patch.extend((!changes.is_empty()).then(|| (key.clone(), changes.into())));
                }
                (Value::Array(_), Some(Value::Array(live)), Some(field))
                    if has("merge") && !live.is_empty() =>
                {
                    inner.add_list_patch(field, &mut patch);
                }
                (_, Some(live), _) if live == desired && !has("replace") => {}
                _ => drop(patch.insert(key.clone(), desired.clone())),
            }
        }
        if retains_keys {
            let mut kept: Vec<_> =
                self.desired.entries().filter(|(_, value)| !value.is_null()).collect();
            kept.sort_by_key(|(key, _)| *key);
            let has_others =
                self.live.entries().any(|(key, value)| !value.is_null() && is_dropped(key));
            if !kept.is_empty() && (has_others || !patch.is_empty()) {
                patch.insert(
                    RETAIN_KEYS.to_owned(),
                    kept.into_iter().map(|(key, _)| key.clone()).collect(),
                );
            }
        }
        patch
    }

    fn add_list_patch(self, field: &Field, patch: &mut Map<String, Value>) {
        let key = Key(field.merge_key);
        let (last, desired, live) = (self.last.items(), self.desired.items(), self.live.items());
        // An item with nothing but what identifies it.
        let mention =
            |item: &Value| key.0.map_or_else(|| item.clone(), |name| json!({name: item[name]}));
        let mut changes = Vec::new();
        for (index, item) in desired.iter().enumerate() {
            // Items that share a key, as ports of two protocols do, are paired in order.
            let is_alike = |other: &&Value| key.of(other) == key.of(item);
            let earlier = desired[..index].iter().filter(is_alike).count();
            let Some(live) = live.iter().filter(is_alike).nth(earlier) else {
                changes.push(item.clone());
                continue;
            };
            let last = last.iter().filter(is_alike).nth(earlier).unwrap_or(&Value::Null);
            let mut change = Versions { last, desired: item, live }
                .object_patch(field.ty.item(), field.has_strategy("retainKeys"));
            if let Some(name) = key.0.filter(|_| !change.is_empty()) {
                change.insert(name.to_owned(), item[name].clone());
                changes.push(change.into());
            }
        }
        let mut dropped: Vec<_> =
            last.iter().filter(|item| key.find(desired, item).is_none()).map(mention).collect();
        dropped.sort_by_cached_key(|item| go::display(key.of(item)));

        let is_in_order =
            live.iter().map(|item| key.of(item)).eq(desired.iter().map(|item| key.of(item)));
        let is_changed = !(is_in_order && changes.is_empty() && dropped.is_empty());
        let order = desired.iter().filter(|_| is_changed).map(mention).collect();
        if let Some(name) = key.0 {
            changes.extend(
                dropped.drain(..).map(|item| json!({name: item[name], DIRECTIVE: "delete"})),
            );
        }
        let name = &field.name;
        let lists = [
            (name.clone(), changes),
            (format!("{DELETE_FROM}/{name}"), dropped),
            (format!("{SET_ORDER}/{name}"), order),
        ];
        patch.extend(
            lists
                .into_iter()
                .filter(|(_, list)| !list.is_empty())
                .map(|(key, list)| (key, list.into())),
        );
    }
}
