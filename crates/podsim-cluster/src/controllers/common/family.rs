//! The children of one kind of owner, and their adoption and release.

use std::collections::BTreeMap;

use podsim_apiserver::{Meta, Object, ResourceId};
use serde_json::Value;

use super::{Interrupt, Owners, Synced, Turn};
use crate::{
    controllers::{controller_reference, edit_list},
    frame::{Lookup, Observed},
};

/// What a controller keeps of a child.
pub(crate) trait Child: Sized {
    const RESOURCE: ResourceId;

    fn read(change: &Observed) -> Option<Self>;

    fn object(&self) -> &Object;
}

pub(crate) struct Family<T> {
    /// By the controller's uid, and by name.
    owned: Lookup<String, BTreeMap<String, T>>,
    /// Those without a controller that are not being deleted, by namespace and name.
    orphans: Lookup<String, BTreeMap<String, T>>,
}

impl<T> Default for Family<T> {
    fn default() -> Self {
        Self { owned: Lookup::default(), orphans: Lookup::default() }
    }
}

impl<T: Child> Family<T> {
    /// Files the child, and wakes its old and new controllers, or those that could adopt it.
    pub fn observe(&mut self, change: &Observed, owners: &mut Owners) {
        if !change.is(&T::RESOURCE) {
            return;
        }
        let previous = change.previous.as_ref().map(|object| &object.meta);
        if let Some(old) = previous {
            self.remove(old, owners);
        }
        let meta = &change.object.meta;
        if change.is_deletion() {
            return;
        }
        let (shelf, key) = match meta.controller() {
            Some(controller) if controller.kind == owners.kind => {
                owners.wake(&meta.namespace, &controller.name);
                (&mut self.owned, &controller.uid)
            }
            None if !meta.is_terminating() => {
                if previous.is_none_or(|old| old.labels != meta.labels || old.owners != meta.owners)
                {
                    owners.wake_selecting(meta);
                }
                (&mut self.orphans, &meta.namespace)
            }
            _ => return,
        };
        if let Some(child) = T::read(change) {
            shelf.get_or_insert_with(key.clone(), BTreeMap::new).insert(meta.name.clone(), child);
        }
    }

    fn remove(&mut self, meta: &Meta, owners: &mut Owners) {
        let (shelf, key) = match meta.controller() {
            Some(controller) if controller.kind == owners.kind => {
                owners.wake(&meta.namespace, &controller.name);
                (&mut self.owned, &controller.uid)
            }
            Some(_) => return,
            None => (&mut self.orphans, &meta.namespace),
        };
        let Some(children) = shelf.get_mut(key) else { return };
        children.remove(&meta.name);
        if children.is_empty() {
            shelf.remove(key);
        }
    }

    /// The children that name `owner` as their controller, by name.
    pub fn of<'a>(&'a self, owner: &'a Meta) -> impl Iterator<Item = &'a T> {
        let children = self.owned.get(&owner.uid).into_iter().flat_map(BTreeMap::values);
        children.filter(|child| child.object().meta.namespace == owner.namespace)
    }

    /// The owner's children, once it has adopted the orphans that it selects and released the
    /// children that it no longer does.
    pub async fn claim<'a>(&'a self, turn: &Turn<'a>) -> Synced<Vec<&'a T>> {
        self.claim_where(turn, |_| Standing::BySelector).await
    }

    pub async fn claim_where<'a>(
        &'a self,
        turn: &Turn<'a>,
        standing: impl Fn(&T) -> Standing,
    ) -> Synced<Vec<&'a T>> {
        let belongs = |child: &T| match standing(child) {
            Standing::BySelector => Some(
                turn.selector.is_some_and(|selector| selector.matches(&child.object().meta.labels)),
            ),
            Standing::Foreign => Some(false),
            Standing::Ignored => None,
        };
        let (mut claimed, mut changes) = (Vec::new(), Vec::new());
        for child in self.of(&turn.owner.meta) {
            match belongs(child) {
                Some(true) => claimed.push(child),
                Some(false) if !turn.is_ending() => changes.push((child, None)),
                _ => {}
            }
        }
        let orphans = self.orphans.get(turn.namespace).filter(|_| !turn.is_ending());
        for orphan in orphans.into_iter().flat_map(BTreeMap::values) {
            if belongs(orphan) == Some(true) {
                changes.push((orphan, Some(controller_reference(turn.owner))));
            }
        }
        if changes.is_empty() {
            return Ok(claimed);
        }
        for (child, reference) in changes {
            set_reference(turn, child.object(), reference).await?;
        }
        Err(Interrupt::Restart)
    }
}

/// What decides whether an object belongs to an owner.
pub(crate) enum Standing {
    BySelector,
    /// It does not, whatever its labels.
    Foreign,
    /// It is neither counted, adopted nor released.
    Ignored,
}

/// Replaces the child's reference to the owner.
async fn set_reference(turn: &Turn<'_>, child: &Object, reference: Option<Value>) -> Synced {
    turn.edit(child, |child| {
        edit_list(&mut child["metadata"], "ownerReferences", |references| {
            references.retain(|other| other["uid"] != turn.owner.meta.uid);
            references.extend(reference);
        });
    })
    .await?;
    Ok(())
}
