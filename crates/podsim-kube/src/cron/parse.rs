//! The syntax of a schedule, with the real server's words for what is wrong.

use std::{num::IntErrorKind, str::FromStr};

use super::{Calendar, Rule, Schedule, Values};
use crate::duration::{self, DurationError};

/// Why a text is not a [`Schedule`]. A `range` is one entry of a field's list.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "each message describes its variant")]
pub enum ScheduleError {
    #[error("empty spec string")]
    Empty,
    #[error("unrecognized descriptor: {0}")]
    Descriptor(String),
    #[error("failed to parse duration @every {period}: time: {} duration {period:?}", in_go(cause))]
    Period { period: String, cause: DurationError },
    #[error("expected exactly 5 fields, found {}: [{}]", .0.len(), .0.join(" "))]
    FieldCount(Vec<String>),
    #[error("too many hyphens: {range}")]
    Hyphens { range: String },
    #[error("too many slashes: {range}")]
    Slashes { range: String },
    #[error("failed to parse int from {0}: strconv.Atoi: parsing {0:?}: invalid syntax")]
    NotANumber(String),
    #[error("failed to parse int from {0}: strconv.Atoi: parsing {0:?}: value out of range")]
    HugeNumber(String),
    #[error("negative number ({number}) not allowed: {text}")]
    Negative { number: i64, text: String },
    #[error("beginning of range ({start}) below minimum ({min}): {range}")]
    BelowMinimum { start: i64, min: i64, range: String },
    #[error("end of range ({end}) above maximum ({max}): {range}")]
    AboveMaximum { end: i64, max: i64, range: String },
    #[error("beginning of range ({start}) beyond end of range ({end}): {range}")]
    Backwards { start: i64, end: i64, range: String },
    #[error("step of range should be a positive number: {range}")]
    ZeroStep { range: String },
}

fn in_go(error: &DurationError) -> String {
    match error {
        DurationError::MissingUnit(_) => "missing unit in".to_owned(),
        DurationError::UnknownUnit(unit) => format!("unknown unit {unit:?} in"),
        _ => "invalid".to_owned(),
    }
}

/// One of the five fields. Its `names` stand for the values from `min` on.
struct Field {
    min: i64,
    max: i64,
    names: &'static str,
}

const MINUTE: Field = Field { min: 0, max: 59, names: "" };
const HOUR: Field = Field { min: 0, max: 23, names: "" };
const DAY: Field = Field { min: 1, max: 31, names: "" };
const MONTH: Field =
    Field { min: 1, max: 12, names: "jan feb mar apr may jun jul aug sep oct nov dec" };
const WEEKDAY: Field = Field { min: 0, max: 6, names: "sun mon tue wed thu fri sat" };

impl FromStr for Schedule {
    type Err = ScheduleError;

    fn from_str(text: &str) -> Result<Self, ScheduleError> {
        if let Some(period) = text.strip_prefix("@every ") {
            return every(period);
        }
        let text = match text {
            "" => return Err(ScheduleError::Empty),
            "@yearly" | "@annually" => "0 0 1 1 *",
            "@monthly" => "0 0 1 * *",
            "@weekly" => "0 0 * * 0",
            "@daily" | "@midnight" => "0 0 * * *",
            "@hourly" => "0 * * * *",
            _ if text.starts_with('@') => return Err(ScheduleError::Descriptor(text.to_owned())),
            _ => text,
        };
        let fields: Vec<_> = text.split_whitespace().map(str::to_owned).collect();
        let [minutes, hours, days, months, weekdays] =
            fields.try_into().map_err(ScheduleError::FieldCount)?;
        Ok(Self(Rule::Calendar(Calendar {
            minutes: MINUTE.list(&minutes)?,
            hours: HOUR.list(&hours)?,
            days: DAY.list(&days)?,
            months: MONTH.list(&months)?,
            weekdays: WEEKDAY.list(&weekdays)?,
        })))
    }
}

/// A period counts in whole seconds, and any shorter one, even a negative one, is a second.
fn every(period: &str) -> Result<Schedule, ScheduleError> {
    let magnitude = period.strip_prefix('-').map(|rest| format!("+{rest}"));
    let parsed = duration::parse(magnitude.as_deref().unwrap_or(period))
        .map_err(|cause| ScheduleError::Period { period: period.to_owned(), cause })?;
    let seconds = if magnitude.is_some() { 1 } else { parsed.as_secs().cast_signed().max(1) };
    Ok(Schedule(Rule::Every { seconds }))
}

impl Field {
    fn list(&self, text: &str) -> Result<Values, ScheduleError> {
        let mut values = Values::default();
        for range in text.split(',').filter(|range| !range.is_empty()) {
            self.add_range(range, &mut values)?;
        }
        Ok(values)
    }

    fn add_range(&self, range: &str, values: &mut Values) -> Result<(), ScheduleError> {
        let Self { min, max, .. } = *self;
        let (span, step) =
            range.split_once('/').map_or((range, None), |(span, step)| (span, Some(step)));
        let bounds: Vec<_> = span.split('-').collect();
        let is_star = matches!(bounds[0], "*" | "?");
        let start = if is_star { min } else { self.value(bounds[0])? };
        let range = range.to_owned();
        let end = match bounds[1..] {
            _ if is_star => max,
            [] if step.is_some() => max,
            [] => start,
            [end] => self.value(end)?,
            _ => return Err(ScheduleError::Hyphens { range }),
        };
        let step = match step {
            Some(step) if step.contains('/') => return Err(ScheduleError::Slashes { range }),
            Some(step) => number(step)?,
            None => 1,
        };
        if start < min {
            return Err(ScheduleError::BelowMinimum { start, min, range });
        } else if end > max {
            return Err(ScheduleError::AboveMaximum { end, max, range });
        } else if start > end {
            return Err(ScheduleError::Backwards { start, end, range });
        } else if step == 0 {
            return Err(ScheduleError::ZeroStep { range });
        }
        for value in (start..=end).filter(|value| (value - start) % step == 0) {
            values.bits |= 1 << value;
        }
        values.has_star |= is_star && step == 1;
        Ok(())
    }

    fn value(&self, text: &str) -> Result<i64, ScheduleError> {
        let mut names = (self.min..).zip(self.names.split_whitespace());
        let named = names.find(|(_, name)| name.eq_ignore_ascii_case(text));
        named.map_or_else(|| number(text), |(value, _)| Ok(value))
    }
}

fn number(text: &str) -> Result<i64, ScheduleError> {
    let parsed = text.parse::<i64>();
    let text = text.to_owned();
    match parsed.map_err(|error| *error.kind()) {
        Ok(number @ 0..) => Ok(number),
        Ok(number) => Err(ScheduleError::Negative { number, text }),
        Err(IntErrorKind::PosOverflow | IntErrorKind::NegOverflow) => {
            Err(ScheduleError::HugeNumber(text))
        }
        Err(_) => Err(ScheduleError::NotANumber(text)),
    }
}
