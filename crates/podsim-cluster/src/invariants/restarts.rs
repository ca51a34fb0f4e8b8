//! Restart counts never fall.

use std::collections::BTreeMap;

use podsim_kube::pod;

use super::{Checker, KUBELET};
use crate::frame::{Context, Observed};

#[derive(Clone, Copy)]
struct Count {
    restarts: i32,
    /// Someone other than the kubelet made it up, so the kubelet may set it right.
    is_forged: bool,
}

/// The counts above zero, by pod uid and container name.
#[derive(Default)]
pub(super) struct Restarts(BTreeMap<String, BTreeMap<String, Count>>);

impl Checker for Restarts {
    fn check(&mut self, change: &Observed, _: &Context) -> Option<String> {
        let (pod, uid) = (change.pod()?, &change.object.meta.uid);
        let by_kubelet = *change.writer == *KUBELET;
        let (mut counts, mut problem) = (self.0.remove(uid).unwrap_or_default(), None);
        for status in pod::init_statuses(pod).iter().chain(pod::app_statuses(pod)) {
            let (name, restarts) = (&status.name, status.restart_count);
            let old = counts.get(name).copied().unwrap_or(Count { restarts: 0, is_forged: false });
            if restarts < old.restarts && !(by_kubelet && old.is_forged) {
                problem = Some(format!(
                    "{} lowered the restarts of container {name} in pod {} from {} to {restarts}",
                    change.writer,
                    change.key(),
                    old.restarts,
                ));
            }
            if restarts != old.restarts {
                counts.insert(name.clone(), Count { restarts, is_forged: !by_kubelet });
            }
        }
        if !counts.is_empty() && !change.is_deletion() {
            self.0.insert(uid.clone(), counts);
        }
        problem
    }
}
