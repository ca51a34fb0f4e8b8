//! Version 1 of the payload. The fields stand in the order in which they are written.

use std::{collections::BTreeMap, fmt, str::FromStr};

use k8s_openapi::jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, de::Error};

pub(super) const SCHEMA_VERSION: u32 = 1;

/// What was known of a pod and its node when something went wrong.
///
/// It displays as compact JSON, and parses from it. Keys that it does not know are passed over.
///
/// ```
/// use podsim_report::{DebugSettings, Evidence, PodDebugInfo, Trigger};
///
/// let pod = serde_json::from_str(r#"{"spec": {"nodeName": "n1"}, "status": {"phase": "Failed"}}"#)?;
/// let node_is_gone = Evidence::default().node(None);
/// let info = PodDebugInfo::render(&pod, &node_is_gone, Trigger::PodFailed, &DebugSettings::default());
/// let json = r#"{"schemaVersion":1,"trigger":"podFailed","pod":{"phase":"Failed"},"node":{"name":"n1","exists":false}}"#;
/// assert_eq!(info, Some(json.parse()?));
/// # Ok::<(), serde_json::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct PodDebugInfo {
    /// 1. It goes up when a field is removed or changes its meaning, not when one is added.
    #[serde(deserialize_with = "known_version")]
    #[schemars(range(min = 1, max = 1))]
    pub schema_version: u32,
    /// Why it was captured.
    pub trigger: Trigger,
    /// The pod.
    pub pod: PodInfo,
    /// The node, if the pod is bound to one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node: Option<NodeInfo>,
}

/// Why a payload was captured.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Trigger {
    /// The pod failed, or a check gave up on it.
    PodFailed,
    /// The run was cancelled before its app had started.
    CancelledNotStarted,
    /// The pod is still there, well after its grace period.
    StuckTerminating,
    /// The pod had to be gone before its outcome could be reported, and will not go.
    Undeletable,
    /// The run was preempted before its app had started.
    Preempted,
    /// Someone else deleted the pod before it had finished.
    ExternallyDeleted,
    /// The pod outlived `activeDeadlineSeconds`, and its kubelet did not end it.
    ActiveDeadlineExceeded,
    /// Someone asked, as with `podsim explain`. No event carries this one.
    Requested,
}

/// The pod's part of a payload.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct PodInfo {
    /// `status.phase`.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub phase: String,
    /// `status.reason`.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub reason: String,
    /// `spec.restartPolicy`.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub restart_policy: String,
    /// The end of its grace period, if it is being deleted.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub deletion_timestamp: Option<Timestamp>,
    /// If it is being deleted: whether its grace period is 0.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub force_terminated: Option<bool>,
    /// If it is being deleted: its first ten finalizers.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub finalizers: Vec<String>,
    /// Ten at most. Those that failed are the last to be left out.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub init_containers: Vec<ContainerInfo>,
    /// Ten at most. Those that failed are the last to be left out.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub containers: Vec<ContainerInfo>,
    /// The oldest first. Warnings are the last to be left out, and then the newest.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub events: Vec<EventInfo>,
    /// `DisruptionTarget`, if it holds.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<ConditionInfo>,
    /// How many items were left out of each of these lists.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub omitted: BTreeMap<String, usize>,
}

/// The node's part of a payload.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct NodeInfo {
    /// Its name.
    pub name: String,
    /// Whether it exists, unless it could not be looked up.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exists: Option<bool>,
    /// If it exists: whether it is cordoned.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unschedulable: Option<bool>,
    /// The status of its `Ready` condition.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub ready: String,
    /// The reason of its `Ready` condition.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub ready_reason: String,
    /// Those that the settings allow.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: BTreeMap<String, String>,
    /// Those that the settings allow.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub annotations: BTreeMap<String, String>,
    /// All of them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<ConditionInfo>,
    /// Chosen as the pod's are, even if the node is gone.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub events: Vec<EventInfo>,
    /// How many items were left out of each of these lists.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub omitted: BTreeMap<String, usize>,
}

/// One container.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ContainerInfo {
    /// Its name.
    pub name: String,
    /// Only for an init container; `Always` makes it a sidecar.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub restart_policy: String,
    /// What it is doing.
    pub state: ContainerState,
    /// Why it waits, or how it ended.
    #[serde(flatten)]
    pub exit: ExitInfo,
    /// How often it has been restarted, if at all.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub restart_count: Option<i32>,
    /// How its run before this one ended.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_state: Option<ExitInfo>,
}

/// What a container is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum ContainerState {
    /// It runs.
    Running,
    /// It has ended.
    Terminated,
    /// It has yet to start, or to start again.
    Waiting,
    /// Its status does not say.
    Unknown,
}

/// How one run of a container ended.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ExitInfo {
    /// Its exit code, if it has ended.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exit_code: Option<i32>,
    /// Why it ended, or why it waits.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub reason: String,
    /// How long it ran, if both ends are known. Clocks can make it negative.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run_seconds: Option<i64>,
}

/// A condition of a node or a pod.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct ConditionInfo {
    /// Such as `Ready`.
    #[serde(rename = "type")]
    pub kind: String,
    /// `True`, `False` or `Unknown`.
    pub status: String,
    /// Its reason.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub reason: String,
    /// Its message.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub message: String,
}

/// A Kubernetes Event.
#[derive(
    Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(default)]
#[non_exhaustive]
pub struct EventInfo {
    /// `Normal` or `Warning`.
    #[serde(rename = "type", skip_serializing_if = "String::is_empty")]
    pub kind: String,
    /// Its reason.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub reason: String,
    /// The component that wrote it.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub from: String,
    /// Its message.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub message: String,
    /// When it last happened.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub timestamp: Option<Timestamp>,
    /// How often it happened, if more than once.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub count: Option<i32>,
}

fn known_version<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u32, D::Error> {
    match u32::deserialize(deserializer)? {
        SCHEMA_VERSION => Ok(SCHEMA_VERSION),
        other => Err(D::Error::custom(format!("schemaVersion is {other}, and only 1 is known"))),
    }
}

impl PodDebugInfo {
    /// The JSON Schema of version 1.
    pub fn json_schema() -> serde_json::Value {
        schemars::schema_for!(Self).to_value()
    }
}

impl fmt::Display for PodDebugInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&serde_json::to_string(self).or(Err(fmt::Error))?)
    }
}

impl FromStr for PodDebugInfo {
    type Err = serde_json::Error;

    fn from_str(json: &str) -> serde_json::Result<Self> {
        serde_json::from_str(json)
    }
}
