//! The writes that a server has stored.

use std::sync::Arc;

use podsim_kube::jiff::Timestamp;
use tokio::sync::mpsc;

use crate::Object;

/// What a write did to an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ChangeKind {
    /// The object came to exist.
    Added,
    /// The object changed.
    Modified,
    /// The object is gone.
    Deleted,
}

impl ChangeKind {
    /// The `type` of a watch event.
    pub fn name(self) -> &'static str {
        match self {
            Self::Added => "ADDED",
            Self::Modified => "MODIFIED",
            Self::Deleted => "DELETED",
        }
    }
}

/// One write to the store.
#[derive(Clone, Debug)]
pub struct Change {
    /// What the write did.
    pub kind: ChangeKind,
    /// When.
    pub at: Timestamp,
    /// The new version; for a deletion, the last one.
    pub object: Arc<Object>,
    /// The version before; none for an addition.
    pub previous: Option<Arc<Object>>,
    /// The name of the caller.
    pub writer: Arc<str>,
    /// The caller's [`instance`](crate::Caller::instance).
    pub instance: u32,
}

impl Change {
    /// Shows an object that exists already as an addition.
    pub fn existing(object: Arc<Object>, at: Timestamp, writer: Arc<str>) -> Self {
        Self { kind: ChangeKind::Added, at, object, previous: None, writer, instance: 0 }
    }
}

/// Every write, in order.
pub type Changes = mpsc::UnboundedReceiver<Change>;
