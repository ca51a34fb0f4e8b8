//! The DaemonSet controller: one pod on each node that suits it.

mod placement;
mod rolling;

use std::{collections::BTreeMap, time::Duration};

use k8s_openapi::{
    api::apps::v1::{DaemonSet, DaemonSetSpec, DaemonSetStatus},
    jiff::Timestamp,
};
use podsim_apiserver::ResourceId;
use podsim_kube::any_version::or_default;

use super::common::{
    BURST, Controller, Family, History, Member, Owners, Phase, REVISION_LABEL, Revision, Synced,
    Turn, int32, nonzero, size,
};
use crate::frame::{Context, Observed, time};
use placement::{Daemon, Host, Placement, Suitability};

const FIRST_BACK_OFF: Duration = Duration::from_secs(1);
const LONGEST_BACK_OFF: Duration = Duration::from_secs(15 * 60);

#[derive(Default)]
pub(super) struct DaemonSets {
    pods: Family<Daemon>,
    revisions: Family<Revision>,
    hosts: BTreeMap<String, Host>,
    /// By the set's uid.
    failures: BTreeMap<String, Failures>,
}

/// The failed pods that one generation of a set has deleted, by node.
#[derive(Default)]
struct Failures {
    generation: i64,
    by_node: BTreeMap<String, (u32, Timestamp)>,
}

impl Controller for DaemonSets {
    const RESOURCE: ResourceId = ResourceId::DAEMON_SETS;
    const KIND: &str = "DaemonSet";
    const NAME: &str = "daemonset-controller";

    fn observe(&mut self, change: &Observed, owners: &mut Owners, _: &Context) {
        self.pods.observe(change, owners);
        self.revisions.observe(change, owners);
        let meta = &change.object.meta;
        if change.is(&Self::RESOURCE) && change.is_deletion() {
            self.failures.remove(&meta.uid);
        }
        let Some(node) = change.node() else { return };
        if change.is_deletion() {
            self.hosts.remove(&meta.name);
        } else {
            let host = Host::of(node);
            if self.hosts.get(&meta.name) == Some(&host) {
                return;
            }
            self.hosts.insert(meta.name.clone(), host);
        }
        owners.wake_all();
    }

    async fn sync(&mut self, turn: &mut Turn<'_>) -> Synced {
        if turn.is_ending() {
            return Ok(());
        }
        let set: DaemonSet = turn.owner.decode()?;
        let (spec, stored) =
            (or_default::<DaemonSetSpec>(set.spec), set.status.unwrap_or_default());
        let pods = self.pods.claim(turn).await?;
        let revisions = self.revisions.claim(turn).await?;
        let Some(history) =
            History::settle(turn, revisions, REVISION_LABEL, stored.collision_count).await?
        else {
            return Ok(());
        };
        let placement = Placement::new(&spec, &set.metadata, history.latest);
        let failures = self.failures.entry(turn.owner.meta.uid.clone()).or_default();
        if failures.generation != turn.owner.meta.generation {
            *failures = Failures { generation: turn.owner.meta.generation, ..Failures::default() };
        }
        let posts = posts(&self.hosts, &pods, &placement);
        let mut sync = SetSync {
            turn,
            spec: &spec,
            hash: placement.hash,
            posts: &posts,
            plan: Plan::default(),
        };
        sync.staff(failures);
        if sync.plan.is_empty() {
            sync.roll();
        }
        let (status, plan) = (sync.status(&stored), sync.plan);
        let carried_out = plan.carry_out(turn, &placement).await;
        turn.report(&stored, &status).await?;
        history
            .prune(turn, size(spec.revision_history_limit), |revision| {
                pods.iter()
                    .any(|pod| pod.member.label(REVISION_LABEL) == placement::hash_of(revision))
            })
            .await?;
        carried_out
    }
}

/// A node, and the set's pods that are on it or meant for it.
struct Post<'s> {
    node: &'s str,
    suitability: Suitability,
    /// Scheduled ones first, then the oldest. Those that have ended and are being deleted are left out.
    pods: Vec<&'s Member>,
}

fn posts<'s>(
    hosts: &'s BTreeMap<String, Host>,
    pods: &[&'s Daemon],
    placement: &Placement<'_>,
) -> Vec<Post<'s>> {
    let mut by_node: BTreeMap<&str, Vec<&Member>> =
        hosts.keys().map(|node| (node.as_str(), Vec::new())).collect();
    for Daemon { member, target } in pods {
        if let Some(node) =
            target.as_deref().filter(|_| !(member.has_ended() && member.is_terminating()))
        {
            by_node.entry(node).or_default().push(member);
        }
    }
    let post = |(node, mut pods): (&'s str, Vec<&'s Member>)| {
        pods.sort_by_key(|pod| (pod.node.is_none(), pod.created()));
        let suitability =
            hosts.get(node).map_or(Suitability::Gone, |host| placement.judge(node, host));
        Post { node, suitability, pods }
    };
    by_node.into_iter().map(post).collect()
}

#[derive(Default)]
struct Plan<'s> {
    create_on: Vec<&'s str>,
    delete: Vec<&'s Member>,
}

impl Plan<'_> {
    fn is_empty(&self) -> bool {
        self.create_on.is_empty() && self.delete.is_empty()
    }

    async fn carry_out(&self, turn: &mut Turn<'_>, placement: &Placement<'_>) -> Synced {
        turn.delete_pods(&self.delete[..self.delete.len().min(BURST)]).await?;
        let set = turn.name;
        let pods: Vec<_> =
            self.create_on.iter().take(BURST).map(|node| placement.pod(set, node)).collect();
        turn.create_pods(pods.into_iter()).await?;
        Ok(())
    }
}

/// One sync of a DaemonSet.
struct SetSync<'t, 's, 'a> {
    turn: &'t mut Turn<'a>,
    spec: &'s DaemonSetSpec,
    /// The hash of the template.
    hash: &'s str,
    posts: &'s [Post<'s>],
    plan: Plan<'s>,
}

impl<'s> SetSync<'_, 's, '_> {
    /// Plans a pod for each node that lacks one, and the end of those that should not be there.
    fn staff(&mut self, failures: &mut Failures) {
        let surges = self.max_surge() > 0;
        for post in self.posts {
            let present = post.pods.iter().copied().filter(|pod| !pod.is_terminating());
            match post.suitability {
                // Pod garbage collection sees to those that were bound.
                Suitability::Gone => {
                    self.plan.delete.extend(present.filter(|pod| pod.node.is_none()))
                }
                Suitability::Unfit => self.plan.delete.extend(present),
                Suitability::Fit | Suitability::Tolerable => {
                    let (ended, running): (Vec<_>, Vec<_>) =
                        present.partition(|pod| pod.has_ended());
                    ended.into_iter().for_each(|pod| self.clear(post.node, pod, failures));
                    let is_vacant = if surges { running.is_empty() } else { post.pods.is_empty() };
                    if is_vacant && post.suitability == Suitability::Fit {
                        self.plan.create_on.push(post.node);
                    } else if surges {
                        self.keep_one_pair(&running);
                    } else {
                        self.plan.delete.extend(running.iter().skip(1));
                    }
                }
            }
        }
    }

    /// Deletes a pod that has ended, ever more slowly on a node where they keep failing.
    fn clear(&mut self, node: &str, pod: &'s Member, failures: &mut Failures) {
        let place = format!("daemon pod {}/{} on node {node}", self.turn.namespace, pod.name());
        if pod.phase == Phase::Succeeded {
            self.turn.normal(
                "SucceededDaemonPod",
                format!("Found succeeded {place}, will try to delete it"),
            );
            return self.plan.delete.push(pod);
        }
        let now = self.turn.now;
        let (count, allowed) = failures.by_node.entry(node.to_owned()).or_insert((0, now));
        if now < *allowed {
            return self.turn.wake_at(*allowed);
        }
        if now > time::after(*allowed, 2 * LONGEST_BACK_OFF) {
            *count = 0;
        }
        *allowed = time::after(now, time::doubled(FIRST_BACK_OFF, *count, LONGEST_BACK_OFF));
        *count = count.saturating_add(1);
        self.turn.warning("FailedDaemonPod", format!("Found failed {place}, will try to kill it"));
        self.plan.delete.push(pod);
    }

    fn status(&mut self, stored: &DaemonSetStatus) -> DaemonSetStatus {
        let (wanted, unwanted): (Vec<_>, Vec<_>) =
            self.posts.iter().partition(|post| post.suitability == Suitability::Fit);
        let pods: Vec<&Member> =
            wanted.iter().filter_map(|post| post.pods.first().copied()).collect();
        let misplaced = unwanted
            .iter()
            .filter(|post| post.suitability != Suitability::Gone && !post.pods.is_empty());
        let available = pods.iter().filter(|pod| self.is_available(pod)).count();
        DaemonSetStatus {
            observed_generation: Some(self.turn.owner.meta.generation),
            desired_number_scheduled: int32(wanted.len()),
            current_number_scheduled: int32(pods.len()),
            number_misscheduled: int32(misplaced.count()),
            number_ready: int32(pods.iter().filter(|pod| pod.is_ready()).count()),
            number_available: nonzero(available),
            number_unavailable: nonzero(wanted.len() - available),
            updated_number_scheduled: nonzero(
                pods.iter().filter(|pod| self.is_updated(pod)).count(),
            ),
            ..stored.clone()
        }
    }

    fn is_updated(&self, pod: &Member) -> bool {
        pod.label(REVISION_LABEL) == Some(self.hash)
    }

    fn is_available(&mut self, pod: &Member) -> bool {
        self.turn.is_available(pod, self.spec.min_ready_seconds)
    }
}
