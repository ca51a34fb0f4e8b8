//! The `podsim` crate, as its users meet it.
#![allow(clippy::unwrap_used)]

mod checks;
mod controllers;
mod exploring;
mod faults;
mod scenarios;
mod stories;
mod support;
mod tutorial;

#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod determinism;
mod traps;
