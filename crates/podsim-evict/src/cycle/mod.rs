//! One cycle's decisions: every strategy in turn, against a model that each eviction changes.

mod ledger;
mod room;

use std::collections::BTreeMap;
use std::time::Duration;

use k8s_openapi::api::core::v1::Node;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use ledger::Ledger;
use podsim_kube::{Selector, pod};
use room::Room;

use crate::memory::{Answer, Answers, Memory};
use crate::model::Model;
use crate::policy::Profile;
use crate::protections::forbid;
use crate::{Candidate, Choice, Input, Note, Obstacle, Plan, PlanError, Policy, Snapshot, Spared};

/// A strategy's handle on the cluster and on the evictor.
pub struct Cycle<'a> {
    pub(crate) model: &'a Model<'a>,
    pub(crate) ledger: Ledger<'a>,
    pub(crate) room: Room<'a>,
    pub(crate) memory: &'a Memory,
    /// The ready nodes that the policy selects, in ascending order.
    pub(crate) hosts: &'a [usize],
    /// The running profile's priority threshold.
    pub(crate) threshold: Option<i32>,
    /// The nodes that the running profile's `nodeFit` may count on.
    homes: Option<Vec<usize>>,
    policy: &'a Policy,
    profile: &'a Profile,
    strategy: &'a str,
    answers: &'a Answers,
    leaving: Vec<bool>,
    booked: Vec<Booking<'a>>,
    spared: BTreeMap<usize, Spared>,
    notes: Vec<Note>,
}

struct Booking<'a> {
    pod: &'a Candidate<'a>,
    budget: Option<usize>,
    choice: Choice,
}

/// Plans a cycle. With more `answers`, the plan is the same up to the first pod that they add.
pub(crate) fn decide(
    policy: &Policy,
    snapshot: &Snapshot,
    memory: &Memory,
    answers: &Answers,
) -> Result<Plan, PlanError> {
    if snapshot.metrics.is_none() && policy.needs().contains(&Input::Metrics) {
        return Err(PlanError::NoMetrics);
    }
    let Some(profile) = policy.profiles.first() else { return Ok(Plan::default()) };
    let model = Model::of(snapshot);
    let hosts = ready_hosts(&model, &policy.nodes);
    let mut cycle = Cycle {
        model: &model,
        ledger: Ledger::of(&model),
        room: Room::of(&model),
        memory,
        hosts: &hosts,
        threshold: None,
        homes: None,
        policy,
        profile,
        strategy: "",
        answers,
        leaving: model.pods.iter().map(|pod| pod::is_terminating(pod.pod)).collect(),
        booked: Vec::new(),
        spared: BTreeMap::new(),
        notes: Vec::new(),
    };
    cycle.charge_background();
    let first = policy.profiles.iter().map(|profile| (profile, &profile.deschedule));
    let second = policy.profiles.iter().map(|profile| (profile, &profile.balance));
    for (profile, strategies) in first.chain(second) {
        cycle.profile = profile;
        cycle.threshold = profile.protections.threshold(snapshot)?;
        cycle.homes = profile.protections.homes.as_ref().map(|it| ready_hosts(&model, it));
        for (name, strategy) in strategies {
            cycle.strategy = name;
            strategy.run(&mut cycle);
        }
    }
    Ok(Plan {
        evictions: cycle.booked.into_iter().map(|booking| booking.choice).collect(),
        spared: cycle.spared.into_values().collect(),
        notes: cycle.notes,
    })
}

fn ready_hosts(model: &Model<'_>, selector: &Selector) -> Vec<usize> {
    let hosts = model.hosts.iter().enumerate();
    hosts.filter(|(_, it)| it.ready && selector.matches(it.at.labels)).map(|(id, _)| id).collect()
}

impl<'a> Cycle<'a> {
    /// The cluster as it was when the cycle began.
    pub fn snapshot(&self) -> &'a Snapshot {
        self.model.snapshot
    }

    /// The ready nodes that the policy selects, by name.
    pub fn nodes(&self) -> Vec<&'a Node> {
        self.hosts.iter().map(|id| self.model.hosts[*id].node).collect()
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
        home: impl FnOnce(&Self) -> Result<Option<usize>, Obstacle>,
    ) -> bool {
        let booked = self.book(pod, reason, home);
        booked.map_err(|obstacle| self.spare(pod, reason, obstacle)).is_ok()
    }

    fn book(
        &mut self,
        pod: &'a Candidate<'a>,
        reason: &str,
        home: impl FnOnce(&Self) -> Result<Option<usize>, Obstacle>,
    ) -> Result<(), Obstacle> {
        self.filter(pod)?;
        self.ledger.check(&self.policy.limits, pod)?;
        let budget = self.ledger.budget(pod, self.model)?;
        let home = self.with_node_fit(pod, home(self)?)?;
        if self.answers.get(pod.uid()) == Some(&Answer::Refused) {
            return Err(Obstacle::Refused);
        }
        self.ledger.charge(pod, budget, 1);
        self.booked.push(Booking { pod, budget, choice: self.choice(pod, reason) });
        self.spared.remove(&pod.id);
        self.leave(pod, home);
        Ok(())
    }

    /// The node to reserve: the strategy's own choice, unless `nodeFit` asks for more.
    fn with_node_fit(
        &self,
        pod: &'a Candidate<'a>,
        chosen: Option<usize>,
    ) -> Result<Option<usize>, Obstacle> {
        let holds_a_place = self.room.place(pod).is_some();
        let Some(homes) = self.homes.as_ref().filter(|_| holds_a_place) else { return Ok(chosen) };
        let chosen = chosen.filter(|node| homes.binary_search(node).is_ok());
        let home = self.room.home(pod, chosen.as_slice()).or_else(|| self.room.home(pod, homes));
        home.map(Some).ok_or(Obstacle::NoRoom)
    }

    fn leave(&mut self, pod: &Candidate<'a>, home: Option<usize>) {
        self.leaving[pod.id] = true;
        self.ledger.count_replica(pod, -1);
        self.room.put(pod, home);
    }

    fn charge_background(&mut self) {
        let (model, memory) = (self.model, self.memory);
        for pod in model.pods.iter().filter(|pod| memory.is_in_background(pod.uid())) {
            self.ledger.charge(pod, None, 1);
            self.leave(pod, None);
            if memory.is_slow(pod.uid(), model.snapshot.now) {
                self.notes.push(Note {
                    subject: format!("{}/{}", pod.namespace, pod.name),
                    text: "its eviction has been in progress for over an hour".to_owned(),
                });
            }
        }
    }

    /// A point to which [`take_back`](Self::take_back) can return.
    pub(crate) fn mark(&self) -> usize {
        self.booked.len()
    }

    /// Spares the live pods booked since `mark`, but for those that were really evicted already.
    pub(crate) fn take_back(&mut self, mark: usize, obstacle: &Obstacle) {
        while self.booked.len() > mark
            && let Some(Booking { pod, budget, choice }) =
                self.booked.pop_if(|last| !self.answers.contains_key(last.pod.uid()))
        {
            self.leaving[pod.id] = false;
            self.ledger.charge(pod, budget, -1);
            self.ledger.count_replica(pod, 1);
            self.room.put(pod, pod.node);
            self.spared.insert(pod.id, Spared { choice, obstacle: obstacle.clone() });
        }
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

    /// The pods that a strategy may move to another node: none, if there is no other node.
    pub(crate) fn movable_pods(&mut self) -> Vec<&'a Candidate<'a>> {
        if self.hosts.len() < 2 {
            self.note("it needs at least two ready nodes");
            return Vec::new();
        }
        self.pods().into_iter().filter(|pod| !pod::is_terminal(pod.pod)).collect()
    }

    /// Refuses a move that the scheduler has undone before.
    pub(crate) fn back_off(&self, pod: &Candidate<'_>) -> Result<(), Obstacle> {
        if self.memory.came_back(pod.pod) { Err(Obstacle::ComesBack) } else { Ok(()) }
    }

    /// How long ago `time` was, unless it is absent or yet to come.
    pub(crate) fn since(&self, time: Option<&Time>) -> Option<Duration> {
        self.snapshot().now.duration_since(time?.0).try_into().ok()
    }
}
