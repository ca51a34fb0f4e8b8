//! What has happened to each test, as the server's history tells it. None of this judges.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use podsim_apiserver::{Change, ChangeKind, Object, ResourceId};
use podsim_sim::EPOCH;
use serde::Deserialize;
use serde_json::Value;

use super::case::{Case, START_DEADLINE, Test};

pub fn tests() -> ResourceId {
    ResourceId::new("kangal.hellofresh.com", "loadtests")
}

pub fn time_of(change: &Change) -> Duration {
    change.at.duration_since(EPOCH).unsigned_abs()
}

/// Parsing only this is what keeps a run cheap.
pub fn status_of(object: &Object) -> Value {
    #[derive(Deserialize)]
    struct Part {
        #[serde(default)]
        status: Value,
    }
    object.decode::<Part>().unwrap().status
}

fn holds(status: &Value, type_: &str) -> bool {
    let mut conditions = status["conditions"].as_array().into_iter().flatten();
    conditions.any(|it| it["type"] == type_ && it["status"] == "True")
}

pub fn is_final(status: &Value) -> bool {
    status["phase"] == "finished" || status["phase"] == "errored"
}

#[derive(Default)]
pub struct Ledger {
    /// By uid: a test that is created again has another life.
    pub lives: BTreeMap<String, Life>,
    /// The uid of the test that each of its Jobs and pods comes from.
    origins: BTreeMap<String, String>,
    /// What exists of all that comes from a test, by uid.
    pub existing: BTreeMap<String, Arc<Object>>,
    /// The uid of each namespace's owner, if it has one.
    pub namespaces: BTreeMap<String, Option<String>>,
    namespace_gone_at: BTreeMap<String, Duration>,
}

pub struct Life {
    pub name: String,
    pub test: Test,
    pub first: Arc<Object>,
    pub created_at: Duration,
    pub has_namesake: bool,
    pub status: Value,
    pub launched_at: Option<Duration>,
    pub final_at: Option<Duration>,
    pub is_gone: bool,
    /// What the controller has created for it, in order.
    pub made: Vec<Arc<Object>>,
    /// By uid.
    pub jobs: BTreeMap<String, Job>,
    pub pods: BTreeMap<String, Pod>,
    /// When all of JMeter's workers were ready at once; the last span may be open.
    pub workers_ready_until: Option<Duration>,
    pub has_lost_its_namespace: bool,
    /// Whether anyone but the controller has deleted something of it, or a pod was killed.
    pub is_disturbed: bool,
}

#[derive(Default)]
pub struct Job {
    pub name: String,
    pub pods_made: usize,
    pub is_complete: bool,
    /// When, and at which revision.
    pub failed: Option<(Duration, u64)>,
    pub is_deleted: bool,
}

#[derive(Default)]
pub struct Pod {
    pub is_worker: bool,
    pub created_at: Duration,
    pub has_run: bool,
    /// When it was first ready, or came to an end.
    pub arrived_at: Option<Duration>,
    pub is_ready: bool,
    pub is_going: bool,
    pub is_lost: bool,
    pub has_failed_a_pull: bool,
}

impl Ledger {
    /// The uid of the test that an object is, or comes from.
    pub fn origin(&self, object: &Object) -> Option<String> {
        if object.resource == tests() {
            return Some(object.meta.uid.clone());
        }
        let owner = &object.meta.controller()?.uid;
        self.origins.get(owner).or(self.lives.contains_key(owner).then_some(owner)).cloned()
    }

    pub fn record(&mut self, case: &Case, change: &Change) {
        let (object, now) = (&change.object, time_of(change));
        let (meta, is_gone) = (&object.meta, change.kind == ChangeKind::Deleted);
        if object.resource == ResourceId::NAMESPACES {
            self.namespaces.insert(meta.name.clone(), meta.controller().map(|it| it.uid.clone()));
            if is_gone {
                self.namespaces.remove(&meta.name);
                self.namespace_gone_at.insert(meta.name.clone(), now);
            }
        }
        if object.resource == tests() && change.kind == ChangeKind::Added {
            let has_namesake = self.lives.values().any(|life| life.name == meta.name);
            self.lives.insert(meta.uid.clone(), Life::new(case, change, has_namesake));
        }
        let Some(origin) = self.origin(object) else { return };
        if object.resource == ResourceId::JOBS {
            self.origins.insert(meta.uid.clone(), origin.clone());
        }
        match is_gone {
            true => self.existing.remove(&meta.uid),
            false => self.existing.insert(meta.uid.clone(), Arc::clone(object)),
        };
        self.lives.get_mut(&origin).unwrap().record(change);
    }

    /// Whether something has really held a test up for the whole deadline, by a calendar that is
    /// so far `ahead`.
    pub fn was_held_up(&self, uid: &str, now: Duration, ahead: Duration) -> bool {
        let life = &self.lives[uid];
        let is_overdue = |since: Duration, until: Duration| until + ahead >= since + START_DEADLINE;
        // A pass may have read a pod some seconds before it writes.
        let has_late_pod = life.pods.values().any(|pod| {
            let has_relapsed = pod.is_worker && !pod.is_ready;
            is_overdue(pod.created_at, pod.arrived_at.filter(|_| !has_relapsed).unwrap_or(now))
        });
        let earlier_namespace_until = match self.namespaces.get(&life.name) {
            Some(owner) if owner.as_deref() != Some(uid) => Some(now),
            _ => self.namespace_gone_at.get(&life.name).copied(),
        };
        has_late_pod
            || earlier_namespace_until.is_some_and(|until| is_overdue(life.created_at, until))
    }
}

impl Life {
    fn new(case: &Case, change: &Change, has_namesake: bool) -> Self {
        let name = change.object.meta.name.clone();
        Self {
            test: case.named_tests().find(|(it, _)| *it == name).unwrap().1.clone(),
            name,
            first: Arc::clone(&change.object),
            created_at: time_of(change),
            has_namesake,
            status: Value::Null,
            launched_at: None,
            final_at: None,
            is_gone: false,
            made: Vec::new(),
            jobs: BTreeMap::new(),
            pods: BTreeMap::new(),
            workers_ready_until: None,
            has_lost_its_namespace: false,
            is_disturbed: false,
        }
    }

    fn record(&mut self, change: &Change) {
        let (object, now) = (&change.object, time_of(change));
        let is_deleted = change.kind == ChangeKind::Deleted || object.meta.is_terminating();
        if change.kind == ChangeKind::Added && podsim_sim::author(change).is_some() {
            self.made.push(Arc::clone(object));
        }
        self.is_disturbed |= is_deleted && ["test", "fault"].contains(&&*change.writer);
        if object.resource == tests() {
            (self.status, self.is_gone) = (status_of(object), is_deleted);
            self.launched_at =
                self.launched_at.or(self.status["launch"].is_object().then_some(now));
            self.final_at = self.final_at.or(is_final(&self.status).then_some(now));
        } else if object.resource == ResourceId::NAMESPACES {
            self.has_lost_its_namespace |= is_deleted;
        } else if object.resource == ResourceId::JOBS {
            let (job, status) =
                (self.jobs.entry(object.meta.uid.clone()).or_default(), status_of(object));
            let has_failed = holds(&status, "FailureTarget") || holds(&status, "Failed");
            job.name.clone_from(&object.meta.name);
            job.failed = job.failed.or(has_failed.then_some((now, object.meta.resource_version)));
            (job.is_complete, job.is_deleted) = (holds(&status, "Complete"), is_deleted);
        } else if object.resource == ResourceId::PODS {
            self.record_pod(change, is_deleted);
        }
    }

    fn record_pod(&mut self, change: &Change, is_deleted: bool) {
        let (meta, status, now) = (&change.object.meta, status_of(&change.object), time_of(change));
        let pod = self.pods.entry(meta.uid.clone()).or_default();
        if change.kind == ChangeKind::Added {
            let job = self.jobs.get_mut(&meta.controller().unwrap().uid);
            (pod.is_worker, pod.created_at) = (job.is_none(), now);
            job.into_iter().for_each(|job| job.pods_made += 1);
        }
        let container = &status["containerStatuses"][0];
        let codes =
            ["state", "lastState"].map(|it| container[it]["terminated"]["exitCode"].as_i64());
        let has_ended = status["phase"] == "Succeeded" || status["phase"] == "Failed";
        pod.has_run |= status["phase"] == "Running" || status["phase"] == "Succeeded";
        pod.is_ready = holds(&status, "Ready") && !is_deleted;
        pod.is_going = !has_ended && change.kind != ChangeKind::Deleted;
        let has_crashed = codes.into_iter().flatten().any(|code| code != 0);
        pod.is_lost |= is_deleted || (pod.is_worker && has_crashed);
        pod.has_failed_a_pull |= container["state"]["waiting"]["reason"] == "ErrImagePull";
        pod.arrived_at = pod.arrived_at.or((pod.is_ready || !pod.is_going).then_some(now));
        self.is_disturbed |= codes.contains(&Some(137));

        let ready = self.pods.values().filter(|pod| pod.is_worker && pod.is_ready).count();
        self.workers_ready_until = match ready == self.test.pods as usize {
            true => Some(Duration::MAX),
            false => self.workers_ready_until.map(|until| until.min(now)),
        };
    }

    /// The names of the Jobs that have made pods, with how many.
    pub fn load(&self) -> BTreeMap<&str, usize> {
        let names: BTreeSet<_> = self.jobs.values().map(|job| job.name.as_str()).collect();
        let pods =
            |name| self.jobs.values().filter(|job| job.name == name).map(|job| job.pods_made).sum();
        names.into_iter().map(|name| (name, pods(name))).collect()
    }

    /// How many pods a Job of this name is meant to run.
    pub fn width(&self, job: &str) -> usize {
        let is_wide = job == "loadtest-job" || job.ends_with("-worker");
        if is_wide { self.test.pods as usize } else { 1 }
    }

    pub fn job_count(&self) -> usize {
        match self.test.type_ {
            "K6" => self.test.pods as usize,
            "Locust" => 2,
            _ => 1,
        }
    }
}
