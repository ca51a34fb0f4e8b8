//! Turns a panic anywhere on a run's thread into that run's failure.
//!
//! tokio hands a task's panic only to whoever awaits the task, which is often nobody. So a panic
//! hook watches the simulation's threads, and passes on the panics of all others.

use std::{
    cell::{Cell, RefCell},
    panic::{self, AssertUnwindSafe, PanicHookInfo},
    sync::{Arc, Once},
};

use podsim_kube::Clock;

use crate::{Failure, FailureKind, limits::RunLimits, logs};

thread_local! {
    static WATCHER: RefCell<Option<(Arc<RunLimits>, Clock)>> = const { RefCell::new(None) };
    static IS_IGNORING: Cell<bool> = const { Cell::new(false) };
}

/// From now on, a panic on this thread fails the run and prints nothing.
pub(crate) fn watch_this_thread(limits: Arc<RunLimits>, clock: Clock) {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let previous = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            match WATCHER.try_with(|watcher| watcher.borrow().clone()) {
                Ok(Some(_)) if IS_IGNORING.get() => {}
                Ok(Some((limits, clock))) => limits.fail(failure(info, &clock)),
                _ => previous(info),
            }
        }));
    });
    WATCHER.set(Some((limits, clock)));
}

/// Runs destructors that a real process would never reach, so their panics count for nothing.
pub(crate) fn ignore(drop: impl FnOnce()) {
    IS_IGNORING.set(true);
    let _ = panic::catch_unwind(AssertUnwindSafe(drop));
    IS_IGNORING.set(false);
}

fn failure(info: &PanicHookInfo<'_>, clock: &Clock) -> Failure {
    let place = info.location().map(ToString::to_string).unwrap_or_default();
    let text = info.payload_as_str().unwrap_or("(no message)");
    let who = logs::running().map_or("a task".to_owned(), |owner| owner.to_string());
    let message = format!("{who} panicked at {place}:\n{text}");
    Failure::new(FailureKind::Panic(place), clock.elapsed(), message)
}
