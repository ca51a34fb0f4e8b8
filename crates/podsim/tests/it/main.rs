//! The `podsim` crate, as its users meet it.
#![allow(clippy::unwrap_used)]

mod checks;
mod controllers;
mod empty_passes;
mod exec;
mod exploring;
mod faults;
mod races;
mod scenarios;
mod secrecy;
mod sound_controllers;
mod stories;
mod support;
mod tutorial;
mod values;

#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod crashes;
#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod determinism;
#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod mocks;
mod traps;
