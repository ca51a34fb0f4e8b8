//! How much a search tried, so that a quiet one means something.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    time::Duration,
};

use podsim_kube::duration;

use crate::{
    Failure, FailureKind, Report,
    ending::Comparison,
    faults::{Coverage, FaultKind, Faults},
};

/// So many of the sites that were never struck are named.
const MOST_NAMED: usize = 8;
const NO_CONTROLLER: &str =
    "there is no code under test; start a controller, or give a command after `--`";

/// How many runs were made, and how often each kind of fault struck.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Summary {
    seeds: u64,
    crash_points: u64,
    requests: u64,
    elapsed: Duration,
    strikes: BTreeMap<FaultKind, u64>,
    possible_faults: BTreeSet<FaultKind>,
    drawn: Vec<FaultKind>,
    /// The sites of the run without faults, and what has struck them.
    coverage: Coverage,
    comparisons: BTreeMap<Comparison, u64>,
    has_controllers: bool,
    /// Whether the search came to its end with no failure.
    has_passed: bool,
    /// What has been idle in every run so far; none before the first.
    idle: Option<BTreeMap<String, String>>,
    warnings: BTreeSet<String>,
    chance: BTreeSet<String>,
}

impl Summary {
    /// A kind that was asked for is listed even if it never strikes.
    pub(crate) fn new(faults: &Faults) -> Self {
        let strikes = faults.drawn().map(|kind| (kind, 0)).collect();
        Self { strikes, drawn: faults.drawn().collect(), ..Self::default() }
    }

    pub(crate) fn aim_at(&mut self, sites: Coverage) {
        self.coverage = sites;
    }

    /// The summary of a search of one run, and whether that run could have failed by its faults.
    #[doc(hidden)]
    pub fn of_one_run(faults: &Faults, report: &Report<()>) -> (Self, Result<(), Failure>) {
        let mut summary = Self::new(faults);
        summary.add_seed(report);
        let verdict = if report.outcome.is_ok() { summary.conclude(faults, false) } else { Ok(()) };
        (summary, verdict)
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
        self.note_what_was_possible(report);
        self.coverage.add_strikes(&report.coverage);
        self.chance.extend(report.chance.iter().cloned());
        if let Some(comparison) = report.comparison {
            *self.comparisons.entry(comparison).or_default() += 1;
        }
        // Warnings may name generated objects, and memory must not grow with the seeds.
        let room = 20_usize.saturating_sub(self.warnings.len());
        self.warnings.extend(report.warnings.iter().take(room).cloned());
        let unmatched = report.unmatched_behaviors.iter();
        let unmatched = unmatched.map(|it| it.describe(&format!("behavior {}", it.behavior + 1)));
        let mut idle = report.idle.clone();
        idle.extend(unmatched.map(|what| (what, String::new())));
        self.idle.get_or_insert_with(|| idle.clone()).retain(|what, _| idle.contains_key(what));
    }

    pub(crate) fn note_what_was_possible(&mut self, report: &Report<()>) {
        self.possible_faults.extend(&report.possible_faults);
        self.has_controllers |= report.lives().next().is_some();
    }

    /// Ends a search in which no run has failed. It is an error if its faults had nothing to strike.
    pub(crate) fn conclude(
        &mut self,
        faults: &Faults,
        crashes_at_writes: bool,
    ) -> Result<(), Failure> {
        if self.seeds + self.crash_points == 0 {
            return Ok(());
        }
        self.has_passed = true;
        let line = |(what, why): (String, String)| {
            if why.is_empty() { what } else { format!("{what}: {why}") }
        };
        self.warnings.extend(self.idle.take().into_iter().flatten().map(line));
        self.warnings.extend(self.why_no_ending_was_compared());

        let (possible, futile): (Vec<_>, Vec<_>) =
            faults.drawn().partition(|kind| self.possible_faults.contains(kind));
        let lack =
            |kind: &FaultKind| format!("`{kind}` had nothing to strike: it needs {}", kind.needs());
        if crashes_at_writes
            && !self.possible_faults.contains(&FaultKind::LateWrite)
            && self.crash_points == 0
        {
            return Err(self.empty("there was no write of a controller to crash at"));
        }
        match futile.first() {
            Some(only) if possible.is_empty() && futile.len() == 1 => {
                return Err(self.empty(&lack(only)));
            }
            Some(_) if possible.is_empty() => {
                return Err(self.empty("the faults had nothing to strike"));
            }
            Some(_)
                if !self.has_controllers && futile.iter().any(|it| it.strikes_a_controller()) =>
            {
                self.warnings.insert(format!("only pods and nodes met faults: {NO_CONTROLLER}"));
            }
            // Whoever asks for most kinds does not expect each of them to fit.
            _ if faults.drawn().count() * 2 > FaultKind::ALL.len() => {}
            _ => self.warnings.extend(futile.iter().map(lack)),
        }
        if !possible.is_empty() && self.seeds > 0 && self.strikes.values().all(|count| *count == 0)
        {
            self.warnings.insert("no fault struck; run more seeds".to_owned());
        }
        Ok(())
    }

    fn empty(&self, what: &str) -> Failure {
        let note =
            if self.has_controllers { String::new() } else { format!("\nnote: {NO_CONTROLLER}") };
        let message = format!("nothing was tested: {what}{note}");
        Failure::new(FailureKind::NothingChecked, Duration::ZERO, message)
    }

    fn why_no_ending_was_compared(&self) -> Option<String> {
        let cause = match self.comparisons.keys().next_back()? {
            _ if self.endings_compared() > 0 => return None,
            Comparison::AllIsChance => "all of the summary differs between runs without faults too",
            Comparison::SomethingDied => "a pod or a node died in each run that met a fault",
            Comparison::NoFaultStruck | Comparison::Made => "no fault struck",
        };
        Some(format!("the comparison with the ending without faults checked nothing: {cause}"))
    }

    fn comparisons(&self, comparison: Comparison) -> u64 {
        self.comparisons.get(&comparison).copied().unwrap_or_default()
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

    /// Each kind of fault that was drawn or that struck, and how often it struck.
    pub fn strikes(&self) -> impl Iterator<Item = (FaultKind, u64)> {
        self.strikes.iter().map(|(kind, count)| (*kind, *count))
    }

    /// How many sites the run without faults has for the drawn ones. A site is what one controller
    /// does with one verb and kind of object after one step of the story.
    pub fn sites_seen(&self) -> usize {
        self.coverage.count_sites()
    }

    /// How many of those a fault has struck.
    pub fn sites_struck(&self) -> usize {
        self.sites_seen() - self.sites_never_struck().count()
    }

    /// The others, described.
    pub fn sites_never_struck(&self) -> impl Iterator<Item = String> {
        self.coverage.never_struck()
    }

    /// How many requests the controllers made, in all runs together.
    pub fn requests(&self) -> u64 {
        self.requests
    }

    /// How many runs had their ending compared with that without faults.
    pub fn endings_compared(&self) -> u64 {
        self.comparisons(Comparison::Made)
    }

    /// How many runs met faults and could not be compared, mostly because a pod or a node died.
    pub fn endings_passed_over(&self) -> u64 {
        self.comparisons(Comparison::SomethingDied) + self.comparisons(Comparison::AllIsChance)
    }

    /// The known reasons why a seed may not give the same run twice.
    pub fn may_not_repeat(&self) -> impl Iterator<Item = &str> {
        self.chance.iter().map(String::as_str)
    }

    /// What the runs met that podsim does not model, and the checks that had nothing to look at.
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
        if self.sites_seen() > 0 {
            let (struck, seen) = (self.sites_struck(), self.sites_seen());
            let (pairs, all) = self.coverage.count_pairs(&self.drawn);
            write!(
                f,
                "\nsites: {struck} of {seen} struck, in {pairs} of the {all} ways that fit them"
            )?;
            // One seed is not meant to strike them all, nor is a search that a failure has ended.
            let named = if self.has_passed && self.seeds > 1 { MOST_NAMED } else { 0 };
            self.sites_never_struck()
                .take(named)
                .try_for_each(|it| write!(f, "\n  never struck: {it}"))?;
            if named > 0 && seen - struck > named {
                write!(f, "\n  and {} more", seen - struck - named)?;
            }
        }
        if !self.comparisons.is_empty() {
            let (compared, passed_over) = (self.endings_compared(), self.endings_passed_over());
            write!(f, "\nendings: {compared} compared, {passed_over} passed over")?;
        }
        self.may_not_repeat().try_for_each(|cause| write!(f, "\na seed may not repeat: {cause}"))
    }
}
