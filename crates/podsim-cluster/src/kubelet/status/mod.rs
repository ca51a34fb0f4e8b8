//! The rules by which a pod's status follows from its containers. Nothing here changes anything else.

mod conditions;
mod containers;
mod phase;

pub(super) use conditions::{conditions, date_conditions, refresh_readiness};
pub(super) use containers::{close, container, container_id, has_initialized, start_error};
use k8s_openapi::{
    api::core::v1::PodStatus, apimachinery::pkg::apis::meta::v1::Time, jiff::Timestamp,
};
pub(super) use phase::{Outcome, Phase};

use crate::frame::time;

pub(super) fn api_time(time: Timestamp) -> Time {
    Time(time::whole_seconds(time))
}

/// Whether the two differ at most in the order of their conditions, which is not worth a write.
pub(super) fn is_same(new: &PodStatus, old: &PodStatus) -> bool {
    let [ours, theirs] = [new, old].map(|status| status.conditions.as_deref().unwrap_or_default());
    let rest = |status: &PodStatus| PodStatus { conditions: None, ..status.clone() };
    new.container_statuses == old.container_statuses
        && ours.len() == theirs.len()
        && ours.iter().all(|condition| theirs.contains(condition))
        && rest(new) == rest(old)
}

/// A status that the kubelet made earlier, with what others have written since: their conditions,
/// the names of the pod's claims, and a final phase.
pub(super) fn rebase(own: &PodStatus, stored: &PodStatus) -> PodStatus {
    let conditions = Some(conditions::merge(own, stored)).filter(|all| !all.is_empty());
    let mut status = PodStatus { conditions, ..own.clone() };
    status.resource_claim_statuses.clone_from(&stored.resource_claim_statuses);
    if Phase::of(stored).is_some_and(Phase::is_final) {
        status.phase.clone_from(&stored.phase);
        status.reason.clone_from(&stored.reason);
        status.message.clone_from(&stored.message);
    }
    status
}
