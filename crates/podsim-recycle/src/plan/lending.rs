//! Who has which pod: squares claims with the sandboxes' lists, and grants what is free.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use k8s_openapi::jiff::Timestamp;

use super::{Action, Cause, Note, Plan, Snapshot};
use crate::model::{Claim, Lock, PoolPod, Sandbox, Stage, after};

/// How often to look at a sandbox that has our pods while another pool gets its watch events.
const STRAY_POLL: Duration = Duration::from_mins(1);

type Pods<'a> = Vec<&'a Arc<PoolPod>>;

/// The pool once this pass's grants are made.
pub(super) struct Stock<'a> {
    pub idle: Pods<'a>,
    pub allocated: usize,
    /// How many more pods the sandboxes want.
    pub unmet: usize,
}

struct Lending<'a, 'p> {
    snapshot: &'a Snapshot,
    now: Timestamp,
    plan: &'p mut Plan,
    /// Pods without a sound claim that a sandbox holds.
    adopted: BTreeSet<&'a str>,
    /// Pods that were claimed for a sandbox that does not list them, by its name.
    unlisted: BTreeMap<&'a str, Pods<'a>>,
}

pub(super) fn lend<'a>(
    snapshot: &'a Snapshot,
    pods: &[&'a Arc<PoolPod>],
    now: Timestamp,
    plan: &mut Plan,
) -> Stock<'a> {
    let mut lending =
        Lending { snapshot, now, plan, adopted: BTreeSet::new(), unlisted: BTreeMap::new() };
    let is_ours = |sandbox: &&Arc<Sandbox>| sandbox.pool() == Some(snapshot.pool.id.name.as_str());
    let mut sandboxes: Vec<_> = snapshot.sandboxes.values().filter(is_ours).collect();
    sandboxes.sort_by_key(|sandbox| sandbox.id.created);
    for &sandbox in &sandboxes {
        lending.look_after(sandbox);
    }
    let (free, allocated) = lending.sort_out(pods);
    let (mut ready, mut idle): (Pods, Pods) = free.into_iter().partition(|pod| pod.is_ready);
    // Grants take from the end: current pods first, and of those the oldest.
    ready.sort_by_key(|pod| (pod.revision != snapshot.pool.revision, pod.id.created));
    ready.reverse();
    let offered = ready.len();
    let unmet = sandboxes
        .into_iter()
        .fold(0, |unmet: usize, sandbox| unmet.saturating_add(lending.serve(sandbox, &mut ready)));
    for (name, pods) in std::mem::take(&mut lending.unlisted) {
        lending.abandon(name, pods);
    }
    let allocated = allocated + offered - ready.len();
    idle.append(&mut ready);
    Stock { idle, allocated, unmet }
}

impl<'a> Lending<'a, '_> {
    /// Whether the sandbox is known to be no older than the pods. If not, the plan asks for it.
    fn is_fresh(&mut self, sandbox: &str) -> bool {
        let is_fresh = self.snapshot.reread.contains(sandbox);
        if !is_fresh {
            self.plan.wants_sandboxes.insert(sandbox.to_owned());
        }
        is_fresh
    }

    fn warn(&mut self, sandbox: &Sandbox, reason: &'static str, message: String) {
        self.plan.notes.push(Note::warning(&sandbox.id, reason, message));
    }

    /// All that a sandbox needs apart from new pods.
    fn look_after(&mut self, sandbox: &'a Arc<Sandbox>) {
        let snapshot = self.snapshot;
        let (mut returned, mut missing, mut adopts) = (Vec::new(), Vec::new(), false);
        for name in sandbox.held() {
            let pod = snapshot.pods.get(name).filter(|pod| pod.is_in(&snapshot.pool));
            if let Some(pod) = pod.filter(|pod| pod.claim().is_none())
                && self.adopted.insert(name)
            {
                adopts = true;
                if self.is_fresh(&sandbox.id.name) {
                    self.plan.actions.push(Action::Adopt(Arc::clone(sandbox), Arc::clone(pod)));
                }
                continue;
            }
            let claim = pod.and_then(|pod| pod.claim()).filter(|it| it.uid == sandbox.id.uid);
            let stage = claim.map(|claim| claim.stage);
            if sandbox.gives_back(name) || stage == Some(Stage::Returned) {
                returned.push(name.to_owned());
            } else if stage.is_none() && !sandbox.lost.contains(name) {
                missing.push(name.to_owned());
            }
        }
        self.report(sandbox);
        self.plan.expire(sandbox, self.now);

        let (is_sound, holds) = (sandbox.mistakes.is_empty(), sandbox.held().next().is_some());
        let (actions, shared) = (&mut self.plan.actions, || Arc::clone(sandbox));
        // A malformed sandbox may go too. Its claims outlive it, and have its pods recycled.
        let may_go = sandbox.id.is_terminating && !adopts && (!holds || !is_sound);
        if may_go && sandbox.has_finalizer() {
            actions.push(Action::DropFinalizer(shared()));
        }
        if !is_sound {
            return;
        }
        if !returned.is_empty() {
            actions.push(Action::TakeBack(shared(), returned));
        }
        if !missing.is_empty() {
            actions.push(Action::ReportLost(shared(), missing));
        }
        if holds && sandbox.lender.is_none() && !sandbox.id.is_terminating {
            actions.push(Action::Bind(shared()));
        }
    }

    fn report(&mut self, sandbox: &Sandbox) {
        for mistake in &sandbox.mistakes {
            self.warn(sandbox, "Malformed", mistake.clone());
        }
        if let Some(lender) = sandbox.lender.as_ref().filter(|_| sandbox.lender != sandbox.pool_ref)
        {
            let message =
                format!("poolRef is no longer {lender:?}; it keeps its pods, and gets no more");
            self.warn(sandbox, "PoolChanged", message);
        }
        for pod in sandbox.held().filter(|pod| sandbox.lost.contains(pod)) {
            self.warn(sandbox, "PodLost", format!("pod {pod} was lost while it was lent"));
        }
    }

    /// Returns the free pods, and how many others are allocated.
    fn sort_out(&mut self, pods: &[&'a Arc<PoolPod>]) -> (Pods<'a>, usize) {
        let (mut free, mut allocated) = (Vec::new(), 0);
        for &pod in pods {
            match &pod.lock {
                _ if self.adopted.contains(pod.id.name.as_str()) => {}
                Lock::Claimed(claim) => self.follow(pod, claim),
                Lock::Malformed(mistake) => {
                    self.plan.notes.push(Note::warning(&pod.id, "Malformed", mistake));
                }
                Lock::Free => {
                    match pod.is_to_be_evicted {
                        true => self.plan.actions.push(Action::Delete(pod.clone(), Cause::Evicted)),
                        false => free.push(pod),
                    }
                    continue;
                }
            }
            allocated += 1;
        }
        (free, allocated)
    }

    fn follow(&mut self, pod: &'a Arc<PoolPod>, claim: &'a Claim) {
        let snapshot = self.snapshot;
        let sandbox = snapshot.sandboxes.get(&claim.sandbox).filter(|it| it.id.uid == claim.uid);
        if sandbox.is_some_and(|sandbox| sandbox.pool() != Some(snapshot.pool.id.name.as_str())) {
            self.plan.has_come(after(self.now, STRAY_POLL), self.now);
        }
        match sandbox {
            _ if claim.stage == Stage::Abandoned => {
                self.plan.actions.push(Action::Free(Arc::clone(pod)));
            }
            Some(sandbox) if sandbox.granted.is_guess || sandbox.released.is_guess => {}
            Some(sandbox) if sandbox.released.contains(&pod.id.name) => {
                self.plan.actions.push(Action::Free(Arc::clone(pod)));
            }
            Some(sandbox) if sandbox.granted.contains(&pod.id.name) => {}
            _ => self.unlisted.entry(&claim.sandbox).or_default().push(pod),
        }
    }

    fn need(&self, sandbox: &Sandbox) -> usize {
        let pool = &self.snapshot.pool;
        let may_ask = !sandbox.id.is_terminating
            && sandbox.mistakes.is_empty()
            && sandbox.pool_ref.as_ref() == Some(&pool.id.name)
            && sandbox.expires.is_none_or(|time| time > self.now);
        let counts = |pod: &&str| !(pool.replaces_lost && sandbox.lost.contains(pod));
        let has = sandbox.granted.iter().filter(counts).count();
        if may_ask { sandbox.replicas.saturating_sub(has) } else { 0 }
    }

    /// Grants what it can, and returns how many pods the sandbox still lacks.
    fn serve(&mut self, sandbox: &'a Arc<Sandbox>, ready: &mut Pods<'a>) -> usize {
        let need = self.need(sandbox);
        let mut grant = Vec::new();
        // A grant that was cut short is completed with the pods that it had claimed.
        if let Some(claimed) = self.unlisted.get_mut(sandbox.id.name.as_str()) {
            let is_fit = |pod: &PoolPod| {
                let is_lent = |it: &Claim| it.stage == Stage::Lent && it.uid == sandbox.id.uid;
                pod.is_ready && pod.claim().is_some_and(is_lent) && !sandbox.mentions(&pod.id.name)
            };
            grant.extend(claimed.extract_if(.., |pod| is_fit(pod)).take(need).cloned());
        }
        let mut passed_over = Vec::new();
        while grant.len() < need
            && let Some(pod) = ready.pop()
        {
            match sandbox.mentions(&pod.id.name) {
                true => passed_over.push(pod),
                false => grant.push(Arc::clone(pod)),
            }
        }
        ready.extend(passed_over.into_iter().rev());
        let lacks = need - grant.len();
        if !grant.is_empty() && self.is_fresh(&sandbox.id.name) {
            self.plan.actions.push(Action::Grant(Arc::clone(sandbox), grant));
        }
        lacks
    }

    /// The sandbox may have listed the pods once, so they are recycled like any that were used.
    fn abandon(&mut self, name: &str, pods: Pods<'a>) {
        if pods.is_empty() || !self.is_fresh(name) {
            return;
        }
        let is_claimant = |sandbox: &&Arc<Sandbox>| {
            pods.iter().filter_map(|pod| pod.claim()).any(|claim| claim.uid == sandbox.id.uid)
        };
        let sandbox = self.snapshot.sandboxes.get(name).filter(is_claimant).cloned();
        self.plan.actions.push(Action::Abandon(sandbox, pods.into_iter().cloned().collect()));
    }
}
