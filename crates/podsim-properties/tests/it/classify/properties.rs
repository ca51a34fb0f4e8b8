//! What must hold of the classifications along a story. Each check says where it first does not.

use std::time::Duration;

use k8s_openapi::api::core::v1::Pod;
use podsim_classify::{Cause, Columns, Context, Diagnosis, Fault, Health, HealthStatus, State};
use podsim_kube::pod;
use podsim_sim::EPOCH;

use super::play::{STRIKE, Snapshot};
use super::story::{Story, Trouble};

/// The slowest to show is a finalizer: the grace period, the slack, and the wait for a snapshot.
const NAMED_BY: Duration = STRIKE.saturating_add(Duration::from_mins(3));

pub struct Moment {
    elapsed: Duration,
    pod: Pod,
    diagnosis: Diagnosis,
}

impl Moment {
    /// Diagnoses what `distort` leaves of a snapshot, and keeps the real pod to judge that by.
    pub fn of(mut snapshot: Snapshot, distort: fn(&mut Snapshot)) -> Self {
        let (now, pod) = (snapshot.now, snapshot.pod.clone());
        distort(&mut snapshot);
        let events = snapshot.events.iter().map(AsRef::as_ref);
        let context = Context::at(now).node(snapshot.node.as_ref()).events(events);
        let diagnosis = Diagnosis::of(&snapshot.pod, &context);
        Self { elapsed: now.duration_since(EPOCH).unsigned_abs(), pod, diagnosis }
    }

    fn names(&self, story: &Story) -> bool {
        let (finding, truth) = (&self.diagnosis.finding, story.truth());
        let blamed = finding.container.as_ref().map(|container| container.name.clone());
        (finding.cause, finding.fault) == (truth.cause, truth.fault)
            && blamed == truth.blames_victim.then(|| story.victim.to_string())
    }
}

pub type Property = fn(&Story, &[Moment]) -> Result<(), String>;

pub const ALL: [Property; 5] =
    [is_sound, is_stable, is_live, recovers, agrees_with_the_other_views];

fn none<'a>(what: &str, mut wrong: impl Iterator<Item = &'a Moment>) -> Result<(), String> {
    wrong.next().map_or(Ok(()), |Moment { elapsed, diagnosis, .. }| {
        Err(format!("{what} at {elapsed:?}: {diagnosis:?}"))
    })
}

/// Nobody is blamed who is not at fault.
pub fn is_sound(story: &Story, moments: &[Moment]) -> Result<(), String> {
    let truth = story.truth().fault;
    let is_allowed = |fault| {
        fault == truth || fault == Fault::None || fault == Fault::Unknown && truth != Fault::None
    };
    none("wrong blame", moments.iter().filter(|m| !is_allowed(m.diagnosis.finding.fault)))
}

/// Once a lasting trouble of a container is named, it is named whenever that container is not ready.
pub fn is_stable(story: &Story, moments: &[Moment]) -> Result<(), String> {
    if !story.truth().blames_victim || story.clears_after.is_some() {
        return Ok(());
    }
    let is_unready = |moment: &Moment| {
        (pod::init_statuses(&moment.pod).iter().chain(pod::app_statuses(&moment.pod)))
            .any(|status| status.name == story.victim.to_string() && !status.ready)
    };
    let since_named = moments.iter().skip_while(|moment| !moment.names(story));
    none("another cause", since_named.filter(|moment| is_unready(moment) && !moment.names(story)))
}

/// A lasting trouble is named in time.
pub fn is_live(story: &Story, moments: &[Moment]) -> Result<(), String> {
    let in_time = || moments.iter().take_while(|moment| moment.elapsed <= NAMED_BY);
    if story.clears_after.is_some() || in_time().any(|moment| moment.names(story)) {
        return Ok(());
    }
    none("not named", in_time().last().into_iter())?;
    Err("the pod was never seen".to_owned())
}

/// A pod whose trouble has cleared ends up ready.
pub fn recovers(story: &Story, moments: &[Moment]) -> Result<(), String> {
    let should_recover = story.clears_after.is_some() || story.trouble == Trouble::None;
    let last = moments.last().filter(|_| should_recover);
    none("no recovery", last.into_iter().filter(|m| m.diagnosis.finding.cause != Cause::Ready))
}

/// READY never passes its total, and a ready pod is all ready and not degraded.
pub fn agrees_with_the_other_views(_: &Story, moments: &[Moment]) -> Result<(), String> {
    let disagrees = |Moment { pod, diagnosis, .. }: &&Moment| {
        let cell = Columns::of(pod, EPOCH).ready;
        let (ready, total) = cell.split_once('/').unwrap();
        let (ready, total) = (ready.parse::<u32>().unwrap(), total.parse().unwrap());
        let looks_ready = ready == total && Health::of(pod).status != HealthStatus::Degraded;
        ready > total || diagnosis.state == State::Ready && !looks_ready
    };
    none("disagreement", moments.iter().filter(disagrees))
}
