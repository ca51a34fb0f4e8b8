//! Deletes each Event an hour after it was last written, whoever wrote it.

use k8s_openapi::jiff::Timestamp;
use podsim_apiserver::{ApiServer, DeleteOptions, ResourceId, Writer};

use crate::frame::{Component, Context, Observed, Queue, time};

const TTL_SECS: i64 = 3600;

pub(crate) struct EventExpiry {
    writer: Writer,
    queue: Queue,
}

impl EventExpiry {
    pub fn new(server: &ApiServer) -> Self {
        Self { writer: server.writer("kube-apiserver"), queue: Queue::default() }
    }
}

impl Component for EventExpiry {
    fn observe(&mut self, change: &Observed, cx: &Context) {
        if !change.is(&ResourceId::EVENTS) {
            return;
        }
        if change.is_deletion() {
            self.queue.remove(&change.key());
        } else if change.object.meta.deletion_timestamp.is_none() {
            self.queue.reschedule(change.key(), time::after_secs(cx.now, TTL_SECS));
        }
    }

    fn next_due(&self) -> Option<Timestamp> {
        self.queue.next_due()
    }

    fn work(&mut self, cx: &Context) {
        while let Some(key) = self.queue.pop(cx.now) {
            let options = DeleteOptions::default();
            let _ = self.writer.delete(&ResourceId::EVENTS, &key.namespace, &key.name, &options);
        }
    }
}
