//! Sets a cycle up from what has gone before, and runs the profiles in it.

use std::collections::{BTreeMap, BTreeSet};

use podsim_kube::{Selector, pod};

use super::{Cycle, Ledger, Spent};
use crate::memory::{Charge, Memory};
use crate::model::Model;
use crate::policy::Profile;
use crate::room::{NodeSet, Room};
use crate::{Choice, Input, Note, Plan, PlanError, Policy, Snapshot, Spared};

/// What a plan starts from, beside the snapshot.
#[derive(Default)]
pub(crate) struct Past {
    pub memory: Memory,
    /// What earlier cycles have spent of the limits.
    pub charges: Vec<Charge>,
    /// The evictions of this cycle that were applied, or may have been.
    pub sent: Vec<Step>,
    /// The UIDs of the pods that the API server would not evict.
    pub refused: BTreeSet<String>,
}

/// One eviction of a plan. Its numbers hold for any plan of the same snapshot.
pub(crate) struct Step {
    pub choice: Choice,
    pub(super) pod: usize,
    pub(super) home: Option<usize>,
    pub(super) budget: Option<usize>,
    /// Whether an earlier cycle has been charged for it.
    pub is_paid: bool,
    /// Whether it has to be decided anew if a step before it is refused.
    pub leans: bool,
    /// Whether the scheduler may put the replacement back.
    pub may_be_undone: bool,
}

pub(crate) struct Decisions {
    pub steps: Vec<Step>,
    pub spared: Vec<Spared>,
    pub notes: Vec<Note>,
    /// Once all steps are taken.
    pub spent: Spent,
}

impl From<Decisions> for Plan {
    fn from(Decisions { steps, spared, notes, .. }: Decisions) -> Self {
        Self { evictions: steps.into_iter().map(|step| step.choice).collect(), spared, notes }
    }
}

/// What `act` decides in a cycle.
pub(crate) fn decide(
    policy: &Policy,
    snapshot: &Snapshot,
    past: &Past,
    act: impl FnOnce(&mut Cycle<'_>) -> Result<(), PlanError>,
) -> Result<Decisions, PlanError> {
    let (model, plain) = (Model::of(snapshot), Profile::default());
    let hosts = ready_hosts(&model, &policy.nodes);
    let mut cycle = Cycle {
        model: &model,
        ledger: Ledger::of(&model, &past.charges),
        room: Room::of(&model),
        hosts: &hosts,
        threshold: None,
        chooses_jointly: false,
        homes: None,
        policy,
        profile: policy.profiles.first().unwrap_or(&plain),
        strategy: "",
        past,
        leaving: model.pods.iter().map(|pod| pod::is_terminating(pod.pod)).collect(),
        booked: Vec::new(),
        spared: BTreeMap::new(),
        notes: Vec::new(),
    };
    cycle.recall();
    act(&mut cycle)?;
    let Cycle { booked, spared, notes, ledger, .. } = cycle;
    Ok(Decisions {
        steps: booked,
        spared: spared.into_values().collect(),
        notes,
        spent: ledger.spent,
    })
}

fn ready_hosts(model: &Model<'_>, selector: &Selector) -> NodeSet {
    let hosts = model.hosts.iter().enumerate();
    let ready = hosts.filter(|(_, host)| host.ready && selector.matches(host.at.labels));
    NodeSet::of(model.hosts.len(), ready.map(|(id, _)| id))
}

impl<'a> Cycle<'a> {
    /// Books the evictions that are under way, and keeps room for replacements that are yet to come.
    fn recall(&mut self) {
        let (model, past) = (self.model, self.past);
        for pod in model.pods.iter().filter(|pod| past.memory.is_in_background(pod.uid())) {
            self.leave(pod, None, None);
            if past.memory.is_slow(pod.uid(), model.snapshot.now) {
                self.notes.push(Note {
                    subject: format!("{}/{}", pod.namespace, pod.name),
                    text: "its eviction has been in progress for over an hour".to_owned(),
                });
            }
        }
        for pod in &model.pods {
            if pod.node.is_some() && self.is_roaming(pod) {
                self.room.put(pod, self.room.likely_home(pod));
            }
        }
        past.sent.iter().for_each(|it| self.leave(&model.pods[it.pod], it.budget, it.home));
    }

    fn enter(&mut self, profile: &'a Profile) -> Result<(), PlanError> {
        self.profile = profile;
        self.threshold = profile.protections.threshold(self.snapshot())?;
        self.homes = profile.protections.homes.as_ref().map(|it| ready_hosts(self.model, it));
        Ok(())
    }

    pub(crate) fn enter_first_profile(&mut self) -> Result<(), PlanError> {
        self.enter(self.profile)
    }

    pub(crate) fn run_profiles(&mut self) -> Result<(), PlanError> {
        let policy = self.policy;
        if self.snapshot().metrics.is_none() && policy.needs().contains(&Input::Metrics) {
            return Err(PlanError::NoMetrics);
        }
        let first = policy.profiles.iter().map(|profile| (profile, &profile.deschedule, false));
        let second = policy.profiles.iter().map(|profile| (profile, &profile.balance, true));
        for (profile, strategies, balances) in first.chain(second) {
            self.enter(profile)?;
            for (name, strategy) in strategies {
                (self.strategy, self.chooses_jointly) = (name, balances);
                strategy.run(self);
            }
        }
        Ok(())
    }
}
