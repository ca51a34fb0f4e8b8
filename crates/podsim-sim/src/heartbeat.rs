//! Tells a write that only says "I am still here" from one that changes something.

use podsim_api::{Change, ChangeKind};
use podsim_kube::jiff::Timestamp;
use serde_json::Value;

/// These follow from any write.
const COUNTERS: [&str; 4] =
    ["resourceVersion", "managedFields", "generation", "observedGeneration"];
/// A number is a time if it is this close to now, in seconds or in a fraction of them.
const NEAR_SECONDS: f64 = 365.0 * 86_400.0;

/// Whether a write changed nothing but times. A time in a `spec` counts, since it restarts pods.
pub(crate) fn is_heartbeat(change: &Change) -> bool {
    let Some(previous) = &change.previous else { return false };
    let (before, after) = (previous.value(), change.object.value());
    change.kind == ChangeKind::Modified
        && previous.meta.is_terminating() == change.object.meta.is_terminating()
        && before["spec"] == after["spec"]
        && differ_only_in_times(&before, &after, change.at)
}

fn differ_only_in_times(before: &Value, after: &Value, now: Timestamp) -> bool {
    match (before, after) {
        _ if before == after => true,
        (Value::Object(_) | Value::Null, Value::Object(fields)) => {
            let dropped = before.as_object().into_iter().flat_map(|fields| fields.keys());
            let mut keys = fields.keys().chain(dropped.filter(|key| !fields.contains_key(*key)));
            keys.all(|key| {
                COUNTERS.contains(&key.as_str())
                    || differ_only_in_times(&before[key], &after[key], now)
            })
        }
        (Value::Array(one), Value::Array(other)) => {
            one.len() == other.len()
                && one.iter().zip(other).all(|(one, other)| differ_only_in_times(one, other, now))
        }
        (Value::Null | Value::String(_), Value::String(text)) => {
            timeless(before.as_str().unwrap_or_default(), now).eq(timeless(text, now))
        }
        (Value::Null | Value::Number(_), Value::Number(number)) => {
            number.as_f64().is_some_and(|number| is_about_now(number, now))
        }
        _ => false,
    }
}

/// The words of a text that tell no time.
fn timeless(text: &str, now: Timestamp) -> impl Iterator<Item = &str> {
    let words = text.split(|c: char| c.is_whitespace() || "\",()[]{}".contains(c));
    words.filter(move |word| !word.is_empty() && !tells_time(word, now))
}

fn tells_time(word: &str, now: Timestamp) -> bool {
    let shape: String = word.chars().map(|c| if c.is_ascii_digit() { '0' } else { c }).collect();
    // The last is the monotonic reading that Go prints after a time.
    ["00:00:00", "0000-00-00", "00000000T000000", "m=+0"].iter().any(|form| shape.contains(form))
        || word
            .trim_matches(|c: char| !c.is_ascii_digit())
            .parse()
            .is_ok_and(|it| is_about_now(it, now))
}

fn is_about_now(number: f64, now: Timestamp) -> bool {
    let now = now.as_second() as f64;
    [1.0, 1e3, 1e6, 1e9].iter().any(|per_second| (number / per_second - now).abs() < NEAR_SECONDS)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn times_are_known_in_their_usual_spellings() {
        for (before, after, is_time) in [
            (json!("2025-01-01T00:00:00Z"), json!("2025-01-01T00:05:00.25Z"), true),
            (json!(null), json!({"seen": "2025-01-01T00:05:00Z"}), true),
            (json!(1_735_689_600), json!(1_735_689_900), true),
            (json!("1735689600000"), json!("1735689900000"), true),
            (json!("synced at 00:00:00"), json!("synced at 00:05:00"), true),
            (json!("Wed, 01 Jan 2025 00:00:00 GMT"), json!("Wed, 01 Jan 2025 00:05:00 GMT"), true),
            (json!(r#"{"by":"a","at":1735689600}"#), json!(r#"{"by":"a","at":1735689900}"#), true),
            (json!(r#"{"by":"a","at":1735689600}"#), json!(r#"{"by":"b","at":1735689900}"#), false),
            (json!("2 ready at 00:00:00"), json!("3 ready at 00:05:00"), false),
            (json!("10.0.0.11:80"), json!("10.0.0.12:80"), false),
            (json!(41), json!(42), false),
            (json!({"seen": "2025-01-01T00:05:00Z"}), json!({}), false),
        ] {
            let found = differ_only_in_times(&before, &after, crate::EPOCH);
            assert_eq!(found, is_time, "{before} to {after}");
        }
    }
}
