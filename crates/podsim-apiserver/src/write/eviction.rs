//! The `eviction` subresource: a delete that first asks the pod's disruption budget.
//!
//! A granted eviction is taken off the budget's status at once, before the budget's controller
//! has seen the pod go. So two evictions cannot spend the same allowance.

use std::sync::Arc;

use serde_json::{Value, json};

use super::{
    Attempt, ServedTarget, Write, WriteContext,
    delete::{check_preconditions, read_delete_options},
};
use crate::{
    ApiError, DeleteOptions, FieldError, Object, ResourceId, Subresource, WriteOptions,
    json::{Json, timestamp},
    kinds::{self, holds, set_condition},
    server::SELF,
    validation::selector,
};

/// How many evictions may wait for the budget's controller to confirm them.
const MAX_DISRUPTED_PODS: usize = 2000;

impl Write<'_> {
    pub(super) async fn evict(
        &mut self,
        target: &ServedTarget<'_>,
        eviction: &Value,
    ) -> Attempt<()> {
        let (options, is_dry_run) = read_delete_options(&eviction["deleteOptions"])?;
        self.validate(target, None, eviction).await?;
        self.dry_run |= is_dry_run;
        let pod = self.stored(target).ok_or_else(|| target.not_found())?;
        if let Some(budget) = budget_to_charge(&pod.value(), &self.cx)? {
            self.charge(&budget, target.name).await?;
        }
        self.mark_and_delete(&target.clone().through(None), options).await
    }

    /// The server writes the budget's status as any client does, so that write can wait too.
    async fn charge(&mut self, budget: &Object, pod: &str) -> Result<(), ApiError> {
        let (server, meta, left) = (self.server(), &budget.meta, disruptions_left_after(budget)?);
        let target = ServedTarget::of(server, &budget.resource, &meta.namespace, &meta.name)?
            .through(Some(Subresource::Status));
        let options =
            WriteOptions { manager: SELF.into(), dry_run: self.dry_run, ..WriteOptions::default() };
        let now = timestamp(self.cx.now);
        let mut write = Write::new(server, self.cx.caller, &options, &target);
        let charged = write.edit(&target, None, |budget| {
        let status = &mut budget["status"];
        status.set("disruptionsAllowed", left);
        status["disruptedPods"].set(pod, now.clone());
        if left == 0 {
            let exhausted = json!({
                "type": "DisruptionAllowed", "status": "False", "reason": "InsufficientPods", "message": "",
                "observedGeneration": status["observedGeneration"], "lastTransitionTime": now,
            });
            set_condition(status, exhausted);
        }
        });
        charged.await?;
        self.cx.now = server.clock().now();
        Ok(())
    }

    /// No plugin sees these two writes: to admission, an eviction is no deletion.
    async fn mark_and_delete(
        &mut self,
        target: &ServedTarget<'_>,
        options: DeleteOptions,
    ) -> Attempt<()> {
        let stored = self.stored(target).ok_or_else(|| target.not_found())?;
        check_preconditions(&options, target, &stored.meta)?;
        let mut condition = kinds::pod::condition("DisruptionTarget", "True", self.cx.now);
        condition["reason"] = "EvictionByEvictionAPI".into();
        condition["message"] = "Eviction API: evicting".into();
        let mut pod = stored.value();
        set_condition(&mut pod["status"], condition);
        let mut write = Write::without_plugins(self.server(), self.cx.caller, self.options);
        write.dry_run = self.dry_run;
        write.mark(stored, pod)?;
        write.delete(target, &DeleteOptions { resource_version: None, ..options }).await?;
        Ok(())
    }
}

fn budget_to_charge(pod: &Value, cx: &WriteContext<'_>) -> Result<Option<Arc<Object>>, ApiError> {
    let meta = &pod["metadata"];
    if kinds::pod::is_finished(pod)
        || pod["status"]["phase"] == "Pending"
        || !meta["deletionTimestamp"].is_null()
    {
        return Ok(None);
    }
    let mut budgets = cx
        .list(&ResourceId::POD_DISRUPTION_BUDGETS, meta["namespace"].as_str())
        .map(|budget| (budget.value(), budget))
        .filter(|(budget, _)| selector::selects(&budget["spec"]["selector"], &meta["labels"]));
    let Some((budget, stored)) = budgets.next() else { return Ok(None) };
    if budgets.next().is_some() {
        return Err(ApiError::unclassified(
            "This pod has more than one PodDisruptionBudget, which the eviction subresource does not support.",
        ));
    }
    let needed = budget["status"]["desiredHealthy"].int();
    let lets_unready_go = budget["spec"]["unhealthyPodEvictionPolicy"] == "AlwaysAllow"
        || (needed > 0 && budget["status"]["currentHealthy"].int() >= needed);
    Ok((holds(pod, "Ready") || !lets_unready_go).then_some(stored))
}

fn disruptions_left_after(budget: &Object) -> Result<i64, ApiError> {
    let (meta, status) = (&budget.meta, &budget.value()["status"]);
    if status["observedGeneration"].int() < meta.generation {
        return Err(refusal(&meta.name, "is still being processed by the server.").retry_after(10));
    }
    if status["disruptedPods"].entries().count() > MAX_DISRUPTED_PODS {
        let cause =
            "DisruptedPods map too big - too many evictions not confirmed by PDB controller";
        return Err(ApiError::forbidden(
            &ResourceId::new("policy", "poddisruptionbudget"),
            &meta.name,
            cause,
        ));
    }
    let left = status["disruptionsAllowed"].int() - 1;
    if left < 0 {
        let (needed, healthy) = (status["desiredHealthy"].int(), status["currentHealthy"].int());
        return Err(refusal(
            &meta.name,
            &format!("needs {needed} healthy pods and has {healthy} currently"),
        ));
    }
    Ok(left)
}

fn refusal(budget: &str, state: &str) -> ApiError {
    let message = format!("The disruption budget {budget} {state}");
    ApiError::new(
        429,
        "TooManyRequests",
        "Cannot evict pod as it would violate the pod's disruption budget.",
    )
    .caused_by(FieldError { reason: "DisruptionBudget", message, field: String::new() })
}
