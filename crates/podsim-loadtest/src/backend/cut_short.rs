//! Finds the pods that a Job took for a success, because they exited with 0 as they were deleted.

use std::collections::BTreeSet;

use k8s_openapi::api::{
    batch::v1::Job,
    core::v1::{Event, Pod},
};
use kube::ResourceExt;
use podsim_kube::pod;

use super::{JobState, Observed, job, observed::count};

/// What a generated name keeps of its prefix.
const LONGEST_PREFIX: usize = 58;

impl Observed {
    /// The complete Jobs that have lost a pod. Only Events tell whether it had ended by then.
    pub(crate) fn doubtful_jobs(&self) -> impl Iterator<Item = &Job> {
        let is_intact = |it: &&Pod| !pod::is_terminating(it) && pod::phase(it) != "Failed";
        self.launched_jobs().filter(move |job| {
            JobState::of(job) == JobState::Complete
                && count(self.pods_of(job).filter(is_intact)) < job::succeeded(job)
        })
    }

    /// The name of a pod that was stopped, and that its Job has not counted as failed.
    pub(super) fn pod_cut_short(&self) -> Option<&str> {
        self.doubtful_jobs().find_map(|job| {
            let stopped: BTreeSet<_> =
                self.events.iter().filter_map(|it| stopped_pod(it, job)).collect();
            let failed = job.status.as_ref().and_then(|status| status.failed).unwrap_or(0);
            stopped.first().copied().filter(|_| count(stopped.iter()) > failed)
        })
    }
}

/// The kubelet says so only of a container that still runs. A sidecar is stopped at every end.
fn stopped_pod<'a>(event: &'a Event, job: &Job) -> Option<&'a str> {
    let container = event.message.as_ref()?.strip_prefix("Stopping container ")?;
    let containers = &job.spec.as_ref()?.template.spec.as_ref()?.containers;
    let (name, prefix) = (event.involved_object.name.as_deref()?, job.name_any() + "-");
    let is_stop = event.reason.as_deref() == Some("Killing")
        && containers.iter().any(|it| it.name == container)
        && name.starts_with(&prefix[..prefix.floor_char_boundary(LONGEST_PREFIX)]);
    is_stop.then_some(name)
}
