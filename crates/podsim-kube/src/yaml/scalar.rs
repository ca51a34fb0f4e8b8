//! What an unquoted scalar means to kubectl.

use serde_json::{Number, Value};

pub(super) fn is_null(spelling: &str) -> bool {
    matches!(spelling, "" | "~" | "null" | "Null" | "NULL")
}

/// Infinities and NaN are numbers to YAML, and JSON has no way to write them.
pub(super) fn is_non_finite(spelling: &str) -> bool {
    let unsigned = spelling.strip_prefix(['+', '-']).unwrap_or(spelling);
    matches!(unsigned, ".inf" | ".Inf" | ".INF") || matches!(spelling, ".nan" | ".NaN" | ".NAN")
}

/// The null, boolean or number that `spelling` stands for, or `None` if it is a string.
pub(super) fn literal(spelling: &str) -> Option<Value> {
    match spelling {
        "y" | "Y" | "yes" | "Yes" | "YES" | "true" | "True" | "TRUE" | "on" | "On" | "ON" => {
            Some(Value::Bool(true))
        }
        "n" | "N" | "no" | "No" | "NO" | "false" | "False" | "FALSE" | "off" | "Off" | "OFF" => {
            Some(Value::Bool(false))
        }
        _ if is_null(spelling) => Some(Value::Null),
        _ => number(spelling).map(Value::Number),
    }
}

fn number(spelling: &str) -> Option<Number> {
    let starts_as_number = spelling.starts_with(|c: char| c.is_ascii_digit() || "+-.".contains(c));
    if !starts_as_number || spelling.starts_with("._") {
        return None;
    }
    let bare = spelling.replace('_', "");
    integer(&bare).or_else(|| float(&bare))
}

fn integer(bare: &str) -> Option<Number> {
    let unsigned = bare.strip_prefix(['+', '-']).unwrap_or(bare);
    let (radix, digits) = match unsigned.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &unsigned[2..]),
        [b'0', b'o' | b'O', ..] => (8, &unsigned[2..]),
        [b'0', b'b' | b'B', ..] => (2, &unsigned[2..]),
        [b'0', ..] => (8, unsigned),
        _ => (10, unsigned),
    };
    if digits.starts_with('+') {
        return None;
    }
    let magnitude = i128::from(u64::from_str_radix(digits, radix).ok()?);
    Number::from_i128(if bare.starts_with('-') { -magnitude } else { magnitude })
}

fn float(bare: &str) -> Option<Number> {
    // Rust's spellings `inf` and `NaN` parse here, and are turned away as not finite.
    let value: f64 = bare.parse().ok()?;
    // Go writes a whole float without its point, so the server sees an integer.
    if value.fract() == 0.0 && value.abs() < i64::MAX as f64 {
        return Some(Number::from(value as i64));
    }
    Number::from_f64(value)
}
