//! Runs a scenario over many seeds, and shrinks a failure to a scenario of its own.

use std::sync::Arc;
use std::time::{Duration, Instant};

use podsim_kube::yaml::WriteError;
use podsim_sim::explore::{
    Exploration, Explorer, Finding, Search, Summary, Trial, comment, minimize,
};
use podsim_sim::faults::Faults;
use podsim_sim::{Mask, Pace, Secrets};

use crate::outline::outline;
use crate::simulate::run_trial;
use crate::{FailureKind, Registry, Scenario, Story};

/// Shrinking tries no more lists of steps than this.
const MOST_STORIES: u32 = 300;
/// On the wall clock it starts no further list after this long.
const LONGEST_ON_THE_WALL_CLOCK: Duration = Duration::from_mins(5);
/// How much longer a program may take to start than it did in the run that failed.
const SLOW_START: Duration = Duration::from_secs(2);
const STAND_INS: &str = "# Stand-ins have taken the place of the values of its Secrets.\n";

/// What a search of a scenario came to.
#[derive(Debug)]
#[non_exhaustive]
pub struct Explored {
    /// The runs that it made.
    pub summary: Summary,
    /// The first failure, or of a search that kept going, the first of each sort.
    pub failed: Vec<Shrunk>,
}

/// A failure, with the shortest story that shows it.
#[derive(Debug)]
#[non_exhaustive]
pub struct Shrunk {
    /// The failure of [`scenario`](Self::scenario).
    pub finding: Finding,
    /// The fewest steps and faults, with the seed. Nothing in it is drawn.
    pub scenario: Arc<Scenario>,
}

/// The text of a file that replays a failure, and needs no other.
#[derive(Debug)]
pub struct Saved {
    /// The failure as a comment, and the scenario without the values of its Secrets.
    pub text: String,
    /// Whether the failure was seen to need those values.
    pub needs_its_secrets: bool,
}

impl Shrunk {
    /// A failure of a search of `scenario` as it stands, with all of its steps.
    pub fn whole(scenario: &Scenario, search: &Search, finding: Finding) -> Self {
        let searched = scenario.for_search(search);
        Self { scenario: searched.replaying(&finding), finding }
    }

    /// Whether `original` and the finding's seed tell the same story, so that nothing needs saving.
    pub fn is_told_by(&self, original: &Scenario) -> bool {
        !self.finding.failure.kind.has_a_story()
            || self.scenario.story == Story { seed: self.scenario.seed, ..original.story.clone() }
    }

    /// What to save. With a `registry`, a scenario that has Secrets is tried without their values.
    pub fn saved(&self, registry: Option<&Registry>) -> Result<Saved, WriteError> {
        let masked = Arc::new(self.scenario.masked(&Secrets::default(), Mask::StandIn));
        let story = comment(&format!("{}\n{}", self.finding, outline(&masked.steps))) + "\n";
        if masked.story == self.scenario.story {
            return Ok(Saved { text: story + &masked.to_yaml()?, needs_its_secrets: false });
        }
        // The name of a check quotes its values, so only the sort of failure can be the same.
        let sort = std::mem::discriminant;
        let needs_its_secrets = registry.is_some_and(|registry| {
            let failure = failure_of(&masked, registry, masked.faults.clone());
            failure.as_ref().map(sort) != Some(sort(&self.finding.failure.kind))
        });
        Ok(Saved { text: story + STAND_INS + &masked.to_yaml()?, needs_its_secrets })
    }
}

impl Scenario {
    fn for_search(&self, search: &Search) -> Self {
        let mut scenario = self.clone();
        if search.crash_at_every_write || scenario.draws_faults() {
            scenario.spell_out_fault_rules();
        }
        scenario
    }

    /// The same with the finding's seed and faults.
    fn replaying(mut self, finding: &Finding) -> Arc<Self> {
        // Faults that nobody wrote are aimed at this version of the code. Once mended, it may elude them.
        self.faults_may_miss |= finding.failure.kind != FailureKind::UnstruckFault
            && finding.faults.iter().any(|fault| !self.faults.scripted().contains(fault));
        self.seed = finding.seed;
        self.faults = finding.faults.iter().cloned().collect();
        Arc::new(self)
    }
}

/// Runs `search` from the scenario's seed on, until a run fails. `progress` is called after each seed.
pub fn explore(
    scenario: &Scenario,
    registry: &Registry,
    search: &Search,
    progress: &(dyn Fn() + Sync),
) -> Explored {
    let scenario = Arc::new(scenario.for_search(search));
    let (summary, findings) = with_explorer(&scenario, registry, |explorer| {
        let Exploration { summary, failed } = explorer.explore(&scenario.faults, search, progress);
        (summary, Vec::from_iter(failed.into_iter().filter_map(|runs| explorer.investigate(runs))))
    });
    let failed = findings.into_iter().map(|finding| shrink(&scenario, registry, finding)).collect();
    Explored { summary, failed }
}

fn with_explorer<T>(
    scenario: &Arc<Scenario>,
    registry: &Registry,
    act: impl FnOnce(&Explorer<'_>) -> T,
) -> T {
    let run = |trial: &Trial| run_trial(scenario, registry, trial);
    act(&Explorer::new(&run, scenario.seed))
}

fn shrink(scenario: &Scenario, registry: &Registry, mut finding: Finding) -> Shrunk {
    let spelled_out =
        |steps: &[usize], finding: &Finding| scenario.with_steps(steps).replaying(finding);
    let whole = scenario.clone().replaying(&finding);
    // Leave out what it waits for, and any expectation fails, and no fault strikes.
    let fails_for_want_of_steps = match finding.failure.kind {
        FailureKind::Step(_) => !passes_without_faults(&whole, registry),
        FailureKind::UnstruckFault | FailureKind::Setup => true,
        _ => false,
    };
    if fails_for_want_of_steps || finding.repeats != Some(true) {
        return Shrunk { finding, scenario: whole };
    }
    let needs_faults = !finding.faults.is_empty();
    let is_on_the_wall_clock = registry.setup.pace != Pace::Virtual;
    let (mut stories, began) = (0..MOST_STORIES, Instant::now());
    let steps = minimize((0..scenario.steps.len()).collect(), |steps| {
        let story = spelled_out(&steps, &finding);
        let fails = !steps.is_empty()
            && stories.next().is_some()
            && !(is_on_the_wall_clock && began.elapsed() > LONGEST_ON_THE_WALL_CLOCK)
            && fails_alike(&story, registry, &finding)
            && (!needs_faults || passes_without_faults(&story, registry))
            && can_be_read_back(&story, registry);
        fails.then_some(steps)
    });
    let is_confirmed = with_explorer(&spelled_out(&steps, &finding), registry, |explorer| {
        let faults = explorer.shrink(
            finding.seed,
            finding.faults.clone(),
            &finding.faults,
            &finding.failure.kind,
        );
        explorer.confirm(&mut finding, faults)
    });
    let scenario = if is_confirmed { spelled_out(&steps, &finding) } else { whole };
    Shrunk { finding, scenario }
}

fn fails_alike(story: &Arc<Scenario>, registry: &Registry, finding: &Finding) -> bool {
    let (mut story, mut registry) = (Arc::clone(story), registry.clone());
    if let Pace::Wall { speed } = registry.setup.pace {
        // A story that has lost a step which it needs would be waited out in full.
        let time =
            finding.report.elapsed.saturating_mul(2).saturating_add(SLOW_START.mul_f64(speed));
        let budget = &mut Arc::make_mut(&mut story).budget;
        (budget.time, registry.setup.budget.time) = (budget.time.min(time), Duration::ZERO);
    }
    failure_of(&story, &registry, story.faults.clone()).as_ref() == Some(&finding.failure.kind)
}

/// A story may have lost the step that declares a kind, or keeps a name, for another.
fn can_be_read_back(story: &Scenario, registry: &Registry) -> bool {
    story.to_yaml().is_ok_and(|text| crate::parse("shrunk.yaml".as_ref(), &text, registry).is_ok())
}

fn passes_without_faults(scenario: &Arc<Scenario>, registry: &Registry) -> bool {
    failure_of(scenario, registry, Faults::none()).is_none()
}

fn failure_of(
    scenario: &Arc<Scenario>,
    registry: &Registry,
    faults: Faults,
) -> Option<FailureKind> {
    let trial = Trial::new(scenario.seed, faults);
    let report = with_explorer(scenario, registry, |explorer| explorer.judge(&trial));
    report.outcome.err().map(|failure| failure.kind)
}
