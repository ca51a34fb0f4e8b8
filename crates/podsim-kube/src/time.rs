//! Arithmetic on time that cannot overflow.

use std::time::Duration;

use jiff::Timestamp;

/// The time that is `wait` later, or else the last that there is.
pub fn after(time: Timestamp, wait: Duration) -> Timestamp {
    time.checked_add(wait).unwrap_or(Timestamp::MAX)
}

/// How long it is from `now` until `time`; zero if that has passed.
pub fn until(time: Timestamp, now: Timestamp) -> Duration {
    Duration::try_from(time.duration_since(now)).unwrap_or_default()
}

/// The time as it comes back from an object, which keeps whole seconds.
pub fn whole_seconds(time: Timestamp) -> Timestamp {
    Timestamp::from_second(time.as_second()).unwrap_or(time)
}
