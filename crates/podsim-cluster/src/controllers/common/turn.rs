//! One sync of one owner, and the writes that it can make.

use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;
use podsim_apiserver::{ApiError, Object, PendingWrite, ResourceId};
use podsim_kube::Selector;
use serde::Serialize;
use serde_json::Value;

use super::{BURST, Interrupt, Member, Synced};
use crate::{
    Overrun,
    controllers::controller_reference,
    frame::{Client, Key},
};

/// A third more than the largest supported Kubernetes cluster runs.
const MAX_PODS: usize = 200_000;
const MAX_COLLISIONS: i32 = 100;

pub(crate) struct Turn<'a> {
    pub cx: &'a Client,
    pub now: Timestamp,
    /// The owner as it was when the turn began.
    pub owner: &'a Object,
    pub namespace: &'a str,
    pub name: &'a str,
    pub(super) selector: Option<&'a Selector>,
    wake: Option<Timestamp>,
    created: usize,
}

impl<'a> Turn<'a> {
    pub(super) fn new(cx: &'a Client, owner: &'a Object, selector: Option<&'a Selector>) -> Self {
        let (namespace, name) = (&owner.meta.namespace, &owner.meta.name);
        Self { cx, now: cx.now, owner, namespace, name, selector, wake: None, created: 0 }
    }

    /// Whether the owner is being deleted, and so only reports its status.
    pub fn is_ending(&self) -> bool {
        self.owner.meta.is_terminating()
    }

    /// Asks for another turn no later than `due`. The request holds until the next turn.
    pub fn wake_at(&mut self, due: Timestamp) {
        self.wake = Some(self.wake.map_or(due, |wake| wake.min(due)));
    }

    pub(super) fn next_wake(&self) -> Option<Timestamp> {
        self.wake
    }

    /// Whether `pod` has been ready for long enough. If only time is lacking, asks for a turn then.
    pub fn is_available(&mut self, pod: &Member, min_ready_seconds: Option<i32>) -> bool {
        let Some(from) = pod.available_from(min_ready_seconds) else { return false };
        if from > self.now {
            self.wake_at(from);
        }
        from <= self.now
    }

    /// Halts the cluster rather than work for hours towards an absurd number of pods.
    pub fn limit_pods(&self, wanted: usize) -> Synced {
        if wanted <= MAX_PODS {
            return Ok(());
        }
        Err(self.halt(|owner| Overrun::TooManyPods { owner, wanted, limit: MAX_PODS }))
    }

    /// `status.collisionCount` after one more collision. Chance alone never gives many.
    pub fn count_collision(&self, before: Option<i32>) -> Synced<i32> {
        match before.unwrap_or_default() {
            MAX_COLLISIONS.. => Err(self.halt(|owner| Overrun::Collisions { owner })),
            before => Ok(before + 1),
        }
    }

    pub fn halt(&self, overrun: impl FnOnce(String) -> Overrun) -> Interrupt {
        self.cx.halt(overrun(format!("{} {}", self.owner.kind(), Key::of(self.owner))));
        Interrupt::Halted
    }

    pub fn normal(&self, reason: &str, message: impl AsRef<str>) {
        self.cx.normal(self.owner, reason, message);
    }

    pub fn warning(&self, reason: &str, message: impl AsRef<str>) {
        self.cx.warning(self.owner, reason, message);
    }

    pub fn get(&self, resource: &ResourceId, name: &str) -> Option<Arc<Object>> {
        self.cx.server.get(resource, self.namespace, name)
    }

    /// Creates an object that the owner controls.
    pub fn create(&self, resource: &ResourceId, mut child: Value) -> PendingWrite {
        child["metadata"]["ownerReferences"] = Value::Array(vec![controller_reference(self.owner)]);
        self.cx.writer.create(resource, self.namespace, child)
    }

    pub async fn edit(
        &self,
        object: &Object,
        edit: impl FnOnce(&mut Value),
    ) -> Result<Arc<Object>, ApiError> {
        self.check_exists(object)?;
        self.cx.writer.edit(&object.resource, self.namespace, &object.meta.name, None, edit).await
    }

    /// Asks for an object's deletion. It is no error if it is gone already.
    pub async fn delete(&self, object: &Object) -> Result<(), ApiError> {
        self.cx.delete(object, None).await
    }

    /// Creates up to a burst of pods, each with its Event. A namespace that is being deleted takes none.
    pub async fn create_pods(&mut self, pods: impl Iterator<Item = Value>) -> Result<(), ApiError> {
        for pod in pods.take(BURST) {
            match self.create(&ResourceId::PODS, pod).await {
                Ok(pod) => {
                    self.normal("SuccessfulCreate", format!("Created pod: {}", pod.meta.name))
                }
                Err(_) if self.is_namespace_ending() => break,
                Err(error) => {
                    self.warning("FailedCreate", format!("Error creating: {error}"));
                    return Err(error);
                }
            }
            self.created += 1;
        }
        Ok(())
    }

    /// How many pods [`Self::create_pods`] has made in this turn.
    pub fn pods_created(&self) -> usize {
        self.created
    }

    /// Deletes pods until one is refused.
    pub async fn delete_pods(&self, pods: &[&Member]) -> Result<(), ApiError> {
        for pod in pods {
            self.delete_pod(pod).await?;
        }
        Ok(())
    }

    /// Deletes a pod, with the Event that says so.
    pub async fn delete_pod(&self, pod: &Member) -> Result<(), ApiError> {
        let result = self.delete(&pod.object).await;
        match &result {
            Ok(()) => self.normal("SuccessfulDelete", format!("Deleted pod: {}", pod.name())),
            Err(error) => self.warning("FailedDelete", format!("Error deleting: {error}")),
        }
        result
    }

    pub fn is_namespace_ending(&self) -> bool {
        self.cx.is_namespace_ending(self.namespace)
    }

    /// While an earlier write of this turn waited, another object may have taken the name.
    pub fn check_exists(&self, object: &Object) -> Result<(), ApiError> {
        if self.cx.still_exists(object) {
            return Ok(());
        }
        Err(ApiError::not_found(&object.resource, &object.meta.name))
    }

    /// Writes the owner's status, if it differs from the one stored.
    pub async fn report<S: PartialEq + Serialize>(&self, stored: &S, status: &S) -> Synced {
        if stored != status {
            self.check_exists(self.owner)?;
            let status = serde_json::to_value(status)?;
            self.cx
                .writer
                .update_status(&self.owner.resource, self.namespace, self.name, status)
                .await?;
        }
        Ok(())
    }
}
