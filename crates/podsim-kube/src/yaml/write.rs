//! Writes YAML, quoting the strings that kubectl would take for something else.

use serde::Serialize;
use serde_yaml::Value;

use super::scalar;
use super::tape::OLD_BREAKS;

/// A value that has no YAML form.
#[derive(Debug, thiserror::Error)]
#[error("cannot write YAML: {0}")]
pub struct WriteError(#[from] serde_yaml::Error);

/// One YAML document that reads back as `value`, with fields in the order of their serialization.
pub fn to_string<T: Serialize + ?Sized>(value: &T) -> Result<String, WriteError> {
    let value = serde_yaml::to_value(value)?;
    // serde_yaml cannot be told to quote, so a word that the text lacks stands in for the quotes.
    let unquoted = serde_yaml::to_string(&value)?;
    let mut quote = String::from("QUOTE");
    while unquoted.contains(&quote) {
        quote.push('Z');
    }
    let protected = serde_yaml::to_string(&protect(value, &quote))?;
    Ok(protected.replace(&format!("\\0{quote}"), "").replace(&quote, "\""))
}

fn protect(value: Value, quote: &str) -> Value {
    match value {
        Value::String(text) if is_misread(&text) => Value::String(format!("{quote}{text}{quote}")),
        // Only their escapes read the same in every version of YAML.
        // A NUL makes serde_yaml escape the whole string, and is taken out again.
        Value::String(text) if text.contains(OLD_BREAKS) => {
            Value::String(format!("\0{quote}{text}"))
        }
        Value::Sequence(items) => items.into_iter().map(|item| protect(item, quote)).collect(),
        Value::Mapping(entries) => Value::Mapping(
            entries
                .into_iter()
                .map(|(key, value)| (protect(key, quote), protect(value, quote)))
                .collect(),
        ),
        other => other,
    }
}

fn is_misread(text: &str) -> bool {
    text == "<<" || scalar::is_non_finite(text) || scalar::literal(text).is_some()
}
