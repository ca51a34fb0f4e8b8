//! The format's types, as serde and the manual spell them.
#![allow(clippy::unwrap_used)]

mod reference;
mod spelling;
