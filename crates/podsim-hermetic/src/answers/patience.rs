//! How long a peer may be silent.
//!
//! A slow answer looks like none at all. So the first waits are long, and they get shorter for a
//! kind of question that goes unanswered time after time, as a long poll does.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

/// The longest silence, under the default stall budget.
const LONGEST: Duration = Duration::from_secs(1);
/// So many waits in vain take the longest time. Later ones take a quarter of it.
const LONG_MISSES: u32 = 2;
/// After so many in a row, only a prompt answer is waited for.
const HOPELESS_MISSES: u32 = 6;
const PROMPT: Duration = Duration::from_millis(10);
/// An answer that keeps trickling is waited for this many times as long as a silence.
pub(super) const TRICKLE: u32 = 5;

/// What a run's peers have answered and what not. Its clones share that.
#[derive(Clone, Debug, Default)]
pub struct Experience(Arc<Mutex<BTreeMap<Topic, Record>>>);

/// Questions that are expected to fare alike.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Topic {
    pub peer: usize,
    pub subject: Subject,
    pub stage: Stage,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Subject {
    Connection,
    Greeting,
    /// The method and the target, without what looks like an identifier.
    Http1(String),
    Http2,
    Bytes {
        is_short: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Stage {
    /// Nothing of the answer has come.
    Unheard,
    /// The protocol says that more is to come.
    Unfinished,
    /// Only silence shows that no more is to come, so each such wait ends in vain.
    PerhapsFinished,
}

#[derive(Debug, Default)]
struct Record {
    misses: u32,
    misses_in_a_row: u32,
    /// The longest silence that the peer has ended.
    slowest: Option<Duration>,
}

/// The terms of one wait.
#[derive(Clone, Copy)]
pub(super) struct Allowance {
    pub silence: Duration,
    earlier_misses: u32,
}

#[derive(Clone)]
pub(crate) struct Patience {
    longest: Duration,
    experience: Experience,
}

impl Patience {
    pub fn new(stall_budget: Duration, experience: Experience) -> Self {
        // A silence and a trickle after it have to fit into the budget.
        let longest = (stall_budget / 20).max(LONGEST).min(stall_budget / (TRICKLE + 3));
        Self { longest, experience }
    }

    fn with_record<T>(&self, topic: &Topic, act: impl FnOnce(&mut Record) -> T) -> T {
        let mut records = self.experience.0.lock().unwrap_or_else(PoisonError::into_inner);
        act(records.entry(topic.clone()).or_default())
    }

    pub(super) fn allowance(&self, topic: &Topic) -> Allowance {
        let is_a_guess =
            topic.stage == Stage::PerhapsFinished || topic.subject == Subject::Greeting;
        let may_be_one_way = matches!(topic.subject, Subject::Bytes { .. } | Subject::Greeting)
            && topic.stage == Stage::Unheard;
        self.with_record(topic, |record| {
            let least = if record.misses < LONG_MISSES && !is_a_guess {
                self.longest
            } else if record.misses_in_a_row < HOPELESS_MISSES {
                self.longest / 4
            } else if may_be_one_way && record.slowest.is_none() {
                Duration::ZERO
            } else {
                PROMPT
            };
            let silence = least.max(record.slowest.unwrap_or_default() * 2).min(self.longest);
            Allowance { silence, earlier_misses: record.misses }
        })
    }

    pub(super) fn note_heard(&self, topic: &Topic, after: Duration) {
        self.with_record(topic, |record| record.slowest = record.slowest.max(Some(after)));
    }

    pub(super) fn note_success(&self, topic: &Topic) {
        self.with_record(topic, |record| record.misses_in_a_row = 0);
    }

    /// Waits that went on side by side count as one.
    pub(super) fn note_miss(&self, topic: &Topic, allowance: Allowance) {
        self.with_record(topic, |record| {
            if record.misses == allowance.earlier_misses {
                record.misses = record.misses.saturating_add(1);
                record.misses_in_a_row = record.misses_in_a_row.saturating_add(1);
            }
        });
    }
}
