//! Why a value does not fit a Go type, in Go's words.

use std::fmt;

use serde_json::Value;

/// A value that does not fit its field. It displays as the error of Go's JSON decoder.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) struct DecodeError {
    problem: Problem,
    /// The innermost struct around the value, then the fields that lead to it from the top.
    place: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Problem {
    WrongType {
        found: String,
        wanted: String,
        converting: Option<String>,
    },
    /// From a type that parses itself. It does not say where the value is.
    Malformed(String),
}

impl DecodeError {
    pub(super) fn malformed(cause: impl fmt::Display) -> Self {
        Self { problem: Problem::Malformed(cause.to_string()), place: Vec::new() }
    }

    /// A wrong type that only the JSON decoder ever sees.
    pub(super) fn unmarshalling(value: &Value, wanted: &str) -> Self {
        let found = match value {
            Value::Number(number) if wanted.starts_with("int") => format!("number {number}"),
            other => super::go::json_kind(other).to_owned(),
        };
        let problem = Problem::WrongType { found, wanted: wanted.to_owned(), converting: None };
        Self { problem, place: Vec::new() }
    }

    /// A wrong type, where `kind` is what Go's reflection calls the wanted one.
    pub(super) fn wrong_type(value: &Value, wanted: &str, kind: &str) -> Self {
        let found = super::go::kind(value);
        let message = match kind {
            "struct" => format!("cannot restore struct from: {found}"),
            "slice" | "map" => format!("cannot restore {kind} from {found}"),
            _ if value.is_number() && kind != "bool" => {
                format!("cannot convert {found} to {wanted}")
            }
            _ => format!("unrecognized type: {kind}"),
        };
        let mut error = Self::unmarshalling(value, wanted);
        if let Problem::WrongType { converting, .. } = &mut error.problem {
            *converting = Some(message);
        }
        error
    }

    /// Notes that the value is within `field` of the struct that Go calls `parent`.
    pub(super) fn within(mut self, parent: &str, field: &str) -> Self {
        if self.place.is_empty() {
            self.place.push(parent.rsplit('.').next().unwrap_or(parent).to_owned());
        }
        self.place.insert(1, field.to_owned());
        self
    }

    /// The message where the real server converts a merged object rather than decoding JSON, as
    /// after a strategic merge patch or an apply.
    pub(crate) fn converting(&self) -> String {
        match &self.problem {
            Problem::WrongType { converting: Some(message), .. } => message.clone(),
            problem => Self { problem: problem.clone(), place: Vec::new() }.to_string(),
        }
    }
}

impl fmt::Display for DecodeError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.problem {
            Problem::Malformed(message) => f.write_str(message),
            Problem::WrongType { found, wanted, .. } => {
                let target = match self.place.as_slice() {
                    [] => "value".to_owned(),
                    place => format!("struct field {}", place.join(".")),
                };
                write!(f, "json: cannot unmarshal {found} into Go {target} of type {wanted}")
            }
        }
    }
}
