//! Removes the tracking finalizer from pods that no Job will count: its own is over, gone, or has let it go.

use std::collections::BTreeSet;

use k8s_openapi::jiff::Timestamp;
use podsim_apiserver::{Meta, ResourceId};

use super::{FINALIZER, attempt};
use crate::frame::{Client, Component, Context, Key, Observed, Queue, Sets, Worked};

#[derive(Default)]
pub(crate) struct Strays {
    queue: Queue,
    /// The uids of the Jobs that still count pods.
    counting: BTreeSet<String>,
    /// The pods with the finalizer, by their controller's uid.
    tracked: Sets<String, Key>,
}

impl Strays {
    fn is_stray(&self, pod: &Meta) -> bool {
        attempt::is_tracked(pod)
            && pod
                .controller()
                .is_none_or(|owner| owner.kind == "Job" && !self.counting.contains(&owner.uid))
    }

    fn observe_pod(&mut self, change: &Observed, now: Timestamp) {
        let job_of = |pod: &Meta| {
            pod.controller().filter(|_| attempt::is_tracked(pod)).map(|job| job.uid.clone())
        };
        if let Some(job) = change.previous.as_ref().and_then(|previous| job_of(&previous.meta)) {
            self.tracked.remove(&job, &change.key());
        }
        if change.is_deletion() {
            return;
        }
        if let Some(job) = job_of(&change.object.meta) {
            self.tracked.insert(job, change.key());
        }
        if self.is_stray(&change.object.meta) {
            self.queue.add(change.key(), now);
        }
    }

    fn observe_job(&mut self, change: &Observed, now: Timestamp) {
        let (job, uid) = (super::decode(&change.object), &change.object.meta.uid);
        if !change.is_deletion() && (super::is_foreign(&job) || super::ending(&job).is_none()) {
            self.counting.insert(uid.clone());
        } else if self.counting.remove(uid) {
            self.tracked
                .get(uid)
                .into_iter()
                .flatten()
                .for_each(|pod| self.queue.add(pod.clone(), now));
        }
    }
}

impl Component for Strays {
    type Task = Key;

    fn observe(&mut self, change: &Observed, cx: &Context) {
        if change.is(&ResourceId::PODS) {
            self.observe_pod(change, cx.now);
        } else if change.is(&ResourceId::JOBS) {
            self.observe_job(change, cx.now);
        }
    }

    fn queue(&mut self) -> &mut Queue {
        &mut self.queue
    }

    async fn work(&mut self, key: &Key, cx: &Client) -> Worked {
        match cx.get(&ResourceId::PODS, key) {
            Some(pod) if self.is_stray(&pod.meta) => cx.remove_finalizer(&pod, FINALIZER).await,
            _ => Ok(()),
        }
    }
}
