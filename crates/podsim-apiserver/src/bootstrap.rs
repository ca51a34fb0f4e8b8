//! What a new server holds.

use serde_json::json;

use crate::{ResourceId, Writer};

pub(crate) fn populate(writer: &Writer) {
    let namespaces = ["default", "kube-node-lease", "kube-public", "kube-system"]
        .map(|name| (ResourceId::NAMESPACES, json!({"metadata": {"name": name}})));
    let priorities = [
        (
            "system-cluster-critical",
            2_000_000_000,
            "must run in the cluster, but can be moved to another node if necessary",
        ),
        ("system-node-critical", 2_000_001_000, "must not be moved from their current node"),
    ]
    .map(|(name, value, purpose)| {
        let description = format!("Used for system critical pods that {purpose}.");
        (
            ResourceId::PRIORITY_CLASSES,
            json!({"metadata": {"name": name}, "value": value, "description": description}),
        )
    });
    for (resource, object) in namespaces.into_iter().chain(priorities) {
        let created = writer.create(&resource, "", object).poll_once();
        debug_assert!(created.is_ok(), "{created:?}");
    }
}
