//! A cursor over an object that knows its own path and collects faults.

use std::{cell::RefCell, collections::BTreeSet, fmt};

use podsim_kube::Quantity;
use serde::Serialize;
use serde_json::Value;

use super::dump;
use crate::{FieldError, json::Json};

/// Runs `rules` on the root of `object`, and returns the faults that they report.
pub(crate) fn check(object: &Value, rules: impl FnOnce(Field)) -> Vec<FieldError> {
    let report = Report { steps: RefCell::new(Vec::with_capacity(24)), faults: RefCell::default() };
    rules(Field { value: object, report: &report, step: None });
    report.faults.into_inner()
}

/// Paths are kept as links to their parents and are only spelled out for a fault.
struct Report {
    steps: RefCell<Vec<(Option<usize>, Step)>>,
    faults: RefCell<Vec<FieldError>>,
}

enum Step {
    Name(&'static str),
    Index(usize),
    Key(String),
    Dotted(String),
}

/// A place in an object. One that is missing reads as Go's zero value. It displays as its path.
#[derive(Clone, Copy)]
pub(crate) struct Field<'a> {
    pub value: &'a Value,
    report: &'a Report,
    step: Option<usize>,
}

/// Moving and reading.
impl<'a> Field<'a> {
    fn child(self, step: Step, value: &'a Value) -> Self {
        let mut steps = self.report.steps.borrow_mut();
        steps.push((self.step, step));
        Self { value, step: Some(steps.len() - 1), ..self }
    }

    pub fn get(self, name: &'static str) -> Self {
        self.child(Step::Name(name), &self.value[name])
    }

    pub fn index(self, index: usize) -> Self {
        self.child(Step::Index(index), &self.value[index])
    }

    pub fn key(self, key: &str) -> Self {
        self.child(Step::Key(key.to_owned()), &self.value[key])
    }

    /// A map's entry, with a path as if it were a struct's field.
    pub fn dotted(self, key: &str) -> Self {
        self.child(Step::Dotted(key.to_owned()), &self.value[key])
    }

    /// Like [`Self::in_go`], for a struct of strings.
    pub fn in_go_strings(self, names: &[&str]) -> Value {
        self.in_go(names).entries().map(|(name, value)| (name.as_str(), value.text())).collect()
    }

    /// The struct as messages show the server's internal form of it, given its fields' Go names.
    pub fn in_go(self, names: &[&str]) -> Value {
        let field =
            |name: &str| self.value.entries().find(|(key, _)| key.eq_ignore_ascii_case(name));
        names.iter().map(|name| (*name, field(name).map(|(_, value)| value.clone()))).collect()
    }

    /// The same path with another value: the real server does not always name the true place.
    pub fn holding(self, value: &'a Value) -> Self {
        Self { value, ..self }
    }

    pub fn items(self) -> impl Iterator<Item = Self> {
        (0..self.value.items().len()).map(move |index| self.index(index))
    }

    pub fn keys(self) -> impl Iterator<Item = &'a str> {
        self.value.entries().map(|(key, _)| key.as_str())
    }

    pub fn entries(self) -> impl Iterator<Item = (&'a str, Self)> {
        self.keys().map(move |key| (key, self.key(key)))
    }

    pub fn str(self) -> &'a str {
        self.value.text()
    }

    pub fn int(self) -> i64 {
        self.value.int()
    }

    pub fn quantity(self) -> Quantity {
        self.str().parse().unwrap_or_default()
    }

    pub fn is_set(self) -> bool {
        !self.value.is_null()
    }

    pub fn is_true(self) -> bool {
        *self.value == true
    }

    pub fn is_false(self) -> bool {
        *self.value == false
    }

    /// The length of a string, a list or a map.
    pub fn len(self) -> usize {
        match self.value {
            Value::String(text) => text.len(),
            Value::Array(items) => items.len(),
            Value::Object(entries) => entries.len(),
            _ => 0,
        }
    }

    pub fn is_empty(self) -> bool {
        self.len() == 0
    }

    /// How many of these children are set.
    pub fn count_set(self, names: &[&str]) -> usize {
        names.iter().filter(|name| !self.value[name].is_null()).count()
    }

    pub fn has_item_with(self, name: &str, text: &str) -> bool {
        self.value.items().iter().any(|item| item[name].text() == text)
    }

    pub fn if_set(self, rules: impl FnOnce(Self)) {
        if self.is_set() {
            rules(self);
        }
    }
}

/// Reporting.
impl Field<'_> {
    pub fn report(self, fault: FieldError) {
        self.report.faults.borrow_mut().push(fault);
    }

    pub fn report_all(self, faults: Vec<FieldError>) {
        self.report.faults.borrow_mut().extend(faults);
    }

    /// How many faults the whole object has so far.
    pub fn fault_count(self) -> usize {
        self.report.faults.borrow().len()
    }

    pub fn required(self, detail: impl fmt::Display) {
        self.report(FieldError::required(self, detail));
    }

    pub fn forbidden(self, detail: impl fmt::Display) {
        self.report(FieldError::forbidden(self, detail));
    }

    /// Shows the field's own value; a missing one as the empty string.
    pub fn invalid(self, detail: impl fmt::Display) {
        self.invalid_value(self.shown(), detail);
    }

    pub fn invalid_value(self, value: impl Serialize, detail: impl fmt::Display) {
        self.invalid_unshown(dump::json(&serde_json::json!(value)));
        self.because(detail);
    }

    pub fn invalid_unshown(self, detail: impl fmt::Display) {
        self.report(FieldError::invalid_without_value(self, detail));
    }

    pub fn duplicate(self) {
        self.report(self.with_dump(FieldError::duplicate(self, self.shown())));
    }

    pub fn not_found(self) {
        self.report(FieldError::not_found(self, self.shown()));
    }

    /// Adds a detail to the fault that was reported last.
    pub fn because(self, detail: impl fmt::Display) {
        let detail = detail.to_string();
        if let Some(fault) =
            self.report.faults.borrow_mut().last_mut().filter(|_| !detail.is_empty())
        {
            fault.message = format!("{}: {detail}", fault.message);
        }
    }

    pub fn too_long(self, limit: usize) {
        self.report(FieldError::too_long(self, limit));
    }

    /// Puts the fields of a value that the fault shows in Go's order.
    fn with_dump(self, fault: FieldError) -> FieldError {
        let message = fault.message.replacen(&self.value.to_string(), &dump::json(self.value), 1);
        FieldError { message, ..fault }
    }

    fn shown(self) -> Value {
        if self.is_set() { self.value.clone() } else { "".into() }
    }
}

/// Common rules. Those that return a `bool` say whether the field passed.
impl<'a> Field<'a> {
    pub fn present(self) -> bool {
        if self.is_empty() {
            self.required("");
        }
        !self.is_empty()
    }

    pub fn unique(self, seen: &mut BTreeSet<&'a str>) -> bool {
        let is_new = seen.insert(self.str());
        if !is_new {
            self.duplicate();
        }
        is_new
    }

    pub fn passes(self, format: impl FnOnce(&str) -> Vec<String>) -> bool {
        let problems = format(self.str());
        problems.iter().for_each(|problem| self.invalid(problem));
        problems.is_empty()
    }

    pub fn check(self, format: impl FnOnce(&str) -> Vec<String>) {
        self.passes(format);
    }

    /// Like [`Self::check`], with all problems in one fault.
    pub fn check_joined(self, format: impl FnOnce(&str) -> Vec<String>) {
        let problems = format(self.str());
        if !problems.is_empty() {
            self.invalid(problems.join(";"));
        }
    }

    pub fn check_unless_empty(self, format: impl FnOnce(&str) -> Vec<String>) {
        if !self.is_empty() {
            self.check(format);
        }
    }

    pub fn required_and(self, format: impl FnOnce(&str) -> Vec<String>) {
        if self.present() {
            self.check(format);
        }
    }

    pub fn one_of(self, supported: &[&str]) {
        if !supported.contains(&self.str()) {
            self.report(self.with_dump(FieldError::unsupported(self, self.shown(), supported)));
        }
    }

    pub fn required_one_of(self, supported: &[&str]) {
        if self.present() {
            self.one_of(supported);
        }
    }

    pub fn non_negative(self) {
        if self.int() < 0 {
            self.invalid("must be greater than or equal to 0");
        }
    }

    pub fn positive(self) {
        if self.int() <= 0 {
            self.invalid_value(self.int(), "must be greater than 0");
        }
    }

    pub fn between(self, low: i64, high: i64) {
        if !(low..=high).contains(&self.int()) {
            self.invalid_value(self.int(), format!("must be between {low} and {high}, inclusive"));
        }
    }

    pub fn port_number(self) {
        self.between(1, 65535);
    }

    pub fn port_number_or_name(self) {
        if self.value.is_string() {
            self.check(super::formats::port_name)
        } else {
            self.port_number()
        }
    }

    pub fn at_most_items(self, limit: usize) {
        if self.len() > limit {
            self.report(FieldError::too_many(self, self.len(), limit));
        }
    }

    /// `old` is the parent of this field in the stored object.
    pub fn unchanged(self, name: &'static str, old: &Value) {
        let field = self.get(name);
        if *field.value != old[name] {
            field.invalid_value(field.value, "field is immutable");
        }
    }

    /// Like [`Self::unchanged`], for a string that is left out when it is empty.
    pub fn unchanged_text(self, name: &'static str, old: &Value) {
        let field = self.get(name);
        if field.str() != old[name].text() {
            field.invalid("field is immutable");
        }
    }
}

impl fmt::Display for Field<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let steps = self.report.steps.borrow();
        let Some((parent, step)) = self.step.and_then(|index| steps.get(index)) else {
            return Ok(());
        };
        Self { step: *parent, ..*self }.fmt(f)?;
        match step {
            Step::Name(name) if parent.is_none() => f.write_str(name),
            Step::Name(name) => write!(f, ".{name}"),
            Step::Dotted(name) => write!(f, ".{name}"),
            Step::Index(index) => write!(f, "[{index}]"),
            Step::Key(key) => write!(f, "[{key}]"),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_fault_names_its_path_even_where_the_object_ends_early() {
        let object = json!({"spec": {"items": [{}, {"data": {"a": -1}}]}});
        let faults = check(&object, |root| {
            for item in root.get("spec").get("items").items() {
                item.get("data").key("a").positive();
            }
        });
        assert_eq!(
            faults.iter().map(FieldError::to_string).collect::<Vec<_>>(),
            [
                "spec.items[0].data[a]: Invalid value: 0: must be greater than 0",
                "spec.items[1].data[a]: Invalid value: -1: must be greater than 0",
            ]
        );
    }
}
