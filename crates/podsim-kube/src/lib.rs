//! The Kubernetes vocabulary that podsim's crates share. Nothing here does I/O.
//!
//! ```
//! use podsim_kube::{Quantity, Selector};
//!
//! assert_eq!("0.5Gi".parse::<Quantity>()?, "512Mi".parse()?);
//! let selector: Selector = "tier in (web, api), !canary".parse()?;
//! assert!(selector.matches(&[("tier".into(), "web".into())].into()));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! This crate is internal to podsim: its API may change in any release.

pub mod any_version;
mod clock;
pub mod columns;
pub mod cron;
pub mod duration;
pub mod fit;
pub mod names;
pub mod pod;
mod printable;
mod quantity;
mod resources;
mod selector;
mod suggest;
pub mod time;
pub mod yaml;

pub use clock::Clock;
pub use k8s_openapi::jiff;
pub use printable::{printable, shell_word};
pub use quantity::{Quantity, QuantityError};
pub use resources::Resources;
pub use selector::{Selector, SelectorError};
pub use suggest::{alternatives, suggest};

#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { rng_seed: RngSeed::Fixed(0), failure_persistence: None, ..Config::default() }
}
