//! The reporter, judged on what its sink received. `docs/report.md` lists the properties.
//!
//! `PODSIM_SEEDS` sets how many cases each test has, and `PODSIM_SEED` which.

mod example;
mod handover;
mod late_writes;
mod payload;
mod pending;
mod queue;
mod removal;
mod watcher;

use crate::{
    coverage::{Coverage, explore, holds},
    support::{Verdict, ensure},
};
