//! One life of a controller, from its start to its crash.

use std::{
    future::poll_fn,
    sync::{
        Arc, Weak,
        atomic::{AtomicBool, Ordering},
    },
    task::Poll,
    time::Duration,
};

use parking_lot::{Mutex, MutexGuard};
use podsim_api::Caller;
use tokio::sync::Notify;

use super::{Running, Supervised, WRITER_PREFIX};
use crate::{
    Connection, Entry, FailureKind, InstanceId, Life, World,
    connection::{Activity, Link, Owner},
    faults::RecentWrites,
    logs::{self, CodeOwner},
};

/// The kubelet's first back-off for a container that exited.
const RESTART_DELAY: Duration = Duration::from_secs(10);

pub(super) struct Instance {
    world: World,
    supervised: Arc<Supervised>,
    pub link: Arc<Link>,
    /// Whether it runs on beside its successor.
    is_outgoing: Arc<AtomicBool>,
    kill: Mutex<Option<Box<dyn FnOnce() + Send>>>,
}

impl Instance {
    pub fn start(world: &World, supervised: &Arc<Supervised>) {
        let number = supervised.starts.fetch_add(1, Ordering::Relaxed) + 1;
        let activity = Activity { last_request: world.clock().elapsed(), ..Activity::default() };
        let link = |owner: &Weak<Self>| Link {
            id: InstanceId { controller: Arc::clone(&supervised.controller.name), number },
            owner: owner.clone(),
            shared: Arc::clone(&supervised.shared),
            clock: world.clock().clone(),
            injector: Arc::clone(world.injector()),
            limits: Arc::clone(world.limits()),
            recorder: Arc::clone(&world.history().recorder),
            activity: Mutex::new(activity),
            changed: Notify::new(),
        };
        let instance = Arc::new_cyclic(|this| Self {
            world: world.clone(),
            supervised: Arc::clone(supervised),
            link: Arc::new(link(this)),
            is_outgoing: Arc::default(),
            kill: Mutex::default(),
        });
        supervised.instances.lock().push(Arc::clone(&instance));
        instance.record(Entry::Started);
        world.0.runtime.spawn(instance.supervise());
    }

    async fn supervise(self: Arc<Self>) {
        let controller = &self.supervised.controller;
        let owner = CodeOwner::Controller {
            name: Arc::clone(&controller.name),
            is_outgoing: Arc::clone(&self.is_outgoing),
        };
        let (started, mut exit) = (self.world.clock().elapsed(), None);
        let launch = || {
            let Running { exit, kill } = controller.actor.start(self.connect());
            *self.kill.lock() = Some(kill);
            exit
        };
        let result = poll_fn(|task| match self.link.is_revoked() {
            // `exit` stays as it is until the run ends, so that no destructor tidies up.
            true => Poll::Pending,
            false => logs::acting(&owner, || exit.get_or_insert_with(launch).as_mut().poll(task)),
        })
        .await;
        let Activity { has_met_a_fault, has_lost_a_watch, holds_a_lease, .. } = *self.activity();
        // A fault that struck a pod, or another instance, may be the cause as well.
        let is_disturbed = has_met_a_fault || self.world.injector().has_lasted_past(started);
        // Many programs end with their watch or their leadership, and count on a restart.
        let was_cut_short =
            has_lost_a_watch && controller.actor.is_a_process() || holds_a_lease && is_disturbed;
        match result {
            Ok(()) if !was_cut_short => {
                self.activity().returned = Some(self.world.clock().elapsed());
            }
            Err(error) if !is_disturbed => {
                let message = format!("{owner} returned an error: {error}");
                let kind = FailureKind::Controller(controller.name.to_string());
                self.world.fail(self.world.failure(kind, message));
            }
            Ok(()) | Err(_) => {
                if is_disturbed {
                    self.world.injector().stay_busy_for(RESTART_DELAY);
                }
                Arc::clone(&self).crash(RESTART_DELAY);
            }
        }
    }

    fn connect(&self) -> Connection {
        let caller = Caller {
            instance: self.link.id.number,
            account: self.supervised.controller.account.clone(),
            ..Caller::named(&format!("{WRITER_PREFIX}{}", self.link.name()))
        };
        Connection::of_a_controller(&self.world, caller, &self.link)
    }

    pub fn activity(&self) -> MutexGuard<'_, Activity> {
        self.link.activity()
    }

    /// Ends the instance, and all that it has started.
    pub fn kill(&self) {
        if std::mem::replace(&mut self.activity().is_revoked, true) {
            return;
        }
        let kill = self.kill.lock().take();
        kill.into_iter().for_each(|kill| kill());
        *self.world.controllers().last_crash.lock() = Some(self.world.clock().elapsed());
        self.record(Entry::Crashed);
        self.link.changed.notify_waiters();
    }

    fn record(&self, entry: fn(Life) -> Entry) {
        let is_up = self.supervised.instances.lock().iter().any(|it| !it.link.is_revoked());
        let (at, instance) = (self.world.clock().elapsed(), self.link.id.clone());
        self.link.recorder.record(entry(Life { at, instance, is_up }));
    }

    fn start_successor(self: &Arc<Self>) {
        let newest = self.supervised.instances.lock().last().cloned();
        if newest.is_some_and(|newest| Arc::ptr_eq(&newest, self)) {
            Self::start(&self.world, &self.supervised);
        }
    }
}

impl Owner for Instance {
    fn crash(self: Arc<Self>, down: Duration) {
        self.kill();
        self.world.0.runtime.clone().spawn(async move {
            self.world.clock().sleep(down).await;
            self.start_successor();
            self.supervised.instances.lock().retain(|other| !Arc::ptr_eq(other, &self));
        });
    }

    fn overlap(self: Arc<Self>, overlap: Duration) {
        self.is_outgoing.store(true, Ordering::Relaxed);
        self.start_successor();
        self.world.0.runtime.clone().spawn(async move {
            self.world.clock().sleep(overlap).await;
            if !self.link.is_revoked() {
                self.crash(Duration::ZERO);
            }
        });
    }

    fn recent_writes(&self) -> MutexGuard<'_, RecentWrites> {
        self.world.history().catch_up();
        self.world.0.recent_writes.lock()
    }
}
