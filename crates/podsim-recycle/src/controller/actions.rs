//! Carries out a plan's actions. The order of the writes within each is the protocol.

use std::{sync::Arc, time::Duration};

use futures::FutureExt;
use k8s_openapi::{api::core::v1::Pod, jiff::Timestamp};
use serde_json::{Value, json};

use super::{
    PoolController,
    pass::together,
    requests::{Failed, Requests, Result},
    turn::{Turn, within},
};
use crate::{
    Request, State,
    model::{Claim, Identity, Pool, PoolPod, Sandbox, Stage, keys},
    plan::{Action, Cause, Note},
};

/// What came of some actions.
#[derive(Debug, Default)]
pub(super) struct Outcome {
    pub notes: Vec<Note>,
    pub wait: Option<Duration>,
    /// Something has to be tried again.
    pub is_unfinished: bool,
    /// The pods that were made.
    pub created: Vec<String>,
    /// The pods whose creates may yet land.
    pub in_doubt: Vec<String>,
}

impl Outcome {
    /// A failure holds up only the work that depends on it.
    pub fn keep<T>(&mut self, result: Result<T>) -> Option<T> {
        self.is_unfinished |= result.is_err();
        let log = |error: &Failed| match error.is_race() {
            true => tracing::debug!("{error}"),
            false => tracing::warn!("{error}"),
        };
        result.inspect_err(log).ok()
    }

    pub fn wake_within(&mut self, wait: Duration) {
        self.wait = Some(self.wait.map_or(wait, |sooner| sooner.min(wait)));
    }

    pub fn extend(&mut self, others: impl IntoIterator<Item = Self>) {
        for mut other in others {
            self.notes.append(&mut other.notes);
            self.created.append(&mut other.created);
            self.in_doubt.append(&mut other.in_doubt);
            self.is_unfinished |= other.is_unfinished;
            if let Some(wait) = other.wait {
                self.wake_within(wait);
            }
        }
    }
}

/// Takes the actions that end a sandbox, which need no pool.
pub(super) async fn end(requests: &Requests, action: &Action) -> Result {
    match action {
        Action::Expire(sandbox) => requests.delete_sandbox(&sandbox.id).await,
        Action::DropFinalizer(sandbox) => {
            let others: Vec<_> =
                sandbox.finalizers.iter().filter(|it| *it != keys::FINALIZER).collect();
            requests.patch_sandbox(sandbox, json!({"finalizers": others})).await
        }
        _ => Ok(()),
    }
}

pub(super) struct Actor<'a> {
    pub controller: &'a PoolController,
    pub requests: &'a Requests,
    pub pool: &'a Pool,
}

impl Actor<'_> {
    pub async fn act(&self, action: &Action) -> Outcome {
        let mut outcome = Outcome::default();
        let out = &mut outcome;
        let result = match action {
            Action::Grant(sandbox, pods) => self.grant(sandbox, pods, out).await,
            Action::Adopt(sandbox, pod) => self.claim(sandbox, pod).await,
            Action::Bind(sandbox) => self.requests.patch_sandbox(sandbox, self.tie(sandbox)).await,
            Action::Abandon(sandbox, pods) => self.abandon(sandbox.as_deref(), pods, out).await,
            Action::TakeBack(sandbox, pods) => self.take_back(sandbox, pods, out).await,
            Action::Free(pod) => self.free(pod, out).await,
            Action::ReportLost(sandbox, pods) => self.report_lost(sandbox, pods).await,
            Action::Create(name) => self.create(name, out).await,
            Action::Delete(pod, cause) => self.delete(pod, *cause, out).await,
            Action::DropFinalizer(_) | Action::Expire(_) => end(self.requests, action).await,
        };
        outcome.keep(result);
        outcome
    }

    async fn claim(&self, sandbox: &Sandbox, pod: &PoolPod) -> Result {
        let claim = Claim {
            stage: Stage::Lent,
            sandbox: sandbox.id.name.clone(),
            uid: sandbox.id.uid.clone(),
            lease: pod.id.version.clone(),
        };
        self.requests.set_claim(&pod.id, Some(&claim)).await.map(drop)
    }

    /// The metadata that ties a sandbox to this pool.
    fn tie(&self, sandbox: &Sandbox) -> Value {
        let mut finalizers = sandbox.finalizers.clone();
        finalizers.extend((!sandbox.has_finalizer()).then(|| keys::FINALIZER.to_owned()));
        json!({"finalizers": finalizers, "annotations": {(keys::LENDER): self.pool.id.name}})
    }

    async fn grant(&self, sandbox: &Sandbox, pods: &[Arc<PoolPod>], out: &mut Outcome) -> Result {
        let claims = together(pods.iter().map(|pod| self.claim(sandbox, pod).boxed()).collect());
        let mut claimed = Vec::new();
        for (pod, result) in pods.iter().zip(claims.await) {
            claimed.extend(out.keep(result).map(|()| pod.id.name.as_str()));
        }
        if claimed.is_empty() {
            return Ok(());
        }
        let mut metadata = self.tie(sandbox);
        metadata["annotations"][keys::GRANTED] =
            sandbox.granted.with(claimed).to_annotation().into();
        self.requests.patch_sandbox(sandbox, metadata).await
    }

    async fn abandon(
        &self,
        sandbox: Option<&Sandbox>,
        pods: &[Arc<PoolPod>],
        out: &mut Outcome,
    ) -> Result {
        // The grant may still be on its way. Any change to the sandbox makes it fail.
        if let Some(sandbox) = sandbox {
            let fence = json!({"annotations": {(keys::FENCE): sandbox.id.version}});
            self.requests.patch_sandbox(sandbox, fence).await?;
        }
        let claims = pods.iter().filter_map(|pod| Some((&pod.id, pod.claim()?)));
        let writes = claims.map(|(pod, claim)| self.advance(pod, claim, Stage::Abandoned).boxed());
        let writes = writes.collect();
        for result in together(writes).await {
            out.keep(result);
        }
        Ok(())
    }

    async fn advance(&self, pod: &Identity, claim: &Claim, stage: Stage) -> Result<Pod> {
        self.requests.set_claim(pod, Some(&Claim { stage, ..claim.clone() })).await
    }

    /// The claims stay. A later pass clears them, once it has seen this write.
    async fn take_back(&self, sandbox: &Sandbox, pods: &[String], out: &mut Outcome) -> Result {
        let tasks = pods.iter().map(|name| {
            let task = async move {
                let mut outcome = Outcome::default();
                let result = self.take_back_one(sandbox, name, &mut outcome).await;
                (outcome.keep(result) == Some(true), outcome)
            };
            task.boxed()
        });
        let tasks = tasks.collect();
        let mut clean = Vec::new();
        for (name, (is_clean, outcome)) in pods.iter().zip(together(tasks).await) {
            clean.extend(is_clean.then_some(name.as_str()));
            out.extend([outcome]);
        }
        if clean.is_empty() {
            return Ok(());
        }
        let released = sandbox.released.with(clean).to_annotation();
        let metadata = json!({"annotations": {(keys::RELEASED): released}});
        self.requests.patch_sandbox(sandbox, metadata).await
    }

    async fn take_back_one(
        &self,
        sandbox: &Sandbox,
        name: &str,
        out: &mut Outcome,
    ) -> Result<bool> {
        if let Some((mut object, pod)) = self.requests.pod(self.pool, name).await? {
            // Either it is released already or it has yet to be adopted; the watches will tell.
            let Some(claim) = pod.claim() else { return Ok(false) };
            if claim.uid == sandbox.id.uid {
                if claim.stage == Stage::Lent {
                    object = self.advance(&pod.id, claim, Stage::Returned).await?;
                }
                return self.recycle(Some(&mut object), &claim.sandbox, &claim.lease, out).await;
            }
        }
        self.recycle(None, &sandbox.id.name, "", out).await
    }

    /// The handler has the last word, whatever the sandbox says: a borrower can edit its lists.
    async fn free(&self, seen: &PoolPod, out: &mut Outcome) -> Result {
        let found = self.requests.pod(self.pool, &seen.id.name).await?;
        let Some((mut object, pod)) = found else { return Ok(()) };
        let Some(claim) = pod.claim().filter(|claim| Some(*claim) == seen.claim()) else {
            return Ok(());
        };
        // Its borrower has listed it as released, and could take that back once it is restarted.
        if claim.stage == Stage::Lent {
            return self.advance(&pod.id, claim, Stage::Returned).await.map(drop);
        }
        if self.recycle(Some(&mut object), &claim.sandbox, &claim.lease, out).await? {
            self.requests.set_claim(&PoolPod::read(&object).id, None).await?;
        }
        Ok(())
    }

    /// Takes one step, and returns whether the pod is clean.
    async fn recycle(
        &self,
        mut pod: Option<&mut Pod>,
        sandbox: &str,
        lease: &str,
        out: &mut Outcome,
    ) -> Result<bool> {
        let PoolController { clock, turns, .. } = self.controller;
        let strategy = self.controller.strategy_named(&self.pool.strategy);
        let turn = match pod.as_deref_mut() {
            Some(pod) => turns.take(self.requests, pod, lease, strategy.patience(), &**clock).await,
            None => Ok(Turn::Needless),
        };
        let end = match self.warn_of(turn, "RecycleError", out)? {
            Turn::Needless => Timestamp::MAX,
            Turn::Until(end) => end,
            Turn::Taken(wait) => {
                out.wake_within(wait);
                return Ok(false);
            }
        };
        let pod = pod.as_deref();
        let request = Request::new(&self.pool.object, pod, sandbox, lease).with_clock(&**clock);
        let answer = within(end, &**clock, strategy.step(request)).await;
        let id = pod.map(|pod| PoolPod::read(pod).id);
        let name = id.as_ref().map_or("that is gone", |id| id.name.as_str());
        let answer = answer.unwrap_or_else(|| Err("the strategy did not answer in time".into()));
        let answer = answer.map_err(|error| Failed::new("recycle pod", name, error));
        let status = self.warn_of(answer, "RecycleError", out)?;
        if let Some(wait) = status.retry_after() {
            out.wake_within(wait.max(Duration::from_millis(100)));
        }
        if !status.need_delete() {
            return Ok(status.state() == State::Succeeded);
        }
        if let Some(id) = &id {
            self.requests.delete_pod(id).await?;
            if status.state() == State::Failed {
                let message = format!("deleted pod {name}: {}", status.message());
                out.notes.push(Note::warning(&self.pool.id, "RecycleFailed", message));
            }
        }
        // A pod that is gone reaches nobody, whatever the handler says.
        Ok(id.is_none())
    }

    async fn report_lost(&self, sandbox: &Sandbox, pods: &[String]) -> Result {
        let reads = pods.iter().map(|name| self.requests.pod(self.pool, name).boxed()).collect();
        let mut lost = Vec::new();
        for (name, found) in pods.iter().zip(together(reads).await) {
            let is_anothers = |claim: &Claim| claim.uid != sandbox.id.uid;
            if found?.is_none_or(|(_, pod)| pod.claim().is_some_and(is_anothers)) {
                lost.push(name.as_str());
            }
        }
        if lost.is_empty() {
            return Ok(());
        }
        let lost = sandbox.lost.with(lost).to_annotation();
        self.requests.patch_sandbox(sandbox, json!({"annotations": {(keys::LOST): lost}})).await
    }

    async fn create(&self, name: &str, out: &mut Outcome) -> Result {
        let created = self.requests.create_pod(self.pool, name).await;
        created.inspect_err(|error| {
            out.in_doubt.extend((!error.is_refusal()).then(|| name.to_owned()));
            // Each try has a new name. Without it, a lasting refusal makes one Event.
            if !error.is_race() {
                let message = error.to_string().replace(name, &format!("{}-*", self.pool.id.name));
                out.notes.push(Note::warning(&self.pool.id, "FailedCreate", message));
            }
        })?;
        out.created.push(name.to_owned());
        out.notes.push(Note::normal(
            &self.pool.id,
            "SuccessfulCreate",
            format!("created pod {name}"),
        ));
        Ok(())
    }

    async fn delete(&self, pod: &PoolPod, cause: Cause, out: &mut Outcome) -> Result {
        self.requests.delete_pod(&pod.id).await?;
        let (pool, name) = (&self.pool.id, &pod.id.name);
        let unfit =
            |why: &str| Note::warning(pool, "PodUnfit", format!("deleted pod {name}: {why}"));
        out.notes.extend(match cause {
            Cause::Evicted => Some(Note::normal(pool, "PodEvicted", format!("evicted pod {name}"))),
            Cause::Ended => Some(unfit("it has ended")),
            Cause::NotReady => Some(unfit("it was not Ready in time")),
            Cause::Outdated | Cause::Spent | Cause::Surplus => None,
        });
        Ok(())
    }

    fn warn_of<T>(&self, result: Result<T>, reason: &'static str, out: &mut Outcome) -> Result<T> {
        if let Some(error) = result.as_ref().err().filter(|error| !error.is_race()) {
            out.notes.push(Note::warning(&self.pool.id, reason, error.to_string()));
        }
        result
    }
}
