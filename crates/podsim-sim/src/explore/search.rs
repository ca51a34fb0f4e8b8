//! The search: a pass that crashes at every write, then the seeds.

use std::{
    num::NonZero,
    str::FromStr,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    thread,
    time::Duration,
};

use parking_lot::Mutex;

use super::{Explorer, Summary, Trial};
use crate::{
    FailureKind, Report,
    faults::{Aim, CrashPoint, Fault, Faults, Verb},
    run::namesake_thread,
};

/// A search that keeps going ends at this many different failures.
const MOST_GROUPS: usize = 10;

/// Which runs to make.
#[derive(Clone, Debug)]
pub struct Search {
    /// How many seeds, from the explorer's first on.
    pub seeds: u64,
    /// This machine's part of them.
    pub shard: Shard,
    /// Whether to first crash before and after each write in turn, on the first seed.
    pub crash_at_every_write: bool,
    /// Whether to go on after a failure.
    pub keep_going: bool,
    /// How many runs go on at once.
    pub threads: NonZero<usize>,
}

impl Default for Search {
    /// One seed, on all cores.
    fn default() -> Self {
        let threads = thread::available_parallelism().unwrap_or(NonZero::<usize>::MIN);
        Self {
            seeds: 1,
            shard: Shard::default(),
            crash_at_every_write: false,
            keep_going: false,
            threads,
        }
    }
}

impl Search {
    /// How many seeds a test runs that draws faults and does not say.
    pub const DEFAULT_SEEDS: u64 = 100;
}

/// One of several equal parts of a search, written `2/5`. The first is `1/n`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shard {
    offset: u64,
    parts: u64,
}

/// A text that is not a [`Shard`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("a shard is I/N with I from 1 to N, such as 2/5")]
pub struct ShardError;

impl Default for Shard {
    fn default() -> Self {
        Self { offset: 0, parts: 1 }
    }
}

impl FromStr for Shard {
    type Err = ShardError;

    fn from_str(text: &str) -> Result<Self, ShardError> {
        let (part, parts) = text.split_once('/').ok_or(ShardError)?;
        match (part.parse::<u64>(), parts.parse()) {
            (Ok(part @ 1..), Ok(parts)) if part <= parts => Ok(Self { offset: part - 1, parts }),
            _ => Err(ShardError),
        }
    }
}

impl Shard {
    /// How many of `total` runs are this shard's.
    pub fn share_of(self, total: u64) -> u64 {
        total.saturating_sub(self.offset).div_ceil(self.parts)
    }

    /// The place in the whole search of this shard's `index`-th run.
    fn place(self, index: u64) -> u64 {
        index.saturating_mul(self.parts).saturating_add(self.offset)
    }
}

/// What a search came to.
#[derive(Debug)]
pub struct Exploration {
    /// The runs that it made, and the faults that struck them.
    pub summary: Summary,
    /// The runs that failed, by how they did, in the order of the search. Unless the search kept
    /// going there is at most one.
    pub failed: Vec<FailedRuns>,
}

/// Runs that failed in the same way.
#[derive(Debug)]
pub struct FailedRuns {
    /// The first of them. [`Explorer::investigate`] takes it from there.
    pub trial: Trial,
    /// Its report.
    pub report: Report<()>,
    /// How many there were.
    pub count: u64,
    /// The first one's pass of the search, and its index in that.
    place: (Pass, u64),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Pass {
    Learning,
    Crashes,
    Seeds,
}

/// The failures of a search so far.
struct Failures {
    keep_going: bool,
    groups: Mutex<Vec<FailedRuns>>,
}

impl Explorer<'_> {
    /// Runs the search until a run fails, or to its end. `progress` is called after each seed.
    pub fn explore(
        &self,
        faults: &Faults,
        search: &Search,
        progress: &(dyn Fn() + Sync),
    ) -> Exploration {
        let (seeds, mut summary) = (search.shard.share_of(search.seeds), Summary::new(faults));
        let failures = Failures { keep_going: search.keep_going, groups: Mutex::default() };
        let mut aim = Aim::Blind;
        if let Some((trial, report)) = (seeds > 0).then(|| self.learn(faults)).flatten() {
            aim = Aim::At(Arc::new(report.coverage.clone()));
            summary.aim_at(report.coverage.clone());
            // Whoever asks for one seed wants that run, unless no run can be made.
            if report
                .outcome
                .as_ref()
                .is_err_and(|it| search.seeds > 1 || ends_any_search(&it.kind))
            {
                summary.add_seed(&report);
                failures.add((Pass::Learning, 0), (trial, report));
            }
        }
        let summary = Mutex::new(summary);
        if search.crash_at_every_write {
            failures.sweep(Pass::Crashes, u64::MAX, search.threads, &|index| {
                let crash = crash_at(search.shard.place(index))?;
                let scripted = faults.scripted().iter().cloned();
                let trial =
                    Trial::derived(self.first_seed, [crash.clone()].into_iter().chain(scripted));
                let report = self.judge(&trial);
                if report.strikes.iter().any(|strike| strike.fault == crash) {
                    summary.lock().add_crash_point(&report);
                    return Some((trial, report));
                }
                // Past the last write, unless the run failed before it got there.
                summary.lock().note_what_was_possible(&report);
                let without_the_crash = Trial::derived(self.first_seed, faults.scripted().to_vec());
                failures.add((Pass::Crashes, index), (without_the_crash, report));
                None
            });
        }
        failures.sweep(Pass::Seeds, seeds, search.threads, &|index| {
            let seed = self.first_seed.wrapping_add(search.shard.place(index));
            let trial = Trial { aim: aim.clone(), ..Trial::new(seed, faults.clone()) };
            let report = self.judge(&trial);
            summary.lock().add_seed(&report);
            progress();
            Some((trial, report))
        });
        let mut summary = summary.into_inner();
        if failures.groups.lock().is_empty()
            && let Err(failure) = summary.conclude(faults, search.crash_at_every_write)
        {
            let trial = Trial::new(self.first_seed, Faults::none());
            failures.add((Pass::Seeds, 0), (trial, Report::of(Err(failure))));
        }
        Exploration { summary, failed: failures.in_order() }
    }
}

/// Each further run would cost as much, and tell no more.
fn ends_any_search(failure: &FailureKind) -> bool {
    matches!(failure, FailureKind::Blocked | FailureKind::CannotRun)
}

/// Before the first write, after the first, before the second, and so on.
fn crash_at(place: u64) -> Option<Fault> {
    let point = if place.is_multiple_of(2) { CrashPoint::Before } else { CrashPoint::After };
    let nth = u32::try_from(place / 2 + 1).ok()?;
    Some(Fault::crash(point, Duration::ZERO).verb(Verb::Write).nth(nth))
}

type Run = (Trial, Report<()>);

impl Failures {
    /// Takes in a run, and says whether the search goes on after it.
    fn add(&self, place: (Pass, u64), (trial, report): Run) -> bool {
        let Err(failure) = &report.outcome else { return true };
        let mut groups = self.groups.lock();
        let is_alike = |group: &&mut FailedRuns| group.kind() == Some(&failure.kind);
        match groups.iter_mut().find(is_alike) {
            Some(group) if group.place < place => group.count += 1,
            Some(group) => *group = FailedRuns { trial, report, count: group.count + 1, place },
            None => groups.push(FailedRuns { trial, report, count: 1, place }),
        }
        drop(groups);
        !self.is_over()
    }

    fn is_over(&self) -> bool {
        let groups = self.groups.lock();
        groups.len() >= if self.keep_going { MOST_GROUPS } else { 1 }
            || groups.iter().filter_map(FailedRuns::kind).any(ends_any_search)
    }

    /// Makes runs 0 to `count`, until `run` has no more or the search is over.
    fn sweep(
        &self,
        pass: Pass,
        count: u64,
        threads: NonZero<usize>,
        run: &(dyn Fn(u64) -> Option<Run> + Sync),
    ) {
        let (next, end) =
            (AtomicU64::new(0), AtomicU64::new(if self.is_over() { 0 } else { count }));
        let work = || {
            loop {
                let index = next.fetch_add(1, Relaxed);
                if index >= end.load(Relaxed) {
                    return;
                }
                if !run(index).is_some_and(|run| self.add((pass, index), run)) {
                    end.fetch_min(index, Relaxed);
                }
            }
        };
        thread::scope(|scope| {
            for _ in 1..end.load(Relaxed).min(threads.get() as u64) {
                // This thread works too, so the search goes on if no other can start.
                let _ = namesake_thread().spawn_scoped(scope, work);
            }
            work();
        });
    }

    fn in_order(self) -> Vec<FailedRuns> {
        let mut groups = self.groups.into_inner();
        groups.sort_by_key(|group| group.place);
        // Other threads were at later runs when the first one failed.
        groups.truncate(if self.keep_going { MOST_GROUPS } else { 1 });
        groups.iter_mut().filter(|_| !self.keep_going).for_each(|group| group.count = 1);
        groups
    }
}

impl FailedRuns {
    fn kind(&self) -> Option<&FailureKind> {
        self.report.outcome.as_ref().err().map(|failure| &failure.kind)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shards_cover_every_run_once() {
        for total in [0, 1, 2, 3, 10] {
            let mut places = Vec::new();
            for text in ["1/3", "2/3", "3/3"] {
                let shard: Shard = text.parse().unwrap();
                places.extend((0..shard.share_of(total)).map(|index| shard.place(index)));
            }
            places.sort_unstable();
            assert_eq!(places, (0..total).collect::<Vec<_>>());
        }
        for text in ["0/3", "4/3", "1/0", "3", "a/b", "-1/2"] {
            assert_eq!(text.parse::<Shard>(), Err(ShardError));
        }
    }
}
