//! Decides whether an occurrence is a new Event, a repeat of one, or spam. The numbers are client-go's.

use std::{collections::BTreeMap, mem};

use k8s_openapi::jiff::Timestamp;

use super::{Severity, Subject};
use crate::frame::{recent::Recent, time::after_secs};

const SPAM_BURST: i64 = 25;
const SPAM_REFILL_SECS: i64 = 300;
/// So many different messages for one reason, with no longer a pause than this, are combined.
const SIMILAR_MESSAGES: usize = 10;
const SIMILAR_PAUSE_SECS: i64 = 600;
/// A series ends after this pause. While it goes on, it is written this often.
const SERIES_PAUSE_SECS: i64 = 360;
const SERIES_REFRESH_SECS: i64 = 1800;

const MAX_SUBJECTS: usize = 4096;
const MAX_EVENTS_PER_SUBJECT: usize = 64;

pub(super) struct Occurrence<'a> {
    pub subject: &'a Subject,
    pub severity: Severity,
    pub reason: &'a str,
    pub action: &'a str,
    pub message: &'a str,
}

/// An Event as it is to be written.
#[derive(Clone)]
pub(super) struct Report {
    pub name: String,
    pub message: String,
    pub count: i32,
    pub first: Timestamp,
}

/// Remembers the subjects of the latest Events.
#[derive(Default)]
pub(super) struct Correlator {
    histories: Recent<History, MAX_SUBJECTS>,
}

#[derive(Default)]
struct History {
    /// For each severity, when its bucket of tokens is full again.
    refilled: [Option<Timestamp>; 2],
    similar: BTreeMap<String, Similar>,
    events: Vec<Known>,
}

#[derive(Default)]
struct Similar {
    messages: Vec<String>,
    last: Timestamp,
}

struct Known {
    identity: String,
    report: Report,
    seen: Timestamp,
    written: Timestamp,
}

impl Correlator {
    /// The core `v1` Event to write, unless there have been too many.
    pub fn count(
        &mut self,
        occurrence: &Occurrence<'_>,
        now: Timestamp,
        new_name: impl FnOnce() -> String,
    ) -> Option<Report> {
        let Occurrence { subject, severity, reason, message, .. } = *occurrence;
        let history = self.histories.get_or_default(&subject.uid);
        let group = format!("{severity:?} {reason}");
        let (identity, message) = if history.is_one_of_many(&group, message, now) {
            (group, format!("(combined from similar events): {message}"))
        } else {
            (format!("{group} {} {message}", subject.field_path), message.to_owned())
        };
        let known = history.repeat(identity, now, new_name);
        known.report.message = message;
        let report = known.report.clone();
        history.take_token(severity, now).then_some(report)
    }

    /// The `events.k8s.io` Event to write. Most repeats are only counted.
    pub fn extend_series(
        &mut self,
        occurrence: &Occurrence<'_>,
        now: Timestamp,
        new_name: impl FnOnce() -> String,
    ) -> Option<Report> {
        let Occurrence { subject, severity, reason, action, message } = *occurrence;
        let history = self.histories.get_or_default(&subject.uid);
        history.events.retain(|known| now <= after_secs(known.seen, SERIES_PAUSE_SECS));
        let identity = format!("{severity:?} {reason} {action} {}", subject.resource_version);
        let known = history.repeat(identity, now, new_name);
        if known.report.count == 1 {
            known.report.message = message.to_owned();
        }
        (known.report.count <= 2 || now >= after_secs(known.written, SERIES_REFRESH_SECS)).then(
            || {
                known.written = now;
                known.report.clone()
            },
        )
    }
}

impl History {
    fn is_one_of_many(&mut self, group: &str, message: &str, now: Timestamp) -> bool {
        let similar = self.similar.entry(group.to_owned()).or_default();
        if now > after_secs(mem::replace(&mut similar.last, now), SIMILAR_PAUSE_SECS) {
            similar.messages.clear();
        }
        if similar.messages.iter().any(|seen| seen == message) {
            return false;
        }
        similar.messages.push(message.to_owned());
        let many = similar.messages.len() >= SIMILAR_MESSAGES;
        if many {
            similar.messages.remove(0);
        }
        many
    }

    fn repeat(
        &mut self,
        identity: String,
        now: Timestamp,
        new_name: impl FnOnce() -> String,
    ) -> &mut Known {
        let index = self.events.iter().position(|known| known.identity == identity);
        let index = index.unwrap_or_else(|| {
            if self.events.len() >= MAX_EVENTS_PER_SUBJECT {
                self.events.remove(0);
            }
            let report = Report { name: new_name(), message: String::new(), count: 0, first: now };
            self.events.push(Known { identity, report, seen: now, written: now });
            self.events.len() - 1
        });
        let known = &mut self.events[index];
        known.report.count = known.report.count.saturating_add(1);
        known.seen = now;
        known
    }

    fn take_token(&mut self, severity: Severity, now: Timestamp) -> bool {
        let refilled = &mut self.refilled[severity as usize];
        let then = after_secs(refilled.map_or(now, |at| at.max(now)), SPAM_REFILL_SECS);
        let allowed = then <= after_secs(now, SPAM_BURST * SPAM_REFILL_SECS);
        if allowed {
            *refilled = Some(then);
        }
        allowed
    }
}
