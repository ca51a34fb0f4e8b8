//! The library through its public API: plans from snapshots, and cycles against a scripted server.
#![allow(clippy::unwrap_used)]

mod course;
mod filters;
mod journal;
mod policy;
mod server;
mod shell;
mod strategies;
mod support;
