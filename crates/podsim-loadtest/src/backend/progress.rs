//! The one rule that turns Jobs and pods into a verdict.

use k8s_openapi::{
    api::{
        batch::v1::Job,
        core::v1::{ContainerStatus, Pod},
    },
    jiff::Timestamp,
};
use kube::{ResourceExt, api::ObjectMeta};
use podsim_classify::{Cause, Context, Diagnosis, Finding, Thresholds};
use podsim_kube::pod;

use super::{JobState, Observed, job, observed::count, preparation};
use crate::Launched;

/// A backend's verdict on a test. The controller never lets the phase go back.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Progress {
    /// Not all pods have started, and there is nothing to wait for but the next pass.
    Starting,
    /// Something holds the test up. It is an error once it has lasted for the start deadline.
    Waiting {
        /// When it began.
        since: Timestamp,
        /// What it is.
        on: Explanation,
    },
    /// All pods have started.
    Running,
    /// It is over, and has succeeded.
    Finished,
    /// It has failed.
    Errored(Explanation),
}

/// The `reason` and `message` of a status.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Explanation {
    /// One word in CamelCase, for programs.
    pub reason: String,
    /// A sentence for people.
    pub message: String,
}

impl Explanation {
    /// An explanation of these two parts.
    pub fn new(reason: impl Into<String>, message: impl Into<String>) -> Self {
        Self { reason: reason.into(), message: message.into() }
    }
}

impl Progress {
    pub(crate) fn errored(reason: &str, message: impl Into<String>) -> Self {
        Self::Errored(Explanation::new(reason, message))
    }

    pub(crate) fn waiting(since: Timestamp, reason: &str, message: impl Into<String>) -> Self {
        Self::Waiting { since, on: Explanation::new(reason, message) }
    }

    /// An error before any wait, and the longest wait before the others.
    pub(crate) fn gravest(obstacles: impl IntoIterator<Item = Self>) -> Option<Self> {
        obstacles.into_iter().min_by_key(|obstacle| match obstacle {
            Self::Errored(_) => None,
            Self::Waiting { since, .. } => Some(*since),
            _ => Some(Timestamp::MAX),
        })
    }
}

impl Observed {
    /// The usual verdict on a launched test. It is the first of these that holds:
    ///
    /// 1. `Errored` if a Job has failed, is gone or was suspended, or took a deleted pod for a
    ///    success;
    /// 2. `Finished` if every Job is complete;
    /// 3. `Errored` if a pod is deleted and will not be replaced, or one that serves the Jobs has
    ///    crashed;
    /// 4. `Waiting` for a pod that is pending, or that a Job has not made;
    /// 5. `Running` if every Job has started all its pods, and else `Starting`.
    pub fn progress(&self) -> Progress {
        let failed = self.launched_jobs().find_map(|job| self.failure_of(job));
        let lost = || self.launch.jobs.iter().find_map(|job| self.loss_of(job));
        let cut_short = || self.pod_cut_short().map(deleted_worker);
        if let Some(errored) = failed.or_else(lost).or_else(cut_short) {
            return errored;
        }
        let unfinished =
            || self.launched_jobs().filter(|it| JobState::of(it) != JobState::Complete);
        if unfinished().next().is_none() {
            return Progress::Finished;
        }
        let lost_workers = self.launch.pods.iter().filter_map(|pod| self.loss_of_worker(pod));
        let obstacles = lost_workers.chain(unfinished().flat_map(|job| self.obstacles_of(job)));
        Progress::gravest(obstacles).unwrap_or_else(|| {
            match unfinished().all(|job| self.has_started(job)) {
                true => Progress::Running,
                false => Progress::Starting,
            }
        })
    }

    fn failure_of(&self, job: &Job) -> Option<Progress> {
        let condition = job::failure(job)?;
        // The Job deletes its other pods as it fails, and those are not to blame.
        let is_culprit = |it: &&Pod| pod::phase(it) == "Failed" && !pod::is_terminating(it);
        let cause = match self.pods_of(job).find(is_culprit) {
            Some(culprit) => self.describe(culprit),
            None => condition.message.clone().unwrap_or_default(),
        };
        Some(Progress::errored("JobFailed", format!("Job {} failed: {cause}", job.name_any())))
    }

    fn loss_of(&self, launched: &Launched) -> Option<Progress> {
        let job = launched.find(&self.jobs);
        let what = match job.map(|job| (JobState::of(job), &job.metadata.deletion_timestamp)) {
            Some((JobState::Complete, _) | (JobState::Held | JobState::Live, None)) => return None,
            Some((JobState::Suspended, None)) => "suspended",
            _ => "deleted",
        };
        let message = format!("Job {} was {what} after the launch", launched.name);
        Some(Progress::errored("JobLost", message))
    }

    fn loss_of_worker(&self, launched: &Launched) -> Option<Progress> {
        let message = match launched.find(&self.pods).filter(|it| !pod::is_terminating(it)) {
            None => return Some(deleted_worker(&launched.name)),
            Some(worker) if pod::phase(worker) == "Failed" => self.describe(worker),
            Some(worker) => {
                let has_restarted = restarts(worker) > launched.restarts;
                let exit_code = |status: &ContainerStatus| {
                    let earlier = pod::last_terminated(status)
                        .filter(|_| has_restarted || pod::waiting(status).is_some());
                    Some(pod::terminated(status).or(earlier)?.exit_code)
                };
                let mut codes = pod::app_statuses(worker).iter().filter_map(exit_code);
                let code = codes.find(|code| *code != 0)?;
                format!("pod {} exited with code {code} after the launch", launched.name)
            }
        };
        Some(Progress::errored("WorkerLost", message))
    }

    fn obstacles_of<'a>(&'a self, job: &'a Job) -> impl Iterator<Item = Progress> {
        let lacks_pods = JobState::of(job) == JobState::Live && job::lacks_pods(job);
        let lack = job::released_at(job).filter(|_| lacks_pods).map(|since| {
            let mut about = self.events.iter().filter(|it| it.involved_object.uid == job.uid());
            let refusal = about.rfind(|event| event.reason.as_deref() == Some("FailedCreate"));
            let cause = refusal.and_then(|event| event.message.as_ref());
            let cause = cause.map(|cause| format!(": {cause}")).unwrap_or_default();
            let message = format!("Job {} has not made all its pods{cause}", job.name_any());
            Progress::waiting(since, "PodsMissing", message)
        });
        let is_pending = |it: &&Pod| pod::phase(it) == "Pending" && !pod::is_terminating(it);
        // The Job takes a deleted pod for a success if it is quick to exit with 0. One that may
        // retry judges for itself, as does one that deletes its pods because another has failed.
        let is_left_to_it = job.spec.as_ref().is_some_and(|spec| spec.backoff_limit != Some(0))
            || self.pods_of(job).any(|it| pod::phase(it) == "Failed");
        let is_cut_short =
            |it: &&Pod| !is_left_to_it && pod::is_terminating(it) && !pod::is_terminal(it);
        let loss = self.pods_of(job).find(is_cut_short).map(|it| deleted_worker(&it.name_any()));
        self.pods_of(job).filter(is_pending).map(|pod| self.wait_for(pod)).chain(lack).chain(loss)
    }

    fn has_started(&self, job: &Job) -> bool {
        let in_phase = |phase: &str| count(self.pods_of(job).filter(|it| pod::phase(it) == phase));
        in_phase("Running") + in_phase("Succeeded").max(job::succeeded(job)) >= job::width(job)
    }

    /// The verdict on a pod that is not there yet.
    pub(crate) fn wait_for(&self, late: &Pod) -> Progress {
        if let Some(verdict) = preparation::failure(late).filter(|_| !pod::is_terminal(late)) {
            return verdict;
        }
        let cause = self.diagnose(late).cause;
        let on = Explanation::new(cause.to_string(), self.describe(late));
        // Any other cause can clear, even one that looks like a mistake: an image may yet be
        // pushed, and a node added.
        match cause == Cause::ImageInvalid || pod::is_terminal(late) {
            true => Progress::Errored(Explanation::new("PodFailed", on.message)),
            false => Progress::Waiting { since: since(&late.metadata), on },
        }
    }

    fn describe(&self, pod: &Pod) -> String {
        match self.diagnose(pod) {
            Finding { cause: Cause::Starting, .. } => {
                format!("pod {} has not started", pod.name_any())
            }
            finding => format!("pod {}: {}", pod.name_any(), finding.summary),
        }
    }

    fn diagnose(&self, pod: &Pod) -> Finding {
        // Past these the summary tells an age, which would change the status on every pass.
        let mut thresholds = Thresholds::default();
        thresholds.start_slack = self.start_deadline;
        thresholds.not_ready_slack = self.start_deadline;
        let context = Context::at(self.now).events(&self.events).thresholds(thresholds);
        Diagnosis::of(pod, &context).finding
    }
}

fn deleted_worker(name: &str) -> Progress {
    Progress::errored("WorkerLost", format!("pod {name} was deleted after the launch"))
}

pub(crate) fn restarts(pod: &Pod) -> i32 {
    pod::app_statuses(pod).iter().map(|status| status.restart_count).fold(0, i32::saturating_add)
}

/// When an object was deleted, or else created.
pub(crate) fn since(metadata: &ObjectMeta) -> Timestamp {
    let time = metadata.deletion_timestamp.as_ref().or(metadata.creation_timestamp.as_ref());
    time.map_or(Timestamp::MAX, |time| time.0)
}
