//! Which failures deserve another try.

use k8s_openapi::api::core::v1::{Event, Pod};
use podsim_kube::pod;
use serde::Deserialize;

use super::EventMatcher;
use crate::{
    facts::{self, text},
    settings::Pattern,
};

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct FailedChecks {
    container_statuses: Vec<ContainerRule>,
    events: Vec<EventMatcher>,
    pod_statuses: Vec<StatusRule>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct ContainerRule {
    #[serde(default)]
    container_name_regexp: Pattern,
    message_regexp: Pattern,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct StatusRule {
    regexp: Pattern,
    #[serde(default)]
    reason: String,
}

impl FailedChecks {
    /// The text for which a failed pod is to be tried again.
    pub fn retryable<'a>(&self, pod: &'a Pod, events: &[&'a Event]) -> Option<&'a str> {
        // What has run may have had effects, so only its own words count.
        if facts::statuses(pod).any(facts::has_started) {
            return facts::statuses(pod).find_map(|status| {
                let message = text(&facts::failed_exit(status)?.message);
                let applies = |rule: &ContainerRule| {
                    rule.container_name_regexp.matches(&status.name)
                        && rule.message_regexp.matches(message)
                };
                self.container_statuses.iter().any(applies).then_some(message)
            });
        }
        let by_event = self.events.iter().find_map(|rule| {
            events.iter().filter(|event| rule.matches(event)).map(|it| text(&it.message)).min()
        });
        let applies = |rule: &StatusRule| {
            (rule.reason.is_empty() || rule.reason == pod::reason(pod))
                && rule.regexp.matches(pod::message(pod))
        };
        by_event.or_else(|| self.pod_statuses.iter().any(applies).then(|| pod::message(pod)))
    }
}
