//! The simulator as a scenario's target, with the code under test in it.

use std::sync::Arc;
use std::time::Duration;

use podsim_apiserver::Changes;
use podsim_kube::Clock;
use podsim_sim::{Calm, Controller, Settling, Setup, World};

use crate::run::{Intervention, Process, Target};
use crate::{FailureKind, Invariant, Kind, Registry, Scenario, Sink};

impl Scenario {
    /// Gives `setup` this scenario's namespace, nodes, behaviors and built-in controllers.
    pub fn describe_cluster(&self, setup: &mut Setup) {
        setup.namespace.clone_from(&self.namespace);
        setup.nodes.clone_from(&self.nodes);
        setup.behaviors = self.behaviors.iter().map(|behavior| behavior.value.clone()).collect();
        setup.disabled.clone_from(&self.disabled);
    }

    /// Whether a seed draws faults for it.
    pub fn draws_faults(&self) -> bool {
        self.faults.drawn().next().is_some()
    }

    /// Whether `within` starts anew after each fault. An author cannot allow for drawn ones.
    pub(crate) fn outlasts_faults(&self) -> bool {
        self.outlast_faults || self.draws_faults()
    }

    /// How soon the controllers have to come to rest after the last step, if they have to.
    pub fn settling(&self) -> Option<Settling> {
        let mut is_needed = self.draws_faults() && !self.controllers.is_empty();
        for invariant in &self.invariants {
            match invariant.value {
                Invariant::Settles(settling) => return settling,
                Invariant::EndsAsWithoutFaults => is_needed = true,
                _ => {}
            }
        }
        is_needed.then_some(Settling::Eventually)
    }

    /// Says outright what drawn faults imply, so that scripted ones in their place meet the same.
    pub(crate) fn spell_out_fault_rules(&mut self) {
        self.outlast_faults = true;
        let says_so = |invariant: &Invariant| matches!(invariant, Invariant::Settles(_));
        if !self.controllers.is_empty()
            && !self.invariants.iter().any(|placed| says_so(&placed.value))
        {
            self.invariants.push(Invariant::Settles(Some(Settling::Eventually)).into());
        }
    }
}

/// Starts the controllers that the scenario lists: the registry's, and those that a test supplies.
pub fn start_controllers(
    scenario: &Scenario,
    registry: &Registry,
    world: &World,
    sink: &Sink,
) -> Result<(), podsim_sim::Failure> {
    let wrong = |message: String| world.failure(FailureKind::Setup, message);
    registry.supply(world);
    let supplied = world.controller_names();
    for listed in
        scenario.controllers.iter().filter(|listed| !supplied.contains(&listed.value.name))
    {
        let name = &listed.value.name;
        let kind = registry.controller(name).map(Arc::clone).ok_or_else(|| {
            wrong(format!(
                "the scenario lists the controller `{name}`, but the test starts none of that name"
            ))
        })?;
        let settings = listed.value.settings.clone();
        let (clock, sink) = (world.clock().clone(), sink.clone());
        let controller = Controller::new(name, move |connection| {
            let sink = sink.behind(&connection);
            kind.run_with_sink(&settings, connection.into_client(), clock.clone(), sink)
        });
        world.start_controller(controller).map_err(|error| wrong(error.to_string()))?;
    }
    Ok(())
}

/// A world as a target.
pub struct Simulated {
    pub(crate) world: World,
    pub(crate) outlasts_faults: bool,
}

impl Simulated {
    /// The target on which `scenario` is played in `world`.
    pub fn new(world: World, scenario: &Scenario) -> Self {
        Self { world, outlasts_faults: scenario.outlasts_faults() }
    }
}

impl Target for Simulated {
    fn client(&self) -> kube::Client {
        kube::Client::new(self.world.server().named(Self::WRITER), self.world.namespace())
    }

    fn clock(&self) -> &Clock {
        self.world.clock()
    }

    fn subscribe(&self) -> Changes {
        self.world.server().subscribe()
    }

    async fn kinds(&self) -> Vec<Kind> {
        self.world.server().kinds().iter().map(|resource| Kind::from(&**resource)).collect()
    }

    async fn catch_up(&self) {
        self.world.catch_up();
    }

    async fn await_code_under_test(&self, time: Duration) -> Result<(), podsim_sim::Failure> {
        self.world.await_processes(time).await
    }

    fn calm(&self) -> Option<Calm> {
        self.outlasts_faults.then(|| self.world.calm())
    }

    async fn intervene(&self, intervention: Intervention<'_>) -> Result<(), String> {
        let (world, cluster) = (&self.world, self.world.cluster());
        let name = |kind: Option<&Kind>| kind.map(|kind| kind.id.to_string());
        match intervention {
            Intervention::StopNode(node) => plain(cluster.stop_node(node)),
            Intervention::StartNode(node) => plain(cluster.start_node(node)),
            Intervention::AddNode(node) => plain(cluster.add_node(node.clone())),
            Intervention::RemoveNode(node) => plain(cluster.remove_node(node)),
            Intervention::Kill(Process { namespace, pod, container }) => {
                plain(cluster.kill_container(namespace, pod, container))
            }
            Intervention::SetProbe {
                process: Process { namespace, pod, container },
                probe,
                passing,
            } => plain(cluster.set_probe(namespace, pod, container, probe, passing)),
            Intervention::Crash(controller) => plain(world.crash(controller)),
            Intervention::Restart(controller) => plain(world.restart(controller)),
            Intervention::Hold { controller, kind } => {
                plain(world.hold(controller, name(kind).as_deref()))
            }
            Intervention::Release { controller, kind } => {
                plain(world.release(controller, name(kind).as_deref()))
            }
        }
    }
}

fn plain(result: Result<(), impl ToString>) -> Result<(), String> {
    result.map_err(|error| error.to_string())
}
