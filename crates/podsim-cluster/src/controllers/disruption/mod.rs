//! Keeps the status of PodDisruptionBudgets, which the Eviction API reads and draws on.

mod budget;
mod stale;

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::{
    api::core::v1::Pod,
    apimachinery::pkg::{apis::meta::v1::OwnerReference, util::intstr::IntOrString},
};
use podsim_apiserver::{Object, ResourceId};
use podsim_kube::pod;
use serde_json::json;

use self::budget::{ScaleError, Status, scale, share};
pub(crate) use self::{budget::Budget, stale::StaleDisruptions};
use super::selections::Selections;
use crate::frame::{
    Client, Component, Context, Key, Observed, Queue, Worked, ignore_not_found, time,
};

const BUDGETS: ResourceId = ResourceId::POD_DISRUPTION_BUDGETS;
/// How long a pod that was to be deleted counts as disrupted, if it is not.
const DELETION_TIMEOUT_SECS: i64 = 120;

#[derive(PartialEq)]
struct Covered {
    is_ready: bool,
    is_terminating: bool,
    controller: Option<OwnerReference>,
}

impl From<&Pod> for Covered {
    fn from(pod: &Pod) -> Self {
        let mut owners = pod.metadata.owner_references.iter().flatten();
        let controller = owners.find(|owner| owner.controller == Some(true)).cloned();
        Self {
            is_ready: pod::is_ready(pod),
            is_terminating: pod::is_terminating(pod),
            // A change to this flag is no reason to count again.
            controller: controller.map(|it| OwnerReference { block_owner_deletion: None, ..it }),
        }
    }
}

#[derive(Default)]
pub(crate) struct Disruption {
    covered: Selections<Covered>,
    queue: Queue,
}

impl Component for Disruption {
    type Task = Key;
    const SOURCE: &str = "controllermanager";

    fn observe(&mut self, change: &Observed, cx: &Context) {
        if change.is(&ResourceId::PODS) {
            self.covered
                .observe_pod(change)
                .into_iter()
                .for_each(|key| self.queue.add(key, cx.now));
        } else if change.is(&BUDGETS) {
            let budget = Budget::of(&change.object).filter(|_| !change.is_deletion());
            self.covered.select(cx, &change.key(), budget.and_then(|budget| budget.selector));
            self.queue.add(change.key(), cx.now);
        }
    }

    fn queue(&mut self) -> &mut Queue {
        &mut self.queue
    }

    async fn work(&mut self, key: &Key, cx: &Client) -> Worked {
        let Some(object) = cx.get(&BUDGETS, key) else { return Ok(()) };
        let Some(budget) = Budget::of(&object) else { return Ok(()) };
        let status = self.status(cx, key, &object, &budget).unwrap_or_else(|error| {
            let message = format!("Failed to calculate the number of expected pods: {error}");
            let reason = "CalculateExpectedPodCountFailed";
            cx.warning(&object, reason, message);
            // In doubt nothing may be evicted.
            let status = Status { disruptions_allowed: 0, ..budget.status.clone() };
            with_condition(cx, status, "SyncFailed", &error.to_string())
        });
        if status == budget.status {
            return Ok(());
        }
        ignore_not_found(
            cx.writer.update_status(&BUDGETS, &key.namespace, &key.name, json!(status)).await,
        )
    }
}

impl Disruption {
    fn status(
        &mut self,
        cx: &Client,
        key: &Key,
        object: &Object,
        budget: &Budget,
    ) -> Result<Status, ScaleError> {
        let pods: i64 = self.covered.pods(key).map(|_| 1).sum();
        if pods == 0 {
            cx.normal(object, "NoPods", "No matching pods found");
        }
        let mut status =
            Status { observed_generation: object.meta.generation, ..budget.status.clone() };
        (status.expected_pods, status.desired_healthy) =
            match (&budget.max_unavailable, &budget.min_available) {
                (Some(unavailable), _) => {
                    let replicas = self.replicas(cx, key, object)?;
                    (replicas, (replicas - share(unavailable, replicas)).max(0))
                }
                (None, Some(IntOrString::Int(available))) => (pods, (*available).into()),
                (None, Some(percentage)) => {
                    let replicas = self.replicas(cx, key, object)?;
                    (replicas, share(percentage, replicas))
                }
                (None, None) => (0, 0),
            };
        self.count_healthy(cx, key, &mut status);
        let spare = (status.current_healthy - status.desired_healthy).max(0);
        status.disruptions_allowed = if status.expected_pods > 0 { spare } else { 0 };
        let reason =
            if status.disruptions_allowed > 0 { "SufficientPods" } else { "InsufficientPods" };
        Ok(with_condition(cx, status, reason, ""))
    }

    /// The replicas that the covered pods' controllers ask for.
    fn replicas(&self, cx: &Client, key: &Key, budget: &Object) -> Result<i64, ScaleError> {
        let (mut seen, mut workloads) = (BTreeSet::new(), BTreeMap::new());
        for (name, pod) in self.covered.pods(key) {
            if let Some(controller) = pod.controller.as_ref().filter(|it| seen.insert(&it.uid)) {
                let (uid, replicas) = scale(controller, cx, &key.namespace, name)?;
                workloads.insert(uid, replicas);
            }
        }
        if self.covered.pods(key).any(|(_, pod)| pod.controller.is_none()) {
            let message = "Pods selected by this PodDisruptionBudget were found to be unmanaged. \
                As a result, the status of the PDB cannot be calculated correctly, which may result \
                in undefined behavior. To account for these pods please set \".spec.minAvailable\" \
                field of the PDB to an integer value.";
            cx.warning(budget, "UnmanagedPods", message);
        }
        Ok(workloads.into_values().fold(0, i64::saturating_add).clamp(0, i32::MAX.into()))
    }

    /// Also drops from `disruptedPods` those that are being deleted, or should long have been.
    fn count_healthy(&mut self, cx: &Client, key: &Key, status: &mut Status) {
        let mut granted = std::mem::take(&mut status.disrupted_pods);
        status.current_healthy = 0;
        for (name, pod) in self.covered.pods(key).filter(|(_, pod)| !pod.is_terminating) {
            if let Some(since) = granted.remove(name) {
                let deadline = time::after_secs(since.0, DELETION_TIMEOUT_SECS);
                if cx.now < deadline {
                    self.queue.add_at(key.clone(), deadline);
                    status.disrupted_pods.insert(name.clone(), since);
                    continue;
                }
                if let Some(pod) = cx.server.get(&ResourceId::PODS, &key.namespace, name) {
                    let message =
                        format!("Pod was expected by PDB {key} to be deleted but it wasn't");
                    cx.warning(&pod, "NotDeleted", message);
                }
            }
            status.current_healthy += i64::from(pod.is_ready);
        }
    }
}

fn with_condition(cx: &Context, mut status: Status, reason: &str, message: &str) -> Status {
    let condition = json!({
        "type": "DisruptionAllowed",
        "status": if status.disruptions_allowed > 0 { "True" } else { "False" },
        "observedGeneration": status.observed_generation,
        "reason": reason,
        "message": message,
    });
    super::put_condition(cx, &mut status.conditions, condition);
    status
}
