//! Retry or fail: the rules that judge a pod. All are pure.

mod categories;
mod failed;
mod pending;

use k8s_openapi::api::core::v1::Event;
use serde::Deserialize;

pub use self::pending::{PendingChecks, Verdict};
pub(crate) use self::{categories::Categories, failed::FailedChecks, pending::Finding};
use crate::{
    facts::text,
    settings::{EventType, Pattern},
};

/// Picks Events by their message, and perhaps by their type and reason.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct EventMatcher {
    regexp: Pattern,
    #[serde(rename = "type")]
    kind: Option<EventType>,
    #[serde(default)]
    reason: String,
}

impl EventMatcher {
    fn matches(&self, event: &Event) -> bool {
        self.kind.is_none_or(|kind| kind.is_of(event))
            && (self.reason.is_empty() || self.reason == text(&event.reason))
            && self.regexp.finds(text(&event.message))
    }
}
