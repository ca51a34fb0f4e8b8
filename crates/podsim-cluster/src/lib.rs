//! Kubelets, a scheduler and the built-in controllers, on virtual time.
//!
//! One task drives every part as a discrete-event loop: all pending changes are observed, one unit
//! of due work is done, and so on until nothing is due. No part polls, and no part's view is stale.
//!
//! This crate is internal to podsim: its API may change in any release.

pub mod behavior;
mod cluster;
mod config;
mod controllers;
mod frame;
#[cfg(test)]
mod harness;
mod invariants;
mod kubelet;
mod label_index;
mod node_spec;
mod parts;
mod scheduler;
mod unmodelled;

pub use behavior::Behavior;
pub use cluster::Cluster;
pub use config::{BuiltIn, ClusterConfig, UnknownBuiltIn};
pub use frame::Overrun;
pub use invariants::{Invariant, Violation};
pub use kubelet::KubeletError;
pub use node_spec::NodeSpec;
