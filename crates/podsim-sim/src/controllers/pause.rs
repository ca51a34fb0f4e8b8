//! The time for which an instance stands still.

use std::{
    future::poll_fn,
    pin::{Pin, pin},
    sync::Arc,
    task::ready,
};

use parking_lot::Mutex;
use tokio::{
    sync::Notify,
    time::{Instant, Sleep, sleep_until},
};

#[derive(Default)]
pub(super) struct Pause {
    until: Mutex<Option<Instant>>,
    pub began: Notify,
}

impl Pause {
    pub fn extend(&self, until: Instant) {
        let mut current = self.until.lock();
        *current = current.max(Some(until));
        self.began.notify_one();
    }

    /// When it ends, if it lasts at `now`.
    pub fn end(&self, now: Instant) -> Option<Instant> {
        self.until.lock().filter(|until| now < *until)
    }

    /// Runs `future`, except during a pause.
    pub async fn around<T>(self: Arc<Self>, future: impl Future<Output = T>) -> T {
        let (mut future, mut sleep) = (pin!(future), None::<Pin<Box<Sleep>>>);
        poll_fn(|task| {
            if let Some(end) = self.end(Instant::now()) {
                ready!(sleep.insert(Box::pin(sleep_until(end))).as_mut().poll(task));
            }
            future.as_mut().poll(task)
        })
        .await
    }
}
