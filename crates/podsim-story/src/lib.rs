//! The types of podsim's scenarios: the cluster that a run starts with, and what goes wrong in it.
//!
//! The `podsim` crate exports these again, so a test needs no dependency on this crate.

pub mod behavior;
mod built_in;
pub mod faults;
mod node;

pub use behavior::Behavior;
pub use built_in::{BuiltIn, UnknownBuiltIn};
pub use faults::{CrashPoint, Fault, FaultKind, Faults, PodDeath, Verb};
pub use node::NodeSpec;
