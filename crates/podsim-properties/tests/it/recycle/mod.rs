//! The warm pool, under generated pools, borrowers, behaviors and faults, with only the rights of
//! its own RBAC. `docs/recycle.md` lists the properties.
//!
//! `PODSIM_SEEDS` sets how many seeds there are, and `PODSIM_SEED` the first.

mod case;
mod ceiling;
mod forgery;
mod late_writes;
mod ledger;
mod overlap;
mod pacing;
mod play;
mod requests;
mod rest;
mod safety;
mod seen;
mod twin;
mod watches;

use std::{
    cell::RefCell,
    ops::Range,
    sync::atomic::{AtomicBool, Ordering},
    time::Duration,
};

use podsim_recycle::{Error, Handler, Noop, Request, Status};
use proptest::test_runner::{Config, RngSeed, TestCaseError, TestError, TestRunner};
use serde_json::{Value, json};

use self::{
    case::Case,
    play::{AtRest, Flaw, Run},
    safety::{Tally, Verdict},
    watches::Watches,
};

const SEEDS: u64 = 200;
/// These are longer, and each is played twice.
const TWIN_SEEDS: u64 = 30;

/// Returns the first violation, with the faults and the timeline of its run.
type Judge = fn(&Case, Flaw, &mut Tally) -> Verdict;

fn seeds(count: u64) -> Range<u64> {
    let variable = |name| std::env::var(name).ok().map(|value| value.parse().expect(name));
    let first = variable("PODSIM_SEED").unwrap_or(0);
    first..first + variable("PODSIM_SEEDS").unwrap_or(count)
}

fn judged_run(
    case: &Case,
    flaw: Flaw,
    watches: Option<Watches>,
    tally: &mut Tally,
) -> Result<Run, String> {
    let run = play::run(case, flaw, AtRest::Restart, watches);
    tally.faults += run.strikes.len();
    safety::judge(case, &run, tally)
        .and(run.milestones.as_ref().map_err(ToString::to_string))
        .map_err(|violation| format!("{violation}\n{}", run.story()))?;
    Ok(run)
}

fn once(case: &Case, flaw: Flaw, tally: &mut Tally) -> Verdict {
    judged_run(&Case { later_steps: Vec::new(), ..case.clone() }, flaw, None, tally).map(drop)
}

fn with_a_twin(case: &Case, flaw: Flaw, tally: &mut Tally) -> Verdict {
    let run = judged_run(case, flaw, Some(Watches::default()), tally)?;
    let twin = play::run(case, flaw, AtRest::Nothing, Some(Watches::default()));
    twin.milestones.as_ref().map_err(|why| format!("in the twin, {why}\n{}", twin.story()))?;
    if !twin::are_comparable(&run, &twin) {
        return Ok(());
    }
    tally.twins += 1;
    twin::judge(&run, &twin).map_err(|violation| format!("{violation}\n{}", run.story()))
}

/// Returns what the runs did, or the violation of the smallest case that has one.
fn explore(judge: Judge, seeds: Range<u64>, flaw: Option<Flaw>) -> Result<Tally, String> {
    let (cases, tally) = (case::any_case(), RefCell::new(Tally::default()));
    for seed in seeds {
        let config = Config {
            cases: 1,
            // Nobody reads the case that catches a deliberate flaw.
            max_shrink_iters: if flaw.is_some() { 0 } else { 60 },
            rng_seed: RngSeed::Fixed(seed),
            failure_persistence: None,
            ..Config::default()
        };
        let result = TestRunner::new(config).run(&cases, |case| {
            let verdict = judge(&case, flaw.unwrap_or(Flaw::NONE), &mut tally.borrow_mut());
            verdict.map_err(TestCaseError::fail)
        });
        match result {
            Ok(()) => {}
            Err(TestError::Fail(why, case)) => {
                let case = json!(case);
                return Err(format!("{why}\n{case}\nreplay: PODSIM_SEED={seed} PODSIM_SEEDS=1"));
            }
            Err(aborted) => panic!("{aborted}"),
        }
    }
    Ok(tally.into_inner())
}

#[test]
fn every_property_holds() {
    let seeds = seeds(SEEDS);
    let tally = explore(once, seeds.clone(), None).unwrap_or_else(|why| panic!("{why}"));
    println!("seeds {seeds:?}: {tally:?}");
    // Properties of pods that are never lent twice, say, would hold for nothing.
    let least = seeds.count() / 20;
    let counts = [tally.regrants, tally.execs, tally.faults, tally.paced_deletes];
    assert!(counts.iter().all(|count| *count >= least), "{tally:?}");
}

/// Judges cases as a failure prints them, one on each line.
fn assert_saved_cases_hold(judge: Judge, cases: &str) {
    for (number, line) in (1..).zip(cases.lines()) {
        let verdict =
            judge(&serde_json::from_str(line).unwrap(), Flaw::NONE, &mut Tally::default());
        verdict.unwrap_or_else(|why| panic!("the case on line {number}: {why}"));
    }
}

/// A pod that comes and goes while its watch is down, and two slow writes before an exec.
#[test]
fn the_rare_cases_that_once_failed_hold() {
    assert_saved_cases_hold(once, include_str!("rare-cases.jsonl"));
}

#[test]
fn a_restart_at_rest_changes_no_later_decision() {
    let seeds = seeds(TWIN_SEEDS);
    let tally = explore(with_a_twin, seeds.clone(), None).unwrap_or_else(|why| panic!("{why}"));
    println!("seeds {seeds:?}: {tally:?}");
    if cfg!(all(target_os = "linux", target_env = "gnu")) {
        assert_eq!(tally.twins, seeds.count(), "a seed did not decide its run");
    }
}

#[test]
fn twins_agree_where_news_meets_a_renewal_or_a_bookmark() {
    assert_saved_cases_hold(with_a_twin, include_str!("twin-cases.jsonl"));
}

#[track_caller]
fn assert_caught(judge: Judge, flaw: Flaw, expected: &str) {
    let violation = explore(judge, 0..SEEDS, Some(flaw)).unwrap_err();
    assert!(violation.starts_with(expected), "{violation}");
}

#[test]
fn a_restart_that_does_nothing_is_caught() {
    let flaw = Flaw { controller: |it| it.strategy("Restart", Noop), ..Flaw::NONE };
    assert_caught(once, flaw, "a second borrower got container");
}

#[test]
fn a_pool_that_is_too_large_is_caught() {
    let pool = |pool: &mut Value| pool["spec"]["capacitySpec"]["poolMax"] = json!(9);
    assert_caught(once, Flaw { pool, ..Flaw::NONE }, "a pass made a pod for which it had no room");
}

#[test]
fn an_update_that_is_too_fast_is_caught() {
    let pool = |pool: &mut Value| pool["spec"]["updateStrategy"]["maxUnavailable"] = json!(9);
    assert_caught(once, Flaw { pool, ..Flaw::NONE }, "a pass took Ready pod");
}

/// Has the first pod that it meets deleted. That is safe, but a restart changes which pod it is.
#[derive(Default)]
struct Remembering(AtomicBool);

impl Handler for Remembering {
    async fn try_recycle(&self, request: Request<'_>) -> Result<Status, Error> {
        let is_first = request.pod.is_some() && !self.0.swap(true, Ordering::Relaxed);
        Ok(if is_first { Status::deleting("the first") } else { Status::succeeded("a later one") })
    }

    fn longest_step(&self) -> Duration {
        Duration::ZERO
    }
}

#[test]
fn a_decision_that_rests_on_memory_is_caught() {
    let flaw = Flaw { controller: |it| it.strategy("Noop", Remembering::default()), ..Flaw::NONE };
    assert_caught(with_a_twin, flaw, "a restart at rest changed a later decision");
}
