//! What every component is built on: the loop, its view of the world, queues and events.

mod client;
mod component;
mod context;
pub(crate) mod decode;
mod engine;
mod events;
mod gate;
mod lookup;
mod observed;
mod pace;
mod queue;
mod recent;
mod sets;
mod specs;
pub(crate) mod time;

pub(crate) use client::Client;
pub(crate) use component::{CONTROLLER_MANAGER, Component, Slot, Worked, ignore_not_found};
pub(crate) use context::{Context, Wakeup};
pub use engine::Overrun;
pub(crate) use engine::{Engine, Step};
pub(crate) use events::{EventExpiry, Recorder, Severity, Subject};

pub(crate) use lookup::Lookup;
pub(crate) use observed::{Key, Observed};
pub(crate) use pace::{Pace, Reaction, USUAL_REACTION};
pub(crate) use queue::Queue;
pub(crate) use sets::Sets;
pub(crate) use specs::LentSpec;
