//! What the sink receives.

use k8s_openapi::jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{PodDebugInfo, facts::cut};

/// One thing that happened to a run. A run is one pod's attempt at a job.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Event {
    /// The same for every repeat, such as `run-1/running`. A run's outcome is `RUN/outcome`,
    /// whichever it is.
    pub id: String,
    /// What happened.
    #[serde(rename = "type")]
    pub kind: EventKind,
    /// Its place in the life of a run. There are gaps, and `debugInfo` may come at any time.
    pub sequence: u32,
    /// When it happened, which may be long before it is sent.
    #[schemars(with = "String")]
    pub time: Timestamp,
    /// The run.
    pub run: String,
    /// The job, which may have several runs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub job: Option<String>,
    /// The job's set.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub job_set: Option<String>,
    /// The job's queue.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub queue: Option<String>,
    /// The pool that it runs in.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pool: Option<String>,
    /// The pod.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pod: Option<PodRef>,
    /// The pod's node, once it has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node: Option<String>,
    /// Why it failed, or why its lease is returned.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure: Option<Box<Failure>>,
    /// The evidence.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub debug: Option<Box<PodDebugInfo>>,
}

/// What happened to a run.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum EventKind {
    /// Its pod exists.
    Assigned,
    /// Its pod has started.
    Running,
    /// It has to make room. `failed` follows.
    Preempted,
    /// An outcome: its work is done.
    Succeeded,
    /// An outcome: it has failed.
    Failed,
    /// An outcome: its pod is gone, and the job should be tried again.
    LeaseReturned,
    /// Evidence, which changes no state.
    DebugInfo,
}

/// The pod of a run. A retry may have the same name, but never the same uid.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct PodRef {
    /// Its namespace.
    pub namespace: String,
    /// Its name.
    pub name: String,
    /// Its uid.
    pub uid: String,
    /// Its number among the pods of its job.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub number: Option<u32>,
}

/// Why a run did not succeed.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Failure {
    /// For people. A category's hint follows after a blank line.
    pub message: String,
    /// What Kubernetes gives as the reason.
    pub cause: FailureCause,
    /// One of the configured categories, or `internal` where the watcher itself found the fault.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub category: Option<String>,
    /// Such as `externally-deleted`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub subcategory: Option<String>,
    /// The pending check that gave the verdict.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub check: Option<String>,
    /// With a returned lease: whether the pod got as far as a node.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run_attempted: Option<bool>,
    /// Every container that has ended, the app containers first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub containers: Vec<ContainerExit>,
    /// What `podsim-classify` finds at fault, if anything.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub diagnosis: Option<Blame>,
}

/// What Kubernetes gives as the reason for a failure.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub enum FailureCause {
    /// None of the others.
    #[default]
    AppError,
    /// The kubelet evicted the pod.
    Evicted,
    /// A container ran out of memory.
    #[serde(rename = "OOM")]
    OutOfMemory,
    /// The pod ran past `activeDeadlineSeconds`.
    DeadlineExceeded,
}

/// How a container ended.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ContainerExit {
    /// Its name.
    pub name: String,
    /// Its exit code.
    pub exit_code: i32,
    /// `OOM` or `AppError`.
    pub cause: FailureCause,
    /// Such as `Error`.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub reason: String,
    /// Its termination message.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub message: String,
}

/// The heart of a [`Diagnosis`](podsim_classify::Diagnosis).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Blame {
    /// What is wrong.
    #[schemars(with = "String")]
    pub cause: podsim_classify::Cause,
    /// Whose fault it is.
    #[schemars(with = "String")]
    pub fault: podsim_classify::Fault,
    /// Whether trying again can help.
    #[schemars(with = "String")]
    pub retry: podsim_classify::Retry,
}

impl EventKind {
    /// Whether it ends a run.
    pub fn is_outcome(self) -> bool {
        matches!(self, Self::Succeeded | Self::Failed | Self::LeaseReturned)
    }

    /// The end of its events' ids, and their sequence number.
    pub(crate) fn slot(self) -> (&'static str, u32) {
        match self {
            Self::Assigned => ("assigned", 1),
            Self::Running => ("running", 2),
            Self::Preempted => ("preempted", 3),
            Self::Succeeded | Self::Failed | Self::LeaseReturned => ("outcome", 4),
            Self::DebugInfo => ("debugInfo", 5),
        }
    }
}

impl Event {
    /// An event with its id and sequence number, and no details.
    pub fn new(run: impl Into<String>, kind: EventKind, time: Timestamp) -> Self {
        let (run, (slot, sequence)) = (run.into(), kind.slot());
        Self {
            id: [&run, "/", slot].concat(),
            kind,
            sequence,
            time,
            run,
            job: None,
            job_set: None,
            queue: None,
            pool: None,
            pod: None,
            node: None,
            failure: None,
            debug: None,
        }
    }

    /// The JSON Schema of an event.
    pub fn json_schema() -> serde_json::Value {
        schemars::schema_for!(Self).to_value()
    }

    /// What its id has after the run.
    pub(crate) fn slot(&self) -> &str {
        self.id.rsplit('/').next().unwrap_or_default()
    }

    /// Its JSON. To come within `limit` bytes it loses its details, the least needed first; the
    /// result is longer if that is not enough.
    pub(crate) fn encode_within(&mut self, limit: usize) -> Vec<u8> {
        let mut economies = [
            Self::drop_attached_payload as fn(&mut Self),
            |event| event.cut_messages(1024),
            |event| event.failure.iter_mut().for_each(|failure| failure.containers.clear()),
            |event| event.cut_messages(128),
        ]
        .into_iter();
        loop {
            let mut json = Vec::with_capacity(384);
            // Neither these types nor a write to memory can fail.
            let _ = serde_json::to_writer(&mut json, self);
            match economies.next() {
                Some(economize) if json.len() > limit => economize(self),
                _ => return json,
            }
        }
    }

    fn drop_attached_payload(&mut self) {
        self.debug.take_if(|_| self.kind != EventKind::DebugInfo);
    }

    fn cut_messages(&mut self, bytes: usize) {
        let Some(failure) = &mut self.failure else { return };
        let messages = failure.containers.iter_mut().map(|container| &mut container.message);
        messages.chain([&mut failure.message]).for_each(|message| *message = cut(message, bytes));
    }
}
