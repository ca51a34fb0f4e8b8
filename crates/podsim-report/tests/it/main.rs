//! The parts of the reporter that need no cluster. `podsim-properties` has the rest.
#![allow(clippy::unwrap_used)]

mod payload;
mod secrets;
mod senders;
mod settings;
mod verdicts;
