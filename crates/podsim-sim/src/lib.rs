//! One simulated run: virtual time, the seed, faults, the code under test and the history.
//!
//! [`run`] starts a [`World`] on a fresh thread with a paused clock, and returns a [`Report`]. The
//! cluster is a [`Backend`] that the caller brings, in memory or real. Controllers reach it through
//! a [`Connection`], which is where [`faults`] strike. [`explore`] repeats a run over seeds and
//! shrinks what it finds.
//!
//! This crate is internal to podsim: its API may change in any release, apart from what the
//! `podsim` crate exports again.

mod backend;
mod checks;
mod conclusion;
mod connection;
mod content;
mod controllers;
pub mod diagnostic;
mod ending;
mod exits;
pub mod explore;
mod failure;
pub mod faults;
mod heartbeat;
mod history;
mod limits;
mod logs;
mod objects;
mod panics;
pub mod real_cluster;
mod refusals;
mod report;
mod run;
mod secrets;
mod settle;
mod setup;
mod state;
mod wording;
mod world;

pub use backend::{Backend, HoldUp, Intervention, Process};
pub use connection::{Connection, ConnectionBody, Interference};
pub use content::content;
pub use controllers::{Actor, Controller, ControllerError, Pod, Running, author};
pub use exits::ExitReporter;
pub use failure::{Evidence, Failure};
pub use history::{CallRecord, Entry, InstanceId, Life, Oracle, Progress};
pub use logs::{LogLine, Printing};
pub use objects::Objects;
pub use podsim_story::FailureKind;
pub use report::Report;
pub use run::run;
pub use secrets::{Mask, Secrets};
pub use settle::{FaultPause, Settling};
pub use setup::{Budget, EPOCH, Io, Pace, Setup};
pub use state::{State, Write};
pub use tracing::level_filters::LevelFilter;
pub use wording::{clipped, reference};
pub use world::World;
