//! Draws faults at random, which is how they come in combinations.
//!
//! Each seed first draws a mix: which kinds are on, and how sparse each is. Runs then differ in
//! kind, and most have only a few faults. The chance at the i-th site of a sort (one controller,
//! verb and kind of object) is `1 / (i + sparseness)`. So no run's length need be known, a busy
//! kind of object does not starve a quiet one, and faults thin out as a run goes on.

use podsim_api::Stream;
use rand::{RngExt, seq::IndexedRandom};

use super::{
    Effect, FaultKind, Occasion, Site, Verb,
    draw::{Force, effect, pick},
};

/// The dice of one run give no more.
const MOST_FAULTS: u32 = 24;
const SPARSENESS: [u32; 5] = [2, 4, 8, 16, 48];

pub(super) struct Dice {
    mix: Vec<(FaultKind, u32)>,
    left: u32,
}

impl Dice {
    pub fn new(rng: &mut Stream, kinds: &[FaultKind]) -> Self {
        let mut on: Vec<_> = kinds.iter().filter(|_| rng.random_ratio(1, 3)).collect();
        if on.is_empty() {
            on.extend(kinds.choose(rng));
        }
        // It mostly strikes after another fault has made a watcher list again, so it is always on.
        on.extend(kinds.iter().find(|kind| **kind == FaultKind::StaleRead && !on.contains(kind)));
        let mix = on.into_iter().map(|kind| (*kind, pick(rng, &SPARSENESS))).collect();
        Self { mix, left: MOST_FAULTS }
    }

    /// Decides on the `index`-th site of its sort, counting from 0.
    pub fn roll(
        &mut self,
        rng: &mut Stream,
        site: &Site<'_>,
        index: u32,
        allowed: &[FaultKind],
    ) -> Option<Effect> {
        let mix = if self.left == 0 { &[] } else { &self.mix[..] };
        let effect = mix.iter().find_map(|&(kind, sparseness)| {
            let odds = index.saturating_add(sparseness);
            let odds = match (site.occasion, site.verb) {
                // These come about once in a controller's life.
                (Occasion::StaleableRead { .. }, _) => 2,
                // Every controller starts with these, and little hangs on them.
                (Occasion::Request { .. }, Verb::List | Verb::Watch) => odds.saturating_mul(4),
                (Occasion::Event, _) if kind == FaultKind::Crash => odds.saturating_mul(2),
                _ => odds,
            };
            rng.random_ratio(1, odds).then(|| effect(rng, (kind, Force::Any), site, allowed))?
        })?;
        self.left -= 1;
        Some(effect)
    }
}
