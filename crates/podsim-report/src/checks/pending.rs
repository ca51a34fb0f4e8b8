//! When to give up on a pod that does not start.
//!
//! Each check that applies yields a finding with the time at which it falls due. None of them
//! depends on the present, so time alone never turns a verdict back to waiting.

use std::{cmp::Reverse, time::Duration};

use k8s_openapi::{
    api::core::v1::{Event, Pod},
    jiff::Timestamp,
};
use podsim_kube::{duration::format, pod, time::after};
use serde::Deserialize;

use crate::{
    facts::{self, container_of, event_time, moment, text},
    settings::{EventType, Pattern, duration, some_duration},
};

/// The Events that show that a start has got past what was wrong before.
const PROGRESS: [&str; 5] = ["Scheduled", "Pulling", "Pulled", "Created", "Started"];

/// What to do about a pod that is `Pending` or `Unknown`. The greater is the worse.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[non_exhaustive]
pub enum Verdict {
    /// It may yet start.
    Wait,
    /// Delete it, and return its lease.
    Retry,
    /// Report that it has failed, and delete it.
    Fail,
}

/// The rules for pods that do not start: the `pendingChecks` of the [`Settings`](crate::Settings).
///
/// [`Default`] gives Armada's rules, as `enabled: true` does. A watcher has none unless its settings
/// ask for them, because each verdict deletes a pod.
#[derive(Clone, Debug, Deserialize)]
#[serde(from = "Written")]
pub struct PendingChecks(Written);

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
struct Written {
    enabled: Option<bool>,
    #[serde(deserialize_with = "some_duration")]
    deadline_for_init_containers: Option<Duration>,
    #[serde(deserialize_with = "some_duration")]
    deadline_for_node_assignment: Option<Duration>,
    #[serde(deserialize_with = "some_duration")]
    deadline_for_updates: Option<Duration>,
    #[serde(deserialize_with = "some_duration")]
    deadline_for_start: Option<Duration>,
    #[serde(deserialize_with = "some_duration")]
    deadline_for_unknown: Option<Duration>,
    events: Option<Vec<EventRule>>,
    container_statuses: Option<Vec<WaitingRule>>,
}

impl From<Written> for PendingChecks {
    fn from(written: Written) -> Self {
        match written.enabled {
            Some(false) => Self::none(),
            Some(true) => Self(written.or_armadas()),
            None => Self(written),
        }
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct EventRule {
    name: Option<String>,
    regexp: Pattern,
    #[serde(default)]
    inverse: bool,
    #[serde(rename = "type")]
    kind: EventType,
    #[serde(default, deserialize_with = "duration")]
    grace_period: Duration,
    action: Verdict,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct WaitingRule {
    name: Option<String>,
    /// Armada's rules name the state, and there is only this one.
    #[serde(default, rename = "state")]
    _state: State,
    reason_regexp: Pattern,
    #[serde(default)]
    inverse: bool,
    #[serde(default, deserialize_with = "duration")]
    grace_period: Duration,
    action: Verdict,
}

#[derive(Clone, Copy, Debug, Default, Deserialize)]
enum State {
    #[default]
    Waiting,
}

impl Default for PendingChecks {
    fn default() -> Self {
        Self(Written::default().or_armadas())
    }
}

impl Written {
    /// With Armada's value for each key that is left out.
    fn or_armadas(mut self) -> Self {
        use Verdict::{Fail, Retry};
        let minutes = Duration::from_mins;
        let warning = |name: &str, regexp, inverse, seconds, action| EventRule {
            name: Some(name.to_owned()),
            regexp: Pattern::built_in(regexp),
            inverse,
            kind: EventType::Warning,
            grace_period: Duration::from_secs(seconds),
            action,
        };
        let waiting = |name: &str, regexp, grace, action| WaitingRule {
            name: Some(name.to_owned()),
            _state: State::Waiting,
            reason_regexp: Pattern::built_in(regexp),
            inverse: false,
            grace_period: minutes(grace),
            action,
        };
        let containerd = "Failed to pull image.* failed to pull and unpack image";
        let docker = "Failed to pull image.*code = Unknown desc = Error response from daemon";
        self.deadline_for_init_containers.get_or_insert(minutes(5));
        self.deadline_for_node_assignment.get_or_insert(minutes(5));
        self.deadline_for_updates.get_or_insert(minutes(5));
        self.deadline_for_start.get_or_insert(minutes(30));
        self.deadline_for_unknown.get_or_insert(minutes(5));
        self.events.get_or_insert(vec![
            warning("pull-failed", containerd, false, 90, Fail),
            warning("pull-failed", docker, false, 90, Fail),
            warning("warning", "nodes are available", true, 300, Retry),
        ]);
        self.container_statuses.get_or_insert(vec![
            waiting("invalid-image", "InvalidImageName", 0, Fail),
            waiting("pull-back-off", "ImagePullBackOff|ErrImagePull", 15, Retry),
            waiting("waiting", "", 5, Retry),
        ]);
        self
    }
}

/// A reason to give up on a pod, from some time on. Of two that are due, the lesser decides.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Finding {
    step: Step,
    pub verdict: Reverse<Verdict>,
    pub due: Timestamp,
    pub check: String,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Step {
    Unknown,
    InitContainers,
    NodeAssignment,
    Updates,
    Rules,
    Start,
}

impl Finding {
    /// Whether the pod got as far as a node.
    pub fn was_attempted(&self) -> bool {
        self.step != Step::NodeAssignment
    }
}

impl PendingChecks {
    pub(crate) fn none() -> Self {
        Self(Written::default())
    }

    /// The verdict on a pod at `now`. Events about other objects are ignored, and so is their order.
    pub fn verdict<'a>(
        &self,
        pod: &Pod,
        events: impl IntoIterator<Item = &'a Event>,
        now: Timestamp,
    ) -> Verdict {
        let events: Vec<_> = events.into_iter().filter(|it| facts::is_about(it, pod)).collect();
        let due = self.findings(pod, &events).into_iter().filter(|finding| finding.due <= now);
        due.min().map_or(Verdict::Wait, |finding| finding.verdict.0)
    }

    /// All that is or will be held against a pod, if nothing changes.
    pub(crate) fn findings(&self, pod: &Pod, events: &[&Event]) -> Vec<Finding> {
        let Some(changed) = facts::last_change(pod) else {
            return Vec::new();
        };
        let mut findings = Vec::new();
        let mut deadline = |step, verdict, check: &str, since: Option<_>, limit, what: &str| {
            // A deadline of 0 is off.
            if let Some((since, limit)) = since.zip(limit).filter(|_| limit > Some(Duration::ZERO))
            {
                findings.push(Finding {
                    step,
                    verdict: Reverse(verdict),
                    due: after(since, limit),
                    check: check.to_owned(),
                    message: format!("{what} for {}.", format(limit)),
                });
            }
        };
        // To run again what has begun to run is not for the watcher to decide.
        let give_up = if facts::started_apps(pod) > 0 { Verdict::Fail } else { Verdict::Retry };
        if pod::phase(pod) == "Unknown" {
            let (limit, what) = (self.0.deadline_for_unknown, "The pod's state has been unknown");
            deadline(Step::Unknown, give_up, "unknown", Some(changed), limit, what);
        }
        if pod::phase(pod) != "Pending" {
            return findings;
        }
        let (limit, what) =
            (self.0.deadline_for_init_containers, "Init containers have not completed");
        deadline(Step::InitContainers, Verdict::Fail, "init", unfinished_init(pod), limit, what);

        let is_bound = pod::node_name(pod).is_some();
        let (limit, what) = (self.0.deadline_for_node_assignment, "The pod has found no node");
        let since = (!is_bound).then_some(changed);
        deadline(Step::NodeAssignment, Verdict::Retry, "no-node", since, limit, what);

        let is_scheduling =
            |it: &&Event| matches!(text(&it.reason), "Scheduled" | "FailedScheduling");
        let is_silent = facts::statuses(pod).next().is_none() && events.iter().all(is_scheduling);
        let (limit, what) = (self.0.deadline_for_updates, "The pod's node has said nothing of it");
        let since = (is_silent && is_bound).then_some(changed);
        deadline(Step::Updates, Verdict::Retry, "no-updates", since, limit, what);

        // It counts from the pod's creation, which a flapping condition cannot move.
        let (limit, what) = (self.0.deadline_for_start, "The pod has been pending");
        let since = moment(&pod.metadata.creation_timestamp);
        deadline(Step::Start, give_up, "no-start", since, limit, what);

        if !is_silent {
            findings.extend(self.by_rule(pod, events, changed));
        }
        findings
    }

    /// For each Event and each waiting container, only the first rule that matches counts.
    fn by_rule(&self, pod: &Pod, events: &[&Event], changed: Timestamp) -> Vec<Finding> {
        let finding = |index: usize, name: &Option<String>, grace, action, message| {
            (action != Verdict::Wait).then(|| Finding {
                step: Step::Rules,
                verdict: Reverse(action),
                due: after(changed, grace),
                check: name.clone().unwrap_or_else(|| format!("check-{index}")),
                message,
            })
        };
        let current = events.iter().filter(|event| !is_superseded(event, pod, events));
        let by_event = current.filter_map(|event| {
            let message = text(&event.message);
            let (index, rule) = (self.0.events.iter().flatten().enumerate())
                .find(|(_, it)| it.kind.is_of(event) && it.regexp.matches(message) != it.inverse)?;
            finding(index, &rule.name, rule.grace_period, rule.action, message.to_owned())
        });
        let by_status = facts::statuses(pod).filter_map(|status| {
            let (waiting, reason) = (pod::waiting(status)?, pod::waiting_reason(status));
            let (index, rule) = (self.0.container_statuses.iter().flatten().enumerate())
                .find(|(_, it)| it.reason_regexp.matches(reason) != it.inverse)?;
            let mut message = format!("Container {} is waiting: {reason}", status.name);
            message.extend(waiting.message.iter().flat_map(|said| [": ", said]));
            finding(index, &rule.name, rule.grace_period, rule.action, message)
        });
        by_event.chain(by_status).collect()
    }
}

/// The earliest current start of an init container, unless all of them have completed.
fn unfinished_init(pod: &Pod) -> Option<Timestamp> {
    let statuses = || pod::blocking_init_statuses(pod);
    let is_done = statuses().all(|it| pod::terminated(it).is_some_and(|exit| exit.exit_code == 0));
    statuses().filter_map(facts::current_start).min().filter(|_| !is_done)
}

/// Whether the pod, or the container that a warning is about, has moved on since.
fn is_superseded(event: &Event, pod: &Pod, events: &[&Event]) -> bool {
    let container = container_of(event);
    let is_progress = |other: &&Event| {
        PROGRESS.contains(&text(&other.reason))
            && (container.is_none() || container_of(other) == container)
            && event_time(other) > event_time(event)
    };
    let is_past_waiting = facts::statuses(pod).any(|status| {
        Some(&*status.name) == container
            && (pod::running(status).is_some()
                || pod::terminated(status).is_some_and(|exit| exit.exit_code == 0))
    });
    let has_found_a_node =
        text(&event.reason) == "FailedScheduling" && pod::node_name(pod).is_some();
    facts::is_warning(event)
        && (is_past_waiting || has_found_a_node || events.iter().any(is_progress))
}
