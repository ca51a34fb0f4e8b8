//! The deciding half of a pass, for measuring it.

use std::{sync::Arc, time::Duration};

use k8s_openapi::{api::core::v1::Pod, jiff::Timestamp};
use kube::{ResourceExt, api::DynamicObject};

use super::{Plan, Snapshot};
use crate::model::{Pool, PoolPod, Sandbox};

/// A pool whose objects were all just read. It is no part of the stable API.
#[derive(Debug)]
pub struct Rehearsal(pub(super) Snapshot);

impl Rehearsal {
    /// Reads the objects, as the controller's cache does.
    pub fn new(pool: DynamicObject, pods: &[Pod], sandboxes: &[DynamicObject]) -> Self {
        Self(Snapshot {
            pool: Arc::new(Pool::read(pool)),
            pods: pods.iter().map(|pod| (pod.name_any(), Arc::new(PoolPod::read(pod)))).collect(),
            sandboxes: (sandboxes.iter())
                .map(|sandbox| (sandbox.name_any(), Arc::new(Sandbox::read(sandbox))))
                .collect(),
            listed_at: Some("1".into()),
            reread: sandboxes.iter().map(ResourceExt::name_any).collect(),
            ready_deadline: Duration::MAX,
        })
    }

    /// Copies the cache and decides, as a pass does. Returns how many actions that gives.
    pub fn pass(&self, now: Timestamp) -> usize {
        let snapshot = self.0.clone();
        Plan::of(&snapshot, now).actions.len()
    }
}
