//! The text form of a selector.

use std::str::FromStr;

use super::{Requirement, Selector, SelectorError, Test};
use crate::names;

const SYMBOLS: [char; 7] = ['=', '!', '(', ')', ',', '>', '<'];

impl FromStr for Selector {
    type Err = SelectorError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Tokens(text).selector().map(Self::new).map_err(SelectorError)
    }
}

/// The text still to read. Its end is the empty token.
struct Tokens<'a>(&'a str);

fn is_word(token: &str) -> bool {
    !token.is_empty() && !token.starts_with(SYMBOLS)
}

impl<'a> Tokens<'a> {
    fn next(&mut self) -> &'a str {
        let text = self.0.trim_ascii_start();
        let length = if text.starts_with("==") || text.starts_with("!=") {
            2
        } else if text.starts_with(SYMBOLS) {
            1
        } else {
            text.find(|c: char| c.is_ascii_whitespace() || SYMBOLS.contains(&c))
                .unwrap_or(text.len())
        };
        let (token, rest) = text.split_at(length);
        self.0 = rest;
        token
    }

    fn peek(&self) -> &'a str {
        Tokens(self.0).next()
    }

    fn selector(mut self) -> Result<Vec<Requirement>, String> {
        let mut requirements = Vec::new();
        loop {
            match self.peek() {
                "" if requirements.is_empty() => return Ok(requirements),
                token if token == "!" || is_word(token) => {}
                token if requirements.is_empty() => {
                    return Err(format!(
                        "found '{token}', expected: !, identifier, or 'end of string'"
                    ));
                }
                token => return Err(format!("found '{token}', expected: identifier after ','")),
            }
            requirements.push(
                self.requirement()
                    .map_err(|cause| format!("unable to parse requirement: {cause}"))?,
            );
            match self.next() {
                "" => return Ok(requirements),
                "," => {}
                token => return Err(format!("found '{token}', expected: ',' or 'end of string'")),
            }
        }
    }

    fn requirement(&mut self) -> Result<Requirement, String> {
        let first = self.next();
        let key = if first == "!" { self.next() } else { first };
        if !is_word(key) {
            return Err(format!("found '{key}', expected: identifier"));
        }
        check("<nil>", key, names::qualified_name)?;
        let test = match self.peek() {
            _ if first == "!" => Test::Missing,
            "" | "," => Test::Exists,
            _ => match self.next() {
                "=" | "==" => Test::Equals(self.value(key)?),
                "!=" => Test::Differs(self.value(key)?),
                "in" => Test::In(self.values(key)?),
                "notin" => Test::NotIn(self.values(key)?),
                ">" => Test::Above(self.number(key)?),
                "<" => Test::Below(self.number(key)?),
                token => {
                    return Err(format!("found '{token}', expected: in, notin, =, ==, !=, gt, lt"));
                }
            },
        };
        Ok(Requirement { key: key.to_owned(), test })
    }

    fn value(&mut self, key: &str) -> Result<String, String> {
        let value = match self.peek() {
            "" | "," => "",
            token if is_word(token) => self.next(),
            token => return Err(format!("found '{token}', expected: identifier")),
        };
        check(&format!("values[0][{key}]"), value, names::label_value)?;
        Ok(value.to_owned())
    }

    fn number(&mut self, key: &str) -> Result<i64, String> {
        let value = self.value(key)?;
        value.parse().map_err(|_| {
            format!("values[0]: Invalid value: {value:?}: for 'Gt', 'Lt' operators, the value must be an integer")
        })
    }

    fn values(&mut self, key: &str) -> Result<Vec<String>, String> {
        match self.next() {
            "(" => {}
            token => return Err(format!("found '{token}' expected: '('")),
        }
        let mut values = Vec::new();
        loop {
            let value = if is_word(self.peek()) { self.next() } else { "" };
            values.push(value.to_owned());
            match self.next() {
                "," => {}
                ")" => break,
                token if !value.is_empty() => {
                    return Err(format!("found '{token}', expected: ',' or ')'"));
                }
                token if values.len() == 1 => {
                    return Err(format!("found '{token}', expected: ',', ')' or identifier"));
                }
                token => return Err(format!("found '{token}', expected: ',', or identifier")),
            }
        }
        values.sort();
        values.dedup();
        for (index, value) in values.iter().enumerate() {
            check(&format!("values[{index}][{key}]"), value, names::label_value)?;
        }
        Ok(values)
    }
}

fn check(path: &str, text: &str, rule: fn(&str) -> Vec<String>) -> Result<(), String> {
    match rule(text).as_slice() {
        [] => Ok(()),
        problems => Err(format!("{path}: Invalid value: {text:?}: {}", problems.join("; "))),
    }
}
