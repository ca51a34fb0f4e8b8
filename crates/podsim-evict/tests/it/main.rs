//! The library through its public API: plans from snapshots, and cycles against a scripted server.
#![allow(clippy::unwrap_used)]

mod filters;
mod policy;
mod shell;
mod strategies;
mod support;
