//! Clocks that follow tokio's.

use std::{
    cell::Cell,
    ffi::{c_int, c_void},
    time::Duration,
};

use libc::{CLOCK_MONOTONIC, CLOCK_REALTIME, clockid_t, timespec};

use super::Original;

thread_local! {
    static ORIGIN: Cell<Option<Origin>> = const { Cell::new(None) };
    /// What the calendar of the guest whose turn it is adds, in nanoseconds.
    pub(super) static SKEW: Cell<i64> = const { Cell::new(0) };
}

/// What the clocks showed at one instant of tokio's.
#[derive(Clone, Copy)]
struct Origin {
    instant: tokio::time::Instant,
    calendar: Duration,
    monotonic: Duration,
    /// What stands in for tokio's present instant, while another runtime is the current one.
    held: Option<tokio::time::Instant>,
}

/// The machine's monotonic clock, also on a sealed thread.
pub(super) fn real_time() -> Duration {
    let mut now = timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `now` is writable.
    unsafe { real_clock_gettime(CLOCK_MONOTONIC, &raw mut now) };
    Duration::new(now.tv_sec as u64, now.tv_nsec as u32)
}

pub(crate) fn follow_tokio(calendar: Duration) {
    let monotonic = real_time();
    let origin = Origin { instant: tokio::time::Instant::now(), calendar, monotonic, held: None };
    ORIGIN.set(Some(origin));
    // A guest runtime takes its instants from std, and they have to equal those of the paused one.
    let lead = std::time::Instant::now().saturating_duration_since(origin.instant.into_std());
    ORIGIN.set(Some(Origin { monotonic: monotonic.saturating_sub(lead), ..origin }));
}

/// Stops the clocks at `instant`, or lets them follow the current runtime again.
pub(crate) fn hold(instant: Option<tokio::time::Instant>) {
    ORIGIN.set(ORIGIN.get().map(|origin| Origin { held: instant, ..origin }));
}

pub(super) fn release() {
    ORIGIN.set(None);
}

fn virtual_reading(clock: clockid_t) -> Option<Duration> {
    if clock != CLOCK_REALTIME && clock != CLOCK_MONOTONIC {
        return None;
    }
    // Outside its runtime tokio reads the real clock. `take` lets that inner call through.
    let mut origin = ORIGIN.take()?;
    let elapsed = origin.held.unwrap_or_else(tokio::time::Instant::now) - origin.instant;
    let start = if clock == CLOCK_REALTIME {
        // No two readings are equal: kube names Events by the time.
        origin.calendar += Duration::from_nanos(1);
        Duration::from_nanos((origin.calendar.as_nanos() as u64).saturating_add_signed(SKEW.get()))
    } else {
        origin.monotonic
    };
    ORIGIN.set(Some(origin));
    Some(start.saturating_add(elapsed))
}

/// # Safety
/// As clock_gettime(2): `time` must be writable.
#[unsafe(no_mangle)]
unsafe extern "C" fn clock_gettime(clock: clockid_t, time: *mut timespec) -> c_int {
    let Some(reading) = virtual_reading(clock) else {
        // SAFETY: the caller's arguments, unchanged.
        return unsafe { real_clock_gettime(clock, time) };
    };
    // SAFETY: the caller promises that `time` is writable.
    unsafe {
        (*time).tv_sec = reading.as_secs() as _;
        (*time).tv_nsec = reading.subsec_nanos() as _;
    }
    0
}

/// glibc's function comes first because it needs no system call.
unsafe fn real_clock_gettime(clock: clockid_t, time: *mut timespec) -> c_int {
    type Signature = unsafe extern "C" fn(clockid_t, *mut timespec) -> c_int;
    static ORIGINAL: Original = Original::named(c"clock_gettime");
    // SAFETY: that is the function's signature, and the caller vouches for the arguments.
    unsafe {
        match ORIGINAL.address() {
            Some(address) => std::mem::transmute::<*mut c_void, Signature>(address)(clock, time),
            None => libc::syscall(libc::SYS_clock_gettime, clock, time) as c_int,
        }
    }
}
