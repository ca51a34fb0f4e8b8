//! Nothing outlives its owner for good. Only a cluster at rest can show that.

use std::collections::BTreeSet;

use podsim_apiserver::{Object, Owner, ResourceId};

use crate::{
    controllers::resource_of,
    frame::{Context, Key},
};

/// Describes each object whose owners are all gone, and whose deletion has not been asked for.
pub(super) fn survivors(cx: &Context) -> Vec<String> {
    let collections: BTreeSet<_> =
        cx.server.kinds().iter().map(|it| it.stored_as.clone()).collect();
    let objects: Vec<_> = collections.iter().flat_map(|id| cx.server.list(id, None)).collect();
    let uids: BTreeSet<_> = objects.iter().map(|object| object.meta.uid.as_str()).collect();
    // A reference that cannot be followed protects its holder, in Kubernetes too.
    let is_gone = |object: &Object, owner: &Owner| {
        !uids.contains(owner.uid.as_str())
            && resource_of(cx, &owner.api_version, &owner.kind)
                .is_some_and(|kind| !kind.namespaced || !object.meta.namespace.is_empty())
    };
    let describe = |object: &Object| {
        let (owners, is_going) = (&object.meta.owners, object.meta.is_terminating());
        let first =
            owners.first().filter(|_| !is_going && owners.iter().all(|it| is_gone(object, it)))?;
        let (kind, key) = (object.kind(), Key::of(object));
        Some(format!(
            "{kind} {key} is still there, and its owner {} {} is not",
            first.kind, first.name
        ))
    };
    let collectable = objects.iter().filter(|object| object.resource != ResourceId::EVENTS);
    collectable.filter_map(|object| describe(object)).collect()
}
