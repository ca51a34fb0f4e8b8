//! The search: a pass that crashes at every write, then the seeds.

use std::{
    num::NonZero,
    str::FromStr,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    thread,
    time::Duration,
};

use parking_lot::Mutex;

use super::{Explorer, Summary, Trial};
use crate::{
    Report,
    faults::{CrashPoint, Fault, Faults, Verb},
    run::namesake_thread,
};

/// Which runs to make.
#[derive(Clone, Debug)]
pub struct Search {
    /// How many seeds, from the explorer's first on.
    pub seeds: u64,
    /// This machine's part of them.
    pub shard: Shard,
    /// Whether to first crash before and after each write in turn, on the first seed.
    pub crash_at_every_write: bool,
    /// How many runs go on at once.
    pub threads: NonZero<usize>,
}

impl Default for Search {
    /// One seed, on all cores.
    fn default() -> Self {
        let threads = thread::available_parallelism().unwrap_or(NonZero::<usize>::MIN);
        Self { seeds: 1, shard: Shard::default(), crash_at_every_write: false, threads }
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
    /// The first run that failed. [`Explorer::investigate`] takes it from there.
    pub failed: Option<(Trial, Report<()>)>,
}

impl Explorer<'_> {
    /// Runs the search until a run fails. `progress` is called after each seed.
    pub fn explore(
        &self,
        faults: &Faults,
        search: &Search,
        progress: &(dyn Fn() + Sync),
    ) -> Exploration {
        let summary = Mutex::new(Summary::new(faults));
        let mut failed = None;
        if search.crash_at_every_write {
            failed = sweep(u64::MAX, search.threads, &|index| {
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
                report.outcome.is_err().then_some((without_the_crash, report))
            });
        }
        let failed = failed.or_else(|| {
            sweep(search.shard.share_of(search.seeds), search.threads, &|index| {
                let seed = self.first_seed.wrapping_add(search.shard.place(index));
                let trial = Trial::new(seed, faults.clone());
                let report = self.judge(&trial);
                summary.lock().add_seed(&report);
                progress();
                Some((trial, report))
            })
        });
        let mut summary = summary.into_inner();
        let failed = failed.or_else(|| {
            let failure = summary.conclude(faults, search.crash_at_every_write).err()?;
            Some((Trial::new(self.first_seed, Faults::none()), Report::of(Err(failure))))
        });
        Exploration { summary, failed }
    }
}

/// Before the first write, after the first, before the second, and so on.
fn crash_at(place: u64) -> Option<Fault> {
    let point = if place.is_multiple_of(2) { CrashPoint::Before } else { CrashPoint::After };
    let nth = u32::try_from(place / 2 + 1).ok()?;
    Some(Fault::crash(point, Duration::ZERO).verb(Verb::Write).nth(nth))
}

type Run = (Trial, Report<()>);

/// Makes runs 0 to `count`, or until `run` has no more, and returns the first that fails.
fn sweep(
    count: u64,
    threads: NonZero<usize>,
    run: &(dyn Fn(u64) -> Option<Run> + Sync),
) -> Option<Run> {
    let (next, end) = (AtomicU64::new(0), AtomicU64::new(count));
    let failures = Mutex::new(Vec::new());
    let work = || {
        loop {
            let index = next.fetch_add(1, Relaxed);
            if index >= end.load(Relaxed) {
                return;
            }
            match run(index) {
                Some((_, report)) if report.outcome.is_ok() => continue,
                Some(failed) => failures.lock().push((index, failed)),
                None => {}
            }
            end.fetch_min(index, Relaxed);
        }
    };
    thread::scope(|scope| {
        for _ in 1..count.min(threads.get() as u64) {
            // This thread works too, so the search goes on if no other can start.
            let _ = namesake_thread().spawn_scoped(scope, work);
        }
        work();
    });
    failures.into_inner().into_iter().min_by_key(|(index, _)| *index).map(|(_, failed)| failed)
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
