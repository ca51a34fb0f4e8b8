//! The pairs of fault and retry that rules share.

use super::{Fault, Retry};

pub(super) type Verdict = (Fault, Retry);

/// The spec has to change.
pub(super) const WRONG_SPEC: Verdict = (Fault::Configuration, Retry::Change);
/// The spec refers to something that is missing, and the pod goes on as it is once that is there.
pub(super) const NOT_YET_MADE: Verdict = (Fault::Configuration, Retry::Wait);
/// The cluster is in a trouble that tends to pass.
pub(super) const PASSING: Verdict = (Fault::Infrastructure, Retry::Wait);
/// The trouble is this node's.
pub(super) const ANOTHER_NODE: Verdict = (Fault::Infrastructure, Retry::Replace);
pub(super) const DISRUPTION: Verdict = (Fault::Disruption, Retry::Replace);
pub(super) const UNKNOWN: Verdict = (Fault::Unknown, Retry::Unknown);
