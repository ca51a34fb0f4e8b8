//! What needs no simulator. The controller and submissions are tested in `podsim-properties`.
#![allow(clippy::unwrap_used)]

mod data;
mod objects;
mod real_server;
mod samples;
mod settings;
mod specs;
