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
    /// The owner was seen to go, which settles it even if its kind has gone too.
    is_bereft: bool,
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
        if before != after {
            self.relink(&item(), before, after, cx);
        }
        if change.is_deletion() {
            self.waiting.remove(&meta.uid);
            self.families.entry(meta.uid.clone()).and_modify(|family| family.is_bereft = true);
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
        let Some(object) = cx.get(&item.0, &item.1) else { return Ok(()) };
        let uid = &object.meta.uid;
        let policy = pending_policy(&object.meta);
        match policy {
            Some(Propagation::Orphan) => {
                for dependent in self.dependents(uid, cx) {
                    edit_owners(cx, &dependent, |owners| owners.retain(|it| it["uid"] != *uid))
                        .await?;
                }
            }
            Some(_) if self.is_blocked(uid) => return Ok(()),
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
    fn relink(&mut self, item: &Item, before: &[Owner], after: &[Owner], cx: &Context) {
        for owner in after {
            let family = self.families.entry(owner.uid.clone()).or_default();
            family.dependents.insert(item.clone(), owner.block_owner_deletion);
            self.queue.add(item.clone(), cx.now);
        }
        for owner in before {
            if !after.iter().any(|kept| kept.uid == owner.uid)
                && let Some(family) = self.families.get_mut(&owner.uid)
            {
                family.dependents.remove(item);
                if family.dependents.is_empty() {
                    self.families.remove(&owner.uid);
                }
            }
            if let Some(waiting) = self.waiting.get(&owner.uid) {
                // Its release is a step of its own, which a new dependent can overtake.
                self.queue.reschedule(waiting.clone(), cx.now);
            }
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
            let is_bereft = self.families.get(&owner.uid).is_some_and(|family| family.is_bereft);
            return is_bereft.then_some(OwnerState::Gone);
        };
        let namespace = if resource.namespaced { &object.meta.namespace } else { "" };
        if resource.namespaced && namespace.is_empty() {
            let Owner { api_version, kind, name, uid, .. } = owner;
            let message = format!(
                "ownerRef [{api_version}/{kind}, namespace: , name: {name}, uid: {uid}] does not exist in namespace \"\""
            );
            cx.warning(object, "OwnerRefInvalidNamespace", message);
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
}
