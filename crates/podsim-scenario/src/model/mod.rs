//! A scenario as typed data. It is read from a file or built in code, and can be written back.

mod expectation;
mod step;

use std::collections::BTreeSet;
use std::time::Duration;

use podsim_cluster::{Behavior, BuiltIn, NodeSpec};
use podsim_sim::{Settling, faults::Faults};
use serde_json::Value;

use crate::Origin;
pub use expectation::{Bounds, Check, Expect, Expectation, Subject, Which};
pub use step::{Action, Cascade, Deletion, KeyChanges, Manifest, Patch, PatchType, Refused, Step};

/// The version of the format that this crate reads and writes.
pub const VERSION: u64 = 1;

/// One story, told top to bottom.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Scenario {
    /// One sentence, shown in results.
    pub description: String,
    /// Where objects without a namespace go. It exists before the first step.
    pub namespace: String,
    /// The machines that the cluster starts with.
    pub nodes: Vec<NodeSpec>,
    /// What containers do. The first match wins.
    pub behaviors: Vec<Placed<Behavior>>,
    /// The code under test.
    pub controllers: Vec<Placed<ControllerSpec>>,
    /// The built-in controllers that are switched off.
    pub disabled: BTreeSet<BuiltIn>,
    /// What goes wrong for the code under test.
    pub faults: Faults,
    /// Whether `within` starts anew after each fault with an `nth`, as it does after a drawn one.
    pub outlast_faults: bool,
    /// Whether a scripted fault that never strikes is only a warning.
    pub faults_may_miss: bool,
    /// The seed to use unless the caller gives one.
    pub seed: u64,
    /// How far a run may go before it is stopped.
    pub budget: Budget,
    /// Checks over the whole history, beside the cluster's own.
    pub invariants: Vec<Placed<Invariant>>,
    /// What happens, in order.
    pub steps: Vec<Step>,
}

impl Default for Scenario {
    /// One default node, and nothing happening on it.
    fn default() -> Self {
        Self {
            description: String::new(),
            namespace: "default".to_owned(),
            nodes: vec![NodeSpec::default()],
            behaviors: Vec::new(),
            controllers: Vec::new(),
            disabled: BTreeSet::new(),
            faults: Faults::none(),
            outlast_faults: false,
            faults_may_miss: false,
            seed: 0,
            budget: Budget::default(),
            invariants: Vec::new(),
            steps: Vec::new(),
        }
    }
}

/// A part of a scenario, with the place where it was written.
#[derive(Clone, Debug, PartialEq)]
pub struct Placed<T> {
    /// The part.
    pub value: T,
    /// Its place; nowhere if it was built in code.
    pub origin: Origin,
}

impl<T> From<T> for Placed<T> {
    fn from(value: T) -> Self {
        Self { value, origin: Origin::default() }
    }
}

/// A controller from the [`Registry`](crate::Registry), with its settings.
#[derive(Clone, Debug, PartialEq)]
pub struct ControllerSpec {
    /// The name under which it is registered.
    pub name: String,
    /// What the scenario says after the name; null if nothing.
    pub settings: Value,
}

/// A check over the whole history.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Invariant {
    /// It holds after every write, from when its subject first exists.
    Always(Expectation),
    /// It holds after no write.
    Never(Expectation),
    /// It comes to hold, and from then on holds after every write.
    Stays(Expectation),
    /// The code under test stops writing this soon after the last step and fault. With `None` it
    /// need not, even where faults are drawn.
    Settles(Option<Settling>),
    /// The run ends with the objects that it ends with without faults.
    EndsAsWithoutFaults,
}

/// The bounds of a run. Passing one fails it, so that nothing runs for ever.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Budget {
    /// How much time may pass in the cluster.
    pub time: Duration,
    /// How many writes there may be, beside an allowance that grows with the size of the cluster.
    pub writes: u64,
}

impl Default for Budget {
    fn default() -> Self {
        Self { time: Duration::from_hours(10_000), writes: 200_000 }
    }
}
