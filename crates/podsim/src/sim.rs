//! Sets a test up and runs it.

use std::{
    io::{self, Write},
    num::NonZero,
    path::PathBuf,
    sync::Arc,
    time::Duration,
};

use podsim_kube::printable;
use podsim_sim::{
    ExitReporter, Io, Printing, Report, Settling, Setup, World,
    explore::{Environment, Exploration, Explorer, Search, Trial},
};
use podsim_story::{ClusterSpec, Source};

use crate::{
    Cluster, Error, Failure, FailureKind, Faults, Result, Summary, exhibits, plan, platform, saved,
};

/// The settings of a test.
///
/// By default: one node with 4 CPUs, 16Gi and room for 110 pods; the namespace `default`; seed 0;
/// no faults. Containers start at once and run until stopped, except that an init container or a
/// Job's container exits 0 after a second. On Linux with glibc every run starts at
/// 2025-01-01T00:00:00Z, and elsewhere at the machine's time.
#[derive(Clone, Debug)]
#[must_use = "nothing happens before `run`"]
pub struct Sim {
    pub(crate) setup: Setup,
    pub(crate) cluster: Option<Source<ClusterSpec>>,
    pub(crate) faults: Option<Faults>,
    pub(crate) seed: Option<u64>,
    seeds: Option<u64>,
    search: Search,
    pub(crate) rest: Rest,
    replay: Option<PathBuf>,
}

/// When the controllers have to come to rest.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Rest {
    AfterFaults,
    Within(Duration),
    Never,
}

// A `Sim` holds only settings, so a test may pass it into `catch_unwind`.
impl std::panic::UnwindSafe for Sim {}
impl std::panic::RefUnwindSafe for Sim {}

impl Default for Sim {
    fn default() -> Self {
        Self::new()
    }
}

impl Sim {
    /// The default settings.
    pub fn new() -> Self {
        Self {
            setup: Setup { io: Io::NoConnections, start: platform::start(), ..Setup::default() },
            cluster: None,
            faults: None,
            seed: None,
            seeds: None,
            search: Search::default(),
            rest: Rest::AfterFaults,
            replay: None,
        }
    }

    /// Describes the cluster as a [`ClusterSpec`], or in YAML with a scenario's keys `namespace`,
    /// `nodes`, `behaviors` and `disable`. A mistake in either fails the run before it starts.
    ///
    /// ```
    /// let sim = podsim::Sim::new().cluster("
    ///     nodes: [{name: node, count: 3}]
    ///     behaviors:
    ///       - {match: {image: 'game:*'}, runs: [{exitAfter: 2s, exitCode: 1}, {readyAfter: 5s}]}
    /// ");
    /// # sim.run(async |_| Ok(()));
    /// ```
    ///
    /// ```
    /// use podsim::story::{ClusterSpec, NodeSpec};
    ///
    /// let nodes = NodeSpec::named("node").times(3);
    /// let sim = podsim::Sim::new().cluster(ClusterSpec { nodes, ..ClusterSpec::default() });
    /// # sim.run(async |_| Ok(()));
    /// ```
    pub fn cluster(self, cluster: impl Into<Source<ClusterSpec>>) -> Self {
        Self { cluster: Some(cluster.into()), ..self }
    }

    /// What goes wrong for the controllers.
    pub fn faults(self, faults: impl Into<Faults>) -> Self {
        Self { faults: Some(faults.into()), ..self }
    }

    /// The first seed.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed: Some(seed), ..self }
    }

    /// How many seeds to run, on all cores. The default is 100 if faults are drawn, and else 1.
    pub fn seeds(self, seeds: u64) -> Self {
        Self { seeds: Some(seeds), ..self }
    }

    /// Also runs the first seed with a crash before, and with one after, each write in turn.
    pub fn crash_at_every_write(mut self) -> Self {
        self.search.crash_at_every_write = true;
        self
    }

    /// Goes on after a failure, and reports the first run of each different failure, up to ten.
    pub fn keep_going(mut self) -> Self {
        self.search.keep_going = true;
        self
    }

    /// Runs at most this many seeds at once.
    pub fn threads(mut self, threads: NonZero<usize>) -> Self {
        self.search.threads = threads;
        self
    }

    /// Runs once, with the seed and the faults of the file that a failure saved.
    ///
    /// A fault that no longer finds anything to strike gets a warning.
    pub fn replay(self, file: impl Into<PathBuf>) -> Self {
        Self { replay: Some(file.into()), ..self }
    }

    /// After the test, faults stop and the controllers must stop writing `within` this time.
    ///
    /// Events, Leases and writes that only renew a time do not count. By default a test with faults
    /// gives them an hour.
    pub fn settles(self, within: Duration) -> Self {
        Self { rest: Rest::Within(within), ..self }
    }

    /// The run ends when the test returns. This is for a controller whose work never ends.
    pub fn never_settles(self) -> Self {
        Self { rest: Rest::Never, ..self }
    }

    /// How many requests the controllers may make in one run; by default 50,000 for each hour of
    /// virtual time. To make a twenty-fifth as many for one object within 30 seconds is a hot loop.
    pub fn request_budget(mut self, requests: u64) -> Self {
        self.setup.budget.requests = requests;
        self.setup.budget.requests_renew = false;
        self
    }

    /// How much virtual time one run may take; 30 days by default.
    pub fn time_budget(mut self, time: Duration) -> Self {
        self.setup.budget.time = time;
        self
    }

    /// How much real time may pass with no request, no write and no step of the virtual clock,
    /// before the run counts as blocked; 20 seconds by default.
    pub fn stall_budget(mut self, real_time: Duration) -> Self {
        self.setup.budget.stall = real_time;
        self
    }

    /// Lets the code under test connect to other processes and machines, which otherwise fails the
    /// run on Linux. A mock that the test's own process listens for on loopback does not need this.
    ///
    /// On Linux with glibc, virtual time stands still while a TCP peer owes an answer, for up to a
    /// second of silence. Elsewhere timeouts fire at once. The seed does not decide what a peer
    /// does. Your kubeconfig stays hidden from `Client::try_default()`.
    pub fn allow_network(mut self) -> Self {
        self.setup.io = Io::Network;
        self
    }

    /// Runs `test` once for each seed, each time on a new cluster, and prints the summary.
    ///
    /// Write it as `|cluster| async move { … }` or as an `async fn`. What it captures is shared by
    /// all runs, so make a run's own state inside it.
    ///
    /// # Panics
    /// With the report of the first failure.
    #[track_caller]
    pub fn run<F>(self, test: impl Fn(Cluster) -> F + Send + Sync + 'static) -> Summary
    where
        F: Future<Output = Result>,
    {
        announce(self.try_run(test))
    }

    /// As [`run`](Self::run), but returns the failure, and prints nothing.
    pub fn try_run<F>(
        self,
        test: impl Fn(Cluster) -> F + Send + Sync + 'static,
    ) -> Result<Summary, Failure>
    where
        F: Future<Output = Result>,
    {
        platform::keep_the_real_cluster_away().map_err(Failure::of_setup)?;
        let environment = Environment::read().map_err(Failure::of_setup)?;
        let mut setup = self.described_setup()?;
        setup.exit_reporter = Some(ExitReporter(Arc::new(|finding| {
            let saved = plan::save(&finding);
            Failure::new(finding, Summary::default(), Some(saved)).to_string()
        })));
        let own_faults = self.faults.clone().unwrap_or_default();
        let (seed, faults, search) = match self.replayed_file(&environment)? {
            Some(file) => {
                let loaded = podsim_scenario::load_fault_plan(&file).map_err(Failure::of_setup)?;
                let plan = loaded.scenario.story;
                setup.faults_may_miss = true;
                (plan.seed, plan.faults, Search::default())
            }
            None => {
                let seed = environment.seed.or(self.seed).unwrap_or_default();
                (seed, own_faults.clone(), self.search(&own_faults, &environment)?)
            }
        };
        set_up_output(&mut setup, &environment, &search);
        let has_faults =
            self.search.crash_at_every_write || !(faults.is_empty() && own_faults.is_empty());
        let (settles, test) = (self.rest.demand(has_faults), Arc::new(test));
        let run = |trial: &Trial| run_once(trial.set_up(&setup), settles, Arc::clone(&test));
        let explorer = Explorer::new(&run, seed);
        let Exploration { summary, failed } = explorer.explore(&faults, &search, &|| {});
        let findings =
            Vec::from_iter(failed.into_iter().filter_map(|runs| explorer.investigate(runs)));
        exhibits::write(&environment, findings.first(), seed, || {
            explorer.judge(&Trial { keep_history: true, ..explorer.aimed(seed, &faults) })
        });
        let replays_itself =
            search.seeds == 1 && !search.crash_at_every_write && faults.drawn().next().is_none();
        let failures = findings.into_iter().map(|finding| {
            let needs_saving = !replays_itself && finding.failure.kind.has_a_story();
            let saved = needs_saving.then(|| plan::save(&finding));
            Failure::new(finding, summary.clone(), saved)
        });
        Failure::first_of(failures).map_or(Ok(summary), Err)
    }

    fn described_setup(&self) -> Result<Setup, Failure> {
        let mut setup = self.setup.clone();
        if let Some(cluster) = &self.cluster {
            let yaml = cluster.to_yaml().map_err(Failure::of_setup)?;
            let loaded = podsim_scenario::parse_cluster(&yaml).map_err(Failure::of_setup)?;
            loaded.scenario.describe_cluster(&mut setup);
        }
        Ok(setup)
    }

    /// The saved failure to replay. One from the environment is only for the test that it names.
    pub(crate) fn replayed_file(
        &self,
        environment: &Environment,
    ) -> Result<Option<PathBuf>, Failure> {
        let Some(file) = &environment.replay else { return Ok(self.replay.clone()) };
        match saved::is_for_this_test(file) {
            Ok(true) => Ok(Some(file.clone())),
            Ok(false) => Ok(self.replay.clone()),
            Err(error) => {
                let (variable, file) = (Environment::REPLAY, file.display());
                Err(Failure::of_setup(format!("{variable}: cannot read {file}: {error}")))
            }
        }
    }

    pub(crate) fn search(
        &self,
        faults: &Faults,
        environment: &Environment,
    ) -> Result<Search, Failure> {
        if self.seeds == Some(0) {
            return Err(Failure::of_setup("`seeds(0)` would run nothing"));
        }
        let mut search = self.search.clone();
        search.keep_going |= environment.keep_going;
        if let Some(seeds @ 2..) =
            self.seeds.or(faults.drawn().next().map(|_| Search::DEFAULT_SEEDS))
        {
            search.seeds = environment.seeds.map_or(seeds, NonZero::get);
            search.shard = environment.shard.unwrap_or_default();
        }
        Ok(search)
    }
}

/// Of a test that makes many runs, only the one that fails has something to say.
pub(crate) fn set_up_output(setup: &mut Setup, environment: &Environment, search: &Search) {
    setup.log_level = environment.log.unwrap_or(setup.log_level);
    setup.printing = Printing::kept(search.seeds == 1 && !search.crash_at_every_write);
}

fn run_once<T, F>(setup: Setup, settles: Option<Settling>, test: Arc<T>) -> Report<()>
where
    T: Fn(Cluster) -> F + Send + Sync + 'static,
    F: Future<Output = Result>,
{
    podsim_scenario::Simulated::run(setup, async move |world| {
        test(Cluster::new(&world, settles)).await.map_err(|error| failure(&world, error))?;
        world.await_first_work().await?;
        match settles {
            Some(settling) => world.settle(settling).await.map_err(with_the_way_out),
            None => Ok(()),
        }
    })
}

impl Rest {
    pub(crate) fn demand(self, has_faults: bool) -> Option<Settling> {
        match self {
            Self::AfterFaults => has_faults.then_some(Settling::Eventually),
            Self::Within(time) => Some(Settling::Within(time)),
            Self::Never => None,
        }
    }
}

/// Shows a warning even if the test passes: the harness would drop what `eprintln!` writes.
pub(crate) fn warn(warning: &str) {
    let line = format!("podsim: warning in {}: {}\n", saved::test_name(), printable(warning));
    // There is nowhere left to report a failure to.
    let _ = io::stderr().write_all(line.as_bytes());
}

#[track_caller]
pub(crate) fn announce(result: Result<Summary, Failure>) -> Summary {
    match result {
        Ok(summary) => {
            println!("podsim: {summary}");
            summary.warnings().for_each(warn);
            summary
        }
        Err(failure) => panic!("{failure}\n"),
    }
}

fn failure(world: &World, error: Error) -> podsim_sim::Failure {
    error.downcast().map_or_else(
        |error| {
            let mut message = format!("the test returned an error: {error}");
            for cause in std::iter::successors(error.source(), |error| error.source()) {
                // Many errors repeat their cause.
                let cause = cause.to_string();
                if !message.contains(&cause) {
                    message += &format!(": {cause}");
                }
            }
            world.failure(FailureKind::Test, message)
        },
        |failure| *failure,
    )
}

fn with_the_way_out(failure: podsim_sim::Failure) -> podsim_sim::Failure {
    match failure.kind {
        FailureKind::Unsettled => {
            failure.note("if it is meant to go on writing, see `Sim::never_settles`")
        }
        _ => failure,
    }
}
