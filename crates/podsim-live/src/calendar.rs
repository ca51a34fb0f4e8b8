//! Times that a scenario spells out count from the start of a simulated run, which is always the same.

use k8s_openapi::jiff::{SignedDuration, Timestamp};
use podsim_scenario::{Action, Scenario};
use podsim_sim::EPOCH;
use serde_json::Value;

/// A time that is further from the start is just a date.
const REACH: SignedDuration = SignedDuration::from_hours(24);

/// Moves the times in manifests and patches, for a run that begins at `start`.
pub fn begin_at(start: Timestamp, scenario: &mut Scenario) {
    for step in &mut scenario.steps {
        match &mut step.action {
            Action::Apply(manifests) => {
                manifests.iter_mut().for_each(|manifest| shift(start, manifest));
            }
            Action::Patch { patch, .. } => shift(start, &mut patch.body),
            _ => {}
        }
    }
}

fn shift(start: Timestamp, value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| shift(start, item)),
        Value::Object(fields) => fields.values_mut().for_each(|field| shift(start, field)),
        Value::String(text) => {
            if let Some(time) = shifted(start, text) {
                *text = format!("{time:.0}");
            }
        }
        _ => {}
    }
}

fn shifted(start: Timestamp, text: &str) -> Option<Timestamp> {
    let offset = text.parse::<Timestamp>().ok()?.duration_since(EPOCH);
    start.checked_add(offset).ok().filter(|_| offset.abs() <= REACH)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::shift;

    #[test]
    fn only_times_near_the_simulated_start_move() {
        let others = json!(["2025-03-01T00:00:00Z", "2025-01-01", "soon", 7]);
        let mut value = json!({"ends": [{"at": "2025-01-01T00:01:00Z"}], "others": others});
        shift("2030-06-01T12:00:30.6Z".parse().unwrap(), &mut value);
        assert_eq!(value, json!({"ends": [{"at": "2030-06-01T12:01:30Z"}], "others": others}));
    }
}
