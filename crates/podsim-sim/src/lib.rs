//! One simulated run: virtual time, the seed, faults, the code under test and the history.
//!
//! [`run`] starts a [`World`] on a fresh thread with a paused clock, and returns a [`Report`].
//! Controllers reach the API server through a [`Connection`], which is where [`faults`] strike.
//! [`explore`] repeats a run over seeds and shrinks what it finds.
//!
//! ```
//! use std::time::Duration;
//!
//! let day = Duration::from_hours(24);
//! let report = podsim_sim::run(Default::default(), async move |world| {
//!     tokio::time::sleep(day).await;
//!     world.clock().elapsed()
//! });
//! assert_eq!(report.outcome.unwrap(), day);
//! ```
//!
//! This crate is internal to podsim: its API may change in any release, apart from what the
//! `podsim` crate exports again.

mod checks;
mod connection;
mod controllers;
mod ending;
mod exits;
pub mod explore;
pub mod faults;
mod heartbeat;
mod history;
mod logs;
mod panics;
pub mod real_cluster;
mod recorder;
mod referee;
mod report;
mod run;
mod secrets;
mod settle;
mod setup;
mod state;
mod wording;
mod world;

pub use connection::{Connection, ConnectionBody, SinkError, send_to_sink};
pub use controllers::{Controller, ControllerError, author};
pub use exits::LastWords;
pub use logs::LogLine;
pub use report::{Failure, FailureKind, Life, Report};
pub use run::{run, try_run};
pub use secrets::{Mask, Secrets};
pub use settle::{Calm, Settling};
pub use setup::{Budget, EPOCH, Io, Pace, Setup};
pub use state::{State, Write};
pub use world::World;
