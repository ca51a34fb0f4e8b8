//! The four views, on written cases and on arbitrary pods.
#![allow(clippy::unwrap_used)]

mod arbitrary;
mod diagnosis;
mod fixture;
mod health;
mod messages;
mod properties;
mod startup;
