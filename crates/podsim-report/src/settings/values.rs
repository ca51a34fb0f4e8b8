//! The values that settings are made of.

use std::{sync::OnceLock, time::Duration};

use regex::Regex;
use serde::{Deserialize, Deserializer, de::Error};
use serde_json::Value;

/// Reads `90s` or `1h30m`. YAML makes a number of `0`.
pub(crate) fn duration<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
    let text = match Value::deserialize(deserializer)? {
        Value::String(text) => text,
        other => other.to_string(),
    };
    podsim_kube::duration::parse(&text).map_err(D::Error::custom)
}

/// For a key that asks for something by being there.
pub(crate) fn some_duration<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<Duration>, D::Error> {
    duration(deserializer).map(Some)
}

/// A regular expression that may match anywhere in a text. The default matches any.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Pattern {
    source: String,
    compiled: OnceLock<Option<Regex>>,
}

impl Pattern {
    /// One of the defaults. Most are never needed, so it is compiled on first use.
    pub fn built_in(source: &str) -> Self {
        Self { source: source.to_owned(), compiled: OnceLock::new() }
    }

    pub fn matches(&self, text: &str) -> bool {
        let compiled = || self.compiled.get_or_init(|| Regex::new(&self.source).ok()).as_ref();
        self.source.is_empty() || compiled().is_some_and(|regex| regex.is_match(text))
    }

    /// As [`matches`](Self::matches), but no text is no evidence.
    pub fn finds(&self, text: &str) -> bool {
        !text.is_empty() && self.matches(text)
    }
}

impl TryFrom<String> for Pattern {
    type Error = regex::Error;

    fn try_from(source: String) -> Result<Self, regex::Error> {
        Ok(Self { compiled: Some(Regex::new(&source)?).into(), source })
    }
}

/// The type of a Kubernetes Event.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
pub(crate) enum EventType {
    Normal,
    Warning,
}

impl EventType {
    pub fn is_of(self, event: &k8s_openapi::api::core::v1::Event) -> bool {
        crate::facts::is_warning(event) == (self == Self::Warning)
    }
}
