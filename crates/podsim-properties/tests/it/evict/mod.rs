//! The descheduler, under generated clusters, policies and faults, with only the rights of its
//! example's RBAC. Every run is judged on every property; `docs/evict.md` lists them.
//!
//! `PODSIM_SEEDS` sets how many runs there are, and `PODSIM_SEED` which.

mod case;
mod choices;
mod flaws;
mod harness;
mod liveness;
mod manifests;
mod play;
mod pure;
mod record;
mod rules;
mod safety;
mod tap;
mod view;

use crate::{
    coverage::{Coverage, holds},
    support::{Verdict, ensure},
};

#[test]
fn every_property_holds() {
    holds(case::any_case(), |case, coverage| play::judge(case, None, coverage), &[]);
}
