//! The end state of a run, less all that may differ between two correct runs.

use std::{collections::BTreeMap, sync::Arc};

use parking_lot::Mutex;
use podsim_api::{ChangeKind, Object, ResourceId};
use podsim_kube::jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::{State, World, wording::reference};

/// Makes of the last state what has to be the same with faults and without.
pub(crate) type Summarize = Box<dyn FnOnce(&State) -> serde_json::Result<Value> + Send>;

/// Records of the way that a run took, and what the cluster derives from other objects.
const IGNORED_KINDS: [ResourceId; 6] = [
    ResourceId::EVENTS,
    ResourceId::LEASES,
    ResourceId::ENDPOINTS,
    ResourceId::ENDPOINT_SLICES,
    ResourceId::CONTROLLER_REVISIONS,
    ResourceId::PERSISTENT_VOLUMES,
];
/// Counters, and what the cluster allocates.
const IGNORED_KEYS: [&str; 13] = [
    "managedFields",
    "resourceVersion",
    "generation",
    "observedGeneration",
    "nodeName",
    "clusterIP",
    "clusterIPs",
    "nodePort",
    "podIP",
    "deployment.kubernetes.io/revision",
    "deprecated.daemonset.template.generation",
    "pod-template-generation",
    "volume.kubernetes.io/selected-node",
];
const TOKEN_VOLUME: &str = "kube-api-access-";

/// Each word that the cluster has made up, such as a name or an address, and what it stands for.
type GeneratedNames = BTreeMap<String, String>;

/// Where an object has words that the cluster made up.
#[derive(Default, Deserialize)]
#[serde(default)]
struct MadeUp {
    metadata: Words,
    spec: Words,
    status: Words,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Words {
    #[serde(rename = "generateName")]
    generate_name: Option<String>,
    #[serde(rename = "clusterIP")]
    cluster_ip: Option<String>,
    #[serde(rename = "podIP")]
    pod_ip: Option<String>,
    #[serde(rename = "hostIP")]
    host_ip: Option<String>,
}

impl World {
    /// Demands that `summarize` give the same at the end of the run as it does without faults.
    pub fn ends_as_without_faults_by(
        &self,
        summarize: impl FnOnce(&State) -> serde_json::Result<Value> + Send + 'static,
    ) {
        *self.0.ending.lock() = Some(Box::new(summarize));
    }

    /// Demands that the run end with the objects that it ends with without faults.
    pub fn ends_as_without_faults(&self) {
        let generated = Arc::new(Mutex::new(GeneratedNames::new()));
        let names = Arc::clone(&generated);
        self.observe(move |change| {
            let (object, is_new) = (&change.object, change.kind == ChangeKind::Added);
            let has_address = [ResourceId::PODS, ResourceId::SERVICES].contains(&object.resource);
            if !is_new && !has_address {
                return;
            }
            let MadeUp { metadata, spec, status } = object.decode().unwrap_or_default();
            let name =
                metadata.generate_name.map(|it| (object.meta.name.clone(), format!("{it}*")));
            let addresses = [spec.cluster_ip, status.pod_ip, status.host_ip].into_iter().flatten();
            let addresses = addresses.filter(|address| has_address && address.contains('.'));
            names.lock().extend(addresses.map(|it| (it, "(address)".to_owned())).chain(name));
        });
        self.ends_as_without_faults_by(move |state| Ok(summarize(state, &generated.lock())));
    }
}

fn summarize(state: &State, generated: &GeneratedNames) -> Value {
    let mut alike = BTreeMap::<String, Vec<Value>>::new();
    let nodes = state.objects().filter(|object| object.resource == ResourceId::NODES);
    let nodes: GeneratedNames =
        nodes.map(|node| (node.meta.name.clone(), "(node)".into())).collect();
    for object in state.objects().filter(|object| counts(object)) {
        let name = mask(&reference(object), generated);
        let key = match object.meta.namespace.as_str() {
            "" | "default" => name,
            namespace => format!("{name} in {}", mask(namespace, generated)),
        };
        let mut value = essence(object);
        normalize(&mut value, generated);
        // A status may say where the pods have landed.
        value.get_mut("status").into_iter().for_each(|status| normalize(status, &nodes));
        alike.entry(key).or_default().push(value);
    }
    let entry = |(key, mut values): (String, Vec<Value>)| {
        values.sort_by_cached_key(Value::to_string);
        let is_generated = key.contains('*');
        (key, if is_generated { values.into() } else { values.pop().unwrap_or_default() })
    };
    alike.into_iter().map(entry).collect::<Map<_, _>>().into()
}

fn counts(object: &Object) -> bool {
    // A Deployment keeps one for each template that it has seen, and a late controller skips some.
    let is_revision = object.resource == ResourceId::REPLICA_SETS
        && object.meta.controller().is_some_and(|owner| owner.kind == "Deployment");
    !is_revision && !IGNORED_KINDS.contains(&object.resource)
}

/// The object without what the cluster reports on it, and without random secrets.
fn essence(object: &Object) -> Value {
    let mut value = object.value();
    let group = object.resource.group();
    let is_built_in = !group.contains('.') || group == "apiextensions.k8s.io";
    if is_built_in && let Some(status) = value.get_mut("status") {
        *status = json!({"phase": status["phase"]});
    }
    if object.resource == ResourceId::SECRETS
        && let Some(data) = value.get_mut("data").and_then(Value::as_object_mut)
    {
        data.values_mut().for_each(|secret| *secret = "*".into());
    }
    for (key, part) in value.as_object_mut().into_iter().flatten() {
        // These hold users' own keys, whatever they are called.
        let is_data =
            matches!(key.as_str(), "data" | "binaryData") || key == "spec" && !is_built_in;
        if !is_data {
            drop_ignored_keys(part);
        }
    }
    value
}

fn drop_ignored_keys(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(drop_ignored_keys),
        Value::Object(fields) => {
            fields.retain(|key, _| !IGNORED_KEYS.contains(&key.as_str()));
            fields.values_mut().for_each(drop_ignored_keys);
        }
        _ => {}
    }
}

fn normalize(value: &mut Value, generated: &GeneratedNames) {
    match value {
        Value::String(text) => *text = mask(text, generated),
        Value::Array(items) => items.iter_mut().for_each(|item| normalize(item, generated)),
        Value::Object(fields) => {
            fields.values_mut().for_each(|field| normalize(field, generated));
            for set in ["conditions", "finalizers", "ownerReferences"] {
                if let Some(Value::Array(items)) = fields.get_mut(set) {
                    items.sort_by_cached_key(|item| item.get("type").unwrap_or(item).to_string());
                }
            }
            fields.sort_keys();
        }
        _ => {}
    }
}

/// Hides times, uids and the random ends of names.
fn mask(text: &str, generated: &GeneratedNames) -> String {
    if text.parse::<Timestamp>().is_ok() {
        return "(time)".into();
    }
    let is_separator = |c: char| !c.is_ascii_alphanumeric() && c != '-' && c != '.';
    let mask_word = |piece: &str| {
        let word = piece.trim_end_matches(is_separator);
        let masked = match generated.get(word) {
            Some(pattern) => pattern.clone(),
            None if word.starts_with(TOKEN_VOLUME) => format!("{TOKEN_VOLUME}*"),
            None => before_uid(word).map_or_else(|| word.to_owned(), |head| format!("{head}(uid)")),
        };
        masked + &piece[word.len()..]
    };
    text.split_inclusive(is_separator).map(mask_word).collect()
}

/// The start of a word that ends in a uid.
fn before_uid(word: &str) -> Option<&str> {
    let (head, tail) = word.split_at_checked(word.len().checked_sub(36)?)?;
    let is_hex = tail.chars().all(|c| c == '-' || c.is_ascii_hexdigit());
    (is_hex && tail.split('-').map(str::len).eq([8, 4, 4, 4, 12])).then_some(head)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_is_left_to_chance_is_masked() {
        let generated = GeneratedNames::from([("web-x7k2p".into(), "web-*".into())]);
        for (text, masked) in [
            ("2025-01-01T00:00:07Z", "(time)"),
            ("pvc-0b7e6c1e-52f4-4f0c-9f0e-3f1c2a4b5d6e", "pvc-(uid)"),
            ("pod/web-x7k2p is größer, web-0 too", "pod/web-* is größer, web-0 too"),
            ("15Gi", "15Gi"),
        ] {
            assert_eq!(mask(text, &generated), masked);
        }
    }

    #[test]
    fn a_users_key_counts_whatever_it_is_called() {
        let object = json!({"metadata": {"generation": 2}, "data": {"generation": "2"}});
        let kept = essence(&Object::new(ResourceId::CONFIG_MAPS, &object));
        assert_eq!((&kept["metadata"], &kept["data"]), (&json!({}), &object["data"]));
    }
}
