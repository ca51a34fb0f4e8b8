//! The node lifecycle controller: marks silent nodes, and keeps taints in step with conditions.

use std::{collections::BTreeMap, sync::Arc};

use k8s_openapi::{api::core::v1::Node, jiff::Timestamp};
use podsim_apiserver::{Object, ResourceId, Subresource};
use serde_json::Value;

use super::{
    health::{self, Health, Readiness},
    residents::Residents,
    taints::{self, Retaint},
    zones::{Zone, Zones},
};
use crate::{
    controllers::put_status_condition,
    frame::{
        Client, Component, Context, Key, Observed, Queue, Worked, decode, ignore_not_found, time,
    },
};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Task {
    /// The node's grace period is over.
    Silence(String),
    /// A pod on this silent node could not be marked as not ready.
    MarkPod(String, Key),
    /// Its `NoSchedule` taints are out of step.
    Retaint(String),
    /// The `NoExecute` taints of all nodes need a look.
    Evict,
}

struct Watched {
    health: Health,
    /// The `lastHeartbeatTime` of its `Ready` condition, and when that was first seen.
    heartbeat: Option<Timestamp>,
    heard: Timestamp,
    /// When its readiness last changed.
    since: Timestamp,
}

#[derive(Default)]
pub(crate) struct NodeLifecycle {
    nodes: BTreeMap<String, Watched>,
    renewals: BTreeMap<String, Timestamp>,
    residents: Residents,
    last_tainted: BTreeMap<Zone, Timestamp>,
    tasks: Queue<Task>,
    /// Events that have yet to be written: the subject, the reason and the message.
    news: Vec<(Arc<Object>, &'static str, String)>,
}

impl Component for NodeLifecycle {
    type Task = Task;
    const SOURCE: &str = "node-controller";

    fn observe(&mut self, change: &Observed, cx: &Context) {
        let meta = &change.object.meta;
        self.residents.observe(change);
        if let Some(node) = change.node() {
            self.observe_node(change, node, cx);
        } else if change.is(&ResourceId::LEASES) && meta.namespace == "kube-node-lease" {
            let renewal = health::renewal(&change.object, cx.now);
            let renewal =
                renewal.map(|time| if change.is_deletion() { time.min(cx.now) } else { time });
            self.renewals.insert(meta.name.clone(), renewal.unwrap_or(Timestamp::MIN));
            self.set_deadline(&meta.name);
        }
    }

    fn queue(&mut self) -> &mut Queue<Task> {
        &mut self.tasks
    }

    fn next_due(&mut self) -> Option<Timestamp> {
        if self.news.is_empty() { self.tasks.next_due() } else { Some(Timestamp::MIN) }
    }

    fn next_task(&mut self, cx: &Client) -> Option<Task> {
        for (subject, reason, message) in std::mem::take(&mut self.news) {
            cx.normal(&subject, reason, message);
        }
        self.tasks.pop(cx.now)
    }

    async fn work(&mut self, task: &Task, cx: &Client) -> Worked {
        let get = |name: &str| cx.server.get(&ResourceId::NODES, "", name);
        match task {
            Task::Silence(name) => match get(name) {
                Some(node) => self.mark_silent(cx, &node).await,
                None => Ok(()),
            },
            Task::MarkPod(node, pod) => {
                if self.is_ready(node) || !self.residents.of(node).any(|it| it == pod) {
                    return Ok(());
                }
                self.mark_pod_not_ready(cx, pod).await
            }
            Task::Retaint(name) => {
                let node = get(name).and_then(|node| decode::node(&node));
                match node.as_ref().and_then(Retaint::for_scheduling) {
                    Some(change) => change.apply(cx, name).await,
                    None => Ok(()),
                }
            }
            Task::Evict => self.taint_for_eviction(cx).await,
        }
    }
}

impl NodeLifecycle {
    fn observe_node(&mut self, change: &Observed, node: &Node, cx: &Context) {
        let name = &change.object.meta.name;
        let old = self.nodes.remove(name);
        let mut tell = |reason, what: String| {
            self.news.push((change.object.clone(), reason, format!("Node {name} event: {what}")));
        };
        if change.is_deletion() {
            tell("RemovingNode", format!("Removing Node {name} from Controller"));
            self.tasks.remove(&Task::Silence(name.clone()));
            return self.tasks.add(Task::Evict, cx.now);
        }
        if old.is_none() {
            tell("RegisteredNode", format!("Registered Node {name} in Controller"));
        }

        let health = Health::of(node);
        if old.as_ref().is_none_or(|old| old.health != health) {
            self.tasks.add(Task::Evict, cx.now);
        }
        if Retaint::for_scheduling(node).is_some() {
            self.tasks.add(Task::Retaint(name.clone()), cx.now);
        }
        let ready = taints::condition(node, "Ready");
        let heartbeat = ready.and_then(|ready| Some(ready.last_heartbeat_time.as_ref()?.0));
        let same = old.filter(|old| old.health.readiness == health.readiness);
        let since = same.as_ref().map_or(cx.now, |old| old.since);
        let heard = same.filter(|old| old.heartbeat == heartbeat).map_or(cx.now, |old| old.heard);
        self.nodes.insert(name.clone(), Watched { health, heartbeat, heard, since });
        self.set_deadline(name);
    }

    fn set_deadline(&mut self, name: &str) {
        let Some(node) = self.nodes.get(name) else { return };
        let heard = self.renewals.get(name).map_or(node.heard, |renewed| node.heard.max(*renewed));
        let task = Task::Silence(name.to_owned());
        match health::silence_deadline(node.health.readiness, heard) {
            Some(deadline) => self.tasks.reschedule(task, deadline),
            None => self.tasks.remove(&task),
        }
    }

    fn is_ready(&self, node: &str) -> bool {
        self.nodes.get(node).is_some_and(|node| node.health.readiness == Readiness::Ready)
    }

    async fn mark_silent(&mut self, cx: &Client, node: &Object) -> Worked {
        let (name, status) = (&node.meta.name, Some(Subresource::Status));
        let mark = |node: &mut Value| health::mark_unknown(cx, node);
        ignore_not_found(cx.writer.edit(&ResourceId::NODES, "", name, status, mark).await)?;
        if self.is_ready(name) {
            let message = format!("Node {name} status is now: NodeNotReady");
            cx.normal(node, "NodeNotReady", message);
            let pods: Vec<_> = self.residents.of(name).cloned().collect();
            for pod in pods {
                if self.mark_pod_not_ready(cx, &pod).await.is_err() {
                    self.tasks.retry(Task::MarkPod(name.clone(), pod), cx.clock.now());
                }
            }
        }
        Ok(())
    }

    async fn mark_pod_not_ready(&self, cx: &Client, key: &Key) -> Worked {
        let Some(object) = cx.get(&ResourceId::PODS, key) else { return Ok(()) };
        let is_ready =
            |condition: &&Value| condition["type"] == "Ready" && condition["status"] != "False";
        let pod = object.value();
        let conditions = pod["status"]["conditions"].as_array();
        let Some(mut ready) = conditions.into_iter().flatten().find(is_ready).cloned() else {
            return Ok(());
        };
        ready["status"] = "False".into();
        cx.edit_status(&object, |pod| put_status_condition(cx, pod, ready)).await?;
        cx.warning(&object, "NodeNotReady", "Node is not ready");
        Ok(())
    }

    async fn taint_for_eviction(&mut self, cx: &Client) -> Worked {
        let zones = Zones::count(self.nodes.values().map(|node| &node.health));
        let are_all_down = zones.are_all_down();
        let mut changes: Vec<_> = (self.nodes.iter())
            .filter(|(_, node)| node.health.readiness != Readiness::Unreported)
            .filter_map(|(name, node)| {
                let wanted = node.health.readiness.taint().filter(|_| !are_all_down);
                Some((name, node, Retaint::for_eviction(&node.health.evicting, wanted)?))
            })
            .collect();
        changes.sort_by_key(|(_, node, _)| node.since);
        let mut result = Ok(());
        for (name, Watched { health, .. }, change) in changes {
            if change.only_adds() {
                let Some(pace) = zones.pace_secs(&health.zone) else { continue };
                let turn =
                    self.last_tainted.get(&health.zone).map(|last| time::after_secs(*last, pace));
                if let Some(turn) = turn.filter(|turn| cx.now < *turn) {
                    self.tasks.add_at(Task::Evict, turn);
                    continue;
                }
            }
            let applied = change.apply(cx, name).await;
            if applied.is_ok() && change.only_adds() {
                self.last_tainted.insert(health.zone.clone(), cx.now);
            }
            result = result.and(applied);
        }
        result
    }
}
