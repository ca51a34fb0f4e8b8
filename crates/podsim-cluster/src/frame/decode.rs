//! Typed views of the kinds that several components read. Each gives `None` for another kind.

use k8s_openapi::api::core::v1::{Node, Pod};
use podsim_apiserver::{Object, ResourceId};

pub(crate) fn pod(object: &Object) -> Option<Pod> {
    (object.resource == ResourceId::PODS).then(|| object.decode().ok())?
}

pub(crate) fn node(object: &Object) -> Option<Node> {
    (object.resource == ResourceId::NODES).then(|| object.decode().ok())?
}
