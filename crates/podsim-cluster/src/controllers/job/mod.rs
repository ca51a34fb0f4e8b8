//! The Job controller: runs pods until enough have succeeded, or too many have failed.
//!
//! A sync first judges whether the Job is over, then starts or stops pods, and then counts those
//! that have ended. Every pod carries a finalizer until it is counted.

mod attempt;
mod expiry;
mod indexed;
mod indexes;
mod staffing;
mod strays;
mod tracking;
mod verdict;

use std::{collections::BTreeMap, time::Duration};

use k8s_openapi::api::batch::v1::{Job, JobCondition, JobSpec, JobStatus};
use k8s_openapi::jiff::Timestamp;
use podsim_apiserver::{Object, ResourceId};

use super::common::{Controller, Family, Owners, Phase, Synced, Turn, int32, nonzero, size};
use crate::frame::{Context, Observed, time};
use attempt::{Attempt, Blame};
pub(super) use expiry::Expiry;
use indexed::Indexed;
use staffing::Streak;
pub(super) use strays::Strays;

const FINALIZER: &str = "batch.kubernetes.io/job-tracking";

#[derive(Default)]
pub(super) struct Jobs {
    pods: Family<Attempt>,
    /// By the Job's uid.
    streaks: BTreeMap<String, Streak>,
}

/// The Job, or an empty one if the object is none.
pub(super) fn decode(object: &Object) -> Job {
    object.decode().unwrap_or_default()
}

/// The condition `Complete` or `Failed`, once the Job has it.
pub(super) fn ending(job: &Job) -> Option<&JobCondition> {
    let status = job.status.as_ref()?;
    holding(status, "Complete").or_else(|| holding(status, "Failed"))
}

fn holding<'a>(status: &'a JobStatus, type_: &str) -> Option<&'a JobCondition> {
    status
        .conditions
        .iter()
        .flatten()
        .find(|condition| condition.type_ == type_ && condition.status == "True")
}

/// Whether `managedBy` leaves the Job to someone else.
fn is_foreign(job: &Job) -> bool {
    let manager = job.spec.as_ref().and_then(|spec| spec.managed_by.as_deref());
    manager.is_some_and(|manager| manager != "kubernetes.io/job-controller")
}

impl Controller for Jobs {
    const RESOURCE: ResourceId = ResourceId::JOBS;
    const KIND: &str = "Job";
    const NAME: &str = "job-controller";
    const BATCH: Duration = Duration::from_secs(1);

    fn observe(&mut self, change: &Observed, owners: &mut Owners, _: &Context) {
        self.pods.observe(change, owners);
        if change.is(&Self::RESOURCE) && change.is_deletion() {
            self.streaks.remove(&change.object.meta.uid);
        }
    }

    async fn sync(&mut self, turn: &mut Turn<'_>) -> Synced {
        let job: Job = turn.owner.decode()?;
        if is_foreign(&job) || ending(&job).is_some() {
            return Ok(());
        }
        let pods = self.pods.claim(turn).await?;
        let uid = &turn.owner.meta.uid;
        let mut streak = self.streaks.get(uid).copied().unwrap_or_default();
        let (spec, stored) = (job.spec.unwrap_or_default(), job.status.unwrap_or_default());
        let mut sync = JobSync::new(turn, &spec, &pods, stored);
        streak.extend(sync.uncounted().filter_map(|pod| Some((pod.ended, sync.outcome(pod)?))));
        let mut verdict = sync.judge();
        let staffed = match verdict {
            Some(_) => sync.stop_all().await,
            None if sync.turn.is_ending() => Ok(()),
            None => sync.staff(&streak).await,
        };
        verdict = verdict.or_else(|| sync.judge_completions()).filter(|_| sync.active.is_empty());
        if verdict.is_none() && !sync.turn.is_ending() {
            sync.note_suspension();
        }
        sync.count_running();
        sync.track(verdict).await?;
        self.streaks.insert(uid.clone(), streak);
        staffed
    }
}

/// How a pod ended, as its Job sees it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Outcome {
    Succeeded,
    Failed,
}

/// One sync of a Job.
struct JobSync<'s, 'a> {
    turn: &'s mut Turn<'a>,
    spec: &'s JobSpec,
    stored: JobStatus,
    status: JobStatus,
    pods: &'s [&'s Attempt],
    /// The active pods, less those that this sync has deleted.
    active: Vec<&'s Attempt>,
    terminating: usize,
    /// Whether pods are missing, and a back-off holds all of them back.
    is_backing_off: bool,
    indexed: Option<Indexed<'s>>,
}

impl<'s, 'a> JobSync<'s, 'a> {
    fn new(
        turn: &'s mut Turn<'a>,
        spec: &'s JobSpec,
        pods: &'s [&'s Attempt],
        stored: JobStatus,
    ) -> Self {
        let mut status = stored.clone();
        status.uncounted_terminated_pods.get_or_insert_default();
        // The deadline counts from the latest resumption. But Kubernetes looks at the old one first,
        // so a Job that is resumed after that fails.
        let is_in_time = |start: Timestamp| {
            spec.active_deadline_seconds.is_none_or(|it| time::after_secs(start, it) > turn.now)
        };
        let is_resumed = holding(&status, "Suspended").is_some();
        if spec.suspend != Some(true)
            && status.start_time.as_ref().is_none_or(|start| is_resumed && is_in_time(start.0))
        {
            status.start_time = Some(time::field(turn.now));
        }
        let active = pods.iter().copied().filter(|pod| pod.is_active()).collect();
        let terminating =
            pods.iter().filter(|pod| pod.is_terminating() && !pod.has_ended()).count();
        let mut sync = Self {
            turn,
            spec,
            stored,
            status,
            pods,
            active,
            terminating,
            is_backing_off: false,
            indexed: None,
        };
        if spec.completion_mode.as_deref() == Some("Indexed") {
            sync.indexed = Some(Indexed::of(&sync));
        }
        sync
    }

    fn is_suspended(&self) -> bool {
        self.spec.suspend == Some(true)
    }

    /// Whether a pod that is being deleted keeps its place until it has ended.
    fn waits_for_terminating(&self) -> bool {
        self.spec.pod_replacement_policy.as_deref() == Some("Failed")
            || self.spec.pod_failure_policy.is_some()
    }

    fn outcome(&self, pod: &Attempt) -> Option<Outcome> {
        match pod.phase {
            Phase::Succeeded => Some(Outcome::Succeeded),
            Phase::Failed => Some(Outcome::Failed),
            _ => (pod.is_terminating() && !self.waits_for_terminating()).then_some(Outcome::Failed),
        }
    }

    fn blame(&self, pod: &Attempt) -> Blame {
        pod.blame(self.spec)
    }

    /// The pods that the status does not yet tell of, and that can count at all.
    fn uncounted(&self) -> impl Iterator<Item = &'s Attempt> {
        let completions = (self.spec.completion_mode.as_deref() == Some("Indexed"))
            .then(|| size(self.spec.completions));
        let listed = self.stored.uncounted_terminated_pods.iter();
        let listed: Vec<_> =
            listed.flat_map(|pods| pods.succeeded.iter().chain(&pods.failed).flatten()).collect();
        self.pods.iter().copied().filter(move |pod| {
            pod.is_tracked()
                && !listed.contains(&&pod.object.meta.uid)
                && completions
                    .is_none_or(|completions| pod.index.is_some_and(|index| index < completions))
        })
    }

    fn succeeded(&self) -> usize {
        if let Some(indexed) = &self.indexed {
            return indexed.succeeded.len();
        }
        let listed =
            self.stored.uncounted_terminated_pods.as_ref().and_then(|pods| pods.succeeded.as_ref());
        let new = self.uncounted().filter(|pod| pod.phase == Phase::Succeeded).count();
        size(self.stored.succeeded) + listed.map_or(0, Vec::len) + new
    }

    fn failed(&self) -> usize {
        let listed =
            self.stored.uncounted_terminated_pods.as_ref().and_then(|pods| pods.failed.as_ref());
        let failed = self.uncounted().filter(|pod| self.outcome(pod) == Some(Outcome::Failed));
        size(self.stored.failed)
            + listed.map_or(0, Vec::len)
            + failed.filter(|pod| self.blame(pod).counts()).count()
    }

    fn count_running(&mut self) {
        // Kubernetes 1.34 reports no active pods during a back-off. If any is ready, the server
        // refuses that status, and so the Job counts nothing until the back-off is over.
        let active = self.active.len() + self.turn.pods_created();
        self.status.active = nonzero(active).filter(|_| !self.is_backing_off);
        self.status.ready = Some(int32(self.active.iter().filter(|pod| pod.is_ready()).count()));
        self.status.terminating = Some(int32(self.terminating));
    }

    fn note_suspension(&mut self) {
        let was_suspended = holding(&self.status, "Suspended").is_some();
        if self.is_suspended() && !was_suspended {
            self.set_condition("Suspended", "True", "JobSuspended", "Job suspended");
            self.turn.normal("Suspended", "Job suspended");
        } else if was_suspended && !self.is_suspended() {
            self.set_condition("Suspended", "False", "JobResumed", "Job resumed");
            self.turn.normal("Resumed", "Job resumed");
        }
    }

    fn set_condition(&mut self, type_: &str, status: &str, reason: &str, message: &str) {
        let condition = JobCondition {
            type_: type_.to_owned(),
            status: status.to_owned(),
            reason: Some(reason.to_owned()),
            message: Some(message.to_owned()),
            last_probe_time: Some(time::field(self.turn.now)),
            last_transition_time: Some(time::field(self.turn.now)),
        };
        let conditions = self.status.conditions.get_or_insert_default();
        match conditions.iter_mut().find(|old| old.type_ == type_) {
            Some(old) => *old = condition,
            None => conditions.push(condition),
        }
    }
}
