//! A Deployment's counts and conditions, and its progress deadline.

use k8s_openapi::{
    api::apps::v1::{DeploymentCondition, DeploymentStatus},
    jiff::Timestamp,
};
use podsim_kube::any_version::{text, text_field};

use super::{Rollout, set::Set};
use crate::{
    controllers::common::{Synced, nonzero, size},
    frame::time,
};

const PROGRESSING: &str = "Progressing";
const REPLICA_FAILURE: &str = "ReplicaFailure";

/// What the `Progressing` condition can say.
pub(super) enum Progress {
    Created,
    CreateError(String),
    Found,
    Updated,
    Complete,
    TimedOut,
    Paused,
    Resumed,
}

impl Progress {
    fn reason(&self) -> &'static str {
        match self {
            Self::Created => "NewReplicaSetCreated",
            Self::CreateError(_) => "ReplicaSetCreateError",
            Self::Found => "FoundNewReplicaSet",
            Self::Updated => "ReplicaSetUpdated",
            Self::Complete => "NewReplicaSetAvailable",
            Self::TimedOut => "ProgressDeadlineExceeded",
            Self::Paused => "DeploymentPaused",
            Self::Resumed => "DeploymentResumed",
        }
    }
}

impl Rollout<'_, '_> {
    pub(super) async fn report(&mut self, status: DeploymentStatus) -> Synced {
        self.turn.report(&self.status, &status).await?;
        self.status = status;
        Ok(())
    }

    pub(super) async fn report_counts(&mut self) -> Synced {
        self.report(self.counted()).await
    }

    /// Pausing stops the deadline, and resuming starts it anew.
    pub(super) async fn report_pause(&mut self) -> Synced {
        let progress = match (self.is_paused(), self.is_at(Progress::Paused)) {
            _ if self.is_at(Progress::TimedOut) => return Ok(()),
            (true, false) => Progress::Paused,
            (false, true) => Progress::Resumed,
            _ => return Ok(()),
        };
        let mut status = self.status.clone();
        self.set_progress(&mut status, progress);
        self.report(status).await
    }

    pub(super) async fn report_progress(&mut self) -> Synced {
        let mut status = self.counted();
        let has_rolled_out =
            self.is_at(Progress::Complete) && status.replicas == status.updated_replicas;
        if self.deadline_seconds().is_none() {
            remove(&mut status, PROGRESSING);
        } else if has_rolled_out {
            // What happens to the pods from now on is no part of the rollout.
        } else if self.is_complete(&status) {
            self.set_progress(&mut status, Progress::Complete);
        } else if has_advanced(&self.status, &status) {
            self.set_progress(&mut status, Progress::Updated);
        } else if let Some(deadline) = self.deadline() {
            if deadline <= self.turn.now {
                self.set_progress(&mut status, Progress::TimedOut);
            } else {
                self.turn.wake_at(deadline);
            }
        }
        match self.replica_failure() {
            Some(failure) => set(&mut status, failure),
            None => remove(&mut status, REPLICA_FAILURE),
        }
        self.report(status).await
    }

    pub(super) fn is_complete(&self, status: &DeploymentStatus) -> bool {
        [status.replicas, status.updated_replicas, status.available_replicas].map(size)
            == [self.replicas(); 3]
            && status.observed_generation >= Some(self.turn.owner.meta.generation)
    }

    pub(super) fn progressing(&self) -> Option<&DeploymentCondition> {
        self.status
            .conditions
            .iter()
            .flatten()
            .find(|condition| text(&condition.type_) == PROGRESSING)
    }

    fn is_at(&self, progress: Progress) -> bool {
        self.progressing()
            .is_some_and(|condition| condition.reason.as_deref() == Some(progress.reason()))
    }

    fn deadline_seconds(&self) -> Option<i64> {
        self.spec.progress_deadline_seconds.filter(|seconds| *seconds != i32::MAX).map(i64::from)
    }

    /// When the rollout times out: a second late, as timestamps are rounded down.
    fn deadline(&self) -> Option<Timestamp> {
        if self.is_at(Progress::Complete) || self.is_at(Progress::TimedOut) {
            return None;
        }
        let last_progress = self.progressing()?.last_update_time.as_ref()?.0;
        Some(time::after_secs(last_progress, self.deadline_seconds()? + 1))
    }

    fn counted(&self) -> DeploymentStatus {
        let available = self.total(Set::available);
        let mut status = DeploymentStatus {
            observed_generation: Some(self.turn.owner.meta.generation),
            replicas: nonzero(self.total(Set::pods)),
            updated_replicas: nonzero(self.current().map_or(0, Set::pods)),
            ready_replicas: nonzero(self.total(|set| size(set.status.ready_replicas))),
            available_replicas: nonzero(available),
            unavailable_replicas: nonzero(self.total(|set| set.replicas).saturating_sub(available)),
            ..self.status.clone()
        };
        let (holds, reason, message) = if available >= self.min_available() {
            ("True", "MinimumReplicasAvailable", "Deployment has minimum availability.")
        } else {
            (
                "False",
                "MinimumReplicasUnavailable",
                "Deployment does not have minimum availability.",
            )
        };
        set(&mut status, self.condition("Available", holds, reason, message.to_owned()));
        status
    }

    pub(super) fn set_progress(&self, status: &mut DeploymentStatus, progress: Progress) {
        if self.deadline_seconds().is_none() {
            return;
        }
        let (kind, name) =
            self.current().map_or(("Deployment", self.turn.name), |set| ("ReplicaSet", set.name()));
        let (reason, is_news) = (progress.reason(), matches!(progress, Progress::Updated));
        let (holds, message) = match progress {
            Progress::Created => ("True", format!("Created new replica set {name:?}")),
            Progress::CreateError(message) => ("False", message),
            Progress::Found => ("True", format!("Found new replica set {name:?}")),
            Progress::Updated => ("True", format!("{kind} {name:?} is progressing.")),
            Progress::Complete => ("True", format!("{kind} {name:?} has successfully progressed.")),
            Progress::TimedOut => ("False", format!("{kind} {name:?} has timed out progressing.")),
            Progress::Paused => ("Unknown", "Deployment is paused".to_owned()),
            Progress::Resumed => ("Unknown", "Deployment is resumed".to_owned()),
        };
        let condition = self.condition(PROGRESSING, holds, reason, message);
        // Each advance is written, since the deadline counts from `lastUpdateTime`.
        if is_news { replace(status, condition) } else { set(status, condition) }
    }

    fn condition(
        &self,
        type_: &str,
        status: &str,
        reason: &str,
        message: String,
    ) -> DeploymentCondition {
        DeploymentCondition {
            type_: text_field(type_),
            status: text_field(status),
            reason: Some(reason.to_owned()),
            message: Some(message),
            last_update_time: Some(time::field(self.turn.now)),
            last_transition_time: Some(time::field(self.turn.now)),
        }
    }

    /// The failure of the current set, or else of any other.
    fn replica_failure(&self) -> Option<DeploymentCondition> {
        let sets = self.current().into_iter().chain(&self.sets);
        let mut conditions = sets.flat_map(|set| set.status.conditions.iter().flatten());
        let failure =
            conditions.find(|condition| text(&condition.type_) == REPLICA_FAILURE)?.clone();
        Some(DeploymentCondition {
            type_: failure.type_,
            status: failure.status,
            reason: failure.reason,
            message: failure.message,
            last_update_time: failure.last_transition_time.clone(),
            last_transition_time: failure.last_transition_time,
        })
    }
}

fn has_advanced(before: &DeploymentStatus, after: &DeploymentStatus) -> bool {
    let old_pods = |status: &DeploymentStatus| {
        size(status.replicas).saturating_sub(size(status.updated_replicas))
    };
    size(after.updated_replicas) > size(before.updated_replicas)
        || old_pods(after) < old_pods(before)
        || size(after.ready_replicas) > size(before.ready_replicas)
        || size(after.available_replicas) > size(before.available_replicas)
}

/// Sets a condition, unless it has that status and reason already.
fn set(status: &mut DeploymentStatus, new: DeploymentCondition) {
    let mut conditions = status.conditions.iter().flatten();
    if !conditions
        .any(|old| (&old.type_, &old.status, &old.reason) == (&new.type_, &new.status, &new.reason))
    {
        replace(status, new);
    }
}

fn replace(status: &mut DeploymentStatus, mut new: DeploymentCondition) {
    let conditions = status.conditions.get_or_insert_default();
    for old in conditions.extract_if(.., |old| old.type_ == new.type_).collect::<Vec<_>>() {
        if old.status == new.status {
            new.last_transition_time = old.last_transition_time;
        }
    }
    conditions.push(new);
}

fn remove(status: &mut DeploymentStatus, type_: &str) {
    if let Some(conditions) = &mut status.conditions {
        conditions.retain(|condition| text(&condition.type_) != type_);
    }
}
