//! Kubelets, a scheduler and the built-in controllers, on virtual time.
//!
//! One task drives every part as a discrete-event loop: all pending changes are observed, one unit
//! of due work is done, and so on until nothing is due. No part polls, and no part's view is stale.
//! A part gets to its work a few seeded milliseconds after that falls due, and a fault can make it later.
//!
//! An admission plugin can refuse a part's write or make it wait. The part then tries again with a
//! back-off, or is parked while the others go on.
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

// A write that is refused must be tried again, so no result may be dropped.
#![warn(clippy::let_underscore_must_use, clippy::let_underscore_future, clippy::unused_result_ok)]

mod cluster;
mod config;
mod controllers;
mod frame;
#[cfg(test)]
mod harness;
#[cfg(test)]
mod held_up;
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
