//! Scenarios on a real cluster, and their histories compared with the simulator's.
//!
//! [`run`] first simulates each scenario, to learn what it needs. It then finds it a cluster and a
//! namespace, and plays it with the runner and the fault layer that the simulator uses. What comes back
//! is a [`History`], which can be kept as text and held against a simulated one.
//!
//! ```
//! use podsim_live::History;
//!
//! let text = "
//! version: 1
//! description: A pod starts.
//! steps:
//!   - apply: {apiVersion: v1, kind: Pod, metadata: {name: web}, spec: {containers: [{name: main, image: web}]}}
//! ";
//! let registry = podsim_scenario::Registry::default();
//! let scenario = podsim_scenario::parse("web.yaml".as_ref(), text, &registry)?.scenario;
//! let history = History::simulated(&scenario, &registry);
//! let kept = History::read(history.to_string().as_bytes())?;
//! assert!(kept.differences_from(&history).is_empty());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! This crate is internal to podsim: its API may change in any release.

mod backend;
mod calendar;
mod cluster;
mod error;
mod feed;
mod history;
mod play;
mod proxy;
mod requirements;
mod session;
mod tidy;

pub use cluster::ClusterSource;
pub use error::Error;
pub use history::{Difference, History, ReadError};
pub use session::{Options, Verdict, run};
