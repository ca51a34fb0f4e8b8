//! An object's content, short enough for a failure.

use podsim_api::{Object, ResourceId};
use podsim_kube::yaml;
use serde_json::{Map, Value};

use crate::{Mask, Secrets, wording::clipped};

const MOST_LINES_OF_A_PART: usize = 14;
const LONGEST_LINE: usize = 200;
/// The rest of the metadata is bookkeeping.
const METADATA: [&str; 6] =
    ["annotations", "deletionTimestamp", "finalizers", "generation", "labels", "ownerReferences"];
const NOISE: [&str; 5] = [
    "kubectl.kubernetes.io/last-applied-configuration",
    "lastHeartbeatTime",
    "lastProbeTime",
    "lastTransitionTime",
    "lastUpdateTime",
];

/// The object as lines of YAML, its status first, and without the values of `secrets`.
pub fn content(object: &Object, secrets: &Secrets) -> Vec<String> {
    let mut value = object.value();
    secrets.mask(&mut value, object.resource == ResourceId::SECRETS, Mask::Numbered);
    let Value::Object(mut parts) = value else { return Vec::new() };
    if let Some(Value::Object(metadata)) = parts.get_mut("metadata") {
        metadata.retain(|key, _| METADATA.contains(&key.as_str()));
    }
    parts.retain(|key, _| !["apiVersion", "kind"].contains(&key.as_str()));
    prune(&mut parts);
    parts.retain(|_, part| part.as_object().is_none_or(|fields| !fields.is_empty()));
    let mut parts: Vec<_> = parts.iter().collect();
    parts.sort_by_key(|(key, _)| *key != "status");
    parts.into_iter().flat_map(|(key, part)| lines_of(key, part)).collect()
}

fn prune(fields: &mut Map<String, Value>) {
    fields.retain(|key, value| {
        let was_empty = value.as_object().is_some_and(Map::is_empty);
        match value {
            Value::Object(fields) => prune(fields),
            Value::Array(items) => {
                items.iter_mut().filter_map(Value::as_object_mut).for_each(prune)
            }
            _ => {}
        }
        let is_emptied = !was_empty && value.as_object().is_some_and(Map::is_empty);
        !value.is_null() && !is_emptied && !NOISE.contains(&key.as_str())
    });
}

fn lines_of(key: &str, part: &Value) -> Vec<String> {
    let flow = |value: &Value| yaml::to_line(value).unwrap_or_else(|_| value.to_string());
    let mut lines = vec![format!("{key}: {}", flow(part))];
    if let Value::Object(fields) = part
        && lines[0].len() > LONGEST_LINE / 2
    {
        lines = vec![format!("{key}:")];
        for (key, value) in fields {
            match value {
                Value::Array(items) if items.len() > 1 && items[0].is_object() => {
                    lines.push(format!("  {key}:"));
                    lines.extend(items.iter().map(|item| format!("  - {}", flow(item))));
                }
                _ => lines.push(format!("  {key}: {}", flow(value))),
            }
        }
    }
    if let more @ 2.. = lines.len().saturating_sub(MOST_LINES_OF_A_PART) {
        lines.truncate(MOST_LINES_OF_A_PART);
        lines.push(format!("  … and {more} more lines"));
    }
    lines.iter().map(|line| clipped(line, LONGEST_LINE)).collect()
}
