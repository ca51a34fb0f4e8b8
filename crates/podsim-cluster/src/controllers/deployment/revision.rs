//! Making the ReplicaSet of the current template, numbering it, and deleting old ones.

use podsim_apiserver::{ApiError, ResourceId, Subresource};
use serde_json::{Value, json};

use super::{
    Rollout,
    set::{
        Annotations, DESIRED_REPLICAS, HASH_LABEL, MAX_REPLICAS, REVISION, REVISION_HISTORY, Set,
    },
    status::Progress,
};
use crate::controllers::common::{Interrupt, Synced, int32, size, template};

/// The annotations that a ReplicaSet does not inherit.
const NOT_INHERITED: [&str; 6] = [
    "kubectl.kubernetes.io/last-applied-configuration",
    "deprecated.deployment.rollback.to",
    REVISION,
    REVISION_HISTORY,
    DESIRED_REPLICAS,
    MAX_REPLICAS,
];
const MAX_HISTORY_BYTES: usize = 2000;
const MAX_NAME_BYTES: usize = 253;

impl Rollout<'_, '_> {
    /// Gives the current set, if there is one, the highest revision and the Deployment's annotations.
    pub(super) async fn refresh_current(&mut self) -> Synced {
        let Some(index) = self.current else { return Ok(()) };
        let set = &self.sets[index];
        let annotations = self.inherit(set.annotations.clone());
        let min_ready_seconds = self.spec.min_ready_seconds;
        if annotations != set.annotations || size(min_ready_seconds) != size(set.min_ready_seconds)
        {
            self.sets[index] = Set::of(
                self.turn
                    .edit(&set.object, |set| {
                        set["metadata"]["annotations"] = json!(annotations);
                        set["spec"]["minReadySeconds"] = min_ready_seconds.into();
                    })
                    .await?,
            )?;
        }
        let found = self.progressing().is_none().then_some(Progress::Found);
        self.announce(index, found).await
    }

    /// The index of the current set, which is created if there is none.
    pub(super) async fn ensure_current(&mut self) -> Synced<usize> {
        if let Some(index) = self.current {
            return Ok(index);
        }
        let hash = template::hash(&self.template, self.status.collision_count.unwrap_or_default());
        let name = template::hashed_name(self.turn.name, MAX_NAME_BYTES - hash.len() - 1, &hash);
        let replicas = self.room_for_current(0);
        match self
            .turn
            .create(&ResourceId::REPLICA_SETS, self.manifest(&name, &hash, replicas))
            .await
        {
            Ok(created) => self.sets.push(Set::of(created)?),
            Err(error) => return Err(self.explain_refusal(&name, error).await?),
        }
        let index = self.sets.len() - 1;
        self.current = Some(index);
        self.announce_scaling(index, 0);
        self.announce(index, Some(Progress::Created)).await?;
        Ok(index)
    }

    fn manifest(&self, name: &str, hash: &str, replicas: usize) -> Value {
        let (mut template, mut selector) = (self.template.clone(), json!(self.spec.selector));
        template["metadata"]["labels"][HASH_LABEL] = hash.into();
        selector["matchLabels"][HASH_LABEL] = hash.into();
        let annotations = self.inherit(self.size_annotations().into());
        json!({
            "metadata": {"name": name, "labels": template["metadata"]["labels"], "annotations": annotations},
            "spec": {
                "replicas": int32(replicas),
                "minReadySeconds": self.spec.min_ready_seconds,
                "selector": selector,
                "template": template,
            },
        })
    }

    async fn explain_refusal(&mut self, name: &str, error: ApiError) -> Synced<Interrupt> {
        let mut status = self.status.clone();
        if error.reason == "AlreadyExists" {
            status.collision_count = Some(self.turn.count_collision(status.collision_count)?);
        } else if !self.turn.is_namespace_ending() {
            let message = format!("Failed to create new replica set {name:?}: {error}");
            self.turn.warning("ReplicaSetCreateError", &message);
            self.set_progress(&mut status, Progress::CreateError(message));
        }
        self.report(status).await?;
        Ok(error.into())
    }

    /// `annotations`, with those of the Deployment and a revision above that of every old set.
    fn inherit(&self, mut annotations: Annotations) -> Annotations {
        let inherited =
            self.annotations.iter().filter(|(key, _)| !NOT_INHERITED.contains(&key.as_str()));
        annotations.extend(inherited.map(|(key, value)| (key.clone(), value.clone())));
        let next = self
            .old()
            .map(|index| self.sets[index].revision())
            .max()
            .unwrap_or(0)
            .saturating_add(1);
        let revision =
            annotations.get(REVISION).and_then(|revision| revision.parse::<usize>().ok());
        if revision.is_some_and(|revision| revision >= next) {
            return annotations;
        }
        if let Some(earlier) = annotations.insert(REVISION.to_owned(), next.to_string()) {
            let history = annotations.entry(REVISION_HISTORY.to_owned()).or_default();
            *history = if history.is_empty() { earlier } else { format!("{history},{earlier}") };
            while history.len() > MAX_HISTORY_BYTES {
                *history = history.split_once(',').map_or("", |(_, rest)| rest).to_owned();
            }
        }
        annotations
    }

    /// Copies the set's revision to the Deployment. Through the status, this does not raise the generation.
    async fn announce(&mut self, index: usize, progress: Option<Progress>) -> Synced {
        let revision = self.sets[index].revision().to_string();
        let mut status = self.status.clone();
        if let Some(progress) = progress {
            self.set_progress(&mut status, progress);
        }
        if self.annotations.get(REVISION) == Some(&revision) {
            return self.report(status).await;
        }
        let (turn, through) = (&self.turn, Some(Subresource::Status));
        turn.check_exists(turn.owner)?;
        turn.cx
            .writer
            .edit(&ResourceId::DEPLOYMENTS, turn.namespace, turn.name, through, |deployment| {
                deployment["metadata"]["annotations"][REVISION] = revision.into();
                deployment["status"] = json!(status);
            })
            .await?;
        self.status = status;
        Ok(())
    }

    /// Deletes the empty sets beyond `revisionHistoryLimit`.
    pub(super) async fn prune(&self) -> Synced {
        let old = self.old().map(|index| &self.sets[index]);
        let mut old: Vec<_> = old.filter(|set| !set.object.meta.is_terminating()).collect();
        old.sort_by_key(|set| set.revision());
        let excess = old.len().saturating_sub(size(self.spec.revision_history_limit));
        for set in &old[..excess] {
            let is_observed = set.status.observed_generation >= Some(set.object.meta.generation);
            if set.replicas == 0 && set.pods() == 0 && is_observed {
                self.turn.delete(&set.object).await?;
            }
        }
        Ok(())
    }
}
