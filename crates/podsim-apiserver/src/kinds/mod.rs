//! The built-in kinds.

use crate::{Resource, ResourceId, Subresource, strategy::Strategy};

struct Plain;

impl Strategy for Plain {}

pub(crate) fn all() -> Vec<Resource> {
    let kinds = [
        (ResourceId::PODS, "Pod", true),
        (ResourceId::EVENTS, "Event", true),
        (ResourceId::CONFIG_MAPS, "ConfigMap", true),
        (ResourceId::NODES, "Node", false),
        (ResourceId::NAMESPACES, "Namespace", false),
        (ResourceId::PRIORITY_CLASSES, "PriorityClass", false),
    ];
    let subresources = || vec![Subresource::Status];
    kinds
        .map(|(id, kind, namespaced)| Resource {
            namespaced,
            subresources: subresources(),
            ..Resource::new(id, "v1", kind, Plain)
        })
        .into()
}
