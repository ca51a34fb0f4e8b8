//! Judges generated cases and counts the situations that they reach, since a property of a
//! situation that never comes up would hold for nothing.

use std::{cell::RefCell, collections::BTreeMap, fmt::Debug};

use proptest::{
    strategy::Strategy,
    test_runner::{Config, TestCaseError, TestError, TestRunner},
};

use crate::support::{Verdict, from_environment, seeded};

#[derive(Debug, Default)]
pub struct Coverage(pub BTreeMap<String, usize>);

impl Coverage {
    pub fn note(&mut self, situation: &str) {
        self.note_if(true, situation);
    }

    pub fn note_if(&mut self, was_reached: bool, situation: &str) {
        *self.0.entry(situation.to_owned()).or_default() += usize::from(was_reached);
    }
}

/// Returns what the cases reached, or the violation of the smallest case that has one.
pub fn explore<Case: Debug>(
    config: Config,
    strategy: impl Strategy<Value = Case>,
    judge: impl Fn(&Case, &mut Coverage) -> Verdict,
) -> Result<Coverage, String> {
    let coverage = RefCell::default();
    let judge = |case| judge(&case, &mut coverage.borrow_mut()).map_err(TestCaseError::fail);
    match TestRunner::new(config).run(&strategy, judge) {
        Ok(()) => Ok(coverage.into_inner()),
        Err(TestError::Fail(violation, case)) => Err(format!("{violation}\n{case:?}")),
        Err(aborted) => panic!("{aborted}"),
    }
}

/// Judges the cases. They must reach the situations that `judge` counts, and the `expected` ones.
pub fn holds<Case: Debug>(
    strategy: impl Strategy<Value = Case>,
    judge: impl Fn(&Case, &mut Coverage) -> Verdict,
    expected: &[&str],
) {
    const CASES: u32 = 300;
    let cases = from_environment("PODSIM_SEEDS", CASES);
    let mut coverage =
        explore(seeded(cases, 200), strategy, judge).unwrap_or_else(|why| panic!("{why}"));
    expected.iter().for_each(|situation| coverage.note_if(false, situation));
    println!("{cases} cases: {:#?}", coverage.0);
    coverage.0.retain(|_, count| *count == 0);
    assert!(cases < CASES || coverage.0.is_empty(), "never reached: {:?}", coverage.0.keys());
}
