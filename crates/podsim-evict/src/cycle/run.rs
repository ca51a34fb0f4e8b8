//! Sets a cycle up from what has gone before, and runs the profiles in it.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::jiff::Timestamp;
use podsim_kube::{Selector, pod};

use super::{Course, Cycle, Ledger, Purpose, Spent};
use crate::memory::{Charge, Memory};
use crate::model::Model;
use crate::policy::Profile;
use crate::room::{NodeSet, Room};
use crate::{Choice, Input, Note, Obstacle, Plan, PlanError, Policy, Snapshot, Spared};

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
    /// The pods whose evictions got no clear answer, by UID, each with the start of that cycle. Each
    /// such request costs a share of the limits, so they wait for the others.
    pub unanswered: BTreeMap<String, Timestamp>,
    /// Those of them whose turn has come in this cycle.
    pub called: BTreeSet<String>,
}

impl Past {
    /// That of a first cycle, which knows only what the pods show.
    pub fn of(snapshot: &Snapshot) -> Self {
        let mut past = Self::default();
        past.memory.observe(snapshot, true);
        past
    }

    /// Gives those of the pods that have waited longest their turn. Returns whether there are any.
    pub fn call_up(&mut self, put_off: BTreeSet<String>) -> bool {
        let first = put_off.iter().filter_map(|uid| self.unanswered.get(uid)).min();
        self.called.extend(put_off.into_iter().filter(|uid| self.unanswered.get(uid) == first));
        first.is_some()
    }

    pub(super) fn puts_off(&self, uid: &str) -> bool {
        self.unanswered.contains_key(uid) && !self.called.contains(uid)
    }
}

/// One eviction of a plan. Its numbers hold for any plan of the same snapshot.
pub(crate) struct Step {
    pub choice: Choice,
    pub(super) pod: usize,
    /// The node that the strategy has in mind.
    pub(super) aim: Option<usize>,
    /// The node that is reserved.
    pub(super) home: Option<usize>,
    pub(super) budget: Option<usize>,
    /// Whether an earlier cycle has been charged for it.
    pub is_paid: bool,
    /// Whether it has to be decided anew if a step before it is refused.
    pub leans: bool,
    /// If it is a move, which the scheduler may undo.
    pub purpose: Option<Purpose>,
}

pub(crate) struct Decisions {
    pub steps: Vec<Step>,
    pub spared: Vec<Spared>,
    pub notes: Vec<Note>,
    /// Once all steps are taken.
    pub spent: Spent,
    /// The UIDs of the pods that stay only because they wait for the others.
    pub put_off: BTreeSet<String>,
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
    let (hosts, room) = (ready_hosts(&model, &policy.nodes), Room::of(&model));
    let mut cycle = Cycle {
        model: &model,
        ledger: Ledger::of(&model, &past.charges),
        course: Course::over(&room.atlas.all),
        room,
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
        held: 0,
        put_off: BTreeSet::new(),
        spared: BTreeMap::new(),
        notes: Vec::new(),
    };
    cycle.recall();
    act(&mut cycle)?;
    let put_off = cycle.due_next();
    let Cycle { booked, spared, notes, ledger, .. } = cycle;
    Ok(Decisions {
        steps: booked,
        spared: spared.into_values().collect(),
        notes,
        spent: ledger.spent,
        put_off,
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
        for step in &past.sent {
            self.leave(&model.pods[step.pod], step.budget, step.home);
            self.course.add(&model.pods[step.pod], step);
        }
    }

    /// The UIDs of the pods that were put off, and may have their turn after this plan. To ask again for
    /// one that the journal has charged renews its charge, which must not keep a limit from others.
    fn due_next(&self) -> BTreeSet<String> {
        let is_contested = self.spared.values().any(|it| matches!(it.obstacle, Obstacle::Limit(_)));
        let pods = self.put_off.iter().map(|id| &self.model.pods[*id]);
        let due = pods.filter(|pod| !(is_contested && self.ledger.is_paid(pod)));
        due.map(|pod| pod.uid().to_owned()).collect()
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
        self.warn_of_policy();
        let first = policy.profiles.iter().map(|profile| (profile, &profile.deschedule, false));
        let second = policy.profiles.iter().map(|profile| (profile, &profile.balance, true));
        for (profile, strategies, balances) in first.chain(second) {
            self.enter(profile)?;
            for (name, strategy) in strategies {
                (self.strategy, self.chooses_jointly) = (name, balances);
                strategy.run(self);
                self.hold_course();
            }
        }
        Ok(())
    }

    fn warn_of_policy(&mut self) {
        let (policy, hosts) = (self.policy, &self.model.hosts);
        let selects_none = !policy.nodes.is_empty()
            && !hosts.iter().any(|host| policy.nodes.matches(host.at.labels));
        let unmatched = selects_none.then(|| "nodeSelector: this matches no node".to_owned());
        let warnings = policy.warnings().iter().map(ToString::to_string).chain(unmatched);
        self.notes.extend(warnings.map(|text| Note { subject: "policy warning".to_owned(), text }));
    }
}
