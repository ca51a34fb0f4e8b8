//! Merges an applied configuration into the live object.

use std::collections::{BTreeMap, VecDeque};

use serde_json::Value;

use super::element::{self, Parts};
use crate::{
    json::Json,
    schema::{List, Type},
};

/// A null or empty configuration leaves a list or an object that has parts as it is.
pub(super) fn merge(live: &mut Value, config: &Value, ty: &Type) {
    match (Parts::within(config, ty), live) {
        (Parts::Members, Value::Object(entries)) if !entries.is_empty() => {
            for (key, value) in config.entries() {
                merge(entries.entry(key).or_insert(Value::Null), value, ty.member(key));
            }
        }
        (Parts::Items(list), Value::Array(items)) if !items.is_empty() => {
            *items = merge_items(std::mem::take(items), config.items(), list);
        }
        (_, live) => *live = config.clone(),
    }
}

/// The configured items come in the configuration's order. The others keep their places, as far as
/// that allows: the live list is followed up to the next configured item that is due.
fn merge_items(live: Vec<Value>, config: &[Value], list: &List) -> Vec<Value> {
    let key = |item: &Value| element::item(list, item).unwrap_or_default();
    let mut wanted: VecDeque<_> = config.iter().map(|item| (key(item), item)).collect();
    // Each configured key's live items, until they are merged.
    let mut waiting: BTreeMap<_, _> =
        wanted.iter().map(|(key, _)| (key.clone(), Vec::new())).collect();
    let mut places = VecDeque::new();
    for item in live {
        let key = key(&item);
        match waiting.get_mut(&key) {
            Some(group) => {
                group.push(item);
                places.push_back(Place::Configured(key));
            }
            None => places.push_back(Place::Other(item)),
        }
    }
    let mut shared: VecDeque<_> = wanted
        .iter()
        .map(|(key, _)| key.clone())
        .filter(|key| waiting.get(key).is_some_and(|it| !it.is_empty()))
        .collect();

    let mut merged = Vec::new();
    loop {
        match places.pop_front() {
            Some(Place::Other(item)) => {
                merged.push(item);
                continue;
            }
            Some(Place::Configured(key)) if shared.front().is_some_and(|due| *due != key) => {
                continue;
            }
            // New items that the configuration has before this one go first.
            Some(Place::Configured(key))
                if waiting.contains_key(&key)
                    && wanted.front().is_some_and(|(next, _)| *next != key) =>
            {
                places.push_front(Place::Configured(key));
            }
            None if wanted.is_empty() => return merged,
            _ => {}
        }
        if let Some((key, config)) = wanted.pop_front() {
            shared.pop_front_if(|due| *due == key);
            // Live items that share a key are replaced rather than merged.
            let group = waiting.remove(&key).unwrap_or_default();
            let [mut item] = group.try_into().unwrap_or([Value::Null]);
            merge(&mut item, config, &list.item);
            merged.push(item);
        }
    }
}

/// A place in the live list.
enum Place {
    /// Its item is in the configuration too, under this key.
    Configured(String),
    Other(Value),
}
