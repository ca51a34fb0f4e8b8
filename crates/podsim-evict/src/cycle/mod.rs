//! One cycle's decisions: every strategy in turn, against a model that each eviction changes.

mod course;
mod ledger;
mod run;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use course::Course;
pub(crate) use course::Purpose;
use k8s_openapi::api::core::v1::Node;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use ledger::Ledger;
pub use ledger::Spent;
use podsim_kube::pod;
pub(crate) use run::{Decisions, Past, Step, decide};

use crate::model::Model;
use crate::policy::Profile;
use crate::protections::forbid;
use crate::room::{NodeSet, Room, Wants};
use crate::{Candidate, Choice, Note, Obstacle, Policy, Snapshot, Spared};

/// A strategy's handle on the cluster and on the evictor.
pub struct Cycle<'a> {
    pub(crate) model: &'a Model<'a>,
    pub(crate) ledger: Ledger<'a>,
    pub(crate) room: Room<'a>,
    pub(crate) course: Course<'a>,
    /// The ready nodes that the policy selects.
    pub(crate) hosts: &'a NodeSet,
    /// The running profile's priority threshold.
    pub(crate) threshold: Option<i32>,
    /// Whether the running strategy's choices hold only if its earlier ones are carried out.
    pub(crate) chooses_jointly: bool,
    /// The nodes that the running profile's `nodeFit` may count on.
    homes: Option<NodeSet>,
    policy: &'a Policy,
    profile: &'a Profile,
    strategy: &'a str,
    past: &'a Past,
    leaving: Vec<bool>,
    booked: Vec<Step>,
    /// How many of those the course has been told of.
    held: usize,
    /// The pods that could go but for an earlier request that got no clear answer.
    put_off: BTreeSet<usize>,
    spared: BTreeMap<usize, Spared>,
    notes: Vec<Note>,
}

/// The node that a strategy has in mind for a pod, if any, or why the pod has to stay.
type Home = Result<Option<usize>, Obstacle>;

impl<'a> Cycle<'a> {
    /// The cluster as it was when the cycle began.
    pub fn snapshot(&self) -> &'a Snapshot {
        self.model.snapshot
    }

    /// The ready nodes that the policy selects, by name.
    pub fn nodes(&self) -> Vec<&'a Node> {
        self.hosts.iter().map(|id| self.model.hosts[id].node).collect()
    }

    /// The pods on those nodes that are not leaving, node by node. Finished ones are among them.
    pub fn pods(&self) -> Vec<&'a Candidate<'a>> {
        let mut pods = self.all_pods();
        pods.retain(|pod| pod.node.is_some_and(|node| self.model.hosts[node].ready));
        pods
    }

    /// Like [`pods`](Self::pods), with those on nodes that are not ready and, unless the policy
    /// selects nodes, those that have none.
    pub fn all_pods(&self) -> Vec<&'a Candidate<'a>> {
        let (model, nodes) = (self.model, &self.policy.nodes);
        let selected = |pod: &Candidate<'_>| {
            nodes.is_empty() || pod.node.is_some_and(|it| nodes.matches(model.hosts[it].at.labels))
        };
        let mut pods: Vec<_> =
            model.pods.iter().filter(|it| self.stays(it) && selected(it)).collect();
        pods.sort_by_key(|pod| pod.node);
        pods
    }

    /// Whether the pod passes the profile's filters, as things stand.
    pub fn filter(&self, pod: &Candidate<'_>) -> Result<(), Obstacle> {
        if !self.stays(pod) {
            return Err(Obstacle::Leaving);
        }
        if pod.uid().is_empty() {
            return Err(Obstacle::NoUid);
        }
        self.profile.protections.check(pod, self)?;
        self.profile.filters.iter().try_for_each(|(name, filter)| {
            filter.objection(pod, self).map_or(Ok(()), |detail| forbid(true, name, &detail))
        })
    }

    /// Evicts the pod, unless a filter, a limit or a budget is in the way. Returns whether it goes.
    pub fn evict(&mut self, pod: &'a Candidate<'a>, reason: &str) -> bool {
        self.evict_to(pod, reason, |_| Ok(None))
    }

    /// Tells the operator something, such as why nothing was done.
    pub fn note(&mut self, text: &str) {
        self.notes.push(Note { subject: self.strategy.to_owned(), text: text.to_owned() });
    }

    /// Like [`evict`](Self::evict), and reserves the node that `home` finds. That search is
    /// costly, so it is made only for a pod that could otherwise go.
    pub(crate) fn evict_to(
        &mut self,
        pod: &'a Candidate<'a>,
        reason: &str,
        home: impl FnOnce(&Self) -> Home,
    ) -> bool {
        let booked = self.book(pod, reason, None, home);
        booked.map_err(|obstacle| self.spare(pod, reason, obstacle)).is_ok()
    }

    /// Like [`evict_to`](Self::evict_to), for a move that the scheduler is free to undo. One that
    /// it has undone is not tried again, and none is made against the cycle's course.
    pub(crate) fn relocate(
        &mut self,
        pod: &'a Candidate<'a>,
        reason: &str,
        purpose: Purpose,
        home: impl FnOnce(&Self) -> Home,
    ) -> bool {
        let booked = self.book(pod, reason, Some(purpose), |cycle| {
            if cycle.past.memory.came_back(pod.pod) {
                return Err(Obstacle::ComesBack);
            }
            cycle.course.allows(pod, purpose)?;
            home(cycle)
        });
        booked.map_err(|obstacle| self.spare(pod, reason, obstacle)).is_ok()
    }

    /// Binds all later moves to the course of those booked so far.
    pub(crate) fn hold_course(&mut self) {
        for step in &self.booked[self.held..] {
            self.course.add(&self.model.pods[step.pod], step);
        }
        self.held = self.booked.len();
    }

    /// What the pod asks of a node to which it is moved.
    pub(crate) fn wants(&self, pod: &'a Candidate<'a>) -> Wants {
        let mut wants = self.room.wants(pod);
        self.course.narrow(pod, &mut wants.nodes);
        wants
    }

    fn book(
        &mut self,
        pod: &'a Candidate<'a>,
        reason: &str,
        purpose: Option<Purpose>,
        home: impl FnOnce(&Self) -> Home,
    ) -> Result<(), Obstacle> {
        self.filter(pod)?;
        if self.past.refused.contains(pod.uid()) {
            return Err(Obstacle::Refused);
        }
        self.ledger.check(&self.policy.limits, pod)?;
        let budget = self.ledger.budget(pod, self.model)?;
        let aim = home(self)?;
        let home = self.with_node_fit(pod, aim)?;
        if self.past.puts_off(pod.uid()) {
            self.put_off.insert(pod.id);
            return Err(Obstacle::Unanswered);
        }
        self.booked.push(Step {
            choice: self.choice(pod, reason),
            pod: pod.id,
            aim,
            home,
            budget,
            is_paid: self.ledger.is_paid(pod),
            leans: self.chooses_jointly || (home.is_some() && self.room.minds_neighbours(pod)),
            purpose,
        });
        self.spared.remove(&pod.id);
        self.leave(pod, budget, home);
        Ok(())
    }

    /// The node to reserve: the strategy's own choice, unless `nodeFit` asks for more.
    fn with_node_fit(&self, pod: &'a Candidate<'a>, chosen: Option<usize>) -> Home {
        let (room, holds_a_place) = (&self.room, self.room.place(pod).is_some());
        let Some(homes) = self.homes.as_ref().filter(|_| holds_a_place) else { return Ok(chosen) };
        let (wants, chosen) = (room.wants(pod), chosen.filter(|node| homes.contains(*node)));
        let home = chosen.and_then(|node| room.search(&wants, &room.atlas.set([node]), None));
        home.or_else(|| room.search(&wants, homes, None)).map(Some).ok_or(Obstacle::NoRoom)
    }

    fn leave(&mut self, pod: &Candidate<'a>, budget: Option<usize>, home: Option<usize>) {
        self.leaving[pod.id] = true;
        self.ledger.charge(pod, budget, 1);
        self.ledger.count_replica(pod, -1);
        self.room.put(pod, home);
    }

    /// A point to which [`take_back`](Self::take_back) can return.
    pub(crate) fn mark(&self) -> usize {
        self.booked.len()
    }

    /// Spares the live pods booked since `mark`.
    pub(crate) fn take_back(&mut self, mark: usize, obstacle: &Obstacle) {
        for Step { pod, budget, choice, .. } in self.booked.split_off(mark) {
            let pod = &self.model.pods[pod];
            self.leaving[pod.id] = false;
            self.ledger.charge(pod, budget, -1);
            self.ledger.count_replica(pod, 1);
            self.room.put(pod, pod.node);
            self.spared.insert(pod.id, Spared { choice, obstacle: obstacle.clone() });
        }
    }

    /// The pods that the running strategy has evicted in this cycle's earlier plans.
    pub(crate) fn sent_before(&self) -> impl Iterator<Item = &'a Candidate<'a>> {
        let is_own = |it: &Choice| it.strategy == self.strategy && it.profile == self.profile.name;
        let own = self.past.sent.iter().filter(move |step| is_own(&step.choice));
        own.map(|step| &self.model.pods[step.pod])
    }

    pub(crate) fn spare(&mut self, pod: &Candidate<'_>, reason: &str, obstacle: Obstacle) {
        if self.stays(pod) && !self.spared.contains_key(&pod.id) {
            self.spared.insert(pod.id, Spared { choice: self.choice(pod, reason), obstacle });
        }
    }

    fn choice(&self, pod: &Candidate<'_>, reason: &str) -> Choice {
        Choice {
            namespace: pod.namespace.to_owned(),
            name: pod.name.to_owned(),
            uid: pod.uid().to_owned(),
            node: pod::node_name(pod.pod).map(str::to_owned),
            profile: self.profile.name.clone(),
            strategy: self.strategy.to_owned(),
            reason: reason.to_owned(),
        }
    }

    pub(crate) fn stays(&self, pod: &Candidate<'_>) -> bool {
        !self.leaving[pod.id]
    }

    /// Whether the pod, or its replacement, is on its way to a node that the scheduler has yet to
    /// choose. A group that forgot such pods would seem uneven, and lose more.
    pub(crate) fn is_roaming(&self, pod: &Candidate<'_>) -> bool {
        let is_unplaced = !self.stays(pod) || pod::node_name(pod.pod).is_none();
        (is_unplaced && pod::is_live(pod.pod) && !pod.owners().is_empty())
            || pod.holds_up_its_replacement()
    }

    /// The pods that a strategy may move to another node: none, if there is no other node.
    pub(crate) fn movable_pods(&mut self) -> Vec<&'a Candidate<'a>> {
        if self.hosts.len() < 2 {
            self.note("it needs at least two ready nodes");
            return Vec::new();
        }
        self.pods().into_iter().filter(|pod| !pod::is_terminal(pod.pod)).collect()
    }

    /// How long ago `time` was, unless it is absent or yet to come.
    pub(crate) fn since(&self, time: Option<&Time>) -> Option<Duration> {
        self.snapshot().now.duration_since(time?.0).try_into().ok()
    }
}
