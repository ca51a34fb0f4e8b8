//! The set of faults that a run is given.

use std::collections::BTreeSet;

use podsim_kube::yaml::FlowMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize, Serializer};

use super::{Fault, FaultKind};
use crate::Version;

/// The kinds of fault that the seed draws from, and the faults that are scripted.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(from = "Vec<Entry>", into = "Vec<Entry>")]
#[schemars(extend("x-single" = true))]
pub struct Faults {
    drawn: BTreeSet<FaultKind>,
    scripted: Vec<Fault>,
}

impl Faults {
    /// No faults.
    pub fn none() -> Self {
        Self::default()
    }

    /// The seed draws from every kind.
    pub fn all() -> Self {
        Self::only(FaultKind::ALL.iter().copied())
    }

    /// The seed draws from these kinds.
    pub fn only(kinds: impl IntoIterator<Item = FaultKind>) -> Self {
        Self { drawn: kinds.into_iter().collect(), scripted: Vec::new() }
    }

    /// The seed no longer draws this kind.
    #[must_use]
    pub fn without(mut self, kind: FaultKind) -> Self {
        self.drawn.remove(&kind);
        self
    }

    /// Adds a scripted fault. The run fails if it never strikes.
    #[must_use]
    pub fn and(mut self, fault: Fault) -> Self {
        self.scripted.push(fault);
        self
    }

    /// The kinds that the seed draws from.
    pub fn drawn(&self) -> impl Iterator<Item = FaultKind> + '_ {
        self.drawn.iter().copied()
    }

    /// The scripted faults.
    pub fn scripted(&self) -> &[Fault] {
        &self.scripted
    }

    /// Whether nothing can go wrong.
    pub fn is_empty(&self) -> bool {
        self.drawn.is_empty() && self.scripted.is_empty()
    }

    /// Whether a fault of this kind is drawn or scripted.
    #[doc(hidden)]
    pub fn may_bring(&self, kind: FaultKind) -> bool {
        self.drawn.contains(&kind) || self.scripted.iter().any(|fault| fault.effect.kind() == kind)
    }
}

impl From<Fault> for Faults {
    fn from(fault: Fault) -> Self {
        Self::none().and(fault)
    }
}

impl FromIterator<Fault> for Faults {
    fn from_iter<I: IntoIterator<Item = Fault>>(faults: I) -> Self {
        faults.into_iter().fold(Self::none(), Self::and)
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(inline, title = "a kind of fault")]
enum Entry {
    /// The seed draws from every kind.
    All,
    /// The seed draws faults of this kind.
    #[serde(untagged)]
    Drawn(FaultKind),
    #[serde(untagged)]
    Scripted(#[serde(serialize_with = "on_one_line")] Fault),
}

fn on_one_line<S: Serializer>(fault: &Fault, serializer: S) -> Result<S::Ok, S::Error> {
    FlowMap(fault).serialize(serializer)
}

impl From<Vec<Entry>> for Faults {
    fn from(entries: Vec<Entry>) -> Self {
        let mut faults = Self::none();
        for entry in entries {
            match entry {
                Entry::All => faults.drawn.extend(FaultKind::ALL),
                Entry::Drawn(kind) => faults.drawn.extend([kind]),
                Entry::Scripted(fault) => faults.scripted.push(fault),
            }
        }
        faults
    }
}

impl From<Faults> for Vec<Entry> {
    fn from(Faults { drawn, scripted }: Faults) -> Self {
        drawn
            .into_iter()
            .map(Entry::Drawn)
            .chain(scripted.into_iter().map(Entry::Scripted))
            .collect()
    }
}

/// The file in which a Rust test saves a failure.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(title = "a fault plan")]
#[doc(hidden)]
pub struct FaultPlan {
    pub version: Version,
    pub seed: u64,
    pub faults: Faults,
}
