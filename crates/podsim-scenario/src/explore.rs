//! Runs a scenario over many seeds, and shrinks a failure to a scenario of its own.

use std::sync::Arc;

use podsim_sim::explore::{Exploration, Explorer, Finding, Search, Summary, Trial, minimize};
use podsim_sim::faults::Faults;

use crate::simulate::run_trial;
use crate::{FailureKind, Registry, Scenario, Step};

/// Shrinking tries no more lists of steps than this.
const MOST_STORIES: u32 = 300;

/// What a search of a scenario came to.
#[derive(Debug)]
#[non_exhaustive]
pub struct Explored {
    /// The runs that it made.
    pub summary: Summary,
    /// The first failure.
    pub failed: Option<Shrunk>,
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

/// Runs `search` from the scenario's seed on, until a run fails. `progress` is called after each seed.
pub fn explore(
    scenario: &Scenario,
    registry: &Registry,
    search: &Search,
    progress: &(dyn Fn() + Sync),
) -> Explored {
    let mut scenario = scenario.clone();
    if search.crash_at_every_write || scenario.faults.drawn().next().is_some() {
        scenario.spell_out_fault_rules();
    }
    let scenario = Arc::new(scenario);
    let (summary, finding) = with_explorer(&scenario, registry, |explorer| {
        let Exploration { summary, failed } = explorer.explore(&scenario.faults, search, progress);
        (summary, failed.and_then(|(trial, report)| explorer.investigate(&trial, report)))
    });
    let mut failed = finding.map(|finding| shrink(&scenario, registry, finding));
    // Faults that nobody wrote are aimed at this version of the code. Once mended, it may elude them.
    if let Some(Shrunk { finding, scenario: shrunk }) = &mut failed
        && finding.faults.iter().any(|fault| !scenario.faults.scripted().contains(fault))
        && finding.failure.kind != FailureKind::UnstruckFault
    {
        Arc::make_mut(shrunk).faults_may_miss = true;
    }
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
    let spelled_out = |steps: &[Step], finding: &Finding| {
        let faults = finding.faults.iter().cloned().collect();
        Arc::new(Scenario { seed: finding.seed, faults, steps: steps.to_vec(), ..scenario.clone() })
    };
    let whole = spelled_out(&scenario.steps, &finding);
    // Leave out what it waits for, and any expectation fails, and no fault strikes.
    let fails_for_want_of_steps = match finding.failure.kind {
        FailureKind::Step(_) => !passes_without_faults(&whole, registry),
        FailureKind::UnstruckFault | FailureKind::Setup => true,
        _ => false,
    };
    // On the wall clock, each story that lacks a step would be waited out in full.
    let is_slow = registry.base_setup().pace != podsim_sim::Pace::Virtual;
    if is_slow || fails_for_want_of_steps || finding.repeats != Some(true) {
        return Shrunk { finding, scenario: whole };
    }
    let needs_faults = !finding.faults.is_empty();
    let mut stories = 0..MOST_STORIES;
    let steps = minimize(scenario.steps.clone(), |steps| {
        let story = spelled_out(&steps, &finding);
        let fails = !steps.is_empty()
            && stories.next().is_some()
            && failure_of(&story, registry, story.faults.clone()).as_ref()
                == Some(&finding.failure.kind)
            && (!needs_faults || passes_without_faults(&story, registry));
        fails.then_some(steps)
    });
    let is_confirmed = with_explorer(&spelled_out(&steps, &finding), registry, |explorer| {
        let faults = explorer.shrink(finding.seed, finding.faults.clone(), &finding.failure.kind);
        explorer.confirm(&mut finding, faults)
    });
    let scenario = if is_confirmed { spelled_out(&steps, &finding) } else { whole };
    Shrunk { finding, scenario }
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
