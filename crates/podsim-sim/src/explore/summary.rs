//! How much a search tried, so that a quiet one means something.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    time::Duration,
};

use podsim_kube::duration;

use crate::{
    Report,
    faults::{FaultKind, Faults},
};

/// How many runs were made, and how often each kind of fault struck.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Summary {
    seeds: u64,
    crash_points: u64,
    requests: u64,
    elapsed: Duration,
    strikes: BTreeMap<FaultKind, u64>,
    warnings: BTreeSet<String>,
}

impl Summary {
    /// A kind that was asked for is listed even if it never strikes.
    pub(crate) fn new(faults: &Faults) -> Self {
        Self { strikes: faults.drawn().map(|kind| (kind, 0)).collect(), ..Self::default() }
    }

    pub(crate) fn add_seed(&mut self, report: &Report<()>) {
        self.seeds += 1;
        self.add(report);
    }

    pub(crate) fn add_crash_point(&mut self, report: &Report<()>) {
        self.crash_points += 1;
        self.add(report);
    }

    fn add(&mut self, report: &Report<()>) {
        self.requests += report.requests;
        self.elapsed = self.elapsed.saturating_add(report.elapsed);
        for strike in &report.strikes {
            *self.strikes.entry(strike.fault.fault_kind()).or_default() += 1;
        }
        // Warnings may name generated objects, and memory must not grow with the seeds.
        let room = 20_usize.saturating_sub(self.warnings.len());
        // A fault may keep a container from ever starting.
        let unmatched = report.unmatched_behaviors.iter().filter(|_| report.strikes.is_empty());
        let unmatched =
            unmatched.map(|index| format!("behavior {} matched no container", index + 1));
        self.warnings.extend(report.warnings.iter().cloned().chain(unmatched).take(room));
    }

    /// How many seeds were run.
    pub fn seeds(&self) -> u64 {
        self.seeds
    }

    /// How many runs the pass that crashes at every write made: two for each write.
    pub fn crash_points(&self) -> u64 {
        self.crash_points
    }

    /// How often this kind of fault struck, in all runs together.
    pub fn struck(&self, kind: FaultKind) -> u64 {
        self.strikes.get(&kind).copied().unwrap_or_default()
    }

    /// What the runs met that podsim does not model.
    pub fn warnings(&self) -> impl Iterator<Item = &str> {
        self.warnings.iter().map(String::as_str)
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} seed{}", self.seeds, if self.seeds == 1 { "" } else { "s" })?;
        if self.crash_points > 0 {
            write!(f, " and {} crash points", self.crash_points)?;
        }
        let elapsed = duration::format(Duration::from_secs(self.elapsed.as_secs()));
        write!(f, ", {} requests, {elapsed} of virtual time", self.requests)?;
        for (index, (kind, count)) in self.strikes.iter().enumerate() {
            write!(f, "{}{kind} {count}", if index == 0 { "\nfaults: " } else { ", " })?;
        }
        Ok(())
    }
}
