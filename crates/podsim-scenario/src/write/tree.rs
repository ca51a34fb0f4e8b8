//! Builds YAML key by key, and shows it on one line.

use std::time::Duration;

use podsim_kube::yaml;
use serde::Serialize;
use serde_json::Value;

use super::time;

/// YAML in the making. Unlike JSON values, it keeps keys in the order that reads best.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Yaml {
    Json(Value),
    List(Vec<Yaml>),
    Map(Vec<(String, Yaml)>),
}

impl Serialize for Yaml {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Json(value) => value.serialize(serializer),
            Self::List(items) => serializer.collect_seq(items),
            Self::Map(entries) => {
                serializer.collect_map(entries.iter().map(|(key, value)| (key, value)))
            }
        }
    }
}

impl Yaml {
    pub fn map() -> Self {
        Self::Map(Vec::new())
    }

    pub fn of(value: impl Serialize) -> Self {
        Self::Json(serde_json::to_value(value).unwrap_or_default())
    }

    pub fn list<T>(items: impl IntoIterator<Item = T>, item: impl Fn(T) -> Self) -> Self {
        Self::List(items.into_iter().map(item).collect())
    }

    /// Adds a key.
    pub fn with(mut self, key: &str, value: Self) -> Self {
        if let Self::Map(entries) = &mut self {
            entries.push((key.to_owned(), value));
        }
        self
    }

    /// Adds a key with a plain value.
    pub fn set(self, key: &str, value: impl Serialize) -> Self {
        self.with(key, Self::of(value))
    }

    /// Adds a key if there is a value for it.
    pub fn maybe(self, key: &str, value: Option<Self>) -> Self {
        value.into_iter().fold(self, |map, value| map.with(key, value))
    }

    /// Adds a key unless its value is the default of its type.
    pub fn unless_default<T: Default + PartialEq>(
        self,
        key: &str,
        value: &T,
        write: impl FnOnce(&T) -> Self,
    ) -> Self {
        self.maybe(key, (*value != T::default()).then(|| write(value)))
    }

    /// Adds a key with a plain value, unless that is the default of its type.
    pub fn plain<T: Default + PartialEq + Serialize>(self, key: &str, value: &T) -> Self {
        self.unless_default(key, value, |value| Self::of(value))
    }

    /// Adds a key unless the duration is zero.
    pub fn time(self, key: &str, value: Duration) -> Self {
        self.unless_default(key, &value, |value| time(*value))
    }

    /// Adds a list unless it is empty.
    pub fn items<T>(self, key: &str, items: &[T], item: impl Fn(&T) -> Self) -> Self {
        self.maybe(key, (!items.is_empty()).then(|| Self::list(items, item)))
    }
}

/// `yaml` in flow style.
pub(super) fn flow(yaml: &Yaml) -> String {
    let joined = |parts: Vec<String>| parts.join(", ");
    let entry = |key: &String, value: &Yaml| format!("{key}: {}", flow(value));
    match yaml {
        Yaml::Map(entries) => format!(
            "{{{}}}",
            joined(entries.iter().map(|(key, value)| entry(key, value)).collect())
        ),
        Yaml::List(items) => format!("[{}]", joined(items.iter().map(flow).collect())),
        Yaml::Json(Value::Object(entries)) => flow(&Yaml::Map(
            entries.iter().map(|(key, value)| (key.clone(), Yaml::of(value))).collect(),
        )),
        Yaml::Json(Value::Array(items)) => flow(&Yaml::list(items, Yaml::of)),
        Yaml::Json(Value::String(text)) if needs_no_quotes(text) => text.clone(),
        Yaml::Json(scalar) => scalar.to_string(),
    }
}

fn needs_no_quotes(text: &str) -> bool {
    !text.contains([',', '[', ']', '{', '}', ':'])
        && yaml::to_string(text).is_ok_and(|written| written.trim_end() == text)
}
