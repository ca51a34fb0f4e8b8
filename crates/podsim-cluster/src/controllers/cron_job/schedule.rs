//! When a CronJob is due.

use jiff::{Timestamp, tz::TimeZone};
use podsim_kube::cron;

use crate::frame::time::after_secs;

/// A CronJob's schedule in its time zone.
pub(super) struct Schedule {
    times: cron::Schedule,
    pub zone: TimeZone,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum ScheduleError {
    #[error("invalid timeZone: {0:?}: unknown time zone {0}")]
    Zone(String),
    #[error("unparseable schedule: {schedule:?} : {cause}")]
    Syntax { schedule: String, cause: cron::ScheduleError },
}

impl Schedule {
    /// Without a zone it is UTC, never that of the machine.
    pub fn parse(schedule: &str, zone: Option<&str>) -> Result<Self, ScheduleError> {
        let zone = match zone {
            None => TimeZone::UTC,
            Some(name) => TimeZone::get(name).map_err(|_| ScheduleError::Zone(name.to_owned()))?,
        };
        let times = schedule
            .parse()
            .map_err(|cause| ScheduleError::Syntax { schedule: schedule.to_owned(), cause })?;
        Ok(Self { times, zone })
    }

    pub fn next_after(&self, time: Timestamp) -> Option<Timestamp> {
        self.times.next_after(time, &self.zone)
    }

    /// The last time after `since` and up to `now`.
    pub fn latest(&self, since: Timestamp, now: Timestamp) -> Option<Timestamp> {
        let first = self.next_after(since).filter(|first| *first <= now)?;
        let mut span = now.as_second() - first.as_second();
        if let Some(seconds) = self.times.period_seconds() {
            return Some(after_secs(first, span - span % seconds));
        }
        // Halving steps, since there may be years of missed minutes.
        let mut latest = first;
        while span > 0 {
            match self.next_after(after_secs(latest, span - 1)).filter(|next| *next <= now) {
                Some(next) => latest = next,
                None => span /= 2,
            }
        }
        Some(latest)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_latest_of_many_missed_times_is_found() {
        let latest = |schedule| {
            let (since, now) =
                ("2020-01-01T00:00:00Z".parse().unwrap(), "2025-01-01T09:07:30Z".parse().unwrap());
            Schedule::parse(schedule, None).unwrap().latest(since, now).unwrap().to_string()
        };
        assert_eq!(latest("* * * * *"), "2025-01-01T09:07:00Z");
        assert_eq!(latest("1,2 3 * * *"), "2025-01-01T03:02:00Z");
        assert_eq!(latest("0,5, * * * *"), "2025-01-01T09:05:00Z");
        assert_eq!(latest("@every 1h"), "2025-01-01T09:00:00Z");
    }
}
