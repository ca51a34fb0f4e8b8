//! Runs a scenario file from a test, with that test's controllers and checks.

use std::{path::Path, sync::Arc};

use podsim_scenario::{Explored, Invariant, Options, Registry, Scenario, Shrunk};
use podsim_sim::explore::Search;

use crate::{
    Cluster, Failure, Sim, Summary, Timeline,
    environment::Environment,
    saved,
    sim::{Settling, announce},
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
        let registry = self.registry(prepare);
        let (scenario, search) = match self.replayed_file(&environment)? {
            Some(saved) => (load(&saved, &registry)?, Search::default()),
            None => {
                let mut scenario = self.adjusted(load(file.as_ref(), &registry)?)?;
                scenario.seed = environment.seed.unwrap_or(scenario.seed);
                let search = self.search(&scenario.faults, &environment)?;
                (scenario, search)
            }
        };
        let Explored { summary, failed, .. } =
            podsim_scenario::explore(&scenario, &registry, &search, &|| {});
        let Some(Shrunk { finding, scenario: shrunk, .. }) = failed else { return Ok(summary) };
        let saved = (*shrunk != scenario).then(|| {
            shrunk.to_yaml().map_err(std::io::Error::other).and_then(|text| saved::save(&text))
        });
        Err(Failure::new(finding, summary, saved))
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
        let registry = self.registry(prepare);
        let scenario = match load(file.as_ref(), &registry).and_then(|read| self.adjusted(read)) {
            Ok(scenario) => Arc::new(scenario),
            Err(mistakes) => panic!("{mistakes}\n"),
        };
        let options = Options { timeline: true, ..Options::default() };
        let outcome = podsim_scenario::simulate(&scenario, &registry, options);
        match (outcome.failure, outcome.timeline) {
            (None, Some(timeline)) => timeline,
            (Some(failure), _) => panic!("{failure}\n"),
            (None, None) => unreachable!("a timeline was asked for"),
        }
    }

    fn registry(&self, prepare: impl Fn(&Cluster) + Send + Sync + 'static) -> Registry {
        let supply = move |world: &_| prepare(&Cluster::new(world, None));
        crate::registry().with_supplier(self.setup.clone(), supply)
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
        let within = match self.settling {
            Settling::AfterFaults => return Ok(scenario),
            Settling::Within(time) => Some(time),
            Settling::Never => None,
        };
        scenario.invariants.retain(|placed| !matches!(placed.value, Invariant::Settles(_)));
        scenario.invariants.push(Invariant::Settles(within).into());
        Ok(scenario)
    }
}

pub(crate) fn load(file: &Path, registry: &Registry) -> Result<Scenario, Failure> {
    let loaded = podsim_scenario::load(file, registry).map_err(Failure::of_setup)?;
    loaded.warnings.iter().for_each(|warning| eprintln!("{warning}"));
    Ok(loaded.scenario)
}
