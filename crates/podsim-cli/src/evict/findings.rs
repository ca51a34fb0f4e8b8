//! What `podsim evict` reports, in the shape of its JSON.

use podsim_evict::{Choice, Note, Plan, Spared};
use serde::Serialize;

use crate::dump::AgesFrom;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Findings {
    pub ages_from: AgesFrom,
    pub evicted: Vec<Evicted>,
    /// Those of the last cycle, as are the notes.
    pub spared: Vec<Stays>,
    pub notes: Vec<Note>,
    #[serde(flatten)]
    pub aftermath: Option<Aftermath>,
}

#[derive(Serialize)]
pub struct Evicted {
    #[serde(flatten)]
    pub choice: Choice,
    pub cycle: u16,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replacement: Option<Replacement>,
}

#[derive(Serialize)]
pub struct Replacement {
    pub name: String,
    pub node: Option<String>,
}

#[derive(Serialize)]
pub struct Stays {
    #[serde(flatten)]
    pub choice: Choice,
    pub because: String,
}

/// The cluster after the cycles.
#[derive(Serialize)]
pub struct Aftermath {
    pub cycles: u16,
    pub verdict: Verdict,
    pub nodes: Vec<NodeLoad>,
    pub pending: Vec<Pending>,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Verdict {
    /// The last cycle evicted nothing.
    Settles,
    /// Replacements were evicted in their turn, and it has not stopped.
    Churns,
    /// The last cycle still evicted, but so far only pods of the dump.
    Undecided,
}

#[derive(Serialize)]
pub struct NodeLoad {
    pub name: String,
    pub before: Load,
    pub after: Load,
}

/// The requests of a node's live pods.
#[derive(Clone, Copy, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Load {
    pub cpu_percent: i64,
    pub memory_percent: i64,
    pub pods: usize,
}

#[derive(Serialize)]
pub struct Pending {
    pub namespace: String,
    pub name: String,
    pub because: String,
}

impl From<Spared> for Stays {
    fn from(spared: Spared) -> Self {
        Self { because: spared.obstacle.to_string(), choice: spared.choice }
    }
}

impl Findings {
    pub fn of_plan(plan: Plan, ages_from: AgesFrom) -> Self {
        let evicted = |choice| Evicted { choice, cycle: 1, replacement: None };
        Self {
            ages_from,
            evicted: plan.evictions.into_iter().map(evicted).collect(),
            spared: plan.spared.into_iter().map(Stays::from).collect(),
            notes: plan.notes,
            aftermath: None,
        }
    }
}
