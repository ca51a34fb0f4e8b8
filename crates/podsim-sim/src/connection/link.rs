//! What the layers of one instance's connection share.

use std::{
    collections::{BTreeMap, BTreeSet},
    future::pending,
    sync::{Arc, Weak, atomic::AtomicBool},
    time::Duration,
};

use parking_lot::{Mutex, MutexGuard};
use podsim_api::ResourceId;
use podsim_kube::{Clock, jiff::SignedDuration};
use tokio::{
    runtime::Handle,
    sync::{Notify, futures::Notified},
};

use super::Outages;
use crate::{
    InstanceId,
    faults::{Fault, Injector, RecentWrites, Site},
    history::Recorder,
    limits::RunLimits,
};

pub(crate) struct Link {
    pub id: InstanceId,
    pub owner: Weak<dyn Owner>,
    pub shared: Arc<SharedByInstances>,
    pub clock: Clock,
    /// How far the instance's own calendar is ahead of that.
    pub skew: SignedDuration,
    /// The run's own runtime, for what outlives the instance.
    pub runtime: Handle,
    pub outages: Arc<Outages>,
    pub injector: Arc<Injector>,
    pub limits: Arc<RunLimits>,
    pub recorder: Arc<Recorder>,
    pub activity: Mutex<Activity>,
    /// Signals a revocation, or a release of held events.
    pub changed: Notify,
}

/// The instance at the near end of a connection, as far as a fault needs it.
pub(crate) trait Owner: Send + Sync {
    /// Crashes. Unless something has taken its place by then, it starts again after `down`.
    fn crash(self: Arc<Self>, down: Duration);

    /// Starts the next instance now and crashes after `overlap`, as in a rolling update.
    fn overlap(self: Arc<Self>, overlap: Duration);

    /// Stands still for this long.
    fn pause(&self, time: Duration);

    /// The last writes to each kind, up to now.
    fn recent_writes(&self) -> MutexGuard<'_, RecentWrites>;
}

/// What outlasts the crashes of one controller.
#[derive(Default)]
pub(crate) struct SharedByInstances {
    /// The kinds whose events wait; `None` stands for all.
    pub held: Mutex<BTreeSet<Option<ResourceId>>>,
    /// Whether any instance has made a request.
    pub has_connected: AtomicBool,
}

#[derive(Clone, Default)]
pub(crate) struct Activity {
    pub is_revoked: bool,
    pub has_met_a_fault: bool,
    pub last_request: Duration,
    /// Whether one of the instance's watches has ended since its last request.
    pub has_lost_a_watch: bool,
    pub holds_a_lease: bool,
    /// How many watches the instance is waiting on.
    pub awaited_watches: u32,
    pub returned: Option<Duration>,
    /// The kinds whose watch a restart of the server has cut, and that it has not listed since.
    pub cut_watches: BTreeSet<ResourceId>,
    /// The last stale view that it read of each kind: the revision, and when that server catches up.
    pub stale_views: BTreeMap<ResourceId, (u64, Duration)>,
}

impl Link {
    pub fn name(&self) -> &str {
        &self.id.controller
    }

    pub fn activity(&self) -> MutexGuard<'_, Activity> {
        self.activity.lock()
    }

    /// Takes `time`. The request of a controller that has crashed by then never arrives.
    pub(super) async fn travel(&self, time: Duration) {
        self.clock.sleep(time).await;
        if self.is_revoked() {
            pending::<()>().await;
        }
    }

    /// The fault that strikes this instance at a site.
    pub(super) fn strike(&self, site: &Site<'_>) -> Option<Fault> {
        let fault = self.injector.strike(site)?;
        self.activity().has_met_a_fault = true;
        Some(fault)
    }

    pub(super) fn crash(&self, down: Duration) {
        if let Some(owner) = self.owner.upgrade() {
            owner.crash(down);
        }
    }

    pub(super) fn overlap(&self, overlap: Duration) {
        if let Some(owner) = self.owner.upgrade() {
            owner.overlap(overlap);
        }
    }

    pub(super) fn pause(&self, time: Duration) {
        if let Some(owner) = self.owner.upgrade() {
            owner.pause(time);
        }
    }

    pub(super) fn is_held(&self, resource: &ResourceId) -> bool {
        self.shared.held.lock().iter().any(|held| held.as_ref().is_none_or(|held| held == resource))
    }

    /// Completes at the next revocation or release.
    pub(super) fn changed(&self) -> Notified<'_> {
        self.changed.notified()
    }

    pub fn is_revoked(&self) -> bool {
        self.activity().is_revoked
    }

    pub async fn revoked(&self) {
        loop {
            let changed = self.changed();
            if self.is_revoked() {
                return;
            }
            changed.await;
        }
    }
}
