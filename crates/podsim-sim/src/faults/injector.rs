//! Decides at each site whether a fault strikes, and keeps the record.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    sync::Arc,
    time::Duration,
};

use parking_lot::Mutex;
use podsim_api::{Kinds, Seed};
use podsim_kube::Clock;

use super::{
    Effect, Fault, FaultKind, Faults, Nth, Occasion, Site, Verb,
    draw::{Dice, kinds_at},
};
use crate::{Entry, history::Recorder};

/// A fault that struck.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Strike {
    /// When, since the start of the run.
    pub at: Duration,
    /// The scripted fault, or for a drawn one the script that would hit the same spot.
    pub fault: Fault,
    /// Whether the seed drew it.
    pub drawn: bool,
    /// The controller that it struck; none for a pod or a node that died.
    pub controller: Option<String>,
    /// What it hit, such as `create pod/web`.
    pub target: String,
}

impl fmt::Display for Strike {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{{{}}} at {}", self.fault.effect, self.target)?;
        self.controller.iter().try_for_each(|controller| write!(f, ", for {controller}"))
    }
}

/// A fault that is about to strike.
pub(crate) struct PendingFault {
    strike: Strike,
    script: Option<usize>,
}

impl PendingFault {
    pub fn effect(&self) -> Effect {
        self.strike.fault.effect
    }
}

pub(crate) struct Injector {
    clock: Clock,
    recorder: Arc<Recorder>,
    is_armed: bool,
    state: Mutex<State>,
}

struct State {
    scripts: Vec<Script>,
    kinds: Box<dyn Fn() -> Kinds + Send>,
    dice: Dice,
    sorts: BTreeMap<Sort, Tally>,
    strikes: Vec<Strike>,
    /// The kinds of fault that have had a site to strike.
    possible: BTreeSet<FaultKind>,
    pauses: u32,
    /// When the last fault that strikes only once is over.
    busy_until: Duration,
}

struct Script {
    fault: Fault,
    matches: u32,
    struck: bool,
}

/// Sites that differ in nothing but the object's name: occasion, controller, verb and kind.
type Sort = (Occasion, String, Verb, String);

#[derive(Default)]
struct Tally {
    sites: Nth,
    by_name: BTreeMap<String, Nth>,
}

impl Injector {
    pub fn new(
        seed: Seed,
        faults: &Faults,
        clock: Clock,
        recorder: Arc<Recorder>,
        kinds: impl Fn() -> Kinds + Send + 'static,
    ) -> Self {
        let script = |fault: &Fault| Script { fault: fault.clone(), matches: 0, struck: false };
        let state = State {
            scripts: faults.scripted().iter().map(script).collect(),
            kinds: Box::new(kinds),
            dice: Dice::new(seed, &faults.drawn().collect::<Vec<_>>()),
            sorts: BTreeMap::new(),
            strikes: Vec::new(),
            possible: BTreeSet::new(),
            pauses: 0,
            busy_until: Duration::ZERO,
        };
        Self { clock, recorder, is_armed: !faults.is_empty(), state: Mutex::new(state) }
    }

    /// Whether any fault can strike in this run.
    pub fn is_armed(&self) -> bool {
        self.is_armed
    }

    /// The fault that strikes at this site now.
    pub fn strike(&self, site: &Site<'_>) -> Option<Effect> {
        self.decide(site).map(|pending| self.land(pending))
    }

    /// Chooses the fault for a site. It counts as struck once it is [landed](Self::land).
    pub fn decide(&self, site: &Site<'_>) -> Option<PendingFault> {
        if !self.is_armed {
            return None;
        }
        let at = self.clock.elapsed();
        let mut state = self.state.lock();
        // Sites are counted even while faults are paused, alike for scripts and for the dice.
        let script = state.match_scripts(site, at);
        let position = (!state.dice.is_spent()).then(|| state.tally(site));
        if state.pauses > 0 {
            return None;
        }
        state.possible.extend(kinds_at(site));
        let fault = match script {
            Some(index) => state.scripts[index].fault.clone(),
            None => {
                let (index, nth) = position?;
                site.aim(state.dice.roll(site, index)?, nth)
            }
        };
        if fault.nth.is_some() {
            state.busy_until = state.busy_until.max(at.saturating_add(fault.effect.lasts()));
        }
        let controller = (!site.controller.is_empty()).then(|| site.controller.to_owned());
        let target = site.to_string();
        Some(PendingFault {
            strike: Strike { at, fault, drawn: script.is_none(), controller, target },
            script,
        })
    }

    pub fn land(&self, PendingFault { strike, script }: PendingFault) -> Effect {
        let mut state = self.state.lock();
        if let Some(index) = script {
            state.scripts[index].struck = true;
        }
        let effect = strike.fault.effect;
        let strike = Strike { at: self.clock.elapsed(), ..strike };
        state.strikes.push(strike.clone());
        self.recorder.record(Entry::Fault(strike));
        effect
    }

    /// Notes that a fault has consequences for this much longer.
    pub fn stay_busy_for(&self, time: Duration) {
        let mut state = self.state.lock();
        // A fault without an `nth` would put off every deadline for ever.
        if state.strikes.last().is_some_and(|strike| strike.fault.nth.is_some()) {
            state.busy_until = state.busy_until.max(self.clock.elapsed().saturating_add(time));
        }
    }

    pub fn pause(&self) {
        self.state.lock().pauses += 1;
    }

    pub fn resume(&self) {
        self.state.lock().pauses -= 1;
    }

    /// When the drawn faults, and the scripted ones with an `nth`, that have struck so far are over.
    pub fn busy_until(&self) -> Duration {
        self.state.lock().busy_until
    }

    /// When every fault that has struck so far is over.
    pub fn over_at(&self) -> Duration {
        let state = self.state.lock();
        let standing = state.strikes.iter().filter(|strike| strike.fault.nth.is_none());
        let ends = standing.map(|strike| strike.at.saturating_add(strike.fault.effect.lasts()));
        ends.fold(state.busy_until, Duration::max)
    }

    /// Whether a fault has struck, or still lasted, after this time.
    pub fn has_lasted_past(&self, time: Duration) -> bool {
        let end = |strike: &Strike| strike.at.saturating_add(strike.fault.effect.lasts());
        self.state.lock().strikes.iter().any(|strike| end(strike) > time)
    }

    /// The scripted faults that never struck, and how often each matched.
    pub fn unstruck(&self) -> Vec<(Fault, u32)> {
        let state = self.state.lock();
        let missed = state.scripts.iter().filter(|script| !script.struck);
        missed.map(|script| (script.fault.clone(), script.matches)).collect()
    }

    pub fn possible(&self) -> BTreeSet<FaultKind> {
        self.state.lock().possible.clone()
    }

    pub fn strikes(&self) -> Vec<Strike> {
        self.state.lock().strikes.clone()
    }
}

impl State {
    /// The first script that strikes here. One with an `nth` comes before those without.
    fn match_scripts(&mut self, site: &Site<'_>, now: Duration) -> Option<usize> {
        let (mut once, mut standing) = (None, None);
        for (index, script) in self.scripts.iter_mut().enumerate() {
            if site.matches(&script.fault, now) && !site.is_namesake(&script.fault, &self.kinds) {
                script.matches = script.matches.saturating_add(1);
                match script.fault.nth {
                    Some(nth) if nth == script.matches => once = once.or(Some(index)),
                    Some(_) => {}
                    None => standing = standing.or(Some(index)),
                }
            }
        }
        once.or(standing)
    }

    /// Counts a site. Returns its index in its sort, and the `nth` by which a script would know it.
    fn tally(&mut self, site: &Site<'_>) -> (u32, Nth) {
        let sort = (site.occasion.class(), site.controller.to_owned(), site.verb, site.kind());
        let tally = self.sorts.entry(sort).or_default();
        let sites = tally.sites.count(site);
        let namesakes = tally.by_name.entry(site.name.to_owned()).or_default().count(site);
        (sites.of_all - 1, if site.name.is_empty() { sites } else { namesakes })
    }
}
