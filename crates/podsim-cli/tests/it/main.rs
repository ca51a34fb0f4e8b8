//! The `podsim` command, run as a user runs it.
#![allow(clippy::unwrap_used)]

mod command;
mod explain;
mod run;
#[cfg(unix)]
mod serve;
mod server;
mod timelines;
