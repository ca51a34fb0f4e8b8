//! What is worth saying about an object, and so about a write: the facts that it changed.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::core::v1::Pod;
use podsim_apiserver::{Change, ChangeKind, Object, ResourceId, json::Json};
use podsim_kube::columns::Columns;
use serde_json::Value;

use super::clipped;
use crate::expect::node_status;

/// How many fields of one write are shown, for a kind that has no summary of its own.
const MOST_FIELDS: usize = 6;

/// Something that came to be so.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Fact {
    /// What it is about. Within one instant, a later fact about the same replaces an earlier one.
    topic: Option<String>,
    pub text: String,
}

impl Fact {
    /// A fact that no later one replaces.
    pub fn happening(text: impl Into<String>) -> Self {
        Self { topic: None, text: text.into() }
    }
}

/// Adds what a later write of the same instant changed.
pub(super) fn merge(earlier: &mut Vec<Fact>, later: Vec<Fact>) {
    for fact in later {
        match earlier.iter_mut().find(|known| known.topic.is_some() && known.topic == fact.topic) {
            Some(known) => *known = fact,
            None => earlier.push(fact),
        }
    }
}

/// An object's state: for each topic, in the order to show them, what to say.
#[derive(Default)]
struct State {
    said: Vec<(String, String)>,
    /// For a topic whose text is cut short or withheld, the value by which a change still shows.
    exact: BTreeMap<String, Value>,
}

impl State {
    fn say(&mut self, topic: impl Into<String>, text: impl Into<String>) {
        self.said.push((topic.into(), text.into()));
    }

    fn say_of(&mut self, topic: &str, text: String, value: &Value) {
        self.say(topic, text);
        self.exact.insert(topic.to_owned(), value.clone());
    }

    /// `name=value`, unless there is no value.
    fn field(&mut self, name: &str, value: &Value) {
        if !value.is_null() {
            self.say_of(name, format!("{name}={}", plain(&without_tokens(value))), value);
        }
    }

    fn conditions(&mut self, object: &Value, wanted: impl Fn(&str, bool) -> bool) {
        for condition in object["status"]["conditions"].items() {
            let (name, status) = (plain(&condition["type"]), plain(&condition["status"]));
            if wanted(&name, status == "True") {
                let reason = condition["reason"]
                    .as_str()
                    .filter(|reason| !reason.is_empty() && *reason != name);
                let reason = reason.map(|reason| format!(" ({reason})")).unwrap_or_default();
                let text = if status == "True" {
                    format!("{name}{reason}")
                } else {
                    format!("{name}={status}{reason}")
                };
                self.say(name, text);
            }
        }
    }

    /// Each scalar below `value`, by its path.
    fn leaves(&mut self, path: &str, value: &Value) {
        match value {
            Value::Object(fields) => {
                let mut fields: Vec<_> = fields.iter().filter(|(key, _)| !is_noise(key)).collect();
                fields.sort_by_key(|(key, _)| *key);
                for (key, value) in fields {
                    self.leaves(
                        &if path.is_empty() { key.clone() } else { format!("{path}.{key}") },
                        value,
                    );
                }
            }
            Value::Array(items) if items.iter().any(Value::is_object) => {
                items
                    .iter()
                    .enumerate()
                    .for_each(|(index, item)| self.leaves(&format!("{path}[{index}]"), item));
            }
            Value::String(text) if text.parse::<k8s_openapi::jiff::Timestamp>().is_ok() => {
                self.say(path, format!("{path} set"))
            }
            _ => self.field(path, value),
        }
    }
}

fn is_noise(key: &str) -> bool {
    matches!(
        key,
        "apiVersion" | "metadata" | "conditions" | "observedGeneration" | "uid" | "resourceVersion"
    ) || key.starts_with("clusterIP")
}

/// A text that is JSON, less the members that differ between equal runs.
fn without_tokens(note: &Value) -> Value {
    let Some(mut text) = note.as_str().map(str::to_owned) else { return note.clone() };
    for member in [r#","uid":""#, r#","lease":""#] {
        while let Some((before, rest)) = text.split_once(member)
            && let Some((_, after)) = rest.split_once('"')
        {
            text = format!("{before}{after}");
        }
    }
    text.into()
}

fn plain(value: &Value) -> String {
    clipped(&value.as_str().map_or_else(|| value.to_string(), str::to_owned), 60)
}

/// What `change` did that a reader cares about.
pub(super) fn of(change: &Change) -> Vec<Fact> {
    let object = &change.object;
    if is_housekeeping(object) {
        return Vec::new();
    }
    if crate::sink::is_message(object) {
        return vec![Fact::happening(delivery(change))];
    }
    let previous = match (change.kind, &change.previous) {
        (ChangeKind::Deleted, _) => return vec![Fact::happening("deleted")],
        (_, previous) => previous.as_deref(),
    };
    let after = state(change, object, previous.is_some());
    let State { said, exact } = previous.map(|it| state(change, it, true)).unwrap_or_default();
    let before: BTreeMap<_, _> = said.into_iter().collect();
    let is_new =
        |topic, text| before.get(topic) != Some(text) || exact.get(topic) != after.exact.get(topic);
    // A pod's every state tells part of the story; of a workload's counters only the last do.
    let keeps_all = object.resource == ResourceId::PODS || object.resource == ResourceId::NODES;
    let fact =
        |topic: &String, text: String| Fact { topic: (!keeps_all).then(|| topic.clone()), text };
    let mut facts: Vec<_> =
        previous.is_none().then(|| Fact::happening("created")).into_iter().collect();
    let changed = after.said.iter().filter(|(topic, text)| is_new(topic, text) && !text.is_empty());
    facts.extend(changed.map(|(topic, text)| fact(topic, text.clone())));
    let remaining: BTreeSet<_> = after.said.iter().map(|(topic, _)| topic).collect();
    let gone = before.keys().filter(|topic| !remaining.contains(topic));
    facts.extend(gone.map(|topic| fact(topic, format!("no {topic}"))));
    if summary(&object.resource).is_none() && facts.len() > MOST_FIELDS + 1 {
        let more = facts.split_off(MOST_FIELDS).len();
        facts.push(Fact::happening(format!("and {more} more")));
    }
    facts
}

fn delivery(change: &Change) -> String {
    match change.object.value()["summary"].as_str() {
        _ if change.previous.is_some() => "received again".to_owned(),
        None | Some("") => "received".to_owned(),
        Some(summary) => format!("received: {summary}"),
    }
}

/// The journal of `podsim-report` changes with every event. Only the plan in it is news.
fn journal_plan(key: &str, note: &Value) -> Option<String> {
    let text = note.as_str().filter(|_| key.ends_with("/journal"))?;
    let journal: Value = serde_json::from_str(text).ok()?;
    let first_key = |plan: &Value| plan.as_object()?.keys().next().cloned();
    journal["plan"].as_str().map(str::to_owned).or_else(|| first_key(&journal["plan"]))
}

fn is_housekeeping(object: &Object) -> bool {
    let (resource, meta) = (&object.resource, &object.meta);
    *resource == ResourceId::CONTROLLER_REVISIONS
        || *resource == ResourceId::ENDPOINTS
        || meta.namespace == "kube-node-lease"
        || (*resource == ResourceId::SERVICE_ACCOUNTS && meta.name == "default")
        || (*resource == ResourceId::CONFIG_MAPS && meta.name == "kube-root-ca.crt")
}

/// With `in_detail`, it also has what is not worth listing for a new object, but is when it changes.
fn state(change: &Change, object: &Object, in_detail: bool) -> State {
    let (mut state, value) = (State::default(), object.value());
    if object.meta.is_terminating() && object.resource != ResourceId::PODS {
        state.say("deletion", "terminating");
    }
    match summary(&object.resource) {
        Some(summarize) => {
            summarize(&mut state, Version { object, value: &value, change, in_detail })
        }
        None if in_detail => {
            state.conditions(&value, |_, _| true);
            // A secret's values stay out of snapshots and logs.
            if object.resource == ResourceId::SECRETS {
                for (key, secret) in value["data"].entries() {
                    state.say_of(&format!("data.{key}"), format!("data.{key} set"), secret);
                }
            } else {
                state.leaves("", &value);
            }
        }
        None => {}
    }
    if in_detail {
        metadata(&mut state, object, &value);
    }
    state
}

fn metadata(state: &mut State, object: &Object, value: &Value) {
    let is_kubernetes = |key: &str| key.contains("kubernetes.io/") || key.ends_with(".k8s.io");
    for (key, label) in &object.meta.labels {
        state.say(format!("label {key}"), format!("label {key}={label}"));
    }
    for (key, note) in
        value["metadata"]["annotations"].entries().filter(|(key, _)| !is_kubernetes(key))
    {
        let topic = format!("annotation {key}");
        match journal_plan(key, note).as_deref() {
            Some("open") => {}
            Some(plan) => state.say("verdict", format!("verdict {plan}")),
            None => state.say_of(&topic, format!("{topic}={}", plain(&without_tokens(note))), note),
        }
    }
    for finalizer in object.meta.finalizers.iter().filter(|finalizer| !is_kubernetes(finalizer)) {
        state.say(format!("finalizer {finalizer}"), format!("finalizer {finalizer}"));
    }
    if let Some(owner) = object.meta.controller() {
        state.say("owner", format!("owned by {}/{}", owner.kind.to_lowercase(), owner.name));
    }
}

/// One version of an object: the one before a change, or the one after.
#[derive(Clone, Copy)]
struct Version<'a> {
    object: &'a Object,
    value: &'a Value,
    change: &'a Change,
    in_detail: bool,
}

fn summary(resource: &ResourceId) -> Option<fn(&mut State, Version<'_>)> {
    Some(match (resource.group(), resource.plural()) {
        ("", "pods") => pod,
        ("", "nodes") => node,
        ("apps", _) => workload,
        ("batch", "jobs") => job,
        ("batch", "cronjobs") => |state, Version { value, in_detail, .. }| {
            state.field("schedule", &value["spec"]["schedule"]);
            if in_detail {
                state.field("suspend", &value["spec"]["suspend"]);
                state.field("active", &value["status"]["active"].items().len().into());
            }
        },
        ("policy", _) => {
            |state, it| state.field("disruptionsAllowed", &it.value["status"]["disruptionsAllowed"])
        }
        ("discovery.k8s.io", _) => |state, it| {
            let endpoints = it.value["endpoints"].items();
            let ready =
                endpoints.iter().filter(|endpoint| endpoint["conditions"]["ready"] == true).count();
            state.say("endpoints", format!("{ready}/{} ready", endpoints.len()));
        },
        ("", "namespaces") => |_, _| {},
        ("", "persistentvolumeclaims" | "persistentvolumes") => {
            |state, it| state.say("phase", plain(&it.value["status"]["phase"]))
        }
        ("apiextensions.k8s.io", _) => {
            |state, it| state.conditions(it.value, |name, holds| name == "Established" && holds)
        }
        _ => return None,
    })
}

fn images(state: &mut State, pod_spec: &Value) {
    for container in pod_spec["initContainers"].items().iter().chain(pod_spec["containers"].items())
    {
        state.say(
            format!("container {}", plain(&container["name"])),
            format!("image {}", plain(&container["image"])),
        );
    }
}

fn pod(state: &mut State, Version { object, value, change, in_detail }: Version<'_>) {
    let pod: Pod = object.decode().unwrap_or_default();
    let Columns { ready, status, restart_count, .. } = Columns::of(&pod, change.at);
    let (spec, phase) = (&value["spec"], podsim_kube::pod::phase(&pod));
    if let Some(node) = spec["nodeName"].as_str() {
        state.say("node", format!("on {node}"));
    }
    state.conditions(value, |name, holds| name == "DisruptionTarget" && holds);
    if !in_detail && status == "Pending" {
        return;
    }
    // READY counts containers; the condition also answers to gates and to the node.
    let all_ready = ready.split_once('/').is_some_and(|(ready, all)| ready == all);
    let status = match status.as_str() {
        _ if all_ready && phase == "Running" && !podsim_kube::pod::is_ready(&pod) => {
            format!("{status} {ready} (not Ready)")
        }
        "Running" => format!("{status} {ready}"),
        "Terminating" if phase == "Running" && !all_ready => format!("{status} {ready}"),
        _ => status,
    };
    state.say("status", status);
    state.say(
        "restarts",
        if restart_count == 0 { String::new() } else { format!("restart {restart_count}") },
    );
    if podsim_kube::pod::is_terminal(&pod) {
        let reason = value["status"]["reason"]
            .as_str()
            .map(|reason| format!(" ({reason})"))
            .unwrap_or_default();
        state.say("phase", format!("phase {phase}{reason}"));
    }
    state.say(
        "nomination",
        value["status"]["nominatedNodeName"]
            .as_str()
            .map(|node| format!("nominated for {node}"))
            .unwrap_or_default(),
    );
    if in_detail {
        images(state, spec);
    }
}

fn node(state: &mut State, Version { object, value, .. }: Version<'_>) {
    state.say("status", node_status(object));
    state.conditions(value, |name, holds| name != "Ready" && holds);
    for taint in value["spec"]["taints"].items() {
        let key = plain(&taint["key"]);
        let taint = format!(
            "taint {}:{}",
            key.trim_start_matches("node.kubernetes.io/"),
            plain(&taint["effect"])
        );
        state.say(taint.clone(), taint);
    }
}

fn workload(state: &mut State, Version { object, value, in_detail, .. }: Version<'_>) {
    let (spec, status) = (&value["spec"], &value["status"]);
    state.field("replicas", &spec["replicas"]);
    if !in_detail {
        return;
    }
    images(state, &spec["template"]["spec"]);
    state.conditions(value, |name, holds| name != "Progressing" || !holds);
    state.field("paused", &spec["paused"]);
    // A Deployment's lines already count the pods of its ReplicaSets.
    if object.resource == ResourceId::REPLICA_SETS && object.meta.controller().is_some() {
        return;
    }
    let count = |keys: [&str; 2]| keys.iter().find_map(|key| status[key].as_u64()).unwrap_or(0);
    let (ready, all) =
        (count(["readyReplicas", "numberReady"]), count(["replicas", "currentNumberScheduled"]));
    let updated = count(["updatedReplicas", "updatedNumberScheduled"]);
    let rolling = object.resource != ResourceId::REPLICA_SETS && updated < all;
    state.say(
        "pods",
        format!(
            "{ready}/{all} ready{}",
            if rolling { format!(" ({updated} updated)") } else { String::new() }
        ),
    );
}

fn job(state: &mut State, Version { value, in_detail, .. }: Version<'_>) {
    if in_detail {
        for key in ["active", "succeeded", "failed"] {
            state.field(key, &value["status"][key].as_u64().unwrap_or(0).into());
        }
        state.conditions(value, |name, _| !matches!(name, "SuccessCriteriaMet" | "FailureTarget"));
    }
}
