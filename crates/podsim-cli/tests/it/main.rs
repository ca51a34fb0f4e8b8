//! The `podsim` command, run as a user runs it.
#![allow(clippy::unwrap_used)]

mod command;
mod evict;
mod explain;
mod explore;
#[cfg(feature = "live")]
mod live;
#[cfg(unix)]
mod program;
mod reports;
mod run;
#[cfg(unix)]
mod serve;
mod server;
mod timelines;
