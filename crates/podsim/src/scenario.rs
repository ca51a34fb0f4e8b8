//! Runs a scenario file from a test, with that test's controllers and checks.

use std::{
    io,
    path::{Path, PathBuf},
    sync::Arc,
};

use podsim_scenario::{Explored, Invariant, Options, Registry, Scenario, Settles, Shrunk};
use podsim_sim::{
    EPOCH, ExitReporter,
    explore::{Environment, Search},
};

use crate::{
    Cluster, Failure, Sim, Summary, Timeline, exhibits, platform, saved,
    sim::{Rest, announce, set_up_output, warn},
};

/// # Scenario files
///
/// A scenario brings its own cluster, faults, steps and invariants. `prepare` is called before the
/// first step of each run: it starts the controllers that the file lists, and may add checks.
/// A seed or faults that are set here take the place of the file's.
impl Sim {
    /// Runs a scenario file once for each seed, and prints the summary.
    ///
    /// A failure is shrunk to the fewest steps and faults, and saved as a scenario file.
    ///
    /// # Panics
    /// With the mistakes in the file, or the report of the first failure.
    #[track_caller]
    pub fn run_scenario(
        self,
        file: impl AsRef<Path>,
        prepare: impl Fn(&Cluster) + Send + Sync + 'static,
    ) -> Summary {
        announce(self.try_run_scenario(file, prepare))
    }

    /// As [`run_scenario`](Self::run_scenario), but returns the failure, and prints nothing.
    pub fn try_run_scenario(
        self,
        file: impl AsRef<Path>,
        prepare: impl Fn(&Cluster) + Send + Sync + 'static,
    ) -> Result<Summary, Failure> {
        let environment = Environment::read().map_err(Failure::of_setup)?;
        let mut registry = self.registry(prepare)?;
        let (scenario, search) = match self.replayed_file(&environment)? {
            Some(saved) => (load(&saved, &registry)?, Search::default()),
            None => {
                let mut scenario = self.adjusted(load(file.as_ref(), &registry)?)?;
                scenario.seed = environment.seed.unwrap_or(scenario.seed);
                let search = self.search(&scenario.faults, &environment)?;
                (scenario, search)
            }
        };
        fit_to(&scenario, &search, &mut registry);
        set_up_output(&mut registry.setup, &environment, &search);
        let Explored { summary, failed, .. } =
            podsim_scenario::explore(&scenario, &registry, &search, &|| {});
        exhibits::write(&environment, failed.first().map(|it| &it.finding), scenario.seed, || {
            let options = Options { history: true, ..Options::default() };
            podsim_scenario::simulate(&Arc::new(scenario.clone()), &registry, options).report
        });
        let failures = failed.into_iter().map(|shrunk| {
            let replays_itself =
                shrunk.is_told_by(&scenario) && shrunk.finding.seed == scenario.seed;
            let saved = (!replays_itself).then(|| save(&shrunk, Some(&registry)));
            Failure::new(shrunk.finding, summary.clone(), saved)
        });
        Failure::first_of(failures).map_or(Ok(summary), Err)
    }

    /// Runs a scenario file on its first seed, and returns what happened, for a snapshot.
    ///
    /// # Panics
    /// With the mistakes in the file, or if the run fails.
    #[track_caller]
    pub fn timeline_of(
        self,
        file: impl AsRef<Path>,
        prepare: impl Fn(&Cluster) + Send + Sync + 'static,
    ) -> Timeline {
        let loaded = self
            .registry(prepare)
            .and_then(|registry| Ok((self.adjusted(load(file.as_ref(), &registry)?)?, registry)));
        let (scenario, mut registry) = match loaded {
            Ok((scenario, registry)) => (Arc::new(scenario), registry),
            Err(mistakes) => panic!("{mistakes}\n"),
        };
        fit_to(&scenario, &Search::default(), &mut registry);
        let options = Options { timeline: true, ..Options::default() };
        let outcome = podsim_scenario::simulate(&scenario, &registry, options);
        outcome.warnings.iter().for_each(|warning| warn(&warning.line()));
        match (outcome.failure, outcome.timeline) {
            (None, Some(timeline)) => timeline,
            (Some(failure), _) => panic!("{}\n", failure.report()),
            (None, None) => unreachable!("a timeline was asked for"),
        }
    }

    fn registry(
        &self,
        prepare: impl Fn(&Cluster) + Send + Sync + 'static,
    ) -> Result<Registry, Failure> {
        platform::keep_the_real_cluster_away().map_err(Failure::of_setup)?;
        let mut registry = crate::registry().with_test(move |it| prepare(&Cluster::new(it, None)));
        registry.setup = self.setup.clone();
        Ok(registry)
    }

    fn adjusted(&self, mut scenario: Scenario) -> Result<Scenario, Failure> {
        if self.cluster.is_some() {
            let message = "a scenario describes its own cluster; leave out `Sim::cluster`";
            return Err(Failure::of_setup(message));
        }
        scenario.seed = self.seed.unwrap_or(scenario.seed);
        if let Some(faults) = &self.faults {
            scenario.faults = faults.clone();
        }
        let wanted = Invariant::Settles(match self.rest {
            Rest::AfterFaults => return Ok(scenario),
            Rest::Within(time) => Settles::Within(time),
            Rest::Never => Settles::Never,
        });
        // The other invariants keep their indices, by which their places are known.
        match scenario.invariants.iter_mut().find(|it| matches!(it, Invariant::Settles(_))) {
            Some(written) => *written = wanted,
            None => scenario.invariants.push(wanted),
        }
        Ok(scenario)
    }
}

/// Sets the runs up for this search.
fn fit_to(scenario: &Scenario, search: &Search, registry: &mut Registry) {
    // podsim's own controllers read the run's clock, on any platform.
    if registry.under_test_in(scenario).is_empty() {
        registry.setup.start = EPOCH;
    }
    let (scenario, search) = (scenario.clone(), search.clone());
    registry.setup.exit_reporter = Some(ExitReporter(Arc::new(move |finding| {
        let whole = Shrunk::whole(&scenario, &search, finding);
        let saved = save(&whole, None);
        Failure::new(whole.finding, Summary::default(), Some(saved)).to_string()
    })));
}

fn save(shrunk: &Shrunk, registry: Option<&Registry>) -> io::Result<PathBuf> {
    let file = shrunk.saved(registry).map_err(io::Error::other)?;
    let path = saved::save(&file.text)?;
    if file.needs_its_secrets {
        warn(&format!("{} fails so only with the real values of its Secrets", path.display()));
    }
    Ok(path)
}

pub(crate) fn load(file: &Path, registry: &Registry) -> Result<Scenario, Failure> {
    let loaded = podsim_scenario::load(file, registry).map_err(Failure::of_setup)?;
    loaded.warnings.iter().for_each(|warning| warn(&warning.line()));
    Ok(loaded.scenario)
}
