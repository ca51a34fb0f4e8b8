//! What must hold in every run, whatever the scenario. Each checker stands apart from the
//! components that it checks, and passes all that real Kubernetes allows.

mod budgets;
mod final_phase;
mod overcommit;
mod owners;
mod restarts;
#[cfg(test)]
mod tests;

use k8s_openapi::jiff::Timestamp;

use crate::{
    BuiltIn, Cluster, ClusterConfig,
    frame::{Context, Observed},
    kubelet::MANAGER as KUBELET,
};

/// One fault tends to repeat; more would not be read.
const MAX_VIOLATIONS: usize = 20;

/// A rule that every run is checked against.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Invariant {
    /// A pod that has `Succeeded` or `Failed` keeps that phase.
    FinalPhase,
    /// A container's `restartCount` never falls.
    RestartCount,
    /// Neither the scheduler nor a kubelet puts more on a node than it can allocate.
    NodeCapacity,
    /// No eviction leaves a disruption budget short of healthy pods.
    DisruptionBudget,
    /// An object whose owners are all gone gets deleted.
    Ownership,
}

impl Invariant {
    /// The rule in a few words.
    pub fn name(self) -> &'static str {
        match self {
            Self::FinalPhase => "a final phase never changes",
            Self::RestartCount => "restart counts never fall",
            Self::NodeCapacity => "no node is overcommitted",
            Self::DisruptionBudget => "no eviction overdraws a budget",
            Self::Ownership => "nothing outlives its owner",
        }
    }
}

/// A breach of an [`Invariant`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Violation {
    /// The rule.
    pub invariant: Invariant,
    /// When it was broken.
    pub at: Timestamp,
    /// What happened.
    pub message: String,
}

/// A fold over all writes.
trait Checker: Send {
    /// Takes in a write, and says what is wrong with it.
    fn check(&mut self, change: &Observed, cx: &Context) -> Option<String>;
}

pub(crate) struct Invariants {
    checkers: Vec<(Invariant, Box<dyn Checker>)>,
    checks_owners: bool,
    found: Vec<Violation>,
}

impl Invariants {
    /// A rule is dropped along with the controller that upholds it.
    pub fn new(config: &ClusterConfig) -> Self {
        let mut checkers: Vec<(_, Box<dyn Checker>)> = vec![
            (Invariant::FinalPhase, Box::<final_phase::FinalPhases>::default()),
            (Invariant::RestartCount, Box::<restarts::Restarts>::default()),
            (Invariant::NodeCapacity, Box::<overcommit::Commitments>::default()),
        ];
        if !config.disabled.contains(&BuiltIn::Disruption) {
            checkers.push((Invariant::DisruptionBudget, Box::<budgets::Budgets>::default()));
        }
        let checks_owners = !config.disabled.contains(&BuiltIn::GarbageCollector);
        Self { checkers, checks_owners, found: Vec::new() }
    }

    /// `is_excused` says whether a late component could bring the breach about in Kubernetes too.
    pub fn observe(
        &mut self,
        change: &Observed,
        mut is_excused: impl FnMut(Invariant) -> bool,
        cx: &Context,
    ) {
        for (invariant, checker) in &mut self.checkers {
            if let Some(message) = checker.check(change, cx)
                && !is_excused(*invariant)
                && self.found.len() < MAX_VIOLATIONS
            {
                self.found.push(Violation { invariant: *invariant, at: change.at, message });
            }
        }
    }
}

impl Cluster {
    /// The breaches of the built-in invariants so far, oldest first.
    ///
    /// This does all that is due and then looks at every object, so it is for the end of a run.
    pub fn violations(&self) -> Vec<Violation> {
        self.keep_up();
        self.with_parts(|parts, cx| {
            let mut found = parts.invariants.found.clone();
            let is_at_rest =
                cx.overrun().is_none() && parts.is_at_rest(BuiltIn::GarbageCollector, cx.now);
            if parts.invariants.checks_owners && is_at_rest {
                let violation =
                    |message| Violation { invariant: Invariant::Ownership, at: cx.now, message };
                found.extend(owners::survivors(cx).into_iter().take(MAX_VIOLATIONS).map(violation));
            }
            found
        })
    }
}
