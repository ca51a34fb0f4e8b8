//! Which objects a list or a watch is about: its namespace, label selector and field selector.

use std::sync::Arc;

use podsim_kube::Selector;

use super::Request;
use crate::{ApiError, Object, Resource};

pub(super) struct Selection {
    resource: Arc<Resource>,
    namespace: String,
    labels: Selector,
    fields: Vec<FieldTest>,
}

struct FieldTest {
    label: String,
    value: String,
    equals: bool,
}

impl Request<'_> {
    pub(super) fn selection(&self) -> Result<Selection, ApiError> {
        let resource = self.target.resource.clone();
        let labels = self.query.text("labelSelector").parse().map_err(ApiError::bad_request)?;
        let mut fields =
            parse_fields(self.query.text("fieldSelector")).map_err(ApiError::bad_request)?;
        for test in &fields {
            check_selectable(&resource, &test.label)?;
        }
        if !self.target.name.is_empty() {
            fields.push(FieldTest {
                label: "metadata.name".into(),
                value: self.target.name.into(),
                equals: true,
            });
        }
        Ok(Selection { resource, namespace: self.target.namespace.to_owned(), labels, fields })
    }
}

impl Selection {
    pub fn namespace(&self) -> Option<&str> {
        Some(self.namespace.as_str()).filter(|namespace| !namespace.is_empty())
    }

    pub fn is_one_object(&self) -> bool {
        (self.namespace().is_some() || !self.resource.namespaced)
            && self.fields.iter().any(|test| test.equals && test.label == "metadata.name")
    }

    pub fn has_selectors(&self) -> bool {
        !self.labels.is_empty() || !self.fields.is_empty()
    }

    pub fn matches(&self, object: &Object) -> bool {
        let mut parsed = None;
        let mut holds = |test: &FieldTest| match test.label.as_str() {
            "metadata.name" => object.meta.name == test.value,
            "metadata.namespace" => object.meta.namespace == test.value,
            label => {
                let parsed = parsed.get_or_insert_with(|| self.resource.fields_of(object));
                self.resource.strategy.field(parsed, label) == test.value
            }
        };
        self.namespace().is_none_or(|namespace| namespace == object.meta.namespace)
            && self.labels.matches(&object.meta.labels)
            && self.fields.iter().all(|test| holds(test) == test.equals)
    }
}

fn check_selectable(resource: &Resource, label: &str) -> Result<(), ApiError> {
    let own = resource.strategy.selectable_fields();
    let has_own_rule = resource.is_custom || !own.is_empty();
    let is_common = label == "metadata.name"
        || label == "metadata.namespace" && (resource.namespaced || !has_own_rule);
    if is_common || own.contains(&label) {
        Ok(())
    } else if has_own_rule {
        Err(ApiError::bad_request(format!("field label not supported: {label}")))
    } else {
        Err(ApiError::bad_request(format!(
            r#"{label:?} is not a known field selector: only "metadata.name", "metadata.namespace""#
        )))
    }
}

fn parse_fields(selector: &str) -> Result<Vec<FieldTest>, String> {
    let mut is_escaped = false;
    let terms = selector.split(|c| {
        let ends_term = c == ',' && !is_escaped;
        is_escaped = c == '\\' && !is_escaped;
        ends_term
    });
    let parse = |term: &str| {
        let (label, rest) = term
            .split_once('=')
            .ok_or_else(|| format!("invalid selector: '{selector}'; can't understand '{term}'"))?;
        let (label, value, equals) = match label.strip_suffix('!') {
            Some(label) => (label, rest, false),
            None => (label, rest.strip_prefix('=').unwrap_or(rest), true),
        };
        Ok(FieldTest { label: label.to_owned(), value: unescape(value)?, equals })
    };
    terms.filter(|term| !term.is_empty()).map(parse).collect()
}

fn unescape(value: &str) -> Result<String, String> {
    let (mut plain, mut chars) = (String::new(), value.chars());
    while let Some(c) = chars.next() {
        plain.push(match c {
            '\\' => match chars.next() {
                Some(escaped @ ('\\' | ',' | '=')) => escaped,
                other => {
                    return Err(format!(
                        "invalid field selector: invalid escape sequence: \\{}",
                        String::from_iter(other)
                    ));
                }
            },
            '=' => {
                return Err(format!(
                    "invalid field selector: unescaped character in value: {}",
                    u32::from(c)
                ));
            }
            other => other,
        });
    }
    Ok(plain)
}
