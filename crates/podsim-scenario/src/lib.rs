//! The reader of scenario files, and the runner that plays them. `podsim-story` defines the format.
//!
//! [`load`] or [`find`] reads a [`Scenario`], or reports every mistake in it. [`simulate`] plays it
//! in memory. The [`Runner`] itself knows only a world, whose backend may as well be a real cluster.
//!
//! ```
//! use podsim_scenario::{Options, Registry, parse, simulate};
//!
//! let text = "{version: 1, description: No pod comes., steps: [{expect: {object: pod/web, ready: true}}]}";
//! let registry = Registry::default();
//! let scenario = parse("absent.yaml".as_ref(), text, &registry)?.scenario;
//! assert!(simulate(&scenario.into(), &registry, Options::default()).failure.is_some());
//! # Ok::<(), podsim_scenario::Mistakes>(())
//! ```
//!
//! This crate is internal to podsim: its API may change in any release.

mod expect;
mod explore;
#[cfg(feature = "generate")]
pub mod generate;
mod journal;
mod kinds;
mod outline;
pub mod page;
mod read;
mod registry;
mod run;
mod running_world;
mod scenario;
mod schema;
mod secrets;
mod simulate;
mod simulated;
mod sink;
pub mod timeline;
mod trace;
mod under_test;
mod views;

pub use explore::{Explored, Saved, Shrunk, explore};
pub use journal::Journal;
pub use kinds::Kind;
pub use podsim_sim::diagnostic::{Diagnostic, Origin, Severity};
pub use podsim_sim::{Evidence, Failure, FailureKind};
pub use podsim_story::{
    Action, Bounds, Budget, Cascade, Check, ControllerSpec, Deletion, Expect, Expectation,
    Invariant, KeyChanges, Patch, PatchType, Refused, Settles, Step, Story, Subject, Wait, Which,
};
pub use read::{Found, Loaded, Mistakes, find, load, load_fault_plan, parse, parse_cluster};
pub use registry::{ControllerKind, PodFacts, Registry, Wiring};
pub use run::{Runner, STEP_WRITER};
pub use running_world::{play_in, take_steps};
pub use scenario::Scenario;
pub use schema::json_schema;
pub use simulate::{Options, Outcome, simulate};
pub use simulated::Simulated;
pub use sink::{Message, Sink};
pub use timeline::Timeline;
pub use trace::trace_of;
pub use under_test::start_controllers;
pub use views::{Choices, View};
