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
use podsim_api::{Caller, Seed};
use podsim_kube::jiff::SignedDuration;
use rand::Rng;
use tokio::sync::Notify;

use super::{Pod, Running, Supervised, WRITER_PREFIX, pause::Pause};
use crate::{
    Connection, Entry, FailureKind, InstanceId, Life, World,
    connection::{Activity, Link, Owner},
    faults::{Effect, Occasion, RecentWrites, Site, Skew},
    logs::{self, CodeOwner},
};

/// The kubelet's first back-off for a container that exited.
const RESTART_DELAY: Duration = Duration::from_secs(10);
const DEFAULT_GRACE_PERIOD: Duration = Duration::from_secs(30);

pub(super) struct Instance {
    world: World,
    supervised: Arc<Supervised>,
    pub link: Arc<Link>,
    replica: u32,
    /// The number of the instance for which its pod was made.
    pod: u32,
    /// Whether it runs on beside its successor.
    is_outgoing: Arc<AtomicBool>,
    /// Whether it has been asked to stop, after which any exit is right.
    is_stopping: AtomicBool,
    /// Whether it is to have no successor.
    is_retired: AtomicBool,
    terminating: Arc<Notify>,
    pause: Arc<Pause>,
    kill: Mutex<Option<Box<dyn FnOnce() + Send>>>,
}

impl Instance {
    /// Without the number of a `pod`, it gets a new one.
    pub fn start(world: &World, supervised: &Arc<Supervised>, replica: u32, pod: Option<u32>) {
        let number = supervised.starts.fetch_add(1, Ordering::Relaxed) + 1;
        let fault =
            world.injector().strike(&Site::bare(Occasion::InstanceStarts, &supervised.name));
        let signed = |time| SignedDuration::try_from(time).unwrap_or_default();
        let skew = match fault.as_ref().map(|fault| fault.effect) {
            Some(Effect::ClockSkew(Skew::Ahead(time))) => signed(time),
            Some(Effect::ClockSkew(Skew::Behind(time))) => -signed(time),
            _ => SignedDuration::ZERO,
        };
        let (last_request, has_met_a_fault) = (world.clock().elapsed(), fault.is_some());
        let activity = Activity { last_request, has_met_a_fault, ..Activity::default() };
        let link = |owner: &Weak<Self>| Link {
            id: InstanceId { controller: Arc::clone(&supervised.name), number },
            owner: owner.clone(),
            shared: Arc::clone(&supervised.shared),
            clock: world.clock().clone(),
            skew,
            runtime: world.0.runtime.clone(),
            outages: Arc::clone(&world.0.outages),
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
            replica,
            pod: pod.unwrap_or(number),
            is_outgoing: Arc::default(),
            is_stopping: AtomicBool::new(false),
            is_retired: AtomicBool::new(false),
            terminating: Arc::default(),
            pause: Arc::default(),
            kill: Mutex::default(),
        });
        supervised.instances.lock().push(Arc::clone(&instance));
        instance.record(Entry::Started);
        world.0.runtime.spawn(instance.supervise());
    }

    async fn supervise(self: Arc<Self>) {
        let controller = &self.supervised;
        if let Some(time) = controller.settings.start_time {
            self.world.clock().sleep(time).await;
        }
        let owner = CodeOwner::Controller {
            name: Arc::clone(&controller.name),
            replica: self.shown_replica(),
            is_outgoing: Arc::clone(&self.is_outgoing),
        };
        let (started, mut exit) = (self.world.clock().elapsed(), None);
        let launch = || {
            let Running { exit, kill } = controller.actor.start(self.connect(), self.pod(&owner));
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
            _ if self.is_stopping.load(Ordering::Relaxed) => self.kill(),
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
            account: self.supervised.account.clone(),
            ..Caller::named(&format!("{WRITER_PREFIX}{}", self.link.name()))
        };
        Connection::of_a_controller(&self.world, caller, &self.link)
    }

    fn pod(&self, owner: &CodeOwner) -> Pod {
        let InstanceId { controller, number } = &self.link.id;
        let seed = Seed(self.world.controllers().seed);
        let name = controller.to_lowercase().replace(|it: char| !it.is_ascii_alphanumeric(), "-");
        Pod {
            name: format!("{name:.50}-{}", self.pod),
            settings: Arc::clone(&self.supervised.settings),
            account: self.supervised.account.clone(),
            seed: seed.stream(&format!("instance/{controller}/{number}")).next_u64(),
            skew: self.link.skew,
            pause: Arc::clone(&self.pause),
            owner: owner.clone(),
            terminating: Arc::clone(&self.terminating),
            world: self.world.clone(),
        }
    }

    fn shown_replica(&self) -> Option<u32> {
        (self.supervised.replicas() > 1).then_some(self.replica)
    }

    pub fn retire(&self) {
        self.is_retired.store(true, Ordering::Relaxed);
    }

    /// Asks a process to stop, and ends it when it has not within its grace period.
    pub async fn stop(&self) {
        let is_running = self.kill.lock().is_some() && self.activity().returned.is_none();
        if is_running && self.supervised.actor.is_a_process() {
            self.is_stopping.store(true, Ordering::Relaxed);
            self.terminating.notify_one();
            let grace_period =
                self.supervised.settings.grace_period.unwrap_or(DEFAULT_GRACE_PERIOD);
            tokio::select! {
                biased;
                () = self.link.revoked() => {}
                () = self.world.clock().sleep(grace_period) => {}
            }
        }
        self.kill();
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
        self.link.recorder.record(entry(Life {
            at,
            instance,
            replica: self.shown_replica(),
            is_up,
        }));
    }

    fn start_successor(self: &Arc<Self>, pod: Option<u32>) {
        let is_of_this_replica = |other: &&Arc<Self>| other.replica == self.replica;
        let newest = self.supervised.instances.lock().iter().rfind(is_of_this_replica).cloned();
        if newest.is_some_and(|newest| Arc::ptr_eq(&newest, self))
            && !self.is_retired.load(Ordering::Relaxed)
        {
            Self::start(&self.world, &self.supervised, self.replica, pod);
        }
    }
}

impl Owner for Instance {
    fn crash(self: Arc<Self>, down: Duration) {
        self.kill();
        self.world.0.runtime.clone().spawn(async move {
            self.world.clock().sleep(down).await;
            self.start_successor(Some(self.pod));
            self.supervised.instances.lock().retain(|other| !Arc::ptr_eq(other, &self));
        });
    }

    fn overlap(self: Arc<Self>, overlap: Duration) {
        self.is_outgoing.store(true, Ordering::Relaxed);
        self.start_successor(None);
        self.world.0.runtime.clone().spawn(async move {
            self.world.clock().sleep(overlap).await;
            if !self.link.is_revoked() {
                self.stop().await;
                self.crash(Duration::ZERO);
            }
        });
    }

    fn pause(&self, time: Duration) {
        self.world.clock().instant_after(time).into_iter().for_each(|end| self.pause.extend(end));
    }

    fn recent_writes(&self) -> MutexGuard<'_, RecentWrites> {
        self.world.history().catch_up();
        self.world.0.recent_writes.lock()
    }
}
