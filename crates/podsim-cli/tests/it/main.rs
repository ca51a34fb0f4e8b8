//! The `podsim` command, run as a user runs it.
#![allow(clippy::unwrap_used)]

mod command;
mod evict;
mod explain;
mod explore;
#[cfg(feature = "live")]
mod live;
mod manners;
mod manual;
#[cfg(unix)]
mod program;
mod recordings;
mod reports;
mod run;
mod schema;
#[cfg(unix)]
mod serve;
mod server;
mod sink;
mod timelines;
