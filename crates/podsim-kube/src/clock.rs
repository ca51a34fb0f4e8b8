//! The one source of time.

use std::time::Duration;

use k8s_openapi::jiff::{SignedDuration, Timestamp};
use tokio::time::Instant;

use crate::time::{after, until};

/// Calendar time that follows tokio's clock, so it is virtual on a paused runtime.
#[derive(Clone, Debug)]
pub struct Clock {
    epoch: Timestamp,
    started: Instant,
    speed: f64,
}

impl Clock {
    /// A clock that shows `epoch` now. On a paused runtime, call this inside the runtime.
    pub fn starting_at(epoch: Timestamp) -> Self {
        Self { epoch, started: Instant::now(), speed: 1.0 }
    }

    /// A clock that starts at the machine's time.
    #[expect(clippy::disallowed_methods, reason = "this is where real time enters")]
    pub fn wall() -> Self {
        Self::starting_at(Timestamp::try_from(std::time::SystemTime::now()).unwrap_or_default())
    }

    /// Makes time pass `speed` times as fast as tokio's clock. `speed` must be positive.
    #[must_use]
    pub fn sped_up(self, speed: f64) -> Self {
        Self { speed, ..self }
    }

    /// The same clock with its calendar moved by `skew`.
    #[must_use]
    pub fn skewed(self, skew: SignedDuration) -> Self {
        Self { epoch: self.epoch.checked_add(skew).unwrap_or(self.epoch), ..self }
    }

    /// The instant of tokio's clock at which `duration` will have passed on this one.
    pub fn instant_after(&self, duration: Duration) -> Option<Instant> {
        Instant::now().checked_add(scale(duration, self.speed.recip()))
    }

    /// The time at which the clock started.
    pub fn epoch(&self) -> Timestamp {
        self.epoch
    }

    /// The time since the clock started.
    pub fn elapsed(&self) -> Duration {
        scale(self.started.elapsed(), self.speed)
    }

    /// The current time.
    pub fn now(&self) -> Timestamp {
        after(self.epoch, self.elapsed())
    }

    /// Waits until the clock shows `deadline`.
    pub async fn sleep_until(&self, deadline: Timestamp) {
        match self.started.checked_add(scale(until(deadline, self.epoch), self.speed.recip())) {
            Some(instant) => tokio::time::sleep_until(instant).await,
            None => std::future::pending().await,
        }
    }

    /// Waits until `duration` has passed on this clock.
    pub async fn sleep(&self, duration: Duration) {
        self.sleep_until(after(self.now(), duration)).await;
    }
}

fn scale(duration: Duration, factor: f64) -> Duration {
    // Floats would cost virtual time its exactness.
    if factor == 1.0 {
        return duration;
    }
    Duration::try_from_secs_f64(duration.as_secs_f64() * factor).unwrap_or(Duration::MAX)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_sped_up_clock_sleeps_for_a_fraction_of_the_time() {
        let clock = Clock::starting_at(Timestamp::UNIX_EPOCH).sped_up(4.0);
        let before = Instant::now();
        clock.sleep(Duration::from_secs(60)).await;
        assert_eq!(before.elapsed(), Duration::from_secs(15));
        assert_eq!(clock.now().as_second(), 60);
    }
}
