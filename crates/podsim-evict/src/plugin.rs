//! The extension points, and the names by which a policy reaches them.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use crate::{Args, Candidate, Cycle, Input, strategies};

/// Chooses pods to evict.
///
/// After the API server has refused an eviction it is run again, on the same snapshot. The pods that
/// have been evicted by then are leaving.
pub trait Strategy: Send + Sync {
    /// Calls [`Cycle::evict`] for each pod that should go, the most pressing first.
    fn run(&self, cycle: &mut Cycle<'_>);

    /// What it reads beside nodes and pods.
    fn needs(&self) -> Vec<Input> {
        Vec::new()
    }
}

/// Keeps pods from being evicted. A policy enables it under `filter` or `preEvictionFilter`.
pub trait Filter: Send + Sync {
    /// Why the pod has to stay, if it has to.
    fn objection(&self, pod: &Candidate<'_>, cycle: &Cycle<'_>) -> Option<String>;

    /// What it reads beside nodes and pods.
    fn needs(&self) -> Vec<Input> {
        Vec::new()
    }
}

#[derive(Clone)]
pub(crate) enum Plugin {
    Deschedule(Arc<dyn Strategy>),
    Balance(Arc<dyn Strategy>),
    Filter(Arc<dyn Filter>),
}

impl Plugin {
    /// The list of a profile's `plugins` that enables it.
    pub fn point(&self) -> &'static str {
        match self {
            Self::Deschedule(_) => "deschedule",
            Self::Balance(_) => "balance",
            Self::Filter(_) => "filter",
        }
    }
}

type Build = Box<dyn Fn(&Args<'_>) -> Plugin + Send + Sync>;

/// The plugins that a policy may name. The default has the descheduler's ten strategies.
pub struct Plugins(pub(crate) BTreeMap<String, Build>);

impl Default for Plugins {
    fn default() -> Self {
        strategies::register(Self(BTreeMap::new()))
    }
}

impl Plugins {
    /// Adds a strategy for the `deschedule` list. `build` reads its arguments.
    #[must_use]
    pub fn deschedule<S: Strategy + 'static>(self, name: &str, build: fn(&Args<'_>) -> S) -> Self {
        self.with(name, Box::new(move |args| Plugin::Deschedule(Arc::new(build(args)))))
    }

    /// Adds a strategy for the `balance` list, which runs after every `deschedule` list.
    #[must_use]
    pub fn balance<S: Strategy + 'static>(self, name: &str, build: fn(&Args<'_>) -> S) -> Self {
        self.with(name, Box::new(move |args| Plugin::Balance(Arc::new(build(args)))))
    }

    /// Adds a filter.
    #[must_use]
    pub fn filter<F: Filter + 'static>(self, name: &str, build: fn(&Args<'_>) -> F) -> Self {
        self.with(name, Box::new(move |args| Plugin::Filter(Arc::new(build(args)))))
    }

    fn with(mut self, name: &str, build: Build) -> Self {
        self.0.insert(name.to_owned(), build);
        self
    }
}

impl fmt::Debug for Plugins {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.0.keys()).finish()
    }
}
