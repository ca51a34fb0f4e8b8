//! Where a Job stands. Its conditions decide: its counters look the same in a back-off as at the end.

use k8s_openapi::{
    api::batch::v1::{Job, JobCondition},
    jiff::Timestamp,
};
use kube::ResourceExt;

/// The time at which the controller let a Job go.
pub(crate) const RELEASED: &str = "loadtest.podsim/released";
/// The time at which the controller suspended a Job for good.
pub(crate) const STOPPED: &str = "loadtest.podsim/stopped";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum JobState {
    /// Suspended since its creation.
    Held,
    Live,
    /// Suspended after its release, or never to be released. To resume it would repeat its load.
    Suspended,
    Complete,
    /// It has failed, though its other pods may still be stopping.
    Failed,
}

impl JobState {
    pub fn of(job: &Job) -> Self {
        let is_marked = [RELEASED, STOPPED].iter().any(|key| job.annotations().contains_key(*key));
        match job.spec.as_ref().and_then(|spec| spec.suspend) {
            _ if failure(job).is_some() => Self::Failed,
            _ if holding(job, "Complete").is_some() => Self::Complete,
            Some(true) if is_marked => Self::Suspended,
            Some(true) => Self::Held,
            _ => Self::Live,
        }
    }
}

fn holding<'a>(job: &'a Job, type_: &str) -> Option<&'a JobCondition> {
    let mut conditions = job.status.as_ref()?.conditions.iter().flatten();
    conditions.find(|condition| condition.type_ == type_ && condition.status == "True")
}

pub(super) fn failure(job: &Job) -> Option<&JobCondition> {
    holding(job, "Failed").or_else(|| holding(job, "FailureTarget"))
}

/// How many pods it runs at once.
pub(super) fn width(job: &Job) -> i32 {
    let Some(spec) = &job.spec else { return 1 };
    spec.parallelism.unwrap_or(1).min(spec.completions.unwrap_or(i32::MAX))
}

pub(super) fn succeeded(job: &Job) -> i32 {
    job.status.as_ref().and_then(|status| status.succeeded).unwrap_or(0)
}

/// Whether, by its own count, it has yet to make its first pods.
pub(super) fn lacks_pods(job: &Job) -> bool {
    let Some(status) = &job.status else { return true };
    let counts = [status.active, status.terminating, status.succeeded, status.failed];
    let uncounted = status.uncounted_terminated_pods.iter();
    let uncounted = uncounted.flat_map(|pods| pods.succeeded.iter().chain(&pods.failed).flatten());
    let made = counts.into_iter().flatten().chain(uncounted.map(|_| 1));
    made.fold(0, i32::saturating_add) < width(job)
}

pub(super) fn released_at(job: &Job) -> Option<Timestamp> {
    let noted = job.annotations().get(RELEASED).and_then(|time| time.parse().ok());
    noted.or_else(|| Some(job.creation_timestamp()?.0))
}
