//! What is written down about a run: on its pod, and in the outbox once the pod is going.
//!
//! An event enters the journal before it is sent, so a repeat is identical. It leaves the journal
//! in the write that marks it as delivered. Every write holds only for the version of the pod that
//! was judged, so one outcome wins, and no mark lands on a later pod of the same name.
//!
//! Later releases have to read this format.

use std::collections::BTreeMap;

use k8s_openapi::{api::core::v1::Pod, jiff::Timestamp};
use kube::ResourceExt;
use serde::{Deserialize, Serialize};

use crate::{Event, EventKind, facts::text, settings::Config};

pub(super) const JOURNAL: &str = "journal";
pub(super) const OUTCOME: &str = "outcome";
/// Stands beside the finalizer, and has the selector of the watcher that holds the pod.
pub(super) const SELECTOR: &str = "selector";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Journal {
    pub plan: Plan,
    /// Undelivered, by sequence number.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pending: Vec<Event>,
    /// The slots of events that the sink rejected, and that the run has gone on without.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub dropped: Vec<String>,
    /// A journal that was copied to another pod means nothing.
    pub uid: String,
}

/// Whether the run has ended, and what is to become of its pod.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum Plan {
    /// It has no outcome yet.
    #[default]
    Open,
    /// The pod stays until it is cleaned up.
    Keep,
    /// The pod is deleted once the sink has the outcome.
    ReportThenDelete,
    /// The same, for a pod that someone else has deleted in vain.
    ReportThenForce,
    /// The pod is deleted, and there is no outcome.
    Cancel,
    /// The outcome is held back until the pod is gone, and may still be revised.
    DeleteThenReport {
        /// If the pod is deleted for not starting: how many of its app containers had started.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        started: Option<usize>,
    },
    /// Nothing but the finalizer keeps the pod. The journal is final, and moves to the outbox.
    Leave,
}

/// What the sink said to an event, until that is written down.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Answer {
    Delivered,
    Rejected { at: Timestamp },
}

/// By the event's id.
pub(super) type Answers = BTreeMap<String, Answer>;

impl Journal {
    pub fn of(pod: &Pod, run: &str, config: &Config) -> Self {
        let uid = text(&pod.metadata.uid);
        let written = pod.annotations().get(&config.key(JOURNAL));
        let read = written.and_then(|json| serde_json::from_str::<Self>(json).ok());
        read.filter(|journal| journal.uid == uid).unwrap_or_else(|| Self {
            plan: if is_marked(pod, OUTCOME, run, config) { Plan::Keep } else { Plan::Open },
            uid: uid.to_owned(),
            ..Self::default()
        })
    }

    /// Whether the marks alone say as much.
    pub fn is_implied(&self) -> bool {
        matches!(self.plan, Plan::Open | Plan::Keep)
            && self.pending.is_empty()
            && self.dropped.is_empty()
    }

    pub fn to_json(&self) -> String {
        serde_json::to_string(self).unwrap_or_default()
    }

    pub fn has(&self, slot: &str) -> bool {
        self.pending.iter().any(|event| event.slot() == slot)
            || self.dropped.iter().any(|dropped| dropped == slot)
    }

    pub fn add(&mut self, event: Event) {
        let place = self.pending.partition_point(|other| other.sequence <= event.sequence);
        self.pending.insert(place, event);
    }

    pub fn outcome(&self) -> Option<&Event> {
        self.pending.iter().find(|event| event.kind.is_outcome())
    }

    pub fn take_outcome(&mut self) -> Option<Event> {
        self.pending.extract_if(.., |event| event.kind.is_outcome()).next()
    }

    /// Takes out the events that have been answered, and returns the delivered ones. A rejected
    /// outcome stays, to be offered again.
    pub fn settle(&mut self, answers: &Answers) -> Vec<Event> {
        let mut delivered = Vec::new();
        for event in std::mem::take(&mut self.pending) {
            match answers.get(&event.id) {
                Some(Answer::Delivered) => delivered.push(event),
                Some(_) if !event.kind.is_outcome() => self.dropped.push(event.slot().to_owned()),
                _ => self.pending.push(event),
            }
        }
        delivered
    }

    /// The events whose turn it is. One that changes state waits until the one before it has left
    /// the journal, or a crash could repeat that one after it.
    pub fn sendable(&self) -> impl Iterator<Item = &Event> {
        let is_diagnostic = |event: &&Event| event.kind == EventKind::DebugInfo;
        let first = self.pending.iter().find(|event| !is_diagnostic(event));
        first.into_iter().chain(self.pending.iter().filter(is_diagnostic))
    }
}

/// A mark holds the id of the run, so one that came with a copied manifest does not count.
pub(super) fn is_marked(pod: &Pod, slot: &str, run: &str, config: &Config) -> bool {
    pod.annotations().get(&config.key(slot)).is_some_and(|marked| marked == run)
}
