//! What the workload controllers share.
//!
//! A [`Runner`] queues the owners of one kind and gives its [`Controller`] a [`Turn`] on each. The
//! controller finds an owner's children in a [`Family`].

mod family;
mod member;
mod revisions;
mod runner;
pub(super) mod template;
mod turn;

pub(super) use family::{Child, Family, Standing};
pub(super) use member::{Member, Phase};
pub(super) use revisions::{History, REVISION_LABEL, Revision};
pub(super) use runner::{Controller, Interrupt, Owners, Runner, Synced};
pub(super) use turn::Turn;

use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;

/// The most pods that one sync creates or deletes.
pub(super) const BURST: usize = 500;

/// A number from a spec or a status. One that is missing or negative is zero.
pub(super) fn size(number: Option<i32>) -> usize {
    usize::try_from(number.unwrap_or_default()).unwrap_or_default()
}

/// A number for a spec or a status.
pub(super) fn int32(count: usize) -> i32 {
    i32::try_from(count).unwrap_or(i32::MAX)
}

/// A number for a field that is left out when it is zero.
pub(super) fn nonzero(count: usize) -> Option<i32> {
    (count > 0).then(|| int32(count))
}

#[derive(Clone, Copy)]
pub(super) enum Round {
    Up,
    Down,
}

/// A number, or a percentage of `total`.
pub(super) fn portion(amount: Option<&IntOrString>, total: usize, round: Round) -> usize {
    match amount {
        None => 0,
        Some(IntOrString::Int(number)) => size(Some(*number)),
        Some(IntOrString::String(text)) => {
            let hundredths = total.saturating_mul(size(text.trim_end_matches('%').parse().ok()));
            match round {
                Round::Up => hundredths.div_ceil(100),
                Round::Down => hundredths / 100,
            }
        }
    }
}
