//! The ControllerRevisions in which StatefulSets and DaemonSets keep their past templates.

use std::sync::Arc;

use podsim_apiserver::{Object, ResourceId};
use serde_json::{Value, json};

use super::{Child, Interrupt, Synced, Turn, template};
use crate::frame::Observed;

/// The label that ties a pod to a revision.
pub(crate) const REVISION_LABEL: &str = "controller-revision-hash";

const MAX_PREFIX_BYTES: usize = 223;

pub(crate) struct Revision {
    pub object: Arc<Object>,
    pub template: Value,
    number: i64,
}

impl Child for Revision {
    const RESOURCE: ResourceId = ResourceId::CONTROLLER_REVISIONS;

    fn read(change: &Observed) -> Option<Self> {
        let mut revision = change.object.value();
        let mut template =
            revision.pointer_mut("/data/spec/template").map(Value::take).unwrap_or_default();
        if let Some(fields) = template.as_object_mut() {
            fields.remove("$patch");
        }
        let number = revision["revision"].as_i64().unwrap_or_default();
        Some(Self { object: change.object.clone(), template, number })
    }

    fn object(&self) -> &Object {
        &self.object
    }
}

impl Revision {
    pub fn name(&self) -> &str {
        &self.object.meta.name
    }
}

/// One owner's revisions.
pub(crate) struct History<'a> {
    /// The revision of the owner's template.
    pub latest: &'a Revision,
    /// All of them, oldest first.
    all: Vec<&'a Revision>,
}

impl<'a> History<'a> {
    /// Makes the owner's template its latest revision, whose hash goes under `hash_label`. There is
    /// no history for an owner that is being deleted and has lost that revision.
    pub async fn settle(
        turn: &Turn<'_>,
        mut all: Vec<&'a Revision>,
        hash_label: &str,
        collisions: Option<i32>,
    ) -> Synced<Option<Self>> {
        all.sort_by_key(|revision| (revision.number, revision.object.meta.creation_timestamp));
        let template = template::of(turn.owner)?;
        let highest = all.last().map_or(0, |revision| revision.number);
        let next = highest.saturating_add(1);
        match all.iter().rfind(|revision| revision.template == template) {
            Some(&latest) if latest.number == highest => return Ok(Some(Self { latest, all })),
            _ if turn.is_ending() => return Ok(None),
            Some(earlier) => drop(
                turn.edit(&earlier.object, |revision| revision["revision"] = next.into()).await?,
            ),
            None => {
                record(turn, template, next, hash_label, collisions.unwrap_or_default()).await?
            }
        }
        Err(Interrupt::Restart)
    }

    pub fn find(&self, name: &str) -> Option<&'a Revision> {
        self.all.iter().copied().find(|revision| revision.name() == name)
    }

    /// Deletes the oldest of those not in use, down to `limit` of them.
    pub async fn prune(
        &self,
        turn: &Turn<'_>,
        limit: usize,
        in_use: impl Fn(&Revision) -> bool,
    ) -> Synced {
        let past = self.all.iter().filter(|revision| revision.name() != self.latest.name());
        let unused: Vec<_> = past.filter(|revision| !in_use(revision)).collect();
        for revision in unused.iter().take(unused.len().saturating_sub(limit)) {
            turn.delete(&revision.object).await?;
        }
        Ok(())
    }
}

/// Creates a revision or, if its name is taken, counts the collision so that the next hash differs.
async fn record(
    turn: &Turn<'_>,
    mut template: Value,
    number: i64,
    hash_label: &str,
    collisions: i32,
) -> Synced {
    let hash = template::hash(&template, collisions);
    let mut owner = turn.owner.value();
    let mut labels = template["metadata"]["labels"].clone();
    labels[hash_label] = hash.as_str().into();
    // The data is the strategic merge patch that `kubectl rollout undo` sends.
    template["$patch"] = "replace".into();
    let revision = json!({
        "metadata": {
            "name": template::hashed_name(turn.name, MAX_PREFIX_BYTES, &hash),
            "labels": labels,
            "annotations": owner["metadata"]["annotations"],
        },
        "data": {"spec": {"template": template}},
        "revision": number,
    });
    match turn.create(&ResourceId::CONTROLLER_REVISIONS, revision).await {
        Err(error) if error.reason == "AlreadyExists" => {
            let mut status = owner["status"].take();
            status["collisionCount"] = turn.count_collision(Some(collisions))?.into();
            turn.report(&Value::Null, &status).await
        }
        result => Ok(result.map(drop)?),
    }
}
