//! Sends Events on their way. They are the only writes whose result nobody looks at.
//!
//! Events are best-effort in Kubernetes too. No component waits for one, and client-go drops an
//! Event that the server refuses, or that finds its queue full.

use k8s_openapi::jiff::Timestamp;
use podsim_apiserver::PendingWrite;

use crate::frame::Context;

/// The length of client-go's queue.
const MAX_WAITING: usize = 1000;

#[derive(Default)]
pub(in crate::frame) struct EventSink {
    waiting: Vec<PendingWrite>,
    last_number: i128,
}

impl EventSink {
    /// The number for a new Event's name: the time in nanoseconds, made unique since virtual time
    /// may stand still.
    pub fn next_number(&mut self, now: Timestamp) -> i128 {
        self.last_number = now.as_nanosecond().max(self.last_number + 1);
        self.last_number
    }

    pub fn send(&mut self, mut write: PendingWrite, cx: &Context) {
        if self.waiting.len() < MAX_WAITING && cx.poll(&mut write).is_pending() {
            self.waiting.push(write);
        }
    }

    pub fn resume(&mut self, cx: &Context) {
        self.waiting.retain_mut(|write| cx.poll(write).is_pending());
    }
}
