//! The exchanges on one connection that are not over.

use std::{collections::BTreeMap, time::Duration};

use super::patience::{Allowance, Patience, Stage, Subject, TRICKLE, Topic};

pub(super) struct Waits {
    pub now: Duration,
    pub last_answer: Duration,
    peer: usize,
    patience: Patience,
    by_exchange: BTreeMap<u32, Wait>,
}

struct Wait {
    topic: Topic,
    since: Duration,
    silent_since: Duration,
    /// `None` once it is given up.
    allowance: Option<Allowance>,
}

impl Waits {
    pub fn new(peer: usize, patience: Patience, now: Duration) -> Self {
        Self { now, last_answer: Duration::ZERO, peer, patience, by_exchange: BTreeMap::new() }
    }

    fn begin(&mut self, exchange: u32, subject: Subject, stage: Stage) {
        let topic = Topic { peer: self.peer, subject, stage };
        let allowance = Some(self.patience.allowance(&topic));
        let wait = Wait { topic, since: self.now, silent_since: self.now, allowance };
        self.by_exchange.insert(exchange, wait);
    }

    pub fn ask(&mut self, exchange: u32, subject: Subject) {
        self.begin(exchange, subject, Stage::Unheard);
    }

    /// The client has sent more of its question.
    pub fn ask_on(&mut self, exchange: u32) {
        if let Some(Wait { topic, .. }) = self.by_exchange.remove(&exchange) {
            self.begin(exchange, topic.subject, topic.stage);
        }
    }

    /// A part of the answer has come.
    pub fn hear(&mut self, exchange: u32) {
        self.hear_until(exchange, Stage::Unfinished);
    }

    /// Bytes have come that may be all of the answer.
    pub fn hear_without_end(&mut self, exchange: u32) {
        self.hear_until(exchange, Stage::PerhapsFinished);
    }

    fn hear_until(&mut self, exchange: u32, next: Stage) {
        let Some(wait) = self.by_exchange.get_mut(&exchange) else { return };
        // What comes after the wait was given up may have taken any time.
        if wait.allowance.is_some() {
            self.patience.note_heard(&wait.topic, self.now.saturating_sub(wait.silent_since));
        }
        wait.silent_since = self.now;
        if wait.topic.stage == Stage::Unheard {
            self.patience.note_success(&wait.topic);
            self.last_answer = self.now;
            let subject = wait.topic.subject.clone();
            self.begin(exchange, subject, next);
        }
    }

    /// The last part of the answer has come.
    pub fn finish(&mut self, exchange: u32) {
        self.hear(exchange);
        if let Some(wait) = self.by_exchange.remove(&exchange) {
            self.patience.note_success(&wait.topic);
        }
    }

    pub fn cancel(&mut self, exchange: u32) {
        self.by_exchange.remove(&exchange);
    }

    pub fn clear(&mut self) {
        self.by_exchange.clear();
    }

    pub fn any_is_on(&self) -> bool {
        self.by_exchange.values().any(|wait| wait.allowance.is_some())
    }

    /// Whether it still waits for the first bytes of an answer on `subject`.
    pub fn has_unheard(&self, subject: &Subject) -> bool {
        self.by_exchange.values().any(|Wait { topic, allowance, .. }| {
            allowance.is_some() && topic.stage == Stage::Unheard && topic.subject == *subject
        })
    }

    pub fn give_up_on_overdue(&mut self, peers_last_answer: Duration) {
        for wait in self.by_exchange.values_mut() {
            let silent_since = match wait.topic.stage {
                Stage::Unheard => wait.silent_since.max(peers_last_answer),
                Stage::Unfinished | Stage::PerhapsFinished => wait.silent_since,
            };
            let is_overdue = |Allowance { silence, .. }: &mut Allowance| {
                self.now.saturating_sub(silent_since) >= *silence
                    || self.now.saturating_sub(wait.since) >= *silence * TRICKLE
            };
            if let Some(allowance) = wait.allowance.take_if(is_overdue) {
                self.patience.note_miss(&wait.topic, allowance);
            }
        }
    }
}
