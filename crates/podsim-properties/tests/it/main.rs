//! Properties of the libraries and of the simulator, checked on simulated runs.
#![allow(clippy::unwrap_used)]

mod classify;
mod coverage;
mod evict;
mod flawed;
mod generated;
mod held_up;
mod loadtest;
mod recycle;
mod report;
mod support;

/// A run makes and drops JSON values by the million.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;
