//! The syntax of a CronJob's schedule, with the real server's words for what is wrong.

const DESCRIPTORS: [&str; 7] =
    ["@yearly", "@annually", "@monthly", "@weekly", "@daily", "@midnight", "@hourly"];

/// One of the five fields: its range, and the names of its values from the lowest on.
struct Unit(i64, i64, &'static [&'static str]);

const UNITS: [Unit; 5] = [
    Unit(0, 59, &[]),
    Unit(0, 23, &[]),
    Unit(1, 31, &[]),
    Unit(
        1,
        12,
        &["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"],
    ),
    Unit(0, 6, &["sun", "mon", "tue", "wed", "thu", "fri", "sat"]),
];

pub(super) fn check(schedule: &str) -> Result<(), String> {
    if let Some(period) = schedule.strip_prefix("@every ") {
        return podsim_kube::duration::parse(period).map(drop).map_err(|_| {
            format!("failed to parse duration {schedule}: time: invalid duration {period:?}")
        });
    }
    if DESCRIPTORS.contains(&schedule) {
        return Ok(());
    }
    if schedule.starts_with('@') {
        return Err(format!("unrecognized descriptor: {schedule}"));
    }
    let fields: Vec<_> = schedule.split_whitespace().collect();
    if fields.len() != UNITS.len() {
        return Err(format!(
            "expected exactly 5 fields, found {}: [{}]",
            fields.len(),
            fields.join(" ")
        ));
    }
    fields.iter().zip(&UNITS).try_for_each(|(field, unit)| {
        field.split(',').filter(|range| !range.is_empty()).try_for_each(|range| unit.check(range))
    })
}

impl Unit {
    fn check(&self, range: &str) -> Result<(), String> {
        let Self(lowest, highest, _) = *self;
        let (span, step) =
            range.split_once('/').map_or((range, None), |(span, step)| (span, Some(step)));
        let (start, end) = match span.split('-').collect::<Vec<_>>()[..] {
            ["*" | "?", ..] => (lowest, highest),
            [only] => (self.value(only)?, if step.is_some() { highest } else { self.value(only)? }),
            [start, end] => (self.value(start)?, self.value(end)?),
            _ => return Err(format!("too many hyphens: {range}")),
        };
        if step.is_some_and(|step| step.contains('/')) {
            return Err(format!("too many slashes: {range}"));
        }
        let step = step.map_or(Ok(1), number)?;
        let problem = if start < lowest {
            format!("beginning of range ({start}) below minimum ({lowest})")
        } else if end > highest {
            format!("end of range ({end}) above maximum ({highest})")
        } else if start > end {
            format!("beginning of range ({start}) beyond end of range ({end})")
        } else if step == 0 {
            "step of range should be a positive number".to_owned()
        } else {
            return Ok(());
        };
        Err(format!("{problem}: {range}"))
    }

    fn value(&self, text: &str) -> Result<i64, String> {
        let named = (self.0..).zip(self.2).find(|(_, name)| name.eq_ignore_ascii_case(text));
        named.map_or_else(|| number(text), |(value, _)| Ok(value))
    }
}

fn number(text: &str) -> Result<i64, String> {
    match text.parse() {
        Ok(number @ 0..) => Ok(number),
        Ok(number) => Err(format!("negative number ({number}) not allowed: {text}")),
        Err(_) => Err(format!(
            "failed to parse int from {text}: strconv.Atoi: parsing {text:?}: invalid syntax"
        )),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_steps_and_names_are_held_to_their_field() {
        assert_eq!(check("*/5 9-17 ? JAN,jul mon-fri"), Ok(()));
        assert_eq!(check("@every 90m"), Ok(()));
        assert_eq!(check("* * * * 7"), Err("end of range (7) above maximum (6): 7".to_owned()));
        assert_eq!(check("* *"), Err("expected exactly 5 fields, found 2: [* *]".to_owned()));
    }
}
