//! A final phase never changes.

use std::collections::BTreeMap;

use podsim_kube::pod;

use super::Checker;
use crate::frame::{Context, Observed};

/// The phase of each finished pod, by uid.
#[derive(Default)]
pub(super) struct FinalPhases(BTreeMap<String, String>);

impl Checker for FinalPhases {
    fn check(&mut self, change: &Observed, _: &Context) -> Option<String> {
        let (pod, uid) = (change.pod()?, &change.object.meta.uid);
        let (before, phase) = (self.0.remove(uid), pod::phase(pod));
        if pod::is_terminal(pod) && !change.is_deletion() {
            self.0.insert(uid.clone(), phase.to_owned());
        }
        let before = before.filter(|before| before != phase)?;
        Some(format!("{} moved pod {} from {before} to {phase}", change.writer, change.key()))
    }
}
