//! The columns of `kubectl get`, declared as data.

use podsim_kube::{columns::age, jiff::Timestamp};
use serde_json::Value;

use crate::{json::Json, strategy::Column, validation::selector};

/// One column, and how to fill its cells.
pub(crate) struct Printer {
    name: &'static str,
    type_: &'static str,
    is_wide: bool,
    cell: Cell,
}

enum Cell {
    Text(fn(&Value) -> String),
    Timed(fn(&Value, Timestamp) -> String),
    Number(fn(&Value) -> i64),
    /// The string at a JSON pointer, or a word for its absence.
    TextAt(&'static str, &'static str),
    NumberAt(&'static str),
    /// The value at a JSON pointer in its own type, or `<none>`.
    ValueAt(&'static str),
    FlagAt(&'static str),
}

pub(super) const NAME: Printer = Printer::at("Name", "/metadata/name");
pub(super) const AGE: Printer =
    Printer::timed("Age", |object, now| since(&object["metadata"]["creationTimestamp"], now));
pub(super) const CONTAINERS: Printer =
    Printer::text("Containers", |object| of_containers(&object["spec"], "name")).wide();
pub(super) const IMAGES: Printer =
    Printer::text("Images", |object| of_containers(&object["spec"], "image")).wide();
pub(super) const SELECTOR: Printer =
    Printer::text("Selector", |object| label_selector(&object["spec"]["selector"])).wide();

/// What a kind without columns of its own shows.
pub(crate) const DEFAULT: &[Printer] =
    &[NAME, Printer::at("Created At", "/metadata/creationTimestamp").typed("date")];

impl Printer {
    const fn new(name: &'static str, cell: Cell) -> Self {
        Self { name, type_: "string", is_wide: false, cell }
    }

    pub(super) const fn text(name: &'static str, cell: fn(&Value) -> String) -> Self {
        Self::new(name, Cell::Text(cell))
    }

    pub(super) const fn timed(name: &'static str, cell: fn(&Value, Timestamp) -> String) -> Self {
        Self::new(name, Cell::Timed(cell))
    }

    pub(super) const fn number(name: &'static str, cell: fn(&Value) -> i64) -> Self {
        Self::new(name, Cell::Number(cell)).typed("integer")
    }

    pub(super) const fn at(name: &'static str, pointer: &'static str) -> Self {
        Self::at_or(name, pointer, "")
    }

    pub(super) const fn at_or(
        name: &'static str,
        pointer: &'static str,
        absent: &'static str,
    ) -> Self {
        Self::new(name, Cell::TextAt(pointer, absent))
    }

    pub(super) const fn number_at(name: &'static str, pointer: &'static str) -> Self {
        Self::new(name, Cell::NumberAt(pointer)).typed("integer")
    }

    pub(super) const fn value_at(name: &'static str, pointer: &'static str) -> Self {
        Self::new(name, Cell::ValueAt(pointer))
    }

    pub(super) const fn flag_at(name: &'static str, pointer: &'static str) -> Self {
        Self::new(name, Cell::FlagAt(pointer)).typed("boolean")
    }

    /// Declares another type than the cells have, as many real columns do.
    pub(super) const fn typed(self, type_: &'static str) -> Self {
        Self { type_, ..self }
    }

    /// Shows the column only with `-o wide`.
    pub(super) const fn wide(self) -> Self {
        Self { is_wide: true, ..self }
    }

    pub fn column(&self) -> Column {
        let column =
            if self.name == "Name" { Column::name() } else { Column::new(self.name, self.type_) };
        Column { priority: self.is_wide.into(), ..column }
    }

    pub fn cell(&self, object: &Value, now: Timestamp) -> Value {
        let at = |pointer| object.pointer(pointer).unwrap_or(&Value::Null);
        match self.cell {
            Cell::Text(cell) => cell(object).into(),
            Cell::Timed(cell) => cell(object, now).into(),
            Cell::Number(cell) => cell(object).into(),
            Cell::TextAt(pointer, absent) => or(plain(at(pointer)), absent).into(),
            Cell::NumberAt(pointer) => at(pointer).int().into(),
            Cell::ValueAt(pointer) => object.pointer(pointer).cloned().unwrap_or("<none>".into()),
            Cell::FlagAt(pointer) => (*at(pointer) == true).into(),
        }
    }
}

/// A scalar without quotes; nothing for null.
pub(crate) fn plain(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

pub(super) fn or(text: String, absent: &str) -> String {
    if text.is_empty() { absent.to_owned() } else { text }
}

pub(super) fn join<T: AsRef<str>>(parts: impl IntoIterator<Item = T>, separator: &str) -> String {
    let parts: Vec<_> = parts.into_iter().collect();
    parts.iter().map(T::as_ref).collect::<Vec<_>>().join(separator)
}

/// The first three parts, and how many more there are.
pub(super) fn abridged(parts: impl IntoIterator<Item = String>) -> String {
    let parts: Vec<_> = parts.into_iter().collect();
    let shown = join(parts.iter().take(3), ",");
    if parts.len() > 3 { format!("{shown} + {} more...", parts.len() - 3) } else { shown }
}

pub(super) fn since(time: &Value, now: Timestamp) -> String {
    age(time.text().parse().ok(), now)
}

/// One field of each container of the template in `spec`.
pub(super) fn of_containers(spec: &Value, field: &str) -> String {
    join(spec["template"]["spec"]["containers"].items().iter().map(|c| c[field].text()), ",")
}

pub(super) fn labels(labels: &Value) -> String {
    let mut pairs: Vec<_> =
        labels.entries().map(|(key, value)| format!("{key}={}", value.text())).collect();
    pairs.sort();
    or(pairs.join(","), "<none>")
}

pub(super) fn label_selector(selector: &Value) -> String {
    or(selector::parse(selector).map(|selector| selector.to_string()).unwrap_or_default(), "<none>")
}

pub(super) fn length(list: &Value) -> i64 {
    (list.items().len() + list.entries().count()).try_into().unwrap_or(i64::MAX)
}
