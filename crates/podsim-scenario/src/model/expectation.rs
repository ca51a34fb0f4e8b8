//! What a scenario asks of the cluster's objects.

use std::fmt;
use std::time::Duration;

use podsim_kube::Selector;
use serde_json::Value;

/// The objects that a step acts on, or that an expectation is about.
#[derive(Clone, Debug, PartialEq)]
pub struct Subject {
    /// Their kind, in any way that kubectl takes: `pod`, `deploy`, `widgets.example.com`.
    pub kind: String,
    /// Their namespace, or `*` for all. With `None` it is the scenario's.
    pub namespace: Option<String>,
    /// Which of that kind.
    pub which: Which,
}

/// One object or a set.
#[derive(Clone, Debug, PartialEq)]
pub enum Which {
    /// The object of this name. `$NAME` stands for a name that an earlier `expect` has kept.
    Named(String),
    /// The objects with these labels.
    Selected {
        /// The labels; the empty selector picks all.
        selector: Selector,
        /// Only so many: the first created of those that are not yet terminating.
        limit: Option<usize>,
    },
}

impl Subject {
    /// One object in the scenario's namespace.
    pub fn named(kind: impl Into<String>, name: impl Into<String>) -> Self {
        Self { kind: kind.into(), namespace: None, which: Which::Named(name.into()) }
    }

    /// The objects in the scenario's namespace that `selector` matches.
    pub fn selected(kind: impl Into<String>, selector: Selector) -> Self {
        Self {
            kind: kind.into(),
            namespace: None,
            which: Which::Selected { selector, limit: None },
        }
    }
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.which {
            _ if self.kind == crate::sink::KIND => f.write_str("message at the sink")?,
            Which::Named(name) => write!(f, "{}/{name}", self.kind)?,
            Which::Selected { selector, .. } if selector.is_empty() => f.write_str(&self.kind)?,
            Which::Selected { selector, .. } => write!(f, "{} with {selector}", self.kind)?,
        }
        self.namespace.as_ref().map_or(Ok(()), |namespace| write!(f, " in namespace {namespace}"))
    }
}

/// A statement about some objects, which holds or does not at any moment.
#[derive(Clone, Debug, PartialEq)]
pub struct Expectation {
    /// The objects.
    pub subject: Subject,
    /// How many of them must pass the checks. With `None`: all, and there must be one.
    pub count: Option<Bounds>,
    /// What an object must pass, all at the same moment.
    pub checks: Vec<Check>,
}

/// The `expect` step: an expectation and its timing.
#[derive(Clone, Debug, PartialEq)]
pub struct Expect {
    /// What must hold.
    pub expectation: Expectation,
    /// How long it may take to hold.
    pub within: Duration,
    /// How long it must then keep holding.
    pub lasting: Duration,
    /// Keeps the name of the first created object that passes, as `$NAME` for later steps.
    pub keep_as: Option<String>,
}

impl Expect {
    /// How long an `expect` waits unless it says otherwise.
    pub const DEFAULT_WITHIN: Duration = Duration::from_mins(5);
}

impl From<Expectation> for Expect {
    fn from(expectation: Expectation) -> Self {
        Self { expectation, within: Self::DEFAULT_WITHIN, lasting: Duration::ZERO, keep_as: None }
    }
}

/// One test of one object.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Check {
    /// It contains this partial object.
    Match(Value),
    /// `status.phase` is this.
    Phase(String),
    /// Whether its `Ready` condition is `True`.
    Ready(bool),
    /// The number in kubectl's RESTARTS column.
    Restarts(Bounds),
    /// It is bound to this node.
    Node(String),
    /// kubectl's STATUS column says this.
    Status(String),
    /// What a registered view, such as `diagnosis`, says of the pod contains this.
    View {
        /// The view's key in the [`Registry`](crate::Registry).
        key: String,
        /// The partial value.
        partial: Value,
    },
    /// It has such an Event.
    Event {
        /// The Event's reason.
        reason: Option<String>,
        /// A glob for its message.
        message: Option<String>,
    },
    /// A container's log has such a line.
    Logs {
        /// A glob for the line.
        line: String,
        /// The container, which may be left out where there is only one.
        container: Option<String>,
        /// Whether to read the log of the run before.
        previous: bool,
    },
}

/// A range of whole numbers, with both ends included.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bounds {
    /// The least.
    pub min: u64,
    /// The most, if there is a most.
    pub max: Option<u64>,
}

impl Bounds {
    /// Just this number.
    pub const fn exactly(number: u64) -> Self {
        Self { min: number, max: Some(number) }
    }

    /// Whether `number` lies within.
    pub fn contains(self, number: u64) -> bool {
        self.min <= number && self.max.is_none_or(|max| number <= max)
    }
}

impl fmt::Display for Bounds {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.min, self.max) {
            (min, None) => write!(f, "at least {min}"),
            (min, Some(max)) if min == max => write!(f, "{min}"),
            (0, Some(max)) => write!(f, "at most {max}"),
            (min, Some(max)) => write!(f, "{min} to {max}"),
        }
    }
}
