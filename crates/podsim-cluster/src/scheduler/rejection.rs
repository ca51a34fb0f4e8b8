//! Why a node is refused, and how the scheduler words that for a whole cluster.

use std::{collections::BTreeMap, fmt};

/// The first filter that a node fails.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Rejection {
    NotNamed,
    Cordoned,
    Taint,
    NodeAffinity,
    Ports,
    /// Too little is left, which [`super::load::Load::lacking`] can detail.
    Resources,
    ClaimInUse,
    VolumeElsewhere,
    NoVolume,
    SpreadLabel,
    Spread,
    PodAffinity,
    AntiAffinity,
    OthersAntiAffinity,
}

impl Rejection {
    /// Whether it may pass once other pods have left the node.
    pub fn yields_to_preemption(self) -> bool {
        matches!(
            self,
            Self::Ports
                | Self::Resources
                | Self::ClaimInUse
                | Self::Spread
                | Self::AntiAffinity
                | Self::OthersAntiAffinity
        )
    }

    pub fn message(self) -> &'static str {
        match self {
            Self::NotNamed => "node(s) didn't satisfy plugin(s) [NodeAffinity]",
            Self::Cordoned => "node(s) were unschedulable",
            Self::Taint => "node(s) had untolerated taint(s)",
            Self::NodeAffinity => "node(s) didn't match Pod's node affinity/selector",
            Self::Ports => "node(s) didn't have free ports for the requested pod ports",
            Self::Resources => "Insufficient",
            Self::ClaimInUse => {
                "node(s) unavailable due to PersistentVolumeClaim with ReadWriteOncePod access mode already in-use by another pod"
            }
            Self::VolumeElsewhere => "node(s) didn't match PersistentVolume's node affinity",
            Self::NoVolume => "node(s) didn't find available persistent volumes to bind",
            Self::SpreadLabel => {
                "node(s) didn't match pod topology spread constraints (missing required label)"
            }
            Self::Spread => "node(s) didn't match pod topology spread constraints",
            Self::PodAffinity => "node(s) didn't match pod affinity rules",
            Self::AntiAffinity => "node(s) didn't match pod anti-affinity rules",
            Self::OthersAntiAffinity => "node(s) didn't satisfy existing pods anti-affinity rules",
        }
    }
}

/// How many nodes gave each reason. It prints as `0/3 nodes are available: …`.
pub(super) struct Summary<'a> {
    nodes: usize,
    counts: BTreeMap<Reason<'a>, usize>,
}

/// One line of a [`Summary`].
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Reason<'a> {
    Text(&'static str),
    Lacks(&'a str),
}

impl<'a> Summary<'a> {
    pub fn new(nodes: usize) -> Self {
        Self { nodes, counts: BTreeMap::new() }
    }

    pub fn add(&mut self, reason: Reason<'a>, nodes: usize) {
        if nodes > 0 {
            *self.counts.entry(reason).or_default() += nodes;
        }
    }
}

impl fmt::Display for Summary<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let line = |(reason, count): (&Reason<'_>, &usize)| match reason {
            Reason::Text(text) => format!("{count} {text}"),
            Reason::Lacks("pods") => format!("{count} Too many pods"),
            Reason::Lacks(resource) => format!("{count} Insufficient {resource}"),
        };
        // Kubernetes sorts the finished lines as text, so 10 comes before 9.
        let mut lines: Vec<_> = self.counts.iter().map(line).collect();
        lines.sort();
        f.write_str(&unavailable(self.nodes, &lines.join(", ")))
    }
}

/// The sentence that says that none of the nodes will do.
pub(super) fn unavailable(nodes: usize, why: &str) -> String {
    format!("0/{nodes} nodes are available: {why}.")
}
