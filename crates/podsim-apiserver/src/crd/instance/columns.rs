//! A custom resource's printer columns.

use jsonpath_rust::JsonPath;
use podsim_kube::{columns::age, jiff::Timestamp};
use serde_json::{Value, json};

use crate::{json::Json, strategy::Column};

pub(super) struct PrinterColumn {
    pub column: Column,
    query: String,
}

impl PrinterColumn {
    /// The columns that a version declares, or else the age.
    pub fn all(version: &Value) -> Vec<Self> {
        let age =
            json!([{"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"}]);
        let column = |declared: &Value| Self {
            column: Column {
                format: declared["format"].text().to_owned(),
                description: declared["description"].text().to_owned(),
                priority: declared["priority"].int(),
                ..Column::new(declared["name"].text(), declared["type"].text())
            },
            query: standard_query(declared["jsonPath"].text()),
        };
        version.get("additionalPrinterColumns").unwrap_or(&age).items().iter().map(column).collect()
    }

    /// The first value that the path finds, or null if it is not of the column's type.
    pub fn cell(&self, object: &Value, now: Timestamp) -> Value {
        let Some(found) = object.query(&self.query).ok().and_then(|found| found.into_iter().next())
        else {
            return Value::Null;
        };
        match (self.column.type_.as_str(), found) {
            (_, Value::Null) => Value::Null,
            ("string", Value::String(_))
            | ("number", Value::Number(_))
            | ("boolean", Value::Bool(_)) => found.clone(),
            ("string", other) => other.to_string().into(),
            ("integer", Value::Number(number)) => {
                number.as_i64().or(number.as_f64().map(|float| float as i64)).into()
            }
            ("date", Value::String(time)) => {
                time.parse().map_or("<invalid>".to_owned(), |time| age(Some(time), now)).into()
            }
            _ => Value::Null,
        }
    }
}

/// Rewrites kubectl's JSONPath as RFC 9535's, which needs quotes around names like `a\.b/c`.
fn standard_query(path: &str) -> String {
    /// The query's parser recurses into brackets, so a path gets only as many as a real one has.
    const MOST_BRACKETS: usize = 16;
    if path.matches(['[', '(']).count() > MOST_BRACKETS {
        return String::new();
    }
    let (mut query, mut chars) = ("$".to_owned(), path.chars().peekable());
    while let Some(c) = chars.next() {
        if c == '[' {
            query.push(c);
            query.extend(chars.by_ref().take_while(|c| *c != ']'));
            query.push(']');
            continue;
        }
        let mut name = String::new();
        while let Some(c) = chars.next_if(|c| !matches!(c, '.' | '[')) {
            name.extend(if c == '\\' { chars.next() } else { Some(c) });
        }
        query += &if name == "*" { "[*]".to_owned() } else { format!("['{name}']") };
    }
    query
}
