//! The decisions of a pass, without its requests.

use std::time::Duration;

use k8s_openapi::{
    api::{
        batch::v1::Job,
        core::v1::{Namespace, Pod},
    },
    jiff::Timestamp,
};
use kube::{Resource, ResourceExt, api::ObjectMeta};
use podsim_classify::Cause;
use podsim_kube::time::{after, until};
use podsim_kube::{duration, pod};

use crate::{
    Explanation, Launch, Launched, LoadTest, Object, Observed, Phase, Progress, Settings, Status,
    backend::{JobState, TEST_LABEL, controller_uid, restarts, since},
};

/// A stored time has lost its fraction of a second.
const ROUNDING: Duration = Duration::from_secs(1);
/// A server's refusal may quote all that it was sent.
const LONGEST_MESSAGE_BYTES: usize = 2048;

pub(super) fn namespace_of(test: &LoadTest, settings: &Settings) -> ObjectMeta {
    let name = test.name_any();
    let labels = [("app", "kangal"), ("controller", &name), (TEST_LABEL, &name)];
    ObjectMeta {
        labels: Some(labels.map(|(key, value)| (key.to_owned(), value.to_owned())).into()),
        annotations: Some(settings.namespace_annotations.clone()).filter(|it| !it.is_empty()),
        owner_references: test.as_owner(),
        name: Some(name),
        ..ObjectMeta::default()
    }
}

/// Why the test cannot use the namespace of its name, or make it if there is none.
pub(super) fn namespace_obstacle(test: &LoadTest, found: Option<&Namespace>) -> Option<Progress> {
    let name = test.name_any();
    let lost = || Progress::errored("NamespaceLost", format!("namespace {name} was deleted"));
    let had_one = !test.status.namespace.is_empty();
    let Some(namespace) = found else { return had_one.then(lost) };
    let is_terminating = namespace.metadata.deletion_timestamp.is_some();
    if controller_uid(&namespace.metadata) == test.metadata.uid.as_deref() {
        return is_terminating.then(lost);
    }
    let mut owners = namespace.owner_references().iter();
    let is_a_namesakes = owners.any(|it| it.kind == LoadTest::kind(&()) && it.name == name);
    Some(if had_one {
        lost()
    } else if is_terminating || is_a_namesakes {
        let message = format!("an earlier namespace {name} has yet to go");
        Progress::waiting(since(&test.metadata), "NamespaceTerminating", message)
    } else {
        let message = format!("metadata.name: the namespace {name} exists, and is not this test's");
        Progress::errored("NamespaceTaken", message)
    })
}

/// What keeps a test from its launch; nothing if all of it exists and its pods are ready.
pub(super) fn launch_obstacle(
    wanted: &[Object],
    observed: &Observed,
    namespace: &Namespace,
) -> Option<Progress> {
    let unready = wanted.iter().filter_map(|object| {
        let found = observed.namesake(object)?;
        if !observed.is_usable(found) {
            let message = format!("an earlier {object} has yet to go");
            return Some(Progress::waiting(since(found), "NameTaken", message));
        }
        let worker = observed.pods.get(object.name()).filter(|_| object.is_pod())?;
        (!pod::is_ready(worker)).then(|| observed.wait_for(worker))
    });
    Progress::gravest(unready).or_else(|| {
        let missing = wanted.iter().find(|object| !observed.contains(object))?;
        let message = format!("the backend has not asked for {missing}");
        Some(Progress::waiting(since(&namespace.metadata), "ObjectMissing", message))
    })
}

pub(super) fn launch(wanted: &[Object], observed: &Observed) -> Launch {
    let record = |object: &Object| {
        let worker = observed.pods.get(object.name()).filter(|_| object.is_pod());
        let uid = observed.namesake(object)?.uid.clone()?;
        Some(Launched { name: object.name().to_owned(), uid, restarts: worker.map_or(0, restarts) })
    };
    Launch {
        jobs: wanted.iter().filter(|it| it.as_job().is_some()).filter_map(record).collect(),
        pods: wanted.iter().filter(|it| it.is_pod()).filter_map(record).collect(),
    }
}

/// The Jobs that could still send load. One that is held is among them: a slow release may be on its way.
pub(super) fn jobs_to_stop(observed: &Observed) -> impl Iterator<Item = &Job> {
    let is_going = |job: &Job| matches!(JobState::of(job), JobState::Held | JobState::Live);
    observed.jobs().filter(move |job| is_ours_and_stays(observed, &job.metadata) && is_going(job))
}

pub(super) fn pods_to_stop(observed: &Observed) -> impl Iterator<Item = &Pod> {
    let deadline = |it: &Pod| it.spec.as_ref().and_then(|spec| spec.active_deadline_seconds);
    let is_going = move |it: &Pod| !pod::is_terminal(it) && deadline(it) != Some(1);
    observed.pods().filter(move |it| is_ours_and_stays(observed, &it.metadata) && is_going(it))
}

fn is_ours_and_stays(observed: &Observed, metadata: &ObjectMeta) -> bool {
    observed.is_owned(metadata) && metadata.deletion_timestamp.is_none()
}

/// What is left at `now` of a span that began at a stored time; none once it is surely over.
pub(super) fn time_left(start: Timestamp, span: Duration, now: Timestamp) -> Option<Duration> {
    Some(until(after(start, span.saturating_add(ROUNDING)), now)).filter(|left| !left.is_zero())
}

impl Status {
    /// The phase is at least this from now on.
    pub(super) fn reach(&mut self, phase: Phase) {
        self.phase = self.phase.max(Some(phase));
    }

    pub(super) fn count(&mut self, observed: &Observed) {
        self.pods.current = observed.running_pods();
        if let Some(job_status) = observed.job_status() {
            self.job_status = job_status;
        }
    }

    /// Takes in a verdict, and returns how long its deadline has to go.
    pub(super) fn conclude(
        &mut self,
        progress: Progress,
        deadline: Duration,
        now: Timestamp,
    ) -> Option<Duration> {
        let (phase, why, left) = match progress {
            // Only the pass knows whether all objects are made, which is what `starting` says.
            Progress::Starting => (Phase::Creating, None, None),
            Progress::Running => (Phase::Running, None, None),
            Progress::Finished => (Phase::Finished, None, None),
            Progress::Errored(why) => (Phase::Errored, Some(why), None),
            Progress::Waiting { since, on } => match time_left(since, deadline, now) {
                Some(left) => {
                    // A pod that is merely on its way is no news.
                    let is_news = on.reason != Cause::Starting.to_string();
                    (Phase::Creating, is_news.then_some(on), Some(left))
                }
                None => {
                    let message = format!("after {}: {}", duration::format(deadline), on.message);
                    (Phase::Errored, Some(Explanation::new("StartDeadline", message)), None)
                }
            },
        };
        self.reach(phase);
        let mut why = why.unwrap_or_else(|| Explanation::new("", ""));
        why.message.truncate(why.message.floor_char_boundary(LONGEST_MESSAGE_BYTES));
        (self.reason, self.message) = (why.reason, why.message);
        left
    }
}
