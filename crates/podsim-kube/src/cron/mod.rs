//! A CronJob's schedule, as Kubernetes reads and follows it with robfig/cron 3.0.1.

mod parse;
#[cfg(test)]
mod tests;

use jiff::{
    SignedDuration, Timestamp, ToSpan,
    civil::DateTime,
    tz::{Offset, TimeZone},
};

pub use parse::ScheduleError;

/// A search gives up after this many calendar years.
const YEARS_SEARCHED: i16 = 5;

/// Five fields such as `*/5 9-17 * * mon-fri`, a descriptor such as `@daily`, or `@every 90s`.
#[derive(Clone, Debug)]
pub struct Schedule(Rule);

#[derive(Clone, Debug)]
enum Rule {
    Calendar(Calendar),
    Every { seconds: i64 },
}

#[derive(Clone, Debug)]
struct Calendar {
    minutes: Values,
    hours: Values,
    days: Values,
    months: Values,
    weekdays: Values,
}

/// The values that one field allows.
#[derive(Clone, Copy, Debug, Default)]
struct Values {
    bits: u64,
    /// The field lists `*` or `?` with no step above 1.
    has_star: bool,
}

impl Values {
    fn contains(self, value: i8) -> bool {
        self.bits >> value & 1 == 1
    }
}

impl Schedule {
    /// The first scheduled time after `time`, or `None` if the next five years have none.
    ///
    /// A wall time that `zone` skips never comes, and one that it repeats comes twice.
    pub fn next_after(&self, time: Timestamp, zone: &TimeZone) -> Option<Timestamp> {
        match &self.0 {
            Rule::Every { seconds } => Timestamp::from_second(time.as_second() + seconds).ok(),
            Rule::Calendar(calendar) => {
                let time = Timestamp::from_second(time.as_second() + 1).ok()?;
                calendar.search(Cursor { time, zone, has_moved: false })
            }
        }
    }

    /// The seconds between two times of an `@every`, which counts from any time it is given.
    pub fn period_seconds(&self) -> Option<i64> {
        match self.0 {
            Rule::Every { seconds } => Some(seconds),
            Rule::Calendar(_) => None,
        }
    }
}

/// The parts of a wall time, in the order in which a search settles them.
#[derive(Clone, Copy)]
enum Unit {
    Month,
    Day,
    Hour,
    Minute,
    Second,
}

impl Calendar {
    /// Steps through each unit until it is allowed, and starts over when a unit comes round.
    ///
    /// A zone that skips midnight, or shifts by half an hour, hides that a unit has come round.
    /// Kubernetes then runs a Job on a wrong day or misses one, and so does this search.
    fn search(&self, mut cursor: Cursor<'_>) -> Option<Timestamp> {
        let (start, last_year) = (cursor.time, cursor.wall().year() + YEARS_SEARCHED);
        // Five years of minutes are too many to step through for a field that is only commas.
        'search: while self.minutes.bits != 0 && cursor.wall().year() <= last_year {
            for unit in [Unit::Month, Unit::Day, Unit::Hour, Unit::Minute, Unit::Second] {
                while !self.allows(unit, cursor.wall()) {
                    cursor.advance(unit)?;
                    if cursor.is_at_first(unit) {
                        continue 'search;
                    }
                }
            }
            if cursor.time >= start {
                return Some(cursor.time);
            }
            // The first move can lead into the past where a zone repeats a part of an hour.
            cursor.time = start;
        }
        None
    }

    fn allows(&self, unit: Unit, wall: DateTime) -> bool {
        match unit {
            Unit::Month => self.months.contains(wall.month()),
            Unit::Day => {
                let day = self.days.contains(wall.day());
                let weekday = self.weekdays.contains(wall.weekday().to_sunday_zero_offset());
                let needs_both = self.days.has_star || self.weekdays.has_star;
                if needs_both { day && weekday } else { day || weekday }
            }
            Unit::Hour => self.hours.contains(wall.hour()),
            Unit::Minute => self.minutes.contains(wall.minute()),
            Unit::Second => wall.second() == 0,
        }
    }
}

/// The time that a search has reached.
struct Cursor<'a> {
    time: Timestamp,
    zone: &'a TimeZone,
    has_moved: bool,
}

impl Cursor<'_> {
    fn wall(&self) -> DateTime {
        self.zone.to_datetime(self.time)
    }

    fn is_at_first(&self, unit: Unit) -> bool {
        let wall = self.wall();
        match unit {
            Unit::Month => wall.month() == 1,
            Unit::Day => wall.day() == 1,
            Unit::Hour => wall.hour() == 0,
            Unit::Minute => wall.minute() == 0,
            Unit::Second => wall.second() == 0,
        }
    }

    /// Moves on by one unit. The first move counts from the start of the current unit.
    fn advance(&mut self, unit: Unit) -> Option<()> {
        if !std::mem::replace(&mut self.has_moved, true) {
            let wall = self.wall();
            match unit {
                Unit::Month => self.set(wall.first_of_month().start_of_day())?,
                Unit::Day => self.set(wall.start_of_day())?,
                Unit::Hour => self.set(wall.date().at(wall.hour(), 0, 0, 0))?,
                Unit::Minute => self.add_seconds(-self.time.as_second().rem_euclid(60))?,
                Unit::Second => {}
            }
        }
        let (before, wall) = (self.time, self.wall());
        match unit {
            Unit::Month => {
                let span = 1.month().days(wall.day() - 1);
                self.set(wall.first_of_month().checked_add(span).ok()?)?;
            }
            Unit::Day => {
                self.set(wall.tomorrow().ok()?)?;
                // Where the zone skips a midnight, go to the hour that is nearest to it.
                let hour = i64::from(self.wall().hour());
                self.add_seconds(3600 * if hour > 12 { 24 - hour } else { -hour })?;
            }
            Unit::Hour => self.add_seconds(3600)?,
            Unit::Minute => self.add_seconds(60)?,
            Unit::Second => self.add_seconds(60 - i64::from(wall.second()))?,
        }
        // Where a zone skips a whole day, the step to that day leads back to the day before.
        if self.time <= before {
            self.time = before;
            self.add_seconds(24 * 3600)?;
        }
        Some(())
    }

    /// Resolves a skipped or repeated wall time as Go does: by the offset at a first guess.
    fn set(&mut self, wall: DateTime) -> Option<()> {
        let offset_at = |guess: Offset| Some(self.zone.to_offset(guess.to_timestamp(wall).ok()?));
        self.time = offset_at(offset_at(Offset::UTC)?)?.to_timestamp(wall).ok()?;
        Some(())
    }

    fn add_seconds(&mut self, seconds: i64) -> Option<()> {
        self.time = self.time.checked_add(SignedDuration::from_secs(seconds)).ok()?;
        Some(())
    }
}
