//! The writes that the runner has yet to look at.

use std::collections::VecDeque;
use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;
use parking_lot::Mutex;
use podsim_apiserver::{Change, Changes};

use super::Target;
use crate::Journal;

/// Every write goes to the journal as it arrives, and waits here for the runner.
pub(super) struct Feed {
    changes: Changes,
    pending: VecDeque<Change>,
    journal: Arc<Mutex<Journal>>,
}

impl Feed {
    /// Subscribes. What exists is then pending.
    pub async fn open(target: &impl Target, journal: Arc<Mutex<Journal>>) -> Self {
        let mut changes = target.subscribe();
        target.catch_up().await;
        let pending: VecDeque<_> = std::iter::from_fn(|| changes.try_recv().ok()).collect();
        pending.iter().for_each(|change| journal.lock().record_existing(change));
        Self { changes, pending, journal }
    }

    /// Takes in the writes that have arrived.
    pub fn pull(&mut self) {
        while let Ok(change) = self.changes.try_recv() {
            self.push(change);
        }
    }

    fn push(&mut self, change: Change) {
        self.journal.lock().record(&change);
        self.pending.push_back(change);
    }

    /// The next write, if there is one by `deadline`. It stays pending.
    pub async fn peek(&mut self, target: &impl Target, deadline: Timestamp) -> Option<&Change> {
        if self.pending.is_empty() {
            tokio::select! {
                biased;
                Some(change) = self.changes.recv() => self.push(change),
                () = target.clock().sleep_until(deadline) => target.catch_up().await,
            }
            self.pull();
        }
        self.pending.front().filter(|change| change.at <= deadline)
    }

    pub fn pop(&mut self) -> Option<Change> {
        self.pending.pop_front()
    }

    /// How many writes are pending.
    pub fn len(&self) -> usize {
        self.pending.len()
    }

    /// How many writes are pending, up to and with the last one by `writer`.
    pub fn len_through(&self, writer: &str) -> usize {
        self.pending
            .iter()
            .rposition(|change| &*change.writer == writer)
            .map_or(0, |index| index + 1)
    }
}

/// A run that is cut short from outside still leaves a whole journal.
impl Drop for Feed {
    fn drop(&mut self) {
        self.pull();
    }
}
