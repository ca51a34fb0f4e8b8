//! Deletes the pods that do not tolerate their node's `NoExecute` taints, each when its time is up.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use k8s_openapi::{
    api::core::v1::{Pod, Taint, Toleration},
    jiff::Timestamp,
};
use podsim_apiserver::{Object, ResourceId};
use podsim_kube::{
    fit::{self, Stay},
    pod,
};

use super::{health::Health, residents::Residents};
use crate::{
    controllers::pod_status,
    frame::{Client, Component, Context, Key, Observed, Queue, Worked, decode, time},
};

const REASON: &str = "TaintManagerEviction";

#[derive(Default)]
pub(crate) struct TaintEviction {
    /// The nodes that have `NoExecute` taints.
    tainted: BTreeMap<String, Vec<Taint>>,
    residents: Residents,
    /// Pods whose taints or tolerations have changed.
    to_judge: BTreeSet<Key>,
    marked: BTreeSet<Key>,
    deletions: Queue,
    /// Marked pods that will not be deleted after all, which an Event has yet to say.
    spared: Vec<(Key, Arc<Object>)>,
}

impl Component for TaintEviction {
    type Task = Key;
    const SOURCE: &str = "taint-eviction-controller";

    fn observe(&mut self, change: &Observed, _: &Context) {
        let has_arrived = self.residents.observe(change);
        if let Some(pod) = change.pod() {
            if change.is_deletion() {
                self.spare(&change.object);
            } else if pod::node_name(pod).is_some_and(|node| self.tainted.contains_key(node))
                && (has_arrived || has_new_tolerations(change, pod))
            {
                self.to_judge.insert(change.key());
            }
        } else if let Some(node) = change.node() {
            let name = &change.object.meta.name;
            let (old, new) =
                (self.tainted.remove(name).unwrap_or_default(), Health::of(node).evicting);
            // The pods of a deleted node stay marked.
            if !change.is_deletion() {
                if old != new {
                    self.to_judge.extend(self.residents.of(name).cloned());
                }
                self.tainted.extend((!new.is_empty()).then(|| (name.clone(), new)));
            }
        }
    }

    fn queue(&mut self) -> &mut Queue {
        &mut self.deletions
    }

    fn next_due(&mut self) -> Option<Timestamp> {
        let is_idle = self.to_judge.is_empty() && self.spared.is_empty();
        if is_idle { self.deletions.next_due() } else { Some(Timestamp::MIN) }
    }

    fn next_task(&mut self, cx: &Client) -> Option<Key> {
        for (key, subject) in std::mem::take(&mut self.spared) {
            cx.normal(&subject, REASON, format!("Cancelling deletion of Pod {key}"));
        }
        let Some(key) = self.to_judge.pop_first() else { return self.deletions.pop(cx.now) };
        cx.get(&ResourceId::PODS, &key).iter().for_each(|pod| self.judge(cx, pod));
        None
    }

    async fn work(&mut self, key: &Key, cx: &Client) -> Worked {
        if let Some(pod) = cx.get(&ResourceId::PODS, key) {
            let message = format!("Marking for deletion Pod {key}");
            cx.normal(&pod, REASON, message);
            let why = "Taint manager: deleting due to NoExecute taint";
            pod_status::disrupt(cx, &pod, "DeletionByTaintManager", why).await?;
        }
        self.marked.remove(key);
        Ok(())
    }
}

impl TaintEviction {
    fn judge(&mut self, cx: &Context, object: &Arc<Object>) {
        let (key, Some(pod)) = (Key::of(object), decode::pod(object)) else { return };
        let taints = pod::node_name(&pod).and_then(|node| self.tainted.get(node));
        let due = match fit::stay(taints.map_or(&[], Vec::as_slice), tolerations(&pod)) {
            Stay::Forever => return self.spare(object),
            // A countdown that has begun is kept, even if the new one would end sooner.
            Stay::For(_) if self.marked.contains(&key) => return,
            Stay::For(duration) => time::after(cx.now, duration),
            Stay::Not => {
                self.spare(object);
                cx.now
            }
        };
        self.marked.insert(key.clone());
        self.deletions.add_at(key, due);
    }

    fn spare(&mut self, pod: &Arc<Object>) {
        if let Some(key) = self.marked.take(&Key::of(pod)) {
            self.deletions.remove(&key);
            self.spared.push((key, pod.clone()));
        }
    }
}

fn tolerations(pod: &Pod) -> &[Toleration] {
    pod.spec.as_ref().and_then(|spec| spec.tolerations.as_deref()).unwrap_or_default()
}

fn has_new_tolerations(change: &Observed, pod: &Pod) -> bool {
    let old =
        change.previous.as_ref().filter(|old| old.meta.generation != change.object.meta.generation);
    old.and_then(|old| decode::pod(old)).is_some_and(|old| tolerations(&old) != tolerations(pod))
}
