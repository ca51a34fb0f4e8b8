//! The ReplicaSet controller: as many active pods as `replicas` says.

use std::{cmp::Reverse, collections::BTreeMap, iter};

use k8s_openapi::{
    api::apps::v1::{ReplicaSet, ReplicaSetCondition, ReplicaSetSpec, ReplicaSetStatus},
    jiff::Timestamp,
};
use podsim_apiserver::{ApiError, ResourceId};
use podsim_kube::any_version::{or_default, text, text_field};

use super::common::{
    BURST, Controller, Family, Member, Owners, Phase, Standing, Synced, Turn, int32, nonzero, size,
    template,
};
use crate::{
    Overrun,
    frame::{Context, Observed, time},
};

/// With more failed pods than this, and ten for each replica, a set is taken to be in a loop.
const MAX_FAILED_PODS: usize = 1_000;

#[derive(Default)]
pub(super) struct ReplicaSets {
    pods: Family<Member>,
}

impl Controller for ReplicaSets {
    const RESOURCE: ResourceId = ResourceId::REPLICA_SETS;
    const KIND: &str = "ReplicaSet";
    const NAME: &str = "replicaset-controller";

    fn observe(&mut self, change: &Observed, owners: &mut Owners, _: &Context) {
        self.pods.observe(change, owners);
    }

    async fn sync(&mut self, turn: &mut Turn<'_>) -> Synced {
        let set: ReplicaSet = turn.owner.decode()?;
        let (spec, stored) =
            (or_default::<ReplicaSetSpec>(set.spec), set.status.unwrap_or_default());
        let standing =
            |pod: &Member| if pod.is_active() { Standing::BySelector } else { Standing::Ignored };
        let pods = self.pods.claim_where(turn, standing).await?;
        let wanted = size(spec.replicas);
        let failure = if turn.is_ending() || pods.len() == wanted {
            None
        } else if pods.len() < wanted {
            self.check_bounds(turn, wanted)?;
            let pod = template::pod(&template::of(turn.owner)?, turn.name);
            let created = turn.create_pods(iter::repeat_n(pod, wanted - pods.len())).await;
            created.err().map(|error| ("FailedCreate", error))
        } else {
            let surplus = self.least_valuable(turn, pods.clone(), pods.len() - wanted);
            let deleted = turn.delete_pods(&surplus).await;
            deleted.err().map(|error| ("FailedDelete", error))
        };
        let status = ReplicaSetStatus {
            conditions: conditions(&stored, failure.as_ref(), turn.now),
            ..count(turn, &spec, &pods)
        };
        turn.report(&stored, &status).await?;
        failure.map_or(Ok(()), |(_, error)| Err(error.into()))
    }
}

impl ReplicaSets {
    fn check_bounds(&self, turn: &Turn<'_>, wanted: usize) -> Synced {
        turn.limit_pods(wanted)?;
        let failed =
            self.pods.of(&turn.owner.meta).filter(|pod| pod.phase == Phase::Failed).count();
        if failed > MAX_FAILED_PODS + 10 * wanted {
            return Err(turn.halt(|owner| Overrun::FailingPods { owner, failed }));
        }
        Ok(())
    }

    /// The pods to delete first: those that serve least, cost least, share a node, or are newest.
    fn least_valuable<'a>(
        &self,
        turn: &Turn<'_>,
        mut pods: Vec<&'a Member>,
        count: usize,
    ) -> Vec<&'a Member> {
        if count < pods.len() {
            let crowding = self.crowding(turn);
            // Ages count by their order of magnitude, which leaves the choice among near equals to chance.
            let age = |since: Timestamp| turn.now.duration_since(since).as_nanos().checked_ilog2();
            pods.sort_by_cached_key(|pod| {
                let neighbours = pod.node.as_ref().and_then(|node| crowding.get(node)).copied();
                let history = (pod.ready_since.map(age), Reverse(pod.restarts), age(pod.created()));
                (
                    pod.progress(),
                    pod.deletion_cost,
                    Reverse(neighbours),
                    history,
                    &pod.object.meta.uid,
                )
            });
        }
        pods.truncate(count.min(BURST));
        pods
    }

    /// For each node, the active pods there of all the ReplicaSets that share this one's controller.
    fn crowding(&self, turn: &Turn<'_>) -> BTreeMap<Box<str>, usize> {
        let mut crowding = BTreeMap::new();
        let Some(controller) = turn.owner.meta.controller() else { return crowding };
        for set in turn.cx.server.list(&ResourceId::REPLICA_SETS, Some(turn.namespace)) {
            if set.meta.controller().is_some_and(|other| other.uid == controller.uid) {
                let active = self.pods.of(&set.meta).filter(|pod| pod.is_active());
                for node in active.filter_map(|pod| pod.node.clone()) {
                    *crowding.entry(node).or_default() += 1;
                }
            }
        }
        crowding
    }
}

fn count(turn: &mut Turn<'_>, spec: &ReplicaSetSpec, pods: &[&Member]) -> ReplicaSetStatus {
    let labels =
        spec.template.as_ref().and_then(|template| template.metadata.as_ref()?.labels.as_ref());
    let is_fully_labeled = |pod: &Member| {
        labels.into_iter().flatten().all(|(key, value)| pod.label(key) == Some(value))
    };
    let available =
        pods.iter().filter(|pod| turn.is_available(pod, spec.min_ready_seconds)).count();
    ReplicaSetStatus {
        replicas: int32(pods.len()),
        fully_labeled_replicas: nonzero(pods.iter().filter(|pod| is_fully_labeled(pod)).count()),
        ready_replicas: nonzero(pods.iter().filter(|pod| pod.is_ready()).count()),
        available_replicas: nonzero(available),
        observed_generation: Some(turn.owner.meta.generation),
        ..ReplicaSetStatus::default()
    }
}

/// `ReplicaFailure` tells of the first failure, for as long as syncs keep failing.
fn conditions(
    stored: &ReplicaSetStatus,
    failure: Option<&(&str, ApiError)>,
    now: Timestamp,
) -> Option<Vec<ReplicaSetCondition>> {
    let mut conditions = stored.conditions.clone().unwrap_or_default();
    let is_failure = |condition: &ReplicaSetCondition| text(&condition.type_) == "ReplicaFailure";
    match failure {
        None => conditions.retain(|condition| !is_failure(condition)),
        Some(_) if conditions.iter().any(is_failure) => {}
        Some((reason, error)) => conditions.push(ReplicaSetCondition {
            type_: text_field("ReplicaFailure"),
            status: text_field("True"),
            reason: Some((*reason).to_owned()),
            message: Some(error.to_string()),
            last_transition_time: Some(time::field(now)),
        }),
    }
    (!conditions.is_empty()).then_some(conditions)
}
