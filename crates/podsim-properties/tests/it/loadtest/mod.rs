//! The load-test controller, under generated tests, mishaps and faults, with only the rights of its
//! own RBAC. Every run is judged on every property; `docs/loadtest.md` lists them.
//!
//! `PODSIM_SEEDS` sets how many runs there are, and `PODSIM_SEED` which.

mod case;
mod endings;
mod flawed;
mod ledger;
mod library;
mod play;
mod safety;
mod shapes;
mod specs;

use std::{cell::RefCell, collections::BTreeMap};

use podsim_loadtest::{Registry, Settings};
use proptest::{
    strategy::Strategy,
    test_runner::{Config, TestCaseError, TestError, TestRunner},
};

use self::case::{Case, any_case};
use crate::support::{from_environment, seeded};

/// How often each branch of a property was reached.
#[derive(Debug, Default)]
struct Coverage(BTreeMap<String, usize>);

impl Coverage {
    fn note(&mut self, branch: &str) {
        *self.0.entry(branch.to_owned()).or_default() += 1;
    }

    fn note_if(&mut self, is_reached: bool, branch: &str) {
        if is_reached {
            self.note(branch);
        }
    }
}

type Backends = std::sync::Arc<dyn Fn(Settings) -> Registry + Send + Sync>;

/// Returns what the runs reached, or the violation of the smallest case that has one.
fn explore(
    cases: impl Strategy<Value = Case>,
    config: Config,
    backends: &Backends,
) -> Result<Coverage, String> {
    let coverage = RefCell::new(Coverage::default());
    let result = TestRunner::new(config).run(&cases, |case| {
        play::judge(&case, backends, &mut coverage.borrow_mut()).map_err(TestCaseError::fail)
    });
    match result {
        Ok(()) => Ok(coverage.into_inner()),
        Err(TestError::Fail(violation, case)) => Err(format!("{violation}\n{case:?}")),
        Err(aborted) => panic!("{aborted}"),
    }
}

/// Without these, some property would hold for nothing.
const BRANCHES: &[&str] = &[
    "launched",
    "launched after a fault struck a create",
    "launched with an object made twice",
    "launched after a namesake",
    "rows that do not divide evenly",
    "rows under a repeated header",
    "several segments",
    "a master that waited for its workers",
    "a Job deleted after its release",
    "a Job failed beside a running one",
    "a Job failed after longer than the threshold",
    "finished beside a stuck test",
    "finished after a failed pull",
    "finished: Fake",
    "finished: JMeter",
    "finished: Locust",
    "finished: K6",
    "finished: Ghz",
    "errored: InvalidSpec",
    "errored: JobFailed",
    "errored: JobLost",
    "errored: WorkerLost",
    "errored: NamespaceLost",
    "errored: NamespaceTaken",
    "errored: StartDeadline",
    "cleaned up",
    "kept for ever",
];

#[test]
fn every_property_holds() {
    let runs = from_environment("PODSIM_SEEDS", 200);
    let backends: Backends = std::sync::Arc::new(Registry::new);
    let Coverage(reached) =
        explore(any_case(), seeded(runs, 60), &backends).unwrap_or_else(|why| panic!("{why}"));
    println!("{runs} runs: {reached:#?}");
    for branch in BRANCHES {
        let times = reached.get(*branch).copied().unwrap_or(0);
        assert!(times >= runs as usize / 200, "too few runs reached {branch:?}");
    }
}
