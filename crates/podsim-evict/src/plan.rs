//! What a cycle decides.

use std::fmt;

use serde::Serialize;

/// The decisions of one cycle.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Plan {
    /// The pods to evict, in order.
    pub evictions: Vec<Choice>,
    /// The pods that a strategy chose and that stay, each with the first thing in its way.
    pub spared: Vec<Spared>,
    /// Why a strategy did nothing, and what else an operator should know.
    pub notes: Vec<Note>,
}

/// A pod that a strategy chose.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Choice {
    /// The pod's namespace.
    pub namespace: String,
    /// Its name.
    pub name: String,
    /// Its UID: no other pod of that name is meant.
    pub uid: String,
    /// Its node, if it has one.
    pub node: Option<String>,
    /// The profile in which the strategy ran.
    pub profile: String,
    /// The strategy's name.
    pub strategy: String,
    /// What the strategy holds against it.
    pub reason: String,
}

/// A pod that was chosen, and stays.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Spared {
    /// The pod.
    pub choice: Choice,
    /// Why it stays.
    pub obstacle: Obstacle,
}

/// A remark on a cycle.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Note {
    /// The strategy or the pod that it is about.
    pub subject: String,
    /// The remark.
    pub text: String,
}

/// What keeps a pod from being evicted.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Obstacle {
    /// It is terminating, or has been evicted already.
    #[error("it is already leaving")]
    Leaving,
    /// It has no UID, so an eviction could hit another pod of its name.
    #[error("it has no UID")]
    NoUid,
    /// A filter rejects it.
    #[error("{detail} ({rule})")]
    Protected {
        /// The protection, argument or plugin, as a policy names it.
        rule: String,
        /// What that found.
        detail: String,
    },
    /// No node that would be an improvement can take it.
    #[error("no suitable node can take it")]
    NoRoom,
    /// Another pod of its node has to stay, so the node cannot be emptied.
    #[error("its node cannot be emptied, because {0} stays")]
    NodeStays(String),
    /// The last such eviction was undone by the scheduler.
    #[error("the last pod of its owner that was evicted from this node came back to it")]
    ComesBack,
    /// The same cycle sends pods to its node.
    #[error("it would undo another move of this cycle")]
    Undoes,
    /// Wherever it could go, it would upset a spread constraint with this `topologyKey`.
    #[error("it would worsen the spread by {0}")]
    Unbalances(String),
    /// A limit of the policy is used up.
    #[error("{0} is reached")]
    Limit(Limit),
    /// A disruption budget allows no eviction.
    #[error("the disruption budget {0} does not allow it")]
    Budget(String),
    /// The API server refused.
    #[error("the eviction was refused")]
    Refused,
    /// Its last eviction got no clear answer, and it is still there. It is asked for after the others.
    #[error("its last eviction got no clear answer, so other pods go first")]
    Unanswered,
}

/// A bound on the evictions of one cycle.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Limit {
    /// On all of them.
    Total,
    /// On those from one node.
    Node,
    /// On those from one namespace.
    Namespace,
}

impl Limit {
    pub(crate) fn key(self) -> &'static str {
        match self {
            Self::Total => "maxNoOfPodsToEvictTotal",
            Self::Node => "maxNoOfPodsToEvictPerNode",
            Self::Namespace => "maxNoOfPodsToEvictPerNamespace",
        }
    }
}

impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.key())
    }
}

/// Why a policy cannot be applied to a snapshot.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum PlanError {
    /// `priorityThreshold` names a class that the snapshot lacks.
    #[error("priorityThreshold names the priority class `{0}`, which is not there")]
    NoPriorityClass(String),
    /// `priorityThreshold` names a class above the critical priority.
    #[error("priorityThreshold names the priority class `{0}`, whose value is above 2000000000")]
    PriorityTooHigh(String),
    /// The policy goes by measured use, and the snapshot has none.
    #[error("metricsUtilization needs measurements, and there are none")]
    NoMetrics,
}
