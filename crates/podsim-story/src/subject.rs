//! The objects that a step or an expectation means.

use std::{fmt, str::FromStr};

use podsim_kube::Selector;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::SINK_KIND;
use crate::form::{Invalid, KindName, LabelSelector, Reference};
use crate::spelling::is_default;

/// The objects that a step acts on, or that an expectation is about.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "SubjectKeys", into = "SubjectKeys")]
#[schemars(inline)]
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
        let which = Which::Selected { selector, limit: None };
        Self { kind: kind.into(), namespace: None, which }
    }
}

impl FromStr for Subject {
    type Err = Invalid;

    /// Reads `kind/name`.
    fn from_str(text: &str) -> Result<Self, Invalid> {
        match text.split_once('/') {
            None => Err(Invalid::new(format!("`{text}` does not say its kind"))
                .help(format!("write `kind/name`, such as `pod/{text}`"))),
            Some((_, name)) if name.is_empty() || name.contains(['/', '*', ' ']) => {
                Err(Invalid::new(format!("`{name}` is not a name"))
                    .help("for several objects, use `kind` and `selector`"))
            }
            Some((kind, name)) => Ok(Self::named(kind, name)),
        }
    }
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.which {
            _ if self.kind == SINK_KIND => f.write_str("message at the sink")?,
            Which::Named(name) => write!(f, "{}/{name}", self.kind)?,
            Which::Selected { selector, .. } if selector.is_empty() => f.write_str(&self.kind)?,
            Which::Selected { selector, .. } => write!(f, "{} with {selector}", self.kind)?,
        }
        self.namespace.as_ref().map_or(Ok(()), |namespace| write!(f, " in namespace {namespace}"))
    }
}

/// The `NAME` of `$NAME` or `$NAME.node`.
#[doc(hidden)]
pub fn kept_name(text: &str) -> Option<&str> {
    let variable = text.strip_prefix('$')?;
    Some(variable.strip_suffix(".node").unwrap_or(variable))
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(extend("oneOf" = [{"required": ["object"]}, {"required": ["kind"]}]))]
pub(crate) struct SubjectKeys {
    /// One object. Its kind is any name that kubectl takes, such as `widgets.example.com`.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(with = "Reference")]
    object: Option<String>,
    /// A set: the objects of this kind.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(with = "KindName")]
    kind: Option<String>,
    /// Narrows a set by labels, as `kubectl -l` does.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(with = "LabelSelector", extend("x-not-with" = ["object"]))]
    selector: String,
    /// In a step, narrows a set to the first created of those that are not yet terminating.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(title = "a limit", range(min = 1), extend("x-not-with" = ["object"]))]
    limit: Option<usize>,
    /// The namespace, if it is not the scenario's. For a set, `"*"` means all namespaces.
    #[serde(skip_serializing_if = "is_default")]
    namespace: Option<String>,
}

impl TryFrom<SubjectKeys> for Subject {
    type Error = Invalid;

    fn try_from(keys: SubjectKeys) -> Result<Self, Invalid> {
        let SubjectKeys { object, kind, selector, limit, namespace } = keys;
        match (object, kind) {
            (Some(object), None) => Ok(Self { namespace, ..object.parse()? }),
            (None, Some(kind)) => {
                let selector = selector.parse().map_err(Invalid::new)?;
                Ok(Self { kind, namespace, which: Which::Selected { selector, limit } })
            }
            _ => Err(Invalid::new("a subject has either `object` or `kind`")),
        }
    }
}

impl From<Subject> for SubjectKeys {
    fn from(Subject { kind, namespace, which }: Subject) -> Self {
        let keys = Self { namespace, ..Self::default() };
        match which {
            Which::Named(name) => Self { object: Some(format!("{kind}/{name}")), ..keys },
            Which::Selected { selector, limit } => {
                Self { kind: Some(kind), selector: selector.to_string(), limit, ..keys }
            }
        }
    }
}
