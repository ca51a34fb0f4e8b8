//! The garbage collector: deletes objects whose owners are gone, and carries out foreground and
//! orphaning deletions. It reads metadata only, so it treats every kind alike.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use podsim_apiserver::{Meta, Object, Owner, Propagation, ResourceId};
use serde_json::Value;

use super::{edit_list, resource_of};
use crate::frame::{Client, Component, Context, Key, Observed, Queue, Worked};

type Item = (ResourceId, Key);

/// The objects that name one uid as their owner.
#[derive(Default)]
struct Family {
    /// With each, whether it blocks the owner's foreground deletion.
    dependents: BTreeMap<Item, bool>,
    /// Those that came during the owner's foreground deletion, and have not been looked at.
    latecomers: BTreeSet<Item>,
    departure: Option<Departure>,
}

/// An owner that was seen to go, which settles it even if its kind has gone too.
struct Departure {
    owner: Arc<Object>,
    /// The `apiVersion` in which it was watched; none if it went with its kind.
    watched_as: Option<String>,
}

impl Departure {
    fn settles(&self, dependent: &Object, reference: &Owner) -> bool {
        let Self { owner, watched_as } = self;
        let group = reference.api_version.rsplit_once('/').map_or("", |(group, _)| group);
        (group, &*reference.kind) == (owner.resource.group(), owner.kind())
            && watched_as.as_ref().is_none_or(|version| *version == reference.api_version)
            && ["", &dependent.meta.namespace].contains(&&*owner.meta.namespace)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum OwnerState {
    Present,
    Gone,
    /// It is being deleted in the foreground.
    Waiting,
}

#[derive(Default)]
pub(crate) struct GarbageCollector {
    families: BTreeMap<String, Family>,
    /// The objects in foreground deletion, by uid.
    waiting: BTreeMap<String, Item>,
    /// Objects with an owner of a kind that the server does not serve yet.
    unresolved: BTreeSet<Item>,
    /// For each object, its new references whose owners are not where they point.
    astray: BTreeMap<Item, Vec<Owner>>,
    queue: Queue<Item>,
}

impl Component for GarbageCollector {
    type Task = Item;
    const SOURCE: &str = "garbage-collector-controller";

    fn observe(&mut self, change: &Observed, cx: &Context) {
        let item = || (change.object.resource.clone(), change.key());
        let (meta, old) = (&change.object.meta, change.previous.as_ref().map(|old| &old.meta));
        let before = old
            .map_or(if change.is_deletion() { &meta.owners[..] } else { &[] }, |old| &old.owners);
        let after = if change.is_deletion() { &[] } else { &meta.owners[..] };
        // Kubernetes does not collect Events.
        if before != after && !change.is(&ResourceId::EVENTS) {
            self.link(&item(), before, after, cx);
            self.unlink(&item(), before, after, change.is_deletion(), cx);
        }
        if change.is_deletion() {
            self.waiting.remove(&meta.uid);
            if let Some(family) = self.families.get_mut(&meta.uid) {
                let watched_as = watched_version(cx, &change.object.resource);
                family.departure = Some(Departure { owner: change.object.clone(), watched_as });
            }
            self.queue_dependents(&meta.uid, cx);
        } else if pending_policy(meta) != old.and_then(pending_policy) {
            self.waiting.remove(&meta.uid);
            if pending_policy(meta) == Some(Propagation::Foreground) {
                self.waiting.insert(meta.uid.clone(), item());
                self.queue_dependents(&meta.uid, cx);
            }
            self.queue.add(item(), cx.now);
        }
        if change.is(&ResourceId::CUSTOM_RESOURCE_DEFINITIONS) {
            std::mem::take(&mut self.unresolved)
                .into_iter()
                .for_each(|it| self.queue.add(it, cx.now));
        }
    }

    fn queue(&mut self) -> &mut Queue<Item> {
        &mut self.queue
    }

    async fn work(&mut self, item: &Item, cx: &Client) -> Worked {
        let astray = self.astray.remove(item);
        let Some(object) = cx.get(&item.0, &item.1) else { return Ok(()) };
        astray.iter().flatten().for_each(|owner| warn_if_elsewhere(cx, &object, owner));
        let uid = &object.meta.uid;
        let policy = pending_policy(&object.meta);
        match policy {
            Some(Propagation::Orphan) => {
                for dependent in self.dependents(uid, cx) {
                    edit_owners(cx, &dependent, |owners| owners.retain(|it| it["uid"] != *uid))
                        .await?;
                }
            }
            Some(_) if self.is_blocked(uid) => {
                self.queue_blocking_latecomers(uid, cx);
                return Ok(());
            }
            None if !object.meta.is_terminating() => return self.collect(cx, item, &object).await,
            _ => {}
        }
        if let Some(finalizer) = policy.and_then(Propagation::finalizer) {
            cx.remove_finalizer(&object, finalizer).await?;
        }
        Ok(())
    }
}

impl GarbageCollector {
    /// Only a new reference that leads to no owner calls for a look at its holder.
    fn link(&mut self, item: &Item, before: &[Owner], after: &[Owner], cx: &Context) {
        for owner in after {
            let family = self.families.entry(owner.uid.clone()).or_default();
            family.dependents.insert(item.clone(), owner.block_owner_deletion);
            if before.iter().any(|old| old.uid == owner.uid) {
                continue;
            }
            if !is_in_place(cx, &item.1.namespace, owner) {
                self.astray.entry(item.clone()).or_default().push(owner.clone());
                self.queue.add(item.clone(), cx.now);
            } else if self.waiting.contains_key(&owner.uid) {
                family.latecomers.insert(item.clone());
            }
        }
        if self.unresolved.remove(item) {
            self.queue.add(item.clone(), cx.now);
        }
    }

    fn unlink(
        &mut self,
        item: &Item,
        before: &[Owner],
        after: &[Owner],
        is_gone: bool,
        cx: &Context,
    ) {
        for owner in before {
            let kept = after.iter().find(|kept| kept.uid == owner.uid);
            if kept.is_none()
                && let Some(family) = self.families.get_mut(&owner.uid)
            {
                family.dependents.remove(item);
                family.latecomers.remove(item);
                if family.dependents.is_empty() {
                    self.families.remove(&owner.uid);
                }
            }
            let unblocks =
                owner.block_owner_deletion && kept.is_none_or(|it| !it.block_owner_deletion);
            if let Some(waiting) = self.waiting.get(&owner.uid).filter(|_| is_gone || unblocks) {
                // Its release is a step of its own, which a new dependent can overtake.
                self.queue.reschedule(waiting.clone(), cx.now);
            }
        }
    }

    fn queue_blocking_latecomers(&mut self, uid: &str, cx: &Context) {
        let Some(Family { dependents, latecomers, .. }) = self.families.get_mut(uid) else {
            return;
        };
        for item in latecomers.extract_if(.., |item| dependents.get(item) == Some(&true)) {
            self.queue.add(item, cx.now);
        }
    }

    fn queue_dependents(&mut self, uid: &str, cx: &Context) {
        for item in self.families.get(uid).into_iter().flat_map(|family| family.dependents.keys()) {
            self.queue.add(item.clone(), cx.now);
        }
    }

    fn dependents(&self, uid: &str, cx: &Context) -> Vec<Arc<Object>> {
        let items = self.families.get(uid).into_iter().flat_map(|family| family.dependents.keys());
        items.filter_map(|(resource, key)| cx.get(resource, key)).collect()
    }

    fn is_blocked(&self, uid: &str) -> bool {
        self.families
            .get(uid)
            .is_some_and(|family| family.dependents.values().any(|blocks| *blocks))
    }

    /// Deletes an object if none of its owners stays, and else drops its references to those that go.
    async fn collect(&mut self, cx: &Client, item: &Item, object: &Object) -> Worked {
        let owners = &object.meta.owners;
        let states: Option<Vec<_>> =
            owners.iter().map(|it| self.owner_state(cx, object, it)).collect();
        let Some(states) = states else {
            self.unresolved.insert(item.clone());
            return Ok(());
        };
        if states.iter().all(|state| *state == OwnerState::Present) {
            return Ok(());
        }
        if states.contains(&OwnerState::Present) {
            let stays = |reference: &Value| {
                let mut present =
                    owners.iter().zip(&states).filter(|(_, it)| **it == OwnerState::Present);
                present.any(|(owner, _)| reference["uid"] == owner.uid)
            };
            return edit_owners(cx, object, |references| references.retain(stays)).await;
        }
        if !states.contains(&OwnerState::Waiting) || !self.families.contains_key(&object.meta.uid) {
            let policy = policy(&object.meta).unwrap_or(Propagation::Background);
            return cx.delete(object, Some(policy)).await;
        }
        if self
            .dependents(&object.meta.uid, cx)
            .iter()
            .any(|it| self.waiting.contains_key(&it.meta.uid))
        {
            // The references may form a circle, in which each would wait for the next for ever.
            edit_owners(cx, object, |references| {
                references.iter_mut().for_each(|it| it["blockOwnerDeletion"] = false.into());
            })
            .await?;
        }
        cx.delete(object, Some(Propagation::Foreground)).await
    }

    /// None if the reference cannot be followed. The object is then left alone.
    fn owner_state(&self, cx: &Client, object: &Object, owner: &Owner) -> Option<OwnerState> {
        let Some(resource) = resource_of(cx, &owner.api_version, &owner.kind) else {
            let departure = self.families.get(&owner.uid)?.departure.as_ref()?;
            return departure.settles(object, owner).then_some(OwnerState::Gone);
        };
        let namespace = if resource.namespaced { &object.meta.namespace } else { "" };
        if resource.namespaced && namespace.is_empty() {
            return None;
        }
        let found = cx.server.get(&resource.stored_as, namespace, &owner.name);
        Some(match found.filter(|found| found.meta.uid == owner.uid) {
            None => OwnerState::Gone,
            Some(_) if self.waiting.contains_key(&owner.uid) => OwnerState::Waiting,
            Some(_) => OwnerState::Present,
        })
    }
}

/// The collector knows the objects of each kind by its preferred version.
fn watched_version(cx: &Context, id: &ResourceId) -> Option<String> {
    cx.server.kinds().iter().find(|it| it.id == *id).map(|it| it.api_version.clone())
}

/// Whether a reference from `namespace` describes an object just as the collector knows it.
fn is_in_place(cx: &Context, namespace: &str, owner: &Owner) -> bool {
    resource_of(cx, &owner.api_version, &owner.kind).is_some_and(|resource| {
        let namespace = if resource.namespaced { namespace } else { "" };
        let found = cx.server.get(&resource.stored_as, namespace, &owner.name);
        found.is_some_and(|found| found.meta.uid == owner.uid)
            && resource.kind == owner.kind
            && watched_version(cx, &resource.id).as_ref() == Some(&owner.api_version)
    })
}

fn warn_if_elsewhere(cx: &Client, object: &Object, owner: &Owner) {
    let (Owner { api_version, kind, name, uid, .. }, home) = (owner, &object.meta.namespace);
    let Some(resource) = resource_of(cx, api_version, kind).filter(|it| it.namespaced) else {
        return;
    };
    let candidates = cx.server.list(&resource.stored_as, None);
    if candidates.iter().any(|it| it.meta.uid == *uid && it.meta.namespace != *home) {
        let message = format!(
            "ownerRef [{api_version}/{kind}, namespace: {home}, name: {name}, uid: {uid}] does not exist in namespace {home:?}"
        );
        cx.warning(object, "OwnerRefInvalidNamespace", message);
    }
}

async fn edit_owners(cx: &Client, object: &Object, change: impl FnOnce(&mut Vec<Value>)) -> Worked {
    cx.edit(object, |object| edit_list(&mut object["metadata"], "ownerReferences", change)).await
}

/// The policy that an object's finalizers ask for.
fn policy(meta: &Meta) -> Option<Propagation> {
    let is_asked =
        |policy: &Propagation| meta.finalizers.iter().any(|it| policy.finalizer() == Some(it));
    [Propagation::Orphan, Propagation::Foreground].into_iter().find(is_asked)
}

/// The policy that the collector has yet to carry out for a deleted object.
fn pending_policy(meta: &Meta) -> Option<Propagation> {
    policy(meta).filter(|_| meta.is_terminating())
}

#[cfg(test)]
mod tests {
    use podsim_apiserver::DeleteOptions;
    use serde_json::json;

    use super::*;
    use crate::{BuiltIn, controllers::controller_reference, harness::Harness};

    const MAPS: ResourceId = ResourceId::CONFIG_MAPS;

    fn owned_by(harness: &Harness, owners: &[&str]) -> Value {
        let reference = |name: &&str| {
            let mut reference =
                controller_reference(&harness.server.get(&MAPS, "default", name).unwrap());
            reference["controller"] = false.into();
            reference
        };
        json!({"metadata": {"ownerReferences": owners.iter().map(reference).collect::<Vec<_>>()}})
    }

    /// ConfigMaps, each with its owners.
    fn family(members: &[(&str, &[&str])]) -> Harness {
        let harness = Harness::only(&[BuiltIn::GarbageCollector]);
        for (name, _) in members {
            harness.create(json!({"kind": "ConfigMap", "metadata": {"name": name}}));
        }
        members
            .iter()
            .for_each(|(name, owners)| harness.patch(&MAPS, name, owned_by(&harness, owners)));
        harness
    }

    fn remove(harness: &Harness, name: &str, policy: Propagation) -> Vec<String> {
        let options = DeleteOptions { propagation: Some(policy), ..DeleteOptions::default() };
        harness.writer.delete(&MAPS, "default", name, &options).poll_once().unwrap();
        harness.cluster.flush();
        harness.server.list(&MAPS, Some("default")).iter().map(|it| it.meta.name.clone()).collect()
    }

    #[tokio::test(start_paused = true)]
    async fn a_dependent_goes_with_its_last_owner() {
        let harness =
            family(&[("a", &[]), ("b", &[]), ("child", &["a", "b"]), ("grandchild", &["child"])]);
        assert_eq!(remove(&harness, "a", Propagation::Foreground), ["b", "child", "grandchild"]);
        assert_eq!(harness.get(&MAPS, "child")["metadata"]["ownerReferences"][0]["name"], "b");
        assert!(remove(&harness, "b", Propagation::Background).is_empty());
    }

    #[tokio::test(start_paused = true)]
    async fn a_foreground_deletion_waits_for_a_held_grandchild() {
        let harness = family(&[("a", &[]), ("b", &["a"]), ("c", &["b"])]);
        harness.patch(&MAPS, "c", json!({"metadata": {"finalizers": ["example.com/hold"]}}));
        assert_eq!(remove(&harness, "a", Propagation::Foreground), ["a", "b", "c"]);
        harness.patch(&MAPS, "c", json!({"metadata": {"finalizers": null}}));
        assert!(harness.server.list(&MAPS, Some("default")).is_empty());
    }

    #[tokio::test(start_paused = true)]
    async fn a_circle_of_owners_does_not_wait_for_ever() {
        let harness = family(&[("a", &["c"]), ("b", &["a"]), ("c", &["b"])]);
        assert!(remove(&harness, "a", Propagation::Foreground).is_empty());
    }

    #[tokio::test(start_paused = true)]
    async fn an_owner_is_known_by_its_uid_and_one_of_an_unknown_kind_is_given_the_benefit_of_the_doubt()
     {
        let harness = family(&[("a", &[]), ("stale", &[]), ("foreign", &[])]);
        let stale = owned_by(&harness, &["a"]);
        let mut foreign = stale.clone();
        foreign["metadata"]["ownerReferences"][0]["kind"] = "Widget".into();
        harness
            .writer
            .delete(&MAPS, "default", "a", &DeleteOptions::default())
            .poll_once()
            .unwrap();
        harness.create(json!({"kind": "ConfigMap", "metadata": {"name": "a"}}));
        harness.patch(&MAPS, "stale", stale);
        harness.patch(&MAPS, "foreign", foreign);
        assert!(harness.get(&MAPS, "stale").is_null() && !harness.get(&MAPS, "foreign").is_null());
    }

    /// An object of this kind whose only owner is `owner`, with these changes to the reference.
    fn dependent(kind: &str, name: &str, owner: &Value, changes: &[(&str, Value)]) -> Value {
        let meta = &owner["metadata"];
        let mut reference = json!({
            "apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": meta["name"], "uid": meta["uid"],
            "blockOwnerDeletion": true,
        });
        changes.iter().for_each(|(key, value)| reference[key] = value.clone());
        json!({"kind": kind, "metadata": {"name": name, "ownerReferences": [reference]}})
    }

    async fn maps(harness: &Harness) -> Vec<Value> {
        harness.pass(5).await;
        harness.column(&MAPS, "/metadata/name")
    }

    #[tokio::test(start_paused = true)]
    async fn a_latecomer_to_a_foreground_deletion_lives_until_another_dependent_goes() {
        let harness = family(&[("a", &[]), ("first", &["a"]), ("second", &["a"])]);
        let hold = |name, held: Value| {
            harness.patch(&MAPS, name, json!({"metadata": {"finalizers": held}}))
        };
        ["first", "second"].into_iter().for_each(|name| hold(name, json!(["example.com/hold"])));
        remove(&harness, "a", Propagation::Foreground);
        harness.pass(5).await;
        let owner = harness.get(&MAPS, "a");
        harness.create(dependent("ConfigMap", "late", &owner, &[]));
        harness.create(dependent(
            "ConfigMap",
            "loose",
            &owner,
            &[("blockOwnerDeletion", false.into())],
        ));
        assert_eq!(maps(&harness).await, ["a", "first", "late", "loose", "second"]);
        hold("first", Value::Null);
        assert_eq!(maps(&harness).await, ["a", "loose", "second"]);
        hold("second", Value::Null);
        assert!(maps(&harness).await.is_empty());
    }

    #[tokio::test(start_paused = true)]
    async fn only_an_owner_that_lives_in_another_namespace_gets_a_warning() {
        let harness = family(&[("a", &[])]);
        let owner = harness.get(&MAPS, "a");
        let mut across = dependent("ConfigMap", "across", &owner, &[]);
        across["metadata"]["namespace"] = "kube-public".into();
        harness.create(across);
        harness.create(dependent("ConfigMap", "misnamed", &owner, &[("name", "b".into())]));
        harness.create(dependent("ClusterRole", "wide", &owner, &[]));
        harness.create(dependent("ClusterRole", "lost", &owner, &[("uid", "1".into())]));
        assert_eq!(maps(&harness).await, ["a"]);
        harness.delete(&MAPS, "a");
        harness.pass(5).await;
        let warnings =
            ["across", "misnamed", "wide", "lost"].map(|name| harness.reasons(name).join(" "));
        assert_eq!(warnings, ["OwnerRefInvalidNamespace", "", "OwnerRefInvalidNamespace", ""]);
        assert!(!harness.get(&ResourceId::CLUSTER_ROLES, "wide").is_null());
    }

    #[tokio::test(start_paused = true)]
    async fn an_event_outlives_its_owner_and_an_edited_reference_is_not_looked_at() {
        let harness = family(&[("a", &[])]);
        let owner = harness.get(&MAPS, "a");
        let mut event = dependent("Event", "note", &owner, &[]);
        event["involvedObject"] = json!({"namespace": "default"});
        harness.create(event);
        harness.create(dependent("ConfigMap", "lower", &owner, &[("kind", "configmap".into())]));
        harness.create(dependent("ConfigMap", "renamed", &owner, &[]));
        harness.pass(5).await;
        harness.patch(
            &MAPS,
            "renamed",
            dependent("ConfigMap", "renamed", &owner, &[("name", "b".into())]),
        );
        assert_eq!(maps(&harness).await, ["a", "lower", "renamed"]);
        remove(&harness, "a", Propagation::Foreground);
        assert!(maps(&harness).await.is_empty());
        assert!(!harness.get(&ResourceId::EVENTS, "note").is_null());
    }

    #[tokio::test(start_paused = true)]
    async fn a_reference_in_a_dropped_version_protects_for_good_and_a_deleted_kind_does_not() {
        let (harness, definitions) = (family(&[]), ResourceId::CUSTOM_RESOURCE_DEFINITIONS);
        let versions = |is_served: bool| {
            let schema = json!({"openAPIV3Schema": {"type": "object"}});
            json!([
                {"name": "v1alpha1", "served": is_served, "storage": false, "schema": schema},
                {"name": "v1", "served": true, "storage": true, "schema": schema},
            ])
        };
        let names = json!({"kind": "Widget", "plural": "widgets"});
        let spec = json!({"group": "example.com", "scope": "Namespaced", "names": names, "versions": versions(true)});
        let name = "widgets.example.com";
        harness.create(
            json!({"kind": "CustomResourceDefinition", "metadata": {"name": name}, "spec": spec}),
        );
        harness.pass(10).await;
        let [first, second] = ["first", "second"]
            .map(|name| harness.create(json!({"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": name}})));
        harness.create(dependent("ConfigMap", "new", &first, &[]));
        harness.create(dependent(
            "ConfigMap",
            "old",
            &first,
            &[("apiVersion", "example.com/v1alpha1".into())],
        ));
        harness.create(dependent("ConfigMap", "other", &second, &[]));
        harness.patch(&definitions, name, json!({"spec": {"versions": versions(false)}}));
        harness.pass(60).await;
        harness.delete(&ResourceId::new("example.com", "widgets"), "first");
        assert_eq!(maps(&harness).await, ["old", "other"]);
        harness.delete(&definitions, name);
        assert_eq!(maps(&harness).await, ["old"]);
    }
}
