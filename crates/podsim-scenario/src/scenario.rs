//! A story, with the places where its parts were written.

use std::ops::{Deref, DerefMut};

use podsim_story::Story;

use crate::Origin;

/// A [`Story`] that can be run. One that is built in code has no places.
#[derive(Clone, Debug, Default)]
pub struct Scenario {
    /// What the scenario says.
    pub story: Story,
    pub(crate) places: SourceMap,
}

impl Scenario {
    /// The same with only the steps at these indices.
    pub(crate) fn with_steps(&self, indices: &[usize]) -> Self {
        let mut scenario = self.clone();
        scenario.steps = indices.iter().filter_map(|&at| self.steps.get(at).cloned()).collect();
        scenario.places.steps =
            indices.iter().filter_map(|&at| self.places.steps.get(at).cloned()).collect();
        scenario
    }
}

impl From<Story> for Scenario {
    fn from(story: Story) -> Self {
        Self { story, places: SourceMap::default() }
    }
}

impl Deref for Scenario {
    type Target = Story;

    fn deref(&self) -> &Story {
        &self.story
    }
}

impl DerefMut for Scenario {
    fn deref_mut(&mut self) -> &mut Story {
        &mut self.story
    }
}

/// Where the items of a story's lists were written, by their indices. Any other index is nowhere.
#[derive(Clone, Debug, Default)]
pub(crate) struct SourceMap {
    pub behaviors: Vec<Origin>,
    pub invariants: Vec<Origin>,
    pub steps: Vec<StepPlaces>,
}

#[derive(Clone, Debug)]
pub(crate) struct StepPlaces {
    pub verb: Origin,
    /// The objects of an `apply`, which may come from other files.
    pub manifests: Vec<Origin>,
}

impl SourceMap {
    pub fn behavior(&self, index: usize) -> Origin {
        self.behaviors.get(index).cloned().unwrap_or_default()
    }

    pub fn invariant(&self, index: usize) -> Origin {
        self.invariants.get(index).cloned().unwrap_or_default()
    }

    pub fn step(&self, index: usize) -> Origin {
        self.steps.get(index).map(|step| step.verb.clone()).unwrap_or_default()
    }

    pub fn manifest(&self, step: usize, index: usize) -> Origin {
        self.steps.get(step).and_then(|step| step.manifests.get(index)).cloned().unwrap_or_default()
    }
}

/// A step or an expectation on one line, as failures quote it.
pub(crate) fn line_of(part: &impl serde::Serialize) -> String {
    podsim_kube::yaml::to_line(part).unwrap_or_else(|cause| cause.to_string())
}
