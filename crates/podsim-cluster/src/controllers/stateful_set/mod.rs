//! The StatefulSet controller: one pod for each ordinal, started, replaced and stopped in order.

mod claims;
mod pods;

use std::{collections::BTreeMap, ops::Range};

use k8s_openapi::api::apps::v1::{StatefulSet, StatefulSetSpec, StatefulSetStatus};
use podsim_apiserver::ResourceId;
use podsim_kube::any_version::or_default;

use super::common::{
    BURST, Controller, Family, History, Member, Owners, Phase, REVISION_LABEL, Revision, Standing,
    Synced, Turn, int32, nonzero, size,
};
use crate::frame::{Context, Observed};
use claims::Claims;

const HASH_LABEL: &str = "controller.kubernetes.io/hash";

#[derive(Default)]
pub(super) struct StatefulSets {
    pods: Family<Member>,
    revisions: Family<Revision>,
}

impl Controller for StatefulSets {
    const RESOURCE: ResourceId = ResourceId::STATEFUL_SETS;
    const KIND: &str = "StatefulSet";
    const NAME: &str = "statefulset-controller";

    fn observe(&mut self, change: &Observed, owners: &mut Owners, _: &Context) {
        self.pods.observe(change, owners);
        self.revisions.observe(change, owners);
        if change.is(&ResourceId::PERSISTENT_VOLUME_CLAIMS) && change.is_deletion() {
            // It may have held up a pod. Its name is `template-set-ordinal`, with hyphens anywhere.
            let meta = &change.object.meta;
            let stem = meta.name.rsplit_once('-').map_or("", |(stem, _)| stem);
            for (hyphen, _) in stem.match_indices('-') {
                owners.wake(&meta.namespace, &stem[hyphen + 1..]);
            }
        }
    }

    async fn sync(&mut self, turn: &mut Turn<'_>) -> Synced {
        let set: StatefulSet = turn.owner.decode()?;
        let (spec, stored) =
            (or_default::<StatefulSetSpec>(set.spec), set.status.unwrap_or_default());
        turn.limit_pods(size(spec.replicas))?;
        let name = turn.name;
        let standing = |pod: &Member| {
            ordinal(name, pod.name()).map_or(Standing::Foreign, |_| Standing::BySelector)
        };
        let pods = self.pods.claim_where(turn, standing).await?;
        let revisions = self.revisions.claim(turn).await?;
        let Some(history) =
            History::settle(turn, revisions, HASH_LABEL, stored.collision_count).await?
        else {
            return Ok(());
        };
        let current = stored.current_revision.as_deref().and_then(|name| history.find(name));
        let mut sync = SetSync {
            claims: Claims::of(turn.owner, &spec)?,
            pods: pods.iter().filter_map(|pod| Some((ordinal(name, pod.name())?, *pod))).collect(),
            current: current.unwrap_or(history.latest),
            update: history.latest,
            spec: &spec,
            stored: &stored,
            turn,
        };
        let advanced = if sync.turn.is_ending() { Ok(()) } else { sync.advance().await };
        let status = sync.status();
        turn.report(&stored, &status).await?;
        history
            .prune(turn, size(spec.revision_history_limit), |revision| {
                status.current_revision.as_deref() == Some(revision.name())
                    || pods.iter().any(|pod| is_of(pod, revision))
            })
            .await?;
        advanced
    }
}

fn ordinal(set: &str, pod: &str) -> Option<usize> {
    let digits = pod.strip_prefix(set)?.strip_prefix('-')?;
    digits.parse().ok().filter(|ordinal: &usize| ordinal.to_string() == digits)
}

fn is_of(pod: &Member, revision: &Revision) -> bool {
    pod.label(REVISION_LABEL) == Some(revision.name())
}

/// One sync of a StatefulSet.
struct SetSync<'s, 'a> {
    turn: &'s mut Turn<'a>,
    spec: &'s StatefulSetSpec,
    stored: &'s StatefulSetStatus,
    claims: Claims,
    pods: BTreeMap<usize, &'s Member>,
    /// The revision that the last finished rollout reached.
    current: &'s Revision,
    /// The revision of the template.
    update: &'s Revision,
}

/// Whether a sync may go on to its next stage.
#[derive(PartialEq)]
enum Stage {
    Done,
    Waiting,
}

impl SetSync<'_, '_> {
    async fn advance(&mut self) -> Synced {
        if self.fill().await? == Stage::Done
            && self.trim().await? == Stage::Done
            && self.is_rolling()
        {
            self.roll().await?;
        }
        Ok(())
    }

    /// Gives each ordinal a pod, from the lowest up.
    async fn fill(&mut self) -> Synced<Stage> {
        let (mut stage, mut created) = (Stage::Done, 0);
        for ordinal in self.ordinals() {
            match self.pods.get(&ordinal).copied() {
                Some(pod) if pod.has_ended() => {
                    self.delete(pod).await?;
                    stage = Stage::Waiting;
                }
                Some(pod) => {
                    if pod.phase == Phase::Pending {
                        self.claims.create_missing(self.turn, pod.name()).await?;
                    }
                    if self.is_ordered() && !self.is_healthy(pod) {
                        return Ok(Stage::Waiting);
                    }
                    self.repair(ordinal, pod).await?;
                }
                None => {
                    created += 1;
                    if self.create(ordinal).await? == Stage::Waiting
                        || self.is_ordered()
                        || created == BURST
                    {
                        stage = Stage::Waiting;
                    }
                }
            }
            if stage == Stage::Waiting && (self.is_ordered() || created == BURST) {
                break;
            }
        }
        Ok(stage)
    }

    /// Deletes the pods outside the ordinals, from the highest down.
    async fn trim(&mut self) -> Synced<Stage> {
        let ordinals = self.ordinals();
        let outside = self.pods.iter().filter(|(ordinal, _)| !ordinals.contains(ordinal));
        let condemned: Vec<&Member> = outside.map(|(_, pod)| *pod).collect();
        for pod in &condemned {
            self.claims.assign(self.turn, pod.name(), Some(&pod.object)).await?;
        }
        if !self.is_ordered() {
            for pod in condemned.iter().rev() {
                self.delete(pod).await?;
            }
            return Ok(Stage::Done);
        }
        let Some((highest, lower)) = condemned.split_last() else { return Ok(Stage::Done) };
        // An unhealthy pod may go only if it is the first that is unhealthy.
        if self.is_healthy(highest) || lower.iter().all(|pod| self.is_healthy(pod)) {
            self.delete(highest).await?;
        }
        Ok(Stage::Waiting)
    }

    /// Deletes the highest outdated pod, once all above it are healthy.
    async fn roll(&mut self) -> Synced {
        for ordinal in self.ordinals().skip(self.partition().unwrap_or(0)).rev() {
            match self.pods.get(&ordinal).copied() {
                Some(pod) if !is_of(pod, self.update) => return self.delete(pod).await,
                Some(pod) if self.is_healthy(pod) => {}
                _ => break,
            }
        }
        Ok(())
    }

    fn status(&mut self) -> StatefulSetStatus {
        let pods = || self.pods.values().copied();
        let of =
            |revision| pods().filter(|pod| !pod.is_terminating() && is_of(pod, revision)).count();
        let serving = || pods().filter(|pod| pod.phase == Phase::Running && pod.is_ready());
        let (ready, updated, wanted) =
            (serving().count(), of(self.update), size(self.spec.replicas));
        let has_rolled = self.is_rolling() && updated >= wanted && ready >= wanted;
        let current = if has_rolled { self.update } else { self.current };
        let available = serving()
            .filter(|pod| self.turn.is_available(pod, self.spec.min_ready_seconds))
            .count();
        StatefulSetStatus {
            observed_generation: Some(self.turn.owner.meta.generation),
            replicas: int32(self.pods.len()),
            ready_replicas: nonzero(ready),
            available_replicas: Some(int32(available)),
            current_replicas: nonzero(of(current)),
            updated_replicas: nonzero(updated),
            current_revision: Some(current.name().to_owned()),
            update_revision: Some(self.update.name().to_owned()),
            collision_count: Some(self.stored.collision_count.unwrap_or_default()),
            conditions: self.stored.conditions.clone(),
        }
    }

    fn ordinals(&self) -> Range<usize> {
        let start = size(self.spec.ordinals.as_ref().and_then(|ordinals| ordinals.start));
        start..start + size(self.spec.replicas)
    }

    fn is_ordered(&self) -> bool {
        self.spec.pod_management_policy.as_deref() != Some("Parallel")
    }

    fn is_rolling(&self) -> bool {
        self.spec.update_strategy.as_ref().and_then(|strategy| strategy.type_.as_deref())
            != Some("OnDelete")
    }

    /// How many of the lowest ordinals stay at the current revision.
    fn partition(&self) -> Option<usize> {
        Some(size(self.spec.update_strategy.as_ref()?.rolling_update.as_ref()?.partition))
    }

    fn is_healthy(&mut self, pod: &Member) -> bool {
        pod.phase == Phase::Running
            && !pod.is_terminating()
            && self.turn.is_available(pod, self.spec.min_ready_seconds)
    }
}
