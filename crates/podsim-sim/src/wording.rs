//! How a failure speaks of objects and of writes.

use std::{collections::BTreeSet, sync::Arc};

use podsim_api::{Change, ChangeKind, Object, ResourceId};
use serde_json::Value;

use crate::controllers;

const MOST_LISTED: usize = 6;
const MOST_VALUES: usize = 3;
const LONGEST_VALUE: usize = 40;
/// The metadata that a writer chooses.
const METADATA: [&str; 4] = ["annotations", "finalizers", "labels", "ownerReferences"];

/// Such as `pod/web`.
pub fn reference(object: &Object) -> String {
    format!("{}/{}", object.kind().to_lowercase(), object.meta.name)
}

/// Such as `pod/web in shop`.
pub(crate) fn placed(object: &Object) -> String {
    match object.meta.namespace.as_str() {
        "" | "default" => reference(object),
        namespace => format!("{} in {namespace}", reference(object)),
    }
}

/// Such as `controller web created pod/web-1`.
pub(crate) fn describe(change: &Change) -> String {
    match controllers::author(change) {
        Some(name) => format!("controller {name} {}", deed(change)),
        None => format!("{} {}", change.writer, deed(change)),
    }
}

pub(crate) fn deed(change: &Change) -> String {
    let object = placed(&change.object);
    let was_terminating = change.previous.as_ref().is_some_and(|it| it.meta.is_terminating());
    match (change.kind, &change.previous) {
        (ChangeKind::Deleted, _) if was_terminating => format!("finished deleting {object}"),
        (ChangeKind::Deleted, _) => format!("deleted {object}"),
        (ChangeKind::Added, _) | (_, None) => format!("created {object}"),
        _ if !was_terminating && change.object.meta.is_terminating() => {
            format!("began deleting {object}")
        }
        (_, Some(before)) => match changed_parts(&before.value(), &change.object.value()) {
            parts if parts.is_empty() => format!("changed {object}"),
            parts => format!("changed {object} ({})", parts.join(", ")),
        },
    }
}

/// Such as `: replicas=3 phase=Done`, for the short values that a write has set directly in the
/// spec or the status.
pub(crate) fn new_values(change: &Change) -> String {
    let Some(before) = change.previous.as_ref().map(|it| it.value()) else { return String::new() };
    let (before, after) = (&before, &change.object.value());
    let values = ["spec", "status"].into_iter().flat_map(|part| {
        let fields = after[part].as_object().into_iter().flatten();
        fields.filter(move |(key, value)| before[part][*key] != **value)
    });
    let shown = values.filter_map(|(key, value)| match value {
        _ if key == "observedGeneration" => None,
        Value::String(text) if text.len() <= LONGEST_VALUE => Some(format!(" {key}={text}")),
        Value::Number(_) | Value::Bool(_) => Some(format!(" {key}={value}")),
        _ => None,
    });
    let shown: String = shown.take(MOST_VALUES).collect();
    if shown.is_empty() { shown } else { format!(":{shown}") }
}

/// What an Event says, as `reported Warning Failed` and ` on pod/web: its message`.
pub(crate) fn announcement(event: &Object) -> (String, String) {
    let event = event.value();
    let [sort, reason, kind, name, message] =
        ["/type", "/reason", "/involvedObject/kind", "/involvedObject/name", "/message"]
            .map(|path| event.pointer(path).and_then(Value::as_str).unwrap_or_default());
    (format!("reported {sort} {reason}"), format!(" on {}/{name}: {message}", kind.to_lowercase()))
}

/// What a write to a Lease did, unless it left the holder as it was.
pub(crate) fn handover(change: &Change) -> Option<String> {
    let holder = |lease: &Object| {
        let holder = lease.value()["spec"]["holderIdentity"].as_str().map(str::to_owned);
        holder.filter(|holder| !holder.is_empty())
    };
    let before = change.previous.as_deref().and_then(holder);
    let lease = placed(&change.object);
    match (before, holder(&change.object)) {
        _ if change.kind == ChangeKind::Deleted => Some(deed(change)),
        (None, Some(new)) => Some(format!("took {lease} as {new}")),
        (Some(old), Some(new)) if old != new => Some(format!("took {lease} as {new}, from {old}")),
        (Some(old), None) => Some(format!("released {lease}, which {old} held")),
        _ => None,
    }
}

fn changed_parts(before: &Value, after: &Value) -> Vec<String> {
    let metadata = METADATA.into_iter();
    let metadata = metadata.filter(|key| before["metadata"][key] != after["metadata"][key]);
    let keys = [before, after].into_iter().filter_map(Value::as_object).flat_map(|it| it.keys());
    let keys: BTreeSet<_> = keys.map(String::as_str).collect();
    let others = keys.into_iter().filter(|key| *key != "metadata" && before[key] != after[key]);
    metadata.chain(others).map(str::to_owned).collect()
}

/// Such as `there are no pods`, or the first few objects with what keeps them from going.
pub(crate) fn inventory(resource: &ResourceId, objects: &[&Arc<Object>]) -> String {
    let entry = |object: &&Arc<Object>| match &object.meta {
        meta if !meta.is_terminating() => placed(object),
        meta if meta.finalizers.is_empty() => format!("{} (terminating)", placed(object)),
        meta => format!("{} (terminating, held by {})", placed(object), meta.finalizers.join(", ")),
    };
    let listed = objects.iter().take(MOST_LISTED).map(entry).collect::<Vec<_>>().join(", ");
    match objects.len() {
        0 => format!("there are no {}", resource.plural()),
        1 => format!("there is {listed}"),
        2..=MOST_LISTED => format!("there are {listed}"),
        count => format!("there are {listed} and {} more", count - MOST_LISTED),
    }
}

/// At most `length` characters of `text`. The middle goes, since errors tend to end with their cause.
pub fn clipped(text: &str, length: usize) -> String {
    let (count, tail) = (text.chars().count(), length / 3);
    if count <= length {
        return text.to_owned();
    }
    text.chars().take(length - tail).chain(['…']).chain(text.chars().skip(count - tail)).collect()
}
