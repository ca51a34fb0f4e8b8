//! How Go prints JSON values, for messages and keys that must match the real server's.

use serde_json::Value;

/// What Go's reflection calls a decoded value.
pub(crate) fn kind(value: &Value) -> &'static str {
    match value {
        Value::Null => "invalid",
        Value::Bool(_) => "bool",
        Value::Number(number) if number.is_i64() => "int64",
        Value::Number(_) => "float64",
        Value::String(_) => "string",
        Value::Array(_) => "slice",
        Value::Object(_) => "map",
    }
}

/// What Go's JSON decoder calls a value that it cannot use.
pub(crate) fn json_kind(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Number(_) => "number",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
        Value::Bool(_) | Value::String(_) => kind(value),
    }
}

/// The name of a decoded value's type, as the verb `%T` prints it.
pub(crate) fn type_name(value: &Value) -> &'static str {
    match value {
        Value::Null => "<nil>",
        Value::Array(_) => "[]interface {}",
        Value::Object(_) => "map[string]interface {}",
        scalar => kind(scalar),
    }
}

/// As the verb `%v` prints it.
pub(crate) fn display(value: &Value) -> String {
    match value {
        Value::Null => "<nil>".to_owned(),
        Value::String(text) => text.clone(),
        Value::Array(items) => format!("[{}]", join(items.iter().map(display), " ")),
        Value::Object(object) => {
            let entries = sorted(object).map(|(key, value)| format!("{key}:{}", display(value)));
            format!("map[{}]", join(entries, " "))
        }
        scalar => scalar.to_string(),
    }
}

/// As the verb `%#v` prints it.
pub(crate) fn syntax(value: &Value) -> String {
    let inner = match value {
        Value::Null => return "interface {}(nil)".to_owned(),
        Value::Array(items) => join(items.iter().map(syntax), ", "),
        Value::Object(object) => {
            join(sorted(object).map(|(key, value)| format!("{key:?}:{}", syntax(value))), ", ")
        }
        scalar => return scalar.to_string(),
    };
    format!("{}{{{inner}}}", type_name(value))
}

/// As `json.Marshal` writes it: with sorted keys, and safe within HTML.
pub(crate) fn to_json(value: &Value) -> String {
    let json = if value.is_object() || value.is_array() {
        let mut value = value.clone();
        value.sort_all_objects();
        value.to_string()
    } else {
        value.to_string()
    };
    let is_escaped = |c| matches!(c, '<' | '>' | '&' | '\u{2028}' | '\u{2029}');
    if !json.contains(is_escaped) {
        return json;
    }
    let escape = |c| if is_escaped(c) { format!("\\u{:04x}", u32::from(c)) } else { c.to_string() };
    json.chars().map(escape).collect()
}

/// Appends [`to_json`] of it.
pub(crate) fn push_json(out: &mut String, value: &Value) {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-._/".contains(&byte);
    match value {
        Value::String(text) if text.bytes().all(is_plain) => out.extend(["\"", text, "\""]),
        _ => out.push_str(&to_json(value)),
    }
}

fn sorted(object: &serde_json::Map<String, Value>) -> impl Iterator<Item = (&String, &Value)> {
    object.iter().collect::<std::collections::BTreeMap<_, _>>().into_iter()
}

fn join(parts: impl Iterator<Item = String>, separator: &str) -> String {
    parts.collect::<Vec<_>>().join(separator)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn values_print_as_in_go() {
        let value = json!({"b": [1, null], "a": "x<y"});
        assert_eq!(display(&value), "map[a:x<y b:[1 <nil>]]");
        assert_eq!(
            syntax(&value),
            r#"map[string]interface {}{"a":"x<y", "b":[]interface {}{1, interface {}(nil)}}"#
        );
        assert_eq!(to_json(&value), r#"{"a":"x\u003cy","b":[1,null]}"#);
    }
}
