//! The CronJob controller: a Job for each scheduled time, and a short history of finished ones.

mod schedule;

use std::{iter, sync::Arc};

use k8s_openapi::{
    api::{
        batch::v1::{CronJob, CronJobSpec, CronJobStatus},
        core::v1::ObjectReference,
    },
    jiff::Timestamp,
};
use podsim_apiserver::{Object, Propagation, ResourceId};
use podsim_kube::any_version::or_default;
use serde_json::json;

use super::{
    common::{Child, Controller, Family, Owners, Synced, Turn, size},
    job,
};
use crate::frame::{Context, Observed, time};
use schedule::{Schedule, ScheduleError};

/// Missing more times than this is worth a warning.
const MANY_MISSED: usize = 100;

#[derive(Default)]
pub(super) struct CronJobs {
    jobs: Family<Run>,
}

/// A Job as its CronJob sees it.
struct Run {
    object: Arc<Object>,
    /// The condition `Complete` or `Failed`.
    ending: Option<String>,
    started: Option<Timestamp>,
    completed: Option<Timestamp>,
}

impl Child for Run {
    const RESOURCE: ResourceId = ResourceId::JOBS;

    fn read(change: &Observed) -> Option<Self> {
        let job = job::decode(&change.object);
        let ending = job::ending(&job).map(|condition| condition.type_.clone());
        let status = job.status.unwrap_or_default();
        let (started, completed) =
            (status.start_time.map(|time| time.0), status.completion_time.map(|time| time.0));
        Some(Self { object: change.object.clone(), ending, started, completed })
    }

    fn object(&self) -> &Object {
        &self.object
    }
}

impl Controller for CronJobs {
    const RESOURCE: ResourceId = ResourceId::CRON_JOBS;
    const KIND: &str = "CronJob";
    const NAME: &str = "cronjob-controller";

    fn observe(&mut self, change: &Observed, owners: &mut Owners, _: &Context) {
        self.jobs.observe(change, owners);
    }

    async fn sync(&mut self, turn: &mut Turn<'_>) -> Synced {
        let cron_job: CronJob = turn.owner.decode()?;
        let (spec, stored) =
            (or_default::<CronJobSpec>(cron_job.spec), cron_job.status.unwrap_or_default());
        let jobs: Vec<_> = self.jobs.of(&turn.owner.meta).collect();
        let mut status = stored.clone();
        let active = status.active.take().unwrap_or_default();
        let mut sync = CronSync { turn, spec: &spec, status, active };
        let pruned = sync.prune(&jobs).await;
        sync.review(&jobs);
        let acted = if pruned.is_ok() { sync.follow_schedule().await } else { pruned };
        let status = CronJobStatus {
            active: Some(sync.active).filter(|active| !active.is_empty()),
            ..sync.status
        };
        turn.report(&stored, &status).await?;
        acted
    }
}

/// One sync of a CronJob.
struct CronSync<'s, 'a> {
    turn: &'s mut Turn<'a>,
    spec: &'s CronJobSpec,
    status: CronJobStatus,
    /// `status.active`, kept apart for ease.
    active: Vec<ObjectReference>,
}

impl CronSync<'_, '_> {
    /// Takes the Jobs that have finished or vanished off the active list.
    fn review(&mut self, jobs: &[&Run]) {
        for job in jobs {
            let meta = &job.object.meta;
            let listed =
                self.active.iter().position(|active| active.uid.as_ref() == Some(&meta.uid));
            match (listed, &job.ending) {
                (None, None) if !meta.is_terminating() => {
                    let message = format!(
                        "Saw a job that the controller did not create or forgot: {}",
                        meta.name
                    );
                    self.turn.warning("UnexpectedJob", message);
                }
                (Some(position), Some(ending)) => {
                    self.active.remove(position);
                    self.turn.normal(
                        "SawCompletedJob",
                        format!("Saw completed job: {}, condition: {ending}", meta.name),
                    );
                }
                _ => {}
            }
        }
        let completions = jobs.iter().filter_map(|job| job.completed);
        let last_success = self.status.last_successful_time.as_ref().map(|time| time.0);
        self.status.last_successful_time = completions.chain(last_success).max().map(time::field);
        self.active.retain(|active| {
            let name = active.name.as_deref().unwrap_or_default();
            let exists = self.turn.get(&ResourceId::JOBS, name).is_some();
            if !exists {
                self.turn.normal("MissingJob", format!("Active job went missing: {name}"));
            }
            exists
        });
    }

    async fn prune(&mut self, jobs: &[&Run]) -> Synced {
        let limits = [
            ("Complete", self.spec.successful_jobs_history_limit),
            ("Failed", self.spec.failed_jobs_history_limit),
        ];
        for (ending, limit) in limits {
            if limit.is_none() {
                continue;
            }
            let mut ended: Vec<_> =
                jobs.iter().filter(|job| job.ending.as_deref() == Some(ending)).collect();
            ended.sort_by_key(|job| job.started.unwrap_or(Timestamp::MAX));
            for job in ended.iter().take(ended.len().saturating_sub(size(limit))) {
                self.delete(&job.object).await?;
            }
        }
        Ok(())
    }

    async fn delete(&mut self, job: &Object) -> Synced {
        if !job.meta.is_terminating() {
            self.turn.cx.delete(job, Some(Propagation::Background)).await?;
            self.turn.normal("SuccessfulDelete", format!("Deleted job {}", job.meta.name));
        }
        self.active.retain(|active| active.uid.as_ref() != Some(&job.meta.uid));
        Ok(())
    }

    async fn follow_schedule(&mut self) -> Synced {
        if self.turn.is_ending() || self.spec.suspend == Some(true) {
            return Ok(());
        }
        let schedule = match Schedule::parse(&self.spec.schedule, self.spec.time_zone.as_deref()) {
            Ok(schedule) => schedule,
            Err(error) => {
                let reason = if matches!(error, ScheduleError::Zone(_)) {
                    "UnknownTimeZone"
                } else {
                    "UnparseableSchedule"
                };
                self.turn.warning(reason, error.to_string());
                return Ok(());
            }
        };
        let now = self.turn.now;
        let last = self.status.last_schedule_time.as_ref().map(|time| time.0);
        let last = last.unwrap_or(self.turn.owner.meta.creation_timestamp);
        // Times that are past their deadline are never made up for.
        let since = self
            .spec
            .starting_deadline_seconds
            .map_or(last, |seconds| last.max(time::after_secs(now, -seconds)));
        let due = schedule.latest(since, now);
        if let Some(next) = schedule.next_after(due.unwrap_or(since)) {
            self.turn.wake_at(next);
        }
        let Some(due) = due else { return Ok(()) };
        let times = iter::successors(Some(since), |time| schedule.next_after(*time));
        if times.take_while(|time| *time <= now).nth(MANY_MISSED + 1).is_some() {
            let advice = "Set or decrease .spec.startingDeadlineSeconds or check clock skew";
            self.turn
                .warning("TooManyMissedTimes", format!("too many missed start times. {advice}"));
        }
        if self.make_way().await? { self.start(due, &schedule).await } else { Ok(()) }
    }

    /// Applies the concurrency policy, and tells whether a Job may start.
    async fn make_way(&mut self) -> Synced<bool> {
        match self.spec.concurrency_policy.as_deref() {
            Some("Forbid") if !self.active.is_empty() => {
                let message = "Not starting job because prior execution is running and concurrency policy is Forbid";
                self.turn.normal("JobAlreadyActive", message);
                return Ok(false);
            }
            Some("Replace") => {
                let jobs = self
                    .active
                    .iter()
                    .filter_map(|job| self.turn.get(&ResourceId::JOBS, job.name.as_deref()?));
                for job in jobs.collect::<Vec<_>>() {
                    self.delete(&job).await?;
                }
            }
            _ => {}
        }
        Ok(true)
    }

    async fn start(&mut self, due: Timestamp, schedule: &Schedule) -> Synced {
        let name = self.job_name(due);
        let template = self.turn.owner.value()["spec"]["jobTemplate"].take();
        let (labels, annotations) =
            (&template["metadata"]["labels"], &template["metadata"]["annotations"]);
        let mut job = json!({
            "metadata": {"name": name, "labels": labels, "annotations": annotations},
            "spec": template["spec"],
        });
        let offset = schedule.zone.to_offset(due);
        let scheduled = if offset.is_zero() {
            due.to_string()
        } else {
            due.display_with_offset(offset).to_string()
        };
        job["metadata"]["annotations"]["batch.kubernetes.io/cronjob-scheduled-timestamp"] =
            scheduled.into();
        let job = match self.turn.create(&ResourceId::JOBS, job).await {
            Ok(job) => {
                self.turn.normal("SuccessfulCreate", format!("Created job {name}"));
                job
            }
            // A name holds the minute, so no minute gets two Jobs.
            Err(error) if error.reason == "AlreadyExists" => match self.unlisted_job(&name) {
                Some(job) => job,
                None => return Ok(()),
            },
            Err(_) if self.turn.is_namespace_ending() => return Ok(()),
            Err(error) => {
                self.turn.warning("FailedCreate", format!("Error creating job: {error}"));
                return Err(error.into());
            }
        };
        self.status.last_schedule_time = Some(time::field(due));
        self.active.push(ObjectReference {
            api_version: Some(job.api_version().to_owned()),
            kind: Some(job.kind().to_owned()),
            namespace: Some(job.meta.namespace.clone()),
            name: Some(name),
            uid: Some(job.meta.uid.clone()),
            resource_version: Some(job.meta.resource_version.to_string()),
            field_path: None,
        });
        Ok(())
    }

    /// A Job that an earlier sync created, and then could not write into the status.
    fn unlisted_job(&self, name: &str) -> Option<Arc<Object>> {
        let job = self.turn.get(&ResourceId::JOBS, name)?;
        let is_own = job.meta.controller().is_some_and(|it| it.uid == self.turn.owner.meta.uid);
        let is_listed = self.active.iter().any(|active| active.uid.as_ref() == Some(&job.meta.uid));
        let last = self.status.last_schedule_time.as_ref();
        let is_recorded = last.is_some_and(|last| self.job_name(last.0) == name);
        (is_own && !is_listed && !is_recorded).then_some(job)
    }

    fn job_name(&self, due: Timestamp) -> String {
        format!("{}-{}", self.turn.name, due.as_second() / 60)
    }
}
