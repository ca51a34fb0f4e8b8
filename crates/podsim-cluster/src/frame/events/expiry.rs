//! Deletes each Event an hour after it was last written, whoever wrote it.

use podsim_apiserver::{ApiServer, DeleteOptions, ResourceId, Writer};

use crate::frame::{Component, Context, Key, Observed, Queue, Worked, ignore_not_found, time};

const TTL_SECS: i64 = 3600;

pub(crate) struct EventExpiry {
    writer: Writer,
    queue: Queue,
}

impl EventExpiry {
    pub fn new(server: &ApiServer) -> Self {
        Self { writer: server.writer("kube-apiserver"), queue: Queue::default() }
    }

    async fn delete(&self, event: &Key) -> Worked {
        let (Key { namespace, name }, options) = (event, DeleteOptions::default());
        ignore_not_found(self.writer.delete(&ResourceId::EVENTS, namespace, name, &options).await)
    }
}

impl Component for EventExpiry {
    type Task = Key;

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

    fn queue(&mut self) -> &mut Queue {
        &mut self.queue
    }

    /// All that are due go in one unit, or a burst of Events would later pass for a hot loop.
    async fn work(&mut self, first: &Key, cx: &Context) -> Worked {
        self.delete(first).await?;
        while let Some(event) = self.queue.pop(cx.now) {
            if self.delete(&event).await.is_err() {
                self.queue.retry(event, cx.clock.now());
            }
        }
        Ok(())
    }
}
