//! Makes a failing plan shorter for as long as it fails in the same way.

use std::thread;

use super::{Explorer, Trial};
use crate::{FailureKind, faults::Fault, run::namesake_thread};

/// Shrinking makes no more runs than this.
const MOST_RUNS: usize = 600;
/// It makes fewer if they are long: this many requests in all.
const MOST_REQUESTS: u64 = 100_000;
/// Most re-aimed plans pass, so this many are tried side by side. The first in order counts.
const AT_ONCE: usize = 4;

/// Leaves out as many of `items` as it can.
///
/// If the items that `attempt` is given still fail, it returns them, less any that played no part.
/// Large pieces are tried first, and it ends when no single item can go.
pub fn minimize<T: Clone>(
    mut items: Vec<T>,
    mut attempt: impl FnMut(Vec<T>) -> Option<Vec<T>>,
) -> Vec<T> {
    let mut size = items.len();
    while size > 0 {
        let (before, mut end) = (items.len(), items.len());
        while end > 0 {
            let start = end.saturating_sub(size);
            if let Some(fewer) = attempt([&items[..start], &items[end..]].concat()) {
                items = fewer;
            }
            end = start.min(items.len());
        }
        size = if size == 1 && items.len() < before { 1 } else { size / 2 }.min(items.len());
    }
    items
}

struct Shrinker<'a> {
    explorer: &'a Explorer<'a>,
    seed: u64,
    failure: &'a FailureKind,
    tried: Vec<Vec<Fault>>,
    requests: u64,
}

impl Explorer<'_> {
    /// The fewest and simplest of `faults` with which `seed` still fails as `failure`. Those
    /// that were `written` keep their `nth`.
    pub fn shrink(
        &self,
        seed: u64,
        faults: Vec<Fault>,
        written: &[Fault],
        failure: &FailureKind,
    ) -> Vec<Fault> {
        let mut shrinker =
            Shrinker { explorer: self, seed, failure, tried: Vec::new(), requests: 0 };
        let mut plan = faults;
        loop {
            plan = minimize(plan, |plan| shrinker.attempt(plan));
            match shorter_plans(&plan)
                .chunks(AT_ONCE)
                .find_map(|plans| shrinker.attempt_together(plans))
            {
                Some(shorter) => plan = shorter,
                None => break,
            }
        }
        let simplifications: [&dyn Fn(&mut Fault); 2] = [
            &|fault| fault.nth = fault.nth.map(|nth| if written.contains(fault) { nth } else { 1 }),
            &|fault| fault.effect = fault.effect.without_delay(),
        ];
        for simplify in simplifications {
            for index in (0..plan.len()).rev() {
                let mut simpler = plan.clone();
                simpler.get_mut(index).into_iter().for_each(simplify);
                if simpler != plan {
                    plan = shrinker.attempt(simpler).unwrap_or(plan);
                }
            }
        }
        plan
    }
}

impl Shrinker<'_> {
    /// The faults of `plan` that strike, if it fails in the same way.
    fn attempt(&mut self, plan: Vec<Fault>) -> Option<Vec<Fault>> {
        self.attempt_together(&[plan])
    }

    /// As [`attempt`](Self::attempt), for the first of `plans` that fails in the same way.
    fn attempt_together(&mut self, plans: &[Vec<Fault>]) -> Option<Vec<Fault>> {
        if self.tried.len() >= MOST_RUNS || self.requests >= MOST_REQUESTS {
            return None;
        }
        let untried: Vec<_> = plans.iter().filter(|plan| !self.tried.contains(plan)).collect();
        let (explorer, seed) = (self.explorer, self.seed);
        let judge = |plan: &[Fault]| explorer.judge(&Trial::derived(seed, plan.to_vec()));
        let reports: Vec<_> = thread::scope(|scope| {
            let start = |plan| namesake_thread().spawn_scoped(scope, move || judge(plan));
            let threads: Vec<_> = untried.iter().map(|plan| start(plan.as_slice())).collect();
            threads.into_iter().map(|thread| thread.ok()?.join().ok()).collect()
        });
        for (plan, report) in untried.into_iter().zip(reports) {
            let report = report.unwrap_or_else(|| judge(plan));
            self.tried.push(plan.clone());
            self.requests += report.requests;
            if report.outcome.is_err_and(|failure| failure.kind == *self.failure) {
                let struck =
                    |fault: &&Fault| report.strikes.iter().any(|strike| strike.fault == **fault);
                return Some(plan.iter().filter(struck).cloned().collect());
            }
        }
        None
    }
}

/// Plans without their first faults, or without one, in which a later fault is aimed anew.
///
/// An early fault often matters only because it made a request repeat or a pod be replaced, which
/// moved the `nth` or the generated name of the fault that does the harm.
fn shorter_plans(plan: &[Fault]) -> Vec<Vec<Fault>> {
    let mut plans = Vec::new();
    let all_before = (2..plan.len()).rev().map(|end| 0..end);
    for dropped in all_before.chain((0..plan.len()).map(|one| one..one + 1)) {
        let rest = [&plan[..dropped.start], &plan[dropped.end..]].concat();
        for moved in dropped.start..rest.len() {
            plans.extend(aimed_earlier(&rest[moved]).map(|fault| {
                let mut plan = rest.clone();
                plan[moved] = fault;
                plan
            }));
        }
    }
    plans
}

fn aimed_earlier(fault: &Fault) -> impl Iterator<Item = Fault> {
    let nth = fault.nth.unwrap_or_default();
    let earlier = (1..nth).rev().take(3).map(|nth| fault.clone().nth(nth));
    let unnamed = fault.name.as_ref().and(fault.nth).map(|_| {
        let mut unnamed = fault.clone();
        unnamed.name = None;
        unnamed
    });
    earlier.chain(unnamed)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_items_that_matter_are_left() {
        for needed in [vec![], vec![0], vec![12], vec![3, 4, 11]] {
            let fails =
                |items: Vec<u32>| needed.iter().all(|item| items.contains(item)).then_some(items);
            assert_eq!(minimize((0..13).collect(), fails), needed);
        }
    }
}
