//! podsim's scenario format as types: the cluster, what goes wrong in it, the steps and the checks.
//!
//! These types are the format's only definition. The writer is their `Serialize`, and the JSON
//! Schema and the manual's tables come from their `JsonSchema` and their doc comments. `Deserialize`
//! reads what the writer writes. podsim's reader also takes short forms, such as `delete: pod/web`.
//!
//! ```
//! use podsim_story::{Action, Check, Expectation, Story, Subject};
//!
//! let mut story = Story::default();
//! story.steps.push(Action::StopNode("node-1".into()).into());
//! story.steps.push(Expectation::new(Subject::named("node", "node-1"), [Check::Ready(false)]).into());
//! assert!(story.to_yaml()?.contains("- stopNode: node-1\n"));
//! # Ok::<(), podsim_story::WriteError>(())
//! ```
//!
//! The `podsim` crate exports this one as `podsim::story`, so a test needs no dependency on it.

pub mod behavior;
mod built_in;
mod expectation;
mod failure;
pub mod faults;
#[doc(hidden)]
pub mod form;
mod node;
mod pod;
#[doc(hidden)]
pub mod schema;
mod source;
mod spelling;
mod step;
mod story;
mod subject;

pub use behavior::Behavior;
pub use built_in::{BuiltIn, UnknownBuiltIn};
pub use expectation::{Bounds, Check, Expect, Expectation, SINK_KIND};
pub use failure::FailureKind;
pub use faults::{CrashPoint, Fault, FaultKind, Faults, PodDeath, Verb};
pub use form::Invalid;
pub use node::{NodeGroup, NodeSpec};
pub use pod::PodSettings;
pub use podsim_kube::{Quantity, Selector, yaml::WriteError};
pub use source::Source;
pub use step::{
    Action, Cascade, Deletion, KeyChanges, Patch, PatchType, Process, Refused, Step, TaintChange,
    Wait, Watches,
};
pub use story::{Budget, ClusterSpec, ControllerSpec, Invariant, Settles, Story, VERSION, Version};
pub use subject::{Subject, Which, kept_name};
