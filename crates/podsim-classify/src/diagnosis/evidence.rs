//! Quotations from the objects that a finding rests on.

use k8s_openapi::api::core::v1::{Event, PodCondition};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// The kind of object that is quoted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Source {
    /// The pod.
    Pod,
    /// Its node.
    Node,
    /// One of its events.
    Event,
}

/// A field that supports a finding.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Evidence {
    /// The kind of object.
    pub source: Source,
    /// The name of the node or the event.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// Where in the object, as `kubectl get -o jsonpath='{PATH}'` takes it:
    /// `.status.conditions[?(@.type=="Ready")].status`.
    pub path: String,
    /// What stands there. It may be any text that a container chose to write.
    pub value: Value,
}

impl Evidence {
    pub(super) fn pod(path: impl Into<String>, value: impl Into<Value>) -> Self {
        Self { source: Source::Pod, name: None, path: path.into(), value: value.into() }
    }

    /// A string of the pod, unless it is empty.
    pub(super) fn text(path: impl Into<String>, text: &str) -> Option<Self> {
        (!text.is_empty()).then(|| Self::pod(path, text))
    }

    pub(super) fn time(path: impl Into<String>, time: &Time) -> Self {
        Self::pod(path, json!(time))
    }

    pub(super) fn found_in(self, source: Source, name: &Option<String>) -> Self {
        Self { source, name: name.clone(), ..self }
    }

    /// The status of a condition, with its reason and message.
    pub(super) fn condition(condition: &PodCondition) -> impl Iterator<Item = Self> + use<> {
        let path = condition_path(&condition.type_);
        let status = Self::pod(format!("{path}.status"), condition.status.as_str());
        [status].into_iter().chain(Self::explanation(&path, &condition.reason, &condition.message))
    }

    pub(super) fn event(event: &Event) -> impl Iterator<Item = Self> {
        Self::explanation("", &event.reason, &event.message)
            .map(|field| field.found_in(Source::Event, &event.metadata.name))
    }

    /// The reason and the message under `path`, as far as they are given.
    pub(super) fn explanation(
        path: &str,
        reason: &Option<String>,
        message: &Option<String>,
    ) -> impl Iterator<Item = Self> + use<> {
        let reason = Self::text(format!("{path}.reason"), crate::text(reason));
        reason.into_iter().chain(Self::text(format!("{path}.message"), crate::text(message)))
    }
}

/// The path of a list's item, by key and not by index, so that it survives reordering.
pub(super) fn item_path(list: &str, key: &str, value: &str) -> String {
    format!("{list}[?(@.{key}=={})]", Value::from(value))
}

pub(super) fn condition_path(type_: &str) -> String {
    item_path(".status.conditions", "type", type_)
}
