//! Compares one ending with several, and passes over the places at which those disagree.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

const MOST_LINES: usize = 5;

/// What one run has at one place: several values if objects have alike names, and none if it is absent.
type Values<'a> = Vec<&'a Value>;

#[derive(Debug, Default)]
pub(crate) struct Differences {
    /// One for each of the first few places.
    pub lines: Vec<String>,
    has_compared: bool,
    has_passed_over: bool,
}

/// Where `found` differs from all that the `usual` endings agree on.
pub(crate) fn compare(usual: &[&Value], found: &Value) -> Differences {
    let mut differences = Differences::default();
    let usual: Vec<_> = usual.iter().map(|ending| present([*ending])).collect();
    differences.visit("", &usual, &present([found]));
    differences.lines.truncate(MOST_LINES);
    differences
}

fn present<'a>(values: impl IntoIterator<Item = &'a Value>) -> Values<'a> {
    values.into_iter().filter(|value| !value.is_null()).collect()
}

/// What the runs agree on, if they do.
fn agreed<'a, T: PartialEq>(runs: &[Values<'a>], of: impl Fn(&Values<'a>) -> T) -> Option<T> {
    let first = of(runs.first()?);
    runs.iter().all(|run| of(run) == first).then_some(first)
}

/// The values without what they hold, in no order that chance decides.
fn outline(values: &Values<'_>) -> Vec<String> {
    let outline = |value: &&Value| match value {
        Value::Object(_) => "{}".to_owned(),
        Value::Array(items) => format!("[{}]", items.len()),
        scalar => scalar.to_string(),
    };
    let mut outlines: Vec<_> = values.iter().map(outline).collect();
    outlines.sort();
    outlines
}

impl Differences {
    pub fn is_all_chance(&self) -> bool {
        self.has_passed_over && !self.has_compared
    }

    fn visit(&mut self, path: &str, usual: &[Values<'_>], found: &Values<'_>) {
        let is_missing = found.is_empty() && usual.iter().all(|run| !run.is_empty());
        let is_miscounted = agreed(usual, Vec::len).is_some_and(|count| count != found.len());
        match agreed(usual, outline) {
            _ if is_missing || is_miscounted => self.differ(path, &usual[0], found),
            None => self.has_passed_over = true,
            Some(expected) if expected != outline(found) => self.differ(path, &usual[0], found),
            Some(_) if found.iter().any(|value| value.is_object() || value.is_array()) => {
                self.visit_fields(path, usual, found);
                self.visit_items(path, usual, found);
            }
            Some(_) => self.has_compared = true,
        }
    }

    fn visit_items<'a>(&mut self, path: &str, usual: &[Values<'a>], found: &Values<'a>) {
        let longest = found.iter().filter_map(|value| value.as_array()).map(Vec::len).max();
        for index in 0..longest.unwrap_or(0) {
            let items = |values: &Values<'a>| present(values.iter().map(|value| &value[index]));
            let usual: Vec<_> = usual.iter().map(items).collect();
            self.visit(&format!("{path}[{index}]"), &usual, &items(found));
        }
    }

    fn visit_fields<'a>(&mut self, path: &str, usual: &[Values<'a>], found: &Values<'a>) {
        let names = Names::learn(usual);
        let (usual, found): (Vec<_>, _) =
            (usual.iter().map(|run| names.fields(run)).collect(), names.fields(found));
        let keys: BTreeSet<_> = usual.iter().chain([&found]).flat_map(BTreeMap::keys).collect();
        for key in keys {
            let field = |run: &BTreeMap<_, Values<'a>>| run.get(key).cloned().unwrap_or_default();
            let path = if path.is_empty() { format!("{key} ") } else { format!("{path}.{key}") };
            self.visit(&path, &usual.iter().map(field).collect::<Vec<_>>(), &field(&found));
        }
    }

    fn differ(&mut self, path: &str, expected: &Values<'_>, found: &Values<'_>) {
        let place = if path.is_empty() { "the summary" } else { path.trim_end() };
        self.lines.push(format!(
            "{place} is {}; without faults, {}",
            brief(found),
            brief(expected)
        ));
    }
}

/// The keys at one place, some of which may have a random part, such as a hash in an object's name.
struct Names<'a> {
    /// Those that every run has.
    steady: BTreeSet<&'a str>,
    /// The words of the others, with `None` for each that differs between runs.
    patterns: BTreeSet<Vec<Option<&'a str>>>,
}

impl<'a> Names<'a> {
    fn learn(runs: &[Values<'a>]) -> Self {
        let keys = |run: &Values<'a>| entries(run).map(|(key, _)| key).collect::<BTreeSet<_>>();
        let runs: Vec<_> = runs.iter().map(keys).collect();
        let all = || runs.iter().flatten().copied();
        let steady: BTreeSet<_> =
            all().filter(|key| runs.iter().all(|it| it.contains(key))).collect();
        let mut patterns = BTreeSet::new();
        for run in &runs {
            for key in run.difference(&steady) {
                let partners = all().filter(|other| !run.contains(other));
                let shared = partners.filter_map(|other| shared_words(key, other));
                patterns.extend(shared.max_by_key(|words| words.iter().flatten().count()));
            }
        }
        Self { steady, patterns }
    }

    fn fields(&self, values: &Values<'a>) -> BTreeMap<String, Values<'a>> {
        let mut fields = BTreeMap::<_, Values<'a>>::new();
        for (key, value) in entries(values) {
            let alike = fields.entry(self.family_of(key)).or_default();
            match value {
                // Objects with a generated name come as a list, in no useful order.
                Value::Array(objects) if key.contains('*') => alike.extend(objects),
                _ => alike.extend(present([value])),
            }
        }
        fields
    }

    fn family_of(&self, key: &str) -> String {
        if self.steady.contains(key) {
            return key.to_owned();
        }
        let fits = |pattern: &&Vec<Option<&str>>| {
            words(key).count() == pattern.len()
                && words(key).zip(*pattern).all(|(word, it)| it.is_none_or(|it| it == word))
        };
        let Some(pattern) = self.patterns.iter().find(fits) else { return key.to_owned() };
        let spell = |(word, known): (&str, &Option<&str>)| match known {
            Some(_) => word.to_owned(),
            None => format!("*{}", word.trim_start_matches(char::is_alphanumeric)),
        };
        words(key).zip(pattern).map(spell).collect()
    }
}

fn entries<'a>(values: &Values<'a>) -> impl Iterator<Item = (&'a str, &'a Value)> {
    let fields = values.iter().filter_map(|value| value.as_object()).flatten();
    fields.map(|(key, value)| (key.as_str(), value))
}

fn words(key: &str) -> impl Iterator<Item = &str> {
    key.split_inclusive(|c: char| !c.is_alphanumeric())
}

/// `None` unless the two are of one kind, and have as many words.
fn shared_words<'a>(key: &'a str, other: &str) -> Option<Vec<Option<&'a str>>> {
    let kind = |key: &str| key.split_once('/').map(|(kind, _)| kind.to_owned());
    (kind(key) == kind(other) && words(key).count() == words(other).count())
        .then(|| words(key).zip(words(other)).map(|(a, b)| (a == b).then_some(a)).collect())
}

fn brief(values: &Values<'_>) -> String {
    let value = match values[..] {
        [] => return "absent".into(),
        [one] => one.clone(),
        _ => values.iter().copied().cloned().collect(),
    };
    let text = value.to_string();
    match value {
        Value::Array(items) if text.len() > 80 => format!("a list of {}", items.len()),
        Value::Object(_) if text.len() > 80 => "present".into(),
        _ => text,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_difference_names_its_path_and_both_values() {
        let expected = json!({"claim/a": {"spec": {"sizes": ["15Gi"]}}});
        let found = json!({"claim/a": {"spec": {"sizes": ["10Gi"]}}, "pod/b": 1});
        assert_eq!(
            compare(&[&expected], &found).lines,
            [
                r#"claim/a .spec.sizes[0] is "10Gi"; without faults, "15Gi""#,
                "pod/b is 1; without faults, absent"
            ]
        );
    }

    fn ending(hash: &str, size: u32) -> Value {
        json!({format!("configmap/app-{hash}"): {"sum": hash, "size": size}, "configmap/app-logs": 1})
    }

    #[test]
    fn what_differs_without_faults_is_passed_over_and_nothing_else() {
        let usual = [&ending("a1", 3), &ending("b2", 3)];
        assert_eq!(compare(&usual, &ending("c3", 3)).lines, [""; 0]);
        assert_eq!(
            compare(&usual, &ending("c3", 4)).lines,
            ["configmap/app-* .size is 4; without faults, 3"]
        );

        let mut leaky = ending("c3", 3);
        leaky["configmap/app-d4"] = json!({});
        assert_eq!(compare(&usual, &leaky).lines.len(), 1);
        let mut lacking = ending("c3", 3);
        lacking["configmap/app-c3"]["sum"] = Value::Null;
        assert_eq!(
            compare(&usual, &lacking).lines,
            [r#"configmap/app-* .sum is absent; without faults, "a1""#]
        );
    }

    #[test]
    fn a_summary_that_is_all_chance_compares_nothing() {
        assert!(compare(&[&json!("a"), &json!("b")], &json!("c")).is_all_chance());
        assert!(!compare(&[&ending("a1", 3), &ending("b2", 3)], &ending("c3", 3)).is_all_chance());
    }
}
