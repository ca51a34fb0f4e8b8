//! Which sites a run has had, and with which kinds of fault they were struck.

use std::collections::{BTreeMap, BTreeSet};

use super::{FaultKind, Occasion, Site, Verb, draw::kinds_at};

/// A site's objects are told apart up to this many, and so are the times that each came up.
const MOST_NOTED: usize = 64;

/// Sites that differ in nothing but the object's name and the moment within a step.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct SiteKey {
    /// How often the story had acted by then.
    pub step: u32,
    pub controller: String,
    pub occasion: Occasion,
    pub kind: String,
    pub subresource: String,
    pub verb: Verb,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Seen {
    pub count: u32,
    /// For each object, at which counts it came up, from 0.
    pub by_name: BTreeMap<String, Vec<u32>>,
    pub can_conflict: bool,
    pub struck_by: BTreeSet<FaultKind>,
}

/// The sites of one run, or those of the run without faults with the strikes of a whole search.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Coverage {
    pub(super) sites: BTreeMap<SiteKey, Seen>,
    /// What the story did at each step that had a site.
    pub(super) steps: BTreeMap<u32, String>,
}

impl SiteKey {
    pub fn of(site: &Site<'_>, step: u32) -> Self {
        Self {
            step,
            controller: site.controller.to_owned(),
            occasion: site.occasion.class(),
            kind: site.kind(),
            subresource: site.subresource.to_owned(),
            verb: site.verb,
        }
    }

    /// Those of `kinds` that can strike here.
    fn fitting<'a>(&self, kinds: &'a [FaultKind]) -> impl Iterator<Item = &'a FaultKind> {
        let fitting = kinds_at(self.occasion, self.verb);
        kinds.iter().filter(move |kind| fitting.iter().any(|some| some.contains(kind)))
    }
}

impl Seen {
    /// Counts one more site, and returns how many there were before.
    pub(super) fn add(&mut self, site: &Site<'_>, notes_names: bool) -> u32 {
        let index = self.count;
        self.count = index.saturating_add(1);
        self.can_conflict |= site.has_precondition();
        if notes_names && (self.by_name.len() < MOST_NOTED || self.by_name.contains_key(site.name))
        {
            let times = self.by_name.entry(site.name.to_owned()).or_default();
            times.extend((times.len() < MOST_NOTED).then_some(index));
        }
        index
    }
}

impl Coverage {
    /// The same without the sites that none of `kinds` can strike.
    pub(crate) fn for_kinds(mut self, kinds: &[FaultKind]) -> Self {
        self.sites.retain(|key, _| key.fitting(kinds).next().is_some());
        self
    }

    /// Takes in the strikes of another run, at the sites that this one has.
    pub(crate) fn add_strikes(&mut self, other: &Self) {
        for (key, seen) in other.sites.iter().filter(|(_, seen)| !seen.struck_by.is_empty()) {
            self.sites
                .get_mut(key)
                .into_iter()
                .for_each(|own| own.struck_by.extend(&seen.struck_by));
        }
    }

    pub(crate) fn count_sites(&self) -> usize {
        self.sites.len()
    }

    /// How many pairs of a site and a kind that fits it have been struck, and how many there are.
    pub(crate) fn count_pairs(&self, kinds: &[FaultKind]) -> (usize, usize) {
        let pairs = self
            .sites
            .iter()
            .flat_map(|(key, seen)| key.fitting(kinds).map(|it| seen.struck_by.contains(it)));
        pairs.fold((0, 0), |(struck, all), is_struck| (struck + usize::from(is_struck), all + 1))
    }

    /// Describes each site that no fault has struck.
    pub(crate) fn never_struck(&self) -> impl Iterator<Item = String> {
        self.sites.iter().filter(|(_, seen)| seen.struck_by.is_empty()).map(|(key, _)| {
            let SiteKey { controller, verb, kind, subresource, .. } = key;
            let what = match key.occasion {
                Occasion::Request { .. } => format!("{controller}: {verb} {kind} {subresource}"),
                Occasion::StaleableRead { .. } => format!("{controller}: a stale {verb} of {kind}"),
                Occasion::Message => format!("{controller}: a message to the sink"),
                Occasion::Event => format!("{controller}: an event of {kind}"),
                Occasion::InstanceStarts => format!("{controller}: its start"),
                Occasion::Reaction(name) => format!("the cluster: a write of {name}"),
                Occasion::PodStarts => "the cluster: a pod that starts".to_owned(),
                Occasion::NodeRunsPod => "the cluster: the node of a pod that starts".to_owned(),
            };
            match self.steps.get(&key.step) {
                Some(step) => format!("{}, after {step}", what.trim_end()),
                None => format!("{}, at the start", what.trim_end()),
            }
        })
    }
}
