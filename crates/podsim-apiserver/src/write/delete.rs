//! Deleting an object: at once, after a grace period, or when its finalizers are gone.

use std::sync::Arc;

use podsim_kube::jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::{Operation, Target};
use crate::{
    ApiError, FieldError, Meta, Object, ResourceId, admission,
    json::{Json, timestamp},
    strategy::Rules,
};

/// What becomes of a deleted object's dependents.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Propagation {
    /// They are collected after it.
    Background,
    /// It waits for them to be collected.
    Foreground,
    /// They stay, and lose their reference to it.
    Orphan,
}

impl Propagation {
    /// The finalizer by which the garbage collector learns of it.
    pub fn finalizer(self) -> Option<&'static str> {
        match self {
            Self::Background => None,
            Self::Foreground => Some("foregroundDeletion"),
            Self::Orphan => Some("orphan"),
        }
    }

    fn of_finalizer(name: &str) -> Option<Self> {
        [Self::Orphan, Self::Foreground].into_iter().find(|policy| policy.finalizer() == Some(name))
    }
}

/// How to delete. What is not given is left to the object and its kind.
#[derive(Clone, Debug, Default)]
pub struct DeleteOptions {
    /// The seconds that a pod gets to shut down.
    pub grace_period_seconds: Option<i64>,
    /// What becomes of the dependents.
    pub propagation: Option<Propagation>,
    /// Delete only an object with this uid.
    pub uid: Option<String>,
    /// Delete only this version of the object.
    pub resource_version: Option<String>,
}

impl DeleteOptions {
    /// Reads a decoded `DeleteOptions` object, all but its `dryRun`.
    pub(crate) fn read(options: &Value) -> Result<Self, ApiError> {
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
                    return Err(invalid(FieldError::unsupported(
                        "propagationPolicy",
                        policy,
                        &supported,
                    )));
                }
                (None, None) => None,
            };
        let precondition = |key| options["preconditions"][key].as_str().map(str::to_owned);
        Ok(Self {
            grace_period_seconds: options["gracePeriodSeconds"].as_i64(),
            propagation,
            uid: precondition("uid"),
            resource_version: precondition("resourceVersion"),
        })
    }

    fn check_preconditions(&self, target: &Target<'_>, meta: &Meta) -> Result<(), ApiError> {
        let version = meta.resource_version.to_string();
        let checks = [
            ("UID", &self.uid, &meta.uid, "deleted and then recreated"),
            ("ResourceVersion", &self.resource_version, &version, "modified"),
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
    fn finalizers(&self, meta: &Meta, rules: Rules) -> Vec<String> {
        let mut finalizers = meta.finalizers.clone();
        if rules.ignores_propagation {
            return finalizers;
        }
        let policy = self
            .propagation
            .or_else(|| finalizers.iter().find_map(|name| Propagation::of_finalizer(name)));
        let policy = policy.or(rules.orphans_by_default.then_some(Propagation::Orphan));
        finalizers.retain(|name| {
            Propagation::of_finalizer(name).is_none_or(|present| Some(present) == policy)
        });
        if let Some(name) = policy
            .and_then(Propagation::finalizer)
            .filter(|name| !finalizers.iter().any(|f| f == name))
        {
            finalizers.push(name.to_owned());
        }
        finalizers
    }
}

pub(crate) struct Deleted {
    pub object: Arc<Object>,
    pub is_gone: bool,
}

impl Operation<'_> {
    pub fn delete(
        &mut self,
        target: &Target<'_>,
        options: &DeleteOptions,
    ) -> Result<Deleted, ApiError> {
        let resource = &*target.resource;
        let (strategy, rules) = (&resource.strategy, resource.strategy.rules());
        if rules.orphans_by_default && options.propagation.is_none() {
            self.warn(format!(
                "child pods are preserved by default when {} are deleted; set propagationPolicy=Background to remove \
                 them or set propagationPolicy=Orphan to suppress this warning",
                resource.id.plural()
            ));
        }
        admission::admit_delete(resource, target.name, self)?;
        let stored = self.current(target).ok_or_else(|| target.not_found())?;
        let meta = &stored.meta;
        options.check_preconditions(target, meta)?;

        let old = stored.value();
        let mut object = old.clone();
        let finalizers = options.finalizers(meta, rules);
        let is_held = !finalizers.is_empty();
        object["metadata"].set("finalizers", is_held.then_some(finalizers));
        if rules.terminates_in_place && !meta.is_terminating() {
            object["metadata"].set("deletionTimestamp", timestamp(self.now));
            strategy.mark_terminating(&mut object, self.now);
            return Ok(Deleted { object: self.store(&resource.stored_as, object), is_gone: false });
        }
        let at_least_zero = |seconds: i64| if seconds < 0 { 1 } else { seconds };
        let asked = options.grace_period_seconds.map(at_least_zero);
        let pending = meta.deletion_grace_period_seconds.filter(|seconds| *seconds > 0);
        let is_no_sooner =
            pending.is_some_and(|pending| asked.is_none_or(|asked| asked >= pending));
        if is_no_sooner || strategy.holds_deletion(&old) {
            return Ok(Deleted { object: stored, is_gone: false });
        }

        let grace = match pending {
            Some(_) => asked,
            None if meta.is_terminating() => None,
            None => strategy.grace_period(&old, asked).map(at_least_zero),
        };
        if grace.is_some() || is_held {
            set_deadline(&mut object["metadata"], meta, grace.unwrap_or(0), self.now);
        }
        let is_gone = !is_held && grace.unwrap_or(0) == 0;
        let is_written = object != old && (!is_gone || grace.is_some());
        let object = if is_written { self.store(&resource.stored_as, object) } else { stored };
        Ok(Deleted { object: if is_gone { self.remove(&object) } else { object }, is_gone })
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
