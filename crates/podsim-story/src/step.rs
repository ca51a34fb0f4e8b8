//! What a scenario does. A new step is a variant of [`Action`], and an arm in the runner.

use std::{collections::BTreeMap, time::Duration};

use k8s_openapi::api::core::v1::Taint;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::behavior::ProbeKind;
use crate::form::{self, ControllerName, KindName, NodeName, TaintForms, Time};
use crate::spelling::{Flag, is_default, key_of};
use crate::{Expect, Expectation, NodeGroup, NodeSpec, Subject};

/// One step of a scenario.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(title = "a step", extend("x-verbs" = true))]
#[non_exhaustive]
pub struct Step {
    /// What the step does.
    #[serde(flatten)]
    pub action: Action,
    /// Applies on the server, as `kubectl apply --server-side`. This goes only with `apply`.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(extend("x-needs" = ["apply"]))]
    pub server_side: bool,
    /// Announces that the cluster refuses the step, which otherwise fails the scenario.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(extend("x-not-with" = ["wait", "expect"]))]
    pub refused: Refused,
}

impl From<Action> for Step {
    fn from(action: Action) -> Self {
        action.refused(Refused::No)
    }
}

impl From<Expectation> for Step {
    fn from(expectation: Expectation) -> Self {
        Action::Expect(expectation.into()).into()
    }
}

/// Whether a step should be refused.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Refused {
    /// The step may be accepted or refused.
    Maybe,
    /// The step must be accepted.
    #[default]
    #[serde(untagged, with = "Flag::<false>")]
    No,
    /// The step must be refused.
    #[serde(untagged, with = "Flag::<true>")]
    Yes,
    /// The step must be refused with this HTTP status code.
    #[serde(untagged)]
    With(#[schemars(title = "a status code", range(min = 400, max = 599))] u16),
}

/// What a step does. The name of a node may be `$NAME` or `$NAME.node`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
#[non_exhaustive]
#[expect(missing_docs, reason = "the variant says what its subject is")]
pub enum Action {
    /// Creates or updates objects, as `kubectl apply`. In a file, a path stands for the objects of
    /// that file, or of the `.yaml`, `.yml` and `.json` files in and below that folder, by name. A
    /// CRD is waited for until `Established`, and applied on the server if it is too large for the
    /// client's annotation.
    #[schemars(extend("x-single" = true))]
    Apply(
        #[schemars(extend("items" = {"title": "an object or a path", "type": ["object", "string"]}))]
         Vec<Value>,
    ),
    /// Waits for an expectation to hold.
    Expect(Expect),
    /// Lets time pass.
    Wait(Wait),
    /// Patches objects.
    Patch {
        #[serde(flatten)]
        subject: Subject,
        #[serde(flatten)]
        patch: Patch,
    },
    /// Changes the image of a pod, or of a workload's template.
    SetImage {
        #[serde(flatten)]
        subject: Subject,
        #[serde(skip_serializing_if = "is_default")]
        container: Option<String>,
        image: String,
    },
    /// Changes labels.
    Label(KeyChanges),
    /// Changes annotations.
    Annotate(KeyChanges),
    /// Sets the number of replicas, through the scale subresource.
    Scale {
        #[serde(flatten)]
        subject: Subject,
        #[schemars(title = "a number of replicas", range(max = i32::MAX))]
        replicas: u32,
    },
    /// Returns a workload to an earlier revision, as `kubectl rollout undo`.
    #[schemars(extend("x-short" = "object"))]
    Undo {
        #[serde(flatten)]
        subject: Subject,
        /// The revision, if it is not the one before.
        #[serde(skip_serializing_if = "is_default")]
        #[schemars(title = "a revision", range(min = 1))]
        to_revision: Option<u64>,
    },
    /// Asks for deletion, and does not wait.
    #[schemars(extend("x-short" = "object"))]
    Delete {
        #[serde(flatten)]
        subject: Subject,
        #[serde(flatten)]
        options: Deletion,
    },
    /// Evicts pods through the Eviction API, which honours budgets.
    #[schemars(extend("x-short" = "object"))]
    Evict(Subject),
    /// Runs a command in a container, and is refused unless that runs. A behavior's `exec` rule may
    /// make it take time or fail. Else `kill 1` or `sh -c 'kill 1'` sends the process SIGTERM, and
    /// other commands change nothing.
    Exec {
        #[serde(flatten)]
        process: Process,
        /// A list of words, or in a file also a line with a shell's quoting.
        #[schemars(schema_with = "form::command_words")]
        command: Vec<String>,
    },
    /// Kills a container's process from outside, with SIGKILL.
    #[schemars(extend("x-short" = "object"))]
    Kill(Process),
    /// Makes a container's current process fail a probe from now on.
    FailProbe {
        #[serde(flatten)]
        process: Process,
        /// The probe.
        probe: ProbeKind,
    },
    /// Makes a container's current process pass a probe from now on.
    PassProbe {
        #[serde(flatten)]
        process: Process,
        /// The probe.
        probe: ProbeKind,
    },
    /// Marks a node unschedulable.
    Cordon(#[schemars(with = "NodeName")] String),
    /// Marks a node schedulable.
    Uncordon(#[schemars(with = "NodeName")] String),
    /// Drains a node, as kubectl does with `--ignore-daemonsets --delete-emptydir-data --force`.
    #[schemars(extend("x-short" = "node"))]
    Drain {
        #[schemars(with = "NodeName")]
        node: String,
        /// After this time, 10m unless given, the step is refused: with 429 if a budget is the cause.
        #[serde(default, skip_serializing_if = "is_default", with = "Time")]
        within: Option<Duration>,
    },
    /// Changes a node's taints.
    Taint {
        #[schemars(with = "NodeName")]
        node: String,
        #[serde(flatten)]
        change: TaintChange,
    },
    /// Silences a node's kubelet. Its containers run on.
    StopNode(#[schemars(with = "NodeName")] String),
    /// Brings a silent kubelet back.
    StartNode(#[schemars(with = "NodeName")] String),
    /// Adds machines. A Node that is only applied has no kubelet.
    #[schemars(extend("x-single" = true))]
    AddNode(#[schemars(with = "Vec<NodeGroup>")] Vec<NodeSpec>),
    /// Takes a machine away, and deletes its Node.
    RemoveNode(#[schemars(with = "NodeName")] String),
    /// Crashes a controller, which loses its memory and stays down.
    Crash(#[schemars(with = "ControllerName")] String),
    /// Sends a program SIGTERM, waits until it has ended or its grace period is over, and leaves it
    /// down. A controller that is a Rust function crashes.
    Stop(#[schemars(with = "ControllerName")] String),
    /// Starts a controller again.
    Restart(#[schemars(with = "ControllerName")] String),
    /// Holds a controller's watch events back.
    Hold(Watches),
    /// Lets the events that were held arrive.
    Release(Watches),
}

impl Action {
    /// How long a `drain` may take unless it says otherwise.
    pub const DEFAULT_DRAIN_TIME: Duration = Duration::from_mins(10);

    /// This action as a step that announces a refusal.
    pub fn refused(self, refused: Refused) -> Step {
        Step { action: self, server_side: false, refused }
    }

    /// How long the action may go on, if it is one of those that take time.
    pub fn time_allowed(&self) -> Option<Duration> {
        match self {
            Self::Wait(Wait::For(time) | Wait::Until { until: time }) => Some(*time),
            Self::Drain { within, .. } => Some(within.unwrap_or(Self::DEFAULT_DRAIN_TIME)),
            Self::Expect(expect) => Some(expect.within),
            _ => None,
        }
    }

    /// The key that names this action in a file.
    pub fn verb(&self) -> String {
        key_of(self)
    }
}

/// How long a step waits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum Wait {
    /// For this long.
    For(#[serde(with = "Time")] Duration),
    /// Until some time.
    Until {
        /// The time, counted from the first step.
        #[serde(with = "Time")]
        until: Duration,
    },
}

/// The process of one container in each of some pods.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(inline)]
pub struct Process {
    /// The pods.
    #[serde(flatten)]
    pub subject: Subject,
    /// The container, which may be left out where there is only one.
    #[serde(skip_serializing_if = "is_default")]
    pub container: Option<String>,
}

/// A controller's watches.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("x-short" = "controller"))]
pub struct Watches {
    /// The controller.
    #[schemars(with = "ControllerName")]
    pub controller: String,
    /// Only its watches of this kind.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(with = "Option<KindName>")]
    pub kind: Option<String>,
}

/// A change to the labels or the annotations of some objects.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("anyOf" = [{"required": ["set"]}, {"required": ["remove"]}]))]
pub struct KeyChanges {
    /// The objects.
    #[serde(flatten)]
    pub subject: Subject,
    /// The keys to set, overwriting what is there.
    #[serde(default, skip_serializing_if = "is_default")]
    pub set: BTreeMap<String, String>,
    /// The keys to remove.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(extend("x-single" = true))]
    pub remove: Vec<String>,
}

/// A change to a node's taints.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum TaintChange {
    /// Adds a taint, in place of any with the same key and effect.
    Add(#[schemars(with = "TaintForms")] Taint),
    /// Removes the taints with this key: `key`, or `key:Effect`.
    Remove(String),
}

/// A change to an object.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Patch {
    /// How the patch is applied; `strategic` unless given.
    #[serde(rename = "type", default, skip_serializing_if = "is_default")]
    pub patch_type: PatchType,
    /// The subresource that the patch goes through, such as `status`.
    #[serde(skip_serializing_if = "is_default")]
    pub subresource: Option<String>,
    /// The patch: a partial object, or for `json` a list of operations.
    #[serde(rename = "with")]
    pub body: Value,
}

/// How a patch is applied.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(title = "a type of patch")]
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
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Deletion {
    /// The grace period, in place of the object's own.
    #[serde(skip_serializing_if = "is_default", with = "Time")]
    pub grace_period: Option<Duration>,
    /// Removes the object without waiting for the kubelet.
    #[serde(skip_serializing_if = "is_default")]
    pub force: bool,
    /// What happens to the object's dependents; `background` unless given.
    #[serde(skip_serializing_if = "is_default")]
    pub cascade: Cascade,
}

/// What happens to the dependents of a deleted object.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(title = "a way to cascade")]
pub enum Cascade {
    /// The dependents are deleted after it.
    #[default]
    Background,
    /// The dependents are deleted before it.
    Foreground,
    /// The dependents stay.
    Orphan,
}
