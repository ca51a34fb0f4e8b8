//! Internal to podsim: the Kubernetes vocabulary that its crates share.

mod printable;
pub mod yaml;

pub use printable::printable;
