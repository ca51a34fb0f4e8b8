//! The kubelets' writes, until the server has taken them.
//!
//! A kubelet never waits for the server. As in a real status manager, the writes for one pod or one
//! node are made in order, a refused one is tried again, and a newer status replaces one still to be sent.
//! A fault can hold up the writes for pods.

use std::{
    collections::{BTreeMap, VecDeque},
    future::ready,
    mem::discriminant,
    sync::Arc,
    task::Poll,
    time::Duration,
};

use k8s_openapi::{api::core::v1::PodStatus, jiff::Timestamp};
use podsim_apiserver::{ApiError, DeleteOptions, Object, PendingWrite, ResourceId, Writer};

use super::{PodId, node_writes::NodeWrite, status, timing};
use crate::frame::{Context, Key, Queue, Worked, ignore_not_found, time};

const FIRST_RETRY: Duration = Duration::from_millis(200);
/// Reports this close together are let through or held up as one.
const MOMENT: Duration = Duration::from_millis(1);

/// What a sequence of writes is about.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Topic {
    Pod(PodId),
    Node(Arc<str>),
}

enum Write {
    PodStatus(Arc<Object>, Box<PodStatus>),
    PodDeletion(Arc<Object>),
    Node(Arc<str>, NodeWrite),
}

#[derive(Default)]
struct Backlog {
    writes: VecDeque<Write>,
    /// The first of them, while it waits.
    in_flight: Option<PendingWrite>,
}

pub(super) struct Outbox {
    writer: Writer,
    /// Empty for as long as the server takes each write at once.
    backlogs: BTreeMap<Topic, Backlog>,
    retries: Queue<Topic>,
    /// The first writes for pods of this moment, until it is known whether they are held up.
    unasked: Vec<(Topic, Write)>,
    held_until: Timestamp,
    /// From when on a write for a pod has to ask again.
    answered_until: Timestamp,
}

impl Outbox {
    pub fn new(writer: Writer) -> Self {
        let retries = Queue::with_back_off(FIRST_RETRY, timing::MONITOR_PERIOD);
        Self {
            writer,
            backlogs: BTreeMap::new(),
            retries,
            unasked: Vec::new(),
            held_until: Timestamp::MIN,
            answered_until: Timestamp::MIN,
        }
    }

    pub fn post_status(&mut self, id: PodId, pod: &Arc<Object>, status: &PodStatus, cx: &Context) {
        let kept = || Write::PodStatus(pod.clone(), Box::new(status.clone()));
        self.send(Topic::Pod(id), |writer| update_status(writer, pod, status), kept, cx);
    }

    /// Removes a terminating pod, once its last status is stored.
    pub fn delete_pod(&mut self, id: PodId, pod: &Arc<Object>, cx: &Context) {
        let kept = || Write::PodDeletion(pod.clone());
        self.send(Topic::Pod(id), |writer| delete_at_once(writer, pod), kept, cx);
    }

    /// Returns the refusal if one comes at once. The write is tried again all the same.
    pub fn write_node(
        &mut self,
        node: &Arc<str>,
        write: NodeWrite,
        cx: &Context,
    ) -> Option<ApiError> {
        self.append(Topic::Node(node.clone()), Write::Node(node.clone(), write), cx)
    }

    /// The newest status of the pod, if the server does not have it yet.
    pub fn unsent_status(&self, id: PodId) -> Option<&PodStatus> {
        self.backlogs.get(&Topic::Pod(id))?.writes.iter().rev().find_map(|write| match write {
            Write::PodStatus(_, status) => Some(&**status),
            _ => None,
        })
    }

    /// Whether a write for this pod has yet to be made.
    pub fn owes(&self, id: PodId) -> bool {
        self.backlogs.contains_key(&Topic::Pod(id))
    }

    pub fn is_asking(&self) -> bool {
        !self.unasked.is_empty()
    }

    /// Makes the writes that have waited for this answer, or holds up those for all pods.
    pub fn answer(&mut self, held_until: Option<Timestamp>, cx: &Context) {
        self.held_until = held_until.unwrap_or(Timestamp::MIN);
        self.answered_until = time::after(held_until.unwrap_or(cx.now), MOMENT);
        for (topic, write) in std::mem::take(&mut self.unasked) {
            match (topic, write) {
                (Topic::Pod(id), Write::PodStatus(pod, status)) => {
                    self.post_status(id, &pod, &status, cx)
                }
                (topic, write) => drop(self.append(topic, write, cx)),
            }
        }
    }

    /// Sends nothing more until [`Self::unpause`].
    pub fn pause(&mut self, topic: &Topic) {
        if let Some(backlog) = self.backlogs.get_mut(topic) {
            backlog.in_flight = None;
            self.retries.remove(topic);
        }
    }

    pub fn unpause(&mut self, topic: Topic, now: Timestamp) {
        if self.backlogs.contains_key(&topic) {
            self.retries.add(topic, now);
        }
    }

    pub fn discard(&mut self, topic: &Topic) {
        self.backlogs.remove(topic);
        self.retries.remove(topic);
    }

    pub fn next_retry(&self) -> Option<Timestamp> {
        self.retries.next_due()
    }

    pub fn retry(&mut self, cx: &Context) {
        if let Some(topic) = self.retries.pop(cx.now) {
            self.advance(topic, cx);
        }
    }

    /// Goes on with every write that waits.
    pub fn resume(&mut self, cx: &Context) {
        let waiting = self.backlogs.iter().filter(|(_, backlog)| backlog.in_flight.is_some());
        for topic in waiting.map(|(topic, _)| topic.clone()).collect::<Vec<_>>() {
            self.advance(topic, cx);
        }
    }

    /// Like [`Self::append`], but a write that the server takes at once is never copied.
    fn send(
        &mut self,
        topic: Topic,
        call: impl FnOnce(&Writer) -> PendingWrite,
        kept: impl FnOnce() -> Write,
        cx: &Context,
    ) {
        if cx.now >= self.answered_until {
            return self.unasked.push((topic, kept()));
        }
        if cx.now < self.held_until || self.backlogs.contains_key(&topic) {
            self.append(topic, kept(), cx);
            return;
        }
        let mut call = call(&self.writer);
        match cx.poll(&mut call) {
            Poll::Ready(Ok(_)) => return,
            Poll::Ready(refused) => call = PendingWrite::new(ready(refused)),
            Poll::Pending => {}
        }
        let backlog = Backlog { writes: [kept()].into(), in_flight: Some(call) };
        self.backlogs.insert(topic.clone(), backlog);
        self.advance(topic, cx);
    }

    fn append(&mut self, topic: Topic, write: Write, cx: &Context) -> Option<ApiError> {
        let Backlog { writes, in_flight } = self.backlogs.entry(topic.clone()).or_default();
        let is_last_in_flight = in_flight.is_some() && writes.len() == 1;
        writes.pop_back_if(|last| !is_last_in_flight && write.supersedes(last));
        writes.push_back(write);
        self.advance(topic, cx)
    }

    /// Makes the topic's writes until one waits or is refused, and returns the refusal.
    fn advance(&mut self, topic: Topic, cx: &Context) -> Option<ApiError> {
        let Backlog { writes, in_flight } = self.backlogs.get_mut(&topic)?;
        while let Some(write) = writes.front() {
            if cx.now < self.held_until && in_flight.is_none() && matches!(topic, Topic::Pod(_)) {
                self.retries.add_at(topic, self.held_until);
                return None;
            }
            if let Some(mut call) = in_flight.take().or_else(|| write.call(&self.writer, cx)) {
                let Poll::Ready(written) = cx.poll(&mut call) else {
                    *in_flight = Some(call);
                    return None;
                };
                if let Err(refusal) = write.conclude(written, cx) {
                    self.retries.retry(topic, cx.now);
                    return Some(refusal);
                }
            }
            writes.pop_front();
        }
        self.discard(&topic);
        None
    }
}

impl Write {
    fn supersedes(&self, older: &Self) -> bool {
        match (self, older) {
            (Self::Node(_, new), Self::Node(_, old)) => discriminant(new) == discriminant(old),
            _ => discriminant(self) == discriminant(older),
        }
    }

    /// The call that makes this write on the store as it is now. There is none if its object is gone.
    fn call(&self, writer: &Writer, cx: &Context) -> Option<PendingWrite> {
        let stored = |pod: &Object| {
            cx.get(&ResourceId::PODS, &Key::of(pod)).filter(|it| it.meta.uid == pod.meta.uid)
        };
        match self {
            Self::PodStatus(pod, status) => {
                let stored: Option<PodStatus> = stored(pod)?.status().unwrap_or_default();
                let status = status::rebase(status, &stored.unwrap_or_default());
                Some(update_status(writer, pod, &status))
            }
            Self::PodDeletion(pod) => stored(pod).map(|pod| delete_at_once(writer, &pod)),
            Self::Node(name, write) => write.call(name, writer, cx),
        }
    }

    /// Decides whether the write is done with. The user is told why a pod's is not.
    fn conclude(&self, written: Result<Arc<Object>, ApiError>, cx: &Context) -> Worked {
        let (action, pod) = match self {
            Self::PodStatus(pod, _) => ("update the status of", pod),
            Self::PodDeletion(pod) => ("delete", pod),
            Self::Node(_, NodeWrite::Register(_) | NodeWrite::RenewLease) => {
                return written.map(drop);
            }
            // A Node that is gone stays gone until the kubelet starts again, and a Lease that is
            // gone says no more than one that has lapsed.
            Self::Node(..) => return ignore_not_found(written),
        };
        ignore_not_found(written).inspect_err(|error| {
            if error.code != 409 {
                cx.warn(format!("the kubelet could not {action} pod {}: {error}", Key::of(pod)));
            }
        })
    }
}

fn update_status(writer: &Writer, pod: &Object, status: &PodStatus) -> PendingWrite {
    let status = serde_json::to_value(status).unwrap_or_default();
    writer.update_status(&ResourceId::PODS, &pod.meta.namespace, &pod.meta.name, status)
}

fn delete_at_once(writer: &Writer, pod: &Object) -> PendingWrite {
    let options = DeleteOptions {
        grace_period_seconds: Some(0),
        uid: Some(pod.meta.uid.clone()),
        ..DeleteOptions::default()
    };
    writer.delete(&ResourceId::PODS, &pod.meta.namespace, &pod.meta.name, &options)
}
