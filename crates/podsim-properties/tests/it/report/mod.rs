//! The reporter, judged on what its sink received. `docs/report.md` lists the properties.
//!
//! `PODSIM_SEEDS` sets how many cases each test has, and `PODSIM_SEED` which.

mod handover;
mod payload;
mod pending;
mod queue;
mod watcher;

use std::{cell::RefCell, collections::BTreeMap, fmt::Debug};

use proptest::{
    strategy::Strategy,
    test_runner::{TestCaseError, TestError, TestRunner},
};

use crate::support::{Verdict, ensure, from_environment, seeded};

/// How often the cases reached each situation that a property is about.
#[derive(Debug, Default)]
struct Coverage(BTreeMap<String, usize>);

impl Coverage {
    fn hit(&mut self, situation: &str) {
        self.hit_if(true, situation);
    }

    fn hit_if(&mut self, was_reached: bool, situation: &str) {
        *self.0.entry(situation.to_owned()).or_default() += usize::from(was_reached);
    }
}

/// Returns what the cases reached, or the violation of the smallest case that has one.
fn explore<Case: Debug>(
    cases: u32,
    max_shrink_iters: u32,
    strategy: impl Strategy<Value = Case>,
    judge: impl Fn(&Case, &mut Coverage) -> Verdict,
) -> Result<Coverage, String> {
    let coverage = RefCell::default();
    let mut runner = TestRunner::new(seeded(cases, max_shrink_iters));
    let judge = |case| judge(&case, &mut coverage.borrow_mut()).map_err(TestCaseError::fail);
    match runner.run(&strategy, judge) {
        Ok(()) => Ok(coverage.into_inner()),
        Err(TestError::Fail(violation, case)) => Err(format!("{violation}\n{case:?}")),
        Err(aborted) => panic!("{aborted}"),
    }
}

/// Judges the cases. A property of a situation that they never reach would hold for nothing, so
/// each must be reached: those that `judge` counts, and the `expected` ones.
fn holds<Case: Debug>(
    strategy: impl Strategy<Value = Case>,
    judge: impl Fn(&Case, &mut Coverage) -> Verdict,
    expected: &[&str],
) {
    const CASES: u32 = 300;
    let cases = from_environment("PODSIM_SEEDS", CASES);
    let mut coverage = explore(cases, 200, strategy, judge).unwrap_or_else(|why| panic!("{why}"));
    expected.iter().for_each(|situation| coverage.hit_if(false, situation));
    println!("{cases} cases: {:#?}", coverage.0);
    coverage.0.retain(|_, count| *count == 0);
    assert!(cases < CASES || coverage.0.is_empty(), "never reached: {:?}", coverage.0.keys());
}
