//! An object's content, short enough for a failure.

use podsim_api::{Object, ResourceId};
use podsim_kube::yaml;
use serde_json::Value;

use crate::{Mask, Secrets, wording::clipped};

const MOST_LINES_OF_A_PART: usize = 16;
/// A longer mapping or list gets a line for each entry.
const LONGEST_FLOW: usize = 140;
const LONGEST_LINE: usize = 240;
/// The rest of the metadata is bookkeeping.
const METADATA: [&str; 6] =
    ["annotations", "deletionTimestamp", "finalizers", "generation", "labels", "ownerReferences"];
const NOISE: &str = "kubectl.kubernetes.io/last-applied-configuration lastHeartbeatTime \
    lastProbeTime lastTransitionTime lastUpdateTime";
/// What the cluster fills in for every pod would hide what is special to this one.
const NOISE_OF_PODS: &str = "allocatedResources containerID dnsPolicy enableServiceLinks \
    finishedAt hostIP hostIPs imageID imagePullPolicy observedGeneration podIPs preemptionPolicy \
    priority qosClass schedulerName serviceAccount startTime startedAt terminationMessagePath \
    terminationMessagePolicy user";

/// The object as lines of YAML, its status first, and without the values of `secrets`.
pub fn content(object: &Object, secrets: &Secrets) -> Vec<String> {
    let mut value = object.value();
    secrets.mask(&mut value, object.resource == ResourceId::SECRETS, Mask::Numbered);
    if let Some(Value::Object(metadata)) = value.get_mut("metadata") {
        metadata.retain(|key, _| METADATA.contains(&key.as_str()));
    }
    prune(&mut value, object.resource == ResourceId::PODS);
    let mut parts: Vec<_> = value.as_object().into_iter().flatten().collect();
    parts.retain(|(key, part)| !["apiVersion", "kind"].contains(&key.as_str()) && !is_empty(part));
    parts.sort_by_key(|(key, _)| *key != "status");
    let part = |(key, part)| {
        let mut lines = entry(key, part);
        if let more @ 2.. = lines.len().saturating_sub(MOST_LINES_OF_A_PART) {
            lines.truncate(MOST_LINES_OF_A_PART);
            lines.push(format!("  … and {more} more lines"));
        }
        lines
    };
    let parts = parts.into_iter().map(|(key, part)| (key.as_str(), part));
    parts.flat_map(part).map(|line| clipped(&line, LONGEST_LINE)).collect()
}

fn is_empty(value: &Value) -> bool {
    value.as_object().is_some_and(|it| it.is_empty()) || value.as_array().is_some_and(Vec::is_empty)
}

fn prune(value: &mut Value, is_pod: bool) {
    match value {
        Value::Object(fields) => fields.retain(|key, value| {
            let has = |list: &str| list.split(' ').any(|noise| noise == key);
            let was_empty = is_empty(value);
            prune(value, is_pod);
            let is_emptied = !was_empty && is_empty(value);
            !(value.is_null() || is_emptied || has(NOISE) || is_pod && has(NOISE_OF_PODS))
        }),
        Value::Array(items) => {
            items.retain(|item| !(is_pod && is_in_every_pod(item)));
            items.iter_mut().for_each(|item| prune(item, is_pod));
        }
        _ => {}
    }
}

/// The volume for the service account's token, and the default tolerations.
fn is_in_every_pod(item: &Value) -> bool {
    let begins = |key: &str, start| item[key].as_str().is_some_and(|it| it.starts_with(start));
    begins("name", "kube-api-access-")
        || begins("key", "node.kubernetes.io/") && item["tolerationSeconds"] == 300
}

fn entry(key: &str, value: &Value) -> Vec<String> {
    let Some(lines) = block(value) else { return vec![format!("{key}: {}", flow(value))] };
    let indent = if value.is_array() { "" } else { "  " };
    let lines = lines.into_iter().map(|line| format!("{indent}{line}"));
    std::iter::once(format!("{key}:")).chain(lines).collect()
}

/// The lines of a value that does not fit on one. Short fields come first, since the end may be cut.
fn block(value: &Value) -> Option<Vec<String>> {
    match value {
        _ if flow(value).len() <= LONGEST_FLOW => None,
        Value::Object(fields) => {
            let mut entries: Vec<_> = fields.iter().map(|(key, value)| entry(key, value)).collect();
            entries.sort_by_key(|lines| lines.len() > 1);
            Some(entries.concat())
        }
        Value::Array(items) => {
            let item = |item| {
                let lines = block(item).unwrap_or_else(|| vec![flow(item)]).into_iter().enumerate();
                lines.map(|(at, line)| format!("{} {line}", if at == 0 { '-' } else { ' ' }))
            };
            Some(items.iter().flat_map(item).collect())
        }
        _ => None,
    }
}

fn flow(value: &Value) -> String {
    yaml::to_line(value).unwrap_or_else(|_| value.to_string())
}
