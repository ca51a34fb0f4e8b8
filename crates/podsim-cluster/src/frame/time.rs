//! Arithmetic on time that cannot overflow, whatever a manifest asks for.

use std::time::Duration;

use k8s_openapi::{
    apimachinery::pkg::apis::meta::v1::Time,
    jiff::{SignedDuration, Timestamp},
};
pub(crate) use podsim_kube::time::{after, whole_seconds};

pub(crate) fn after_secs(time: Timestamp, seconds: i64) -> Timestamp {
    let limit = if seconds < 0 { Timestamp::MIN } else { Timestamp::MAX };
    time.checked_add(SignedDuration::from_secs(seconds)).unwrap_or(limit)
}

/// The time as objects spell it.
pub(crate) fn stamp(time: Timestamp) -> String {
    whole_seconds(time).to_string()
}

/// A back-off: `first`, doubled so many times, but at most `longest`.
pub(crate) fn doubled(first: Duration, times: u32, longest: Duration) -> Duration {
    first.saturating_mul(2_u32.saturating_pow(times)).min(longest)
}

/// The time for a typed field, equal to what is read back from it.
pub(crate) fn field(time: Timestamp) -> Time {
    Time(whole_seconds(time))
}

/// When a loop that began at `start` and turns every `period_secs` next turns, after `now`.
pub(crate) fn next_tick(start: Timestamp, period_secs: i64, now: Timestamp) -> Timestamp {
    let period = period_secs.max(1);
    after_secs(start, (now.duration_since(start).as_secs() / period + 1).saturating_mul(period))
}
