//! Decides whether expectations hold, write by write, and explains why one does not.

pub(crate) mod custom;
mod events;
mod inspect;
pub(crate) mod partial;
mod tally;

pub(crate) use events::{EventNote, Seen};
pub(crate) use inspect::{WITH_STATUS_COLUMN, node_status};
pub(crate) use tally::{Scene, Scope, Tally};
