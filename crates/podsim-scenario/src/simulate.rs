//! Plays a scenario on the simulator.

use std::io::{self, Write};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use podsim_apiserver::Changes;
use podsim_kube::Clock;
use podsim_sim::{EPOCH, Setup, World};

use crate::run::{Intervention, Process, Runner, Target};
use crate::{Diagnostic, Failure, Journal, Kind, Origin, Registry, Scenario, Timeline};

/// How to run a scenario, and what to keep of the run.
#[derive(Default)]
pub struct Options {
    /// The seed, in place of the scenario's own.
    pub seed: Option<u64>,
    /// Where to write a line of JSON for each write to the store.
    pub trace: Option<Box<dyn Write + Send>>,
    /// Whether to keep the [`Timeline`].
    pub timeline: bool,
}

/// What a run came to.
#[derive(Debug)]
#[non_exhaustive]
pub struct Outcome {
    /// The seed that it ran with.
    pub seed: u64,
    /// Why it failed, if it did.
    pub failure: Option<Failure>,
    /// What the server and the cluster warned of, and the behaviors that matched nothing.
    pub warnings: Vec<Diagnostic>,
    /// The virtual time that passed.
    pub elapsed: Duration,
    /// What happened, if that was asked for.
    pub timeline: Option<Timeline>,
    /// Whether the whole trace was written.
    pub trace: io::Result<()>,
}

/// Runs a scenario in memory, on a thread of its own.
pub fn simulate(scenario: &Arc<Scenario>, registry: &Registry, options: Options) -> Outcome {
    let seed = options.seed.unwrap_or(scenario.seed);
    let journal = Arc::new(Mutex::new(Journal::new(
        EPOCH,
        &scenario.namespace,
        options.trace,
        options.timeline,
    )));
    let shared = (Arc::clone(scenario), registry.clone(), Arc::clone(&journal));
    let report = podsim_sim::run(setup(scenario, seed), |world| async move {
        let (scenario, registry, journal) = shared;
        let target = Simulated(world);
        let mut runner = Runner::new(&scenario, &registry, &target, journal).await;
        let verdict = async {
            runner.play().await?;
            runner.finish().await
        }
        .await;
        (verdict.err().map(|failure| *failure), runner.take_warnings())
    });
    let (mut failure, mut warnings) =
        report.outcome.unwrap_or_else(|failure| (Some(failure.into()), Vec::new()));
    warnings.extend(
        report.warnings.into_iter().map(|message| Diagnostic::warning(Origin::default(), message)),
    );
    let unmatched =
        report.unmatched_behaviors.iter().filter_map(|index| scenario.behaviors.get(*index));
    warnings.extend(unmatched.map(|behavior| {
        Diagnostic::warning(behavior.origin.clone(), "this behavior matched no container")
    }));
    let mut journal = journal.lock();
    if let Some(failure) = &mut failure {
        failure.sections.extend(journal.last_changes());
    }
    Outcome {
        seed,
        failure,
        warnings,
        elapsed: report.elapsed,
        timeline: journal.take_timeline(),
        trace: journal.close_trace(),
    }
}

fn setup(scenario: &Scenario, seed: u64) -> Setup {
    let mut setup = Setup {
        seed,
        namespace: scenario.namespace.clone(),
        nodes: scenario.nodes.clone(),
        behaviors: scenario.behaviors.iter().map(|behavior| behavior.value.clone()).collect(),
        disabled: scenario.disabled.clone(),
        ..Setup::default()
    };
    // The runner's budget ends first, since it can name the step.
    setup.budget.time = setup.budget.time.saturating_add(scenario.budget.time);
    setup
}

struct Simulated(World);

impl Target for Simulated {
    fn client(&self) -> kube::Client {
        kube::Client::new(self.0.server().named(Self::WRITER), self.0.namespace())
    }

    fn clock(&self) -> &Clock {
        self.0.clock()
    }

    fn subscribe(&self) -> Changes {
        self.0.server().subscribe()
    }

    async fn kinds(&self) -> Vec<Kind> {
        self.0.server().resources().iter().map(|resource| Kind::from(&**resource)).collect()
    }

    async fn catch_up(&self) {
        self.0.catch_up();
    }

    async fn intervene(&self, intervention: Intervention<'_>) -> Result<(), String> {
        let cluster = self.0.cluster();
        let result = match intervention {
            Intervention::StopNode(node) => cluster.stop_node(node),
            Intervention::StartNode(node) => cluster.start_node(node),
            Intervention::AddNode(node) => cluster.add_node(node.clone()),
            Intervention::RemoveNode(node) => cluster.remove_node(node),
            Intervention::Kill(Process { namespace, pod, container }) => {
                cluster.kill_container(namespace, pod, container)
            }
            Intervention::SetProbe {
                process: Process { namespace, pod, container },
                probe,
                passing,
            } => cluster.set_probe(namespace, pod, container, probe, passing),
            Intervention::Crash(controller)
            | Intervention::Restart(controller)
            | Intervention::Hold { controller, .. }
            | Intervention::Release { controller, .. } => {
                return Err(format!("no controller `{controller}` is running"));
            }
        };
        result.map_err(|error| error.to_string())
    }
}
