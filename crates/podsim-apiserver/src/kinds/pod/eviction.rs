//! The `eviction` subresource: a delete that first asks the pod's disruption budget.
//!
//! A granted eviction is taken off the budget's status at once, before the budget's controller
//! has seen the pod go. So two evictions cannot spend the same allowance.

use std::sync::Arc;

use serde_json::{Value, json};

use crate::{
    ApiError, DeleteOptions, FieldError, Object, ResourceId, Subresource,
    json::{Json, timestamp},
    kinds::{holds, set_condition},
    validation::selector,
    write::{Operation, WriteOptions},
};

/// How many evictions may wait for the budget's controller to confirm them.
const MAX_DISRUPTED_PODS: usize = 2000;

pub(super) fn evict(
    namespace: &str,
    name: &str,
    eviction: &Value,
    operation: &mut Operation<'_>,
) -> Result<(), ApiError> {
    let options = DeleteOptions::read(&eviction["deleteOptions"])?;
    let dry_run = eviction["deleteOptions"]["dryRun"].items();
    if dry_run.iter().any(|stage| stage != "All") {
        let fault = FieldError::unsupported("dryRun", dry_run, &["All"]);
        return Err(ApiError::invalid("meta.k8s.io", "DeleteOptions", "", vec![fault]));
    }
    operation.dry_run |= !dry_run.is_empty();
    let stored = operation.get(&ResourceId::PODS, namespace, name);
    let pod = stored.ok_or_else(|| ApiError::not_found(&ResourceId::PODS, name))?.value();
    if let Some(budget) = budget_to_charge(&pod, operation)? {
        charge(&budget, name, operation)?;
    }
    mark_and_delete(pod, options, operation)
}

fn budget_to_charge(
    pod: &Value,
    operation: &Operation<'_>,
) -> Result<Option<Arc<Object>>, ApiError> {
    let meta = &pod["metadata"];
    if super::is_finished(pod)
        || pod["status"]["phase"] == "Pending"
        || !meta["deletionTimestamp"].is_null()
    {
        return Ok(None);
    }
    let mut budgets = operation
        .list(&ResourceId::POD_DISRUPTION_BUDGETS, meta["namespace"].as_str())
        .map(|budget| (budget, budget.value()))
        .filter(|(_, budget)| selector::selects(&budget["spec"]["selector"], &meta["labels"]));
    let Some((stored, budget)) = budgets.next() else { return Ok(None) };
    if budgets.next().is_some() {
        return Err(ApiError::new(
            500,
            "",
            "This pod has more than one PodDisruptionBudget, which the eviction subresource does not support.",
        ));
    }
    let needed = budget["status"]["desiredHealthy"].int();
    let lets_unready_go = budget["spec"]["unhealthyPodEvictionPolicy"] == "AlwaysAllow"
        || (needed > 0 && budget["status"]["currentHealthy"].int() >= needed);
    Ok((holds(pod, "Ready") || !lets_unready_go).then(|| stored.clone()))
}

fn charge(budget: &Object, pod: &str, operation: &mut Operation<'_>) -> Result<(), ApiError> {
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
    let now = timestamp(operation.now);
    let target =
        operation.target(&ResourceId::POD_DISRUPTION_BUDGETS, &meta.namespace, &meta.name)?;
    let options = WriteOptions { manager: "kube-apiserver".to_owned(), ..WriteOptions::default() };
    let mut as_server = Operation {
        state: operation.state,
        options: &options,
        writer: operation.writer,
        now: operation.now,
        dry_run: operation.dry_run,
        warnings: Vec::new(),
    };
    as_server.edit(&target.through(Some(Subresource::Status)), |budget| {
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
    })?;
    Ok(())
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

fn mark_and_delete(
    old: Value,
    options: DeleteOptions,
    operation: &mut Operation<'_>,
) -> Result<(), ApiError> {
    let meta = &old["metadata"];
    let target =
        operation.target(&ResourceId::PODS, meta["namespace"].text(), meta["name"].text())?;
    // A rehearsal checks the preconditions before the condition is written.
    let dry_run = std::mem::replace(&mut operation.dry_run, true);
    let rehearsal = operation.delete(&target, &options);
    operation.dry_run = dry_run;
    rehearsal?;

    let mut condition = super::condition("DisruptionTarget", "True", operation.now);
    condition["reason"] = "EvictionByEvictionAPI".into();
    condition["message"] = "Eviction API: evicting".into();
    let mut pod = old.clone();
    set_condition(&mut pod["status"], condition);
    if pod != old {
        operation.store(&ResourceId::PODS, pod);
    }
    operation.delete(&target, &DeleteOptions { resource_version: None, ..options }).map(drop)
}
