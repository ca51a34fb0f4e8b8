//! Deletes each Event an hour after it was last written, whoever wrote it.

use podsim_apiserver::{DeleteOptions, ResourceId};

use crate::frame::{
    Client, Component, Context, Key, Observed, Queue, Worked, ignore_not_found, time,
};

const TTL_SECS: i64 = 3600;

#[derive(Default)]
pub(crate) struct EventExpiry {
    queue: Queue,
}

impl Component for EventExpiry {
    type Task = Key;
    const MANAGER: &str = "kube-apiserver";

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
    async fn work(&mut self, first: &Key, cx: &Client) -> Worked {
        delete(cx, first).await?;
        while let Some(event) = self.queue.pop(cx.now) {
            if delete(cx, &event).await.is_err() {
                self.queue.retry(event, cx.clock.now());
            }
        }
        Ok(())
    }
}

async fn delete(cx: &Client, Key { namespace, name }: &Key) -> Worked {
    let options = DeleteOptions::default();
    ignore_not_found(cx.writer.delete(&ResourceId::EVENTS, namespace, name, &options).await)
}
