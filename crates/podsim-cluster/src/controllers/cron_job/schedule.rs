//! When a CronJob is due.

use chrono::DateTime;
use croner::{
    Cron,
    parser::{CronParser, Seconds, Year},
};
use jiff::{Timestamp, tz::TimeZone};
use podsim_kube::duration;

use crate::frame::time::after_secs;

const MAX_TRANSITIONS: usize = 20;

pub(super) struct Schedule {
    rule: Rule,
    pub zone: TimeZone,
}

enum Rule {
    Calendar(Box<Cron>),
    /// `@every`: so many seconds after the last time.
    Every(i64),
}

#[derive(Debug, thiserror::Error)]
pub(super) enum ScheduleError {
    #[error("invalid timeZone: {0:?}: unknown time zone {0}")]
    Zone(String),
    #[error("unparseable schedule: {schedule:?} : {cause}")]
    Syntax { schedule: String, cause: String },
}

impl Schedule {
    /// Without a zone it is UTC, never that of the machine.
    pub fn parse(schedule: &str, zone: Option<&str>) -> Result<Self, ScheduleError> {
        let zone = match zone {
            None => TimeZone::UTC,
            Some(name) => TimeZone::get(name).map_err(|_| ScheduleError::Zone(name.to_owned()))?,
        };
        let rule = match schedule.strip_prefix("@every ") {
            Some(period) => duration::parse(period)
                .map(|period| Rule::Every(period.as_secs().try_into().unwrap_or(i64::MAX).max(1)))
                .map_err(|error| error.to_string()),
            None => {
                let parser =
                    CronParser::builder().seconds(Seconds::Disallowed).year(Year::Disallowed);
                let pattern = if schedule == "@midnight" {
                    "@daily".to_owned()
                } else {
                    schedule.replace('?', "*")
                };
                let parsed = parser.sloppy_ranges(true).build().parse(&pattern);
                parsed.map(|cron| Rule::Calendar(cron.into())).map_err(|error| error.to_string())
            }
        };
        let rule =
            rule.map_err(|cause| ScheduleError::Syntax { schedule: schedule.to_owned(), cause })?;
        Ok(Self { rule, zone })
    }

    /// The first time after `time`. A wall time that the zone skips never comes, and one that it repeats comes twice.
    pub fn next_after(&self, time: Timestamp) -> Option<Timestamp> {
        let mut from = after_secs(Timestamp::from_second(time.as_second()).ok()?, 1);
        let cron = match &self.rule {
            Rule::Every(seconds) => return Some(after_secs(from, seconds - 1)),
            Rule::Calendar(cron) => cron,
        };
        // A schedule that only ever falls into the skipped hour must not search for ever.
        for _ in 0..MAX_TRANSITIONS {
            let offset = i64::from(self.zone.to_offset(from).seconds());
            let wall = DateTime::from_timestamp(from.as_second() + offset, 0)?.naive_utc();
            let next = cron.find_next_occurrence(&wall, true).ok()?.and_utc().timestamp();
            let next = Timestamp::from_second(next - offset).ok()?;
            match self.zone.following(from).next().map(|transition| transition.timestamp()) {
                Some(transition) if transition <= next => from = transition,
                _ => return Some(next),
            }
        }
        None
    }

    /// The last time after `since` and up to `now`.
    pub fn latest(&self, since: Timestamp, now: Timestamp) -> Option<Timestamp> {
        let first = self.next_after(since).filter(|first| *first <= now)?;
        let mut span = now.as_second() - first.as_second();
        if let Rule::Every(seconds) = self.rule {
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
    use std::iter;

    use super::*;

    fn times(schedule: &str, zone: Option<&str>, after: &str) -> Vec<String> {
        let schedule = Schedule::parse(schedule, zone).unwrap();
        let times = iter::successors(after.parse().ok(), |time| schedule.next_after(*time));
        times.skip(1).take(2).map(|time| time.to_string()).collect()
    }

    #[test]
    fn a_skipped_wall_time_never_comes_and_a_repeated_one_comes_twice() {
        let berlin = |after| times("30 2 * * *", Some("Europe/Berlin"), after);
        assert_eq!(
            berlin("2025-03-29T00:00:00Z"),
            ["2025-03-29T01:30:00Z", "2025-03-31T00:30:00Z"]
        );
        assert_eq!(
            berlin("2025-10-26T00:00:00Z"),
            ["2025-10-26T00:30:00Z", "2025-10-26T01:30:00Z"]
        );
    }

    #[test]
    fn it_reads_the_dialect_of_kubernetes() {
        let of = |schedule| times(schedule, None, "2025-01-01T00:00:00.5Z");
        assert_eq!(of("@every 90s"), ["2025-01-01T00:01:30Z", "2025-01-01T00:03:00Z"]);
        assert_eq!(of("@midnight"), ["2025-01-02T00:00:00Z", "2025-01-03T00:00:00Z"]);
        assert_eq!(of("5/20 ? * * *"), ["2025-01-01T00:05:00Z", "2025-01-01T00:25:00Z"]);
        assert_eq!(of("0 0 2 * fri"), ["2025-01-02T00:00:00Z", "2025-01-03T00:00:00Z"]);
        assert!(of("0 0 31 2 *").is_empty());
    }

    #[test]
    fn the_latest_of_many_missed_times_is_found() {
        let latest = |schedule| {
            let (since, now) =
                ("2020-01-01T00:00:00Z".parse().unwrap(), "2025-01-01T09:07:30Z".parse().unwrap());
            Schedule::parse(schedule, None).unwrap().latest(since, now).unwrap().to_string()
        };
        assert_eq!(latest("* * * * *"), "2025-01-01T09:07:00Z");
        assert_eq!(latest("1,2 3 * * *"), "2025-01-01T03:02:00Z");
        assert_eq!(latest("@every 1h"), "2025-01-01T09:00:00Z");
    }
}
