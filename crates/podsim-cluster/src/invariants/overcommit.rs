//! No node is overcommitted.
//!
//! Anyone may bind a pod to a full node, or shrink a node under its pods. So two moments are
//! checked: when the scheduler binds a pod, and when a kubelet starts one.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{Pod, PodSpec};
use podsim_kube::{Quantity, Resources, pod};

use super::{Checker, KUBELET};
use crate::{
    frame::{Context, Lookup, Observed},
    scheduler,
};

/// Thousandths of each resource.
type Totals = BTreeMap<String, i128>;

#[derive(Default)]
struct Books {
    allocatable: Totals,
    /// The most that the node has ever had, since it keeps the pods that it has admitted.
    largest: Totals,
    bound: Totals,
    running: Totals,
}

/// An unfinished pod on a node.
struct Entry {
    generation: i64,
    requests: Vec<(Box<str>, i128)>,
    /// Its requests have changed, and the node may not have granted that.
    is_resized: bool,
    is_running: bool,
}

#[derive(Default)]
pub(super) struct Commitments {
    nodes: Lookup<String, Books>,
    /// By uid.
    pods: Lookup<String, Entry>,
}

impl Checker for Commitments {
    fn check(&mut self, change: &Observed, _: &Context) -> Option<String> {
        let Some(node) = change.node() else { return self.check_pod(change, change.pod()?) };
        let allocatable =
            Resources::of(node.status.as_ref().and_then(|it| it.allocatable.as_ref()));
        let books = self.nodes.get_or_insert_with(change.object.meta.name.clone(), Books::default);
        books.allocatable =
            allocatable.iter().map(|(name, it)| (name.to_owned(), thousandths(name, it))).collect();
        for (name, amount) in &books.allocatable {
            let largest = books.largest.entry(name.clone()).or_default();
            *largest = (*largest).max(*amount);
        }
        None
    }
}

impl Commitments {
    fn check_pod(&mut self, change: &Observed, pod: &Pod) -> Option<String> {
        let (meta, node, spec) = (&change.object.meta, pod::node_name(pod)?, pod.spec.as_ref()?);
        let books = self.nodes.get_or_insert_with(node.to_owned(), Books::default);
        let old = self.pods.remove(&meta.uid);
        old.iter().for_each(|old| books.post(old, -1));
        if change.is_deletion() || pod::is_terminal(pod) {
            return None;
        }
        let (was_bound, was_running) =
            (old.is_some(), old.as_ref().is_some_and(|old| old.is_running));
        let mut entry = Entry::follow(old, meta.generation, spec);
        let mut statuses = pod::init_statuses(pod).iter().chain(pod::app_statuses(pod));
        entry.is_running =
            !entry.is_resized && statuses.any(|status| pod::running(status).is_some());
        books.post(&entry, 1);

        let excess = if !was_bound && *change.writer == *scheduler::WRITER {
            entry.excess(&books.bound, |name| books.allocatable.get(name).or(Some(&0)).copied())
        } else if entry.is_running && !was_running && *change.writer == *KUBELET {
            entry.excess(&books.running, |name| books.largest.get(name).copied())
        } else {
            None
        };
        self.pods.insert(meta.uid.clone(), entry);
        Some(format!(
            "{} put pod {} on node {node}, which has too little {}",
            change.writer,
            change.key(),
            excess?
        ))
    }
}

impl Books {
    fn post(&mut self, entry: &Entry, sign: i128) {
        for totals in
            [&mut self.bound].into_iter().chain(entry.is_running.then_some(&mut self.running))
        {
            for (name, amount) in &entry.requests {
                match totals.get_mut(&**name) {
                    Some(total) => *total += sign * amount,
                    None => drop(totals.insert(name.to_string(), sign * amount)),
                }
            }
        }
    }
}

impl Entry {
    fn follow(old: Option<Self>, generation: i64, spec: &PodSpec) -> Self {
        let old = match old {
            Some(old) if old.generation == generation => return old,
            old => old,
        };
        let mut requests = pod::requests(spec);
        requests.set("pods", Quantity::from_units(1));
        let requests: Vec<_> =
            requests.iter().map(|(name, it)| (name.into(), thousandths(name, it))).collect();
        let is_resized = old.is_some_and(|old| old.is_resized || old.requests != requests);
        Self { generation, requests, is_resized, is_running: false }
    }

    /// A resource that it asks for, and of which the total is past the limit.
    fn excess(&self, totals: &Totals, limit: impl Fn(&str) -> Option<i128>) -> Option<String> {
        let is_exceeded =
            |name: &str| totals.get(name).zip(limit(name)).is_some_and(|(sum, limit)| *sum > limit);
        let (name, _) =
            self.requests.iter().find(|(name, amount)| *amount > 0 && is_exceeded(name))?;
        Some(if **name == *"pods" { "room for pods".to_owned() } else { name.to_string() })
    }
}

/// Only CPU is divisible; the rest is rounded up to whole units.
fn thousandths(resource: &str, amount: Quantity) -> i128 {
    if resource == "cpu" { amount.millis().into() } else { i128::from(amount.units()) * 1000 }
}
