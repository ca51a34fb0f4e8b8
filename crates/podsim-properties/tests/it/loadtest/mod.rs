//! The load-test controller, under generated tests, mishaps and faults, with only the rights of its
//! own RBAC. Every run is judged on every property; `docs/loadtest.md` lists them.
//!
//! `PODSIM_SEEDS` sets how many runs there are, and `PODSIM_SEED` which.

mod case;
mod endings;
mod flawed;
mod late_writes;
mod ledger;
mod library;
mod play;
mod safety;
mod shapes;
mod specs;

use podsim_loadtest::{Registry, Settings};
use proptest::{strategy::Strategy, test_runner::Config};

use self::case::{Case, any_case};
use crate::{
    coverage::{self, Coverage},
    support::{from_environment, seeded},
};

type Backends = std::sync::Arc<dyn Fn(Settings) -> Registry + Send + Sync>;

fn explore(
    cases: impl Strategy<Value = Case>,
    config: Config,
    backends: &Backends,
) -> Result<Coverage, String> {
    coverage::explore(config, cases, |case, coverage| play::judge(case, backends, coverage))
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
