//! What a scenario does.

use std::collections::BTreeMap;
use std::time::Duration;

use k8s_openapi::api::core::v1::Taint;
use podsim_cluster::NodeSpec;
use podsim_cluster::behavior::ProbeKind;
use serde_json::Value;

use super::{Expect, Placed, Subject};
use crate::Origin;

/// An object to apply.
pub type Manifest = Placed<Value>;

/// Labels or annotations to change: each is set to its value, or removed if it has none.
pub type KeyChanges = BTreeMap<String, Option<String>>;

/// One step of a scenario.
#[derive(Clone, Debug, PartialEq)]
pub struct Step {
    /// What it does.
    pub action: Action,
    /// Whether the cluster should refuse that.
    pub refused: Refused,
    /// Where it was written.
    pub origin: Origin,
}

impl From<Action> for Step {
    fn from(action: Action) -> Self {
        Self { action, refused: Refused::No, origin: Origin::default() }
    }
}

/// Whether a step should be refused.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Refused {
    /// It must be accepted.
    #[default]
    No,
    /// It must be refused.
    Yes,
    /// It must be refused with this HTTP status code.
    With(u16),
    /// Either will do.
    Maybe,
}

/// What a step does. The name of a node may be `$NAME` or `$NAME.node`.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
#[expect(missing_docs, reason = "fields are named as the format's keys are")]
pub enum Action {
    /// Creates or updates objects, as `kubectl apply`.
    Apply { manifests: Vec<Manifest>, server_side: bool },
    /// Patches objects.
    Patch(Subject, Patch),
    /// Changes the image of a pod, or of a workload's template.
    SetImage { subject: Subject, container: Option<String>, image: String },
    /// Changes labels.
    Label(Subject, KeyChanges),
    /// Changes annotations.
    Annotate(Subject, KeyChanges),
    /// Sets the number of replicas.
    Scale { subject: Subject, replicas: u32 },
    /// Returns a workload to an earlier revision: the one before, unless given.
    Undo { subject: Subject, to_revision: Option<u64> },
    /// Asks for deletion, and does not wait.
    Delete(Subject, Deletion),
    /// Evicts pods through the Eviction API.
    Evict(Subject),
    /// Runs a command in a container.
    Exec { subject: Subject, container: Option<String>, command: Vec<String> },
    /// Kills a container's process from outside, with SIGKILL.
    Kill { subject: Subject, container: Option<String> },
    /// Makes a container's current process fail or pass a probe from now on.
    SetProbe { subject: Subject, container: Option<String>, probe: ProbeKind, passing: bool },
    /// Marks a node unschedulable.
    Cordon(String),
    /// Marks a node schedulable.
    Uncordon(String),
    /// Cordons a node, evicts its pods and waits until they are gone.
    Drain { node: String, within: Duration },
    /// Adds a taint, in place of any with the same key and effect.
    Taint { node: String, taint: Taint },
    /// Removes the taints with this key: `key`, or `key:Effect`.
    Untaint { node: String, key: String },
    /// Silences a node's kubelet. Its containers run on.
    StopNode(String),
    /// Brings a silent kubelet back.
    StartNode(String),
    /// Adds machines.
    AddNodes(Vec<NodeSpec>),
    /// Takes a machine away, and deletes its Node.
    RemoveNode(String),
    /// The code under test loses its memory and stays down.
    Crash(String),
    /// The code under test returns.
    Restart(String),
    /// A controller's watch events wait: those of one kind, or all.
    Hold { controller: String, kind: Option<String> },
    /// The events that were held arrive.
    Release { controller: String, kind: Option<String> },
    /// Time passes.
    Wait(Duration),
    /// Time passes until this long after the first step.
    WaitUntil(Duration),
    /// Waits for an expectation to hold.
    Expect(Expect),
}

impl Action {
    /// How long a `drain` may take unless it says otherwise.
    pub const DEFAULT_DRAIN_TIME: Duration = Duration::from_mins(10);

    /// How long it may go on, if it is one of the steps that take time.
    pub fn time_allowed(&self) -> Option<Duration> {
        match self {
            Self::Wait(time) | Self::WaitUntil(time) | Self::Drain { within: time, .. } => {
                Some(*time)
            }
            Self::Expect(expect) => Some(expect.within),
            _ => None,
        }
    }

    /// The key that names this action in a file.
    pub fn verb(&self) -> &'static str {
        match self {
            Self::Apply { .. } => "apply",
            Self::Patch(..) => "patch",
            Self::SetImage { .. } => "setImage",
            Self::Label(..) => "label",
            Self::Annotate(..) => "annotate",
            Self::Scale { .. } => "scale",
            Self::Undo { .. } => "undo",
            Self::Delete(..) => "delete",
            Self::Evict(_) => "evict",
            Self::Exec { .. } => "exec",
            Self::Kill { .. } => "kill",
            Self::SetProbe { passing: false, .. } => "failProbe",
            Self::SetProbe { passing: true, .. } => "passProbe",
            Self::Cordon(_) => "cordon",
            Self::Uncordon(_) => "uncordon",
            Self::Drain { .. } => "drain",
            Self::Taint { .. } | Self::Untaint { .. } => "taint",
            Self::StopNode(_) => "stopNode",
            Self::StartNode(_) => "startNode",
            Self::AddNodes(_) => "addNode",
            Self::RemoveNode(_) => "removeNode",
            Self::Crash(_) => "crash",
            Self::Restart(_) => "restart",
            Self::Hold { .. } => "hold",
            Self::Release { .. } => "release",
            Self::Wait(_) | Self::WaitUntil(_) => "wait",
            Self::Expect(_) => "expect",
        }
    }
}

/// A change to an object.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Patch {
    /// The patch itself.
    pub body: Value,
    /// How it is applied.
    pub patch_type: PatchType,
    /// The subresource that it goes through, such as `status`.
    pub subresource: Option<String>,
}

/// How a patch is applied.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum PatchType {
    /// A strategic merge patch.
    #[default]
    Strategic,
    /// A JSON merge patch.
    Merge,
    /// A list of JSON patch operations.
    Json,
}

/// How something is deleted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Deletion {
    /// The grace period, in place of the object's own.
    pub grace_period: Option<Duration>,
    /// Removes the object without waiting for the kubelet.
    pub force: bool,
    /// What happens to its dependents.
    pub cascade: Cascade,
}

/// What happens to the dependents of a deleted object.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Cascade {
    /// They are deleted after it.
    #[default]
    Background,
    /// They are deleted before it.
    Foreground,
    /// They stay.
    Orphan,
}
