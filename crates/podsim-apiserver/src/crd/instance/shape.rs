//! A custom resource's schema, and the pruning and defaulting that it asks for.

use std::{collections::BTreeMap, sync::OnceLock};

use regex::Regex;
use serde_json::{Map, Value};

use super::rules::Rules;
use crate::{json::Json, schema};

/// One node of an OpenAPI schema.
#[derive(Default)]
pub(in crate::crd) struct Shape {
    /// The keywords that hold no further schema.
    pub(super) keywords: Value,
    pub(super) properties: BTreeMap<String, Shape>,
    pub(super) additional: Option<Box<Shape>>,
    pub(super) items: Option<Box<Shape>>,
    pub(super) all_of: Vec<Shape>,
    pub(super) any_of: Vec<Shape>,
    pub(super) one_of: Vec<Shape>,
    pub(super) not: Option<Box<Shape>>,
    pub(super) rules: Option<Rules>,
    /// Whether it has the `apiVersion`, `kind` and `metadata` of a Kubernetes object.
    pub(super) is_resource: bool,
    pattern: OnceLock<Option<Regex>>,
}

const NESTING: [&str; 8] = [
    "properties",
    "additionalProperties",
    "items",
    "allOf",
    "anyOf",
    "oneOf",
    "not",
    "description",
];
const RESOURCE_FIELDS: [&str; 3] = ["apiVersion", "kind", "metadata"];

impl Shape {
    pub fn of(schema: &Value) -> Self {
        let one = |keyword| {
            schema
                .get(keyword)
                .filter(|child| **child != false)
                .map(|child| Box::new(Self::of(child)))
        };
        let several = |keyword: &str| schema[keyword].items().iter().map(Self::of).collect();
        let keywords = schema.entries().filter(|(keyword, _)| !NESTING.contains(&keyword.as_str()));
        Self {
            keywords: keywords
                .map(|(keyword, value)| (keyword.clone(), value.clone()))
                .collect::<Map<_, _>>()
                .into(),
            properties: schema["properties"]
                .entries()
                .map(|(name, child)| (name.clone(), Self::of(child)))
                .collect(),
            additional: one("additionalProperties"),
            items: one("items"),
            all_of: several("allOf"),
            any_of: several("anyOf"),
            one_of: several("oneOf"),
            not: one("not"),
            rules: Rules::of(schema),
            is_resource: schema["x-kubernetes-embedded-resource"] == true,
            pattern: OnceLock::new(),
        }
    }

    pub(super) fn of_resource(schema: &Value) -> Self {
        Self { is_resource: true, ..Self::of(schema) }
    }

    pub(super) fn field(&self, name: &str) -> Option<&Self> {
        self.properties.get(name).or(self.additional.as_deref())
    }

    pub(super) fn pattern(&self) -> Option<&Regex> {
        self.pattern
            .get_or_init(|| Regex::new(&Self::go_pattern(self.keywords["pattern"].as_str()?)).ok())
            .as_ref()
    }

    /// Escapes what Go reads as a plain character and Rust's syntax does not: a brace that starts no
    /// count, and inside a class `[`, `&`, `~` and a dash after a class such as `\w`.
    pub fn go_pattern(pattern: &str) -> String {
        let (mut escaped, mut rest, mut in_class) = (String::new(), pattern, false);
        while let Some(c) = rest.chars().next() {
            let is_count = || {
                rest[1..].split_once('}').is_some_and(|(count, _)| {
                    count.starts_with(|c: char| c.is_ascii_digit())
                        && count.chars().all(|c| c.is_ascii_digit() || c == ',')
                })
            };
            let length = match c {
                '\\' if rest[1..].starts_with("p{") || rest[1..].starts_with("x{") => {
                    rest.find('}').map_or(1, |end| end + 1)
                }
                '\\' => 1 + rest[1..].chars().next().map_or(0, char::len_utf8),
                '[' if in_class && rest.starts_with("[:") => {
                    rest.find(":]").map_or(1, |end| end + 2)
                }
                _ => c.len_utf8(),
            };
            let follows_class = || ["_]", "9]", r"\s"].iter().any(|class| escaped.ends_with(class));
            match c {
                '[' | '&' | '~' if in_class && length == 1 => escaped.push('\\'),
                '-' if in_class && follows_class() => escaped.push('\\'),
                '{' if !in_class && !is_count() => escaped.push('\\'),
                '[' => in_class = true,
                ']' => in_class = false,
                _ => {}
            }
            // Go's classes are ASCII, and its `\<` is no word boundary.
            escaped.push_str(match &rest[..length] {
                r"\w" => "[0-9A-Za-z_]",
                r"\d" => "[0-9]",
                r"\<" => "<",
                r"\>" => ">",
                other => other,
            });
            rest = &rest[length..];
        }
        escaped
    }

    /// Drops the fields that the schema does not know, and returns their paths.
    pub fn prune(&self, value: &mut Value) -> Vec<String> {
        let mut unknown = Vec::new();
        self.prune_at(value, false, &mut String::new(), &mut unknown);
        unknown
    }

    fn prune_at(
        &self,
        value: &mut Value,
        is_preserved: bool,
        path: &mut String,
        unknown: &mut Vec<String>,
    ) {
        let is_preserved =
            is_preserved || self.keywords["x-kubernetes-preserve-unknown-fields"] == true;
        let length = path.len();
        // The root's metadata is decoded before pruning, because a mistake there refuses the request.
        if self.is_resource && length > 0 && value["metadata"].is_object() {
            let dropped = schema::decode_metadata(value).unwrap_or_default();
            unknown.extend(dropped.iter().map(|field| format!("{path}.{field}")));
        }
        match value {
            Value::Array(items) => {
                for (index, item) in items.iter_mut().enumerate() {
                    if let Some(shape) = &self.items {
                        path.push_str(&format!("[{index}]"));
                        shape.prune_at(item, is_preserved, path, unknown);
                        path.truncate(length);
                    }
                }
            }
            Value::Object(fields) => fields.retain(|name, field| {
                if self.is_resource && RESOURCE_FIELDS.contains(&name.as_str()) {
                    return true;
                }
                path.extend([if length == 0 { "" } else { "." }, name]);
                let shape = self.field(name);
                match shape {
                    Some(shape) => shape.prune_at(field, false, path, unknown),
                    None if !is_preserved => unknown.push(path.clone()),
                    None => {}
                }
                path.truncate(length);
                shape.is_some() || is_preserved
            }),
            _ => {}
        }
    }

    /// Fills in defaults. A null counts as missing, unless its field is nullable.
    pub(super) fn fill(&self, value: &mut Value) {
        self.fill_leaving(value, false);
    }

    /// The same; but with `leaves_nulls`, a null that has no default stays for validation to refuse.
    pub(super) fn fill_leaving(&self, value: &mut Value, leaves_nulls: bool) {
        if value.is_null() && !self.is_nullable() {
            value.clone_from(&self.keywords["default"]);
        }
        match value {
            Value::Array(items) => {
                for (shape, item) in self.items.iter().cycle().zip(items) {
                    shape.fill_leaving(item, leaves_nulls);
                }
            }
            Value::Object(fields) => {
                for (name, shape) in &self.properties {
                    if let (Some(default), false) =
                        (shape.keywords.get("default"), fields.contains_key(name))
                    {
                        fields.insert(name.clone(), default.clone());
                    }
                }
                fields.retain(|name, field| {
                    self.field(name).is_none_or(|shape| {
                        shape.fill_leaving(field, leaves_nulls);
                        leaves_nulls || !field.is_null() || shape.is_nullable()
                    })
                });
            }
            // Go keeps no trace of a fraction of zero.
            Value::Number(number) => {
                if let Some(whole) = number
                    .as_f64()
                    .filter(|float| number.is_f64() && float.fract() == 0.0 && float.abs() < 1e18)
                {
                    *number = (whole as i64).into();
                }
            }
            _ => {}
        }
    }

    pub(super) fn is_nullable(&self) -> bool {
        self.keywords["nullable"] == true
    }

    /// Each item or field of `value` that has a schema, with its counterpart in `old` if it has one.
    pub(super) fn children<'a>(
        &'a self,
        value: &'a Value,
        old: Option<&'a Value>,
    ) -> impl Iterator<Item = Child<'a>> {
        let fields = value.entries().filter_map(move |(name, value)| {
            let step = if self.properties.contains_key(name) {
                Step::Property(name)
            } else {
                Step::Key(name)
            };
            Some(Child {
                step,
                shape: self.field(name)?,
                value,
                old: old.and_then(|old| old.get(name)),
            })
        });
        let items = value.items().iter().enumerate().filter_map(move |(index, value)| {
            // Only the items of a list with keys can be told from one version to the next.
            let keys = self.keywords["x-kubernetes-list-map-keys"].items();
            let is_same =
                |other: &&Value| keys.iter().all(|key| other[key.text()] == value[key.text()]);
            let old =
                old.filter(|_| !keys.is_empty()).and_then(|old| old.items().iter().find(is_same));
            Some(Child { step: Step::Index(index), shape: self.items.as_deref()?, value, old })
        });
        fields.chain(items)
    }
}

pub(super) struct Child<'a> {
    pub step: Step<'a>,
    pub shape: &'a Shape,
    pub value: &'a Value,
    pub old: Option<&'a Value>,
}

#[derive(Clone, Copy)]
pub(super) enum Step<'a> {
    Property(&'a str),
    /// An entry under `additionalProperties`.
    Key(&'a str),
    Index(usize),
}

impl Step<'_> {
    /// The path of a child, with keys written like properties.
    pub fn below(self, path: &str) -> String {
        match self {
            Self::Index(index) => format!("{path}[{index}]"),
            Self::Property(name) | Self::Key(name) if path.is_empty() => name.to_owned(),
            Self::Property(name) | Self::Key(name) => format!("{path}.{name}"),
        }
    }
}

/// How an error names a field; the root has no name.
pub(super) fn field_name(path: &str) -> &str {
    if path.is_empty() { "<nil>" } else { path }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_mean_what_they_mean_in_go() {
        for (pattern, text) in
            [(r"^[\w-.]+$", "a-.b"), (r"^\${[a-z]{2}}$", "${ab}"), (r"^[[&&]+[[:digit:]]$", "[&1")]
        {
            assert!(Regex::new(&Shape::go_pattern(pattern)).unwrap().is_match(text), "{pattern}");
        }
    }
}
