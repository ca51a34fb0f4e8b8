//! The `podsim` command, run as a user runs it.
#![allow(clippy::unwrap_used)]

mod explain;
