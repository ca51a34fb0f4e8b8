//! The kubelets of all nodes: from behaviors to statuses and Events.
//!
//! [`process`] stands in for the container runtime, [`pod`] is the worker that syncs a pod against
//! it, and [`status`] holds the rules for what the worker reports. Each worker knows when it is next
//! due, so a pod in which nothing changes costs nothing. Writes go through the [`outbox`], so no
//! worker ever waits for the server.

mod access;
mod admission;
mod back_off;
mod catalog;
mod container;
mod control;
mod eviction;
mod exec;
mod image;
mod layout;
mod machine;
mod node_writes;
mod outbox;
mod pod;
mod prober;
mod process;
mod sources;
mod status;
#[cfg(test)]
mod tests;
mod timing;
mod usage;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use catalog::Catalog;
pub use control::KubeletError;
use k8s_openapi::jiff::Timestamp;
use machine::Machine;
use node_writes::NodeWrite;
pub(crate) use node_writes::RENEWING;
use outbox::{Outbox, Topic};
use pod::{Body, Stage, Tools, Turn, Worker};
use podsim_apiserver::ResourceId;

use crate::{
    BuiltIn, ClusterConfig,
    frame::{Context, Lookup, Observed, Pace, Queue, Recorder, USUAL_REACTION, time},
};

pub(crate) const MANAGER: &str = "kubelet";

pub(crate) struct Kubelets {
    /// With the kubelet disabled, nodes still register but their pods are left alone.
    runs_pods: bool,
    machines: BTreeMap<Arc<str>, Machine>,
    machines_added: u32,
    /// Every bound pod has a worker, even on a node that has no machine yet.
    workers: BTreeMap<PodId, Box<Worker>>,
    by_uid: Lookup<String, PodId>,
    by_node: BTreeMap<Arc<str>, BTreeSet<PodId>>,
    last_id: PodId,
    /// The pods that others have changed, until their kubelets hear of it.
    news: Queue<PodId>,
    pace: Pace,
    tools: Tools,
}

/// Numbers the pods in the order in which they were bound.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct PodId(u64);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Task {
    Pod(PodId),
    /// Measures what a node's pods use.
    Usage(Arc<str>),
    /// Puts a node's conditions right.
    NodeStatus(Arc<str>),
}

impl Kubelets {
    pub fn new(config: &ClusterConfig, cx: &Context) -> Self {
        let mut kubelets = Self {
            runs_pods: !config.disabled.contains(&BuiltIn::Kubelet),
            machines: BTreeMap::new(),
            machines_added: 0,
            workers: BTreeMap::new(),
            by_uid: Lookup::default(),
            by_node: BTreeMap::new(),
            last_id: PodId(0),
            news: Queue::default(),
            pace: Pace::new(config.seed, MANAGER, USUAL_REACTION),
            tools: Tools {
                outbox: Outbox::new(cx.server.writer(MANAGER)),
                recorder: Recorder::new(&cx.server, MANAGER),
                queue: Queue::default(),
                catalog: Catalog::new(&config.behaviors, config.seed),
                container_ids: config.seed.stream("container ids"),
                addresses: 0,
            },
        };
        for node in &config.nodes {
            if let Err(error) = kubelets.add_node(node.clone(), cx) {
                cx.warn(error.to_string());
            }
        }
        kubelets
    }

    fn pods_on(&self, node: &str) -> impl Iterator<Item = (PodId, &Worker)> {
        self.by_node
            .get(node)
            .into_iter()
            .flatten()
            .filter_map(|id| Some((*id, &**self.workers.get(id)?)))
    }

    fn observe_pod(&mut self, change: &Observed, now: Timestamp) {
        let known = self.by_uid.get(&change.object.meta.uid).copied();
        let Some(id) = known.or_else(|| self.adopt(change)) else { return };
        let Some(worker) = self.workers.get_mut(&id) else { return };
        worker.object = Arc::clone(&change.object);
        worker.decoded = None;
        worker.gone = change.is_deletion();
        if worker.gone && matches!(worker.stage, Stage::Arrived | Stage::Finished) {
            self.forget(id);
        } else if known.is_none() || &*change.writer != MANAGER {
            self.news.add(id, now);
        }
    }

    fn adopt(&mut self, change: &Observed) -> Option<PodId> {
        let node = podsim_kube::pod::node_name(change.pod()?)?;
        let node = self
            .by_node
            .get_key_value(node)
            .map_or_else(|| node.into(), |(node, _)| Arc::clone(node));
        self.last_id.0 += 1;
        self.by_uid.insert(change.object.meta.uid.clone(), self.last_id);
        self.by_node.entry(Arc::clone(&node)).or_default().insert(self.last_id);
        self.workers.insert(self.last_id, Box::new(Worker::new(Arc::clone(&change.object), node)));
        Some(self.last_id)
    }

    fn forget(&mut self, id: PodId) {
        let Some(worker) = self.workers.remove(&id) else { return };
        self.tools.queue.remove(&Task::Pod(id));
        self.tools.outbox.discard(&Topic::Pod(id));
        self.by_uid.remove(&worker.object.meta.uid);
        let pods = self.by_node.entry(Arc::clone(&worker.node)).or_default();
        pods.remove(&id);
        if pods.is_empty() {
            self.by_node.remove(&worker.node);
        }
    }

    /// Queues a worker for whenever it is next due.
    fn wake(&mut self, id: PodId, now: Timestamp) {
        if let Some(due) = self.workers.get(&id).and_then(|worker| worker.next_due()) {
            self.tools.queue.add_at(Task::Pod(id), due.max(now));
        }
    }

    fn work_on(&mut self, id: PodId, cx: &Context) -> Option<()> {
        let worker = self.workers.get_mut(&id)?;
        self.machines
            .get(&worker.node)
            .filter(|machine| machine.is_up() && machine.has_seen_node)?;
        let mut pod =
            worker.decoded.take().or_else(|| Body::of(&worker.object, cx).map(Box::new))?;
        if let Some(unsent) = self.tools.outbox.unsent_status(id) {
            pod.status = status::rebase(unsent, &pod.status);
        }
        let rejection =
            if worker.stage == Stage::Arrived { self.admit(id, &pod, cx).err() } else { None };

        let worker = self.workers.get_mut(&id)?;
        let Body { spec, status } = &mut *pod;
        let mut turn = Turn {
            cx,
            now: cx.now,
            id,
            tools: &mut self.tools,
            machine: self.machines.get_mut(&worker.node)?,
            worker,
            spec,
            reported: status,
        };
        match rejection {
            Some(rejection) => turn.reject(rejection),
            None => turn.run(),
        }
        if worker.is_troubled() {
            worker.decoded = Some(pod);
        } else {
            cx.specs().take_back(pod.spec);
        }
        if worker.gone && worker.stage == Stage::Finished {
            self.forget(id);
        }
        self.wake(id, cx.now);
        Some(())
    }

    fn observe_node(&mut self, change: &Observed, now: Timestamp) {
        let name = change.object.meta.name.as_str();
        let Some((machine, node)) = self.machines.get_mut(name).zip(change.node()) else { return };
        let is_first_sight = !machine.has_seen_node;
        machine.learn(node);
        if self.runs_pods && !change.is_deletion() && !machine.agrees_with(node) {
            self.tools
                .queue
                .add_at(Task::NodeStatus(name.into()), time::after(now, timing::MONITOR_PERIOD));
        }
        if is_first_sight {
            for id in self.ids_on(name) {
                self.wake(id, now);
            }
        }
    }

    pub fn observe(&mut self, change: &Observed, cx: &Context) {
        if change.is(&ResourceId::PODS) && self.runs_pods {
            self.observe_pod(change, cx.now);
        } else if change.is(&ResourceId::NODES) {
            self.observe_node(change, cx.now);
        }
    }

    /// When their next unit of work begins.
    pub fn next_start(&mut self, cx: &Context) -> Option<Timestamp> {
        let news = self.pace.start_of(self.news.next_due(), cx);
        [news, self.tools.queue.next_due(), self.tools.outbox.next_retry()]
            .into_iter()
            .flatten()
            .min()
    }

    /// Does one unit of the work that is due.
    pub fn work(&mut self, cx: &Context) {
        if self.pace.start_of(self.news.next_due(), cx).is_some_and(|start| start <= cx.now)
            && let Some(id) = self.news.pop(cx.now)
        {
            self.workers.get_mut(&id).into_iter().for_each(|worker| worker.request_sync(cx.now));
            return self.wake(id, cx.now);
        }
        match self.tools.queue.pop(cx.now) {
            Some(Task::Pod(id)) => _ = self.work_on(id, cx),
            Some(Task::Usage(node)) => self.check_usage(&node, cx),
            Some(Task::NodeStatus(node)) => {
                if let Some(machine) = self.machines.get(&node).filter(|machine| machine.is_up()) {
                    let conditions = NodeWrite::Conditions(machine.conditions().into());
                    self.tools.outbox.write_node(&node, conditions, cx);
                }
            }
            None => self.tools.outbox.retry(cx),
        }
    }

    /// Whether they have reports to make, and wait to hear whether those are held up.
    pub fn is_asking(&self) -> bool {
        self.tools.outbox.is_asking()
    }

    pub fn answer(&mut self, held_until: Option<Timestamp>, cx: &Context) {
        self.tools.outbox.answer(held_until, cx);
    }

    /// Whether this is a kubelet's write, and it has yet to send others for the same node.
    pub fn is_late_report(&self, change: &Observed) -> bool {
        let node = change.pod().and_then(podsim_kube::pod::node_name);
        let node = node.filter(|_| *change.writer == *MANAGER);
        node.is_some_and(|node| self.pods_on(node).any(|(id, _)| self.tools.outbox.owes(id)))
    }

    pub fn resume_writes(&mut self, cx: &Context) {
        self.tools.outbox.resume(cx);
    }
}
