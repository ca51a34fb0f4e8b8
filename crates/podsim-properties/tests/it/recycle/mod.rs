//! The warm pool, under generated pools, borrowers, behaviors and faults, with only the rights of
//! its own RBAC. Every run is judged on every property; `docs/recycle.md` lists them.
//!
//! `PODSIM_SEEDS` sets how many runs there are, and `PODSIM_SEED` which.

mod case;
mod ledger;
mod play;
mod rest;
mod safety;
mod seen;

use std::cell::RefCell;

use podsim_recycle::{Noop, PoolController};
use proptest::test_runner::{Config, RngSeed, TestCaseError, TestError, TestRunner};

use self::{play::Customize, safety::Tally};

fn from_environment(name: &str, default: u32) -> u32 {
    std::env::var(name).map_or(default, |value| value.parse().expect(name))
}

/// Returns what the runs did, or the violation of the smallest case that has one.
fn explore(cases: u32, max_shrink_iters: u32, customize: Customize) -> Result<Tally, String> {
    let rng_seed = RngSeed::Fixed(from_environment("PODSIM_SEED", 0).into());
    let config = Config {
        cases,
        max_shrink_iters,
        rng_seed,
        failure_persistence: None,
        ..Config::default()
    };
    let tally = RefCell::new(Tally::default());
    let result = TestRunner::new(config).run(&case::any_case(), |case| {
        play::judge(&case, customize, &mut tally.borrow_mut()).map_err(TestCaseError::fail)
    });
    match result {
        Ok(()) => Ok(tally.into_inner()),
        Err(TestError::Fail(violation, case)) => Err(format!("{violation}\n{case:?}")),
        Err(aborted) => panic!("{aborted}"),
    }
}

#[test]
fn every_property_holds() {
    let runs = from_environment("PODSIM_SEEDS", 40);
    let tally = explore(runs, 60, |controller| controller).unwrap_or_else(|why| panic!("{why}"));
    println!("{runs} runs: {tally:?}");
    // Properties of pods that are never lent twice would hold for nothing.
    let least = runs as usize / 20;
    assert!(tally.regrants >= least && tally.execs >= least && tally.faults >= least, "{tally:?}");
}

#[test]
fn a_restart_that_does_nothing_is_caught() {
    let lazy = |controller: PoolController| controller.strategy("Restart", Noop);
    let violation = explore(200, 0, lazy).unwrap_err();
    assert!(violation.starts_with("a second borrower got container"), "{violation}");
}
