//! One life of a controller, from its start to its crash.

use std::{
    collections::BTreeMap,
    future::poll_fn,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    task::Poll,
    time::Duration,
};

use parking_lot::{Mutex, MutexGuard};
use podsim_apiserver::{ApiServer, ResourceId};
use tokio::sync::{Notify, futures::Notified};

use super::{Supervised, WRITER_PREFIX};
use crate::{
    Connection, FailureKind, Life, World,
    faults::{Effect, Site},
    logs::{self, Actor},
};

/// The kubelet's first back-off for a container that exited.
const RESTART_DELAY: Duration = Duration::from_secs(10);

pub(crate) struct Instance {
    pub world: World,
    /// The server as this controller may use it.
    pub server: ApiServer,
    supervised: Arc<Supervised>,
    activity: Mutex<Activity>,
    /// Whether it runs on beside its successor.
    is_outgoing: Arc<AtomicBool>,
    /// Signals a revocation, or a release of held events.
    changed: Notify,
}

#[derive(Clone, Default)]
pub(crate) struct Activity {
    pub is_revoked: bool,
    pub has_met_a_fault: bool,
    pub last_request: Duration,
    /// Whether a watch of its has ended since its last request.
    pub has_lost_a_watch: bool,
    pub holds_a_lease: bool,
    /// How many of its watches it is waiting on.
    pub awaited_watches: u32,
    pub returned: Option<Duration>,
    /// How often each write was answered with 404.
    pub misses: BTreeMap<String, u32>,
    /// The last stale view that it read of each kind: the revision, and when that server catches up.
    pub stale_views: BTreeMap<ResourceId, (u64, Duration)>,
}

impl Instance {
    pub(super) fn start(world: &World, supervised: &Arc<Supervised>) {
        let controller = &supervised.controller;
        let mut server = world.server().named(&format!("{WRITER_PREFIX}{}", controller.name));
        if let Some((namespace, name)) = &controller.account {
            server = server.as_service_account(namespace, name);
        }
        let activity = Activity { last_request: world.clock().elapsed(), ..Activity::default() };
        let instance = Arc::new(Self {
            world: world.clone(),
            server,
            supervised: Arc::clone(supervised),
            activity: Mutex::new(activity),
            is_outgoing: Arc::default(),
            changed: Notify::new(),
        });
        supervised.instances.lock().push(Arc::clone(&instance));
        instance.note_life();
        tokio::spawn(instance.live());
    }

    async fn live(self: Arc<Self>) {
        let controller = &self.supervised.controller;
        let actor = Actor::Controller {
            name: Arc::clone(&controller.name),
            is_outgoing: Arc::clone(&self.is_outgoing),
        };
        let (started, mut future) = (self.world.clock().elapsed(), None);
        let launch = || (controller.launch)(Connection::of_a_controller(Arc::clone(&self)));
        let result = tokio::select! {
            biased;
            () = self.revoked() => None,
            result = poll_fn(|task| match self.is_revoked() {
                true => Poll::Pending,
                false => logs::acting(&actor, || future.get_or_insert_with(launch).as_mut().poll(task)),
            }) => Some(result),
        };
        // `future` stays as it is, as the module's comment explains.
        let Some(result) = result else { return std::future::pending().await };
        let Activity { has_met_a_fault, has_lost_a_watch, holds_a_lease, .. } = *self.activity();
        // A fault that struck a pod, or another instance, may be the cause as well.
        let is_disturbed = has_met_a_fault || self.world.injector().has_lasted_past(started);
        // Many programs end with their watch or their leadership, and count on a restart.
        let was_cut_short =
            has_lost_a_watch && controller.is_a_process || holds_a_lease && is_disturbed;
        match result {
            Ok(()) if !was_cut_short => {
                self.activity().returned = Some(self.world.clock().elapsed());
            }
            Err(error) if !is_disturbed => {
                let message = format!("{actor} returned an error: {error}");
                let kind = FailureKind::Controller(controller.name.to_string());
                self.world.fail(self.world.failure(kind, message));
            }
            Ok(()) | Err(_) => {
                if is_disturbed {
                    self.world.injector().stay_busy_for(RESTART_DELAY);
                }
                self.crash(RESTART_DELAY);
            }
        }
    }

    pub fn note_request(&self, now: Duration) {
        let mut activity = self.activity();
        (activity.last_request, activity.has_lost_a_watch) = (now, false);
        self.supervised.has_connected.store(true, Ordering::Relaxed);
    }

    /// The fault that strikes this instance at a site.
    pub fn strike(&self, site: &Site<'_>) -> Option<Effect> {
        let effect = self.world.injector().strike(site)?;
        self.activity().has_met_a_fault = true;
        Some(effect)
    }

    pub fn name(&self) -> &str {
        &self.supervised.controller.name
    }

    pub fn activity(&self) -> MutexGuard<'_, Activity> {
        self.activity.lock()
    }

    pub fn is_revoked(&self) -> bool {
        self.activity().is_revoked
    }

    pub fn is_outgoing(&self) -> bool {
        self.is_outgoing.load(Ordering::Relaxed)
    }

    pub fn is_held(&self, resource: &ResourceId) -> bool {
        self.supervised
            .held
            .lock()
            .iter()
            .any(|held| held.as_ref().is_none_or(|held| held == resource))
    }

    /// Completes at the next revocation or release.
    pub fn changed(&self) -> Notified<'_> {
        self.changed.notified()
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

    pub(super) fn wake(&self) {
        self.changed.notify_waiters();
    }

    pub(super) fn revoke(&self) {
        self.activity().is_revoked = true;
        *self.world.controllers().last_crash.lock() = Some(self.world.clock().elapsed());
        self.note_life();
        self.wake();
    }

    fn note_life(&self) {
        let is_up = self.supervised.instances.lock().iter().any(|instance| !instance.is_revoked());
        let life =
            Life { at: self.world.clock().elapsed(), controller: self.name().to_owned(), is_up };
        self.world.controllers().lives.lock().push(life);
    }

    /// Crashes. Unless something has taken its place by then, it starts again after `down`.
    pub fn crash(self: &Arc<Self>, down: Duration) {
        self.revoke();
        let this = Arc::clone(self);
        tokio::spawn(async move {
            this.world.clock().sleep(down).await;
            this.start_successor();
            this.supervised.instances.lock().retain(|other| !Arc::ptr_eq(other, &this));
        });
    }

    /// Starts the next instance now and crashes after `overlap`, as in a rolling update.
    pub fn overlap(self: &Arc<Self>, overlap: Duration) {
        self.is_outgoing.store(true, Ordering::Relaxed);
        self.start_successor();
        let this = Arc::clone(self);
        tokio::spawn(async move {
            this.world.clock().sleep(overlap).await;
            if !this.is_revoked() {
                this.crash(Duration::ZERO);
            }
        });
    }

    fn start_successor(self: &Arc<Self>) {
        let newest = self.supervised.instances.lock().last().cloned();
        if newest.is_some_and(|newest| Arc::ptr_eq(&newest, self)) {
            Self::start(&self.world, &self.supervised);
        }
    }
}
