//! What a pass has read of a test's namespace.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use k8s_openapi::{
    api::{
        batch::v1::{Job, JobStatus},
        core::v1::{Event, Pod},
    },
    jiff::Timestamp,
};
use kube::{Resource, ResourceExt, api::ObjectMeta};
use podsim_kube::pod;

use super::{JobState, Object};
use crate::{Launch, Launched};

/// A test's namespace, as the API server showed it a moment ago. None of it comes from a cache.
#[derive(Clone, Debug, Default)]
pub struct Observed {
    pub(crate) now: Timestamp,
    pub(crate) start_deadline: Duration,
    pub(crate) test_uid: String,
    pub(crate) launch: Launch,
    /// By name.
    pub(crate) jobs: BTreeMap<String, Job>,
    pub(crate) pods: BTreeMap<String, Pod>,
    /// By kind and name. They are read only before the launch.
    pub(crate) others: BTreeMap<(&'static str, String), ObjectMeta>,
    /// They are read only when a pod is overdue, or a complete Job has lost one.
    pub(crate) events: Vec<Event>,
}

impl Observed {
    /// The time of the reading.
    pub fn now(&self) -> Timestamp {
        self.now
    }

    /// The Jobs in the namespace, by name.
    pub fn jobs(&self) -> impl Iterator<Item = &Job> {
        self.jobs.values()
    }

    /// The pods in the namespace, those of Jobs among them, by name.
    pub fn pods(&self) -> impl Iterator<Item = &Pod> {
        self.pods.values()
    }

    /// Whether an object of this kind and name exists. After the launch, only Jobs and pods are read.
    pub fn contains(&self, object: &Object) -> bool {
        self.namesake(object).is_some()
    }

    pub(crate) fn namesake(&self, object: &Object) -> Option<&ObjectMeta> {
        match object {
            Object::Job(_) => self.jobs.get(object.name()).map(Resource::meta),
            Object::Pod(_) => self.pods.get(object.name()).map(Resource::meta),
            _ => self.others.get(&(object.kind(), object.name().to_owned())),
        }
    }

    pub(crate) fn has_ready_pods(&self, wanted: &[Object]) -> bool {
        let is_ready = |it: &Pod| pod::is_ready(it) && self.is_usable(&it.metadata);
        let mut pods = wanted.iter().filter(|object| object.is_pod());
        pods.all(|wanted| self.pods.get(wanted.name()).is_some_and(is_ready))
    }

    /// Whether it is neither on its way out nor another's, such as an earlier test's of this name.
    pub(crate) fn is_usable(&self, metadata: &ObjectMeta) -> bool {
        metadata.deletion_timestamp.is_none()
            && controller_uid(metadata).is_none_or(|uid| uid == self.test_uid)
    }

    pub(crate) fn is_owned(&self, metadata: &ObjectMeta) -> bool {
        controller_uid(metadata) == Some(&self.test_uid)
    }

    pub(crate) fn pods_of<'a>(&'a self, job: &'a Job) -> impl Iterator<Item = &'a Pod> {
        self.pods().filter(|pod| controller_uid(&pod.metadata) == job.metadata.uid.as_deref())
    }

    pub(crate) fn launched_jobs(&self) -> impl Iterator<Item = &Job> {
        self.launch.jobs.iter().filter_map(|launched| launched.find(&self.jobs))
    }

    pub(crate) fn running_pods(&self) -> i32 {
        let jobs = self.jobs().filter(|job| self.is_owned(&job.metadata));
        let owners: BTreeSet<_> =
            jobs.filter_map(|job| job.metadata.uid.as_deref()).chain([&*self.test_uid]).collect();
        let is_ours =
            |it: &Pod| controller_uid(&it.metadata).is_some_and(|uid| owners.contains(uid));
        count(self.pods().filter(|it| pod::phase(it) == "Running" && is_ours(it)))
    }

    /// The status of the Job that says most of the test.
    pub(crate) fn job_status(&self) -> Option<JobStatus> {
        let completion = |job: &&Job| Some(job.status.as_ref()?.completion_time.as_ref()?.0);
        let first =
            |is: fn(JobState) -> bool| self.launched_jobs().find(|job| is(JobState::of(job)));
        let job = first(|state| state == JobState::Failed)
            .or_else(|| first(|state| state != JobState::Complete))
            .or_else(|| self.launched_jobs().max_by_key(completion))?;
        // Each change costs a write, so what says little is left out.
        let status = job.status.clone().filter(|_| JobState::of(job) != JobState::Held)?;
        Some(JobStatus {
            ready: None,
            terminating: None,
            uncounted_terminated_pods: None,
            ..status
        })
    }
}

impl Launched {
    pub(crate) fn find<'a, K: Resource>(&self, among: &'a BTreeMap<String, K>) -> Option<&'a K> {
        among.get(&self.name).filter(|object| object.uid().as_ref() == Some(&self.uid))
    }
}

pub(crate) fn controller_uid(metadata: &ObjectMeta) -> Option<&str> {
    let mut owners = metadata.owner_references.iter().flatten();
    owners.find(|owner| owner.controller == Some(true)).map(|owner| owner.uid.as_str())
}

pub(super) fn count<T>(items: impl Iterator<Item = T>) -> i32 {
    items.count().try_into().unwrap_or(i32::MAX)
}
