//! Why a volume could not be attached or mounted.

use super::{
    API_SERVER_SILENT, Entry, KUBELET_BEHIND, NODE_EXHAUSTED, OBJECT_MISSING, Reading, Words,
    look_up,
};
use crate::diagnosis::verdict::{NOT_YET_MADE, PASSING, WRONG_SPEC};

const VOLUME: &[Entry] = &[
    KUBELET_BEHIND,
    OBJECT_MISSING,
    Entry {
        verdict: NOT_YET_MADE,
        why: "it refers to a claim or a service account that does not exist",
        phrases: &["persistentvolumeclaims _ not found", "serviceaccounts _ not found"],
    },
    Entry {
        verdict: NOT_YET_MADE,
        why: "its host path is missing on the node, or is of another type",
        phrases: &["hostpath type check failed"],
    },
    Entry {
        verdict: WRONG_SPEC,
        why: "it is used in a way that its volume mode does not allow",
        phrases: &["has volumemode _ but is specified in"],
    },
    NODE_EXHAUSTED,
    Entry {
        verdict: PASSING,
        why: "it is still attached to another node",
        phrases: &["multi-attach error", "volume attachment is being deleted", "volumeinuse"],
    },
    Entry {
        verdict: PASSING,
        why: "its driver is not running on the node",
        phrases: &[
            "not found in the list of registered csi drivers",
            "csinode _ does not contain driver",
            "dial unix",
        ],
    },
    Entry {
        verdict: PASSING,
        why: "the storage is not ready, or did not answer in time",
        phrases: &[
            "pvc is not bound",
            "not attached according to node status",
            "timed out waiting for",
            "code = unavailable",
            "code = aborted",
            "code = resourceexhausted",
        ],
    },
    API_SERVER_SILENT,
];

pub(in crate::diagnosis) fn read(message: &str) -> Option<Reading> {
    look_up(&Words::of(message), VOLUME)
}

/// Whether the kubelet only says that it gave up waiting, which it does whatever the cause.
pub(in crate::diagnosis) fn is_mere_timeout(message: &str) -> bool {
    let endings = ["]: timed out waiting for the condition", "]: context deadline exceeded"];
    message.starts_with("Unable to attach or mount volumes")
        && endings.iter().any(|ending| message.ends_with(ending))
}
