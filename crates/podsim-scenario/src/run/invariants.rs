//! A scenario's own invariants, checked after every write and as time passes.

use k8s_openapi::jiff::Timestamp;

use super::{Runner, Verdict};
use crate::expect::Tally;
use crate::scenario::line_of;
use crate::{Bounds, Expectation, Failure, FailureKind, Invariant, Origin, Scenario};

#[derive(Clone, Copy, PartialEq)]
enum Rule {
    Always,
    Never,
    Stays,
}

/// One invariant in a run.
pub(super) struct Guard<'a> {
    pub tally: Tally,
    rule: Rule,
    expectation: &'a Expectation,
    origin: Origin,
    /// It has come to apply: the subject of `always` exists, or `stays` has held.
    armed: bool,
}

impl<'a> Guard<'a> {
    pub fn all_of(scenario: &'a Scenario) -> Vec<Self> {
        let invariants = scenario.invariants.iter().enumerate();
        invariants.filter_map(|(at, it)| Self::new(it, scenario.places.invariant(at))).collect()
    }

    /// `None` for those that are about the whole run and not about objects.
    fn new(invariant: &'a Invariant, origin: Origin) -> Option<Self> {
        let (rule, expectation) = match invariant {
            Invariant::Always(expectation) => (Rule::Always, expectation),
            Invariant::Never(expectation) => (Rule::Never, expectation),
            Invariant::Stays(expectation) => (Rule::Stays, expectation),
            _ => return None,
        };
        Some(Self {
            tally: Tally::new(expectation.clone()),
            rule,
            expectation,
            origin,
            armed: false,
        })
    }

    fn is_broken(&mut self) -> bool {
        let holds = self.tally.holds();
        self.armed |= match self.rule {
            Rule::Always => !self.tally.is_empty(),
            Rule::Never => self.tally.scope().is_some(),
            Rule::Stays => holds,
        };
        self.armed && holds == (self.rule == Rule::Never)
    }

    fn never_applied(&self) -> bool {
        let Expectation { count, checks, .. } = self.expectation;
        let asks_for_absence = checks.is_empty() && *count == Some(Bounds::exactly(0));
        !(self.armed || asks_for_absence && self.tally.holds())
    }
}

impl Runner<'_> {
    pub(super) fn check_invariants(&mut self, at: Timestamp) -> Verdict {
        match self.guards.iter_mut().position(Guard::is_broken) {
            Some(index) => Err(self.broken(&self.guards[index], at, "this invariant was broken")),
            None => Ok(()),
        }
    }

    pub(super) fn conclude_invariants(&mut self) -> Verdict {
        match self.guards.iter().find(|guard| guard.never_applied()) {
            Some(guard) => {
                let message = "the run ended, and this invariant never came to apply";
                let mut failure = self.broken(guard, self.now(), message);
                // Like an unmet expectation, and unlike a breach, it follows from too few steps.
                if let FailureKind::Check(name) = failure.kind.clone() {
                    failure.kind = FailureKind::Step(name);
                }
                Err(failure)
            }
            None => Ok(()),
        }
    }

    fn broken(&self, guard: &Guard<'_>, at: Timestamp, message: &str) -> Failure {
        let label = match guard.rule {
            Rule::Always => "always",
            Rule::Never => "never",
            Rule::Stays => "stays",
        };
        let kind = FailureKind::Check(format!("{label}: {}", line_of(guard.expectation)));
        let during = self.step_origin().place();
        let during = during
            .map(|place| format!(", by the time of the step on line {}", place.line))
            .unwrap_or_default();
        let mut failure =
            self.failure(kind, guard.origin.clone(), at, format!("{message}{during}"));
        failure.evidence = self.evidence(label, guard.expectation, &guard.tally);
        failure
    }
}
