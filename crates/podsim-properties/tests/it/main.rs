//! Properties of the libraries and of the simulator, checked on simulated runs.
#![allow(clippy::unwrap_used)]

mod classify;
mod flawed;
mod generated;
mod recycle;

/// A run makes and drops JSON values by the million.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;
