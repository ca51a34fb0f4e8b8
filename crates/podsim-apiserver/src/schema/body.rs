//! Parses a JSON body, and finds what strict field validation objects to.

use std::{collections::BTreeSet, fmt};

use serde::de::{self, DeserializeSeed, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value, map::Entry};

use super::decode::Path;

/// The real server reports no more than this.
pub(crate) const MAX_FINDINGS: usize = 100;

pub(crate) struct Body {
    /// Where a key is repeated, the last one counts.
    pub(crate) value: Value,
    /// The paths of the repeated keys.
    pub(crate) duplicates: Vec<String>,
}

/// Why a text is not JSON, in Go's words.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(crate) struct SyntaxError(String);

pub(crate) fn parse_json(bytes: &[u8]) -> Result<Body, SyntaxError> {
    let mut duplicates = Vec::new();
    let value = parse(bytes, &mut |path, is_repeated| {
        if is_repeated && duplicates.len() < MAX_FINDINGS {
            duplicates.push(path.to_string());
        }
    });
    Ok(Body { value: value.map_err(|error| SyntaxError::new(&error, bytes))?, duplicates })
}

/// The complaints about a body's duplicate and unknown fields, in the order of its text. Those that
/// `bytes` does not show come last.
pub(crate) fn strict_findings(
    bytes: &[u8],
    duplicates: Vec<String>,
    unknown: Vec<String>,
) -> Vec<String> {
    // Go skips an unknown field unread, so it sees no duplicates there.
    let is_skipped = |path: &String| {
        let mut rests = unknown.iter().filter_map(|field| path.strip_prefix(field));
        rests.any(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
    };
    let duplicates: Vec<_> = duplicates.into_iter().filter(|path| !is_skipped(path)).collect();
    let finding = |path: &str, is_repeated| {
        format!("{} field {}", if is_repeated { "duplicate" } else { "unknown" }, Value::from(path))
    };
    let duplicates = duplicates.iter().map(|path| finding(path, true));
    let mut unplaced: BTreeSet<_> =
        duplicates.chain(unknown.iter().map(|path| finding(path, false))).collect();
    let mut findings = Vec::new();
    if unplaced.len() > 1 {
        // What does not parse is only left unordered.
        let _ = parse(bytes, &mut |path, is_repeated| {
            findings.extend(unplaced.take(&finding(&path.to_string(), is_repeated)));
        });
    }
    findings.extend(unplaced);
    findings.truncate(MAX_FINDINGS);
    findings
}

type OnKey<'a> = dyn FnMut(&Path, bool) + 'a;

/// Calls `on_key` for each key, with whether its object has had it before.
fn parse(bytes: &[u8], on_key: &mut OnKey) -> serde_json::Result<Value> {
    let mut deserializer = serde_json::Deserializer::from_slice(bytes);
    let value = Reader { path: Path::Root, on_key }.deserialize(&mut deserializer)?;
    deserializer.end().map(|()| value)
}

struct Reader<'a, 'b> {
    path: Path<'a>,
    on_key: &'a mut OnKey<'b>,
}

impl<'de> DeserializeSeed<'de> for Reader<'_, '_> {
    type Value = Value;

    fn deserialize<D: de::Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        deserializer.deserialize_any(self)
    }
}

macro_rules! visit_scalars {
    ($($method:ident: $ty:ty),*) => {
        $(fn $method<E>(self, scalar: $ty) -> Result<Value, E> {
            Ok(scalar.into())
        })*
    };
}

impl<'de> Visitor<'de> for Reader<'_, '_> {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("JSON")
    }

    visit_scalars!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_f64: f64, visit_str: &str);

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = access.next_element_seed(Reader {
            path: Path::Index(&self.path, items.len()),
            on_key: self.on_key,
        })? {
            items.push(item);
        }
        Ok(items.into())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        let mut entries = Map::new();
        while let Some(key) = access.next_key::<String>()? {
            let entry = entries.entry(key);
            let path = Path::Key(&self.path, entry.key());
            (self.on_key)(&path, matches!(entry, Entry::Occupied(_)));
            let value = access.next_value_seed(Reader { path, on_key: self.on_key })?;
            *entry.or_insert(Value::Null) = value;
        }
        Ok(entries.into())
    }
}

impl SyntaxError {
    fn new(error: &serde_json::Error, bytes: &[u8]) -> Self {
        if error.is_eof() {
            return Self("unexpected end of JSON input".to_owned());
        }
        let lines =
            bytes.split_inclusive(|&byte| byte == b'\n').take(error.line().saturating_sub(1));
        let at = (lines.map(<[u8]>::len).sum::<usize>() + error.column()).saturating_sub(1);
        let character = bytes.get(at).map_or(' ', |&byte| byte.into());
        let message = error.to_string();
        let context = match message.split(" at line").next().unwrap_or_default() {
            "trailing comma" if character == '}' => "looking for beginning of object key string",
            "expected value" | "trailing comma" => "looking for beginning of value",
            "key must be a string" => "looking for beginning of object key string",
            "expected `:`" => "after object key",
            "expected `,` or `}`" => "after object key:value pair",
            "expected `,` or `]`" => "after array element",
            "trailing characters" => "after top-level value",
            "invalid escape" => "in string escape code",
            "invalid number" => "in numeric literal",
            "expected ident" => &within_literal(bytes.get(..at).unwrap_or_default()),
            other if other.starts_with("control character") => "in string literal",
            _ => return Self(message),
        };
        let character = if character == '"' { "'\"'".to_owned() } else { format!("{character:?}") };
        Self(format!("invalid character {character} {context}"))
    }
}

/// Which literal `before` ends within, and the letter that should have come next.
fn within_literal(before: &[u8]) -> String {
    let read = before.iter().rev().take_while(|byte| byte.is_ascii_lowercase()).count();
    let start = &before[before.len() - read..];
    let literal =
        ["true", "false", "null"].into_iter().find(|word| word.as_bytes().starts_with(start));
    let literal = literal.unwrap_or_default();
    format!("in literal {literal} (expecting {:?})", literal.chars().nth(read).unwrap_or(' '))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::schema::Schema;

    #[test]
    fn findings_follow_the_order_of_the_text() {
        let bytes = br#"{"zz":1,"metadata":{"name":"a","name":"b","x":{"a":1,"a":2}},"aa":1,"aa":2,"data":{"k":"","k":""}}"#;
        let Body { mut value, duplicates } = parse_json(bytes).unwrap();
        let unknown = Schema::builtin(Default::default(), "v1", "Secret")
            .unwrap()
            .decode(&mut value)
            .unwrap();
        assert_eq!(value["metadata"]["name"], "b");
        let expected = [
            r#"unknown field "zz""#,
            r#"duplicate field "metadata.name""#,
            r#"unknown field "metadata.x""#,
            r#"unknown field "aa""#,
            r#"duplicate field "data.k""#,
        ];
        assert_eq!(strict_findings(bytes, duplicates, unknown), expected);
    }

    #[test]
    fn syntax_errors_read_as_gos() {
        for (text, message) in [
            ("{\"a\": ", "unexpected end of JSON input"),
            ("{\n\"a\": 1,\n}", "invalid character '}' looking for beginning of object key string"),
            ("{\"a\": 1 \"b\"}", "invalid character '\"' after object key:value pair"),
            ("not json", "invalid character 'o' in literal null (expecting 'u')"),
            ("{} x", "invalid character 'x' after top-level value"),
        ] {
            assert_eq!(parse_json(text.as_bytes()).err().unwrap().to_string(), message);
        }
    }
}
