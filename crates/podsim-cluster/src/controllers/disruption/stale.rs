//! Withdraws a `DisruptionTarget` condition that no deletion has followed.

use podsim_apiserver::ResourceId;
use podsim_kube::pod;

use super::DELETION_TIMEOUT_SECS;
use crate::{
    controllers::pod_status,
    frame::{Client, Component, Context, Key, Observed, Queue, Worked, time},
};

#[derive(Default)]
pub(crate) struct StaleDisruptions {
    queue: Queue,
}

impl Component for StaleDisruptions {
    type Task = Key;

    fn observe(&mut self, change: &Observed, cx: &Context) {
        let Some(pod) = change.pod() else { return };
        let is_staying =
            !change.is_deletion() && !pod::is_terminating(pod) && !pod::is_terminal(pod);
        let target = pod::condition(pod, "DisruptionTarget").filter(|it| {
            is_staying
                && it.status == "True"
                && it.reason.as_deref() != Some("TerminationByKubelet")
        });
        if let Some(target) = target {
            let since = target.last_transition_time.as_ref().map_or(cx.now, |time| time.0);
            self.queue.reschedule(change.key(), time::after_secs(since, DELETION_TIMEOUT_SECS));
        } else if self.queue.next_due().is_some() {
            self.queue.remove(&change.key());
        }
    }

    fn queue(&mut self) -> &mut Queue {
        &mut self.queue
    }

    async fn work(&mut self, key: &Key, cx: &Client) -> Worked {
        let Some(pod) = cx.get(&ResourceId::PODS, key) else { return Ok(()) };
        cx.edit_status(&pod, |pod| {
            pod_status::set_condition(cx, pod, ("DisruptionTarget", "False"), "", "");
        })
        .await
    }
}
