//! The default scheduler.
//!
//! Pods are tried one at a time, by priority. One that fits nowhere is parked, with what it was
//! refused for, until a change comes that could lift the refusal. Scheduling takes no time.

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

use std::collections::BTreeSet;

use k8s_openapi::jiff::Timestamp;
use podsim_apiserver::{ApiServer, Object, ResourceId, Seed, Writer};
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
    frame::{Component, Context, Key, Observed, Recorder, Severity, Subject},
};

/// The `schedulerName` of the pods that it takes.
const NAME: &str = "default-scheduler";
/// Its field manager.
pub(crate) const WRITER: &str = "kube-scheduler";

pub(crate) struct Scheduler {
    writer: Writer,
    recorder: Recorder,
    decider: Decider,
    placement: Placement,
    siblings: Siblings,
    waiting: Waiting,
    /// The nodes that pods have left, until every pod that lacks room has had its turn.
    freed: BTreeSet<NodeId>,
}

impl Component for Scheduler {
    fn observe(&mut self, change: &Observed, cx: &Context) {
        self.observe_change(change, cx);
    }

    fn next_due(&self) -> Option<Timestamp> {
        self.waiting.has_work().then_some(Timestamp::MIN)
    }

    fn work(&mut self, cx: &Context) {
        while let Some((pod, turn)) = self.waiting.next_turn() {
            if turn == Turn::Full || self.gains_room(&pod) {
                return self.schedule(cx, &pod);
            }
        }
        self.freed.clear();
    }
}

impl Scheduler {
    pub fn new(server: &ApiServer, seed: Seed) -> Self {
        Self {
            writer: server.writer(WRITER),
            recorder: Recorder::modern(server, NAME),
            decider: Decider::new(seed.stream("scheduler")),
            placement: Placement::default(),
            siblings: Siblings::default(),
            waiting: Waiting::default(),
            freed: BTreeSet::new(),
        }
    }

    fn schedule(&mut self, cx: &Context, pod: &Candidate) {
        let key = &pod.tenant.key;
        self.waiting.unpark(key);
        let Some(object) = cx.get(&ResourceId::PODS, key) else { return };
        self.placement.nodes.refresh_order();
        let nominated = self.waiting.nominated(key);
        match self.decider.decide(cx, &self.placement, &self.siblings, pod, nominated) {
            Decision::Place(node, volumes) if volumes.are_bound() => self.bind(cx, &object, node),
            Decision::Place(node, volumes) => self.await_volumes(key, node, &volumes),
            Decision::Fail(failure) => self.fail(cx, pod, &object, failure),
        }
    }

    fn bind(&mut self, cx: &Context, pod: &Object, node: NodeId) {
        let (key, node) = (Key::of(pod), &self.placement.nodes[node].name);
        match self.writer.bind(&key.namespace, &key.name, node) {
            Ok(()) => {
                let message = format!("Successfully assigned {key} to {node}");
                let subject = Subject::of(pod);
                self.recorder.record(
                    cx,
                    &subject,
                    Severity::Normal,
                    "Scheduled",
                    "Binding",
                    message,
                );
            }
            Err(error) => {
                let message = format!("running Bind plugin \"DefaultBinder\": {error}");
                self.report(cx, pod, "SchedulerError", &message, None);
                self.waiting.park(&key, []);
            }
        }
    }

    /// Holds the pod's place on the node while its claims are being bound there.
    fn await_volumes(&mut self, pod: &Key, node: NodeId, volumes: &Volumes) {
        volumes.reserve(&self.writer, self.placement.nodes[node].as_ref());
        self.nominate(pod, Some(node));
        self.waiting.park(pod, [Interest::Volumes]);
    }

    fn fail(&mut self, cx: &Context, pod: &Candidate, object: &Object, failure: Failure) {
        let Failure { message, interests, nominated, victims } = failure;
        self.report(cx, object, "Unschedulable", &message, nominated);
        self.nominate(&pod.tenant.key, nominated);
        self.waiting.park(&pod.tenant.key, interests);
        if let Some(node) = nominated.filter(|_| !victims.is_empty()) {
            victims.iter().for_each(|victim| self.preempt(cx, victim, object, node));
            self.displace_nominees(node, pod.tenant.priority);
        }
    }

    fn report(
        &mut self,
        cx: &Context,
        pod: &Object,
        reason: &str,
        message: &str,
        nominated: Option<NodeId>,
    ) {
        let subject = Subject::of(pod);
        self.recorder.record(
            cx,
            &subject,
            Severity::Warning,
            "FailedScheduling",
            "Scheduling",
            message,
        );
        let node = nominated.map(|node| self.placement.nodes[node].name.as_str());
        let _ = pod_status::edit(&self.writer, &Key::of(pod), |pod| {
            pod_status::set_condition(cx, pod, ("PodScheduled", "False"), reason, message);
            set_nominated_node(pod, node);
        });
    }

    fn preempt(&mut self, cx: &Context, victim: &Key, preemptor: &Object, node: NodeId) {
        let object = cx.get(&ResourceId::PODS, victim);
        let Some(object) = object.filter(|object| !object.meta.is_terminating()) else { return };
        let why = format!("{NAME}: preempting to accommodate a higher priority pod");
        if pod_status::disrupt(cx, &self.writer, victim, PREEMPTED, &why).is_ok() {
            let (uid, node) = (&preemptor.meta.uid, &self.placement.nodes[node].name);
            let message = format!("Preempted by pod {uid} on node {node}");
            let subject = Subject::of(&object);
            self.recorder.record(
                cx,
                &subject,
                Severity::Normal,
                "Preempted",
                "Preempting",
                message,
            );
        }
    }

    /// Lesser pods that were promised this node may no longer fit there, and start over.
    fn displace_nominees(&mut self, node: NodeId, priority: i32) {
        let nominees = self.placement.nominees.get(&node).into_iter().flatten();
        let lesser = nominees.filter(|(_, pod)| pod.priority < priority);
        for key in lesser.map(|(key, _)| key.clone()).collect::<Vec<_>>() {
            let _ = pod_status::edit(&self.writer, &key, |pod| set_nominated_node(pod, None));
            self.nominate(&key, None);
            self.waiting.wake(Interest::Nodes, |pod| pod.tenant.key == key);
        }
    }
}

fn set_nominated_node(pod: &mut Value, node: Option<&str>) {
    let Some(status) = pod["status"].as_object_mut() else { return };
    match node {
        Some(node) => status.insert("nominatedNodeName".to_owned(), node.into()),
        None => status.remove("nominatedNodeName"),
    };
}
