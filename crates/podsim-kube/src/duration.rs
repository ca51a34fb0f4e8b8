//! Durations as Go, and so Kubernetes, writes them: `500ms`, `90s`, `1h30m`.

use std::time::Duration;

const SECOND: u128 = 1_000_000_000;

/// Why a text is not a duration.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DurationError {
    /// A number stands without a unit.
    #[error("the duration `{0}` lacks a unit; write it like `30s`, `500ms` or `1h30m`")]
    MissingUnit(String),
    /// The unit is none of Go's.
    #[error("`{0}` is not a unit of duration; use `h`, `m`, `s`, `ms`, `us` or `ns`")]
    UnknownUnit(String),
    /// A number was expected.
    #[error("`{0}` is not a duration; write it like `30s`, `500ms` or `1h30m`")]
    Malformed(String),
    /// It starts with a minus.
    #[error("the duration `{0}` is negative")]
    Negative(String),
    /// It does not fit Go's 64 bits of nanoseconds.
    #[error("the duration `{0}` is longer than 292 years")]
    TooLong(String),
}

/// Reads a duration that is not negative.
pub fn parse(text: &str) -> Result<Duration, DurationError> {
    if text.starts_with('-') {
        return Err(DurationError::Negative(text.to_owned()));
    }
    let mut rest = text.strip_prefix('+').unwrap_or(text);
    if rest == "0" {
        return Ok(Duration::ZERO);
    }
    let is_numeric = |c: char| c.is_ascii_digit() || c == '.';
    let mut nanos = 0u128;
    loop {
        let (number, tail) = rest.split_at(rest.find(|c| !is_numeric(c)).unwrap_or(rest.len()));
        let (unit, tail) = tail.split_at(tail.find(is_numeric).unwrap_or(tail.len()));
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        if whole.len() + fraction.len() == 0 || fraction.contains('.') {
            return Err(DurationError::Malformed(text.to_owned()));
        }
        let unit = match unit {
            "ns" => 1,
            "us" | "µs" | "μs" => 1_000,
            "ms" => 1_000_000,
            "s" => SECOND,
            "m" => 60 * SECOND,
            "h" => 3600 * SECOND,
            "" => return Err(DurationError::MissingUnit(text.to_owned())),
            other => return Err(DurationError::UnknownUnit(other.to_owned())),
        };
        let fraction = &fraction[..fraction.len().min(18)];
        nanos = nanos
            .saturating_add(digits(whole).saturating_mul(unit))
            .saturating_add(digits(fraction) * unit / 10u128.pow(fraction.len() as u32));
        rest = tail;
        if rest.is_empty() {
            break;
        }
    }
    match i64::try_from(nanos) {
        Ok(nanos) => Ok(Duration::from_nanos(nanos.unsigned_abs())),
        Err(_) => Err(DurationError::TooLong(text.to_owned())),
    }
}

fn digits(text: &str) -> u128 {
    text.bytes()
        .fold(0, |sum: u128, digit| sum.saturating_mul(10).saturating_add(u128::from(digit - b'0')))
}

/// Writes a duration as a person would, leaving out what is zero: `1h30m`, `1.5s`.
pub fn format(duration: Duration) -> String {
    let parts = Parts::of(duration);
    let mut text = String::new();
    if parts.hours > 0 {
        text += &format!("{}h", parts.hours);
    }
    if parts.minutes > 0 {
        text += &format!("{}m", parts.minutes);
    }
    if parts.rest != "0s" || text.is_empty() {
        text += &parts.rest;
    }
    text
}

/// Writes a duration as Go prints it in Kubernetes' messages: `5m0s`.
pub fn format_go(duration: Duration) -> String {
    match Parts::of(duration) {
        Parts { hours: 0, minutes: 0, rest } => rest,
        Parts { hours: 0, minutes, rest } => format!("{minutes}m{rest}"),
        Parts { hours, minutes, rest } => format!("{hours}h{minutes}m{rest}"),
    }
}

struct Parts {
    hours: u64,
    minutes: u64,
    rest: String,
}

impl Parts {
    fn of(duration: Duration) -> Self {
        let seconds = duration.as_secs();
        let (places, unit) = match duration.as_nanos() {
            1..1_000 => (0, "ns"),
            1_000..1_000_000 => (3, "µs"),
            1_000_000..SECOND => (6, "ms"),
            _ => (9, "s"),
        };
        let nanos = duration.as_nanos() % (60 * SECOND);
        let scale = 10u128.pow(places as u32);
        let number = format!("{}.{:0places$}", nanos / scale, nanos % scale);
        let number = number.trim_end_matches('0').trim_end_matches('.');
        Self { hours: seconds / 3600, minutes: seconds / 60 % 60, rest: format!("{number}{unit}") }
    }
}

/// As [`format()`], without what is less than a millisecond.
pub fn format_millis(time: Duration) -> String {
    format(Duration::new(time.as_secs(), time.subsec_millis() * 1_000_000))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn reads_what_go_reads() {
        for (text, millis) in
            [("0", 0), ("500ms", 500), ("1h30m", 5_400_000), ("1.5s", 1500), (".5m", 30_000)]
        {
            assert_eq!(parse(text), Ok(Duration::from_millis(millis)), "{text}");
        }
    }

    #[test]
    fn says_what_is_wrong() {
        assert_eq!(parse("30"), Err(DurationError::MissingUnit("30".into())));
        assert_eq!(parse("2d"), Err(DurationError::UnknownUnit("d".into())));
        assert_eq!(parse(""), Err(DurationError::Malformed(String::new())));
        assert_eq!(parse("-1s"), Err(DurationError::Negative("-1s".into())));
        assert_eq!(parse("9999999h"), Err(DurationError::TooLong("9999999h".into())));
    }

    #[test]
    fn only_go_keeps_the_zeros() {
        assert_eq!(format(Duration::from_secs(300)), "5m");
        assert_eq!(format_go(Duration::from_secs(300)), "5m0s");
        assert_eq!(format(Duration::from_secs(10)), "10s");
        assert_eq!(format(Duration::ZERO), "0s");
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn reads_back_what_it_wrote(nanos in 0..=i64::MAX as u64, shift in 0..63) {
            let duration = Duration::from_nanos(nanos >> shift);
            prop_assert_eq!(parse(&format(duration)), Ok(duration));
            prop_assert_eq!(parse(&format_go(duration)), Ok(duration));
        }
    }
}
