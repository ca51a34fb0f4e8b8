//! Draws faults from the seed.
//!
//! Each seed first draws a mix: which kinds are on, and how sparse each is. Runs then differ in
//! kind, and most have only a few faults. The chance at the i-th site of a sort (one controller,
//! verb and kind of object) is `1 / (i + sparseness)`. So no run's length need be known, a busy
//! kind of object does not starve a quiet one, and faults thin out as a run goes on.

use std::time::Duration;

use podsim_api::{Seed, Stream};
use rand::{RngExt, seq::IndexedRandom};

use super::{CrashPoint, Effect, Fault, FaultKind, Occasion, PodDeath, Site, Verb};

/// No run draws more.
const MOST_FAULTS: u32 = 24;
const SPARSENESS: [u32; 5] = [2, 4, 8, 16, 48];
/// A drawn stale view misses at most this many writes to its kind.
const MOST_MISSED_WRITES: u32 = 10;

const LATENCIES_MS: [u64; 5] = [10, 100, 1_000, 5_000, 20_000];
const LAGS_MS: [u64; 5] = [50, 1_000, 5_000, 30_000, 120_000];
const DOWNTIMES_MS: [u64; 6] = [0, 0, 1_000, 10_000, 60_000, 120_000];
const OVERLAPS_MS: [u64; 3] = [1_000, 10_000, 60_000];
const LIFETIMES_MS: [u64; 4] = [0, 1_000, 5_000, 30_000];
/// Too short to be noticed, long enough for NotReady, and long enough for evictions.
const OUTAGES_MS: [u64; 3] = [20_000, 120_000, 480_000];

pub(super) struct Dice {
    rng: Stream,
    mix: Vec<(FaultKind, u32)>,
    left: u32,
}

impl Dice {
    pub fn new(seed: Seed, kinds: &[FaultKind]) -> Self {
        let mut rng = seed.stream("faults");
        let mut on: Vec<_> = kinds.iter().filter(|_| rng.random_ratio(2, 5)).collect();
        if on.is_empty() {
            on.extend(kinds.choose(&mut rng));
        }
        // It mostly strikes after another fault has made a watcher list again, so it is always on.
        on.extend(kinds.iter().find(|kind| **kind == FaultKind::StaleRead && !on.contains(kind)));
        let mix = on.into_iter().map(|kind| (*kind, pick(&mut rng, &SPARSENESS))).collect();
        Self { rng, mix, left: MOST_FAULTS }
    }

    pub fn is_spent(&self) -> bool {
        self.mix.is_empty() || self.left == 0
    }

    /// Decides on the `index`-th site of its sort, counting from 0.
    pub fn roll(&mut self, site: &Site<'_>, index: u32) -> Option<Effect> {
        let rng = &mut self.rng;
        let effect = self.mix.iter().find_map(|&(kind, sparseness)| {
            let odds = index.saturating_add(sparseness);
            let odds = match (site.occasion, site.verb) {
                // These come about once in a controller's life.
                (Occasion::StaleableRead { .. }, _) => 2,
                // Every controller starts with these, and little hangs on them.
                (Occasion::Request { .. }, Verb::List | Verb::Watch) => odds.saturating_mul(4),
                _ => odds,
            };
            rng.random_ratio(1, odds).then(|| effect(rng, kind, site)).flatten()
        })?;
        self.left -= 1;
        Some(effect)
    }
}

/// The kinds of fault that a seed can draw at a site.
pub(super) fn kinds_at(site: &Site<'_>) -> &'static [FaultKind] {
    use FaultKind::*;
    match site.occasion {
        Occasion::Request { .. } if site.verb.is_write() => {
            &[Error, Latency, Crash, SecondInstance, LostAnswer]
        }
        Occasion::Request { .. } => &[Error, Latency, Crash, SecondInstance],
        Occasion::StaleableRead { .. } => &[StaleRead],
        Occasion::Event => &[Lag, DropWatch, Crash],
        Occasion::PodStarts => &[KillPod],
        Occasion::NodeRunsPod => &[KillNode],
    }
}

/// A fault of this kind that a real cluster could show at this site.
fn effect(rng: &mut Stream, kind: FaultKind, site: &Site<'_>) -> Option<Effect> {
    let time = |rng: &mut Stream, choices: &[u64]| Duration::from_millis(pick(rng, choices));
    let fault = match (kind, site.occasion) {
        (FaultKind::Error, Occasion::Request { can_conflict }) => {
            let conflict = if can_conflict { 409 } else { 500 };
            Fault::error(pick(rng, &[429, 503, 500, 500, conflict, conflict]))
        }
        (FaultKind::Latency, Occasion::Request { .. }) => Fault::latency(time(rng, &LATENCIES_MS)),
        (FaultKind::LostAnswer, Occasion::Request { .. }) if site.verb.is_write() => {
            if rng.random_ratio(1, 3) { Fault::timed_out_answer() } else { Fault::lost_answer() }
        }
        (FaultKind::Lag, Occasion::Event) => Fault::lag(time(rng, &LAGS_MS)),
        (FaultKind::DropWatch, Occasion::Event) if rng.random_ratio(1, 4) => Fault::close_watch(),
        (FaultKind::DropWatch, Occasion::Event) => Fault::expire_watch(time(rng, &DOWNTIMES_MS)),
        (FaultKind::StaleRead, Occasion::StaleableRead { writes: writes @ 1.. }) => {
            let missed = rng.random_range(1..=writes.min(MOST_MISSED_WRITES));
            Fault::stale_read_missing(missed)
        }
        (FaultKind::Crash, Occasion::Request { .. }) => Fault::crash(
            pick(rng, &[CrashPoint::Before, CrashPoint::After, CrashPoint::After]),
            time(rng, &DOWNTIMES_MS),
        ),
        (FaultKind::Crash, Occasion::Event) if rng.random_ratio(1, 2) => {
            Fault::crash(CrashPoint::OnEvent, time(rng, &DOWNTIMES_MS))
        }
        (FaultKind::SecondInstance, Occasion::Request { .. }) => {
            Fault::second_instance(time(rng, &OVERLAPS_MS))
        }
        (FaultKind::KillPod, Occasion::PodStarts) => Fault::kill_pod(
            pick(rng, &[PodDeath::Delete, PodDeath::Force, PodDeath::Process]),
            time(rng, &LIFETIMES_MS),
        ),
        (FaultKind::KillNode, Occasion::NodeRunsPod) => {
            Fault::kill_node(time(rng, &OUTAGES_MS), time(rng, &LIFETIMES_MS))
        }
        _ => return None,
    };
    Some(fault.effect)
}

fn pick<T: Copy>(rng: &mut Stream, choices: &[T]) -> T {
    choices[rng.random_range(0..choices.len())]
}
