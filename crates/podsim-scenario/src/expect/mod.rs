//! Decides whether expectations hold, write by write, and explains why one does not.

pub(crate) mod custom;
mod inspect;
mod objects;
pub(crate) mod partial;
mod tally;

pub(crate) use inspect::{WITH_STATUS_COLUMN, node_status};
pub(crate) use objects::{EventNote, Objects};
pub(crate) use tally::{Scene, Scope, Tally};
