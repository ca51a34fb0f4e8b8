//! What is kept of one version of an object.

use std::collections::BTreeMap;

use podsim_apiserver::{Change, ChangeKind, ResourceId, json::Json};
use serde_json::Value;

/// The fact that an object is on its way out, or gone.
pub const DELETION: &str = "deletion";
pub const GONE: &str = "gone";
pub const PHASE: &str = "phase";
/// The numbers in its status that are not zero.
pub const COUNTERS: &str = "counters";

/// Facts in words. A condition's key is its type, and a container's is its name in brackets.
#[derive(Clone, Debug, Default)]
pub struct State {
    /// In seconds since the first step.
    pub at: f64,
    pub facts: BTreeMap<String, String>,
}

/// The time is not part of it.
impl PartialEq for State {
    fn eq(&self, other: &Self) -> bool {
        self.facts == other.facts
    }
}

impl State {
    pub fn after(change: &Change, at: f64) -> Self {
        let mut state = Self { at, facts: BTreeMap::new() };
        if change.kind == ChangeKind::Deleted {
            state.set(DELETION, GONE);
            return state;
        }
        let (meta, object) = (&change.object.meta, change.object.value());
        let (status, is_node) = (&object["status"], change.object.resource == ResourceId::NODES);
        match meta.deletion_grace_period_seconds {
            _ if !meta.is_terminating() => {}
            Some(grace) if change.object.resource == ResourceId::PODS => {
                state.set(DELETION, format!("grace {grace}"));
            }
            _ => state.set(DELETION, "asked"),
        }
        state.set(PHASE, status["phase"].text());
        state.set("reason", status["reason"].text());
        let conditions = status["conditions"].items().iter();
        for condition in conditions.filter(|it| !is_node || it["type"] == "Ready") {
            let words = format!("{} {}", condition["status"].text(), condition["reason"].text());
            state.set(condition["type"].text(), words.trim_end());
        }
        let lists = ["initContainerStatuses", "containerStatuses"];
        for container in lists.iter().flat_map(|list| status[list].items()) {
            state.set(&format!("[{}]", container["name"].text()), describe(container));
        }
        let numbers = status.entries().filter(|(key, value)| {
            value.as_i64().is_some_and(|number| number != 0)
                && !matches!(key.as_str(), "observedGeneration" | "collisionCount")
        });
        state.set(
            COUNTERS,
            numbers.map(|(key, value)| format!("{key} {value}")).collect::<Vec<_>>().join(", "),
        );
        state
    }

    /// An empty fact is none.
    pub fn set(&mut self, key: &str, fact: impl Into<String>) {
        match fact.into() {
            fact if fact.is_empty() => self.facts.remove(key),
            fact => self.facts.insert(key.to_owned(), fact),
        };
    }

    pub fn get(&self, key: &str) -> &str {
        self.facts.get(key).map_or("", String::as_str)
    }

    /// The same moment, with only some of its facts.
    pub fn only(&self, keep: impl Fn(&str) -> bool) -> Self {
        let mut part = self.clone();
        part.facts.retain(|key, _| keep(key));
        part
    }
}

/// Drops each state that repeats the one before.
pub fn distinct(states: impl IntoIterator<Item = State>) -> Vec<State> {
    let mut states: Vec<_> = states.into_iter().collect();
    states.dedup();
    states
}

/// Such as `terminated Error 1, restarts 2`.
fn describe(container: &Value) -> String {
    let state = container["state"].entries().next();
    let (name, detail) = state.map_or(("unknown", &Value::Null), |(name, detail)| (name, detail));
    let mut words = format!("{name} {}", detail["reason"].text()).trim_end().to_owned();
    words.extend(detail["exitCode"].as_i64().map(|code| format!(" {code}")));
    words += &format!(", restarts {}", container["restartCount"].as_u64().unwrap_or(0));
    if container["ready"] == true {
        words += ", ready";
    }
    words
}
