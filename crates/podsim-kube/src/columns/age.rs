//! Elapsed time as kubectl shows it.

use k8s_openapi::jiff::Timestamp;

#[derive(Clone, Copy)]
struct Unit(i64, char);

const SECOND: Unit = Unit(1, 's');
const MINUTE: Unit = Unit(60, 'm');
const HOUR: Unit = Unit(3600, 'h');
const DAY: Unit = Unit(24 * HOUR.0, 'd');
const YEAR: Unit = Unit(365 * DAY.0, 'y');

/// Below so many seconds, the unit and the finer unit that are shown.
const FORMS: [(i64, Unit, Option<Unit>); 8] = [
    (2 * MINUTE.0, SECOND, None),
    (10 * MINUTE.0, MINUTE, Some(SECOND)),
    (3 * HOUR.0, MINUTE, None),
    (8 * HOUR.0, HOUR, Some(MINUTE)),
    (2 * DAY.0, HOUR, None),
    (8 * DAY.0, DAY, Some(HOUR)),
    (2 * YEAR.0, DAY, None),
    (8 * YEAR.0, YEAR, Some(DAY)),
];

/// The time from `since` to `now`, as in the AGE column: `45s`, `2m5s`, `3d4h`.
///
/// A missing time is `<unknown>`, and one that lies two seconds or more ahead is `<invalid>`.
pub fn age(since: Option<Timestamp>, now: Timestamp) -> String {
    let Some(since) = since else { return "<unknown>".to_owned() };
    let seconds = match now.duration_since(since).as_secs() {
        ..-1 => return "<invalid>".to_owned(),
        seconds => seconds.max(0),
    };
    let (Unit(length, symbol), finer) = FORMS
        .into_iter()
        .find(|(limit, ..)| seconds < *limit)
        .map_or((YEAR, None), |(_, unit, finer)| (unit, finer));
    let (whole, rest) = (seconds / length, seconds % length);
    match finer {
        Some(Unit(length, finer)) if rest >= length => {
            format!("{whole}{symbol}{}{finer}", rest / length)
        }
        _ => format!("{whole}{symbol}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_form_ends_at_its_limit() {
        let (minute, hour, day, year) = (MINUTE.0, HOUR.0, DAY.0, YEAR.0);
        for (seconds, expected) in [
            (-2, "<invalid>"),
            (-1, "0s"),
            (119, "119s"),
            (120, "2m"),
            (125, "2m5s"),
            (10 * minute + 5, "10m"),
            (3 * hour - 1, "179m"),
            (3 * hour + 59, "3h"),
            (3 * hour + 5 * minute, "3h5m"),
            (8 * hour + 5 * minute, "8h"),
            (2 * day - 1, "47h"),
            (3 * day + 4 * hour, "3d4h"),
            (8 * day + 4 * hour, "8d"),
            (2 * year - 1, "729d"),
            (2 * year + 10 * day, "2y10d"),
            (8 * year + 10 * day, "8y"),
        ] {
            let now = Timestamp::from_second(seconds).unwrap();
            assert_eq!(age(Some(Timestamp::UNIX_EPOCH), now), expected, "{seconds} s");
        }
    }

    #[test]
    fn missing_and_extreme_times_have_an_age() {
        assert_eq!(age(None, Timestamp::UNIX_EPOCH), "<unknown>");
        assert_eq!(age(Some(Timestamp::MAX), Timestamp::MIN), "<invalid>");
        assert!(age(Some(Timestamp::MIN), Timestamp::MAX).ends_with('y'));
    }
}
