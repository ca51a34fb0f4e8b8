//! The growing delay between restarts of a container, and between pulls of its image.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;

use crate::frame::time;

const FIRST: Duration = Duration::from_secs(10);
const LONGEST: Duration = Duration::from_secs(300);
/// A failure this long after the last attempt counts as the first.
const FORGOTTEN_AFTER: Duration = Duration::from_secs(600);

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct BackOff(Option<Attempt>);

#[derive(Clone, Copy, Debug)]
struct Attempt {
    at: Timestamp,
    /// The delay if this attempt fails.
    delay: Duration,
}

impl BackOff {
    /// The delay that still holds `now` after a failure at `failed`, if one does.
    pub fn holds(self, failed: Timestamp, now: Timestamp) -> Option<Duration> {
        self.delay(failed).filter(|delay| now < time::after(failed, *delay))
    }

    /// Counts an attempt that is made `now`, after a failure at `failed`.
    pub fn count(&mut self, failed: Timestamp, now: Timestamp) {
        let delay = self.delay(failed).map_or(FIRST, |delay| (delay * 2).min(LONGEST));
        self.0 = Some(Attempt { at: now, delay });
    }

    fn delay(self, failed: Timestamp) -> Option<Duration> {
        let last = self.0.filter(|last| failed <= time::after(last.at, FORGOTTEN_AFTER))?;
        Some(last.delay)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_delay_doubles_up_to_five_minutes_and_a_long_life_resets_it() {
        let (mut back_off, mut now) = (BackOff::default(), Timestamp::UNIX_EPOCH);
        let delays = [1, 1, 1, 1, 1, 1, 1, 600, 601, 1].map(|life| {
            let failed = time::after_secs(now, life);
            let delay = back_off.holds(failed, failed).unwrap_or_default();
            now = time::after(failed, delay);
            assert_eq!(back_off.holds(failed, now), None);
            back_off.count(failed, now);
            delay.as_secs()
        });
        assert_eq!(delays, [0, 10, 20, 40, 80, 160, 300, 300, 0, 10]);
    }
}
