//! One scripted fault, and where it strikes.

use std::{
    fmt,
    ops::{Bound, RangeBounds},
    time::Duration,
};

use podsim_kube::yaml;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Effect, FaultKind};
use crate::behavior::Span;
use crate::form::{ControllerName, KindName};
use crate::spelling::{is_default, words};

/// One scripted fault.
///
/// A constructor says what goes wrong, and the setters narrow where. Without [`nth`](Self::nth) it
/// strikes wherever it matches. It displays as a scenario spells it:
/// `{error: 500, verb: create, kind: pod, nth: 2}`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(title = "a fault", description = "One scripted fault.")]
#[must_use]
#[non_exhaustive]
pub struct Fault {
    #[serde(flatten)]
    #[doc(hidden)]
    pub effect: Effect,
    /// What the server says with an `error`, such as that a quota is full. A 403 puts `KIND "NAME" is
    /// forbidden:` before it, as a real one does.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(extend("x-needs" = ["error"]))]
    #[doc(hidden)]
    pub message: Option<String>,
    /// Strikes only this controller.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(with = "Option<ControllerName>")]
    #[doc(hidden)]
    pub controller: Option<String>,
    /// Strikes only requests with this verb, or any `write`. An eviction and an exec are `create`.
    #[serde(skip_serializing_if = "is_default")]
    #[doc(hidden)]
    pub verb: Option<Verb>,
    /// Strikes only this kind, named as kubectl takes it. `sink` is where `report` sends its events,
    /// each as a `create`.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(with = "Option<KindName>")]
    #[doc(hidden)]
    pub kind: Option<String>,
    /// Strikes only this subresource. Without one, a kind comes with all its subresources.
    #[serde(skip_serializing_if = "is_default")]
    #[doc(hidden)]
    pub subresource: Option<String>,
    /// Strikes only names that match this glob. A create goes by its `generateName` if it has no name.
    #[serde(skip_serializing_if = "is_default")]
    #[doc(hidden)]
    pub name: Option<String>,
    /// Makes an `error` strike only a request that names a resourceVersion: in its metadata, in a
    /// JSON patch, or as the precondition of a delete or an eviction.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(extend("const" = true, "x-needs" = ["error"]))]
    #[doc(hidden)]
    pub precondition: bool,
    /// Strikes only the nth match, counting from 1 and across restarts, and not every match.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(range(min = 1))]
    #[doc(hidden)]
    pub nth: Option<u32>,
    /// Strikes only in this span since the run's start.
    #[serde(skip_serializing_if = "is_default")]
    #[doc(hidden)]
    pub during: Option<Span>,
}

words! {
    /// What a request asks for, as RBAC names it.
    #[schemars(title = "a verb")]
    pub enum Verb {
        /// Reads one object.
        Get = "get",
        /// Reads a collection.
        List = "list",
        /// Opens a watch.
        Watch = "watch",
        /// Creates an object, or acts on one: an eviction, a binding, an exec.
        Create = "create",
        /// Replaces an object.
        Update = "update",
        /// Patches or applies an object.
        Patch = "patch",
        /// Deletes an object or a collection.
        Delete = "delete",
        /// Any of create, update, patch and delete.
        Write = "write",
    }
}

impl Verb {
    /// Whether a request with this verb changes something.
    pub fn is_write(self) -> bool {
        !matches!(self, Self::Get | Self::List | Self::Watch)
    }
}

impl Fault {
    #[doc(hidden)]
    pub fn new(effect: Effect) -> Self {
        Self {
            effect,
            message: None,
            controller: None,
            verb: None,
            kind: None,
            subresource: None,
            name: None,
            precondition: false,
            nth: None,
            during: None,
        }
    }

    /// Gives an [`error`](Self::error) this message, such as that of a full quota.
    pub fn message(self, text: impl Into<String>) -> Self {
        Self { message: (self.fault_kind() == FaultKind::Error).then(|| text.into()), ..self }
    }

    /// Strikes only this controller.
    pub fn controller(self, name: impl Into<String>) -> Self {
        Self { controller: Some(name.into()), ..self }
    }

    /// Strikes only requests with this verb.
    pub fn verb(self, verb: Verb) -> Self {
        Self { verb: Some(verb), ..self }
    }

    /// Strikes only this kind of object, named as kubectl takes it: `pod`, `widgets.example.com`.
    /// `sink` stands for what a scenario's controller sends to its sink.
    pub fn kind(self, kind: impl Into<String>) -> Self {
        Self { kind: Some(kind.into()), ..self }
    }

    /// Strikes only this subresource, such as `status` or `eviction`.
    pub fn subresource(self, name: impl Into<String>) -> Self {
        Self { subresource: Some(name.into()), ..self }
    }

    /// Strikes only objects whose name matches this glob. A create goes by its `generateName` if
    /// it has no name.
    pub fn name(self, glob: impl Into<String>) -> Self {
        Self { name: Some(glob.into()), ..self }
    }

    /// Makes an [`error`](Self::error) strike only requests that name a resourceVersion.
    pub fn precondition(self) -> Self {
        Self { precondition: self.fault_kind() == FaultKind::Error, ..self }
    }

    /// Strikes once, at the nth match, counting from 1.
    pub fn nth(self, nth: u32) -> Self {
        Self { nth: Some(nth), ..self }
    }

    /// Strikes only in this span of time since the run's start.
    pub fn during(self, span: impl RangeBounds<Duration>) -> Self {
        let just_after = |time: &Duration| time.saturating_add(Duration::from_nanos(1));
        let from = match span.start_bound() {
            Bound::Included(time) => *time,
            Bound::Excluded(time) => just_after(time),
            Bound::Unbounded => Duration::ZERO,
        };
        let until = match span.end_bound() {
            Bound::Included(time) => Some(just_after(time)),
            Bound::Excluded(time) => Some(*time),
            Bound::Unbounded => None,
        };
        Self { during: Some(Span { from, until }), ..self }
    }

    /// Which kind of fault it is.
    pub fn fault_kind(&self) -> FaultKind {
        self.effect.kind()
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&yaml::to_line(self).map_err(|_| fmt::Error)?)
    }
}

impl fmt::Display for Effect {
    /// The effect's keys, without braces around them.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let line = Fault::new(*self).to_string();
        f.write_str(line.strip_prefix('{').and_then(|keys| keys.strip_suffix('}')).unwrap_or(&line))
    }
}
