//! Liveness: faults stop, and then the controllers have to come to rest.

use std::{collections::BTreeMap, ops::ControlFlow, sync::Arc, time::Duration};

use parking_lot::Mutex;
use podsim_api::{Change, ResourceId};
use podsim_kube::duration;

use crate::{
    Failure, FailureKind, World, controllers, heartbeat::is_heartbeat, history::OnWrite, logs,
    wording::describe,
};

/// Faults go on until the controllers have written nothing for this long,
const LULL: Duration = Duration::from_secs(30);
/// but for no longer than this.
const LAST_FAULTS: Duration = Duration::from_mins(5);
/// A controller has stopped writing if it writes nothing for the time it was given, or for this.
const SHORTEST_REST: Duration = Duration::from_mins(1);
/// A controller that its own writes wake up writes more often than this.
const FASTEST_HEARTBEAT: Duration = Duration::from_secs(1);
/// The run does not end on a reconcile that has taken this long,
const SLOW_RECONCILE: Duration = Duration::from_mins(5);
/// and one that takes this long is taken for deadlocked.
const LONGEST_RECONCILE: Duration = Duration::from_hours(1);

/// How soon the controllers have to stop writing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Settling {
    /// Within an hour, which allows for a late retry or clean-up, and then for ten minutes.
    Eventually,
    /// Within this time, and then for as long.
    Within(Duration),
}

impl Settling {
    /// The time that they have.
    pub fn within(self) -> Duration {
        match self {
            Self::Eventually => Duration::from_hours(1),
            Self::Within(time) => time,
        }
    }

    fn rest(self) -> Duration {
        match self {
            Self::Eventually => Duration::from_mins(10),
            Self::Within(time) => time.max(SHORTEST_REST),
        }
    }
}

impl From<Duration> for Settling {
    fn from(time: Duration) -> Self {
        Self::Within(time)
    }
}

/// When a controller last wrote, and what.
type LastWrite = Arc<Mutex<Option<(Duration, Change)>>>;

/// No fault strikes while this lives.
#[derive(Debug)]
#[must_use]
pub struct FaultPause(World);

impl FaultPause {
    /// When, since the start of the run, the last fault that strikes only once is over.
    pub fn since(&self) -> Duration {
        self.0.injector().busy_until()
    }
}

impl Drop for FaultPause {
    fn drop(&mut self) {
        self.0.injector().resume();
    }
}

impl World {
    /// Stops faults until the result is dropped.
    pub fn calm(&self) -> FaultPause {
        self.injector().pause();
        FaultPause(self.clone())
    }

    /// Waits until `within` has passed since `start`. If faults took some of that time, it stops
    /// them and allows `within` once more, so that a wait does not fail by bad luck.
    pub(crate) async fn outlast_faults(&self, start: Duration, within: Duration) {
        self.sleep_past(|| start.saturating_add(within)).await;
        let calm = self.calm();
        self.sleep_past(|| calm.since().saturating_add(within)).await;
    }

    /// Lets faults strike the work in hand, stops them, and demands that the controllers stop
    /// writing in time. Events, Leases and heartbeats do not count. Then faults may strike again.
    pub async fn settle(&self, settling: impl Into<Settling>) -> Result<(), Failure> {
        let settling = settling.into();
        let within = settling.within();
        let start = self.clock().elapsed();
        let last_write = self.follow_writes();
        let written_at = || last_write.lock().as_ref().map_or(start, |(at, _)| *at);
        if self.injector().is_armed() {
            let lull = || written_at().max(self.injector().busy_until()).saturating_add(LULL);
            self.sleep_past(|| lull().min(start.saturating_add(LAST_FAULTS))).await;
        }
        let _calm = self.calm();
        let peace = start.max(self.injector().over_at());
        let deadline = peace.saturating_add(within);
        self.sleep_past(|| match written_at() {
            late if late > deadline => late,
            at => at.max(peace).saturating_add(settling.rest()),
        })
        .await;
        let late = last_write.lock().take().filter(|(at, _)| *at > deadline);
        match late {
            Some((at, change)) => Err(unsettled(within, at, &change)),
            None => self.await_slow_reconciles().await,
        }
    }

    /// Lets each reconcile that has gone on for long finish. One that does not is a deadlock.
    pub(crate) async fn await_slow_reconciles(&self) -> Result<(), Failure> {
        let end = self.clock().elapsed();
        let is_from_before =
            || logs::oldest_reconcile(self.last_crash()).is_some_and(|it| it.began <= end);
        while self.hanging_reconcile(SLOW_RECONCILE).is_some() && is_from_before() {
            if let Some(message) = self.hanging_reconcile(LONGEST_RECONCILE) {
                return Err(self.failure(FailureKind::Deadlock, message));
            }
            let _calm = self.calm();
            self.clock().sleep(SHORTEST_REST).await;
        }
        Ok(())
    }

    /// Describes a reconcile that has been going on for `longer_than`, with no fault in its way.
    pub(crate) fn hanging_reconcile(&self, longer_than: Duration) -> Option<String> {
        // A crash leaves its reconciles unfinished.
        let reconcile = logs::oldest_reconcile(self.last_crash())?;
        let free_since = reconcile.began.max(self.injector().over_at());
        (self.clock().elapsed().saturating_sub(free_since) >= longer_than).then(|| {
            format!(
                "the reconcile of {} began at {} and has not finished: a deadlock, or a wait for \
                 what never comes",
                reconcile.object,
                duration::format(reconcile.began)
            )
        })
    }

    /// Sleeps until a time since the start, which may move while it sleeps.
    async fn sleep_past(&self, time: impl Fn() -> Duration) {
        loop {
            self.history().catch_up();
            match time().checked_sub(self.clock().elapsed()) {
                Some(left) if !left.is_zero() => self.clock().sleep(left).await,
                _ => return,
            }
        }
    }

    fn follow_writes(&self) -> LastWrite {
        let last_write = LastWrite::default();
        let slot = Arc::downgrade(&last_write);
        let mut written_at = BTreeMap::new();
        self.history().observe(|_| {
            Some(OnWrite::boxed(move |change, state| {
                let Some(slot) = slot.upgrade() else { return ControlFlow::Break(Ok(())) };
                let is_bookkeeping =
                    [ResourceId::EVENTS, ResourceId::LEASES].contains(&change.object.resource);
                if controllers::author(change).is_none() || is_bookkeeping {
                    return ControlFlow::Continue(());
                }
                let now = state.elapsed();
                let earlier = written_at.entry(change.object.meta.uid.clone()).or_insert([None; 3]);
                // One beat may take a few writes, such as one for each condition.
                let is_rapid = earlier[0].is_some_and(|at| now < at + FASTEST_HEARTBEAT);
                *earlier = [earlier[1], earlier[2], Some(now)];
                if is_rapid || !is_heartbeat(change) {
                    *slot.lock() = Some((now, change.clone()));
                }
                ControlFlow::Continue(())
            }))
        });
        last_write
    }
}

fn unsettled(within: Duration, at: Duration, change: &Change) -> Failure {
    let (within, write) = (duration::format(within), describe(change));
    let message =
        format!("the run did not settle within {within} of the last step and fault: {write}");
    Failure::new(FailureKind::Unsettled, at, message)
}
