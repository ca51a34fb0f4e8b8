//! Removes the pods that no kubelet will: those of missing or retired nodes, terminating ones that
//! never had a node, and finished ones past a limit.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use k8s_openapi::{api::core::v1::Pod, jiff::Timestamp};
use podsim_apiserver::{DeleteOptions, Object, ResourceId};
use podsim_kube::pod;

use super::{health::Readiness, residents::Residents, taints};
use crate::{
    controllers::pod_status,
    frame::{Client, Component, Context, Key, Observed, Queue, Worked, time},
};

/// The real controller looks this often.
const PERIOD_SECS: i64 = 20;
const PERIOD: Duration = Duration::from_secs(PERIOD_SECS.unsigned_abs());
/// A missing node gets 40 s to return, between one such look and another.
const QUARANTINE_SECS: i64 = 60;
/// `--terminated-pod-gc-threshold`.
const MAX_FINISHED: usize = 12_500;
const OUT_OF_SERVICE: &str = "node.kubernetes.io/out-of-service";

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Task {
    MissingNode(String),
    RetiredNode(String),
    Unscheduled(Key),
    Surplus,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Service {
    In,
    /// Not ready, and tainted as out of service.
    Out,
}

#[derive(Default)]
pub(crate) struct PodCollector {
    nodes: BTreeMap<String, Service>,
    residents: Residents,
    /// For each finished pod its place in the order of removal: evicted ones first, then by age.
    finished: BTreeMap<Key, (bool, Timestamp)>,
    tasks: Queue<Task>,
}

impl Component for PodCollector {
    type Task = Task;

    fn observe(&mut self, change: &Observed, cx: &Context) {
        let has_arrived = self.residents.observe(change);
        if let Some(pod) = change.pod() {
            self.observe_pod(change, pod, has_arrived, cx);
        } else if let Some(node) = change.node() {
            let name = change.object.meta.name.clone();
            let missing = Task::MissingNode(name.clone());
            if change.is_deletion() {
                self.nodes.remove(&name);
                return self.tasks.add_at(missing, time::after_secs(cx.now, QUARANTINE_SECS));
            }
            self.tasks.remove(&missing);
            let is_out = Readiness::of(node) != Readiness::Ready
                && taints::of(node).iter().any(|taint| taint.key == OUT_OF_SERVICE);
            if is_out {
                self.tasks.add_at(Task::RetiredNode(name.clone()), next_look(cx));
            }
            self.nodes.insert(name, if is_out { Service::Out } else { Service::In });
        }
    }

    fn queue(&mut self) -> &mut Queue<Task> {
        &mut self.tasks
    }

    async fn work(&mut self, task: &Task, cx: &Client) -> Worked {
        let why = matches!(task, Task::MissingNode(_)).then_some("PodGC: node no longer exists");
        let mut result = Ok(());
        for pod in self.garbage(task, cx) {
            result = result.and(self.collect(cx, &pod, why).await);
        }
        result
    }
}

impl PodCollector {
    pub fn new() -> Self {
        Self { tasks: Queue::with_back_off(PERIOD, PERIOD), ..Self::default() }
    }

    fn observe_pod(&mut self, change: &Observed, pod: &Pod, has_arrived: bool, cx: &Context) {
        if change.is_deletion() {
            self.finished.remove(&change.key());
            return;
        }
        if pod::is_terminal(pod) {
            let rank = (pod::reason(pod) != "Evicted", change.object.meta.creation_timestamp);
            if self.finished.insert(change.key(), rank).is_none()
                && self.finished.len() > MAX_FINISHED
            {
                self.tasks.add_at(Task::Surplus, next_look(cx));
            }
        }
        match pod::node_name(pod).map(|node| (node, self.nodes.get(node))) {
            None if pod::is_terminating(pod) && !pod::is_terminal(pod) => {
                self.tasks.add_at(Task::Unscheduled(change.key()), next_look(cx));
            }
            Some((node, None)) if has_arrived => {
                let due = time::after_secs(cx.now, QUARANTINE_SECS);
                self.tasks.add_at(Task::MissingNode(node.to_owned()), due);
            }
            Some((node, Some(Service::Out))) if pod::is_terminating(pod) => {
                self.tasks.add_at(Task::RetiredNode(node.to_owned()), next_look(cx));
            }
            _ => {}
        }
    }

    fn garbage(&self, task: &Task, cx: &Context) -> Vec<Arc<Object>> {
        let get = |key| cx.get(&ResourceId::PODS, key);
        let terminating = |key| get(key).filter(|pod| pod.meta.is_terminating());
        match task {
            Task::MissingNode(node) => self.residents.of(node).filter_map(get).collect(),
            Task::RetiredNode(node) if self.nodes.get(node) == Some(&Service::Out) => {
                self.residents.of(node).filter_map(terminating).collect()
            }
            Task::RetiredNode(_) => Vec::new(),
            Task::Unscheduled(pod) => terminating(pod).into_iter().collect(),
            Task::Surplus => {
                let order: BTreeSet<_> =
                    self.finished.iter().map(|(pod, rank)| (rank, pod)).collect();
                let surplus = order.len().saturating_sub(MAX_FINISHED);
                order.into_iter().take(surplus).filter_map(|(_, pod)| get(pod)).collect()
            }
        }
    }

    /// Fails the pod, so that its controller knows it is over, and deletes it with no grace.
    async fn collect(&self, cx: &Client, pod: &Object, disruption: Option<&str>) -> Worked {
        cx.edit_status(pod, |pod| {
            if !matches!(pod["status"]["phase"].as_str(), Some("Succeeded" | "Failed")) {
                pod["status"]["phase"] = "Failed".into();
                pod["status"]["observedGeneration"] = pod["metadata"]["generation"].clone();
                if let Some(why) = disruption {
                    pod_status::set_disruption_target(cx, pod, "DeletionByPodGC", why);
                }
            }
        })
        .await?;
        let at_once = DeleteOptions { grace_period_seconds: Some(0), ..DeleteOptions::default() };
        cx.delete_with(pod, at_once).await
    }
}

fn next_look(cx: &Context) -> Timestamp {
    time::next_tick(cx.clock.epoch(), PERIOD_SECS, cx.now)
}
