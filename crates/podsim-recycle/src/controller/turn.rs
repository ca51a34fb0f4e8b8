//! One instance at a time works on a returned pod.
//!
//! An exec takes no precondition, and neither does whatever else a handler sends into a pod. So an
//! instance first writes on the pod until when it may be at work, and gives its handler up at that
//! time. Until then no other instance calls a handler for the pod, and so none frees it.

use std::{
    collections::BTreeSet,
    future::poll_fn,
    pin::pin,
    sync::{Mutex, MutexGuard, PoisonError},
    task::Poll,
    time::Duration,
};

use k8s_openapi::{api::core::v1::Pod, jiff::Timestamp};
use kube::ResourceExt;

use super::requests::{Requests, Result};
use crate::{
    handler::{LONGEST_STEP, Now},
    model::{PoolPod, after, annotation, keys, stamp, until},
};

/// A turn is this much longer than a step, so that steps in quick succession share one.
const SPARE: Duration = Duration::from_secs(10);
/// Another instance's turn counts for this much longer, since its clock may differ.
const MARGIN: Duration = Duration::from_secs(5);
/// No instance writes a turn that ends later than this, so such a one is not waited for.
const LONGEST_TURN: Duration = Duration::from_mins(10);

/// Whether this instance may call the handler.
pub(super) enum Turn {
    /// It may, and the call needs no turn.
    Needless,
    /// It may, until this time.
    Until(Timestamp),
    /// Another instance may be at work for this long.
    Taken(Duration),
}

/// The turns that this instance has written: the end, the pod's uid and the claim's lease. One that
/// it does not know it waits out, so to forget them is safe.
#[derive(Default)]
pub(super) struct Turns(Mutex<BTreeSet<(Timestamp, String, String)>>);

impl Turns {
    /// Takes a turn that is long enough for a `step`, and leaves in `pod` what it wrote.
    pub async fn take(
        &self,
        requests: &Requests,
        pod: &mut Pod,
        lease: &str,
        step: Duration,
        clock: &Now,
    ) -> Result<Turn> {
        let uid = pod.uid().unwrap_or_default();
        let key = |end| (end, uid.clone(), lease.to_owned());
        let stored = annotation(&pod.metadata, keys::BUSY_UNTIL).and_then(|it| it.parse().ok());
        if let Some(end) = stored {
            let (is_own, left) =
                (self.own().contains(&key(end)), until(after(end, MARGIN), clock()));
            if !is_own && !left.is_zero() && left <= LONGEST_TURN {
                return Ok(Turn::Taken(left));
            }
            if is_own && !step.is_zero() && until(end, clock()) >= step {
                return Ok(Turn::Until(end));
            }
        }
        if step.is_zero() {
            return Ok(Turn::Needless);
        }
        // After a slow write, the next one and the step's own requests are taken to be as slow.
        let needed = |delay: Duration| step.saturating_add(delay * 2).min(LONGEST_STEP);
        let mut delay = Duration::ZERO;
        loop {
            let began = clock();
            let end = stamp(after(began, delay + needed(delay) + SPARE));
            *pod = requests.set_busy(&PoolPod::read(pod).id, end).await?;
            let now = clock();
            self.note(key(end), now);
            delay = until(now, began).min(LONGEST_TURN / 2);
            if until(end, now) >= needed(delay) {
                return Ok(Turn::Until(end));
            }
        }
    }

    fn note(&self, turn: (Timestamp, String, String), now: Timestamp) {
        let mut own = self.own();
        while own.first().is_some_and(|(end, ..)| after(*end, MARGIN) <= now) {
            own.pop_first();
        }
        own.insert(turn);
    }

    fn own(&self) -> MutexGuard<'_, BTreeSet<(Timestamp, String, String)>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Runs `step` until `end`. The clock is asked before each poll, since a timer alone would let a
/// process that was paused send one more request.
pub(super) async fn within<T>(
    end: Timestamp,
    clock: &Now,
    step: impl Future<Output = T>,
) -> Option<T> {
    let mut step = pin!(step);
    let guarded = poll_fn(|context| match clock() < end {
        true => step.as_mut().poll(context).map(Some),
        false => Poll::Ready(None),
    });
    tokio::time::timeout(until(end, clock()).min(LONGEST_STEP), guarded).await.ok().flatten()
}

#[cfg(test)]
mod tests {
    use std::sync::{
        Arc,
        atomic::{AtomicI64, Ordering::Relaxed},
    };

    use super::*;

    #[tokio::test]
    async fn a_step_goes_no_further_after_a_pause_that_outlasts_its_turn() {
        for (pause, expected) in [(29, Some("sent")), (30, None)] {
            let second = Arc::new(AtomicI64::new(0));
            let shown = Arc::clone(&second);
            let clock = move || Timestamp::from_second(shown.load(Relaxed)).unwrap();
            let step = async {
                second.store(pause, Relaxed);
                tokio::task::yield_now().await;
                "sent"
            };
            assert_eq!(within(Timestamp::from_second(30).unwrap(), &clock, step).await, expected);
        }
    }
}
