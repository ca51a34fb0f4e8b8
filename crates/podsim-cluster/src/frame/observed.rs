//! A write as components see it.

use std::{cell::OnceCell, fmt, ops::Deref, sync::Arc};

use k8s_openapi::api::core::v1::{Node, Pod};
use podsim_apiserver::{Change, ChangeKind, Object, ResourceId};

use super::{
    decode,
    specs::{LentSpec, Shape, Specs},
};

/// A [`Change`], whose object is decoded at most once for all who look at it.
pub(crate) struct Observed {
    change: Change,
    key: OnceCell<Key>,
    pod: Option<Box<Pod>>,
    shape: Shape,
    node: OnceCell<Option<Box<Node>>>,
}

impl Observed {
    pub(super) fn new(change: Change, specs: &mut Specs) -> Self {
        let mut shape = Shape::default();
        let pod = (change.object.resource == ResourceId::PODS).then(|| {
            let mut pod: Box<Pod> = change.object.decode_without_spec().ok()?;
            let lent = specs.lend(&change.object)?;
            (pod.spec, shape) = (Some(lent.spec), lent.shape);
            Some(pod)
        });
        Self { change, key: OnceCell::new(), pod: pod.flatten(), shape, node: OnceCell::new() }
    }

    pub(super) fn into_change(self, specs: &mut Specs) -> Change {
        if let Some(spec) = self.pod.and_then(|pod| pod.spec) {
            specs.take_back(LentSpec { spec, shape: self.shape });
        }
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
        self.key.get_or_init(|| Key::of(&self.object)).clone()
    }

    /// Whether the object was there before and still is, with the same spec.
    pub fn keeps_spec(&self) -> bool {
        !self.is_deletion()
            && self.previous.as_ref().is_some_and(|old| old.has_spec_of(&self.object))
    }

    /// The object, if it is a pod.
    pub fn pod(&self) -> Option<&Pod> {
        self.pod.as_deref()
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
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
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
