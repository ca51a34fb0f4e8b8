//! The `podsim` crate, as its users meet it.
#![allow(clippy::unwrap_used)]

mod aiming;
mod checks;
mod controllers;
mod empty_passes;
mod exec;
mod exhibits;
mod exploring;
mod faults;
mod logging;
mod namesakes;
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
mod outages;
mod traps;
