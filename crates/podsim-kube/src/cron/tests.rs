use std::iter;

use super::*;

fn times(schedule: &str, zone: &str, after: &str) -> Vec<String> {
    let (schedule, zone) = (schedule.parse::<Schedule>().unwrap(), TimeZone::get(zone).unwrap());
    let times = iter::successors(after.parse().ok(), |time| schedule.next_after(*time, &zone));
    times.skip(1).take(2).map(|time| time.to_string()).collect()
}

#[test]
fn reads_the_dialect_of_kubernetes() {
    for (schedule, expected) in [
        ("@every 90s", ["2025-01-01T00:01:30Z", "2025-01-01T00:03:00Z"]),
        ("@every -5s", ["2025-01-01T00:00:01Z", "2025-01-01T00:00:02Z"]),
        ("@midnight", ["2025-01-02T00:00:00Z", "2025-01-03T00:00:00Z"]),
        ("@weekly", ["2025-01-05T00:00:00Z", "2025-01-12T00:00:00Z"]),
        ("5/20 ? * * *", ["2025-01-01T00:05:00Z", "2025-01-01T00:25:00Z"]),
        ("0,5, * * * *", ["2025-01-01T00:05:00Z", "2025-01-01T01:00:00Z"]),
        ("0 0 29 FEB *", ["2028-02-29T00:00:00Z", "2032-02-29T00:00:00Z"]),
    ] {
        assert_eq!(times(schedule, "UTC", "2025-01-01T00:00:00.5Z"), expected, "{schedule}");
    }
}

#[test]
fn a_day_or_a_weekday_is_enough_unless_one_has_a_plain_star() {
    let of = |schedule| times(schedule, "UTC", "2025-01-04T00:00:00Z");
    assert_eq!(of("0 0 5 * fri"), ["2025-01-05T00:00:00Z", "2025-01-10T00:00:00Z"]);
    assert_eq!(of("0 0 */10 * fri"), ["2025-01-10T00:00:00Z", "2025-01-11T00:00:00Z"]);
    assert_eq!(of("0 0 *,5 * fri"), ["2025-01-10T00:00:00Z", "2025-01-17T00:00:00Z"]);
}

#[test]
fn a_search_for_a_time_that_never_comes_ends() {
    for schedule in ["0 0 31 2 *", ", * * * *", "* * * , *"] {
        assert!(times(schedule, "Europe/Berlin", "2025-01-01T00:00:00Z").is_empty(), "{schedule}");
    }
    assert!(times("@yearly", "UTC", "9999-06-01T00:00:00Z").is_empty());
}

#[test]
fn a_skipped_wall_time_never_comes_and_a_repeated_one_comes_twice() {
    let berlin = |after| times("30 2 * * *", "Europe/Berlin", after);
    assert_eq!(berlin("2025-03-29T00:00:00Z"), ["2025-03-29T01:30:00Z", "2025-03-31T00:30:00Z"]);
    assert_eq!(berlin("2025-10-26T00:00:00Z"), ["2025-10-26T00:30:00Z", "2025-10-26T01:30:00Z"]);
}

#[test]
fn a_skipped_midnight_adds_a_run_and_half_an_hour_loses_one_as_in_kubernetes() {
    // The first of these is a Sunday.
    assert_eq!(
        times("0 5 * * sat", "America/Santiago", "2025-09-06T12:00:00Z"),
        ["2025-09-07T08:00:00Z", "2025-09-13T08:00:00Z"]
    );
    assert_eq!(
        times("0 3 * * *", "Australia/Lord_Howe", "2025-10-03T14:00:00Z"),
        ["2025-10-03T16:30:00Z", "2025-10-05T16:00:00Z"]
    );
}

#[test]
fn time_moves_on_where_the_search_of_kubernetes_does_not() {
    assert_eq!(
        times("45-53 3 * * *", "Pacific/Chatham", "2024-04-06T14:00:00Z"),
        ["2024-04-06T15:01:00Z", "2024-04-06T15:02:00Z"]
    );
    assert_eq!(
        times("0 0 31 * *", "Pacific/Apia", "2011-12-27T00:00:00Z"),
        ["2011-12-30T10:00:00Z", "2012-01-30T10:00:00Z"]
    );
}

#[test]
fn a_mistake_is_told_in_the_words_of_the_real_server() {
    for (schedule, message) in [
        ("* *", "expected exactly 5 fields, found 2: [* *]"),
        ("@often", "unrecognized descriptor: @often"),
        (
            "@every 2d",
            r#"failed to parse duration @every 2d: time: unknown unit "d" in duration "2d""#,
        ),
        ("@every 30", r#"failed to parse duration @every 30: time: missing unit in duration "30""#),
        ("* * * * 7", "end of range (7) above maximum (6): 7"),
        ("* * 0 * *", "beginning of range (0) below minimum (1): 0"),
        ("* * * * sat-sun", "beginning of range (6) beyond end of range (0): sat-sun"),
        ("*/0 * * * *", "step of range should be a positive number: */0"),
        ("*/-1 * * * *", "negative number (-1) not allowed: -1"),
        ("1-2-3 * * * *", "too many hyphens: 1-2-3"),
        ("1/2/3 * * * *", "too many slashes: 1/2/3"),
        ("* * L * *", r#"failed to parse int from L: strconv.Atoi: parsing "L": invalid syntax"#),
    ] {
        assert_eq!(schedule.parse::<Schedule>().unwrap_err().to_string(), message);
    }
}
