//! Restarts of the API server that the controllers talk to. The cluster's own components and the
//! test go on, as they would through another server.

use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{Notify, futures::Notified};

#[derive(Default)]
pub(crate) struct Outages {
    /// How many there have been, and when the last one is over.
    latest: Mutex<(u32, Duration)>,
    began: Notify,
}

impl Outages {
    pub(super) fn begin(&self, until: Duration) {
        let mut latest = self.latest.lock();
        *latest = (latest.0.wrapping_add(1), latest.1.max(until));
        self.began.notify_waiters();
    }

    pub(super) fn count(&self) -> u32 {
        self.latest.lock().0
    }

    pub(super) fn is_down(&self, now: Duration) -> bool {
        now < self.latest.lock().1
    }

    /// Completes when the next one begins.
    pub(super) fn next(&self) -> Notified<'_> {
        self.began.notified()
    }
}
