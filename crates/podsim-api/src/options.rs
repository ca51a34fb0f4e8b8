//! The options and the bodies of calls.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use podsim_kube::{Selector, jiff::Timestamp};
use serde::Serialize;
use serde_json::Value;

/// Which objects a list, a watch or the deletion of a collection is about.
#[derive(Clone, Debug, Default)]
pub struct ListOptions {
    /// The label selector.
    pub labels: Selector,
    /// The terms of the field selector.
    pub fields: Vec<FieldTest>,
    /// None for the latest version, and 0 for any.
    pub resource_version: Option<u64>,
    /// Whether a list must show that very version. If unsaid, a list with a limit must.
    pub is_exact: Option<bool>,
    /// The most objects in one page.
    pub limit: Option<usize>,
    /// The token of the page before.
    pub continue_token: Option<String>,
    /// When a watch ends.
    pub timeout: Option<Duration>,
    /// Whether a watch gets bookmarks.
    pub allows_bookmarks: bool,
    /// Whether a watch starts with the objects that exist. If unsaid, one without a version does.
    pub sends_initial_events: Option<bool>,
}

/// One term of a field selector.
#[derive(Clone, Debug)]
pub struct FieldTest {
    /// Such as `spec.nodeName`.
    pub label: String,
    /// The text to compare with.
    pub value: String,
    /// Whether the field must have that text, or must not.
    pub equals: bool,
}

/// The part of a container's log that a client asks for.
#[derive(Debug)]
#[expect(missing_docs, reason = "each is named as in `PodLogOptions`")]
pub struct LogOptions {
    pub container: String,
    pub previous: bool,
    pub follow: bool,
    pub timestamps: bool,
    pub since_seconds: Option<i64>,
    pub since_time: Option<Timestamp>,
    pub tail_lines: Option<usize>,
    pub limit_bytes: Option<usize>,
}

/// A command to run in a container.
#[derive(Debug, Serialize)]
#[expect(missing_docs, reason = "each is named as in `PodExecOptions`")]
pub struct ExecOptions {
    pub container: String,
    pub command: Vec<String>,
    pub stdin: bool,
    pub stdout: bool,
    pub stderr: bool,
    pub tty: bool,
}

/// The options that all writes share.
#[derive(Clone, Debug, Default)]
pub struct WriteOptions {
    /// The name in `managedFields`.
    pub manager: Arc<str>,
    /// Whether the write passes every stage and stores nothing.
    pub dry_run: bool,
    /// What to do about unknown and repeated fields.
    pub field_validation: FieldValidation,
    /// What field validation can object to in the body's text.
    pub flaws: Flaws,
}

/// What to do about unknown and repeated fields.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[expect(missing_docs, reason = "each is a value of `fieldValidation`")]
pub enum FieldValidation {
    Ignore,
    #[default]
    Warn,
    Strict,
}

/// What is wrong with a body's text, though it parses.
#[derive(Clone, Debug)]
pub enum Flaws {
    /// The paths that a JSON object repeats, and its text.
    #[expect(missing_docs, reason = "the variant says what they are")]
    Json { duplicates: Vec<String>, text: Bytes },
    /// Complaints about a patch's own fields.
    Patch(Vec<String>),
    /// A line for each key that a YAML object repeats.
    Yaml(Vec<String>),
    /// The same for an apply, which is read as YAML even if it is JSON.
    Applied(Vec<String>),
}

impl Default for Flaws {
    fn default() -> Self {
        Self::Patch(Vec::new())
    }
}

/// A change to an object.
#[derive(Clone, Debug)]
pub enum Patch {
    /// RFC 6902: a list of operations.
    Json(Value),
    /// RFC 7386: a partial object, in which lists replace.
    Merge(Value),
    /// A partial object, in which lists merge by their keys. Not for custom resources.
    Strategic(Value),
    /// Server-side apply: all the fields that the manager cares about.
    Apply {
        /// Those fields.
        config: Value,
        /// Take fields over from other managers rather than refuse.
        force: bool,
    },
}

/// What becomes of a deleted object's dependents.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Propagation {
    /// The dependents are collected after their owner.
    Background,
    /// The owner waits for its dependents to be collected.
    Foreground,
    /// The dependents stay, and lose their reference to the owner.
    Orphan,
}

impl Propagation {
    /// The finalizer by which the garbage collector learns of the policy.
    pub fn finalizer(self) -> Option<&'static str> {
        match self {
            Self::Background => None,
            Self::Foreground => Some("foregroundDeletion"),
            Self::Orphan => Some("orphan"),
        }
    }

    /// The policy that a finalizer of this name stands for.
    pub fn of_finalizer(name: &str) -> Option<Self> {
        [Self::Orphan, Self::Foreground].into_iter().find(|policy| policy.finalizer() == Some(name))
    }
}

/// How to delete. What is not given is left to the object and its kind.
#[derive(Clone, Debug, Default)]
pub struct DeleteOptions {
    /// The seconds that a pod gets to shut down.
    pub grace_period_seconds: Option<i64>,
    /// What becomes of the dependents.
    pub propagation: Option<Propagation>,
    /// Delete only an object with this uid.
    pub uid: Option<String>,
    /// Delete only this version of the object.
    pub resource_version: Option<String>,
}
