//! What is known of a test.

use std::fmt;

use k8s_openapi::{api::batch::v1::JobStatus, apimachinery::pkg::apis::meta::v1::Time};
use serde::{Deserialize, Deserializer, Serialize, de::Error};

use super::wire::{is_default, null_as_default};
use crate::FieldError;

/// How far a test has come, and why no further.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Status {
    /// None until the controller has seen the test.
    #[serde(deserialize_with = "optional_phase", skip_serializing_if = "is_default")]
    pub phase: Option<Phase>,
    /// Why it failed, or what holds it up, in one word for programs.
    #[serde(skip_serializing_if = "is_default")]
    pub reason: String,
    /// The same for people. Its wording may change.
    #[serde(skip_serializing_if = "is_default")]
    pub message: String,
    /// What the spec asks for in vain.
    #[serde(skip_serializing_if = "is_default")]
    pub warnings: Vec<String>,
    /// Where its objects are.
    #[serde(skip_serializing_if = "is_default")]
    pub namespace: String,
    /// Its pods, the master among them.
    #[serde(skip_serializing_if = "is_default")]
    pub pods: PodCounts,
    /// That of the first Job that has failed, else of the first unfinished one, else of the last to
    /// complete. It lacks `ready` and `terminating`.
    #[serde(skip_serializing_if = "is_default")]
    pub job_status: JobStatus,
    /// Once this is stored, nothing more is created.
    #[serde(skip_serializing_if = "is_default")]
    pub launch: Option<Launch>,
    /// When the controller found the final phase stored. Clean-up counts from here.
    #[serde(skip_serializing_if = "is_default")]
    pub completion_time: Option<Time>,
}

impl Status {
    /// Whether the phase is `finished` or `errored`.
    pub fn is_final(&self) -> bool {
        matches!(self.phase, Some(Phase::Finished | Phase::Errored))
    }
}

/// The phases, in order. A test may skip one, and never goes back.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Phase {
    /// Its objects are being made.
    Creating,
    /// It waits for its pods.
    Starting,
    /// All of its pods have started.
    Running,
    /// Every Job is complete. This is final.
    Finished,
    /// It has failed, and the status says why. This is final.
    Errored,
}

impl Phase {
    /// Reads a phase in any case. The empty text is that of a test without one.
    pub fn parse(text: &str) -> Result<Option<Self>, FieldError> {
        let all = [Self::Creating, Self::Starting, Self::Running, Self::Finished, Self::Errored];
        match all.into_iter().find(|phase| phase.to_string().eq_ignore_ascii_case(text)) {
            None if !text.is_empty() => {
                Err(FieldError::new("phase", format!("unknown Load Test phase {text:?}")))
            }
            phase => Ok(phase),
        }
    }
}

impl fmt::Display for Phase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

fn optional_phase<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Phase>, D::Error> {
    let text: String = null_as_default(deserializer)?;
    Phase::parse(&text).map_err(|error| Error::custom(error.problem))
}

/// How many pods a test has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct PodCounts {
    /// Those that run.
    #[serde(deserialize_with = "null_as_default")]
    pub current: i32,
    /// Those that it is meant to run at once.
    #[serde(deserialize_with = "null_as_default")]
    pub desired: i32,
}

/// The only Jobs and pods that may send a test's load.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Launch {
    /// In the backend's order.
    #[serde(skip_serializing_if = "is_default")]
    pub jobs: Vec<Launched>,
    /// Those that belong to no Job.
    #[serde(skip_serializing_if = "is_default")]
    pub pods: Vec<Launched>,
}

/// A Job or a pod, as it was at the launch.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Launched {
    /// Its name.
    pub name: String,
    /// What tells it from a later one of that name.
    pub uid: String,
    /// How often a pod's containers had restarted by then.
    #[serde(default, skip_serializing_if = "is_default")]
    pub restarts: i32,
}
