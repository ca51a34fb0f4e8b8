//! A write as components see it.

use std::{cell::OnceCell, fmt, ops::Deref, sync::Arc};

use k8s_openapi::api::core::v1::{Node, Pod};
use podsim_apiserver::{Change, ChangeKind, Object, ResourceId};

use super::decode;

/// A [`Change`], whose object is decoded at most once for all who look at it.
pub(crate) struct Observed {
    change: Change,
    pod: OnceCell<Option<Box<Pod>>>,
    node: OnceCell<Option<Box<Node>>>,
}

impl Observed {
    pub(super) fn new(change: Change) -> Self {
        Self { change, pod: OnceCell::new(), node: OnceCell::new() }
    }

    pub(super) fn into_change(self) -> Change {
        self.change
    }

    pub fn is(&self, resource: &ResourceId) -> bool {
        self.object.resource == *resource
    }

    /// Whether the object is gone. It is then given as it last was.
    pub fn is_deletion(&self) -> bool {
        self.kind == ChangeKind::Deleted
    }

    pub fn key(&self) -> Key {
        Key::of(&self.object)
    }

    /// The object, if it is a pod.
    pub fn pod(&self) -> Option<&Pod> {
        self.pod.get_or_init(|| decode::pod(&self.object).map(Box::new)).as_deref()
    }

    /// The object, if it is a node.
    pub fn node(&self) -> Option<&Node> {
        self.node.get_or_init(|| decode::node(&self.object).map(Box::new)).as_deref()
    }
}

impl Deref for Observed {
    type Target = Change;

    fn deref(&self) -> &Change {
        &self.change
    }
}

/// Names an object of a known kind. The namespace is empty for one that has none.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Key {
    pub namespace: Arc<str>,
    pub name: Arc<str>,
}

impl Key {
    pub fn new(namespace: &str, name: &str) -> Self {
        Self { namespace: namespace.into(), name: name.into() }
    }

    pub fn of(object: &Object) -> Self {
        Self::new(&object.meta.namespace, &object.meta.name)
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &*self.namespace {
            "" => f.write_str(&self.name),
            namespace => write!(f, "{namespace}/{}", self.name),
        }
    }
}
