//! Shares the scenarios out among clusters, and sees each through from its namespace to its removal.

use std::cell::RefCell;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io::Write;
use std::sync::Arc;
use std::time::Duration;

use futures::{StreamExt, stream};
use podsim_cluster::NodeSpec;
use podsim_kube::duration;
use podsim_scenario::{Diagnostic, Failure, Registry, Scenario};
use tokio::runtime::Handle;
use tokio::sync::Mutex;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::cluster::{Blueprint, Cluster, ClusterSource, Provider};
use crate::play::Play;
use crate::proxy::{PodRewriter, RunScope, Script};
use crate::requirements::{Need, Requirements};
use crate::{Error, History, tidy};

/// Between two starts on one cluster. A node that starts many pods at once is slow for all of them.
const STAGGER: Duration = Duration::from_secs(6);

/// How much a run takes on.
pub struct Options {
    /// How many scenarios share a cluster at a time.
    pub jobs: usize,
    /// How many clusters of containers there may be at a time, beside the shared one.
    pub clusters: usize,
    /// A scenario whose simulated run is longer than this is skipped.
    pub longest: Duration,
    /// A scenario with more nodes than this is skipped.
    pub most_nodes: usize,
    /// Where the first scenario to start writes a line of JSON for each write.
    pub trace: Option<Box<dyn Write + Send>>,
}

/// How a scenario went.
#[derive(Debug)]
pub enum Verdict {
    /// It cannot be acted out, for this reason.
    Skipped(String),
    /// It was played.
    Played {
        /// What the cluster did, or why the scenario failed.
        result: Result<History, Failure>,
        /// What the server and the runner warned of.
        warnings: Vec<Diagnostic>,
        /// How long it took.
        elapsed: Duration,
    },
}

struct Job {
    /// Its place among the caller's scenarios.
    index: usize,
    scenario: Arc<Scenario>,
    requirements: Arc<Requirements>,
}

struct Session<'a> {
    run: String,
    provider: Provider,
    registry: &'a Registry,
    jobs: usize,
    trace: RefCell<Option<Box<dyn Write + Send>>>,
    report: RefCell<&'a mut dyn FnMut(usize, Verdict)>,
    stop: CancellationToken,
    next_start: Mutex<Instant>,
    /// The first thing that went wrong outside a scenario. It ends the run.
    error: RefCell<Option<Error>>,
}

/// Plays the scenarios, and tells `report` of each, by its index, as it ends.
///
/// When `interrupt` completes, the scenarios are cut short. Whatever was made is removed before this
/// returns, so it must not be dropped. It needs a multi-threaded runtime.
pub async fn run(
    scenarios: &[Arc<Scenario>],
    registry: &Registry,
    source: &ClusterSource,
    options: Options,
    interrupt: impl Future<Output = ()>,
    report: &mut dyn FnMut(usize, Verdict),
) -> Result<(), Error> {
    let provider = Provider::find(source).await?;
    let mut jobs = Vec::new();
    for (index, scenario) in scenarios.iter().enumerate() {
        let requirements = Requirements::of(scenario, registry);
        match obstacle(&requirements, &provider, &options) {
            Some(reason) => report(index, Verdict::Skipped(reason)),
            None => jobs.push(Job {
                index,
                scenario: Arc::clone(scenario),
                requirements: Arc::new(requirements),
            }),
        }
    }
    jobs.sort_by_key(|job| Reverse(job.requirements.elapsed));
    let session = Session {
        run: format!("{:08x}", getrandom::u32().map_err(Error::NoRandomness)?),
        provider,
        registry,
        jobs: options.jobs,
        trace: RefCell::new(options.trace),
        report: RefCell::new(report),
        stop: CancellationToken::new(),
        next_start: Mutex::new(Instant::now()),
        error: RefCell::default(),
    };
    let interrupted = async {
        interrupt.await;
        session.note(Err(Error::Interrupted));
        std::future::pending().await
    };
    tokio::select! {
        biased;
        () = interrupted => {}
        () = session.play_all(jobs, options.clusters) => {}
    }
    session.error.take().map_or(Ok(()), Err)
}

fn obstacle(requirements: &Requirements, provider: &Provider, options: &Options) -> Option<String> {
    let Requirements { obstacle, needs, nodes, elapsed, .. } = requirements;
    let lack = needs.iter().find_map(|need| provider.lack(*need));
    if let Some(reason) = obstacle.as_deref().or(lack) {
        Some(reason.to_owned())
    } else if needs.contains(&Need::Registry) && !requirements.has_plain_images() {
        Some("it pulls or changes images, and one has a digest or a registry's port".to_owned())
    } else if nodes.len() > options.most_nodes {
        Some(format!("it has {} nodes, more than --most-nodes", nodes.len()))
    } else if *elapsed > options.longest {
        Some(format!(
            "it takes {}, more than --longest",
            duration::format(Duration::from_secs(elapsed.as_secs()))
        ))
    } else {
        None
    }
}

impl Session<'_> {
    async fn play_all(&self, jobs: Vec<Job>, clusters: usize) {
        let mut definitions = BTreeMap::new();
        let (shared, solitary): (Vec<_>, Vec<_>) = jobs.into_iter().partition(|job| {
            let mut own = job.requirements.definitions.iter();
            !job.requirements.needs.contains(&Need::Solitude)
                && own.all(|(name, spec)| {
                    definitions.entry(name.clone()).or_insert_with(|| spec.clone()) == spec
                })
        });
        let node = [NodeSpec::default()];
        let blueprint = Blueprint { nodes: &node, joined: 1, ..Blueprint::default() };
        let together = self.on_a_cluster(&blueprint, &shared);
        let alone = |at_once| {
            stream::iter(&solitary).for_each_concurrent(at_once, async |job| {
                let Job { scenario, requirements, .. } = job;
                let (nodes, disabled) = (&requirements.nodes, scenario.cluster.disabled.clone());
                let blueprint = Blueprint { nodes, joined: scenario.cluster.nodes.len(), disabled };
                self.on_a_cluster(&blueprint, std::slice::from_ref(job)).await;
            })
        };
        if matches!(self.provider, Provider::Containers) {
            futures::join!(together, alone(clusters));
        } else {
            together.await;
            alone(1).await;
        }
    }

    async fn on_a_cluster(&self, blueprint: &Blueprint<'_>, jobs: &[Job]) {
        let Some(first) = jobs.first().filter(|_| !self.stop.is_cancelled()) else { return };
        let cluster = match self.provider.open(&self.name_for(first), &self.run, blueprint).await {
            Ok(cluster) => Arc::new(cluster),
            Err(error) => return self.note(Err(error)),
        };
        let furnished = self.stop.run_until_cancelled(cluster.furnish(blueprint)).await;
        self.note(furnished.unwrap_or(Ok(())));
        if self.stop.is_cancelled() {
            return self.note(cluster.close().await);
        }
        let is_disposable = self.provider.makes_clusters() && jobs.len() == 1;
        let play = async |job| self.note(self.in_a_namespace(&cluster, job, is_disposable).await);
        stream::iter(jobs).for_each_concurrent(self.jobs, play).await;
        if !self.provider.makes_clusters() {
            let kinds: BTreeMap<_, _> =
                jobs.iter().flat_map(|job| &job.requirements.kinds).collect();
            let kinds: Vec<_> = kinds.into_values().collect();
            self.note(tidy::remove_labelled(&cluster.client, &self.run, &kinds).await);
        }
        self.note(cluster.close().await);
    }

    async fn in_a_namespace(
        &self,
        cluster: &Arc<Cluster>,
        job: &Job,
        is_disposable: bool,
    ) -> Result<(), Error> {
        if self.stop.run_until_cancelled(self.await_turn(is_disposable)).await.is_none() {
            return Ok(());
        }
        let scope = RunScope {
            run: self.run.clone(),
            namespace: self.name_for(job),
            written_namespace: job.scenario.cluster.namespace.clone(),
            owns_nodes: is_disposable,
            node_selector: cluster.node_selector(),
        };
        let namespace = scope.namespace.clone();
        tidy::create_namespace(&cluster.client, &namespace, &self.run).await?;
        self.note(self.play(cluster, job, scope).await);
        if is_disposable || (self.provider.makes_clusters() && self.stop.is_cancelled()) {
            return Ok(());
        }
        let kinds: Vec<_> = job.requirements.kinds.values().collect();
        tidy::remove_namespace(&cluster.client, &namespace, &kinds).await
    }

    async fn play(&self, cluster: &Arc<Cluster>, job: &Job, scope: RunScope) -> Result<(), Error> {
        let Job { index, scenario, requirements } = job;
        let images = cluster.stock(&scope.namespace, requirements).await?;
        let waiting = tidy::await_account(&cluster.client, &scope.namespace);
        self.stop.run_until_cancelled(waiting).await.transpose()?;
        let behaviors: Vec<_> = scenario.cluster.behaviors.iter().collect();
        let script = Script::new(&behaviors, &scenario.cluster.namespace);
        let play = Play {
            scenario: Arc::clone(scenario),
            registry: self.registry.clone(),
            requirements: Arc::clone(requirements),
            cluster: Arc::clone(cluster),
            scope,
            pods: PodRewriter { script, images, unstartable: requirements.unstartable.clone() },
            trace: self.trace.take(),
            stop: self.stop.clone(),
            home: Handle::current(),
        };
        let played = tokio::task::spawn_blocking(|| play.run()).await.map_err(Error::Thread)?;
        if played.verdict.is_ok() || !self.stop.is_cancelled() {
            let (result, warnings, elapsed) = (played.verdict, played.warnings, played.elapsed);
            (self.report.borrow_mut())(*index, Verdict::Played { result, warnings, elapsed });
        }
        played.trace.map_err(Error::Trace)
    }

    async fn await_turn(&self, is_alone: bool) {
        if !is_alone {
            let mut next = self.next_start.lock().await;
            tokio::time::sleep_until(*next).await;
            *next = Instant::now() + STAGGER;
        }
    }

    /// No such name starts with another, so each can be told in an answer's text.
    fn name_for(&self, job: &Job) -> String {
        format!("podsim-{}-{:05}", self.run, job.index)
    }

    /// An error ends the run. One in tidying up matters more than the interruption before it.
    fn note(&self, result: Result<(), Error>) {
        let Err(error) = result else { return };
        self.stop.cancel();
        let mut first = self.error.borrow_mut();
        if matches!(*first, None | Some(Error::Interrupted)) {
            *first = Some(error);
        }
    }
}
