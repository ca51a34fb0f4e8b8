//! What needs no simulator. The controller and submissions are tested in `podsim-properties`.
#![allow(clippy::unwrap_used)]

mod data;
#[cfg(unix)]
mod fetching;
mod objects;
mod real_server;
mod samples;
mod secrets;
mod settings;
mod specs;
