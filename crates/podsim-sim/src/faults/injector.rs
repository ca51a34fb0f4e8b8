//! Decides at each site whether a fault strikes, and keeps the record.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    sync::Arc,
    time::Duration,
};

use parking_lot::Mutex;
use podsim_api::{Kinds, Seed, Stream};
use podsim_kube::Clock;

use super::{
    Aim, Coverage, Effect, Fault, FaultKind, Nth, Occasion, Site, Verb,
    aim::Orders,
    coverage::SiteKey,
    dice::Dice,
    draw::{effect, kinds_at},
};
use crate::{Entry, Setup, history::Recorder};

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
    /// None unless faults are drawn.
    site: Option<SiteKey>,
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
    drawn: Vec<FaultKind>,
    rng: Stream,
    dice: Dice,
    aim: Aim,
    orders: Orders,
    coverage: Coverage,
    /// How often the story has acted, and what it did last.
    step: (u32, String),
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
    /// At how many of them the dice were rolled.
    rolls: u32,
    by_name: BTreeMap<String, Nth>,
}

impl Injector {
    pub fn new(
        setup: &Setup,
        clock: Clock,
        recorder: Arc<Recorder>,
        kinds: impl Fn() -> Kinds + Send + 'static,
    ) -> Self {
        let (seed, faults) = (Seed(setup.seed), &setup.faults);
        let script = |fault: &Fault| Script { fault: fault.clone(), matches: 0, struck: false };
        let (drawn, mut rng) = (Vec::from_iter(faults.drawn()), seed.stream("faults"));
        let state = State {
            scripts: faults.scripted().iter().map(script).collect(),
            kinds: Box::new(kinds),
            dice: Dice::new(&mut rng, &drawn),
            orders: setup.aim.orders(seed, &drawn),
            aim: setup.aim.clone(),
            drawn,
            rng,
            coverage: Coverage::default(),
            step: Default::default(),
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

    /// Notes that the story acts, as `describe` tells. The sites from now on are of a new step.
    pub fn begin_step(&self, describe: impl FnOnce() -> String) {
        let mut state = self.state.lock();
        let step = if matches!(state.aim, Aim::Learning) { describe() } else { String::new() };
        state.step = (state.step.0.saturating_add(1), step);
    }

    /// The fault that strikes at this site now.
    pub fn strike(&self, site: &Site<'_>) -> Option<Fault> {
        let pending = self.decide(site)?;
        let fault = pending.strike.fault.clone();
        self.land(pending);
        Some(fault)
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
        let nth = (!state.drawn.is_empty()).then(|| state.tally(site).count(site));
        if state.pauses > 0 {
            return None;
        }
        state.possible.extend(kinds_at(site.occasion, site.verb).into_iter().flatten());
        let seen = nth.map(|_| state.note(site));
        let fault = match (script, &seen) {
            (Some(index), _) => state.scripts[index].fault.clone(),
            (None, Some((key, index))) => site.aim(state.draw(site, key, *index)?, nth?),
            (None, None) => return None,
        };
        if fault.nth.is_some() {
            state.busy_until = state.busy_until.max(at.saturating_add(fault.effect.lasts()));
        }
        let controller = (!site.controller.is_empty()).then(|| site.controller.to_owned());
        let target = site.to_string();
        Some(PendingFault {
            strike: Strike { at, fault, drawn: script.is_none(), controller, target },
            script,
            site: seen.map(|(key, _)| key),
        })
    }

    pub fn land(&self, PendingFault { strike, script, site }: PendingFault) {
        let mut state = self.state.lock();
        if let Some(index) = script {
            state.scripts[index].struck = true;
        }
        if let Some(seen) = site.and_then(|site| state.coverage.sites.get_mut(&site)) {
            seen.struck_by.insert(strike.fault.fault_kind());
        }
        let strike = Strike { at: self.clock.elapsed(), ..strike };
        state.strikes.push(strike.clone());
        self.recorder.record(Entry::Fault(strike));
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

    pub fn take_coverage(&self) -> Coverage {
        std::mem::take(&mut self.state.lock().coverage)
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

    fn tally(&mut self, site: &Site<'_>) -> &mut Tally {
        let sort = (site.occasion.class(), site.controller.to_owned(), site.verb, site.kind());
        self.sorts.entry(sort).or_default()
    }

    /// Adds a site to the coverage. Returns its key, and how often that has come up before.
    fn note(&mut self, site: &Site<'_>) -> (SiteKey, u32) {
        let (key, is_learning) =
            (SiteKey::of(site, self.step.0), matches!(self.aim, Aim::Learning));
        if !self.step.1.is_empty() {
            self.coverage.steps.insert(key.step, std::mem::take(&mut self.step.1));
        }
        let index = match self.coverage.sites.get_mut(&key) {
            Some(seen) => seen.add(site, is_learning),
            None => self.coverage.sites.entry(key.clone()).or_default().add(site, is_learning),
        };
        (key, index)
    }

    /// The fault that is aimed at this site, or else what the dice give.
    fn draw(&mut self, site: &Site<'_>, key: &SiteKey, index: u32) -> Option<Effect> {
        let Self { orders, rng, drawn, .. } = self;
        let due = orders
            .targets
            .iter()
            .enumerate()
            .filter(|(_, it)| it.index <= index && it.site == *key);
        let aimed =
            { due }.find_map(|(place, it)| Some((place, effect(rng, it.kind, site, drawn)?)));
        if let Some((place, effect)) = aimed {
            orders.targets.remove(place);
            return Some(effect);
        }
        let is_new = match &self.aim {
            Aim::Blind => false,
            Aim::Learning => return None,
            Aim::At(known) => !known.sites.contains_key(key),
        };
        // A stale read does harm after another fault, which has made a watcher list again.
        let follows_a_fault =
            matches!(site.occasion, Occasion::StaleableRead { .. }) && !self.strikes.is_empty();
        if !(is_new || follows_a_fault || orders.dice_from.is_some_and(|step| step <= key.step)) {
            return None;
        }
        let rolls = &mut self.tally(site).rolls;
        let index = std::mem::replace(rolls, rolls.saturating_add(1));
        self.dice.roll(&mut self.rng, site, index, &self.drawn)
    }
}

impl Tally {
    /// Counts a site, and returns the `nth` by which a script would know it.
    fn count(&mut self, site: &Site<'_>) -> Nth {
        let sites = self.sites.count(site);
        let namesakes = self.by_name.entry(site.name.to_owned()).or_default().count(site);
        if site.name.is_empty() { sites } else { namesakes }
    }
}
