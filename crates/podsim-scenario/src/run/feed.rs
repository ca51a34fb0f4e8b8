//! The writes that the runner has yet to look at.

use std::collections::VecDeque;
use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;
use parking_lot::Mutex;
use podsim_apiserver::{Change, Changes};
use podsim_sim::World;

use crate::{Journal, Sink};

/// Every write goes to the journal as it arrives, and waits here for the runner.
pub(super) struct Feed {
    world: World,
    changes: Changes,
    pub sink: Sink,
    deliveries: Changes,
    pending: VecDeque<Change>,
    journal: Arc<Mutex<Journal>>,
}

impl Feed {
    /// Subscribes. What exists is then pending.
    pub async fn open(world: &World, journal: Arc<Mutex<Journal>>) -> Self {
        let mut changes = world.backend().subscribe();
        world.await_due_work().await;
        let pending: VecDeque<_> = std::iter::from_fn(|| changes.try_recv().ok()).collect();
        pending.iter().for_each(|change| journal.lock().record_existing(change));
        let (sink, deliveries) = Sink::new(world.clock().clone());
        Self { world: world.clone(), changes, sink, deliveries, pending, journal }
    }

    /// Takes in the writes that have arrived.
    pub fn pull(&mut self) {
        self.pull_after(None);
    }

    /// The same, once `first` has been received. Deliveries to the sink go in between by time.
    fn pull_after(&mut self, mut first: Option<Change>) {
        let delivery = first.take_if(|change| crate::sink::is_message(&change.object));
        let deliveries = std::iter::from_fn(|| self.deliveries.try_recv().ok());
        let mut deliveries: VecDeque<_> = delivery.into_iter().chain(deliveries).collect();
        while let Some(change) = first.take().or_else(|| self.changes.try_recv().ok()) {
            while let Some(earlier) = deliveries.pop_front_if(|delivery| delivery.at < change.at) {
                self.push(earlier);
            }
            self.push(change);
        }
        deliveries.into_iter().for_each(|delivery| self.push(delivery));
    }

    fn push(&mut self, change: Change) {
        self.journal.lock().record(&change);
        self.pending.push_back(change);
    }

    /// The next write, if there is one by `deadline`. It stays pending.
    pub async fn peek(&mut self, deadline: Timestamp) -> Option<&Change> {
        if self.pending.is_empty() {
            let first = tokio::select! {
                biased;
                Some(change) = self.changes.recv() => Some(change),
                Some(delivery) = self.deliveries.recv() => Some(delivery),
                () = self.world.clock().sleep_until(deadline) => None,
            };
            if first.is_none() {
                self.world.await_due_work().await;
            }
            self.pull_after(first);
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
