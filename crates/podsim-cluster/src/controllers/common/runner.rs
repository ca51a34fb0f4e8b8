//! The loop of one controller: which owners need a sync, and when.

use std::{collections::BTreeMap, time::Duration};

use k8s_openapi::{apimachinery::pkg::apis::meta::v1::LabelSelector, jiff::Timestamp};
use podsim_apiserver::{ApiError, Meta, ResourceId};
use podsim_kube::Selector;

use super::Turn;
use crate::controllers::selector_of;
use crate::frame::{Client, Component, Context, Key, Observed, Queue, Slot, Worked, time};

/// A real controller's client allows a burst of 30 requests, and then 20 a second.
const REQUEST_INTERVAL: Duration = Duration::from_millis(50);
const REQUEST_BURST: u32 = 30;

pub(crate) trait Controller: Default + Send + 'static {
    /// The owners.
    const RESOURCE: ResourceId;
    const KIND: &str;
    /// The source of its Events.
    const NAME: &str;
    /// How long changes other than to an owner's spec are collected before the owner is synced.
    /// A busy controller collects them for at least [`REQUEST_INTERVAL`].
    const BATCH: Duration = Duration::ZERO;

    /// Takes note of a write, and wakes the owners that it concerns. An owner's own writes wake it anyway.
    fn observe(&mut self, change: &Observed, owners: &mut Owners, cx: &Context);

    /// Brings one owner nearer to its spec, and reports its status.
    fn sync(&mut self, turn: &mut Turn<'_>) -> impl Future<Output = Synced> + Send;
}

pub(crate) type Synced<T = ()> = Result<T, Interrupt>;

/// Why a sync did not reach its end.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Interrupt {
    /// It is retried with a back-off.
    #[error(transparent)]
    Refused(#[from] ApiError),
    /// It starts again at once, having observed its own writes.
    #[error("the sync must start again")]
    Restart,
    #[error("it cannot be read: {0}")]
    Unreadable(#[from] serde_json::Error),
    #[error("the cluster has halted")]
    Halted,
}

/// The owners of one kind, as far as it takes to wake them.
#[derive(Default)]
pub(crate) struct Owners {
    pub(super) kind: &'static str,
    /// By namespace and name. An owner without a selector adopts nothing.
    selectors: BTreeMap<String, BTreeMap<String, Option<Selector>>>,
    queue: Queue,
    /// When those that are woken now get their turn.
    batch_end: Timestamp,
}

impl Owners {
    pub fn wake(&mut self, namespace: &str, name: &str) {
        self.queue.add_at(Key::new(namespace, name), self.batch_end);
    }

    pub fn wake_all(&mut self) {
        for (namespace, owners) in &self.selectors {
            for name in owners.keys() {
                self.queue.add_at(Key::new(namespace, name), self.batch_end);
            }
        }
    }

    /// Wakes those that could adopt `orphan`.
    pub(super) fn wake_selecting(&mut self, orphan: &Meta) {
        for (name, selector) in self.selectors.get(&orphan.namespace).into_iter().flatten() {
            if selector.as_ref().is_some_and(|selector| selector.matches(&orphan.labels)) {
                self.queue.add_at(Key::new(&orphan.namespace, name), self.batch_end);
            }
        }
    }

    fn observe(&mut self, change: &Observed, now: Timestamp) {
        let meta = &change.object.meta;
        let selectors = self.selectors.entry(meta.namespace.clone()).or_default();
        if change.is_deletion() {
            selectors.remove(&meta.name);
            if selectors.is_empty() {
                self.selectors.remove(&meta.namespace);
            }
            self.queue.remove(&change.key());
        } else if change.previous.as_ref().is_some_and(|old| old.meta.generation == meta.generation)
        {
            self.queue.add_at(change.key(), self.batch_end);
        } else {
            // A selector cannot change.
            let selector =
                || Selector::try_from(&selector_of::<LabelSelector>(&change.object)?).ok();
            selectors.entry(meta.name.clone()).or_insert_with(selector);
            // Specs take effect in the order of their writes, which keeps a rollout within its surge.
            self.queue.reschedule(change.key(), now);
        }
    }
}

pub(crate) struct Runner<C> {
    controller: C,
    owners: Owners,
    /// When its client has its whole burst again, if each sync takes one request.
    rested_at: Timestamp,
}

impl<C: Controller> Runner<C> {
    pub fn slot(cx: &Context) -> Slot {
        let owners = Owners { kind: C::KIND, ..Owners::default() };
        Slot::new(Self { controller: C::default(), owners, rested_at: Timestamp::MIN }, cx)
    }
}

impl<C: Controller> Component for Runner<C> {
    type Task = Key;
    const SOURCE: &str = C::NAME;

    fn observe(&mut self, change: &Observed, cx: &Context) {
        if change.is(&ResourceId::EVENTS) {
            return;
        }
        let is_busy = self.rested_at > time::after(cx.now, REQUEST_INTERVAL * REQUEST_BURST);
        let batch = if is_busy { C::BATCH.max(REQUEST_INTERVAL) } else { C::BATCH };
        self.owners.batch_end = time::after(cx.now, batch);
        if change.is(&C::RESOURCE) {
            self.owners.observe(change, cx.now);
        }
        self.controller.observe(change, &mut self.owners, cx);
    }

    fn queue(&mut self) -> &mut Queue {
        &mut self.owners.queue
    }

    async fn work(&mut self, key: &Key, cx: &Client) -> Worked {
        let latest = time::after(cx.now, REQUEST_INTERVAL * (REQUEST_BURST + 1));
        self.rested_at = time::after(self.rested_at.max(cx.now), REQUEST_INTERVAL).min(latest);
        let Owners { queue, selectors, .. } = &mut self.owners;
        let Some(owner) = cx.get(&C::RESOURCE, key) else { return Ok(()) };
        let selector = selectors.get(&*key.namespace).and_then(|all| all.get(&*key.name)?.as_ref());
        let mut turn = Turn::new(cx, &owner, selector);
        let synced = self.controller.sync(&mut turn).await;
        if let Some(due) = turn.next_wake() {
            queue.add_at(key.clone(), due);
        }
        match synced {
            Ok(()) | Err(Interrupt::Halted) => {}
            Err(Interrupt::Refused(refusal)) => return Err(refusal),
            Err(Interrupt::Restart) => queue.add(key.clone(), cx.now),
            Err(error @ Interrupt::Unreadable(_)) => {
                cx.warn(format!("{} {key} is left alone, as {error}", C::KIND));
            }
        }
        Ok(())
    }
}
