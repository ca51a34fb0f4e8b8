//! Kubelets, a scheduler and the built-in controllers, on virtual time.
//!
//! One task drives every part as a discrete-event loop: all pending changes are observed, one unit
//! of due work is done, and so on until nothing is due. No part polls, and no part's view is stale.
//!
//! ```
//! use podsim_apiserver::{ApiServer, Config, ResourceId, Seed};
//! use podsim_cluster::{Cluster, ClusterConfig};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() {
//! let clock = podsim_kube::Clock::wall();
//! let server = ApiServer::new(Config { clock, seed: Seed::default(), bare: false, version: Default::default() });
//! Cluster::start(server.clone(), ClusterConfig::default());
//! assert!(server.get(&ResourceId::SERVICE_ACCOUNTS, "default", "default").is_some());
//! # }
//! ```
//!
//! This crate is internal to podsim: its API may change in any release.

mod cluster;
mod config;
mod controllers;
mod frame;
#[cfg(test)]
mod harness;
mod invariants;
mod kubelet;
mod label_index;
mod parts;
mod scheduler;
mod unmodelled;

pub use cluster::Cluster;
pub use config::ClusterConfig;
pub use frame::Overrun;
pub use invariants::{Invariant, Violation};
pub use kubelet::KubeletError;
pub use podsim_story::{Behavior, BuiltIn, NodeSpec, behavior};
