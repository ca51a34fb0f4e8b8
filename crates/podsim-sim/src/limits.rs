//! Keeps a run's first failure, and holds its requests to the budget.

use std::{collections::BTreeMap, time::Duration};

use parking_lot::Mutex;
use podsim_kube::duration;
use tokio::sync::Notify;

use crate::{Budget, Failure, FailureKind};

/// A controller that spends this part of the budget on one request within [`WINDOW`] is looping.
const LOOP_SHARE: u64 = 25;
const WINDOW: Duration = Duration::from_secs(30);
/// The reconcile of each object may make the same request, such as a list, a few times.
const REPEATS_PER_OBJECT: u64 = 4;
/// A budget that renews does so for this many hours.
const MOST_RENEWALS: u64 = 20;
/// The test's own requests take no time, so a loop of them stops the clock.
const TEST_REQUESTS_AT_ONCE: u64 = 200_000;

/// Other threads share the limits and cannot read the virtual clock, so the limits are told the time.
pub(crate) struct RunLimits {
    budget: u64,
    renews: bool,
    state: Mutex<State>,
    failed: Notify,
}

#[derive(Default)]
struct State {
    failure: Option<Failure>,
    /// The latest virtual time that it was told.
    now: Duration,
    /// Grows for as long as the run gets anywhere.
    progress: u64,
    requests: u64,
    window_start: Duration,
    repeats: BTreeMap<String, u64>,
    /// How many objects there were at the last look.
    objects: u64,
    test_requests_at_once: u64,
}

impl RunLimits {
    pub fn new(budget: &Budget) -> Self {
        let (budget, renews) = (budget.requests, budget.requests_renew);
        Self { budget, renews, state: Mutex::default(), failed: Notify::new() }
    }

    /// Fails the run, unless it has failed already.
    pub fn fail(&self, failure: Failure) {
        self.state.lock().failure.get_or_insert(failure);
        self.failed.notify_one();
    }

    /// Fails the run at the last time that it knows of.
    pub fn fail_now(&self, kind: FailureKind, message: String) {
        self.fail(Failure::new(kind, self.now(), message));
    }

    /// The latest virtual time that it was told.
    pub fn now(&self) -> Duration {
        self.state.lock().now
    }

    pub fn failure(&self) -> Option<Failure> {
        self.state.lock().failure.clone()
    }

    pub async fn failed(&self) -> Failure {
        loop {
            if let Some(failure) = self.failure() {
                return failure;
            }
            self.failed.notified().await;
        }
    }

    pub fn tick(&self, now: Duration) {
        self.state.lock().advance(now);
    }

    pub fn note_progress(&self) {
        self.state.lock().progress += 1;
    }

    pub fn progress(&self) -> u64 {
        self.state.lock().progress
    }

    pub fn requests(&self) -> u64 {
        self.state.lock().requests
    }

    /// Counts a controller's request. `request` says who asks for what. Returns how often it
    /// has been made of late.
    pub fn count(
        &self,
        now: Duration,
        request: String,
        may_repeat: bool,
        count_objects: impl FnOnce() -> u64,
    ) -> u64 {
        let mut state = self.state.lock();
        state.advance(now);
        state.progress += 1;
        state.requests += 1;
        if now.saturating_sub(state.window_start) > WINDOW {
            state.window_start = now;
            state.repeats.clear();
        }
        let repeats = state.repeats.entry(request.clone()).or_default();
        *repeats += 1;
        let (repeats, span) = (*repeats, now.saturating_sub(state.window_start));
        let is_looping = |objects: u64| {
            let allowed = (self.budget / LOOP_SHARE).max(100).max(objects * REPEATS_PER_OBJECT);
            !may_repeat && repeats > allowed
        };
        if is_looping(state.objects) {
            state.objects = count_objects();
        }
        let hours = if self.renews { (now.as_secs() / 3600 + 1).min(MOST_RENEWALS) } else { 1 };
        let budget = self.budget.saturating_mul(hours);
        let message = if is_looping(state.objects) {
            format!("a hot loop: {request} {repeats} times within {}", duration::format(span))
        } else if state.requests > budget {
            format!("a loop, or too small a budget: over {budget} requests; the last: {request}")
        } else {
            return repeats;
        };
        drop(state);
        self.fail_now(FailureKind::Loop, message);
        repeats
    }

    pub fn count_test_request(&self, now: Duration) {
        let mut state = self.state.lock();
        state.advance(now);
        state.progress += 1;
        state.test_requests_at_once += 1;
        let count = state.test_requests_at_once;
        drop(state);
        if count > TEST_REQUESTS_AT_ONCE.max(self.budget) {
            let message = format!(
                "a hot loop: the test's own client made {count} requests while no time passed"
            );
            self.fail_now(FailureKind::Loop, message);
        }
    }
}

impl State {
    fn advance(&mut self, now: Duration) {
        if now > self.now {
            self.now = now;
            self.progress += 1;
            self.test_requests_at_once = 0;
        }
    }
}
