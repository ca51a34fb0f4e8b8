//! Deleting an object: at once, after a grace period, or when its finalizers are gone.

use std::sync::Arc;

use podsim_kube::jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::{Attempt, ServedTarget, Write};
use crate::{
    AdmissionOperation, AdmissionRequest, Answer, ApiError, DeleteOptions, FieldError, Meta,
    Object, Propagation, ResourceId,
    admission::{self, Phase},
    json::{Json, timestamp},
    strategy::Rules,
};

/// Reads a decoded `DeleteOptions` object, and says whether it asks for a dry run.
pub(crate) fn read_delete_options(options: &Value) -> Result<(DeleteOptions, bool), ApiError> {
    let invalid = |cause| ApiError::invalid("meta.k8s.io", "DeleteOptions", "", vec![cause]);
    let propagation =
        match (options["propagationPolicy"].as_str(), options["orphanDependents"].as_bool()) {
            (Some(policy), Some(_)) => {
                let detail = "orphanDependents and deletionPropagation cannot be both set";
                return Err(invalid(FieldError::invalid("propagationPolicy", policy, detail)));
            }
            (Some("Background"), _) | (_, Some(false)) => Some(Propagation::Background),
            (Some("Foreground"), _) => Some(Propagation::Foreground),
            (Some("Orphan"), _) | (_, Some(true)) => Some(Propagation::Orphan),
            (Some(policy), _) => {
                let supported = ["Foreground", "Background", "Orphan", "nil"];
                let fault = FieldError::unsupported("propagationPolicy", policy, &supported);
                return Err(invalid(fault));
            }
            (None, None) => None,
        };
    let stages = options["dryRun"].items();
    if stages.iter().any(|stage| stage != "All") {
        return Err(invalid(FieldError::unsupported("dryRun", stages, &["All"])));
    }
    let precondition = |key| options["preconditions"][key].as_str().map(str::to_owned);
    let deletion = DeleteOptions {
        grace_period_seconds: options["gracePeriodSeconds"].as_i64(),
        propagation,
        uid: precondition("uid"),
        resource_version: precondition("resourceVersion"),
    };
    Ok((deletion, !stages.is_empty()))
}

pub(super) fn check_preconditions(
    options: &DeleteOptions,
    target: &ServedTarget<'_>,
    meta: &Meta,
) -> Result<(), ApiError> {
    let version = meta.resource_version.to_string();
    let checks = [
        ("UID", &options.uid, &meta.uid, "deleted and then recreated"),
        ("ResourceVersion", &options.resource_version, &version, "modified"),
    ];
    for (field, asked, stored, guess) in checks {
        if let Some(asked) = asked.as_ref().filter(|asked| *asked != stored) {
            let kind = ResourceId::new(target.resource.id.group(), &target.resource.kind);
            let cause = format!(
                "the {field} in the precondition ({asked}) does not match the {field} in record ({stored}). The \
                     object might have been {guess}"
            );
            return Err(ApiError::conflict(&kind, target.name, cause));
        }
    }
    Ok(())
}

/// The object's finalizers, with the garbage collector's set to match the policy.
fn finalizers_after(options: &DeleteOptions, meta: &Meta, rules: Rules) -> Vec<String> {
    let mut finalizers = meta.finalizers.clone();
    if rules.ignores_propagation {
        return finalizers;
    }
    let policy = options
        .propagation
        .or_else(|| finalizers.iter().find_map(|name| Propagation::of_finalizer(name)));
    let policy = policy.or(rules.orphans_by_default.then_some(Propagation::Orphan));
    finalizers.retain(|name| {
        Propagation::of_finalizer(name).is_none_or(|present| Some(present) == policy)
    });
    if let Some(name) =
        policy.and_then(Propagation::finalizer).filter(|name| !finalizers.iter().any(|f| f == name))
    {
        finalizers.push(name.to_owned());
    }
    finalizers
}

/// What a request for deletion does to an object.
enum Deletion {
    /// Nothing: the object is on its way out, and the request makes that no sooner.
    Pending,
    /// The object stays, as this.
    Mark(Value),
    /// The object is stored as this, and then removed.
    MarkAndRemove(Value),
    Remove,
}

impl Write<'_> {
    /// Deletes the target. It answers [`Answer::Deleted`] if the object is gone.
    pub async fn delete(
        &mut self,
        target: &ServedTarget<'_>,
        options: &DeleteOptions,
    ) -> Result<Answer, ApiError> {
        self.delete_as(target, target, options).await
    }

    /// Deletes the target for a call to `asked`, which may be its collection.
    pub async fn delete_as(
        &mut self,
        asked: &ServedTarget<'_>,
        target: &ServedTarget<'_>,
        options: &DeleteOptions,
    ) -> Result<Answer, ApiError> {
        let resource = &*target.resource;
        if resource.strategy.rules().orphans_by_default && options.propagation.is_none() {
            self.cx.warn(format!(
                "child pods are preserved by default when {} are deleted; set propagationPolicy=Background to remove \
                 them or set propagationPolicy=Orphan to suppress this warning",
                resource.id.plural()
            ));
        }
        admission::admit_delete(resource, target.name)?;
        let mut attempts = self.attempts();
        loop {
            let attempt = self.try_to_delete(asked, target, options).await;
            if let Some(result) = attempts.conclude(target, attempt) {
                return result;
            }
        }
    }

    async fn try_to_delete(
        &mut self,
        asked: &ServedTarget<'_>,
        target: &ServedTarget<'_>,
        options: &DeleteOptions,
    ) -> Attempt<Answer> {
        let mut stored = self.stored(target).ok_or_else(|| target.not_found())?;
        let (marked, is_removed) = match self.plan_deletion(target, &stored, options)? {
            Deletion::Pending => return Ok(Answer::Object(stored)),
            Deletion::Mark(marked) => (Some(marked), false),
            Deletion::MarkAndRemove(marked) => (Some(marked), true),
            Deletion::Remove => (None, true),
        };
        // A real server asks before each of its two writes.
        if let Some(marked) = marked {
            self.admit_deletion(asked, &stored).await?;
            stored = self.mark(stored, marked)?;
        }
        if !is_removed {
            return Ok(Answer::Object(stored));
        }
        self.admit_deletion(asked, &stored).await?;
        self.remove(&stored).map(Answer::Deleted)
    }

    pub(super) fn mark(&mut self, stored: Arc<Object>, marked: Value) -> Attempt<Arc<Object>> {
        if marked == stored.value() {
            return Ok(stored);
        }
        self.commit(Some(&stored), self.next_version(&stored.resource, marked.into()))
    }

    async fn admit_deletion(
        &mut self,
        asked: &ServedTarget<'_>,
        stored: &Arc<Object>,
    ) -> Result<(), ApiError> {
        if self.plugins.is_empty() {
            return Ok(());
        }
        let mut served = stored.clone();
        self.conversion.to_served(&asked.resource, [&mut served]).await?;
        for phase in [Phase::Mutate, Phase::Validate] {
            let request = AdmissionRequest::new(self.cx.caller, asked, AdmissionOperation::Delete);
            let old_object = asked.resource.value_of(&served);
            self.call_plugins(phase, AdmissionRequest { old_object, ..request }).await?;
        }
        Ok(())
    }

    fn plan_deletion(
        &self,
        target: &ServedTarget<'_>,
        stored: &Object,
        options: &DeleteOptions,
    ) -> Result<Deletion, ApiError> {
        let (strategy, meta) = (&target.resource.strategy, &stored.meta);
        check_preconditions(options, target, meta)?;
        let mut object = stored.value();
        let finalizers = finalizers_after(options, meta, strategy.rules());
        let is_held = !finalizers.is_empty();
        object["metadata"].set("finalizers", is_held.then_some(finalizers));
        if strategy.rules().terminates_in_place && !meta.is_terminating() {
            object["metadata"].set("deletionTimestamp", timestamp(self.cx.now));
            strategy.mark_terminating(&mut object, self.cx.now);
            return Ok(Deletion::Mark(object));
        }

        let at_least_zero = |seconds: i64| if seconds < 0 { 1 } else { seconds };
        let asked = options.grace_period_seconds.map(at_least_zero);
        let pending = meta.deletion_grace_period_seconds.filter(|seconds| *seconds > 0);
        let is_no_sooner =
            pending.is_some_and(|pending| asked.is_none_or(|asked| asked >= pending));
        if is_no_sooner || strategy.holds_deletion(&object) {
            return Ok(Deletion::Pending);
        }

        let grace = match pending {
            Some(_) => asked,
            None if meta.is_terminating() => None,
            None => strategy.grace_period(&object, asked).map(at_least_zero),
        };
        if grace.is_some() || is_held {
            set_deadline(&mut object["metadata"], meta, grace.unwrap_or(0), self.cx.now);
        }
        Ok(match grace {
            None if !is_held => Deletion::Remove,
            Some(0) if !is_held => Deletion::MarkAndRemove(object),
            _ => Deletion::Mark(object),
        })
    }
}

/// Marks the object as terminating, or moves its deadline forward to a shorter grace period.
fn set_deadline(metadata: &mut Value, meta: &Meta, mut grace: i64, now: Timestamp) {
    let add = |time: Timestamp, seconds| {
        time.checked_add(SignedDuration::from_secs(seconds)).unwrap_or(Timestamp::MAX)
    };
    let deadline = match (meta.deletion_timestamp, meta.deletion_grace_period_seconds) {
        (Some(deadline), Some(pending)) if pending > 0 => {
            let deadline = add(deadline, grace - pending);
            if deadline < now {
                // A deadline already past leaves one second, so that the kubelet still gets to stop the pod.
                grace = grace.min(1);
            }
            deadline.max(now)
        }
        (Some(deadline), _) => deadline.min(now),
        (None, _) => add(now, grace),
    };
    if !meta.is_terminating() && meta.generation > 0 {
        metadata.set("generation", meta.generation.saturating_add(1));
    }
    metadata.set("deletionTimestamp", timestamp(deadline));
    metadata.set("deletionGracePeriodSeconds", grace);
}
