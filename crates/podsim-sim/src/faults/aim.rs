//! Decides from its number alone where a seed strikes, given the sites of the run without faults.
//!
//! Seeds come in rounds. In a covering round each pair of a site and a kind of fault falls to one
//! seed, and the pairs that most often break controllers to the first seeds. Every other round
//! leaves it to the dice, from one step of the story on, so that faults meet each other there.

use std::{collections::BTreeSet, sync::Arc};

use podsim_api::{Seed, Stream};
use rand::{
    RngExt,
    seq::{IteratorRandom, SliceRandom},
};

use super::{
    Coverage, FaultKind,
    coverage::{Seen, SiteKey},
    draw::{Force, forms, kinds_at, pick},
};

/// A covering round takes this many seeds, so that the default search has two of each sort,
const SEEDS_PER_ROUND: usize = 25;
/// unless a seed would then get fewer targets than this, or more.
const TARGETS_PER_SEED: (usize, usize) = (4, 24);

/// What a run knows of its sites before it starts.
#[derive(Clone, Debug, Default)]
pub enum Aim {
    /// Nothing, so the dice decide from the first step on.
    #[default]
    Blind,
    /// It is to find them, and draws no fault.
    Learning,
    /// These are the sites of the run without faults.
    At(Arc<Coverage>),
}

/// A fault that is to strike a site, as soon as that has come up `index` times.
pub(super) struct Target {
    pub site: SiteKey,
    pub index: u32,
    pub kind: (FaultKind, Force),
}

/// What one seed does.
pub(super) struct Orders {
    pub targets: Vec<Target>,
    /// From this step on the dice decide at every site. They always do at a site that the run
    /// without faults lacks, since that is on a way to recover from a fault.
    pub dice_from: Option<u32>,
}

type Pair<'a> = (&'a SiteKey, &'a Seen, (FaultKind, Force));

impl Aim {
    pub(super) fn orders(&self, seed: Seed, kinds: &[FaultKind]) -> Orders {
        let sites = match self {
            Self::At(sites) if sites.count_sites() > 0 => sites,
            Self::Learning => return Orders { targets: Vec::new(), dice_from: None },
            _ => return Orders { targets: Vec::new(), dice_from: Some(0) },
        };
        let count = pairs(sites, kinds, &mut seed.stream("count")).len();
        let share = count.div_ceil(SEEDS_PER_ROUND).clamp(TARGETS_PER_SEED.0, TARGETS_PER_SEED.1);
        let seeds = count.div_ceil(share).max(1) as u64;
        let (round, place) = (seed.0 / seeds, (seed.0 % seeds) as usize);
        let mut rng = seed.stream("aim");
        if round % 2 == 1 {
            let steps: BTreeSet<_> = sites.sites.keys().map(|site| site.step).collect();
            // Each step gets its turn, the last one first.
            let turn = (round / 2 * seeds + place as u64) % steps.len() as u64;
            return Orders {
                targets: Vec::new(),
                dice_from: steps.into_iter().nth_back(turn as usize),
            };
        }
        let pairs = pairs(sites, kinds, &mut Seed(round).stream("round"));
        let own = pairs.into_iter().skip(place * share).take(share);
        let target = |(site, seen, (kind, force)): Pair<'_>| {
            // Later rounds try the milder forms too.
            let is_mild = round > 0 && force != Force::Conflict && rng.random_ratio(1, 2);
            let kind = (kind, if is_mild { Force::Any } else { force });
            Target { site: site.clone(), index: moment(seen, &mut rng), kind }
        };
        Orders { targets: own.map(target).collect(), dice_from: None }
    }
}

/// Every pair. Each site comes up once before any comes again, in each of the two ranks of kinds.
fn pairs<'a>(sites: &'a Coverage, kinds: &[FaultKind], rng: &mut Stream) -> Vec<Pair<'a>> {
    let mut ranked = Vec::new();
    for (site, seen) in &sites.sites {
        for (rank, fitting) in kinds_at(site.occasion, site.verb).into_iter().enumerate() {
            let drawn = fitting.iter().filter(|kind| kinds.contains(kind));
            let of_kind =
                |&kind| forms(kind, seen.can_conflict).into_iter().map(move |it| (kind, it));
            let mut forms: Vec<_> = drawn.flat_map(of_kind).collect();
            forms.shuffle(rng);
            for (turn, form) in forms.into_iter().enumerate() {
                ranked.push(((rank, turn, rng.random::<u32>()), (site, seen, form)));
            }
        }
    }
    ranked.sort_by_key(|(order, _)| *order);
    ranked.into_iter().map(|(_, pair)| pair).collect()
}

/// One of the times that a site came up. Each object is as likely, and so is its first time as all later ones.
fn moment(seen: &Seen, rng: &mut Stream) -> u32 {
    let Some(times) = seen.by_name.values().choose(rng) else { return 0 };
    if rng.random_ratio(1, 2) { times[0] } else { pick(rng, times) }
}
