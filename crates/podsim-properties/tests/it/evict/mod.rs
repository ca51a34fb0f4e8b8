//! The descheduler, under generated clusters, policies and faults, with only the rights of its
//! example's RBAC. Every run is judged on every property; `docs/evict.md` lists them.
//!
//! `PODSIM_SEEDS` sets how many runs there are, and `PODSIM_SEED` which.

mod case;
mod choices;
mod flaws;
mod harness;
mod liveness;
mod manifests;
mod play;
mod pure;
mod record;
mod rules;
mod safety;
mod tap;
mod view;

use std::{cell::RefCell, collections::BTreeMap};

use proptest::test_runner::{TestCaseError, TestError, TestRunner};

use self::flaws::Flaw;
use crate::support::{Verdict, ensure, from_environment, seeded};

/// How often each situation came up in which a property has something to say.
#[derive(Debug, Default)]
struct Coverage(BTreeMap<&'static str, usize>);

impl Coverage {
    fn note(&mut self, situation: &'static str, arose: bool) {
        *self.0.entry(situation).or_default() += usize::from(arose);
    }
}

/// Returns what the runs met, or the violation of the smallest case that has one.
fn explore(cases: u32, max_shrink_iters: u32, flaw: Option<Flaw>) -> Result<Coverage, String> {
    let coverage = RefCell::new(Coverage::default());
    let result = TestRunner::new(seeded(cases, max_shrink_iters)).run(&case::any_case(), |case| {
        play::judge(&case, flaw, &mut coverage.borrow_mut()).map_err(TestCaseError::fail)
    });
    match result {
        Ok(()) => Ok(coverage.into_inner()),
        Err(TestError::Fail(violation, case)) => Err(format!("{violation}\n{case:?}")),
        Err(aborted) => panic!("{aborted}"),
    }
}

#[test]
fn every_property_holds() {
    const USUAL: u32 = 300;
    let runs = from_environment("PODSIM_SEEDS", USUAL);
    let Coverage(met) = explore(runs, 100, None).unwrap_or_else(|why| panic!("{why}"));
    println!("{runs} runs: {met:#?}");
    let missed: Vec<_> = met.iter().filter(|(_, count)| **count == 0).collect();
    assert!(runs < USUAL || missed.is_empty(), "these never came up: {missed:?}");
}
