//! What a cluster is made of.

use std::collections::BTreeSet;

use podsim_apiserver::Seed;

use crate::{Behavior, BuiltIn, NodeSpec};

/// The settings of a [`Cluster`](crate::Cluster).
#[derive(Clone, Debug, Default)]
pub struct ClusterConfig {
    /// Decides ties and delays.
    pub seed: Seed,
    /// The machines that it starts with.
    pub nodes: Vec<NodeSpec>,
    /// What containers do. The first match wins.
    pub behaviors: Vec<Behavior>,
    /// The parts that do not run.
    pub disabled: BTreeSet<BuiltIn>,
}
