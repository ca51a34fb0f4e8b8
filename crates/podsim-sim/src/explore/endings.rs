//! Makes the runs without faults that an ending is compared with, each only when it is needed.

use std::sync::OnceLock;

use super::{Explorer, Trial};
use crate::{
    Failure, FailureKind, Pace, Report,
    ending::{self, Comparison, Differences, Ending},
    faults::Faults,
};

/// A toss of a coin comes out the same in this many variants, and in one more run, once in 128 times.
const VARIANTS: usize = 7;
/// On the wall clock each takes minutes.
const VARIANTS_ON_THE_WALL_CLOCK: usize = 2;

#[derive(Default)]
pub(super) struct WithoutFaults {
    /// The first seed. Most seeds end so too, which saves each a run.
    usual: OnceLock<Report<()>>,
    variants: [OnceLock<Report<()>>; VARIANTS],
}

impl Explorer<'_> {
    /// Fails the report of a run with `seed` if it should end as without faults, and does not.
    pub fn compare_ending(&self, seed: u64, report: &mut Report<()>) {
        let Some(ending) = &report.ending else { return };
        let has_died = report.strikes.iter().any(|it| it.fault.fault_kind().strikes_the_cluster());
        report.comparison = Some(match report.strikes[..] {
            [] => Comparison::NoFaultStruck,
            _ if has_died => Comparison::SomethingDied,
            _ => match self.differences(seed, ending) {
                Ok(differences) if differences.is_all_chance() && differences.lines.is_empty() => {
                    Comparison::AllIsChance
                }
                Ok(differences) if differences.lines.is_empty() => Comparison::Made,
                Ok(Differences { lines, .. }) => {
                    let lines = report.secrets.hide(&lines.join("\n")).into_owned();
                    let message =
                        format!("the run does not end as it does without faults:\n{lines}");
                    let kind = FailureKind::DifferentEnding;
                    report.outcome = Err(Failure::new(kind, report.elapsed, message));
                    Comparison::Made
                }
                Err(failure) => {
                    report.outcome = Err(failure);
                    Comparison::Made
                }
            },
        });
    }

    fn differences(&self, seed: u64, found: &Ending) -> Result<Differences, Failure> {
        let run = |seed| (self.run)(&Trial::new(seed, Faults::none()));
        let usual = self.without_faults.usual.get_or_init(|| run(self.first_seed));
        let quick = self.against(usual, found, 1);
        if usual.ending.is_some() && quick.lines.is_empty() {
            return Ok(quick);
        }
        let own = (seed != self.first_seed).then(|| run(seed));
        let own = own.as_ref().unwrap_or(usual);
        own.outcome.clone()?;
        let most = if found.pace == Pace::Virtual { VARIANTS } else { VARIANTS_ON_THE_WALL_CLOCK };
        Ok(self.against(own, found, most))
    }

    /// Compares with `first`, and takes in up to `most` variants for as long as something differs.
    fn against(&self, first: &Report<()>, found: &Ending, most: usize) -> Differences {
        let Some(ending) = &first.ending else { return Differences::default() };
        let mut usual = vec![&ending.summary];
        let mut variants = (1..).zip(&self.without_faults.variants[..most]);
        let mut differences = ending::compare(&usual, &found.summary);
        while !differences.lines.is_empty()
            && let Some((variant, report)) = variants.next()
        {
            // Their seeds are the same for every search, so that a replay comes to the same verdict.
            let trial =
                Trial { variant, ..Trial::new(u64::MAX - u64::from(variant), Faults::none()) };
            usual.extend(
                report.get_or_init(|| (self.run)(&trial)).ending.iter().map(|it| &it.summary),
            );
            differences = ending::compare(&usual, &found.summary);
        }
        differences.lines.iter_mut().for_each(|line| first.secrets.hide_in(line));
        differences
    }
}
