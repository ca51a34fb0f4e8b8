//! The default scheduler.
//!
//! Pods are tried one at a time, by priority. One that fits nowhere is parked, with what it was
//! refused for, until a change comes that could lift the refusal. All pods in line share one turn.

mod affinity;
mod decide;
mod filter;
mod load;
mod nodes;
mod observe;
mod placement;
mod pods;
mod preempt;
mod rejection;
mod score;
mod siblings;
mod spread;
#[cfg(test)]
mod tests;
mod volumes;
mod waiting;

use std::{collections::BTreeSet, time::Duration};

use k8s_openapi::jiff::Timestamp;
use podsim_apiserver::{ApiServer, Object, ResourceId, Seed};
use serde_json::Value;

use self::{
    decide::{Decider, Decision, Failure},
    nodes::NodeId,
    placement::Placement,
    pods::{Candidate, PREEMPTED},
    siblings::Siblings,
    volumes::Volumes,
    waiting::{Interest, Turn, Waiting},
};
use crate::{
    controllers::pod_status,
    frame::{Client, Component, Context, Key, Observed, Queue, Recorder, Severity, Worked},
};

/// The `schedulerName` of the pods that it takes.
const NAME: &str = "default-scheduler";
/// Its field manager.
pub(crate) const WRITER: &str = "kube-scheduler";
/// `podInitialBackoffSeconds` and `podMaxBackoffSeconds`.
const FIRST_RETRY: Duration = Duration::from_secs(1);
const LONGEST_RETRY: Duration = Duration::from_secs(10);

pub(crate) struct Scheduler {
    decider: Decider,
    placement: Placement,
    siblings: Siblings,
    waiting: Waiting,
    /// The parked pods for which a write was refused.
    retries: Queue,
    /// The nodes that pods have left, until every pod that lacks room has had its turn.
    freed: BTreeSet<NodeId>,
}

impl Component for Scheduler {
    type Task = Key;
    const MANAGER: &str = WRITER;

    fn recorder(server: &ApiServer) -> Recorder {
        Recorder::modern(server, NAME)
    }

    fn observe(&mut self, change: &Observed, cx: &Context) {
        self.observe_change(change, cx);
    }

    fn queue(&mut self) -> &mut Queue {
        &mut self.retries
    }

    fn next_due(&mut self) -> Option<Timestamp> {
        if self.waiting.has_work() { Some(Timestamp::MIN) } else { self.retries.next_due() }
    }

    fn next_task(&mut self, cx: &Client) -> Option<Key> {
        while let Some(key) = self.retries.pop(cx.now) {
            self.waiting.wake_one(&key);
        }
        while let Some((pod, turn)) = self.waiting.next_turn() {
            if turn == Turn::Full || self.gains_room(&pod) {
                return Some(pod.tenant.key.clone());
            }
        }
        self.freed.clear();
        None
    }

    async fn work(&mut self, key: &Key, cx: &Client) -> Worked {
        self.waiting.unpark(key);
        let Some(pod) = self.waiting.get(key).cloned() else { return Ok(()) };
        let Some(object) = cx.get(&ResourceId::PODS, key) else { return Ok(()) };
        self.placement.nodes.refresh_order();
        let nominated = self.waiting.nominated(key);
        match self.decider.decide(cx, &self.placement, &self.siblings, &pod, nominated) {
            Decision::Place(node, volumes) if volumes.are_bound() => {
                self.bind(cx, &object, node).await
            }
            Decision::Place(node, volumes) => self.await_volumes(cx, key, node, &volumes).await,
            Decision::Fail(failure) => self.fail(cx, &pod, &object, failure).await,
        }
    }
}

impl Scheduler {
    pub fn new(seed: Seed) -> Self {
        Self {
            decider: Decider::new(seed.stream("scheduler")),
            placement: Placement::default(),
            siblings: Siblings::default(),
            waiting: Waiting::default(),
            retries: Queue::with_back_off(FIRST_RETRY, LONGEST_RETRY),
            freed: BTreeSet::new(),
        }
    }

    async fn bind(&mut self, cx: &Client, pod: &Object, node: NodeId) -> Worked {
        let (key, node) = (Key::of(pod), &self.placement.nodes[node].name);
        if let Err(refusal) = cx.writer.bind(&pod.meta, node).await {
            self.waiting.park(&key, []);
            let message = format!("running Bind plugin \"DefaultBinder\": {refusal}");
            self.report(cx, pod, "SchedulerError", &message, None).await?;
            return Err(refusal);
        }
        let message = format!("Successfully assigned {key} to {node}");
        cx.record(pod, Severity::Normal, "Scheduled", "Binding", &message);
        Ok(())
    }

    /// Holds the pod's place on the node while its claims are being bound there.
    async fn await_volumes(
        &mut self,
        cx: &Client,
        pod: &Key,
        node: NodeId,
        volumes: &Volumes,
    ) -> Worked {
        self.nominate(pod, Some(node));
        self.waiting.park(pod, [Interest::Volumes]);
        volumes.reserve(cx, self.placement.nodes[node].as_ref()).await
    }

    async fn fail(
        &mut self,
        cx: &Client,
        pod: &Candidate,
        object: &Object,
        failure: Failure,
    ) -> Worked {
        let Failure { message, interests, nominated, victims } = failure;
        let mut result = self.report(cx, object, "Unschedulable", &message, nominated).await;
        self.nominate(&pod.tenant.key, nominated);
        self.waiting.park(&pod.tenant.key, interests);
        if let Some(node) = nominated.filter(|_| !victims.is_empty()) {
            for victim in &victims {
                result = result.and(self.preempt(cx, victim, object, node).await);
            }
            result = result.and(self.displace_nominees(cx, node, pod.tenant.priority).await);
        }
        result
    }

    async fn report(
        &self,
        cx: &Client,
        pod: &Object,
        reason: &str,
        message: &str,
        nominated: Option<NodeId>,
    ) -> Worked {
        cx.record(pod, Severity::Warning, "FailedScheduling", "Scheduling", message);
        let node = nominated.map(|node| self.placement.nodes[node].name.as_str());
        cx.edit_status(pod, |pod| {
            pod_status::set_condition(cx, pod, ("PodScheduled", "False"), reason, message);
            set_nominated_node(pod, node);
        })
        .await
    }

    async fn preempt(&self, cx: &Client, victim: &Key, preemptor: &Object, node: NodeId) -> Worked {
        let victim = cx.get(&ResourceId::PODS, victim);
        let Some(victim) = victim.filter(|victim| !victim.meta.is_terminating()) else {
            return Ok(());
        };
        let why = format!("{NAME}: preempting to accommodate a higher priority pod");
        pod_status::disrupt(cx, &victim, PREEMPTED, &why).await?;
        let (uid, node) = (&preemptor.meta.uid, &self.placement.nodes[node].name);
        let message = format!("Preempted by pod {uid} on node {node}");
        cx.record(&victim, Severity::Normal, "Preempted", "Preempting", &message);
        Ok(())
    }

    /// Lesser pods that were promised this node may no longer fit there, and start over.
    async fn displace_nominees(&mut self, cx: &Client, node: NodeId, priority: i32) -> Worked {
        let nominees = self.placement.nominees.get(&node).into_iter().flatten();
        let lesser = nominees.filter(|(_, pod)| pod.priority < priority);
        let lesser: Vec<_> = lesser.map(|(key, _)| key.clone()).collect();
        let mut result = Ok(());
        for key in lesser {
            if let Some(pod) = cx.get(&ResourceId::PODS, &key) {
                let cleared = cx.edit_status(&pod, |pod| set_nominated_node(pod, None));
                result = result.and(cleared.await);
            }
            self.nominate(&key, None);
            self.waiting.wake(Interest::Nodes, |pod| pod.tenant.key == key);
        }
        result
    }
}

fn set_nominated_node(pod: &mut Value, node: Option<&str>) {
    let Some(status) = pod["status"].as_object_mut() else { return };
    match node {
        Some(node) => status.insert("nominatedNodeName".to_owned(), node.into()),
        None => status.remove("nominatedNodeName"),
    };
}
