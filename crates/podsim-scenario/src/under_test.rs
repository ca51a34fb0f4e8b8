//! What a scenario asks of a run, and the code under test in it.

use std::sync::Arc;

use podsim_sim::{Controller, Settling, Setup, World};

use crate::registry::CodeUnderTest;
use crate::{Failure, FailureKind, Invariant, Registry, Scenario, Settles, Sink, Wiring};

impl Scenario {
    /// Gives `setup` this scenario's namespace, nodes, behaviors and built-in controllers.
    pub fn describe_cluster(&self, setup: &mut Setup) {
        setup.namespace.clone_from(&self.cluster.namespace);
        setup.nodes.clone_from(&self.cluster.nodes);
        setup.behaviors.clone_from(&self.cluster.behaviors);
        setup.disabled.clone_from(&self.cluster.disabled);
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
            match *invariant {
                Invariant::Settles(Settles::Never) => return None,
                Invariant::Settles(Settles::Eventually) => return Some(Settling::Eventually),
                Invariant::Settles(Settles::Within(time)) => return Some(Settling::Within(time)),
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
        if !self.controllers.is_empty() && !self.invariants.iter().any(says_so) {
            self.invariants.push(Invariant::Settles(Settles::Eventually));
        }
    }
}

/// Starts the controllers that the scenario lists: the code under test, and then the registry's.
pub fn start_controllers(
    scenario: &Scenario,
    registry: &Registry,
    world: &World,
    sink: &Sink,
) -> Result<(), Failure> {
    let wrong = |message: String| world.failure(FailureKind::Setup, message);
    let start = |controller| world.start_controller(controller).map_err(|it| wrong(it.to_string()));
    match &registry.under_test {
        Some(CodeUnderTest::Test(prepare)) => prepare(world),
        Some(CodeUnderTest::Program(actor, settings)) => {
            for name in registry.under_test_in(scenario) {
                let mut controller = Controller::of_actor(name, Arc::clone(actor));
                controller.settings = settings.clone();
                start(controller)?;
            }
        }
        None => {}
    }
    let started = world.controller_names();
    for listed in scenario.controllers.iter().filter(|listed| !started.contains(&listed.name)) {
        let name = &listed.name;
        let kind = registry.controller(name).map(Arc::clone).ok_or_else(|| {
            wrong(format!(
                "the scenario lists the controller `{name}`, but the test starts none of that name"
            ))
        })?;
        let settings = listed.settings.clone();
        let (clock, sink) = (world.clock().clone(), sink.clone());
        start(Controller::on_the_runs_runtime(name, move |connection| {
            let sink = sink.behind(&connection);
            let clock = connection.clock().unwrap_or_else(|| clock.clone());
            kind.run(&settings, Wiring { client: connection.into_client(), clock, sink })
        }))?;
    }
    Ok(())
}
