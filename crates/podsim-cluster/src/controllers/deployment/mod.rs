//! The Deployment controller: a ReplicaSet for each template, and the moves between them.

mod revision;
mod scaling;
mod set;
mod status;
mod strategy;

use k8s_openapi::api::apps::v1::{Deployment, DeploymentSpec, DeploymentStatus};
use podsim_apiserver::ResourceId;
use podsim_kube::any_version::or_default;
use podsim_kube::pod;
use serde_json::Value;

use super::common::{Controller, Family, Owners, Round, Synced, Turn, portion, size, template};
use crate::frame::{Context, Observed, Sets};
use set::{Annotations, Set};

#[derive(Default)]
pub(super) struct Deployments {
    sets: Family<Set>,
    /// By the uid of their ReplicaSet, the pods that are terminating and may still run.
    stopping: Sets<String, String>,
}

impl Controller for Deployments {
    const RESOURCE: ResourceId = ResourceId::DEPLOYMENTS;
    const KIND: &str = "Deployment";
    const NAME: &str = "deployment-controller";

    fn observe(&mut self, change: &Observed, owners: &mut Owners, cx: &Context) {
        self.sets.observe(change, owners);
        if change.is(&ResourceId::PODS) {
            self.observe_pod(change, owners, cx);
        }
    }

    async fn sync(&mut self, turn: &mut Turn<'_>) -> Synced {
        let sets = self.sets.claim(turn).await?;
        let mut rollout = Rollout::new(turn, sets)?;
        if rollout.turn.is_ending() {
            rollout.refresh_current().await?;
            return rollout.report_counts().await;
        }
        rollout.report_pause().await?;
        rollout.refresh_current().await?;
        if rollout.is_paused() || rollout.was_scaled() {
            rollout.scale().await?;
            if rollout.is_paused() {
                rollout.prune().await?;
            }
            return rollout.report_counts().await;
        }
        if rollout.is_rolling() {
            rollout.roll().await?;
        } else {
            rollout.recreate(|set| self.stopping.contains_key(&set.object.meta.uid)).await?;
        }
        rollout.report_progress().await
    }
}

impl Deployments {
    /// Wakes a Deployment when the last pod of one of its sets has stopped, which `Recreate` waits for.
    fn observe_pod(&mut self, change: &Observed, owners: &mut Owners, cx: &Context) {
        let meta = &change.object.meta;
        let is_stopping = meta.is_terminating()
            && !change.is_deletion()
            && change.pod().is_some_and(|pod| !pod::is_terminal(pod));
        let set = meta.controller().filter(|owner| is_stopping && owner.kind == "ReplicaSet");
        if let Some(set) = set {
            self.stopping.insert(set.uid.clone(), meta.uid.clone());
        }
        let previous = change.previous.as_ref().and_then(|pod| pod.meta.controller());
        let Some(left) = previous.filter(|old| set.is_none_or(|set| set.uid != old.uid)) else {
            return;
        };
        if self.stopping.remove(&left.uid, &meta.uid) {
            let set = cx.server.get(&ResourceId::REPLICA_SETS, &meta.namespace, &left.name);
            if let Some(deployment) = set.as_ref().and_then(|set| set.meta.controller()) {
                owners.wake(&meta.namespace, &deployment.name);
            }
        }
    }
}

/// One sync of a Deployment. Its fields follow the writes that it makes.
struct Rollout<'t, 'a> {
    turn: &'t mut Turn<'a>,
    annotations: Annotations,
    spec: DeploymentSpec,
    template: Value,
    /// The status as it is stored.
    status: DeploymentStatus,
    /// Oldest first.
    sets: Vec<Set>,
    /// The index of the set that has the Deployment's template.
    current: Option<usize>,
}

impl<'t, 'a> Rollout<'t, 'a> {
    fn new(turn: &'t mut Turn<'a>, sets: Vec<&Set>) -> Synced<Self> {
        let deployment: Deployment = turn.owner.decode()?;
        let template = template::of(turn.owner)?;
        let mut sets: Vec<Set> = sets.into_iter().cloned().collect();
        // Timestamps keep whole seconds, in which virtual time fits many rollouts.
        sets.sort_by_key(|set| (set.object.meta.creation_timestamp, set.revision()));
        let plain = set::without_hash(template.clone());
        Ok(Self {
            current: sets.iter().position(|set| *set.template == plain),
            annotations: deployment.metadata.annotations.unwrap_or_default(),
            spec: or_default(deployment.spec),
            status: deployment.status.unwrap_or_default(),
            turn,
            template,
            sets,
        })
    }

    fn replicas(&self) -> usize {
        size(self.spec.replicas)
    }

    fn is_paused(&self) -> bool {
        self.spec.paused == Some(true)
    }

    fn is_rolling(&self) -> bool {
        self.spec.strategy.as_ref().and_then(|strategy| strategy.type_.as_deref())
            != Some("Recreate")
    }

    fn max_surge(&self) -> usize {
        let rolling =
            self.spec.strategy.as_ref().and_then(|strategy| strategy.rolling_update.as_ref());
        portion(rolling.and_then(|rolling| rolling.max_surge.as_ref()), self.replicas(), Round::Up)
    }

    fn min_available(&self) -> usize {
        let rolling =
            self.spec.strategy.as_ref().and_then(|strategy| strategy.rolling_update.as_ref());
        let allowed = rolling.and_then(|rolling| rolling.max_unavailable.as_ref());
        let unavailable = match portion(allowed, self.replicas(), Round::Down) {
            // With both rounded to zero, nothing could ever move.
            0 if self.is_rolling() && self.max_surge() == 0 => 1,
            unavailable => unavailable,
        };
        self.replicas().saturating_sub(unavailable)
    }

    fn current(&self) -> Option<&Set> {
        self.sets.get(self.current?)
    }

    /// The indexes of the sets with other templates, oldest first.
    fn old(&self) -> impl DoubleEndedIterator<Item = usize> + use<> {
        let current = self.current;
        (0..self.sets.len()).filter(move |index| Some(*index) != current)
    }

    fn total(&self, count: impl Fn(&Set) -> usize) -> usize {
        self.sets.iter().map(count).sum()
    }
}
