//! The handle to a running cluster, and the task that drives it.

use std::{
    fmt,
    future::{pending, poll_fn},
    sync::{Arc, Weak},
    time::Duration,
};

use k8s_openapi::jiff::Timestamp;
use parking_lot::{Mutex, MutexGuard};
use podsim_apiserver::ApiServer;
use podsim_kube::Clock;
use tokio::sync::Notify;

use crate::{
    BuiltIn, ClusterConfig, Overrun,
    frame::{Context, Engine, Step, Wakeup},
    parts::Parts,
};

/// The units of work after which the driver lets other tasks run.
const UNITS_PER_TURN: usize = 64;

type HoldUp = Arc<dyn Fn(BuiltIn) -> Option<Duration> + Send + Sync>;

/// Everything in a cluster but its API server. It runs for as long as its runtime does.
#[derive(Clone)]
pub struct Cluster(Arc<Shared>);

/// What the handles share. The API server holds it weakly, to reach the containers.
pub(crate) struct Shared {
    engine: Mutex<Engine>,
    /// Tells the driver that a write can go on, or that someone else has changed the timers.
    wakeup: Arc<Wakeup>,
    halted: Notify,
    hold_up: Mutex<Option<HoldUp>>,
}

impl Cluster {
    /// Starts the cluster, and returns once it has done all that is due at its start.
    ///
    /// # Panics
    /// Outside a tokio runtime.
    pub fn start(server: ApiServer, config: ClusterConfig) -> Self {
        let (clock, wakeup) = (server.clock().clone(), Arc::<Wakeup>::default());
        let cluster = Self(Arc::new(Shared {
            engine: Mutex::new(Engine::new(server.clone(), config, wakeup.clone())),
            wakeup,
            halted: Notify::new(),
            hold_up: Mutex::default(),
        }));
        server.connect(cluster.downgrade());
        cluster.flush();
        tokio::spawn(cluster.clone().drive(clock));
        cluster
    }

    /// Has the components react at once to all that has happened, and to their own writes. What a
    /// fault or an admission plugin holds up stays unfinished.
    pub fn flush(&self) {
        self.work(usize::MAX, true);
        self.0.wakeup.driver.notify_one();
    }

    /// Does the work whose time has come, and hurries nothing.
    pub fn keep_up(&self) {
        self.work(usize::MAX, false);
        self.0.wakeup.driver.notify_one();
    }

    /// Asks `hook` whenever a component is about to write, once for all that it does at one moment.
    /// Given a duration, the component waits that long and then works from the state of that time.
    /// No lock is held during the call.
    pub fn hold_up_with(&self, hook: HoldUp) {
        *self.0.hold_up.lock() = Some(hook);
    }

    /// When the last hold-up ends, if that is still to come.
    pub fn held_until(&self) -> Option<Timestamp> {
        let engine = self.0.engine.lock();
        Some(engine.held_until()).filter(|until| *until > engine.context().clock.now())
    }

    /// What the cluster has met so far and does not model.
    pub fn warnings(&self) -> Vec<String> {
        self.0.engine.lock().context().warnings()
    }

    /// Why the cluster has stopped, if it has.
    pub fn overrun(&self) -> Option<Overrun> {
        self.0.engine.lock().context().overrun()
    }

    /// Waits until the cluster stops, which a healthy one never does.
    pub async fn halted(&self) -> Overrun {
        loop {
            let halted = self.0.halted.notified();
            if let Some(overrun) = self.overrun() {
                return overrun;
            }
            halted.await;
        }
    }

    pub(crate) fn with_parts<T>(&self, act: impl FnOnce(&mut Parts, &Context) -> T) -> T {
        self.0.with_parts(act)
    }

    pub(crate) fn downgrade(&self) -> Weak<Shared> {
        Arc::downgrade(&self.0)
    }

    async fn drive(self, clock: Clock) {
        loop {
            let next_due = match self.work(UNITS_PER_TURN, false) {
                Step::Worked | Step::Asks(_) => {
                    tokio::task::yield_now().await;
                    continue;
                }
                Step::Idle { next_due } => next_due,
                Step::Halted => return self.0.halted.notify_waiters(),
            };
            let timer = async {
                match next_due {
                    Some(due) => clock.sleep_until(due).await,
                    None => pending().await,
                }
            };
            tokio::select! {
                biased;
                () = self.0.wakeup.driver.notified() => {}
                () = poll_fn(|task| self.0.engine.lock().poll_change(task)) => {}
                () = timer => {}
            }
        }
    }

    fn work(&self, most_units: usize, is_hurried: bool) -> Step {
        let mut engine = self.0.engine.lock();
        for _ in 0..most_units {
            match engine.step(is_hurried) {
                Step::Worked => {}
                Step::Asks(part) => {
                    let hook = self.0.hold_up.lock().clone();
                    let hold =
                        hook.and_then(|hook| MutexGuard::unlocked(&mut engine, || hook(part)));
                    engine.answer(part, hold);
                }
                rest => return rest,
            }
        }
        Step::Worked
    }
}

impl Shared {
    /// Acts on the components, once they have seen every change so far.
    pub fn with_parts<T>(&self, act: impl FnOnce(&mut Parts, &Context) -> T) -> T {
        let result = self.engine.lock().with_parts(act);
        self.wakeup.driver.notify_one();
        result
    }
}

impl fmt::Debug for Cluster {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Cluster").finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {

    use super::*;
    use crate::{
        frame::{Client, Component, Observed, Queue, Slot, Worked},
        harness::Harness,
    };

    struct Restless(Queue<()>);

    impl Component for Restless {
        type Task = ();

        fn observe(&mut self, _: &Observed, _: &Context) {}

        fn queue(&mut self) -> &mut Queue<()> {
            &mut self.0
        }

        async fn work(&mut self, (): &(), cx: &Client) -> Worked {
            self.0.add((), cx.now);
            Ok(())
        }
    }

    #[tokio::test(start_paused = true)]
    async fn work_that_never_ends_halts_the_cluster() {
        let harness = Harness::only(&[]);
        assert_eq!(harness.cluster.overrun(), None);
        let mut queue = Queue::default();
        queue.add((), harness.clock.now());
        harness.cluster.with_parts(|parts, cx| parts.push(Slot::new(Restless(queue), cx)));
        harness.cluster.flush();
        assert!(matches!(harness.cluster.halted().await, Overrun::HotLoop { .. }));
    }
}
