//! Empties the namespaces that are being deleted, pods first, and then lets them go.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use k8s_openapi::jiff::Timestamp;
use podsim_apiserver::{ApiError, Object, Propagation, Resource, ResourceId, Subresource};
use podsim_kube::pod;
use serde_json::{Value, json};

use super::{edit_list, put_status_condition};
use crate::frame::{
    Client, Component, Context, Observed, Queue, Worked, decode, ignore_not_found, time,
};

/// The real controller acts this long after each write to a terminating namespace.
const DELAY_SECS: i64 = 5;
/// How long finalizers are guessed to take.
const FINALIZER_ESTIMATE_SECS: i64 = 15;

/// The loop in which the real controller would look at a namespace again. Only a turn that follows
/// a change is made.
#[derive(Clone, Copy)]
struct Polling {
    start: Timestamp,
    period_secs: i64,
}

/// What is left after a pass.
#[derive(Default)]
struct Remainder {
    /// How long after the namespace's deletion all of it should be gone.
    estimate_secs: i64,
    objects: BTreeMap<String, usize>,
    finalizers: BTreeMap<String, usize>,
    failures: Vec<String>,
    /// The first deletion that was refused.
    refusal: Option<ApiError>,
    /// The pass ended at the pods.
    is_only_pods: bool,
}

#[derive(Default)]
pub(crate) struct Namespaces {
    terminating: BTreeMap<String, Polling>,
    queue: Queue<String>,
}

impl Component for Namespaces {
    type Task = String;

    fn observe(&mut self, change: &Observed, cx: &Context) {
        let meta = &change.object.meta;
        if change.is(&ResourceId::NAMESPACES) && change.is_deletion() {
            self.terminating.remove(&meta.name);
            self.queue.remove(&meta.name);
        } else if change.is(&ResourceId::NAMESPACES) && meta.is_terminating() {
            self.queue.add_at(meta.name.clone(), time::after_secs(cx.now, DELAY_SECS));
        } else if let Some(Polling { start, period_secs }) = self.terminating.get(&meta.namespace) {
            self.queue
                .add_at(meta.namespace.clone(), time::next_tick(*start, *period_secs, cx.now));
        }
    }

    fn queue(&mut self) -> &mut Queue<String> {
        &mut self.queue
    }

    async fn work(&mut self, name: &String, cx: &Client) -> Worked {
        let namespace = cx.server.get(&ResourceId::NAMESPACES, "", name);
        let Some(since) = namespace.and_then(|namespace| namespace.meta.deletion_timestamp) else {
            return Ok(());
        };
        let remainder = empty(cx, name, since).await;
        let report = |namespace: &mut Value| {
            for condition in remainder.conditions() {
                put_status_condition(cx, namespace, condition);
            }
        };
        edit(cx, name, Subresource::Status, report).await?;
        if let Some(refusal) = remainder.refusal {
            return Err(refusal);
        }
        if remainder.objects.is_empty() {
            let release = |namespace: &mut Value| {
                edit_list(&mut namespace["spec"], "finalizers", |all| {
                    all.retain(|it| it != "kubernetes")
                });
            };
            return edit(cx, name, Subresource::Finalize, release).await;
        }
        let polling = Polling { start: cx.now, period_secs: remainder.estimate_secs / 2 + 1 };
        if cx.now < time::after_secs(since, remainder.estimate_secs) {
            self.queue.add_at(name.clone(), time::after_secs(cx.now, polling.period_secs));
        }
        self.terminating.insert(name.clone(), polling);
        Ok(())
    }
}

async fn edit(
    cx: &Client,
    name: &str,
    through: Subresource,
    edit: impl FnOnce(&mut Value),
) -> Worked {
    ignore_not_found(cx.writer.edit(&ResourceId::NAMESPACES, "", name, Some(through), edit).await)
}

async fn empty(cx: &Client, namespace: &str, since: Timestamp) -> Remainder {
    let (mut resources, mut seen) = (cx.server.kinds().to_vec(), BTreeSet::new());
    resources.retain(|it| it.namespaced && it.id == it.stored_as && seen.insert(it.id.clone()));
    resources.sort_by_key(|resource| resource.id != ResourceId::PODS);
    let mut remainder = Remainder::default();
    for resource in resources {
        let mut deleted = Ok(());
        for object in cx.server.list(&resource.id, Some(namespace)) {
            deleted = deleted.and(cx.delete(&object, Some(Propagation::Background)).await);
        }
        if let Err(refusal) = deleted {
            remainder.failures.push(refusal.to_string());
            remainder.refusal.get_or_insert(refusal);
        }
        let left = cx.server.list(&resource.id, Some(namespace));
        if left.is_empty() {
            continue;
        }
        let grace = left.iter().filter_map(|pod| grace_period(pod)).max().unwrap_or_default();
        let grace = Some(grace).filter(|grace| cx.now < time::after_secs(since, *grace));
        remainder.add(&resource, &left, grace);
        if resource.id == ResourceId::PODS {
            // What protects the pods, such as a network policy, must outlast them. Kubernetes
            // reports neither them nor their finalizers at this stage.
            remainder.is_only_pods = true;
            break;
        }
    }
    remainder
}

fn grace_period(object: &Object) -> Option<i64> {
    decode::pod(object).filter(|pod| !pod::is_terminal(pod))?.spec?.termination_grace_period_seconds
}

impl Remainder {
    fn add(&mut self, resource: &Resource, left: &[Arc<Object>], grace: Option<i64>) {
        let (plural, group) = (resource.id.plural(), resource.id.group());
        self.objects.insert(format!("{plural}.{group}"), left.len());
        let finalizers: Vec<_> = left.iter().flat_map(|object| &object.meta.finalizers).collect();
        match grace.or((!finalizers.is_empty()).then_some(FINALIZER_ESTIMATE_SECS)) {
            Some(estimate) => self.estimate_secs = self.estimate_secs.max(estimate),
            None => self.failures.push(format!(
                "unexpected items still remain in namespace: {} for gvr: {group}/{}, Resource={plural}",
                left.first().map_or("", |object| &object.meta.namespace),
                resource.version,
            )),
        }
        finalizers
            .into_iter()
            .for_each(|name| *self.finalizers.entry(name.clone()).or_default() += 1);
    }

    fn conditions(&self) -> [Value; 5] {
        let list = |counts: &BTreeMap<String, usize>, verb: &str| {
            let line = |(name, count)| format!("{name} {verb} {count} resource instances");
            let lines: Vec<_> = counts.iter().filter(|_| !self.is_only_pods).map(line).collect();
            (!lines.is_empty()).then(|| lines.join(", "))
        };
        let failures = (!self.failures.is_empty()).then(|| {
            let (count, all) = (self.failures.len(), self.failures.join(", "));
            (
                "ContentDeletionFailed",
                format!("Failed to delete all resource types, {count} remaining: {all}"),
            )
        });
        let objects = list(&self.objects, "has")
            .map(|all| ("SomeResourcesRemain", format!("Some resources are remaining: {all}")));
        let finalizers = list(&self.finalizers, "in").map(|all| {
            (
                "SomeFinalizersRemain",
                format!("Some content in the namespace has finalizers remaining: {all}"),
            )
        });
        [
            ("DeletionDiscoveryFailure", None, "ResourcesDiscovered", "All resources successfully discovered"),
            ("DeletionGroupVersionParsingFailure", None, "ParsedGroupVersions", "All legacy kube types successfully parsed"),
            ("DeletionContentFailure", failures, "ContentDeleted", "All content successfully deleted, may be waiting on finalization"),
            ("ContentRemaining", objects, "ContentRemoved", "All content successfully removed"),
            ("FinalizersRemaining", finalizers, "ContentHasNoFinalizers", "All content-preserving finalizers finished"),
        ]
        .map(|(type_, trouble, reason, message)| {
            let status = if trouble.is_some() { "True" } else { "False" };
            let (reason, message) = trouble.unwrap_or_else(|| (reason, message.to_owned()));
            json!({"type": format!("Namespace{type_}"), "status": status, "reason": reason, "message": message})
        })
    }
}
