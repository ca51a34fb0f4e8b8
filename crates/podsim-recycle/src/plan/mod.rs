//! What one pass over a pool does. Objects and the time go in, and actions come out.
//!
//! The objects may be stale, each kind in its own way. Most actions are safe all the same, since
//! their writes are conditional. The others are held back, and the plan names what to read afresh.

mod lending;
mod sizing;
#[cfg(test)]
mod tests;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use k8s_openapi::jiff::Timestamp;

use crate::model::{Identity, Pool, PoolPod, PoolStatus, Sandbox};

/// What is known of one pool.
#[derive(Clone, Debug)]
pub(crate) struct Snapshot {
    pub pool: Arc<Pool>,
    pub pods: BTreeMap<String, Arc<PoolPod>>,
    pub sandboxes: BTreeMap<String, Arc<Sandbox>>,
    /// The resourceVersion of the list, if the pods were listed in this pass.
    pub listed_at: Option<String>,
    /// The sandboxes that were read, or found missing, after the pods were.
    pub reread: BTreeSet<String>,
    /// The names of pods whose creates may yet land. New pods take these first.
    pub in_doubt: Vec<String>,
    /// How long an idle pod may go without being Ready.
    pub ready_deadline: Duration,
}

#[derive(Clone, Debug)]
pub(crate) enum Action {
    /// Claim the pods, then list them on the sandbox.
    Grant(Arc<Sandbox>, Vec<Arc<PoolPod>>),
    /// Claim a pod that the sandbox already holds.
    Adopt(Arc<Sandbox>, Arc<PoolPod>),
    /// Tie a sandbox that got its pods elsewhere to this pool.
    Bind(Arc<Sandbox>),
    /// Give up on claims that their sandbox, if there still is one, does not list.
    Abandon(Option<Arc<Sandbox>>, Vec<Arc<PoolPod>>),
    /// Recycle the pods, and list those that are done as released.
    TakeBack(Arc<Sandbox>, Vec<String>),
    /// Recycle a pod for which no sandbox waits, and clear its claim.
    Free(Arc<PoolPod>),
    /// List those of the pods that are really gone as lost.
    ReportLost(Arc<Sandbox>, Vec<String>),
    DropFinalizer(Arc<Sandbox>),
    Expire(Arc<Sandbox>),
    Create(String),
    Delete(Arc<PoolPod>, Cause),
}

/// Why an idle pod goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Cause {
    Evicted,
    Ended,
    NotReady,
    Outdated,
    /// Every sandbox that waits has had it before.
    Spent,
    Surplus,
}

/// The makings of an Event.
#[derive(Clone, Debug)]
pub(crate) struct Note {
    pub about: Identity,
    pub is_warning: bool,
    pub reason: &'static str,
    pub message: String,
}

impl Note {
    pub fn warning(about: &Identity, reason: &'static str, message: impl Into<String>) -> Self {
        Self { about: about.clone(), is_warning: true, reason, message: message.into() }
    }

    pub fn normal(about: &Identity, reason: &'static str, message: impl Into<String>) -> Self {
        Self { is_warning: false, ..Self::warning(about, reason, message) }
    }
}

#[derive(Debug, Default)]
pub(crate) struct Plan {
    pub actions: Vec<Action>,
    pub notes: Vec<Note>,
    pub status: PoolStatus,
    /// When to look again, if nothing changes before.
    pub wake: Option<Timestamp>,
    /// Actions wait for a fresh list of the pods.
    pub wants_pods: bool,
    /// Actions wait for a fresh read of these sandboxes.
    pub wants_sandboxes: BTreeSet<String>,
}

impl Plan {
    pub fn of(snapshot: &Snapshot, now: Timestamp) -> Self {
        let pool = &*snapshot.pool;
        let pods: Vec<_> = snapshot.pods.values().filter(|pod| pod.is_in(pool)).collect();
        let mut plan = Self::default();
        let stock = lending::lend(snapshot, &pods, now, &mut plan);
        let updated = pods.iter().filter(|pod| pod.revision == pool.revision).count();
        plan.status = PoolStatus {
            revision: pool.revision.clone(),
            total: pods.len(),
            allocated: stock.allocated,
            available: stock.idle.iter().filter(|pod| pod.is_ready).count(),
            updated: Some(updated).filter(|count| *count > 0),
            observed_generation: pool.object.metadata.generation,
        };
        match &pool.shape {
            Ok(shape) => sizing::resize(snapshot, shape, stock, now, &mut plan),
            Err(mistake) => plan.notes.push(Note::warning(&pool.id, "InvalidSpec", mistake)),
        }
        plan
    }

    /// The plan for sandboxes whose pool is gone, and its pods with it.
    pub fn without_pool<'a>(
        pool: &str,
        sandboxes: impl Iterator<Item = &'a Arc<Sandbox>>,
        now: Timestamp,
    ) -> Self {
        let mut plan = Self::default();
        for sandbox in sandboxes {
            if !sandbox.id.is_terminating {
                let message = format!("there is no pool named {pool:?}");
                plan.notes.push(Note::warning(&sandbox.id, "PoolNotFound", message));
                plan.expire(sandbox, now);
            } else if sandbox.has_finalizer() {
                plan.actions.push(Action::DropFinalizer(Arc::clone(sandbox)));
            }
        }
        plan
    }

    fn expire(&mut self, sandbox: &Arc<Sandbox>, now: Timestamp) {
        let is_live = !sandbox.id.is_terminating;
        if is_live && sandbox.expires.is_some_and(|time| self.has_come(time, now)) {
            self.actions.push(Action::Expire(Arc::clone(sandbox)));
        }
    }

    /// If the time is still to come, the pool wakes for it.
    fn has_come(&mut self, time: Timestamp, now: Timestamp) -> bool {
        if time > now {
            self.wake = Some(self.wake.map_or(time, |wake| wake.min(time)));
        }
        time <= now
    }
}
